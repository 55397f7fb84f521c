"""The whole decision: given some tools, does a model call the right one? No tool is ever run."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache

from toolsift._errors import CatalogError, ModelError, RequestError, ToolError
from toolsift._json import Json
from toolsift.eval._case import Case
from toolsift.eval._lookalikes import Lookalikes
from toolsift.eval._model import ChatModel, Reply
from toolsift.eval._outcome import Decision, Outcome, Verdict
from toolsift.examples import digest
from toolsift.execution import check_arguments
from toolsift.messages import chat_messages
from toolsift.ranking import Router

OFFERS = ("selected", "all", "lookalikes")
_RANDOM = "random"
_FEWEST_SIBLINGS = 3


@dataclass(frozen=True)
class Trial:
    """How a model is tested. Each case is one request for each offer and each size.

    Attributes:
        offers: The selection, all the tools, or the right tools with their look-alikes.
        sizes: Catalogs of these sizes, made of the right tools and random others. Those too large
            are passed over.
        seed: Sets the order of the tools, which differs from case to case.
    """

    model: ChatModel
    _: KW_ONLY
    offers: Sequence[str] = OFFERS
    sizes: Sequence[int] = (16, 64)
    seed: int = 0

    def __post_init__(self) -> None:
        for offer in self.offers:
            if offer not in OFFERS:
                raise RequestError(
                    f"{offer!r:.60} is not an offer. The offers are {', '.join(OFFERS)}."
                )
        if any(size < 1 for size in self.sizes):
            raise RequestError(f"Catalog sizes must be 1 or more, not {min(self.sizes)}.")

    def decide(
        self,
        router: Router,
        permitted: Sequence[str],
        lookalikes: Lookalikes,
        cases: Sequence[Case],
        outcomes: Sequence[Outcome],
    ) -> list[dict[str, Decision]]:
        """For each case, the model's decision under each offer."""
        drawn = [f"{_RANDOM}{size}" for size in sorted(self.sizes) if size < len(permitted)]
        jobs = []
        for index, outcome in enumerate(outcomes):
            for offer in dict.fromkeys([*self.offers, *drawn]):
                # A case that needs no tool has no look-alikes to offer.
                if not outcome.seen and (outcome.needs or offer != "lookalikes"):
                    jobs.append((index, offer))

        examiner = _Examiner(self, router, permitted, lookalikes)

        def ask(job: tuple[int, str]) -> Decision:
            index, offer = job
            return examiner.ask(cases[index], outcomes[index], offer)

        made = list(self.model.each(ask, jobs))
        if made and all(decision.refusal for decision in made):
            raise ModelError(
                f"{self.model.name} refused every request: {made[0].refusal}. "
                "Check the model and the API."
            )
        decisions: list[dict[str, Decision]] = [{} for _ in outcomes]
        for (index, offer), decision in zip(jobs, made, strict=True):
            decisions[index][offer] = decision
        return decisions


class _Examiner:
    """Puts one case to the model with one offer of tools, and judges the reply."""

    def __init__(
        self, trial: Trial, router: Router, permitted: Sequence[str], lookalikes: Lookalikes
    ) -> None:
        self._model = trial.model
        self._provider = trial.model.provider
        self._seed = trial.seed
        self._catalog = router.catalog
        self._exporter = router.exporter
        self._permitted = permitted
        self._lookalikes = lookalikes
        self._definition = cache(self._export)

    def ask(self, case: Case, outcome: Outcome, offer: str) -> Decision:
        # A tool's place depends only on its name, so cached replies outlast changes to the others.
        names = sorted(
            self._offered(outcome, offer),
            key=lambda name: digest(f"{self._seed} {outcome.key} {name}"),
        )
        messages = chat_messages(case.request, self._provider_name)
        reply = self._model.ask(messages, [self._definition(name) for name in names])
        if reply.refusal:
            return Decision(verdict="refused", offered=len(names), refusal=reply.refusal)
        return self._judge(reply, outcome, names)

    def _offered(self, outcome: Outcome, offer: str) -> Sequence[str]:
        wanted = outcome.wanted
        if offer == "selected":
            return outcome.selected
        if offer == "all":
            return self._permitted
        if offer == "lookalikes":
            close = set(wanted)
            for name in wanted:
                close.update(self._lookalikes.siblings(name))
                close.update(list(self._lookalikes.nearest[name])[:_FEWEST_SIBLINGS])
            return [name for name in self._permitted if name in close]

        def needed_first(name: str) -> tuple[bool, str]:
            return name not in wanted, digest(f"{outcome.key} {name} {self._seed}")

        size = max(int(offer.removeprefix(_RANDOM)), len(wanted))
        return sorted(self._permitted, key=needed_first)[:size]

    def _export(self, name: str) -> Json:
        return self._exporter.definition(self._catalog[name], self._provider)

    def _provider_name(self, name: str) -> str:
        tools = self._catalog.matching(name)
        if len(tools) != 1:
            return name
        return self._exporter.name(tools[0], self._provider)

    def _judge(self, reply: Reply, outcome: Outcome, offered: list[str]) -> Decision:
        own_names = {}
        for name in offered:
            own_names[self._exporter.name(self._catalog[name], self._provider)] = name
        called = [own_names.get(name, name) for name, _ in reply.calls]
        only_offered = all(name in own_names for name, _ in reply.calls)

        verdict: Verdict
        if not outcome.needs:
            verdict = "needless_call" if called else "right"
        # One turn may not cover every need, so some needed tools and no others is right.
        elif called and only_offered and outcome.wanted.issuperset(called):
            verdict = "right"
        elif None in outcome.ranks(tuple(offered)):
            verdict = "not_retrieved"
        else:
            verdict = "not_chosen"

        valid = None
        if called:
            valid = only_offered and all(self._fits_schema(*call) for call in reply.calls)
        return Decision(
            verdict=verdict,
            offered=len(offered),
            called=tuple(called),
            valid=valid,
            tokens=reply.tokens,
        )

    def _fits_schema(self, name: str, arguments: str | Json | None) -> bool:
        try:
            check_arguments(*self._exporter.resolve(self._provider, name, arguments))
        except (CatalogError, ToolError):
            return False
        return True

"""The whole decision: given some tools, does a model call the right one? No tool is ever run."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache

from toolsift._errors import CatalogError, ModelError, RequestError, ToolError
from toolsift.eval._case import Case, digest
from toolsift.eval._lookalikes import Lookalikes
from toolsift.eval._model import ChatModel, Reply
from toolsift.eval._outcome import Decision, Outcome, Verdict
from toolsift.execution import check_arguments
from toolsift.messages import chat_messages
from toolsift.ranking import Router

OFFERS = ("selected", "all", "lookalikes")
_FEWEST_SIBLINGS = 3


@dataclass(frozen=True)
class Trial:
    """How a model is tested. Each case is one request for each offer and each size.

    Attributes:
        offers: The selection, all the tools, or the right tools with their look-alikes.
        sizes: Catalogs of these sizes, made of the right tools and random others. Those too large are passed over.
        seed: Sets the order of the tools, which differs from case to case.
    """

    model: ChatModel
    _: KW_ONLY
    offers: Sequence[str] = OFFERS
    sizes: Sequence[int] = (16, 64)
    seed: int = 0

    def __post_init__(self) -> None:
        if unknown := [offer for offer in self.offers if offer not in OFFERS]:
            raise RequestError(
                f"{unknown[0]!r:.60} is not an offer. The offers are {', '.join(OFFERS)}."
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
        catalog, exporter, provider = router.catalog, router.exporter, self.model.provider
        sizes = {f"random{size}": size for size in sorted(self.sizes) if size < len(permitted)}
        definition = cache(lambda name: exporter.definition(catalog[name], provider))

        def exported(name: str) -> str:
            return (
                exporter.name(found[0], provider)
                if len(found := catalog.matching(name)) == 1
                else name
            )

        def ask(job: tuple[int, str]) -> Decision:
            index, offer = job
            outcome = outcomes[index]
            # A tool's place depends on nothing but its name, so a change to another tool keeps cached replies good.
            pool = outcome.selected if offer == "selected" else permitted
            if offer == "lookalikes":
                close = {
                    other
                    for name in outcome.wanted
                    for other in (name, *_siblings(lookalikes, name))
                }
                pool = [name for name in pool if name in close]
            elif offer in sizes:
                wanted = outcome.wanted
                drawn = sorted(
                    pool,
                    key=lambda name: (
                        name not in wanted,
                        digest(f"{outcome.key} {name} {self.seed}"),
                    ),
                )
                pool = drawn[: max(sizes[offer], len(wanted))]
            names = sorted(pool, key=lambda name: digest(f"{self.seed} {outcome.key} {name}"))
            reply = self.model.ask(
                chat_messages(cases[index].request, exported), [definition(name) for name in names]
            )
            return _judged(reply, outcome, names, router, provider)

        jobs = [
            (index, offer)
            for index, outcome in enumerate(outcomes)
            for offer in (*dict.fromkeys(self.offers), *sizes)
            if not outcome.seen and (outcome.needs or offer != "lookalikes")
        ]
        decisions: list[dict[str, Decision]] = [{} for _ in outcomes]
        made = list(self.model.each(ask, jobs))
        for (index, offer), decision in zip(jobs, made, strict=True):
            decisions[index][offer] = decision
        if made and all(decision.refusal for decision in made):
            raise ModelError(
                f"{self.model.name} refused every request: {made[0].refusal}. Check the model and the API."
            )
        return decisions


def _siblings(lookalikes: Lookalikes, name: str) -> list[str]:
    return [*lookalikes.siblings(name), *list(lookalikes.nearest[name])[:_FEWEST_SIBLINGS]]


def _judged(
    reply: Reply, outcome: Outcome, offered: list[str], router: Router, provider: str
) -> Decision:
    """One turn may not cover every need, so it is right if it calls something, and nothing that is not needed."""
    if reply.refusal:
        return Decision(verdict="refused", offered=len(offered), refusal=reply.refusal)
    tools = {
        router.exporter.name(tool, provider): tool
        for tool in map(router.catalog.__getitem__, offered)
    }
    called, valid = [], []
    for name, arguments in reply.calls:
        called.append(tools[name].name if name in tools else name)
        try:
            check_arguments(*router.exporter.resolve(provider, name, arguments))
            valid.append(name in tools)
        except (CatalogError, ToolError):
            valid.append(False)
    verdict: Verdict = "not_chosen"
    if not outcome.needs:
        verdict = "needless_call" if called else "right"
    elif (
        called
        and all(name in tools for name, _ in reply.calls)
        and outcome.wanted.issuperset(called)
    ):
        verdict = "right"
    elif None in outcome.ranks(tuple(offered)):
        verdict = "not_retrieved"
    return Decision(
        verdict=verdict,
        offered=len(offered),
        called=tuple(called),
        valid=all(valid) if valid else None,
        tokens=reply.tokens,
    )

"""Fine-tune a base model to put requests near their tools."""

import random
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from toolsift._errors import needs_extra
from toolsift.encoding import OnnxEncoder, Span, Vectors, load_update, save_update, span_masks
from toolsift.ranking import BACKGROUND_ANCHOR, NO_TOOL_ANCHOR
from toolsift.tuning._distillation import distillation_loss
from toolsift.tuning._training_set import Batch, Query, TrainingSet

_ROW_TOKENS = 112
_ROWS_IN_A_PASS = 8
# Of the loss of a request for several tools. The rest is on the clause that best fits each tool.
_WHOLE_SHARE = 0.3
# Of the loss that puts requests which no tool serves further from the tools than the others.
_NO_TOOL_WEIGHT = 0.15
_MASKED = -1e4


class Trainer:
    """An ONNX encoder's twin in sentence-transformers, whose layers can be trained and saved.

    Args:
        teacher: A larger model's vectors for some of the texts. The encoder also learns to relate
            those texts as the teacher does, and so forgets less of subjects that the data lacks.
    """

    def __init__(self, encoder: OnnxEncoder, teacher: Mapping[str, Vectors] | None = None) -> None:
        with needs_extra("models"):
            import torch
            from sentence_transformers import SentenceTransformer

        self._base = encoder.base
        self._teacher = teacher
        self.model = SentenceTransformer(
            self._base.repository,
            revision=self._base.revision,
            model_kwargs={"dtype": torch.float32},
        )
        self._transformer = self.model[0].auto_model
        # Where the processor has bfloat16, it and plain attention train three times as fast.
        has_bfloat = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        self._bfloat = self.model.device.type == "cpu" and has_bfloat
        self._transformer.set_attn_implementation("eager")
        self._weights = dict(self._transformer.encoder.named_parameters(prefix="encoder"))
        self._stock_values = self._values()
        if encoder.update:
            with torch.no_grad():
                for name, change in load_update(encoder.update).items():
                    self._weights[name].add_(torch.tensor(change, device=self.model.device))

    def save(self, path: Path, *, share: float = 1.0) -> None:
        """Write `share` of the change from the base model, for `OnnxEncoder(update=path)`."""
        changes = {}
        for name, value in self._values().items():
            changes[name] = share * (value - self._stock_values[name])
        save_update(changes, path, base=self._base.name)

    def train(
        self,
        training_sets: Sequence[TrainingSet],
        *,
        epochs: int = 1,
        rate: float = 2e-4,
        tools: int = 40,
        queries: int = 96,
        seed: int = 0,
        on_step: Callable[[int, int, float], None] | None = None,
    ) -> None:
        """Update the layers. The embedding tables stay as they are.

        Args:
            tools: About how many tools of one catalog compete in a step.
            queries: The most queries in a step.
            on_step: Called with the steps done, the steps in all, and the loss.
        """
        import torch

        rng = random.Random(seed)
        steps: list[Batch] = []
        for _ in range(epochs):
            epoch = [batch for each in training_sets for batch in each.batches(tools, queries, rng)]
            rng.shuffle(epoch)
            steps += epoch

        # Eval mode turns dropout off, which is slow on a CPU.
        self.model.eval().requires_grad_(False)
        weights = [weight.requires_grad_() for weight in self._weights.values()]
        optimizer = torch.optim.AdamW(
            weights, lr=rate, betas=(0.9, 0.98), weight_decay=0.0, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: _rate_share(step, len(steps))
        )
        for done, batch in enumerate(steps, 1):
            loss = self._loss(batch)
            # A small batch has a noisy gradient, so it counts for less.
            (loss * min(1.0, 2 * len(batch.queries) / queries)).backward()
            torch.nn.utils.clip_grad_norm_(weights, 3.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            if on_step:
                on_step(done, len(steps), loss.item())

    def _values(self) -> dict[str, Vectors]:
        return {name: each.detach().cpu().numpy().copy() for name, each in self._weights.items()}

    def _loss(self, batch: Batch) -> Any:
        import torch
        from torch.nn.functional import softplus

        # The two anchors compete like tools, and are the right answer where no tool is.
        texts = [*batch.documents, NO_TOOL_ANCHOR, BACKGROUND_ANCHOR]
        tool_count = len(batch.documents)
        passages: list[tuple[str, Sequence[Span]]] = [(text, ()) for text in texts]
        passages += [(query.text, query.spans) for query in batch.queries]
        vectors = self._embed(passages)
        documents = torch.cat(vectors[: len(texts)])

        losses = []
        best_when_served = []
        best_when_unserved = []
        for query, views in zip(batch.queries, vectors[len(texts) :], strict=True):
            logits = self._base.scale * views @ documents.T
            losses.append(_query_loss(query, logits, tool_count))
            best = logits[0, :tool_count].max()
            if query.needed:
                best_when_served.append(best)
            elif not query.is_background and not query.neutral:
                best_when_unserved.append(best)

        loss = torch.stack(losses).mean()
        if best_when_served and best_when_unserved:
            gaps = torch.stack(best_when_unserved)[:, None] - torch.stack(best_when_served)
            loss = loss + _NO_TOOL_WEIGHT * softplus(gaps).mean()
        if self._teacher:
            queries = torch.stack([views[0] for views in vectors[len(texts) :]])
            loss = loss + distillation_loss(batch, documents[:tool_count], queries, self._teacher)
        return loss

    def _embed(self, passages: Sequence[tuple[str, Sequence[Span]]]) -> Any:
        """For each passage, the unit vectors of its text and its spans.

        Texts are packed side by side into rows of one size, each attending only to itself. No time
        goes on padding, or on compiling kernels for new shapes.
        """
        import torch

        encoded = self.model.tokenizer(
            [text for text, _ in passages],
            truncation=True,
            max_length=_ROW_TOKENS,
            return_offsets_mapping=True,
        )
        starts = _pack([len(ids) for ids in encoded["input_ids"]])
        size = (max(starts) // _ROW_TOKENS + 1) * _ROW_TOKENS
        # For each cell: its token, its position in its text, and its text's number from 1.
        ids, positions, owners = np.zeros((3, size), dtype=np.int64)
        pooling = []
        for number, (_, spans) in enumerate(passages):
            own_ids = encoded["input_ids"][number]
            start = starts[number]
            end = start + len(own_ids)
            ids[start:end] = own_ids
            positions[start:end] = self._base.first_position + np.arange(len(own_ids))
            owners[start:end] = number + 1
            masks = span_masks(encoded["offset_mapping"][number], spans, self._base.pooling)
            pooling.append(np.pad(masks, ((0, 0), (start, size - end))))

        cells = torch.tensor(np.stack([ids, positions, owners]), device=self.model.device)
        tokens = self._token_vectors(cells.view(3, -1, _ROW_TOKENS))
        pooled = torch.tensor(np.concatenate(pooling), device=self.model.device) @ tokens
        return torch.nn.functional.normalize(pooled, dim=1).split([len(each) for each in pooling])

    def _token_vectors(self, rows: Any) -> Any:
        import torch

        tokens = []
        with torch.autocast("cpu", enabled=self._bfloat):
            for ids, positions, owners in rows.split(_ROWS_IN_A_PASS, dim=1):
                apart = (owners[:, None, :, None] != owners[:, None, None, :]) * _MASKED
                if self._bfloat:
                    apart = apart.bfloat16()
                output = self._transformer(ids, attention_mask=apart, position_ids=positions)
                tokens.append(output[0])
        return torch.cat(tokens).flatten(0, 1)


def _query_loss(query: Query, logits: Any, tool_count: int) -> Any:
    """The softmax loss of one query. `logits` is by view and document, with the anchors last."""
    from torch.nn.functional import softplus

    no_tool, background = tool_count, tool_count + 1
    if query.needed:
        right, neutral = list(query.needed), list(query.neutral)
    elif query.is_background:
        right, neutral = [background], [no_tool]
    else:
        right, neutral = [no_tool], [background]
    # Each needed tool competes with the wrong ones only, never with another needed tool.
    excluded = logits.new_tensor(right + neutral).long()
    wrong = logits.index_fill(1, excluded, _MASKED).logsumexp(1, keepdim=True)
    losses = softplus(wrong - logits[:, right])
    loss = losses[0]
    if query.spans:
        loss = loss.lerp(losses[1:].amin(0), 1 - _WHOLE_SHARE)
    # A task counts for more than a request for one tool, but less than one for each of its tools.
    return loss.sum() / len(right) ** 0.5


def _rate_share(step: int, steps: int) -> float:
    """The learning rate rises for a fifteenth of the steps, and then falls to zero."""
    warmup = max(1, steps // 15)
    return min((step + 1) / warmup, (steps - step) / max(1, steps - warmup))


def _pack(lengths: list[int]) -> list[int]:
    """Where each text starts, when the longest go first into the first row with room."""
    starts = [0] * len(lengths)
    used = np.zeros(len(lengths), dtype=np.int64)
    for text in np.argsort(lengths)[::-1]:
        row = int(np.argmax(used + lengths[text] <= _ROW_TOKENS))
        starts[text] = row * _ROW_TOKENS + int(used[row])
        used[row] += lengths[text]
    return starts

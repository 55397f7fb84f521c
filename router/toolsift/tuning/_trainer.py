"""Fine-tune a mean-pooling sentence-transformers model to put requests near their tools."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from toolsift._errors import needs_extra
from toolsift.encoding import OnnxEncoder, Span, Vectors, load_update, save_update, span_masks
from toolsift.tuning._lesson import Batch, Lesson

_ROW, _ROWS = 112, 8  # Tokens in a row, and rows in a pass.
_WHOLE_SHARE = (
    0.3  # Of a several-tool request's loss; the rest is on the clause that best fits each tool.
)
_NO_TOOL_WEIGHT = 0.15


class Trainer:
    """An ONNX encoder's twin in sentence-transformers, whose layers can be trained and saved as an update."""

    def __init__(self, encoder: OnnxEncoder) -> None:
        with needs_extra("models"):
            import torch
            from sentence_transformers import SentenceTransformer

        self.model = SentenceTransformer(encoder.base.repository, revision=encoder.base.revision)
        # Where the processor has bfloat16, it and plain attention together train three times as fast.
        self._bfloat = self.model.device.type == "cpu" and bool(
            torch.cpu.get_capabilities().get("avx512_bf16")
        )
        self.model[0].auto_model.set_attn_implementation("eager")
        self._weights = dict(self.model[0].auto_model.encoder.named_parameters(prefix="encoder"))
        self._base = self._values()
        with torch.no_grad():
            for name, change in (load_update(encoder.update) if encoder.update else {}).items():
                self._weights[name].add_(torch.tensor(change, device=self.model.device))

    def save(self, path: Path, *, share: float = 1.0) -> None:
        """Write `share` of the change from the base model, for `OnnxEncoder(update=path)`."""
        save_update(
            {name: share * (value - self._base[name]) for name, value in self._values().items()},
            path,
        )

    def train(
        self,
        lessons: Sequence[Lesson],
        *,
        epochs: int = 1,
        rate: float = 2e-4,
        scale: float = 20.0,
        tools: int = 40,
        requests: int = 96,
        seed: int = 0,
        on_step: Callable[[int, int, float], None] | None = None,
    ) -> None:
        """Update the layers. The embedding tables stay as they are.

        Args:
            scale: What cosines are multiplied by before the softmax.
            tools: About how many tools of one catalog compete in a step.
            requests: The most requests in a step.
            on_step: Called with the steps done, the steps in all, and the loss.
        """
        import torch

        rng = random.Random(seed)
        steps: list[Batch] = []
        for _ in range(epochs):
            epoch = [batch for lesson in lessons for batch in lesson.batches(tools, requests, rng)]
            steps += rng.sample(epoch, len(epoch))
        self.model.eval().requires_grad_(False)  # No dropout: it is slow on a CPU.
        weights = [weight.requires_grad_() for weight in self._weights.values()]
        optimizer = torch.optim.AdamW(
            weights, lr=rate, betas=(0.9, 0.98), weight_decay=0.0, fused=True
        )
        warmup = max(1, len(steps) // 15)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer,
            lambda step: min(
                (step + 1) / warmup, (len(steps) - step) / max(1, len(steps) - warmup)
            ),
        )
        for done, batch in enumerate(steps, 1):
            loss = self._loss(batch, scale)
            (loss * min(1.0, 2 * len(batch.pairs) / requests)).backward()
            torch.nn.utils.clip_grad_norm_(weights, 3.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            if on_step:
                on_step(done, len(steps), loss.item())

    def _values(self) -> dict[str, Vectors]:
        return {
            name: weight.detach().cpu().numpy().copy() for name, weight in self._weights.items()
        }

    def _loss(self, batch: Batch, scale: float) -> Any:
        import torch
        from torch.nn.functional import softplus

        passages = [(text, ()) for text in batch.documents] + [
            (pair.text, pair.spans) for pair in batch.pairs
        ]
        vectors = self._embed(passages)
        documents = torch.cat(vectors[: len(batch.documents)])
        losses, served, unserved = [], [], []
        for pair, views in zip(batch.pairs, vectors[len(batch.documents) :], strict=True):
            logits = scale * views @ documents.T
            if not pair.needed:
                unserved.append(logits[0].max())
                continue
            needed = torch.tensor(pair.needed, device=logits.device)
            # Each needed tool competes with the wrong ones only, never with another needed tool.
            misses = softplus(
                logits.index_fill(1, needed, -1e4).logsumexp(1, keepdim=True) - logits[:, needed]
            )
            losses.append(
                misses[0].lerp(misses[1:].amin(0), 1 - _WHOLE_SHARE) if pair.spans else misses[0]
            )
            served.append(logits[0].max())
        loss = torch.cat(losses).mean() if losses else documents.sum() * 0
        if served and unserved:
            loss = (
                loss
                + _NO_TOOL_WEIGHT
                * softplus(torch.stack(unserved)[:, None] - torch.stack(served)).mean()
            )
        return loss

    def _embed(self, passages: Sequence[tuple[str, Sequence[Span]]]) -> Any:
        """For each passage, the unit vectors of its text and its spans.

        Texts are packed side by side into rows of one size, each attending only to itself. No time goes on padding,
        or on compiling kernels for new shapes.
        """
        import torch

        texts = [text for text, _ in passages]
        encoded = self.model.tokenizer(
            texts, truncation=True, max_length=_ROW, return_offsets_mapping=True
        )
        starts = _pack([len(ids) for ids in encoded["input_ids"]])
        size = (max(starts) // _ROW + 1) * _ROW
        ids, places, owners = np.zeros((3, size), dtype=np.int64)
        pooling = []
        for owner, (start, (_, spans)) in enumerate(zip(starts, passages, strict=True)):
            own = encoded["input_ids"][owner]
            cells = slice(start, start + len(own))
            ids[cells], places[cells], owners[cells] = own, range(len(own)), owner + 1
            pooling.append(
                np.pad(
                    span_masks(encoded["offset_mapping"][owner], spans),
                    ((0, 0), (start, size - cells.stop)),
                )
            )

        tokens = []
        rows = torch.tensor(np.stack([ids, places, owners]), device=self.model.device).view(
            3, -1, _ROW
        )
        with torch.autocast("cpu", enabled=self._bfloat):
            for words, positions, texts_of in rows.split(_ROWS, dim=1):
                apart = (texts_of[:, None, :, None] != texts_of[:, None, None, :]) * -1e4
                apart = apart.bfloat16() if self._bfloat else apart
                tokens.append(
                    self.model[0].auto_model(words, attention_mask=apart, position_ids=positions)[0]
                )
        pooled = torch.tensor(np.concatenate(pooling), device=self.model.device) @ torch.cat(
            tokens
        ).flatten(0, 1)
        return torch.nn.functional.normalize(pooled, dim=1).split([len(masks) for masks in pooling])


def _pack(lengths: list[int]) -> list[int]:
    """Where each text starts, when the longest go first into the first row with room."""
    starts, used = [0] * len(lengths), np.zeros(len(lengths), dtype=np.int64)
    for text in np.argsort(lengths)[::-1]:
        row = int(np.argmax(used + lengths[text] <= _ROW))
        starts[text] = row * _ROW + int(used[row])
        used[row] += lengths[text]
    return starts

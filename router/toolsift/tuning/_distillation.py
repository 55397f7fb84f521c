"""The loss that makes an encoder relate texts to each other as a larger model does."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from toolsift.encoding import Vectors
from toolsift.tuning._training_set import Batch

_SCALE = 15.0
_MASKED = -1e4
# Of how tools relate to tools, and requests to requests, beside how requests relate to tools.
_PEER_WEIGHT = 0.5


def distillation_loss(
    batch: Batch, documents: Any, queries: Any, teacher: Mapping[str, Vectors]
) -> Any:
    """The divergence of the encoder's softmax over the batch from the teacher's.

    Args:
        documents: The encoder's vectors for the batch's tools, all of which the teacher knows.
        queries: Its vectors for the batch's queries.
    """
    import torch

    known = [index for index, query in enumerate(batch.queries) if query.text in teacher]
    if not known:
        return 0.0
    texts = [*batch.whole_documents, *(batch.queries[index].text for index in known)]
    theirs = torch.tensor(np.array([teacher[text] for text in texts]), device=documents.device)
    ours = torch.cat([documents, queries[known]]).float()

    # The labels say where the right tools go. The teacher only orders the wrong ones.
    tool_count = len(documents)
    masked = torch.eye(len(texts), dtype=torch.bool, device=documents.device)
    for row, index in enumerate(known, tool_count):
        masked[row, list(batch.queries[index].needed)] = True
    our_logits = (_SCALE * ours @ ours.T).masked_fill(masked, _MASKED)
    their_logits = (_SCALE * theirs @ theirs.T).masked_fill(masked, _MASKED)

    def divergence(rows: slice, columns: slice) -> Any:
        return torch.nn.functional.kl_div(
            our_logits[rows, columns].log_softmax(1),
            their_logits[rows, columns].softmax(1),
            reduction="batchmean",
        )

    tools, requests = slice(tool_count), slice(tool_count, None)
    among_peers = divergence(tools, tools) + divergence(requests, requests)
    return divergence(requests, tools) + _PEER_WEIGHT * among_peers

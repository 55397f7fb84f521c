"""A selection as a Decision."""

import hashlib
from weakref import WeakKeyDictionary

from toolsift.decisions import Decision, Offered
from toolsift.messages import RequestLike, read_messages
from toolsift.ranking._reasons import without_request_text
from toolsift.ranking._selection import Pick, Selection
from toolsift.ranking._snapshot import Snapshot

_revisions: WeakKeyDictionary[Snapshot, str] = WeakKeyDictionary()


def revision_of(snapshot: Snapshot) -> str:
    """A digest of the tools and of what they were taught, which is the same in every process."""
    revision = _revisions.get(snapshot)
    if revision is None:
        digest = hashlib.blake2b(digest_size=6)
        digest.update(snapshot.tools.column("digest").tobytes())
        for calls in snapshot.learned.runs.values():
            digest.update(ascii(calls).encode())
        revision = digest.hexdigest()
        _revisions[snapshot] = revision
    return revision


def offered_as(name: str, pick: Pick) -> Offered:
    return Offered(name, without_request_text(pick.reason), pick.score)


def decision_of(
    snapshot: Snapshot, request: RequestLike, selection: Selection, started: float, seconds: float
) -> Decision:
    return Decision(
        origin="select",
        time=started,
        seconds=seconds,
        offered=tuple(offered_as(pick.name, pick) for pick in selection),
        tool_count=len(snapshot.tools),
        tokens=selection.tokens,
        tokens_saved=selection.tokens_saved,
        revision=revision_of(snapshot),
        messages=tuple(read_messages(request)),
    )

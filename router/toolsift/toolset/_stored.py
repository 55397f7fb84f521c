"""What a response that the provider stores leaves to the request that follows on from it."""

from dataclasses import replace

from toolsift._json import Json, sequence
from toolsift._lru import LRUCache
from toolsift.messages import as_dict
from toolsift.toolset._offer import Carried
from toolsift.toolset._recovery import Recovery

_RESPONSES_KEPT = 10_000
_BYTES_KEPT = 32 * 2**20
_HIDDEN_CALL_RESULT = "If you still need a tool that you lack, search again."


class StoredResponses:
    """The latest responses of each caller, by the id that the client has. Safe across threads."""

    def __init__(self) -> None:
        self._carried: LRUCache[tuple[str, str], Carried] = LRUCache(
            _RESPONSES_KEPT, max_bytes=_BYTES_KEPT, size_of=lambda carried: len(repr(carried))
        )

    def get(self, caller: str, response_id: str) -> Carried | None:
        return self._carried.get((caller, response_id))

    def note(self, caller: str, response_id: str, carried: Carried, response: Json) -> None:
        """A tool that the response calls is used, and is listed unless the history defines it."""
        called = []
        for item in map(as_dict, sequence(response.get("output"))):
            if item.get("type") == "function_call":
                parts = (item.get("namespace"), str(item.get("name")))
                called.append("/".join(filter(None, parts)))
        unloaded = [name for name in called if name not in carried.loaded]
        carried = replace(
            carried,
            listed=tuple(dict.fromkeys([*carried.listed, *unloaded])),
            used=(*carried.used, *called),
            stored_as=str(response.get("id")),
        )
        self._carried.put((caller, response_id), carried)

    def note_rounds(self, caller: str, recovery: Recovery) -> None:
        if not (recovery.reply and recovery.shown_id):
            return
        carried = replace(recovery.trimmed.carried, unanswered=recovery.unanswered)
        rounds = recovery.rounds
        # The last round lists every tool, which the next request should not.
        if rounds and not rounds.is_last:
            listed = [*rounds.current.listed, *rounds.listed_finds]
            carried = replace(
                carried,
                listed=tuple(tool.name for tool in listed),
                loaded=tuple(tool.name for tool in rounds.current.late),
            )
        self.note(caller, recovery.shown_id, carried, recovery.reply)


def hidden_result(call_id: str) -> Json:
    """The provider wants a result for every call that it stored, hidden from the client or not."""
    return {"type": "function_call_output", "call_id": call_id, "output": _HIDDEN_CALL_RESULT}

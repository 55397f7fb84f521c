"""Server-sent events, as the HTML standard's section 9.2 defines them."""

import json
from dataclasses import dataclass

from toolsift._json import Json, mapping

DONE = b"data: [DONE]\n\n"
KEEP_ALIVE = b": waiting\n\n"


@dataclass(frozen=True)
class Event:
    """`data` is None for a comment, and for anything else that is not a JSON object."""

    raw: bytes
    data: Json | None
    is_done: bool = False


class EventReader:
    """Cuts bytes, which arrive in pieces of any size, into events."""

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._lines: list[bytes] = []

    def feed(self, piece: bytes) -> list[Event]:
        self._unfinished += piece
        if b"\n" not in piece:
            return []
        *lines, self._unfinished = self._unfinished.split(b"\n")
        events = []
        for line in lines:
            if line.strip():
                self._lines.append(bytes(line).rstrip(b"\r"))
            elif self._lines:
                events.append(_read_event(self._lines))
                self._lines = []
        return events

    def close(self) -> list[Event]:
        """The last event, if the server left out the blank line after it."""
        return self.feed(b"\n\n")


def write_event(data: Json) -> bytes:
    text = b"data: %s\n\n" % json.dumps(data, separators=(",", ":")).encode()
    kind = data.get("type")
    # Anthropic's SDKs go by the event's name, which repeats the type.
    if isinstance(kind, str) and kind.isascii() and kind.isprintable():
        return b"event: %s\n%s" % (kind.encode(), text)
    return text


def error_event(api: str, status: int, body: bytes) -> Json:
    """An HTTP error, as the API reports one in the middle of a stream."""
    try:
        error = mapping(mapping(json.loads(body)).get("error"))
    except (ValueError, RecursionError):
        error = {}
    error = error or {"type": "api_error", "message": f"The upstream answered {status}."}
    if api == "gemini":
        return {"error": {"code": status, **error}}
    if api == "chat":
        return {"error": error}
    if api == "responses":
        # The documented event is flat, and OpenAI's SDK raises only at a nested `error`.
        return {**error, "type": "error", "error": error}
    return {"type": "error", "error": error}


def _read_event(lines: list[bytes]) -> Event:
    raw = b"\n".join(lines) + b"\n\n"
    text = b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
    try:
        # Gemini reports an error in the middle of a stream as bare JSON.
        data = json.loads(text or raw)
    except (ValueError, RecursionError):
        data = None
    if isinstance(data, dict):
        return Event(raw, data)
    return Event(raw, None, is_done=text == b"[DONE]")

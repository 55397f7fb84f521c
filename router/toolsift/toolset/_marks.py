"""What a hidden search found, written in the id of a call that the client gets.

The client sends the id back in its history. So any process can give the next request the tool list
of the last round, whose prefix the provider has cached. The provider sees only its own ids.
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from toolsift._json import mapping
from toolsift.messages import Wire

# Anthropic takes only letters, digits, hyphens and underscores in an id.
_SEPARATOR = "-_-"
_MOST_MARKED = 20
_LONGEST_CODE = 64


@dataclass(frozen=True)
class Mark:
    """The part of an id that toolsift added.

    Attributes:
        code: The catalog positions of the tools found, as one number in base 64. Its last bit
            says whether they went into the list.
        unanswered: The ids of hidden calls, for which a stored response still awaits a result.
        stored_as: The id under which the provider stored the reply, if the client has another.
    """

    code: str = ""
    unanswered: tuple[str, ...] = ()
    stored_as: str = ""

    def on(self, call_id: str) -> str:
        if self.stored_as or self.unanswered:
            return _SEPARATOR.join([call_id, self.code, self.stored_as, *self.unanswered])
        if self.code:
            return _SEPARATOR.join([call_id, self.code])
        return call_id

    def found(self, catalog_size: int) -> tuple[list[int], bool]:
        """The positions of the tools, and whether they went into the list."""
        try:
            packed = base64.b64decode(self.code[:_LONGEST_CODE].replace("-", "+") + "==", b"+_")
        except ValueError:
            return [], False
        number, were_listed = divmod(int.from_bytes(packed), 2)
        positions = []
        while number and catalog_size:
            number, digit = divmod(number, catalog_size + 1)
            if digit:
                positions.append(digit - 1)
        return positions, bool(were_listed)


def code_of(positions: Sequence[int], catalog_size: int, *, were_listed: bool) -> str:
    if not positions:
        return ""
    # Five tools among 500 take eight characters, which keeps an OpenAI id within its usual 40.
    number = 0
    for position in reversed(positions[:_MOST_MARKED]):
        number = number * (catalog_size + 1) + position + 1
    number = number * 2 + were_listed
    packed = number.to_bytes((number.bit_length() + 7) // 8)
    code = base64.urlsafe_b64encode(packed).decode().rstrip("=")
    if _SEPARATOR in f"{code}{_SEPARATOR[:-1]}":
        return ""  # It would be misread. Without it, the next request only misses the cache.
    return code


def read_mark(call_id: str) -> Mark | None:
    _, *added = call_id.split(_SEPARATOR)
    if not added:
        return None
    if len(added) == 1:
        return Mark(added[0])
    code, stored_as, *unanswered = added
    return Mark(code, tuple(unanswered), stored_as)


def own_id(call_id: str) -> str:
    """The id as the provider wrote it."""
    return call_id.partition(_SEPARATOR)[0]


def without_marks(wire: Wire, messages: Sequence[Any]) -> list[Any]:
    return [wire.with_ids(message, own_id) for message in messages]


def stored_mark(items: Sequence[Any]) -> Mark:
    """The mark of the stored response whose calls these Responses items answer."""
    replayed = set()
    for item in map(mapping, items):
        call_id = str(item.get("call_id"))
        if item.get("type") == "function_call":
            replayed.add(call_id)
        elif call_id not in replayed and (mark := read_mark(call_id)):
            return mark
    return Mark()

"""What every API's form must be able to do, so that recovery is written once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from toolsift._json import Json, mapping, sequence
from toolsift.messages._choice import function_name, read_choice
from toolsift.messages._fields import as_dict, as_list, text_of
from toolsift.messages._message import ToolCall, json_object
from toolsift.messages.readers._dispatch import as_messages

# For each function call of a reply, in order: the call that the client sees, or None to hide it.
Shown = Sequence[ToolCall | None]
Rename = Callable[[str], str]

COUNTED_REQUEST = "generateContentRequest"


@dataclass(frozen=True)
class Answer:
    """What toolsift itself says to a call.

    Attributes:
        references: Deferred tools for Anthropic to load. They are sent in place of the text.
    """

    call: ToolCall
    text: str
    references: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Declaration:
    """One tool of a request.

    Attributes:
        name: Empty for a tool that is not a function, such as the provider's web search.
        group: The entry of `tools` that holds it, where an API nests functions.
    """

    definition: Any
    name: str = ""
    namespace: str = ""
    group: Json | None = None

    @property
    def is_deferred(self) -> bool:
        return bool(mapping(self.definition).get("defer_loading"))


@dataclass(frozen=True)
class Relaying:
    """Which calls go through `call_tool`.

    Attributes:
        names: By namespace and name, what `call_tool` knows each of those tools as.
    """

    call_tool: str
    names: Mapping[tuple[str, str], str]

    def arguments_for(self, name: str, arguments: object, namespace: str = "") -> Json | None:
        """The arguments of `call_tool` that stand for a call. None if it is not relayed."""
        if (namespace, name) not in self.names:
            return None
        return {"name": self.names[namespace, name], "arguments": json_object(arguments)}


class Splice(ABC):
    """Joins the streams of several rounds into one.

    Text passes as it comes. Calls wait for the end of their round, when it is known which to hide.
    The events that open a stream wait for the first that says something, so that until then an
    error in any round can still be the answer to the request.

    Attributes:
        first_id: The id under which a Responses stream opened. It is not the last round's if an
            earlier one said something.
    """

    def __init__(self) -> None:
        self.is_open = False
        self.first_id = ""
        self.start_round(unsigned=False)

    def start_round(self, *, unsigned: bool) -> None:
        """`unsigned` hides the round's signed reasoning."""
        self._unsigned = unsigned
        self._opening: list[Json] = []
        self._held: list[Json] = []

    def open(self) -> list[Json]:
        """The opening events, unless they have gone already."""
        if self.is_open:
            return []
        self.is_open = True
        return self._opening

    @abstractmethod
    def feed(self, event: Json) -> list[Json]:
        """Take an event, and return those to pass on now."""

    @abstractmethod
    def whole(self, *, done: bool) -> Json | None:
        """The round's reply, or None if it broke off. `done` says that `[DONE]` was seen."""

    @abstractmethod
    def end_round(self, calls: Shown, reply: Json, *, final: bool) -> list[Json]:
        """The events that were held. `reply` is all that the client is to have seen so far."""


class Wire(ABC):
    """One API's form. No method changes what it is given.

    Attributes:
        provider: The name of the form for an Exporter.
        max_tools: The most functions that a request may declare.
    """

    name: str
    provider: str
    history_key = "messages"
    usage_key = "usage"
    system_key = ""
    max_tools = 10_000
    needs_tools: tuple[str, ...] = ("tools", "tool_choice", "parallel_tool_calls")

    def inner_request(self, body: Mapping[str, Any]) -> Mapping[str, Any]:
        """The request that a body holds. It is the body itself, except in Gemini's countTokens."""
        return mapping(body.get(COUNTED_REQUEST)) or body

    def with_inner_request(self, body: Mapping[str, Any], request: Json) -> Json:
        if self.inner_request(body) is body:
            return request
        return {**body, COUNTED_REQUEST: request}

    def history(self, request: Mapping[str, Any]) -> Sequence[Any]:
        return as_messages(request.get(self.history_key) or [])

    def instructions(self, request: Mapping[str, Any]) -> str:
        """The system prompt, where it stands outside the history."""
        return text_of(request.get(self.system_key))

    def chosen(self, request: Mapping[str, Any]) -> tuple[str, ...]:
        """The functions that the request names outside `tools`, and so has to declare."""
        return read_choice(request.get("tool_choice")).names

    def can_ask_again(self, request: Mapping[str, Any]) -> bool:
        """Whether the request gets one reply, at once, from which another round can go on."""
        return True

    def declarations(self, request: Mapping[str, Any]) -> list[Declaration]:
        tools = sequence(request.get("tools"))
        return [Declaration(tool, function_name(mapping(tool))) for tool in tools]

    def write_tools(self, declarations: Sequence[Declaration]) -> list[Any]:
        return [declaration.definition for declaration in declarations]

    def with_tools(self, request: Mapping[str, Any], declarations: Sequence[Declaration]) -> Json:
        if declarations:
            return _keep_cache_mark(request, {**request, "tools": self.write_tools(declarations)})
        # Providers refuse an empty list, and these options without one.
        return {key: value for key, value in request.items() if key not in self.needs_tools}

    @abstractmethod
    def with_ids(self, message: Any, rename: Rename) -> Any:
        """A message with other ids on its calls and results. It is the same object if none is."""

    @abstractmethod
    def with_relayed_calls(self, message: Any, relaying: Relaying) -> Any:
        """A message whose calls to some tools go through `call_tool`."""

    @abstractmethod
    def with_note(self, message: Any, note: str) -> Json | None:
        """A user's message or a result, with more text at its end. None if it cannot take any."""

    @abstractmethod
    def calls(self, reply: Json) -> list[ToolCall]:
        """The reply's function calls."""

    def is_signed(self, reply: Json) -> bool:
        """Whether the reply has Claude's thinking."""
        return False

    @abstractmethod
    def must_end(self, reply: Json) -> bool:
        """Whether the reply was cut off, or waits for the client for more than function calls."""

    @abstractmethod
    def follow_up(self, request: Json, reply: Json, answers: Sequence[Answer]) -> list[Any]:
        """The messages that put a reply, and an answer to each of its calls, in a history."""

    @abstractmethod
    def visible(self, reply: Json, calls: Shown, *, unsigned: bool) -> Json:
        """What the client may see of a reply."""

    @abstractmethod
    def join_content(self, earlier: Json, later: Json) -> Json:
        """The later reply, with the earlier one's content before its own."""

    @abstractmethod
    def splice(self) -> Splice: ...

    def join(self, earlier: Json, later: Json) -> Json:
        """Two rounds' visible replies as one."""
        joined = self.join_content(earlier, later)
        usage = add_usage(earlier.get(self.usage_key), later.get(self.usage_key))
        if usage is None:
            return joined
        return {**joined, self.usage_key: usage}


def _keep_cache_mark(request: Mapping[str, Any], written: Json) -> Json:
    """Claude caches up to a tool with `cache_control`, so the mark must outlive that tool."""
    given = sequence(request.get("tools"))
    marks = [tool["cache_control"] for tool in given if mapping(tool).get("cache_control")]
    if not marks or written["tools"] == given:
        return written
    tools = [without(as_dict(tool), "cache_control") for tool in written["tools"]]
    # A deferred tool cannot carry it.
    loaded = [tool for tool in tools if not tool.get("defer_loading")]
    if loaded:
        loaded[-1]["cache_control"] = marks[-1]
    return {**written, "tools": tools}


def add_usage(earlier: Any, later: Any) -> Any:
    """Add up every count, at any depth, so that a provider's own counts are summed too."""
    if later is None:
        return earlier
    if isinstance(earlier, dict) and isinstance(later, dict):
        return {key: add_usage(earlier.get(key), later.get(key)) for key in later | earlier}
    if isinstance(earlier, list) and isinstance(later, list):
        return _add_entries([*earlier, *later])
    if type(earlier) in (int, float) and type(later) in (int, float):
        return earlier + later
    return later


def _add_entries(entries: list[Any]) -> list[Any]:
    """Gemini has one entry for each modality. Any other list has one for each model call."""
    totals: dict[object, Any] = {}
    for position, entry in enumerate(entries):
        key = mapping(entry).get("modality", position)
        totals[key] = add_usage(totals.get(key), entry)
    return list(totals.values())


def with_text(content: Any, text: str, part_type: str) -> Any:
    """Content with more text. It joins the last part, so as to be within that one's cache mark."""
    if content is None or isinstance(content, str):
        return (content or "") + text
    parts = [as_dict(part) for part in as_list(content)]
    if parts and isinstance(parts[-1].get("text"), str):
        return [*parts[:-1], {**parts[-1], "text": parts[-1]["text"] + text}]
    return [*parts, {"type": part_type, "text": text}]


def without(item: Mapping[str, Any], *keys: str) -> Json:
    return {key: value for key, value in item.items() if key not in keys}

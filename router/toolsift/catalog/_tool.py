"""One tool, whatever format it came in."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from toolsift._errors import CatalogError
from toolsift.catalog._http import HttpOperation

if TYPE_CHECKING:
    from pydantic import BaseModel

ToolId = tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class Note:
    """Something that loading repaired, cut or left out. `tool` is empty for a whole source."""

    source: str
    tool: str
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.source, self.tool, self.message)))


@dataclass(frozen=True, kw_only=True)
class Tool:
    """A tool's definition. Treat its mappings as read-only.

    Attributes:
        name: The name that a catalog shows: `original_name`, prefixed if two sources share it.
        original_name: The name that its source gave it.
        source: The file, server or label that it came from.
        parameters: A JSON Schema for an object.
        annotations: MCP's hints, such as `readOnlyHint`.
        examples: Requests that it serves. They guide selection and never reach the LLM.
        requires: Names of the tools that must be called first. They are selected with it.
        strict: The provider's `strict` flag, where the definition had one.
        model: Validates arguments. A field whose name Pydantic reserves has the parameter's name
            as its alias.
        http: How to call it, for an OpenAPI operation.
        format: plain, openai, responses, anthropic, gemini, bedrock, mcp, docker, openapi (any HTTP
            operation), function or pydantic.
        definition: The JSON that it came in as, if any.
        origin: The file and place that it was read from, for messages.
        notes: What loading repaired or cut.
    """

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(
        default_factory=lambda: {"type": "object", "properties": {}}
    )
    original_name: str = ""
    source: str = ""
    tags: tuple[str, ...] = ()
    annotations: Mapping[str, Any] = field(default_factory=dict)
    examples: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    handler: Callable[..., Any] | None = field(default=None, repr=False)
    strict: bool | None = field(default=None, repr=False)
    model: "type[BaseModel] | None" = field(default=None, repr=False, compare=False)
    http: HttpOperation | None = field(default=None, repr=False)
    format: str = field(default="plain", repr=False)
    definition: Mapping[str, Any] | None = field(default=None, repr=False)
    origin: str = field(default="", repr=False, compare=False)
    notes: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise self._wrong(f"a tool's name must be non-empty text, not {self.name!r:.60}.")
        if not isinstance(self.description, str):
            raise self._wrong(
                f"the description of {self.name!r} must be text, not {self.description!r:.60}."
            )
        if not isinstance(self.parameters, (dict, Mapping)):  # The test for dict is the quick one.
            raise self._wrong(
                f"the parameters of {self.name!r} must be a JSON Schema, "
                f"not {self.parameters!r:.60}."
            )
        if not self.original_name:
            object.__setattr__(self, "original_name", self.name)
        for key in ("tags", "examples", "requires"):
            value = getattr(self, key)
            if value != ():
                object.__setattr__(self, key, self._texts(key, value))

    def __getstate__(self) -> dict[str, Any]:
        # A function's model is made at run time, so pickle cannot import it by name.
        recipe = getattr(self.model, "__toolsift_recipe__", None)
        return {**vars(self), "model": recipe or self.model}

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def id(self) -> ToolId:
        """The source and original name, which do not change when other tools come and go."""
        return self.source, self.original_name

    @classmethod
    def from_function(
        cls,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        tags: Iterable[str] = (),
        examples: Iterable[str] = (),
        requires: Iterable[str] = (),
        source: str = "",
    ) -> "Tool":
        """A tool that runs a function, described by its signature and docstring."""
        from toolsift.catalog.readers._python import read_function

        given: dict[str, Any] = {
            "tags": tags,
            "examples": examples,
            "requires": requires,
            "source": source,
        }
        return cls(**read_function(function, name), **given)

    def _texts(self, key: str, value: object) -> tuple[str, ...]:
        if value is None:
            return ()
        items: list[Any] = [value]
        if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
            items = list(value)
        for item in items:
            if not isinstance(item, str):
                raise self._wrong(
                    f"the {key} of {self.name!r} must be a list of strings, but hold {item!r:.60}."
                )
        return tuple(dict.fromkeys(item for item in items if item.strip()))

    def _wrong(self, problem: str) -> CatalogError:
        return CatalogError(f"{self.origin or 'Tool'}: {problem}")

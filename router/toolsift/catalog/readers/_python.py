"""The fields of a Tool, from a Python function or a Pydantic model."""

import functools
import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

import docstring_parser
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    create_model,
)
from pydantic.json_schema import GenerateJsonSchema

from toolsift._errors import CatalogError
from toolsift._json import Json
from toolsift.catalog.schema._recover import recover
from toolsift.catalog.schema._walk import rewrite


class _Generator(GenerateJsonSchema):
    # Pydantic declares this as a plain set.
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: object) -> bool:
        # A title made from the name repeats it, and costs tokens.
        return False

    def default_schema(self, schema: Any) -> Json:
        generated = super().default_schema(schema)
        # JSON has no infinity, which is a common default for a bound.
        default = generated.get("default")
        if isinstance(default, float) and not math.isfinite(default):
            del generated["default"]
        return generated


@dataclass(frozen=True)
class _ModelRecipe:
    """Stands for a function's model in a pickle, and is loaded as that model."""

    function: Callable[..., Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return model_of, (self.function,)


def read_function(function: Callable[..., Any], name: str | None) -> Json:
    """Describe a function by its signature and docstring."""
    if not callable(function):
        raise CatalogError(f"{function!r:.80} is not a function. For a dict, use Catalog([tool]).")
    inner, _ = _unwrap_partials(function)
    named = _named(inner)
    origin = _origin(named)
    if name is None:
        name = named.__name__
        if name == "<lambda>":
            raise CatalogError(f"{origin} has no name. Use Tool.from_function(function, name=...).")
    description, documented = _docstring(inspect.getdoc(named) or "")
    return {
        **_described(model_of(function), description, documented, origin),
        "name": name,
        "handler": function,
        "format": "function",
    }


def model_of(function: Callable[..., Any]) -> type[BaseModel]:
    """A model whose fields are a function's parameters."""
    inner, fixed = _unwrap_partials(function)
    named = _named(inner)
    origin = _origin(named)
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError) as error:
        raise CatalogError(
            f"{origin} has no signature to read. Wrap it in a typed function."
        ) from error

    fields: Json = {}
    config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    for parameter in signature.parameters.values():
        # What a partial fixes is often a credential or a tenant, which the model must neither
        # see nor replace, not even through **kwargs.
        if parameter.name in fixed or parameter.kind is parameter.VAR_POSITIONAL:
            continue
        if parameter.kind is not parameter.VAR_KEYWORD:
            fields.update(_field(parameter, inner, origin))
        elif not fixed:
            config["extra"] = "allow"
    try:
        model: type[BaseModel] = create_model(
            named.__name__, __config__=config, __module__=named.__module__ or __name__, **fields
        )
    except (PydanticUserError, TypeError) as error:
        raise _no_schema(origin, error) from error
    model.__toolsift_recipe__ = _ModelRecipe(function)  # type: ignore[attr-defined]
    return model


def read_model(model: type[BaseModel]) -> Json:
    """Describe a model, whose fields are the tool's parameters."""
    if model is BaseModel:
        raise CatalogError(
            "BaseModel itself is not a tool. Give a subclass that has the parameters as fields."
        )
    # inspect.getdoc would inherit BaseModel's own docstring.
    description, documented = _docstring(model.__doc__ or "")
    return {
        **_described(model, description, documented, _origin(model)),
        "name": model.__name__,
        "format": "pydantic",
    }


def _unwrap_partials(function: Any) -> tuple[Any, set[str]]:
    """The function inside any partials, and the names of the arguments that they fix."""
    fixed: set[str] = set()
    while isinstance(function, functools.partial):
        fixed.update(function.keywords)
        function = function.func
    return function, fixed


def _named(function: Any) -> Any:
    """What gives a callable its name and docstring: itself, or an object's class."""
    return function if hasattr(function, "__name__") else type(function)


def _field(parameter: inspect.Parameter, function: Any, origin: str) -> Json:
    """One parameter, as an argument of `create_model`."""
    name = parameter.name
    if parameter.kind is parameter.POSITIONAL_ONLY:
        raise CatalogError(
            f"{origin}: {name!r} is positional-only, but tools are called by name. Wrap it."
        )
    annotation = _annotation(parameter, function, origin)
    default = ... if parameter.default is parameter.empty else parameter.default
    is_reserved = name.startswith(("_", "model_")) or hasattr(BaseModel, name)
    if is_reserved:
        return {f"field_{name}_": (Annotated[annotation, Field(alias=name)], default)}
    return {name: (annotation, default)}


def _origin(named: Any) -> str:
    return f"{named.__module__}.{getattr(named, '__qualname__', named.__name__)}"


def _annotation(parameter: inspect.Parameter, function: Any, origin: str) -> Any:
    """Resolve one annotation alone: others may name types that only a type checker imports."""
    if parameter.annotation is parameter.empty:
        return Any
    unwrapped = inspect.unwrap(function)
    module = inspect.getmodule(unwrapped)
    scope = getattr(unwrapped, "__globals__", None) or getattr(module, "__dict__", {})
    holder = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    try:
        return get_type_hints(holder, scope, include_extras=True)[parameter.name]
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise CatalogError(
            f"{origin}: the type of {parameter.name!r} cannot be resolved ({error}). "
            "Define it at module level."
        ) from error


def _docstring(text: str) -> tuple[str, dict[str, str]]:
    """A docstring's description, and what it says of each parameter."""
    parsed = docstring_parser.parse(text)
    if not (parsed.params or parsed.returns):
        # With no section found, the parsers of other styles can still mistake prose for one.
        return inspect.cleandoc(text).strip(), {}
    documented = {}
    for parameter in parsed.params:
        if parameter.description:
            documented[parameter.arg_name] = re.sub(r"\s+", " ", parameter.description)
    return (parsed.description or "").strip(), documented


def _described(
    model: type[BaseModel], description: str, documented: dict[str, str], origin: str
) -> Json:
    try:
        generated = model.model_json_schema(schema_generator=_Generator)
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        raise _no_schema(origin, error) from error
    notes: list[str] = []
    # A copy, in which no two properties share one schema, as they are edited below.
    schema = rewrite(recover(generated, notes), lambda node: node)
    schema.pop("title", None)
    schema.pop("description", None)
    for name, parameter in schema.get("properties", {}).items():
        if name in documented:
            parameter.setdefault("description", documented[name])
    return {
        "description": description,
        "parameters": schema,
        "model": model,
        "origin": origin,
        "notes": tuple(notes),
    }


def _no_schema(origin: str, error: Exception) -> CatalogError:
    problem = str(error).partition("\n")[0]
    return CatalogError(
        f"{origin}: a parameter's type has no JSON form ({problem}). Use JSON types or "
        "Pydantic models, or fix that argument with functools.partial."
    )

"""The fields of a Tool, from a Python function or a Pydantic model."""

import functools
import inspect
import re
from collections.abc import Callable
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
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012 - Pydantic's own type.

    def field_title_should_be_set(self, schema: object) -> bool:
        # A title made from the name repeats it, and costs tokens.
        return False

    def default_schema(self, schema: Any) -> Json:
        generated = super().default_schema(schema)
        # JSON has no infinity, which is a common default for a bound.
        if isinstance(generated.get("default"), float) and not abs(generated["default"]) < float(
            "inf"
        ):
            del generated["default"]
        return generated


def read_function(function: Callable[..., Any], name: str | None) -> Json:
    """Describe a function by its signature and docstring."""
    if not callable(function):
        raise CatalogError(f"{function!r:.80} is not a function. For a dict, use Catalog([tool]).")
    inner: Any = function
    fixed: set[str] = set()
    # What a partial fixes is often a credential or a tenant, which the model must neither see nor replace.
    while isinstance(inner, functools.partial):
        fixed |= inner.keywords.keys()
        inner = inner.func
    named = inner if hasattr(inner, "__name__") else type(inner)
    origin = _origin(named)
    if name is None and named.__name__ == "<lambda>":
        raise CatalogError(f"{origin} has no name. Use Tool.from_function(function, name=...).")
    try:
        parameters = [
            each
            for each in inspect.signature(function).parameters.values()
            if each.name not in fixed
        ]
    except (TypeError, ValueError) as error:
        raise CatalogError(
            f"{origin} has no signature to read. Wrap it in a typed function."
        ) from error
    description, documented = _docstring(inspect.getdoc(named) or "")
    fields: Json = {}
    for each in parameters:
        if each.kind is each.POSITIONAL_ONLY:
            raise CatalogError(
                f"{origin}: {each.name!r} is positional-only, but tools are called by name. Wrap it."
            )
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            annotation = _annotation(each, inner, origin)
            reserved = each.name.startswith(("_", "model_")) or hasattr(BaseModel, each.name)
            fields[f"field_{each.name}_" if reserved else each.name] = (
                Annotated[annotation, Field(alias=each.name)] if reserved else annotation,
                ... if each.default is each.empty else each.default,
            )
    is_open = not fixed and any(each.kind is each.VAR_KEYWORD for each in parameters)
    config = ConfigDict(extra="allow" if is_open else "forbid", arbitrary_types_allowed=True)
    try:
        model = create_model(
            named.__name__, __config__=config, __module__=named.__module__ or __name__, **fields
        )
    except (PydanticUserError, TypeError) as error:
        raise _no_schema(origin, error) from error
    return {
        **_described(model, description, documented, origin),
        "name": named.__name__ if name is None else name,
        "handler": function,
        "format": "function",
    }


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


def _origin(named: Any) -> str:
    return f"{named.__module__}.{getattr(named, '__qualname__', named.__name__)}"


def _annotation(parameter: inspect.Parameter, function: Any, origin: str) -> Any:
    """Resolve one annotation alone, as the others may name types that are imported only for type checking."""
    if parameter.annotation is parameter.empty:
        return Any
    unwrapped = inspect.unwrap(function)
    scope = getattr(unwrapped, "__globals__", None) or getattr(
        inspect.getmodule(unwrapped), "__dict__", {}
    )
    holder = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    try:
        return get_type_hints(holder, scope, include_extras=True)[parameter.name]
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise CatalogError(
            f"{origin}: the type of {parameter.name!r} cannot be resolved ({error}). Define it at module level."
        ) from error


def _docstring(text: str) -> tuple[str, dict[str, str]]:
    parsed = docstring_parser.parse(text)
    # With no section found, the parsers of other styles can still mistake prose for one.
    description = (
        (parsed.description or "") if parsed.params or parsed.returns else inspect.cleandoc(text)
    )
    documented = {
        each.arg_name: re.sub(r"\s+", " ", each.description)
        for each in parsed.params
        if each.description
    }
    return description.strip(), documented


def _described(
    model: type[BaseModel], description: str, documented: dict[str, str], origin: str
) -> Json:
    try:
        generated = model.model_json_schema(schema_generator=_Generator)
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        raise _no_schema(origin, error) from error
    notes: list[str] = []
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
        f"{origin}: a parameter's type has no JSON form ({problem}). Use JSON types or Pydantic models, or fix "
        "that argument with functools.partial."
    )

"""A JSON Schema validator that reads patterns as schemas write them.

Those are ECMA-262's, with `\\p{L}` and `(?<name>...)`, which Python's `re` refuses.
"""

import functools
from collections.abc import Iterator
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from toolsift._json import Json

# The pattern comes from a server and the text from a model, and together they can take for ever.
_MATCH_SECONDS = 1


def schema_errors(schema: Json, arguments: Json) -> Iterator[ValidationError]:
    dialect = _with_own_patterns(validators.validator_for(schema, Draft202012Validator))
    # Left in, it would bring back the plain validator after a `$ref` to the root.
    schema = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
    # With an empty registry, a `$ref` to a URL is never fetched.
    errors: Iterator[ValidationError] = dialect(schema, registry=Registry()).iter_errors(arguments)
    return errors


@functools.cache
def _with_own_patterns(dialect: Any) -> Any:
    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
    }
    return validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]


def _matches(pattern: str, text: str) -> bool:
    return regex.search(pattern, text, timeout=_MATCH_SECONDS) is not None


def _pattern(_: Any, pattern: str, instance: Any, schema: Json) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(
    validator: Any, patterns: Json, instance: Any, schema: Json
) -> Iterator[ValidationError]:
    if not isinstance(instance, dict):
        return
    for pattern, subschema in patterns.items():
        for key, value in instance.items():
            if _matches(pattern, key):
                yield from validator.descend(value, subschema, path=key, schema_path=pattern)


def _additional_properties(
    validator: Any, allowed: Any, instance: Any, schema: Json
) -> Iterator[ValidationError]:
    if not isinstance(instance, dict):
        return
    # The library's check is given the keys that the patterns match, as if they were properties.
    known = dict(schema.get("properties", {}))
    for pattern in schema.get("patternProperties", {}):
        known.update((key, True) for key in instance if _matches(pattern, key))
    check = Draft202012Validator.VALIDATORS["additionalProperties"]
    yield from check(validator, allowed, instance, {"properties": known})

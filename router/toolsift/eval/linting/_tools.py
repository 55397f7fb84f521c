"""Findings on each tool's own description and schema. Tools that share a problem share one."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from toolsift._display import counted, shortened, some
from toolsift._json import Json
from toolsift.catalog import Catalog, Tool, facets, merged, refusals, types
from toolsift.eval.linting._finding import Finding, spread
from toolsift.ranking import estimate_tokens, terms_of

_LARGE_SCHEMA_TOKENS = 1500
_FILLER = terms_of(
    "a an the this that it is of to for in on from with by and or use used tool function "
    "endpoint api operation helper method utility call run do does handle perform process "
    "various general generic misc stuff things data information details specified given todo "
    "tbd description no none available 工具 接口 函数 功能 处理 相关 信息"
).keys()
_DEPRECATED = re.compile(
    r"(?:^|[.\[(]\s*)deprecated\b|\bis deprecated\b|已废弃|已弃用", re.IGNORECASE
)
# A parameter's description may stand in any of these.
_NESTING = frozenset(("allOf", "anyOf", "oneOf", "items"))

# The parts of a description that lists values, as in "One of: asc, desc." or "(asc|desc)".
_VALUE = r"""[`'"]?[\w+-]{1,30}[`'"]?"""
_JOINT = r"\s*(?:,\s*(?:or |and )?|\||/|、|，|或|\bor\b|\band\b)\s*"
_CUE = (
    r"(?:\bone of|\beither|\b(?:valid|allowed|possible|supported|accepted) (?:values|options)"
    r"(?: are)?|\bmust be|\bcan be|\boptions(?: are)?|可选值|取值)\s*[:：为]?\s*"
)
_AFTER_CUE = rf"{_CUE}[(\[]?({_VALUE}(?:{_JOINT}{_VALUE})+)\s*(?:[.;)\]。；（(\n]|$)"
_IN_BRACKETS = rf"\(({_VALUE}(?:\s*\|\s*{_VALUE})+)\)"
_CHOICES = re.compile(f"{_AFTER_CUE}|{_IN_BRACKETS}", re.IGNORECASE)
_BULLETED = re.compile(rf"{_CUE}[-*]\s", re.IGNORECASE)
_BULLET = re.compile(rf"(?:^|\s)[-*]\s+({_VALUE})(?::|\s+[-–])\s")
# In a longer text, a list is seldom the whole story.
_SHORT_DESCRIPTION = 400


def tool_findings(catalog: Catalog) -> Iterator[Finding]:
    yield from _descriptions(catalog)
    yield from _parameters(catalog)
    yield from _oversized(catalog)
    yield from _refused(catalog)


def _finding(
    kind: str,
    weight: float,
    tools: Sequence[Tool],
    problem: str,
    fix: str,
    parameters: tuple[str, ...] = (),
) -> Finding:
    names = tuple(dict.fromkeys(tool.name for tool in tools))
    return Finding(
        kind=kind,
        weight=weight + spread(len(names)),
        tools=names,
        problem=problem,
        fix=fix,
        parameters=parameters,
    )


def _descriptions(catalog: Catalog) -> Iterator[Finding]:
    fix = "Say what it does, to what, and when to choose it, in the words that users would use."
    missing = [tool for tool in catalog if not tool.description.strip()]
    if missing:
        problem = "With no description, only the name can be matched."
        yield _finding("no-description", 0.85, missing, problem, fix)

    vague = [tool for tool in catalog if tool.description.strip() and _is_vague(tool)]
    if vague:
        example = shortened(vague[0].description, 80)
        problem = f'The description adds nothing to the name, as in "{example}".'
        yield _finding("vague-description", 0.6, vague, problem, fix)

    deprecated = [tool for tool in catalog if _DEPRECATED.search(tool.description[:1000])]
    if deprecated:
        problem = (
            "The description says that it is deprecated, "
            "yet it competes with the tool that replaces it."
        )
        yield _finding("deprecated", 0.7, deprecated, problem, "Remove or deny it.")


def _is_vague(tool: Tool) -> bool:
    added = terms_of(tool.description[:1000]).keys() - terms_of(tool.original_name).keys()
    return not added - _FILLER


def _parameters(catalog: Catalog) -> Iterator[Finding]:
    undescribed = defaultdict(list)
    with_listed_values = defaultdict(list)
    for tool in catalog:
        bare = []
        properties = merged(tool.parameters, dict(tool.parameters)).get("properties", {})
        for name, parameter in properties.items():
            parts = facets(tool.parameters, parameter, _NESTING)
            if any("enum" in part or "const" in part for part in parts):
                continue
            description = _description_in(parts)
            if not description and not any(part.get("properties") for part in parts):
                bare.append(name)
            elif any("string" in types(part) for part in parts):
                values = _listed_values(description)
                if values:
                    with_listed_values[name, values].append(tool)
        if bare:
            undescribed[tuple(bare)].append(tool)

    for names, tools in undescribed.items():
        problem = f"{counted(len(names), 'parameter')} with no description: {some(names)}."
        fix = "Give each a description with its meaning, its format and an example."
        weight = 0.35 + spread(len(names))
        yield _finding("undescribed-parameter", weight, tools, problem, fix, names)
    for (name, values), tools in with_listed_values.items():
        problem = f"{name} takes any text, but its description lists the values."
        fix = f'Add "enum": {json.dumps(values, ensure_ascii=False)}.'
        yield _finding("should-be-enum", 0.5, tools, problem, fix, (name,))


def _description_in(parts: Sequence[Json]) -> str:
    for part in parts:
        text = str(part.get("description") or "").strip()
        if text:
            return text
    return ""


def _listed_values(description: str) -> tuple[str, ...]:
    text = description[:3000]
    # Such a parameter takes several of the values in one string.
    if re.search(r"\bcomma\b|逗号", text, re.IGNORECASE):
        return ()
    choices = _CHOICES.search(text) if len(text) < _SHORT_DESCRIPTION else None
    if choices:
        values = re.split(_JOINT, choices[1] or choices[2])
    elif _BULLETED.search(text):
        values = _BULLET.findall(text)
    else:
        return ()
    if len(values) < 2 or "etc" in values:
        return ()
    return tuple(dict.fromkeys(value.strip("`'\"") for value in values))


def _oversized(catalog: Catalog) -> Iterator[Finding]:
    tokens = {}
    for tool in catalog:
        schema = json.dumps(dict(tool.parameters), ensure_ascii=False, separators=(",", ":"))
        tokens[tool] = estimate_tokens(schema)
    large = [tool for tool in catalog if tokens[tool] > _LARGE_SCHEMA_TOKENS]
    if not large:
        return
    large.sort(key=lambda tool: -tokens[tool])
    median = sorted(tokens.values())[len(tokens) // 2]
    problem = (
        f"The schema is over {_LARGE_SCHEMA_TOKENS:,} tokens "
        f"(up to about {tokens[large[0]]:,}; the median is {median:,})."
    )
    fix = (
        "Drop the parameters that a model need not set and shorten the descriptions, "
        "or select with a budget."
    )
    yield _finding("oversized-schema", 0.6, large, problem, fix)


def _refused(catalog: Catalog) -> Iterator[Finding]:
    by_rule = defaultdict(list)
    for tool in catalog:
        for provider in ("openai", "anthropic", "gemini"):
            for refusal in refusals(tool, provider):
                # Without the names and values that it quotes, a refusal is the rule it stands for.
                rule = re.sub(r"'.*'|does not match .*", "", refusal)
                by_rule[rule].append((tool, provider, refusal))
    fix = "toolsift's exports put this right. Correct the definition if you also send it yourself."
    for found in by_rule.values():
        tools, providers, messages = zip(*found, strict=True)
        problem = f"{' and '.join(dict.fromkeys(providers))} would refuse it. {messages[0]}"
        yield _finding("provider-refusal", 0.5, tools, problem, fix)

"""Findings on each tool's own description and schema. Tools that share a problem share a finding."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from toolsift._display import counted, shortened, some
from toolsift.catalog import Catalog, Tool, facets, merged, refusals, types
from toolsift.eval.linting._finding import Finding, spread
from toolsift.ranking import estimate_tokens, terms_of

_LARGE = 1500  # Tokens.
_FILLER = terms_of(
    "a an the this that it is of to for in on from with by and or use used tool function endpoint api operation helper "
    "method utility call run do does handle perform process various general generic misc stuff things "
    "data information details specified given todo tbd description no none available "
    "工具 接口 函数 功能 处理 相关 信息"
).keys()
_DEPRECATED = re.compile(
    r"(?:^|[.\[(]\s*)deprecated\b|\bis deprecated\b|已废弃|已弃用", re.IGNORECASE
)
_VALUE = r"""[`'"]?[\w+-]{1,30}[`'"]?"""
_JOINT = r"\s*(?:,\s*(?:or |and )?|\||/|、|，|或|\bor\b|\band\b)\s*"
_CUE = (
    r"(?:\bone of|\beither|\b(?:valid|allowed|possible|supported|accepted) (?:values|options)(?: are)?|\bmust be|"
    r"\bcan be|\boptions(?: are)?|可选值|取值)\s*[:：为]?\s*"
)
_CHOICES = re.compile(
    rf"{_CUE}[(\[]?({_VALUE}(?:{_JOINT}{_VALUE})+)\s*(?:[.;)\]。；（(\n]|$)|\(({_VALUE}(?:\s*\|\s*{_VALUE})+)\)",
    re.IGNORECASE,
)
_BULLETED = re.compile(rf"{_CUE}[-*]\s", re.IGNORECASE)
_BULLET = re.compile(rf"(?:^|\s)[-*]\s+({_VALUE})(?::|\s+[-–])\s")


def tool_findings(catalog: Catalog) -> Iterator[Finding]:
    yield from _descriptions(catalog)
    yield from _parameters(catalog)
    yield from _oversized(catalog)
    yield from _refused(catalog)


def _finding(kind: str, weight: float, tools: list[Tool], problem: str, fix: str) -> Finding:
    names = tuple(dict.fromkeys(tool.name for tool in tools))
    return Finding(
        kind=kind, weight=weight + spread(len(names)), tools=names, problem=problem, fix=fix
    )


def _descriptions(catalog: Catalog) -> Iterator[Finding]:
    fix = "Say what it does, to what, and when to choose it, in the words that users would use."
    if missing := [tool for tool in catalog if not tool.description.strip()]:
        yield _finding(
            "no-description",
            0.85,
            missing,
            "With no description, only the name can be matched.",
            fix,
        )
    if vague := [tool for tool in catalog if tool.description.strip() and _is_vague(tool)]:
        problem = f'The description adds nothing to the name, as in "{shortened(vague[0].description, 80)}".'
        yield _finding("vague-description", 0.6, vague, problem, fix)
    if old := [tool for tool in catalog if _DEPRECATED.search(tool.description[:1000])]:
        problem = "The description says that it is deprecated, yet it competes with the tool that replaces it."
        yield _finding("deprecated", 0.7, old, problem, "Remove or deny it.")


def _is_vague(tool: Tool) -> bool:
    return (
        not terms_of(tool.description[:1000]).keys() - terms_of(tool.original_name).keys() - _FILLER
    )


def _parameters(catalog: Catalog) -> Iterator[Finding]:
    undescribed: dict[tuple[str, ...], list[Tool]] = defaultdict(list)
    choices: dict[tuple[str, tuple[str, ...]], list[Tool]] = defaultdict(list)
    for tool in catalog:
        bare = []
        for name, parameter in (
            merged(tool.parameters, dict(tool.parameters)).get("properties", {}).items()
        ):
            parts = facets(
                tool.parameters, parameter, frozenset(("allOf", "anyOf", "oneOf", "items"))
            )
            if any("enum" in part or "const" in part for part in parts):
                continue
            description = next(
                (text for part in parts if (text := str(part.get("description") or "").strip())), ""
            )
            if not description and not any(part.get("properties") for part in parts):
                bare.append(name)
            elif any("string" in types(part) for part in parts) and (
                values := _listed(description)
            ):
                choices[name, values].append(tool)
        if bare:
            undescribed[tuple(bare)].append(tool)
    for names, tools in undescribed.items():
        fix = "Give each a description with its meaning, its format and an example."
        problem = f"{counted(len(names), 'parameter')} with no description: {some(names)}."
        yield _finding("undescribed-parameter", 0.35 + spread(len(names)), tools, problem, fix)
    for (name, values), tools in choices.items():
        problem = f"{name} takes any text, but its description lists the values."
        yield _finding(
            "should-be-enum",
            0.5,
            tools,
            problem,
            f'Add "enum": {json.dumps(values, ensure_ascii=False)}.',
        )


def _listed(description: str) -> tuple[str, ...]:
    text = description[:3000]
    if re.search(r"\bcomma\b|逗号", text, re.IGNORECASE):  # It takes several of them in one string.
        return ()
    found = (
        _CHOICES.search(text) if len(text) < 400 else None
    )  # In a long text, a list is seldom the whole story.
    values = re.split(_JOINT, found[1] or found[2]) if found else []
    values = values or (_BULLET.findall(text) if _BULLETED.search(text) else [])
    return (
        ()
        if len(values) < 2 or "etc" in values
        else tuple(dict.fromkeys(value.strip("`'\"") for value in values))
    )


def _oversized(catalog: Catalog) -> Iterator[Finding]:
    texts = (
        json.dumps(dict(tool.parameters), ensure_ascii=False, separators=(",", ":"))
        for tool in catalog
    )
    sizes = dict(zip(catalog, map(estimate_tokens, texts), strict=True))
    if large := sorted(
        (tool for tool in catalog if sizes[tool] > _LARGE), key=lambda tool: -sizes[tool]
    ):
        usual = sorted(sizes.values())[len(sizes) // 2]
        problem = f"The schema is over {_LARGE:,} tokens (up to about {sizes[large[0]]:,}; the median is {usual:,})."
        fix = "Drop the parameters that a model need not set and shorten the descriptions, or select with a budget."
        yield _finding("oversized-schema", 0.6, large, problem, fix)


def _refused(catalog: Catalog) -> Iterator[Finding]:
    by_rule: dict[str, tuple[str, dict[str, None], list[Tool]]] = {}
    for tool in catalog:
        for provider in ("openai", "anthropic", "gemini"):
            for refusal in refusals(tool, provider):
                rule = re.sub(r"'.*'|does not match .*", "", refusal)
                _, providers, tools = by_rule.setdefault(rule, (refusal, {}, []))
                providers[provider] = None
                tools.append(tool)
    for example, providers, tools in by_rule.values():
        fix = "toolsift's exports put this right. Correct the definition if you also send it yourself."
        yield _finding(
            "provider-refusal",
            0.5,
            tools,
            f"{' and '.join(providers)} would refuse it. {example}",
            fix,
        )

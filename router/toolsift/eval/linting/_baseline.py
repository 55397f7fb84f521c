"""The findings that a project has accepted, so that CI can fail on new ones only."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from toolsift._display import json_text
from toolsift._errors import SuiteError
from toolsift._json import mapping
from toolsift.catalog import read_documents
from toolsift.eval._outputs import write_report
from toolsift.eval.linting._finding import Finding

_FORMAT = "toolsift_lint"
_VERSION = 1
_FINDINGS = TypeAdapter(list[Finding])


def save_findings(path: str | os.PathLike[str], findings: Iterable[Finding]) -> None:
    # In this order a change to the file is easy to review.
    ordered = sorted(findings, key=lambda finding: (finding.kind, finding.tools))
    saved = {_FORMAT: _VERSION, "findings": [finding.to_dict() for finding in ordered]}
    write_report(path, json_text(saved) + "\n")


def new_findings(findings: Sequence[Finding], baseline: str | os.PathLike[str]) -> list[Finding]:
    """Those that a saved file lacks.

    Tools that share a problem share a finding, so it is compared tool by tool: one more tool makes
    it new, and one fewer does not.
    """
    accepted = set()
    for finding in _load(baseline):
        for tool in finding.tools:
            accepted |= _marks(finding, tool)
    new = []
    for finding in findings:
        tools = tuple(tool for tool in finding.tools if not _marks(finding, tool) <= accepted)
        # What is said of a pair makes no sense of one of its tools.
        if tools and len(finding.tools) == 2:
            new.append(finding)
        elif tools:
            new.append(replace(finding, tools=tools))
    return new


def _marks(finding: Finding, tool: str) -> set[tuple[str, str, str]]:
    return {(finding.kind, tool, parameter) for parameter in finding.parameters or ("",)}


def _load(path: str | os.PathLike[str]) -> list[Finding]:
    _, saved = read_documents(path)[0]
    remedy = f"Make one with: toolsift lint SOURCE --save {path}"
    if mapping(saved).get(_FORMAT) != _VERSION:
        raise SuiteError(f"{path} is not a lint baseline that this toolsift reads. {remedy}")
    try:
        return _FINDINGS.validate_python(mapping(saved).get("findings"))
    except ValidationError as error:
        raise SuiteError(f"The lint baseline {path} is damaged. {remedy}") from error

"""A catalog with its cases, or with its recorded runs."""

import os
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from toolsift._errors import SuiteError
from toolsift.catalog import Catalog, read_documents
from toolsift.eval._case import Case, case_of
from toolsift.eval._public import is_bfcl, metatool_catalog, read_bfcl
from toolsift.examples import TABLE_SUFFIXES, RecordedRun, is_run, read_rows, run_in

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".yaml", ".yml", *TABLE_SUFFIXES)

Item = TypeVar("Item")


@dataclass(frozen=True, kw_only=True)
class Suite:
    """Cases whose labels have been checked against a catalog, or else recorded runs.

    Attributes:
        examples: The file of example requests that lies beside the cases, if there is one.
        notes: What loading repaired or left out.
    """

    name: str
    catalog: Catalog
    cases: tuple[Case, ...] = ()
    runs: tuple[RecordedRun, ...] = ()
    examples: Path | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], catalog: object = None, *, encoding: str | None = None
    ) -> "Suite":
        """Read a suite's folder, or a file of cases or of runs.

        Args:
            catalog: A Catalog, or the path or paths of one. The default is the folder's `tools`
                file, or the `catalog` in its suite.yaml.
            encoding: That of a CSV file which is not Unicode.
        """
        path = Path(path).expanduser()
        # Path.is_dir raises on some bad paths.
        is_folder = os.path.isdir(path)  # noqa: PTH112
        folder = path if is_folder else path.parent
        files = _case_files(folder) if is_folder else [path]
        tools = None if catalog is None else _given_catalog(catalog)

        notes: list[str] = []
        if all(map(is_bfcl, files)):
            rows, functions, notes = read_bfcl(files)
            if tools is None and functions:
                tools = Catalog(functions)
        else:
            rows = [row for file in files for row in read_rows(file, encoding)]
        if all(row.fields.keys().isdisjoint(("query", "messages")) for row in rows):
            raise SuiteError(
                f"{files[0]} holds no cases, which each have a `query`. Name the tools and then "
                "the cases, or draft some with: toolsift generate"
            )
        if tools is None:
            tools = _own_catalog(folder, path)

        is_named_for_folder = is_folder or path.stem in ("cases", "runs")
        suite = cls(
            name=folder.resolve().name if is_named_for_folder else path.stem,
            catalog=tools,
            examples=_named(folder, "examples"),
            notes=(*notes, *map(str, tools.report)),
        )
        if all(map(is_run, rows)):
            return replace(suite, runs=tuple(map(run_in, rows)))
        return replace(suite, cases=tuple(case_of(row, tools) for row in rows))

    def sample(self, count: int, *, seed: int = 0) -> "Suite":
        """The same random `count` cases or runs every time, in their order."""
        cases = _sampled(self.cases, count, seed)
        return replace(self, cases=cases, runs=_sampled(self.runs, count, seed))


def _sampled(items: Sequence[Item], count: int, seed: int) -> tuple[Item, ...]:
    kept = random.Random(seed).sample(range(len(items)), min(count, len(items)))
    return tuple(items[index] for index in sorted(kept))


def _listed(folder: Path, suffixes: tuple[str, ...] = _SUFFIXES) -> list[Path]:
    try:
        files = sorted(folder.iterdir())
    except OSError as error:
        raise SuiteError(f"Cannot read {folder}: {error.strerror}. Check the path.") from error
    # Excel keeps a "~$" file beside a workbook that is open.
    visible = [file for file in files if not file.name.startswith((".", "~$"))]
    return [file for file in visible if file.suffix.lower() in suffixes]


def _named(folder: Path, stem: str) -> Path | None:
    found = [file for file in _listed(folder) if file.stem.lower() == stem]
    if len(found) > 1:
        raise SuiteError(
            f"{folder} has both {found[0].name} and {found[1].name}. Merge them, or rename one."
        )
    return found[0] if found else None


def _case_files(folder: Path) -> list[Path]:
    cases = _named(folder, "cases")
    if cases:
        no_tool = _named(folder, "no_tool")
        return [cases, no_tool] if no_tool else [cases]
    runs = _named(folder, "runs")
    if runs:
        return [runs]
    bfcl = [file for file in _listed(folder) if is_bfcl(file)]
    if bfcl:
        return bfcl
    tables = _listed(folder, TABLE_SUFFIXES)
    if len(tables) == 1:
        return tables
    raise SuiteError(
        f"{folder} has no cases.jsonl, cases.yaml, cases.csv or runs.jsonl. "
        "Add one, or name the file of cases."
    )


def _given_catalog(given: object) -> Catalog:
    if isinstance(given, Catalog):
        return given
    items: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        return Catalog(given)
    for path in items:
        if Path(path).suffix.lower() in TABLE_SUFFIXES:
            raise SuiteError(
                f"{path} is a table, which cannot hold tools. Name the tools and then the cases."
            )
    metatool = metatool_catalog(Path(items[0])) if len(items) == 1 else None
    return metatool or Catalog.load(*items)


def _own_catalog(folder: Path, path: Path) -> Catalog:
    settings_file = _named(folder, "suite")
    if settings_file:
        return _given_catalog(_catalog_paths(settings_file))
    tools_file = _named(folder, "tools")
    if tools_file:
        # The words of a source are searched, and "tools" says nothing, so it is not kept as one.
        tools = _given_catalog(tools_file)
        stem = tools_file.stem
        return Catalog(replace(tool, source="") if tool.source == stem else tool for tool in tools)
    json_files = _listed(folder, (".json",))
    if path == folder and len(json_files) == 1:
        return _given_catalog(json_files)
    raise SuiteError(
        f"No tools go with {path}. Name them first, as in: toolsift eval tools.json {path}"
    )


def _catalog_paths(settings_file: Path) -> list[Path]:
    _, settings = read_documents(settings_file)[0]
    named = settings.get("catalog") if isinstance(settings, dict) else None
    paths = named if isinstance(named, list) else [named]
    if not paths or not all(isinstance(path, str) for path in paths):
        raise SuiteError(
            f"{settings_file} should give the path or paths of the tools, "
            "as in: catalog: ../tools.json"
        )
    return [settings_file.parent / str(path) for path in paths]

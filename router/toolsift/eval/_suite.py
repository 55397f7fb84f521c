"""A catalog with its cases."""

import os
import random
from dataclasses import dataclass, replace
from pathlib import Path

from toolsift._errors import SuiteError
from toolsift.catalog import Catalog, read_documents
from toolsift.eval._case import Case, case_of
from toolsift.eval._public import is_bfcl, metatool_catalog, read_bfcl
from toolsift.examples import TABLE_SUFFIXES, read_rows

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".yaml", ".yml", *TABLE_SUFFIXES)


@dataclass(frozen=True, kw_only=True)
class Suite:
    """Cases whose labels have been checked against a catalog.

    Attributes:
        examples: The file of example requests that lies beside the cases, if there is one.
        notes: What loading repaired or left out.
    """

    name: str
    catalog: Catalog
    cases: tuple[Case, ...]
    examples: Path | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], catalog: object = None, *, encoding: str | None = None
    ) -> "Suite":
        """Read a suite's folder, or a file of cases.

        Args:
            catalog: A Catalog, or the path or paths of one. The default is the folder's `tools` file, or the
                `catalog` in its suite.yaml.
            encoding: That of a CSV file which is not Unicode.
        """
        path = Path(path).expanduser()
        folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112 - Path.is_dir raises on some bad paths.
        files = _case_files(path) if folder == path else [path]
        notes: list[str] = []
        tools = None if catalog is None else _given(catalog)
        if all(map(is_bfcl, files)):
            rows, functions, notes = read_bfcl(files)
            tools = Catalog(functions) if tools is None and functions else tools
        else:
            rows = [row for file in files for row in read_rows(file, encoding)]
        if all(row.fields.keys().isdisjoint(("query", "messages")) for row in rows):
            raise SuiteError(
                f"{files[0]} holds no cases, which each have a `query`. Name the tools and then the cases, "
                "or draft some with: toolsift generate"
            )
        tools = _own_catalog(folder, path) if tools is None else tools
        return cls(
            name=folder.resolve().name if folder == path or path.stem == "cases" else path.stem,
            catalog=tools,
            cases=tuple(case_of(row, tools) for row in rows),
            examples=_named(folder, "examples"),
            notes=(*notes, *map(str, tools.report)),
        )

    def sample(self, count: int, *, seed: int = 0) -> "Suite":
        """The same random `count` cases every time, in their order."""
        kept = random.Random(seed).sample(range(len(self.cases)), min(count, len(self.cases)))
        return replace(self, cases=tuple(self.cases[index] for index in sorted(kept)))


def _listed(folder: Path, suffixes: tuple[str, ...] = _SUFFIXES) -> list[Path]:
    try:
        return sorted(
            file
            for file in folder.iterdir()
            if file.suffix.lower() in suffixes and file.name[0] != "."
        )
    except OSError as error:
        raise SuiteError(f"Cannot read {folder}: {error.strerror}. Check the path.") from error


def _named(folder: Path, stem: str) -> Path | None:
    found = [file for file in _listed(folder) if file.stem.lower() == stem]
    if len(found) > 1:
        raise SuiteError(
            f"{folder} has both {found[0].name} and {found[1].name}. Merge them, or rename one."
        )
    return found[0] if found else None


def _case_files(folder: Path) -> list[Path]:
    if cases := _named(folder, "cases"):
        return list(filter(None, [cases, _named(folder, "no_tool")]))
    if found := [file for file in _listed(folder) if is_bfcl(file)]:
        return found
    if len(tables := _listed(folder, TABLE_SUFFIXES)) == 1:
        return tables
    raise SuiteError(
        f"{folder} has no cases.jsonl, cases.yaml or cases.csv. Add one, or name the file of cases."
    )


def _given(catalog: object) -> Catalog:
    paths = [catalog] if isinstance(catalog, str | os.PathLike) else catalog
    if (
        isinstance(paths, list | tuple)
        and paths
        and all(isinstance(each, str | os.PathLike) for each in paths)
    ):
        if tables := [each for each in paths if Path(each).suffix.lower() in TABLE_SUFFIXES]:
            raise SuiteError(
                f"{tables[0]} is a table, which cannot hold tools. Name the tools and then the cases."
            )
        return (metatool_catalog(Path(paths[0])) if len(paths) == 1 else None) or Catalog.load(
            *paths
        )
    return catalog if isinstance(catalog, Catalog) else Catalog(catalog)


def _own_catalog(folder: Path, path: Path) -> Catalog:
    if file := _named(folder, "suite"):
        settings = read_documents(file)[0][1]
        named = settings.get("catalog") if isinstance(settings, dict) else None
        paths = named if isinstance(named, list) else [named]
        if not paths or not all(isinstance(each, str) for each in paths):
            raise SuiteError(
                f"{file} should give the path or paths of the tools, as in: catalog: ../tools.json"
            )
        return _given([folder / str(each) for each in paths])
    if file := _named(folder, "tools"):
        # "tools" says nothing of them, so it is not kept as their source, whose words are searched.
        return Catalog(
            replace(tool, source="") if tool.source == file.stem else tool for tool in _given(file)
        )
    if path == folder and len(files := _listed(folder, (".json",))) == 1:
        return _given(files)
    raise SuiteError(
        f"No tools go with {path}. Name them first, as in: toolsift eval tools.json {path}"
    )

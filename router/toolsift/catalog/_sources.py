"""Which files a catalog is loaded from, and the source name of each.

Rules and stored examples name sources, so a file keeps its name as others come and go in a folder.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from toolsift._errors import CatalogError
from toolsift.catalog._tool import Tool
from toolsift.catalog.readers._files import DATA_SUFFIXES

# An origin is a file's path, and then the place in it: "tools/admin.json, at [3]".
_FILE_IN_ORIGIN = re.compile(
    rf"(.+?(?:{'|'.join(map(re.escape, DATA_SUFFIXES))}))(?:, |$)", re.IGNORECASE
)


def sources_of(paths: Iterable[str | os.PathLike[str]]) -> dict[Path, str]:
    """The data files at these paths, once each, with a distinct source name for each.

    A file that is given directly is named by its stem. One that is found in a folder is named by
    its path under that folder: `billing/admin.json` is `billing-admin`.
    """
    files: dict[str, Path] = {}
    found_names: dict[Path, str] = {}
    for given in paths:
        path = _checked_path(given)
        # Path.is_dir raises on some bad paths, which read_text explains.
        if not os.path.isdir(path):  # noqa: PTH112
            files.setdefault(os.path.realpath(path), path)
            continue
        for file in _data_files(path):
            real = os.path.realpath(file)
            if real not in files:
                files[real] = file
                found_names[file] = "-".join((*file.parent.relative_to(path).parts, file.stem))

    names = _names_of_given([file for file in files.values() if file not in found_names])
    taken = set(names.values())
    for file, name in found_names.items():
        if name in taken:
            # The file that came first keeps the name.
            longer = _longer_names(file, with_suffix=_has_namesake_beside(file, found_names))
            name = next(each for each in longer if each not in taken)
        names[file] = name
        taken.add(name)
    return {file: names[file] for file in files.values()}


def source_aliases(tool: Tool) -> frozenset[str]:
    """Every source name that a tool's file gets, depending on how it is loaded.

    `tools/billing/admin.json` is `admin` alone and `billing-admin` through `tools`. A tool that was
    not read from a file has no aliases.
    """
    found = _FILE_IN_ORIGIN.match(tool.origin)
    if found is None:
        return frozenset()
    return _names_of_file(found[1])


@lru_cache(maxsize=256)
def _names_of_file(path: str) -> frozenset[str]:
    file = Path(path)
    plain = _longer_names(file, with_suffix=False)
    with_suffix = _longer_names(file, with_suffix=True)
    return frozenset((*plain, *with_suffix))


def _checked_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or path == "" or "\0" in str(path):
        raise CatalogError(
            f"Catalog.load takes paths, each as its own argument, not {path!r:.60}. "
            "For tools, use Catalog(tools)."
        )
    if re.match(r"https?://", str(path)):
        raise CatalogError(
            f"{path} is a URL, and catalogs are never fetched. Download it and load the file."
        )
    # Path.expanduser raises on an unknown user.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _names_of_given(files: list[Path]) -> dict[Path, str]:
    """Stems. Files of one stem add their folders, or their extensions where they share a folder."""
    places = Counter((_folders(file), file.stem) for file in files)
    candidates = {}
    for file in files:
        shares_folder = places[_folders(file), file.stem] > 1
        candidates[file] = _longer_names(file, with_suffix=shares_folder)
    names = {file: file.stem for file in files}
    while True:
        uses = Counter(names.values())
        clashing = [file for file in files if uses[names[file]] > 1]
        if not clashing:
            return names
        for file in clashing:
            names[file] = next(candidates[file], names[file])


def _has_namesake_beside(file: Path, files: Iterable[Path]) -> bool:
    siblings = (file.with_suffix(suffix) for suffix in DATA_SUFFIXES)
    return any(sibling != file and sibling in files for sibling in siblings)


def _longer_names(file: Path, *, with_suffix: bool) -> Iterator[str]:
    """A file's name with more and more of its folders, and at last its whole path."""
    name = file.name if with_suffix else file.stem
    yield name
    for folder in reversed(_folders(file)):
        name = f"{folder}-{name}"
        yield name
    yield file.absolute().as_posix()


def _folders(file: Path) -> tuple[str, ...]:
    return Path(os.path.normpath(file.absolute())).parent.parts[1:]


def _data_files(path: Path) -> list[Path]:
    """The files under a folder that may hold tools, in a fixed order, shallow ones first."""

    def refuse(error: OSError) -> None:
        raise CatalogError(
            f"Cannot read {error.filename}: {error.strerror}. Check its permissions."
        ) from error

    found = []
    seen = set()
    for folder, subfolders, names in os.walk(path, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            # A link has led back to a folder that was read already.
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            if _may_hold_tools(name):
                found.append(Path(folder, name))
    if not found:
        raise CatalogError(
            f"The folder {path} has no {', '.join(DATA_SUFFIXES)} files. Check the path."
        )
    return found


def _may_hold_tools(name: str) -> bool:
    # `toolsift learn` writes its examples into the current folder, which may be the catalog's.
    if name.startswith(".") or name.lower().endswith(".examples.jsonl"):
        return False
    return name.lower().endswith(DATA_SUFFIXES)

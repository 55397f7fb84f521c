"""The fields of a case, an example or a run, and the names that people write them under."""

import difflib
import re
from functools import lru_cache

# Where a row has several names for one field, the earliest wins.
FIELD_NAMES = {
    "id": ("id", "编号"),
    "query": ("query", "request", "question", "prompt", "问题", "请求", "查询"),
    "messages": ("messages",),
    "expected": (
        "expected",
        "expected_tools",
        "expected_tool",
        "tool",
        "tools",
        "预期工具",
        "期望工具",
        "工具",
    ),
    "any_of": ("any_of",),
    "forbidden": ("forbidden", "forbidden_tools", "forbid", "禁用工具"),
    "tags": ("tags", "tag", "标签"),
    "source": ("source",),
}
# These are read where they are written, but are too common as notes to mark a header row.
_STAMP_NAMES = {
    "time": ("time", "timestamp", "created_at"),
    "origin": ("origin",),
    "batch": ("batch",),
    "sources": ("sources",),
}
_LABELS = ("expected", "any_of", "forbidden", "tags")
# What a label's heading gains where a sheet has a column for each tool, as in "Expected 2".
_NUMBERING = re.compile(r"(?:_?tools?(?:_?names?)?)?[_.#(（]*\d*[)）]?$")


def folded(key: object) -> str:
    return re.sub(r"[\s-]+", "_", str(key).strip().casefold())


@lru_cache(maxsize=64)
def keys_of_fields(written: tuple[object, ...]) -> dict[str, object]:
    """The key under which each field is written.

    Other keys are the user's own notes. One that is meant for a label would be ignored, and so
    change the result unseen, so it raises ValueError.
    """
    keys = {folded(key): key for key in written}
    found = {}
    for field, names in (FIELD_NAMES | _STAMP_NAMES).items():
        present = [name for name in names if name in keys]
        if present:
            found[field] = keys[present[0]]
    absent = [field for field in ("any_of", "forbidden", "tags") if field not in found]
    for name, key in keys.items():
        for meant in difflib.get_close_matches(name, absent, n=1, cutoff=0.85):
            raise ValueError(f"{key!r} is not a field. Did you mean {meant!r}?")
        label = _label_meant(name)
        if label:
            raise ValueError(
                f"{key!r} is not a field. Put its values in {label!r}, with commas between "
                "them, or rename it if it is only a note."
            )
    return found


def _label_meant(name: str) -> str | None:
    """The label that a heading varies, unless it is one of that label's own names."""
    stems = {_NUMBERING.sub("", name), name.rstrip("_.#(（）)0123456789")}
    for label in _LABELS:
        if name not in FIELD_NAMES[label] and not stems.isdisjoint(FIELD_NAMES[label]):
            return label
    return None

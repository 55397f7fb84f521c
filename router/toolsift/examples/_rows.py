"""Files of cases, examples or runs, in any of their formats, as rows with known field names."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolsift._errors import CatalogError, RequestError, SuiteError
from toolsift._json import sequence
from toolsift.catalog import read_documents, yaml_documents
from toolsift.examples._fields import keys_of_fields
from toolsift.examples._tables import (
    TABLE_SUFFIXES,
    WORKBOOK_SUFFIXES,
    csv_records,
    workbook_records,
)
from toolsift.messages import Request, context_text, read_request

_SEPARATOR = re.compile(r"[,;\n，；、]")
# Where the request bodies of Chat and Anthropic, Responses, and Gemini hold their conversation.
_CONVERSATION_KEYS = ("messages", "input", "contents")
# Where those of Anthropic and Responses hold the system prompt.
_PROMPT_KEYS = ("system", "instructions")


@dataclass(frozen=True)
class Row:
    """One case, example or run, and where it was written."""

    place: str
    fields: Mapping[str, Any]

    @property
    def is_labelled(self) -> bool:
        """Whether it says which tools are needed, even if that is none."""
        return "expected" in self.fields or "any_of" in self.fields

    def wrong(self, problem: str) -> SuiteError:
        return SuiteError(f"{self.place}: {problem}")

    def text(self, field: str) -> str:
        value = self.fields.get(field)
        if value is None:
            return ""
        return self._text(field, value)

    def items(self, field: str) -> list[Any]:
        """A list. A cell holds one in brackets, or with commas or semicolons between its items."""
        value = self.fields.get(field)
        if isinstance(value, str) and value.lstrip().startswith("["):
            try:
                _, value = yaml_documents(value, f"its {field}")[0]
            except CatalogError as error:
                raise self.wrong(str(error)) from error
        elif isinstance(value, str):
            value = [item for item in _SEPARATOR.split(value) if item.strip()]
        if value is None:
            return []
        if isinstance(value, list | tuple):
            return list(value)
        return [value]

    def texts(self, field: str, values: list[Any] | None = None) -> list[str]:
        """The distinct texts in a field, or among `values` that were taken from it."""
        if values is None:
            values = self.items(field)
        return list(dict.fromkeys(self._text(field, value) for value in values))

    def request(self) -> str | list[Any]:
        """The query or the conversation, checked."""
        request: str | list[Any]
        if isinstance(self.fields.get("query"), list):
            request = self.items("query")
        else:
            request = self.text("query") or self.items("messages")
        if not request:
            raise self.wrong("the request is empty. Add a `query` or `messages`, or remove it.")
        # In a CSV file it would pass for a request that needs no tool.
        if request == "```":
            raise self.wrong(
                "this is a Markdown fence. Remove it, and the one that opens the table."
            )
        try:
            read_request(request)
        except RequestError as error:
            raise self.wrong(str(error)) from error
        return request

    def _text(self, field: str, value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise self.wrong(
                f"`{field}` holds {value!r:.60} where text belongs. Write it in quotes."
            )
        return str(value).strip()


def example_text(request: Request) -> str:
    """What a Router keeps of a request that it learns."""
    return context_text(request) if request.asked else request.latest


def example_text_of(row: Row) -> str:
    return example_text(read_request(row.request()))


def row_of(place: str, item: object) -> Row:
    if not isinstance(item, Mapping):
        raise SuiteError(
            f'{place}: {item!r:.60} should look like {{"query": "...", "expected": ["tool_name"]}}.'
        )
    try:
        keys = keys_of_fields(tuple(item))
    except ValueError as error:
        raise SuiteError(f"{place}: {error}") from error
    fields = {field: item[key] for field, key in keys.items()}

    # A run may be a logged request body, whose `tools` are what was sent and not what was needed.
    messages = conversation_in(item)
    if messages is not None and "query" not in fields:
        if keys.get("expected") == "tools" and _holds_definitions(item["tools"]):
            del fields["expected"]
        if not Row(place, fields).is_labelled:
            fields["messages"] = messages
    return Row(place, fields)


def read_rows(path: Path, encoding: str | None = None) -> list[Row]:
    """Every row of a file. `encoding` is that of a CSV file which is not Unicode."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise SuiteError(f"Cannot read the workbook {path}. Save it as .xlsx, or as CSV UTF-8.")
    items: Iterable[tuple[str, object]]
    try:
        if suffix in WORKBOOK_SUFFIXES:
            items = workbook_records(path)
        # Excel's "Unicode Text" is a .txt file.
        elif suffix in (*TABLE_SUFFIXES, ".txt"):
            items = csv_records(path, encoding)
        else:
            items = _documents(path)
        return [row_of(place, item) for place, item in items]
    except CatalogError as error:
        raise SuiteError(str(error)) from error


def conversation_in(body: Mapping[Any, Any]) -> list[Any] | None:
    """The messages of a request body, after its system prompt. None if it holds no list of them."""
    for key in _CONVERSATION_KEYS:
        if isinstance(body.get(key), list):
            prompts = [
                body[name] for name in _PROMPT_KEYS if isinstance(body.get(name), str | list)
            ]
            return [*({"role": "system", "content": prompt} for prompt in prompts), *body[key]]
    return None


def _holds_definitions(tools: object) -> bool:
    return any(isinstance(tool, Mapping) for tool in sequence(tools))


def _documents(path: Path) -> Iterator[tuple[str, object]]:
    for line, document in read_documents(path):
        for key in ("cases", "examples", "runs"):
            if isinstance(document, dict) and key in document:
                document = document[key]
                break
        if isinstance(document, list):
            for number, item in enumerate(document, 1):
                yield f"{path}, item {number}", item
        else:
            yield f"{path}, line {line}", document

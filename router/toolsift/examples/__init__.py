"""Example requests: their one reader, and their file."""

from toolsift.examples._example import Example
from toolsift.examples._file import ExampleFile
from toolsift.examples._read import Examples, read_examples, read_examples_and_runs
from toolsift.examples._rows import TABLE_SUFFIXES, Row, example_text, example_text_of, read_rows
from toolsift.examples._runs import RecordedRun, run_in
from toolsift.examples._sources import tool_in_same_file, tool_of

__all__ = [
    "TABLE_SUFFIXES",
    "Example",
    "ExampleFile",
    "Examples",
    "RecordedRun",
    "Row",
    "example_text",
    "example_text_of",
    "read_examples",
    "read_examples_and_runs",
    "read_rows",
    "run_in",
    "tool_in_same_file",
    "tool_of",
]

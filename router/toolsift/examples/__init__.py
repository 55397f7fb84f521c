"""Example requests and recorded runs: their one reader, and their file."""

from toolsift.examples._example import Example
from toolsift.examples._file import Batch, ExampleFile, Line
from toolsift.examples._read import Examples, read_examples, read_examples_and_runs
from toolsift.examples._rows import Row, conversation_in, example_text, example_text_of, read_rows
from toolsift.examples._runs import (
    RecordedRun,
    Reply,
    Runs,
    is_run,
    oldest_first,
    read_runs,
    run_in,
    runs_file,
)
from toolsift.examples._sources import (
    Learnable,
    Matched,
    described,
    split,
    tool_in_same_file,
    tool_of,
)
from toolsift.examples._stamp import digest, new_batch, stamped
from toolsift.examples._tables import TABLE_SUFFIXES

__all__ = [
    "TABLE_SUFFIXES",
    "Batch",
    "Example",
    "ExampleFile",
    "Examples",
    "Learnable",
    "Line",
    "Matched",
    "RecordedRun",
    "Reply",
    "Row",
    "Runs",
    "conversation_in",
    "described",
    "digest",
    "example_text",
    "example_text_of",
    "is_run",
    "new_batch",
    "oldest_first",
    "read_examples",
    "read_examples_and_runs",
    "read_rows",
    "read_runs",
    "run_in",
    "runs_file",
    "split",
    "stamped",
    "tool_in_same_file",
    "tool_of",
]

"""Measure how well tools are selected, and find the ones that get confused."""

from toolsift._errors import ModelError
from toolsift.eval._case import Case, digest, fingerprint
from toolsift.eval._compare import Change, Comparison, compare
from toolsift.eval._decide import Trial
from toolsift.eval._evaluate import evaluate
from toolsift.eval._gates import Threshold, amount, regressions
from toolsift.eval._lookalikes import Lookalikes
from toolsift.eval._model import ChatModel
from toolsift.eval._run import Run, write_report
from toolsift.eval._suite import Suite
from toolsift.eval.linting._finding import SEVERITIES, Finding
from toolsift.eval.linting._lint import lint
from toolsift.eval.report import _tables as tables
from toolsift.eval.report._files import csv_report, html_report
from toolsift.eval.report._tables import changes
from toolsift.examples import ExampleFile

__all__ = [
    "SEVERITIES",
    "Case",
    "Change",
    "ChatModel",
    "Comparison",
    "ExampleFile",
    "Finding",
    "Lookalikes",
    "ModelError",
    "Run",
    "Suite",
    "Threshold",
    "Trial",
    "amount",
    "changes",
    "compare",
    "csv_report",
    "digest",
    "evaluate",
    "fingerprint",
    "html_report",
    "lint",
    "regressions",
    "tables",
    "write_report",
]

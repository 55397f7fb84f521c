"""Measure how well tools are selected, and find the ones that get confused."""

from toolsift._errors import ModelError
from toolsift.eval._case import Case, fingerprint
from toolsift.eval._compare import Change, Comparison, compare
from toolsift.eval._decide import Trial
from toolsift.eval._evaluate import evaluate, fingerprints_in
from toolsift.eval._gates import Threshold, amount, regressions
from toolsift.eval._lookalikes import Lookalikes, permitted_names
from toolsift.eval._model import ChatModel
from toolsift.eval._outputs import check_outputs, write_report
from toolsift.eval._result import Result
from toolsift.eval._run import Run
from toolsift.eval._setup import taught_requests
from toolsift.eval._suite import Suite
from toolsift.eval.linting._baseline import new_findings, save_findings
from toolsift.eval.linting._finding import SEVERITIES, Finding
from toolsift.eval.linting._lint import lint
from toolsift.eval.replay._evaluate import evaluate_runs
from toolsift.eval.replay._proof import Proof, prove
from toolsift.eval.replay._result import ReplayResult
from toolsift.eval.report._comparison_tables import changes, metric_changes
from toolsift.eval.report._csv import csv_report
from toolsift.eval.report._html import html_report
from toolsift.eval.report._terminal import summary_tables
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
    "Proof",
    "ReplayResult",
    "Result",
    "Run",
    "Suite",
    "Threshold",
    "Trial",
    "amount",
    "changes",
    "check_outputs",
    "compare",
    "csv_report",
    "evaluate",
    "evaluate_runs",
    "fingerprint",
    "fingerprints_in",
    "html_report",
    "lint",
    "metric_changes",
    "new_findings",
    "permitted_names",
    "prove",
    "regressions",
    "save_findings",
    "summary_tables",
    "taught_requests",
    "write_report",
]

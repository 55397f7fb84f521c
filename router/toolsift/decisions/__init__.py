"""What toolsift chose for a request and what came of it, in one form wherever it was chosen."""

from toolsift.decisions._decision import Decision, Offered, OnDecision, check_callback, report
from toolsift.decisions._spans import span_writer
from toolsift.decisions._totals import Totals

__all__ = [
    "Decision",
    "Offered",
    "OnDecision",
    "Totals",
    "check_callback",
    "report",
    "span_writer",
]

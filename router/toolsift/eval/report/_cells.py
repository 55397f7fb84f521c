"""Figures and titles, as the tables write them."""

from collections.abc import Sized

from toolsift._display import counted
from toolsift.eval._metrics import Figures, is_share
from toolsift.eval._result import Result
from toolsift.eval._statistics import Figure


def number(metric: str, value: float, sign: str = "") -> str:
    if is_share(metric):
        return f"{100 * value:{sign}.1f}"
    if metric.endswith("tokens"):
        return f"{value:{sign},.0f}"
    return f"{value:{sign},.1f}"


def percent_with_interval(figure: Figure) -> str:
    return f"{100 * figure.value:.1f} ({100 * figure.low:.0f}-{100 * figure.high:.0f})"


def cell(figures: Figures, metric: str, *, interval: bool = False) -> str:
    """Empty if the metric was not measured."""
    figure = figures.get(metric)
    if figure is None:
        return ""
    if interval and is_share(metric):
        return percent_with_interval(figure)
    return number(metric, figure.value)


def cut_title(title: str, rows: Sized, most: int | None) -> str:
    """The title of a table that shows at most `most` of its rows."""
    if most and len(rows) > most:
        return f"{title} ({most} of {len(rows):,})"
    return title


def over_catalog(result: Result) -> str:
    """Such as "over 111 tools with 888 examples"."""
    taught = []
    if result.setup.get("examples"):
        taught.append(counted(result.setup["examples"], "example"))
    if result.setup.get("learned_runs"):
        taught.append(counted(result.setup["learned_runs"], "learned run"))
    text = f"over {counted(result.tools, 'tool')}"
    if taught:
        text += f" with {' and '.join(taught)}"
    return text

"""The requests and responses of the routes for runs and batches."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from toolsift.serve.api._shapes import Messages, Origin, Strict


class RunGiven(Strict):
    model_config = ConfigDict(extra="ignore")  # A line of a suite of runs has tags too.

    messages: Messages
    id: str | int | None = None
    time: str | float | None = Field(None, description="When it was recorded.")
    origin: Origin | None = None


class Runs(Strict):
    runs: list[RunGiven] = Field(min_length=1, max_length=10_000)
    origin: Origin = "api"


class RunLearned(BaseModel):
    id: str
    time: str = ""
    origin: str = ""
    batch: str = ""
    calls: list[str]


class LearnedPage(BaseModel):
    runs: list[RunLearned]
    total: int


class Learn(Strict):
    runs: int = Field(400, ge=1, le=10_000, description="Use at most this many, the newest.")
    test_share: float = Field(0.5, gt=0, lt=1)
    keep: bool = Field(True, description="False only tests.")


class Verdict(BaseModel):
    helps: bool
    verdict: str
    summary: str = Field(description="The verdict, with the working set's gain and its interval.")
    learned: int
    tested: int
    changes: dict[str, Any]
    table: dict[str, Any] = Field(description="The changes, as text to print.")
    added: int
    batch: str | None


class BatchShown(BaseModel):
    id: str
    time: str
    origins: list[str]
    examples: int
    runs: int


class BatchPage(BaseModel):
    batches: list[BatchShown]
    total: int

"""The requests and responses of the traffic routes."""

from typing import Any

from pydantic import BaseModel, Field

from toolsift.serve.api._shapes import Strict

RUN_ID = r"^[0-9a-f]{1,64}$"


class Counts(BaseModel):
    requests: int
    steps: int = Field(description="The requests at which the model called a tool.")
    misses: int = Field(description="The steps at which it called one that was not on offer.")
    miss_rate: float | None
    searches: int
    tokens: int
    tokens_saved: int


class Hour(Counts):
    time: str


class Summary(BaseModel):
    recording: bool
    shadow: bool
    total: Counts
    hours: list[Hour]


class Offered(BaseModel):
    name: str
    reason: str
    score: float | None


class DecisionShown(BaseModel):
    id: str
    origin: str
    time: float
    seconds: float
    offered: list[Offered]
    tool_count: int
    skipped: str
    shadow: bool
    called: list[str] | None
    missed: list[str] | None
    searches: int
    tokens: int
    tokens_saved: int
    model: str
    catalog: str
    revision: str
    request: str = Field(description="For a miss, the text to teach as an example.")
    run: str
    key: str = Field(description="The name of the key that asked.")


class DecisionPage(BaseModel):
    decisions: list[DecisionShown]
    total: int


class RunShown(BaseModel):
    id: str
    time: str
    origin: str
    messages: list[dict[str, Any]]


class RunPage(BaseModel):
    runs: list[RunShown]
    total: int


class Deletion(Strict):
    run: str = Field("", pattern=RUN_ID)
    contains: str = Field("", max_length=1_000, description="Such as a user's email address.")
    all: bool = False


class Deleted(BaseModel):
    decisions: int
    runs: int

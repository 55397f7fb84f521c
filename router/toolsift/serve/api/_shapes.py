"""The API's requests and responses, as the OpenAPI document describes them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from toolsift.serve._settings import DEFAULT

Provider = Literal["openai", "responses", "anthropic", "gemini", "mcp"]
Messages = Annotated[
    list[dict[str, Any]], Field(description="OpenAI Chat, Responses or Anthropic messages.")
]
Names = Annotated[list[Annotated[str, Field(max_length=1_000)]], Field(max_length=1_000)]
Origin = Annotated[str, Field(min_length=1, max_length=200, description="What it came from.")]


class Strict(BaseModel):
    # A misspelt `deny` must not pass for none.
    model_config = ConfigDict(extra="forbid", strict=True)


class Choice(Strict):
    catalog: str = DEFAULT
    k: int | None = Field(
        None, ge=1, le=100_000, description="Exactly this many tools. The default is 5 to 10."
    )
    budget: int | None = Field(
        None, ge=1, le=10**9, description="The most schema tokens to return."
    )
    always: Names | None = Field(None, description="Tools to include whatever the request.")
    allow: Names | None = Field(
        None, description="Only these: names, globs, tag:x, source:x, is:x."
    )
    deny: Names | None = Field(None, description="Never these, in the same forms.")
    format: Provider | None = Field(
        None, description="Adds `definitions`, ready to send as this provider's `tools`."
    )
    strict: bool | None = Field(None, description="Add or remove the provider's strict flag.")
    trial: bool = Field(False, description="Only a try, so it is neither counted nor recorded.")


class Select(Choice):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"query": "where is the on-call runbook?"}]}
    )

    query: str | None = None
    messages: Messages | None = None


class SelectBatch(Choice):
    requests: list[str | Messages]


class Resolve(Strict):
    catalog: str = DEFAULT
    name: str = Field(max_length=1_000, description="The name that the model called.")
    arguments: dict[str, Any] | str | None = Field(None, description="An object, or its JSON text.")
    format: Provider = Field("openai", description="As in the selection.")
    strict: bool | None = Field(None, description="As in the selection.")


class ExampleGiven(Strict):
    model_config = ConfigDict(extra="ignore")  # A line of an eval suite has an id and tags too.

    query: str | None = None
    messages: Messages | None = None
    expected: Annotated[Names, Field(min_length=1)] | str
    source: str = ""


class Examples(Strict):
    examples: list[ExampleGiven] = Field(max_length=10_000)
    origin: Origin = "api"


class Upload(Strict):
    name: str = Field(min_length=1, max_length=200, examples=["tools.yaml"])
    base64: str


class Uploads(Strict):
    files: list[Upload] = Field(min_length=1, max_length=1_000)


class Pick(BaseModel):
    name: str
    score: float
    reason: str
    source: str


class Selected(BaseModel):
    tools: list[Pick]
    near_misses: list[Pick]
    confidence: float
    tokens: int
    tokens_saved: int
    tokens_estimated: bool
    definitions: list[dict[str, Any]] = []
    renamed: dict[str, str] = Field(
        {}, description="For each name in `definitions` that had to change: the tool's `name`."
    )


class Resolved(BaseModel):
    name: str
    source: str
    original_name: str
    arguments: dict[str, Any]


class SelectedBatch(BaseModel):
    results: list[Selected]


class CatalogState(BaseModel):
    name: str
    tools: int
    revision: int = Field(description="Grows with each stored change. 0 if nothing is stored.")
    problems: list[str] = Field([], description="What is not served as written, and why.")
    notes: list[str] = Field([], description="What reading the tools repaired or left out.")


class Taught(CatalogState):
    added: int = Field(description="How many were new.")
    batch: str | None = Field(description="The id that undoes it. Null if none was new.")


class CatalogList(BaseModel):
    catalogs: list[CatalogState]


class ToolShown(BaseModel):
    name: str
    source: str
    description: str
    parameters: dict[str, Any]
    tags: list[str]
    examples: list[str]
    requires: list[str]
    annotations: dict[str, Any]


class ToolPage(BaseModel):
    tools: list[ToolShown]
    total: int


class Lookalike(BaseModel):
    name: str
    description: str


class Advice(BaseModel):
    tool: ToolShown | None = None
    lookalikes: list[Lookalike] = []
    findings: list[dict[str, Any]]
    total: int


class Conversation(BaseModel):
    messages: list[dict[str, Any]]


class KeyShown(BaseModel):
    name: str = Field(description="Empty on a server without keys.")
    write: bool
    changes_tools: bool


class ExampleShown(ExampleGiven):
    id: str
    time: str = ""
    origin: str = ""
    batch: str = ""
    stored: bool = Field(True, description="False if it is in a file, and can be removed there.")
    attached: bool = Field(True, description="False if its tool is gone, so that it has no effect.")


class ExamplePage(BaseModel):
    examples: list[ExampleShown]
    total: int


class Health(BaseModel):
    status: Literal["ok", "degraded"]


class Detail(BaseModel):
    message: str
    type: str


class Problem(BaseModel):
    error: Detail

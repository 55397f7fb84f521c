"""Everything that an operator chooses. No request can change any of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolsift._arguments import require_count, several
from toolsift.decisions import OnDecision
from toolsift.encoding import Encoder
from toolsift.execution import McpServer
from toolsift.serve._keys import Key
from toolsift.serve._problems import ServeError
from toolsift.serve.storage._files import Files

# The catalog of a request that names none, and the one that holds the MCP servers' tools.
DEFAULT = "default"
MCP = "mcp"
CATALOG_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Past any of these, a request is refused.

    Attributes:
        queue: Requests of one kind that may wait for a thread.
        open_requests: Requests in progress at once, streams included.
        tools: In one catalog.
        examples: In one catalog.
        runs: Learned by one catalog.
        proxy_tools: In one proxied request.
    """

    body_bytes: int = 32 * 2**20
    batch: int = 100
    queue: int = 128
    open_requests: int = 1_000
    catalogs: int = 1_000
    tools: int = 100_000
    examples: int = 500_000
    runs: int = 100_000
    proxy_tools: int = 10_000


@dataclass(frozen=True, kw_only=True)
class ProxyOptions:
    """How the proxy trims, as for `wrap`.

    A key's own `k` and `budget` replace these, and its `always` and its rules add to them.
    """

    search: bool = True
    deferred_loading: bool = True
    relay: bool = True
    shadow: bool = False
    whole_up_to: int | None = None
    k: int | None = None
    budget: int | None = None
    always: tuple[str, ...] = ()
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("always", "allow", "deny"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, several(getattr(self, name)))


@dataclass(frozen=True, kw_only=True)
class Recording:
    """Store each decision and each conversation, users' text included, in the database.

    Attributes:
        days: How long they are kept.
        max_bytes: Past this much text, the oldest go first.
        redact: Is given each text before it is stored, and returns what to store. If it raises,
            that conversation is not stored.
    """

    days: float = 30
    max_bytes: int = 256 * 2**20
    redact: Callable[[str], str] | None = None

    def __post_init__(self) -> None:
        require_count("max_bytes", self.max_bytes)
        if not isinstance(self.days, int | float) or not 0 < self.days <= 3_650:
            raise ServeError(f"Traffic is kept for over 0 and up to 3,650 days, not {self.days!r}.")
        if self.redact is not None and not callable(self.redact):
            raise ServeError(f"redact must be a function of a text, not {self.redact!r:.60}.")

    @property
    def seconds(self) -> float:
        return self.days * 24 * 3600


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What to serve, and to whom.

    Attributes:
        files: By catalog name. A request that names no catalog gets "default".
        database: The path of a SQLite file, which the first write creates, or a PostgreSQL URL.
        keys: With none, only this machine is served.
        hosts: The names that the server is reached by, besides localhost and IP addresses.
        upstream: The base URL that the proxy forwards to.
        upstream_key: Sent upstream in place of the client's key.
        mcp: The servers behind the gateway. Their tools are the catalog "mcp".
        multilingual: Index for languages other than English at the start.
            Otherwise the first such request waits for that.
        threads: How many selections run at once. By default one for each core, up to four.
        recording: Without it, no text of a request is stored unless it is taught.
        on_decision: Is given every Decision. It must be quick, as its request waits for it.
    """

    files: Mapping[str, Files] = field(default_factory=dict)
    database: str | Path = field(default="toolsift.db", repr=False)
    keys: Sequence[Key] = ()
    hosts: Sequence[str] = ()
    upstream: str | None = field(default=None, repr=False)
    upstream_key: str | None = field(default=None, repr=False)
    proxy: ProxyOptions = field(default_factory=ProxyOptions)
    mcp: Sequence[McpServer] = ()
    encoder: Encoder | str | None = None
    multilingual_encoder: Encoder | str | None = None
    multilingual: bool = False
    threads: int | None = None
    limits: Limits = Limits()
    recording: Recording | None = None
    on_decision: OnDecision | None = None

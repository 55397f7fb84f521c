"""Everything that an operator chooses. No request can change any of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolsift._arguments import several
from toolsift.encoding import Encoder
from toolsift.execution import McpServer
from toolsift.serve._keys import Key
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
        proxy_tools: In one proxied request.
    """

    body_bytes: int = 32 * 2**20
    batch: int = 100
    queue: int = 128
    open_requests: int = 1_000
    catalogs: int = 1_000
    tools: int = 100_000
    examples: int = 500_000
    proxy_tools: int = 10_000


@dataclass(frozen=True, kw_only=True)
class ProxyOptions:
    """How the proxy trims, as for `wrap`.

    A key's own `k` and `budget` replace these, and its `always` and its rules add to them.
    """

    search: bool = True
    deferred_loading: bool = True
    relay: bool = True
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

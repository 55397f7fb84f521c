"""Run the server on a port, or the gateway on standard input and output."""

import asyncio
import gc
import socket
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import uvicorn
from yarl import URL

from toolsift.catalog import Tool
from toolsift.execution import McpServers
from toolsift.serve._app import create_app
from toolsift.serve._guard import is_loopback, owner
from toolsift.serve._keys import Key, key_named
from toolsift.serve._pools import Pools
from toolsift.serve._problems import ServeError
from toolsift.serve._settings import MCP, Settings
from toolsift.serve.storage._catalogs import Catalogs
from toolsift.serve.storage._files import Loaded

_SHUTDOWN_SECONDS = 20


def serve(
    settings: Settings,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    ready: Callable[[str], object] = print,
    own_process: bool = False,
) -> None:
    """Serve until interrupted.

    Args:
        port: 0 picks a free one.
        ready: Is given the URL, once the catalogs are indexed.
        own_process: Nothing else runs in this process, so tune the interpreter for serving.
    """
    if not settings.keys and not is_loopback(host):
        raise ServeError(
            f"Other machines could reach {host!r}, so it needs API keys. "
            "Set TOOLSIFT_API_KEY, or give --keys FILE."
        )
    with _bound(host, port) as listener:
        port = listener.getsockname()[1]
        app = create_app(_as_served_at(settings, host, port))
        if own_process:
            _tune_interpreter()
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,  # Paths hold tools' names.
            proxy_headers=False,
            server_header=False,
            ws="none",
            lifespan="on",
            timeout_keep_alive=75,  # Longer than load balancers keep an idle connection.
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        listener.listen(config.backlog)
        url_host = f"[{host}]" if ":" in host else host
        ready(f"http://{url_host}:{port}")
        uvicorn.Server(config).run([listener])


def serve_stdio(
    settings: Settings, *, allow: tuple[str, ...] | None = None, deny: tuple[str, ...] = ()
) -> None:
    """Run the MCP gateway until its input ends. `allow` and `deny` are a key's."""
    from mcp.server.stdio import stdio_server

    from toolsift.serve._gateway import Gateway

    key = replace(owner(allow, deny), catalogs=(MCP,))
    catalogs = Catalogs(replace(settings, keys=[key]))

    async def run(pools: Pools) -> None:
        gateway = Gateway(settings, catalogs, pools, lambda _: key, lambda _: settings.on_decision)
        async with gateway.running():
            if key.deny:
                # Once stdin is being read, nothing can stop the process but its end.
                await gateway.started.wait()
                _refuse_blocked(catalogs, key)
            async with stdio_server() as (read, write):
                options = gateway.server.create_initialization_options()
                await gateway.server.run(read, write, options)

    with catalogs.following(), closing(Pools(settings.threads, settings.limits.queue)) as pools:
        asyncio.run(run(pools))


def tools_seen_by(settings: Settings, key_name: str) -> dict[str, list[Tool]]:
    """What a key would be served if the server started now, by catalog. MCP servers are run."""
    key = key_named(settings.keys, key_name)
    catalogs = Catalogs(settings)
    if settings.mcp and key.opens(MCP):
        with McpServers(settings.mcp) as servers:
            catalogs.load(MCP, Loaded(servers.catalog))
    _refuse_blocked(catalogs, key)
    opened = catalogs.opened_by(key)
    return {name: list(served.router_for(key).catalog) for name, served in opened.items()}


def _refuse_blocked(catalogs: Catalogs, key: Key) -> None:
    reason = catalogs.rules.blocking(key)
    if reason:
        raise ServeError(reason)


def _as_served_at(settings: Settings, host: str, port: int) -> Settings:
    """The settings, with this address allowed as a Host and never used as another server's."""
    hosts = list(settings.hosts)
    is_ipv6 = ":" in host
    if not is_ipv6:
        hosts.append(host)
    own_names = ["localhost", host, *hosts]
    if "0.0.0.0" in own_names:
        own_names.append("127.0.0.1")

    # A host's config lists the gateway too. Behind itself, it would lend that entry's key to all.
    others = [each for each in settings.mcp if not _is_at(each.url, own_names, port)]
    if settings.mcp and not others:
        raise ServeError(
            "The MCP config lists only this gateway. "
            "Give the file that lists the servers behind it."
        )
    if _is_at(settings.upstream, own_names, port):
        raise ServeError(
            "The upstream is this server itself. Give the provider's URL, or choose another --port."
        )
    return replace(settings, hosts=hosts, mcp=others)


def _is_at(address: str | None, names: list[str], port: int) -> bool:
    try:
        url = URL(address or "")
        return url.port == port and url.host in names
    except ValueError:
        return False


def _tune_interpreter() -> None:
    # A selection gives up the interpreter many times, and would wait 5 ms for each while another
    # thread indexes.
    sys.setswitchinterval(0.0005)
    # Otherwise each full collection stops every request, to walk the libraries and the catalogs.
    gc.freeze()


def _bound(host: str, port: int) -> socket.socket:
    """A socket that is not yet listening.

    A taken port is found before the slow start, and a connection means that the server is ready.
    """
    listener = None
    try:
        # Of a name's addresses, clients most surely reach the IPv4 one, which sorts first.
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(addresses)
        listener = socket.socket(family, kind, protocol)
        # On Windows this option would let two servers share the port.
        if sys.platform != "win32":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        if listener:
            listener.close()
        cause = getattr(error, "strerror", error)
        raise ServeError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from None
    return listener

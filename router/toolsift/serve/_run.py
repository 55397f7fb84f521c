"""Run the server on a port, or the gateway on standard input and output."""

import asyncio
import gc
import socket
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

import uvicorn
from yarl import URL

from toolsift.serve._app import create_app
from toolsift.serve._guard import is_loopback, owner
from toolsift.serve._pools import Pools
from toolsift.serve._problems import ServeError
from toolsift.serve._settings import Settings
from toolsift.serve.storage._catalogs import Catalogs

_SHUTDOWN_SECONDS = 20


def serve(
    settings: Settings,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    ready: Callable[[str], object] = print,
) -> None:
    """Serve until interrupted. `ready` is given the URL, once the catalogs are indexed. Port 0 picks a free one."""
    if not settings.keys and not is_loopback(host):
        raise ServeError(
            f"Other machines could reach {host!r}, so it needs API keys. Set TOOLSIFT_API_KEY, or give --keys FILE."
        )
    with _bound(host, port) as listener:
        hosts, port = [*settings.hosts, *([] if ":" in host else [host])], listener.getsockname()[1]
        # A host's config lists the gateway too. Behind itself, it would lend that entry's key to every caller.
        others = [
            each for each in settings.mcp if not _is_here(each.url or "", [host, *hosts], port)
        ]
        if settings.mcp and not others:
            raise ServeError(
                "The MCP config lists only this gateway. Give the file that lists the servers behind it."
            )
        if _is_here(settings.upstream or "", [host, *hosts], port):
            raise ServeError(
                "The upstream is this server itself. Give the provider's URL, or choose another --port."
            )
        app = create_app(replace(settings, hosts=hosts, mcp=others))
        # A selection gives up the interpreter many times, and would wait 5 ms for each while another thread indexes.
        sys.setswitchinterval(0.0005)
        gc.freeze()  # Or each full collection stops every request to walk the libraries and the catalogs.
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
        ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")
        uvicorn.Server(config).run([listener])


def serve_stdio(
    settings: Settings, *, allow: tuple[str, ...] | None = None, deny: tuple[str, ...] = ()
) -> None:
    """Run the MCP gateway until its input ends. `allow` and `deny` are a key's."""
    from mcp.server.stdio import stdio_server

    from toolsift.serve._gateway import Gateway

    key = owner(allow, deny)
    catalogs = Catalogs(replace(settings, keys=[key]))

    async def run(pools: Pools) -> None:
        gateway = Gateway(settings, catalogs, pools, lambda _: key)
        async with stdio_server() as (read, write), gateway.running():
            await gateway.server.run(read, write, gateway.server.create_initialization_options())

    with catalogs.following(), closing(Pools(settings.threads, settings.limits.queue)) as pools:
        asyncio.run(run(pools))


def _is_here(address: str, hosts: list[str], port: int) -> bool:
    with suppress(ValueError):
        url = URL(address)
        return url.port == port and url.host in (
            "localhost",
            *hosts,
            *(["127.0.0.1"] if "0.0.0.0" in hosts else []),
        )
    return False


def _bound(host: str, port: int) -> socket.socket:
    """Bound before the slow start, and not yet listening, so that a connection means that the server is ready."""
    listener = None
    try:
        # Of a name's addresses, clients most surely reach the IPv4 one.
        family, kind, protocol, _, address = min(
            socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        )
        listener = socket.socket(family, kind, protocol)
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

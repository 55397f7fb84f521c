"""What every route does to read or change a catalog, as one key may."""

from collections.abc import Callable
from dataclasses import dataclass

from starlette.responses import Response

from toolsift._json import Json
from toolsift.serve._keys import EVERYTHING, Key
from toolsift.serve._pools import Pools, WorkerPool
from toolsift.serve._problems import ServeError, json_response, log
from toolsift.serve._settings import MCP, Settings
from toolsift.serve.storage._catalogs import Catalogs, Edit
from toolsift.serve.storage._database import DatabaseError
from toolsift.serve.storage._served import Served
from toolsift.serve.storage._stored import Stored
from toolsift.serve.traffic._traffic import Traffic

_NOTES_SHOWN = 100

# Reads a request's body, which may be slow. Gives the edit, and notes on what reading repaired.
Plan = Callable[[], tuple[Edit, list[str]]]
# Gives more fields for a write's answer, from the rows as they then are.
Outcome = Callable[[Stored], Json]


@dataclass(frozen=True)
class Backend:
    """The parts that routes use. All slow work goes through it to a thread."""

    settings: Settings
    catalogs: Catalogs
    pools: Pools
    traffic: Traffic

    async def read(
        self,
        key: Key,
        catalog: str,
        answer: Callable[[Served], object],
        pool: WorkerPool | None = None,
    ) -> Response:
        """Answer from one state of a catalog."""
        served = self.catalogs.get(catalog, key)
        headers = {"x-toolsift-revision": str(served.contents.stored.revision)}
        pool = pool or self.pools.bulk
        return await pool.run(lambda: json_response(answer(served), headers=headers))

    async def teach(
        self, key: Key, catalog: str, edit: Edit, outcome: Outcome | None = None
    ) -> Response:
        """Change a catalog's examples or runs."""
        self._check_may_write(key, catalog)
        return await self._write(key, catalog, lambda: (edit, []), create=False, outcome=outcome)

    async def write_tools(
        self, key: Key, catalog: str, plan: Plan, *, create: bool = False
    ) -> Response:
        self._check_may_write(key, catalog)
        # A clash with a hidden tool's name would reveal that tool.
        if key.access != EVERYTHING:
            raise ServeError(
                "A key that is limited to some tools may send examples, but not change tools.", 403
            )
        if create and catalog == MCP and self.settings.mcp:
            raise ServeError(
                "This catalog's tools come from MCP servers. Add yours to another.", 409
            )
        return await self._write(key, catalog, plan, create=create)

    def _check_may_write(self, key: Key, catalog: str) -> None:
        if not key.write:
            raise ServeError("This key may only read. Use one with `write: true`.", 403)
        if not key.opens(catalog) or key.access != EVERYTHING:
            # This refuses the key just as a read would.
            self.catalogs.get(catalog, key)

    async def _write(
        self, key: Key, catalog: str, plan: Plan, *, create: bool, outcome: Outcome | None = None
    ) -> Response:
        def apply() -> Response:
            edit, notes = plan()
            try:
                served = self.catalogs.edit(catalog, edit, create=create)
            except DatabaseError as error:
                log.warning("Cannot write to the database: %s", error.cause)
                raise
            answer = {**state_of(catalog, served, key), "notes": notes[:_NOTES_SHOWN]}
            if outcome is not None:
                answer |= outcome(served.contents.stored)
            return json_response(answer)

        return await self.pools.index.run(apply)


def state_of(name: str, served: Served, key: Key) -> Json:
    return {
        "name": name,
        "tools": len(served.router_for(key).catalog),
        "revision": served.contents.stored.revision,
    }

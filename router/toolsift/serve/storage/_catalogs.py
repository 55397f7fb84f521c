"""The named catalogs, kept in step with their files and the database."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from toolsift._display import some, visible
from toolsift._errors import CatalogError, ToolsiftError
from toolsift.catalog import Tool, ToolFilter
from toolsift.ranking import Router
from toolsift.serve._keys import EVERYTHING, Key
from toolsift.serve._problems import ServeError, log, log_failure
from toolsift.serve._settings import Settings
from toolsift.serve.storage._database import Database, DatabaseError
from toolsift.serve.storage._files import Loaded
from toolsift.serve.storage._served import Contents, Served, Views
from toolsift.serve.storage._stored import Stored

DEFAULT, MCP = "default", "mcp"
NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
_DATABASE_SECONDS, _FILE_SECONDS = 0.25, 0.4

Edit = Callable[[Contents], Stored | None]


class Catalogs:
    """Readers take a `Served` and never wait. A writer indexes a copy, stores the change, and swaps the copy in."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.database = Database(settings.database)
        self._permanent = [DEFAULT, *settings.files, *([MCP] if settings.mcp else [])]
        self.served: dict[str, Served] = {}
        self.problems: dict[tuple[str, str], str] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._stamps = {name: files.stamp() for name, files in settings.files.items()}
        self._changing = dict(self._stamps)
        self._tried: dict[str, int] = {}
        try:
            self._start()
        except DatabaseError as error:
            raise ServeError(f"Cannot use the database: {error.cause}. Check --database.") from None
        finally:
            self.database.close()

    def _start(self) -> None:
        settings, database = self._settings, self.database
        for name in settings.files:
            if not re.fullmatch(NAME, name):
                raise ServeError(
                    f"{name!r} cannot name a catalog. Use up to 64 letters, digits, '_', '.' and '-'."
                )
        if settings.mcp and MCP in settings.files:
            raise ServeError(
                f"The catalog {MCP!r} holds the MCP servers' tools. Give yours another name."
            )
        loaded = {name: files.load(Loaded()) for name, files in settings.files.items()}
        if database.shared:
            database.create()
        revisions = database.revisions()
        cache = database if database.shared else True
        router = Router(
            encoder=settings.encoder,
            multilingual_encoder=settings.multilingual_encoder,
            cache=cache,
        )
        self._empty = Served(Contents(Loaded(), Stored()), Views(router))
        # An empty catalog loads no model, and the first write or proxied request would wait for it.
        (probe := router.frozen()).add(Tool(name="hello", description="Say hello to the user."))
        probe.warm(multilingual=settings.multilingual)
        for name in dict.fromkeys([*self._permanent, *revisions]):
            contents = Contents(
                loaded.get(name, Loaded()), database.read(name) if name in revisions else Stored()
            )
            self.served[name] = Served(contents, self._empty.views)
            for access in {EVERYTHING, *(key.access for key in settings.keys if key.opens(name))}:
                self.served[name].views.seen_with(access).warm(multilingual=settings.multilingual)
        if revisions:
            log.info("Using what the database has stored for: %s.", some(sorted(revisions)))
        if not settings.mcp:  # Otherwise the gateway does, once its tools are here.
            self.warn_of_idle_rules()

    def get(self, name: str, key: Key) -> Served:
        if not key.opens(name) or (served := self.served.get(name)) is None:
            raise ServeError(
                f"There is no catalog named {name!r:.80}. GET /v1/catalogs lists them.", 404
            )
        return served

    def edit(self, name: str, edit: Edit, *, create: bool = False) -> Served:
        """Apply an edit to the latest contents. It is durable, and served here, when this returns."""
        try:
            self._catch_up(name, self.database.revisions().get(name, 0))
        except CatalogError:  # Its message may name a tool that the writer may not see.
            raise ServeError(
                "The stored tools do not fit this replica's files. Its log says why.", 503
            ) from None
        if name not in self.served:
            if not create:
                raise ServeError(f"There is no catalog named {name!r}. Add tools to make it.", 404)
            if len(self.served) >= (most := self._settings.limits.catalogs):
                raise ServeError(f"The limit is {most:,} catalogs. Delete one.", 413)
        before = self.served.get(name, self._empty)
        # The slow part holds no lock, and leaves the vectors where other replicas will find them.
        edited = edit(before.contents)
        draft = Served(self._checked(before.contents, edited), before.views)
        with self._locks[name]:
            now = self.served.get(name, self._empty).contents

            def change(stored: Stored) -> Stored | None:
                if stored is before.contents.stored and now is before.contents:
                    return edited
                again = edit(current := Contents(now.loaded, stored, now))
                self._checked(current, again)
                return again

            stored = self.database.write(name, now.stored, change)
            return self._publish(name, Contents(now.loaded, stored, draft.contents), draft)

    def load(self, name: str, loaded: Loaded) -> None:
        """Replace the part of a catalog that is not in the database."""
        before = self.served[name]
        draft = Served(Contents(loaded, before.contents.stored, before.contents), before.views)
        with self._locks[name]:
            self._publish(
                name, Contents(loaded, self.served[name].contents.stored, draft.contents), draft
            )

    @contextmanager
    def following(self) -> Iterator[None]:
        """Follow the files and the database, each on a thread of its own so that neither holds the other up."""
        stop = threading.Event()

        def repeat(step: Callable[[], None], pause: float) -> None:
            while not stop.wait(pause):
                step()

        steps = ((self._follow_database, _DATABASE_SECONDS), (self._follow_files, _FILE_SECONDS))
        threads = [threading.Thread(target=repeat, args=step, daemon=True) for step in steps]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join(2)
            self.database.close()

    def _checked(self, before: Contents, stored: Stored | None) -> Contents:
        stored, limits = stored or Stored(), self._settings.limits
        for noun, rows, most in (
            ("tools", stored.tools, limits.tools),
            ("examples", stored.examples, limits.examples),
        ):
            if len(rows) > most:
                raise ServeError(
                    f"That makes {len(rows):,} {noun}, and a catalog stores {most:,}. Split it.",
                    413,
                )
        return Contents(before.loaded, stored, before)

    def _publish(self, name: str, contents: Contents, start: Served) -> Served:
        served = Served(contents, start.views)
        if contents.stored.revision or name in self._permanent:
            self.served[name] = served
        else:
            self.served.pop(name, None)
        return served

    def _catch_up(self, name: str, revision: int) -> None:
        if self.served.get(name, self._empty).contents.stored.revision != revision:
            with self._locks[name]:
                now = self.served.get(name, self._empty)
                if (stored := self.database.read(name)).revision != now.contents.stored.revision:
                    self._publish(name, Contents(now.contents.loaded, stored, now.contents), now)

    def _follow_database(self) -> None:
        def follow() -> None:
            revisions = self.database.revisions()
            for name in {*revisions, *self.served}:
                self._attempt(
                    name, "stored tools", partial(self._catch_up, name, revisions.get(name, 0))
                )

        self._attempt("", "database", follow)

    def _follow_files(self) -> None:
        for name, files in self._settings.files.items():
            # Only once it has stopped changing: half of a JSON Lines file is a valid, smaller catalog.
            stamp, revision = files.stamp(), self.served[name].contents.stored.revision
            # A stored tool may have been what the files did not fit.
            again = (name, "files") in self.problems and self._tried.get(name) != revision
            if stamp == self._changing[name] and (again or stamp != self._stamps[name]):
                self._stamps[name], self._tried[name] = stamp, revision
                self._attempt(name, "files", partial(self._reload, name))
            self._changing[name] = stamp

    def _reload(self, name: str) -> None:
        files = self._settings.files[name]
        loaded = files.load(self.served[name].contents.loaded)
        if files.stamp() == self._stamps[name]:
            self.load(name, loaded)
            log.info("Reloaded the catalog %s.", name)
            self.warn_of_idle_rules()  # Renaming a file or a tool takes it out from under a rule.

    def _attempt(self, name: str, what: str, step: Callable[[], None]) -> None:
        """Take a step whose failure leaves the last good state serving. Each new problem is logged once."""
        try:
            step()
        except Exception as error:
            known = isinstance(error, ToolsiftError)
            text = (
                error.cause
                if isinstance(error, DatabaseError)
                else str(error)
                if known
                else type(error).__name__
            )
            if self.problems.get((name, what)) != text:
                log.warning(
                    "Cannot read the %s, so what was last read stays in service: %s",
                    what,
                    visible(text),
                )
                if not known:
                    log_failure("It failed", error)
            self.problems[name, what] = text
        else:
            if self.problems.pop((name, what), None):
                log.info("The %s can be read again.", what)

    def warn_of_idle_rules(self) -> None:
        """A key's rule may be for a tool that is yet to come, or be misspelt."""
        for key in self._settings.keys:
            catalogs = [
                served.contents.catalog
                for name, served in [*self.served.items()]
                if key.opens(name)
            ]
            for rule in (*(key.allow or ()), *key.deny):
                if not any(
                    ToolFilter(rule).permitted(catalog, check=False) for catalog in catalogs
                ):
                    log.warning(
                        "The rule %r, from %r, matches no tool yet. Check its spelling.",
                        rule,
                        key.name,
                    )

"""The named catalogs, kept in step with their files and the database."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from toolsift._display import counted, some, visible
from toolsift._errors import CatalogError, ToolsiftError
from toolsift.catalog import Tool
from toolsift.ranking import Router
from toolsift.serve._keys import EVERYTHING, Access, Key
from toolsift.serve._problems import ServeError, log
from toolsift.serve._settings import CATALOG_NAME, DEFAULT, MCP, Settings
from toolsift.serve.storage._contents import Contents
from toolsift.serve.storage._database import Database, DatabaseError
from toolsift.serve.storage._failures import Failures
from toolsift.serve.storage._files import Loaded
from toolsift.serve.storage._key_rules import KeyRules
from toolsift.serve.storage._served import Served, indexed
from toolsift.serve.storage._stored import Stored
from toolsift.serve.storage._visibility import Visibility

# How long the followers pause between looks.
_DATABASE_SECONDS = 0.25
_FILE_SECONDS = 0.4

# Gives the rows to store for a catalog's contents, or None to delete the catalog.
Edit = Callable[[Contents], Stored | None]


class Catalogs:
    """Readers take a `Served` and never wait.

    A writer indexes a copy, stores the change, and swaps the copy in.

    Attributes:
        unloaded: The catalogs whose files could not be read at the start, or since.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.database = Database(settings.database)
        self.rules = KeyRules(settings)
        self.failures = Failures()
        self.unloaded: set[str] = set()
        self._served: dict[str, Served] = {}
        # These exist even with nothing stored.
        self._permanent = [DEFAULT, *settings.files]
        if settings.mcp:
            self._permanent.append(MCP)
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._visibilities: dict[tuple[str, Access], Visibility] = {}
        # For each catalog: the database's generation when its rows were last read.
        self._generations: dict[str, int] = {}
        # For each catalog with files: their stamp when last read, and when last looked at.
        self._stamps_read = {name: files.stamp() for name, files in settings.files.items()}
        self._stamps_seen = dict(self._stamps_read)
        try:
            self._start()
        except DatabaseError as error:
            raise ServeError(f"Cannot use the database: {error.cause}. Check --database.") from None
        finally:
            # The application may be served by a forked process, which must not share connections.
            self.database.close()

    def _start(self) -> None:
        settings = self._settings
        _check_names(settings)
        self.database.prepare()
        revisions = self.database.revisions()
        contents = {}
        for name in dict.fromkeys([*self._permanent, *revisions]):
            stored = self.database.read(name) if name in revisions else Stored()
            self._generations[name] = self.database.generation
            contents[name] = Contents(self._first_load(name, has_rows=name in revisions), stored)
        # Before the slow indexing, so that a wrong rule is refused at once.
        tools = {name: each.catalog for name, each in contents.items()}
        self.rules.start(tools, incomplete=self.unloaded)

        router = Router(
            encoder=settings.encoder,
            multilingual_encoder=settings.multilingual_encoder,
            # Replicas share their vectors. A single server keeps them in the cache folder.
            cache=self.database if self.database.shared else True,
        )
        self._empty = Served(Contents(Loaded(), Stored()), router)
        # An empty catalog loads no model, and the first write or proxied request would wait for it.
        # Otherwise the tools decide which model is needed.
        if settings.upstream or not any(tools.values()):
            probe = router.frozen()
            probe.add(Tool(name="hello", description="Say hello to the user."))
            probe.warm(multilingual=settings.multilingual)
        for name, each in contents.items():
            served = self._publish(name, each, router)
            served.whole.warm(multilingual=settings.multilingual)
            for view in served.views.values():
                view.router.warm(multilingual=settings.multilingual)
        if revisions:
            log.info("Using what the database has stored for: %s.", some(sorted(revisions)))

    def _first_load(self, name: str, *, has_rows: bool) -> Loaded:
        if name not in self._settings.files:
            return Loaded()
        try:
            return self._settings.files[name].load(Loaded())
        except ToolsiftError as error:
            # Only the API reaches stored tools and examples, so a file must not keep it down.
            if not has_rows:
                raise
            self.failures.note(name, "files", error)
            self.unloaded.add(name)
            return Loaded()

    def get(self, name: str, key: Key) -> Served:
        """A catalog's present state, if a key may be served it."""
        # First, since a rule counts as resolved only once the state that resolves it is served.
        self._check_not_blocked(key)
        served = self._served.get(name)
        if served is None or not key.opens(name):
            raise ServeError(
                f"There is no catalog named {name!r:.80}. GET /v1/catalogs lists them.", 404
            )
        return served

    def opened_by(self, key: Key) -> dict[str, Served]:
        """The catalogs that exist for a key, in the order of their names."""
        self._check_not_blocked(key)
        served = self._served.copy()
        return {name: served[name] for name in sorted(served) if key.opens(name)}

    def _check_not_blocked(self, key: Key) -> None:
        if self.rules.blocking(key):
            raise ServeError(
                "A deny rule matches no tool, so no tool is served under it. "
                "The server's log names the rule.",
                503,
            )

    def problems(self, name: str) -> list[str]:
        """What is wrong with a catalog. It may name any of its tools."""
        served = self._served.get(name, self._empty)
        consequence = "What was last read stays in service."
        if name in self.unloaded:
            consequence = "Nothing can be selected until its files can be read."
        problems = [f"{reason.rstrip('.')}. {consequence}" for reason in self.failures.of(name)]
        # Its reason may name hosts and files, and is in the log.
        if self.failures.of(""):
            problems.append("The database cannot be read, so nothing can be saved.")
        return [*problems, *served.problems]

    @property
    def degraded(self) -> bool:
        if self.failures or self.rules.problems():
            return True
        return any(served.problems for served in self._served.copy().values())

    def edit(self, name: str, edit: Edit, *, create: bool = False) -> Served:
        """Apply an edit to the latest contents. On return it is durable, and served here."""
        try:
            self._catch_up(name, self.database.revisions().get(name, 0))
        except CatalogError:
            # Its message may name a tool that the writer may not see.
            raise ServeError(
                "The stored tools do not fit this replica's files. Its log says why.", 503
            ) from None
        if name not in self._served:
            self._check_may_create(name, create=create)

        # The slow part holds no lock, and leaves the vectors where other replicas will find them.
        before = self._served.get(name, self._empty)
        edited = edit(before.contents)
        draft = self._checked(before.contents, edited)
        draft_router = indexed(draft, before.whole)

        with self._locks[name]:
            now = self._served.get(name, self._empty).contents

            def change(stored: Stored) -> Stored | None:
                if now is before.contents and stored is now.stored:
                    return edited
                # Another writer came first, here or on another replica.
                current = Contents(now.loaded, stored, now)
                again = edit(current)
                self._checked(current, again)
                return again

            stored = self.database.write(name, now.stored, change)
            return self._publish(name, Contents(now.loaded, stored, draft), draft_router)

    def _check_may_create(self, name: str, *, create: bool) -> None:
        if not create:
            raise ServeError(f"There is no catalog named {name!r}. Add tools to make it.", 404)
        most = self._settings.limits.catalogs
        if len(self._served) >= most:
            raise ServeError(f"The limit is {most:,} catalogs. Delete one.", 413)

    def _checked(self, before: Contents, stored: Stored | None) -> Contents:
        """The contents after an edit, unless it passes a limit or breaks a `requires`."""
        stored = stored or Stored()
        _check_count("tools", len(stored.tools), self._settings.limits.tools)
        _check_count("examples", len(stored.examples), self._settings.limits.examples)
        _check_count("runs", len(stored.runs), self._settings.limits.runs)
        after = Contents(before.loaded, stored, before)
        for problem in after.broken_requires:
            if problem not in before.broken_requires:
                raise CatalogError(problem)
        return after

    def load(self, name: str, loaded: Loaded) -> None:
        """Replace the part of a catalog that is not in the database."""
        before = self._served[name]
        draft = Contents(loaded, before.contents.stored, before.contents)
        draft_router = indexed(draft, before.whole)
        with self._locks[name]:
            stored = self._served[name].contents.stored
            self._publish(name, Contents(loaded, stored, draft), draft_router)

    def _publish(self, name: str, contents: Contents, start: Router) -> Served:
        """Serve new contents. The caller holds the catalog's lock."""
        before = self._served.get(name, self._empty)
        whole = indexed(contents, start)
        views = {}
        problems = list(contents.broken_requires)
        for access, keys in self._limited_keys(name).items():
            if (name, access) not in self._visibilities:
                self._visibilities[name, access] = Visibility(access)
            unresolved = {rule for key in keys for rule in self.rules.never_resolved(key)}
            seen = self._visibilities[name, access].update(contents, unresolved)
            views[access] = before.view_after(access, whole, seen.positions)
            if seen.withheld:
                problems.append(_withholding(keys, seen.withheld))
        served = Served(contents, whole, views, tuple(problems))
        served.work_out_revisions()

        if contents.stored.revision or name in self._permanent:
            self._served[name] = served
            self.rules.update(name, contents.catalog)
        else:
            self._served.pop(name, None)
            self.rules.update(name, None)
        _log_changes(name, before, served)
        return served

    def _limited_keys(self, name: str) -> dict[Access, list[Key]]:
        """The keys that open a catalog and have rules. Those with the same rules share a view."""
        keys = defaultdict(list)
        for key in self._settings.keys:
            if key.opens(name) and key.access != EVERYTHING:
                keys[key.access].append(key)
        return keys

    @contextmanager
    def following(self) -> Iterator[None]:
        """Follow the files and the database, on a thread each so that neither delays the other."""
        stop = threading.Event()

        def repeat(step: Callable[[], None], pause: float) -> None:
            while not stop.wait(pause):
                step()

        follow_database = partial(self.failures.attempt, "", "database", self._follow_database)
        threads = [
            threading.Thread(target=repeat, args=(follow_database, _DATABASE_SECONDS), daemon=True),
            threading.Thread(target=repeat, args=(self._follow_files, _FILE_SECONDS), daemon=True),
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join(2)
            self.database.close()

    def _follow_database(self) -> None:
        revisions = self.database.revisions()
        for name in {*revisions, *self._served}:
            catch_up = partial(self._catch_up, name, revisions.get(name, 0))
            self.failures.attempt(name, "stored tools", catch_up)

    def _catch_up(self, name: str, revision: int) -> None:
        """Serve what the database has for a catalog, if that is not what is being served."""
        # A database that was swapped for another may give the same revision to other rows.
        generation = self.database.generation
        served_revision = self._served.get(name, self._empty).contents.stored.revision
        same_database = revision == 0 or self._generations.get(name) == generation
        if served_revision == revision and same_database:
            return
        with self._locks[name]:
            now = self._served.get(name, self._empty)
            stored = self.database.read(name) if revision or served_revision else Stored()
            if stored != now.contents.stored:
                self._publish(name, Contents(now.contents.loaded, stored, now.contents), now.whole)
            self._generations[name] = generation

    def _follow_files(self) -> None:
        for name, files in self._settings.files.items():
            stamp = files.stamp()
            # Half of a JSON Lines file is a valid, smaller catalog, so wait until it is at rest.
            at_rest = stamp == self._stamps_seen[name]
            self._stamps_seen[name] = stamp
            if at_rest and stamp != self._stamps_read[name]:
                self._stamps_read[name] = stamp
                self.failures.attempt(name, "files", partial(self._reload, name))

    def _reload(self, name: str) -> None:
        files = self._settings.files[name]
        loaded = files.load(self._served[name].contents.loaded)
        # If the files changed while they were read, the next look reads them again.
        if files.stamp() == self._stamps_read[name]:
            self.load(name, loaded)
            self.unloaded.discard(name)
            log.info("Reloaded the catalog %s.", name)


def _check_names(settings: Settings) -> None:
    for name in settings.files:
        if not re.fullmatch(CATALOG_NAME, name):
            raise ServeError(
                f"{name!r} cannot name a catalog. Use up to 64 letters, digits, '_', '.' and '-'."
            )
    if settings.mcp and MCP in settings.files:
        raise ServeError(
            f"The catalog {MCP!r} holds the MCP servers' tools. Give yours another name."
        )


def _check_count(noun: str, count: int, most: int) -> None:
    if count > most:
        raise ServeError(
            f"That makes {count:,} {noun}, and a catalog stores {most:,}. Split it.", 413
        )


def _withholding(keys: list[Key], tools: tuple[str, ...]) -> str:
    return (
        f"Hidden from {some([repr(key.name) for key in keys])}, since the rules may be meant for "
        f"them under another name or source: {some(tools)}. Undo the change that brought them, "
        "or correct the rules and restart."
    )


def _log_changes(name: str, before: Served, after: Served) -> None:
    for problem in after.problems:
        if problem not in before.problems:
            log.warning("In the catalog %s: %s", name, visible(problem))
    unattached = len(after.contents.unattached)
    # The examples of MCP tools wait for their servers at every start.
    if unattached > len(before.contents.unattached) and name != MCP:
        log.warning(
            "The catalog %s has %s whose tool is gone. GET /v1/catalogs/%s/examples lists them.",
            name,
            counted(unattached, "stored example"),
            name,
        )

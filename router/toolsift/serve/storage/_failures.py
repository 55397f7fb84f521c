"""The background steps that are failing, while the last good state stays in service."""

from collections.abc import Callable

from toolsift._display import visible
from toolsift._errors import ToolsiftError
from toolsift.serve._problems import log, log_failure
from toolsift.serve.storage._database import DatabaseError


class Failures:
    """Why each thing, such as a catalog's files, could not be read when it was last tried."""

    def __init__(self) -> None:
        # By catalog name and thing. The database as a whole has no catalog name.
        self._reasons: dict[tuple[str, str], str] = {}

    def __bool__(self) -> bool:
        return bool(self._reasons)

    def of(self, catalog: str) -> list[str]:
        # A copy, since other threads change it.
        reasons = self._reasons.copy()
        return [reason for (name, _), reason in reasons.items() if name == catalog]

    def attempt(self, catalog: str, what: str, step: Callable[[], None]) -> None:
        """Take a step, and note whether it failed."""
        try:
            step()
        except Exception as error:
            self.note(catalog, what, error)
        else:
            if self._reasons.pop((catalog, what), None):
                log.info("The %s can be read again.", what)

    def note(self, catalog: str, what: str, error: Exception) -> None:
        """Each new reason is logged once."""
        reason = _reason(error)
        if self._reasons.get((catalog, what)) != reason:
            log.warning(
                "Cannot read the %s, so what was last read stays in service: %s",
                what,
                visible(reason),
            )
            if not isinstance(error, ToolsiftError):
                log_failure("It failed", error)
        self._reasons[catalog, what] = reason


def _reason(error: Exception) -> str:
    if isinstance(error, DatabaseError):
        return error.cause
    if isinstance(error, ToolsiftError):
        return str(error)
    # Any other message may quote a request or a secret.
    return type(error).__name__

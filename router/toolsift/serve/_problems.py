"""What the server refuses, and how it says so."""

import json
import logging
import traceback
from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from starlette.responses import Response

from toolsift._errors import EncoderError, ToolsiftError

log = logging.getLogger("toolsift.serve")


class ServeError(ToolsiftError):
    """The server is set up wrongly, or cannot do what a request asks. `status` is HTTP's."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    try:
        text = msgspec.json.encode(value)
    except UnicodeEncodeError:
        # Users' text may hold half of a surrogate pair, which only an escape can carry.
        text = json.dumps(value).encode()
    return Response(text, status, headers, "application/json")


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """An error in OpenAI's shape, so that its SDKs show the message."""
    all_headers = dict(headers or {})
    if status == 401:
        all_headers["www-authenticate"] = "Bearer"
    elif status == 503:
        all_headers["retry-after"] = "1"
    error = {"message": message, "type": HTTPStatus(status).name.lower()}
    return json_response({"error": error}, status, all_headers)


def answer_to(error: Exception) -> Response:
    """The response to an error. A message that may quote a request or a path is not sent."""
    if isinstance(error, ServeError):
        return problem(error.status, str(error))
    if isinstance(error, ToolsiftError) and not isinstance(error, EncoderError):
        return problem(422, str(error))
    log_failure("A request failed", error)
    if isinstance(error, EncoderError):
        return problem(
            503, "The encoder failed. Try again, and check that the server can load its model."
        )
    return problem(500, "toolsift failed unexpectedly. The server's log says where.")


def log_failure(what: str, error: BaseException) -> None:
    """Log where it happened. The message is left out, since it may quote a request or a secret."""
    log.error(
        "%s with %s at:\n%s",
        what,
        type(error).__name__,
        "".join(traceback.format_tb(error.__traceback__)),
    )

"""What differs between providers on the wire: paths, credentials and the shape of an error."""

import json
import re
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Scope

from toolsift._json import Json
from toolsift.serve._problems import json_response

_GEMINI_PATH = re.compile(r"/v1(alpha|beta)/|/v1/models/.*:(\w*[cC]ontents?|countTokens)$")
_ANTHROPIC_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    500: "api_error",
    502: "api_error",
    503: "overloaded_error",
}
_GOOGLE_ERRORS = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    500: "INTERNAL",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
}


@dataclass(frozen=True)
class Dialect:
    """One provider's conventions.

    Attributes:
        key_prefix: What comes before the key in its header.
        versions_its_paths: Whether its SDK adds the API's version to the base URL.
    """

    key_header: str
    key_prefix: str = ""
    versions_its_paths: bool = True


OPENAI = Dialect("authorization", "Bearer ", versions_its_paths=False)
ANTHROPIC = Dialect("x-api-key")
GEMINI = Dialect("x-goog-api-key")
KEY_HEADERS = (OPENAI.key_header, ANTHROPIC.key_header, GEMINI.key_header)


def path_of(scope: Scope) -> str:
    return str(scope["path"]).removeprefix(scope.get("root_path", ""))


def dialect_of(scope: Scope) -> Dialect:
    path = path_of(scope)
    if _GEMINI_PATH.match(path):
        return GEMINI
    if path.startswith("/v1/messages"):
        return ANTHROPIC
    # All three list their models at the same path.
    if path.startswith("/v1/models"):
        headers = Headers(scope=scope)
        if "anthropic-version" in headers:
            return ANTHROPIC
        if GEMINI.key_header in headers:
            return GEMINI
    return OPENAI


def in_dialect(problem: Response, scope: Scope) -> Response:
    """One of the server's own errors, in the shape that the caller's SDK reads."""
    dialect = dialect_of(scope)
    if dialect is OPENAI:
        return problem
    status = problem.status_code
    message = json.loads(bytes(problem.body))["error"]["message"]
    body: Json
    if dialect is ANTHROPIC:
        kind = _ANTHROPIC_ERRORS.get(status, "invalid_request_error")
        body = {"type": "error", "error": {"type": kind, "message": message}}
    else:
        kind = _GOOGLE_ERRORS.get(status, "INVALID_ARGUMENT")
        body = {"error": {"code": status, "message": message, "status": kind}}
    headers = {name: value for name, value in problem.headers.items() if name != "content-length"}
    return json_response(body, status, headers)

"""Call OpenAPI operations at the user's base URL, with the user's credentials."""

import re
import weakref
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, quote_plus

from toolsift._errors import AgentError, ToolError
from toolsift._json import Json, mapping
from toolsift.catalog import Catalog, HttpArgument, HttpOperation, Tool
from toolsift.execution._arguments import invalid
from toolsift.execution._handlers import UNSURE
from toolsift.execution._remote import RemoteHandler
from toolsift.execution.openapi._wire import Parts, Supplied

if TYPE_CHECKING:
    import httpx2

_MAX_RESPONSE_BYTES = 8 * 2**20
_SHORTEST_SECRET = 8
# These decide where a request goes, what it does or where it ends.
_NOT_THE_MODELS = re.compile(
    r"host|cookie|connection|upgrade|content-length|transfer-encoding|forwarded|proxy-.*|x-forwarded-.*"
    r"|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)
_CREDENTIAL = re.compile(r"(x[-_])?(api[-_]?(key|token)|(access|auth)[-_]?token)")
_DESCRIBES_CREDENTIAL = re.compile(
    r"\b(authentication|authorization|access|bearer|api) token", re.IGNORECASE
)
_SECRET_HEADER = re.compile("auth|key|token|secret|cookie|password", re.IGNORECASE)


class OpenApi:
    """Where an API is, and how to sign in to it. A document's own `servers` are never used, nor redirects followed.

    Args:
        headers: Sent with every request.
        credentials: Values by the name of a parameter or of a security scheme. The model never sees these parameters.
        safe_methods: Those that change nothing, and so need no approval. Pass () for an API that writes on GET.
        timeout: Seconds to wait for the server.
    """

    def __init__(
        self,
        base_url: str,
        *,
        headers: Mapping[str, str] | None = None,
        credentials: Mapping[str, str] | None = None,
        safe_methods: Iterable[str] = ("GET", "HEAD", "OPTIONS"),
        timeout: float = 30,
    ) -> None:
        import httpx2

        try:
            self._base = httpx2.URL(base_url)
        except (httpx2.InvalidURL, TypeError) as error:
            raise AgentError(f"base_url is not a URL: {error}.") from error
        if self._base.scheme not in ("http", "https") or not self._base.host or self._base.query:
            raise AgentError(
                "base_url must look like https://host/path, with no query. Put keys in `credentials`."
            )
        self._headers, self._credentials = (
            _texts("headers", headers),
            _texts("credentials", credentials),
        )
        self._safe_methods = {method.upper() for method in safe_methods}
        secrets = [value for name, value in self._headers.items() if _SECRET_HEADER.search(name)]
        secrets = [value.rpartition(" ")[2] for value in secrets] + [*self._credentials.values()]
        # A response can repeat one as it was sent: in a URL, a form or basic authentication.
        self._secrets = [
            form
            for each in secrets
            for form in (
                quote(each, safe=""),
                quote_plus(each),
                _base64(each),
                each,
                each.rpartition(" ")[2],
            )
        ]
        self._client = httpx2.Client(timeout=timeout)
        weakref.finalize(self, self._client.close)

    def bind(self, tools: object) -> Catalog:
        """The tools, each operation among them with a handler and without its credential parameters."""
        catalog = tools if isinstance(tools, Catalog) else Catalog(tools)
        if not any(tool.http for tool in catalog):
            raise AgentError(
                "None of these tools is an OpenAPI operation. Pass Catalog.load('openapi.yaml')."
            )
        return catalog.with_tools(
            [self._bound(tool, tool.http) for tool in catalog if tool.http], replace=True
        )

    def _bound(self, tool: Tool, operation: HttpOperation) -> Tool:
        supplied: list[tuple[HttpArgument, str]] = []
        properties = dict(tool.parameters.get("properties", {}))
        for key, argument in operation.arguments.items():
            name, is_header = argument.name.lower(), argument.location == "header"
            described = name == "token" and _DESCRIBES_CREDENTIAL.search(
                str(mapping(properties.get(key)).get("description"))
            )
            is_credential = argument.location != "path" and (
                described or _CREDENTIAL.fullmatch(name)
            )
            value = self._credentials.get(name) or (
                self._headers.get(name) if is_header or is_credential else None
            )
            if value or is_credential or (is_header and _NOT_THE_MODELS.fullmatch(name)):
                properties.pop(key, None)
                supplied += [(argument, value)] if value else []
        for scheme in dict.fromkeys(scheme for schemes in operation.security for scheme in schemes):
            if value := self._credentials.get(scheme.name.lower()) or self._credentials.get(
                scheme.parameter.lower()
            ):
                place = HttpArgument(
                    name=scheme.parameter or "Authorization", location=scheme.location or "header"
                )
                supplied.append(
                    (place, value if scheme.parameter else _authorization(scheme.scheme, value))
                )
        required = [key for key in tool.parameters.get("required", ()) if key in properties]
        rest = {key: value for key, value in tool.parameters.items() if key != "required"}
        schema = (
            rest
            | {"properties": properties, "additionalProperties": False}
            | ({"required": required} if required else {})
        )
        handler = _Handler(
            self,
            operation,
            tuple(supplied),
            frozenset(properties),
            operation.method in self._safe_methods,
        )
        return replace(tool, parameters=schema, handler=handler)

    def _call(self, operation: HttpOperation, supplied: Supplied, values: Json) -> str:
        import httpx2

        parts = Parts(operation, values, supplied, self._headers, self._credentials)
        url = self._base.copy_with(
            raw_path=self._base.raw_path.rstrip(b"/") + parts.target().encode()
        )
        body = parts.body()
        typed = (
            {"content-type": operation.media_type}
            if operation.media_type and body.keys() - {"files"}
            else {}
        )
        # Not built by the client, which would add the cookies that an earlier response set.
        request = httpx2.Request(operation.method, url, headers=typed | parts.headers(), **body)
        request.extensions["timeout"] = self._client.timeout.as_dict()
        return self._send(request)

    def _send(self, request: "httpx2.Request") -> str:
        import httpx2

        data = bytearray()
        try:
            response = self._client.send(request, stream=True)
            try:
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > _MAX_RESPONSE_BYTES:
                        data += b"\n[The response was cut here.]"
                        break
            finally:
                response.close()
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise ToolError(
                "The API cannot be reached.", code="unavailable", fix="Tell the user."
            ) from error
        except httpx2.HTTPError as error:  # Its message can quote the URL, with a key in it.
            raise ToolError(
                f"The request failed with {type(error).__name__}.", fix=UNSURE
            ) from error
        kind = response.headers.get("content-type", "data")
        text = (
            f"[{kind:.100}, not shown: {len(data):,} bytes]"
            if 0 in data
            else data.decode(response.encoding or "utf-8", "replace")
        )
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]") if len(secret) >= _SHORTEST_SECRET else text
        status = f"HTTP {response.status_code} {response.reason_phrase}".strip()
        if not response.is_success:
            raise ToolError(
                f"{status}: {text}" if text else status,
                code="http_error",
                status=response.status_code,
            )
        return text or status


@dataclass(frozen=True, eq=False)
class _Handler(RemoteHandler):
    api: OpenApi = field(repr=False)
    operation: HttpOperation = field(repr=False)
    supplied: Supplied = field(repr=False)
    takes: frozenset[str] = field(repr=False)
    read_only: bool

    def __call__(self, /, **arguments: Any) -> str:
        if unknown := arguments.keys() - self.takes:
            raise invalid(f"{name}: there is no such parameter" for name in sorted(unknown))
        return self.api._call(self.operation, self.supplied, arguments)


def _texts(what: str, given: Mapping[str, str] | None) -> dict[str, str]:
    for name, value in (given or {}).items():
        if not (
            isinstance(value, str)
            and value.strip()
            and value.isascii()
            and value.strip().isprintable()
        ):
            raise AgentError(
                f"The value of {name!r} in {what} must be one line of ASCII text. Check that it is set."
            )
    return {name.lower(): value.strip() for name, value in (given or {}).items()}


def _authorization(scheme: str, value: str) -> str:
    return (
        f"Basic {_base64(value)}" if scheme == "basic" else f"{scheme.title() or 'Bearer'} {value}"
    )


def _base64(text: str) -> str:
    return b64encode(text.encode()).decode()

"""Call OpenAPI operations at the user's base URL, with the user's credentials."""

import functools
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from toolsift._errors import AgentError, ToolError
from toolsift._json import Json
from toolsift.catalog import Catalog, Effect, HttpOperation, Tool, effect_of
from toolsift.execution._arguments import invalid
from toolsift.execution._handlers import UNSURE
from toolsift.execution._remote import RemoteHandler
from toolsift.execution.openapi._credentials import Binding, Credentials
from toolsift.execution.openapi._redact import Redactor
from toolsift.execution.openapi._request import RequestParts

if TYPE_CHECKING:
    import httpx2

_MAX_RESPONSE_BYTES = 8 * 2**20
# GitHub answers 403 without a User-Agent, and others answer with HTML unless JSON is asked for.
_DEFAULT_HEADERS = {"user-agent": "toolsift", "accept": "application/json, */*;q=0.8"}


class OpenApi:
    """Where an API is, and how to sign in to it.

    A document's own `servers` are never used, and redirects are not followed.

    Args:
        headers: Sent with every request.
        credentials: Values by the name of a parameter or of a security scheme. The model never
            sees these parameters.
        safe_methods: Methods that you know to change nothing in this API, and that so need no
            approval. By default an operation needs it unless its method and its name both read.
        timeout: Seconds to wait for the server.
    """

    def __init__(
        self,
        base_url: str,
        *,
        headers: Mapping[str, str] | None = None,
        credentials: Mapping[str, str] | None = None,
        safe_methods: Iterable[str] | None = None,
        timeout: float = 30,
    ) -> None:
        import httpx2

        try:
            base = httpx2.URL(base_url)
        except (httpx2.InvalidURL, TypeError) as error:
            raise AgentError(f"base_url is not a URL: {error}.") from error
        if base.scheme not in ("http", "https") or not base.host or base.query:
            raise AgentError(
                "base_url must look like https://host/path, with no query. "
                "Put keys in `credentials`."
            )
        self._base = base
        self._credentials = Credentials(headers, credentials)
        self._safe_methods = None
        if safe_methods is not None:
            self._safe_methods = {method.upper() for method in safe_methods}
        self._timeout = timeout

    def __getstate__(self) -> Json:
        # A copy opens connections of its own.
        return {name: value for name, value in vars(self).items() if name != "_client"}

    def bind(self, tools: object) -> Catalog:
        """The tools, with a handler for each operation and without its credential parameters."""
        catalog = tools if isinstance(tools, Catalog) else Catalog(tools)
        operations = [tool.http for tool in catalog if tool.http]
        if not operations:
            raise AgentError(
                "None of these tools is an OpenAPI operation. Pass Catalog.load('openapi.yaml')."
            )
        self._credentials.check_used(operations)
        secrets = self._credentials.secrets(operations)
        if self._base.password:
            secrets.add(f"{self._base.username}:{self._base.password}")
        redactor = Redactor(secrets)
        bound = [self._bound(tool, tool.http, redactor) for tool in catalog if tool.http]
        return catalog.with_tools(bound, replace=True)

    @functools.cached_property
    def _client(self) -> "httpx2.Client":
        import httpx2

        client = httpx2.Client(timeout=self._timeout)
        weakref.finalize(self, client.close)
        return client

    def _bound(self, tool: Tool, operation: HttpOperation, redactor: Redactor) -> Tool:
        binding = self._credentials.binding(operation, tool.parameters)
        schema = _without(tool.parameters, binding.hidden)
        handler = _Handler(
            api=self,
            operation=operation,
            binding=binding,
            redactor=redactor,
            takes=frozenset(schema["properties"]),
            read_only=self._only_reads(tool, operation),
        )
        return replace(tool, parameters=schema, handler=handler)

    def _only_reads(self, tool: Tool, operation: HttpOperation) -> bool:
        effect = effect_of(tool)
        if self._safe_methods is None:
            return effect is Effect.READS
        return operation.method in self._safe_methods and effect is not Effect.DESTROYS

    def _call(self, operation: HttpOperation, binding: Binding, arguments: Json) -> tuple[int, str]:
        """The response's status, and the text for the model."""
        import httpx2

        parts = RequestParts(operation, arguments, binding.supplied, self._credentials)
        raw_path = self._base.raw_path.rstrip(b"/") + parts.target().encode()
        body = parts.body()
        headers = _DEFAULT_HEADERS.copy()
        # For `files`, httpx2 writes the type itself, with the boundary.
        if "content" in body and operation.media_type:
            headers["content-type"] = operation.media_type
        headers.update(parts.headers())
        if "files" in body:
            headers.pop("content-type", None)

        # Not built by the client, which would add the cookies that an earlier response set.
        url = self._base.copy_with(raw_path=raw_path)
        request = httpx2.Request(operation.method, url, headers=headers, **body)
        request.extensions["timeout"] = self._client.timeout.as_dict()
        try:
            response = self._client.send(request, stream=True)
            return response.status_code, _told(response)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise ToolError(
                "The API cannot be reached.", code="unavailable", fix="Tell the user."
            ) from error
        except httpx2.HTTPError as error:  # Its message can quote the URL, with a key in it.
            raise ToolError(
                f"The request failed with {type(error).__name__}.", fix=UNSURE
            ) from error


@dataclass(frozen=True, eq=False, kw_only=True)
class _Handler(RemoteHandler):
    api: OpenApi = field(repr=False)
    operation: HttpOperation = field(repr=False)
    binding: Binding = field(repr=False)
    redactor: Redactor = field(repr=False)
    takes: frozenset[str] = field(repr=False)
    read_only: bool

    def __call__(self, /, **arguments: Any) -> str:
        unknown = arguments.keys() - self.takes
        if unknown:
            raise invalid(f"{name}: there is no such parameter" for name in sorted(unknown))
        if self.binding.missing:
            raise ToolError(
                f"This operation needs the credential {self.binding.missing[0]!r}, which has no "
                "value. It did not run.",
                code="unavailable",
                fix="Tell the user to add it to the API's credentials.",
            )
        status, text = self.api._call(self.operation, self.binding, arguments)
        text = self.redactor.hide(text)
        if not 200 <= status < 300:
            raise ToolError(text, code="http_error", status=status)
        return text


def _without(parameters: Mapping[str, Any], hidden: frozenset[str]) -> Json:
    """A closed schema without these properties."""
    schema = dict(parameters)
    properties = schema.get("properties", {})
    schema["properties"] = {name: each for name, each in properties.items() if name not in hidden}
    schema["additionalProperties"] = False
    required = [name for name in schema.pop("required", ()) if name in schema["properties"]]
    if required:
        schema["required"] = required
    return schema


def _told(response: "httpx2.Response") -> str:
    """A response's body, led by its status if that is a failure. It is closed afterwards."""
    data = bytearray()
    try:
        for chunk in response.iter_bytes():
            data += chunk
            if len(data) > _MAX_RESPONSE_BYTES:
                data += b"\n[The response was cut here.]"
                break
    finally:
        response.close()

    if b"\0" in data:
        kind = response.headers.get("content-type", "data")
        text = f"[{kind:.100}, not shown: {len(data):,} bytes]"
    else:
        text = data.decode(response.encoding or "utf-8", "replace")
    status = f"HTTP {response.status_code} {response.reason_phrase}".strip()
    if not text:
        return status
    return text if response.is_success else f"{status}: {text}"

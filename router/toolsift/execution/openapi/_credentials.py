"""The user's headers and credentials, and where an operation takes them."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from toolsift._errors import AgentError
from toolsift._json import Json, mapping
from toolsift.catalog import HttpArgument, HttpOperation, SecurityScheme, suggestion

Supplied = tuple[tuple[HttpArgument, str], ...]

# These headers decide where a request goes, what it does or where it ends.
_ROUTING_HEADER = re.compile(
    r"host|cookie|connection|upgrade|content-length|transfer-encoding|forwarded|proxy-.*"
    r"|x-forwarded-.*|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)
_CREDENTIAL_NAME = re.compile(r"(x[-_])?(api[-_]?(key|token)|(access|auth)[-_]?token)")
_DESCRIBES_A_CREDENTIAL = re.compile(
    r"\b(authentication|authorization|access|bearer|api) token", re.IGNORECASE
)
_SECRET_NAME = re.compile("auth|key|token|secret|cookie|passw|session|signature")
# A shorter value is hidden from responses only if it is known to be a secret: it may be a tenant's
# name or an id, which the model needs to read.
_SECRET_BY_LENGTH = 8


@dataclass(frozen=True, kw_only=True)
class Binding:
    """What the user's side settles of one operation.

    Attributes:
        hidden: The arguments that the model may not set.
        supplied: The values that every call gets.
        missing: The names of required credentials that have no value.
    """

    hidden: frozenset[str]
    supplied: Supplied
    missing: tuple[str, ...]


class Credentials:
    """`headers` and `values` are by names in lower case."""

    def __init__(self, headers: Mapping[str, str] | None, values: Mapping[str, str] | None) -> None:
        self.headers = _checked("headers", headers)
        self.values = _checked("credentials", values)

    def names(self) -> set[str]:
        """The names of parameters and cookies that the user has set."""
        return {*self.values, *self._cookies()}

    def check_used(self, operations: Iterable[HttpOperation]) -> None:
        """Refuse a credential that no operation takes, as it would never be sent."""
        taken = {"authorization"}
        for operation in operations:
            taken.update(place.name.lower() for place in operation.arguments.values())
            for scheme in _schemes(operation):
                taken.update((scheme.name.lower(), scheme.parameter.lower()))
        for name in self.values:
            if name not in taken:
                raise AgentError(
                    f"No operation takes the credential {name!r}.{suggestion(name, taken)} Use "
                    "the name of a parameter or of a security scheme, or send it as a header."
                )

    def binding(self, operation: HttpOperation, schema: Mapping[str, object]) -> Binding:
        """`schema` is the tool's parameters."""
        properties = mapping(schema.get("properties"))
        hidden = set()
        unset = []
        # By place, as a document may declare one credential both as a parameter and as a scheme.
        supplied: dict[tuple[str, str], tuple[HttpArgument, str]] = {}
        for key, place in operation.arguments.items():
            name = place.name.lower()
            is_header = place.location == "header"
            is_credential = _is_credential(place, mapping(properties.get(key)))
            value = self.values.get(name)
            if value is None and (is_header or is_credential):
                value = self.headers.get(name)
            if value:
                supplied[place.location, name] = (place, value)
            elif is_credential:
                unset.append(key)
            elif not (is_header and _ROUTING_HEADER.fullmatch(name)):
                continue
            hidden.add(key)
        for place, value in self._for_security(operation):
            supplied[place.location, place.name.lower()] = (place, value)

        # Slack's `token` is required on paper, but an Authorization header does as well.
        signs_in = ("header", "authorization") in supplied or "authorization" in self.headers
        required = schema.get("required")
        missing = []
        if isinstance(required, list) and not signs_in:
            missing = [operation.arguments[key].name for key in unset if key in required]
        return Binding(
            hidden=frozenset(hidden), supplied=tuple(supplied.values()), missing=tuple(missing)
        )

    def secrets(self, operations: Iterable[HttpOperation]) -> set[str]:
        """The texts that no response may pass on to a model."""
        scheme_names: set[str] = set()
        for operation in operations:
            for scheme in _schemes(operation):
                scheme_names.update((scheme.name.lower(), scheme.parameter.lower()))
        found = set()
        for name, value in self.headers.items():
            if name in scheme_names or _SECRET_NAME.search(name):
                found.add(value)
        for name, value in (*self.values.items(), *self._cookies().items()):
            if name in scheme_names or _SECRET_NAME.search(name) or len(value) >= _SECRET_BY_LENGTH:
                found.add(value)
        return found

    def _cookies(self) -> dict[str, str]:
        cookies = {}
        for cookie in self.headers.get("cookie", "").split(";"):
            name, _, value = cookie.strip().partition("=")
            if name:
                cookies[name.lower()] = value
        return cookies

    def _for_security(self, operation: HttpOperation) -> list[tuple[HttpArgument, str]]:
        authorization = HttpArgument(name="Authorization", location="header")
        found = []
        for scheme in _schemes(operation):
            value = self.values.get(scheme.name.lower()) or self.values.get(
                scheme.parameter.lower()
            )
            if value and scheme.parameter:
                place = HttpArgument(name=scheme.parameter, location=scheme.location or "header")
                found.append((place, value))
            elif value:
                found.append((authorization, _authorization(scheme.scheme, value)))
        # OpenAPI lets no parameter have this name, so it can only mean the header.
        if "authorization" in self.values and not any(place is authorization for place, _ in found):
            found.append((authorization, self.values["authorization"]))
        return found


def base64_text(text: str) -> str:
    return b64encode(text.encode()).decode()


def _schemes(operation: HttpOperation) -> list[SecurityScheme]:
    return [scheme for alternative in operation.security for scheme in alternative]


def _is_credential(place: HttpArgument, schema: Json) -> bool:
    """Whether an argument plainly signs the caller in, though no security scheme says so."""
    name = place.name.lower()
    if place.location == "path":
        return False
    if name == "token":
        return bool(_DESCRIBES_A_CREDENTIAL.search(str(schema.get("description"))))
    # In a body, an `api_key` is as often data, such as the key of a service to connect.
    return place.location != "field" and bool(_CREDENTIAL_NAME.fullmatch(name))


def _authorization(scheme: str, value: str) -> str:
    word = scheme.title() or "Bearer"
    if value.lower().startswith(f"{word.lower()} "):
        return value
    if scheme == "basic":
        value = base64_text(value)
    return f"{word} {value}"


def _checked(what: str, given: Mapping[str, str] | None) -> dict[str, str]:
    checked = {}
    for name, value in (given or {}).items():
        text = value.strip() if isinstance(value, str) else ""
        if not (text and text.isascii() and text.isprintable()):
            raise AgentError(
                f"The value of {name!r} in {what} must be one line of ASCII text. "
                "Check that it is set."
            )
        checked[name.lower()] = text
    return checked

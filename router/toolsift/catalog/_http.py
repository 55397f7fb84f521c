"""What a caller needs to turn an OpenAPI tool's arguments into an HTTP request."""

from collections.abc import Mapping
from dataclasses import dataclass, field

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"


def bare_media_type(media_type: str) -> str:
    """A media type in lower case, without parameters such as `charset`."""
    return media_type.partition(";")[0].strip().lower()


@dataclass(frozen=True, kw_only=True)
class HttpArgument:
    """Where one of a tool's arguments goes.

    Attributes:
        name: Its name on the wire.
        location: path, query, header, cookie, querystring (the whole query), field (one field of
            the body) or body (the whole body).
        style: An OpenAPI 3 style, or tabDelimited. Swagger 2.0's `collectionFormat` is translated
            to one. A form's field with no style has none, and is written by its media type.
        allow_reserved: Characters such as `/` are sent without percent-encoding.
        media_type: Set when the value is encoded as a document, such as JSON in a query string.
        is_file: In a multipart body, the value is the content of an uploaded file.
    """

    name: str
    location: str
    style: str = "form"
    explode: bool = True
    allow_reserved: bool = False
    media_type: str | None = None
    is_file: bool = False


@dataclass(frozen=True, kw_only=True)
class SecurityScheme:
    """One credential that an operation takes.

    Attributes:
        name: The document's name for it.
        type: apiKey, http, oauth2, openIdConnect or mutualTLS; empty if it is never defined.
        scheme: For http, in lower case: basic, bearer and so on.
        location: For apiKey: header, query or cookie.
        parameter: For apiKey: the name of that header, query parameter or cookie.
    """

    name: str
    type: str
    scheme: str = ""
    location: str = ""
    parameter: str = ""
    scopes: tuple[str, ...] = ()


Security = tuple[tuple[SecurityScheme, ...], ...]


@dataclass(frozen=True, kw_only=True)
class HttpOperation:
    """One OpenAPI operation.

    Attributes:
        method: In upper case.
        path: The template, such as `/pets/{petId}`, to append to a base URL.
        servers: The base URLs that the document suggests. They may be relative or hostile.
        arguments: By the name that each has in the tool's parameters.
        media_type: The body's, or None when there is no body.
        security: Alternatives, any one of which suffices. Each lists the credentials that it needs.
        encodings: How a form's fields are written, by name, where one argument holds them all.
    """

    method: str
    path: str
    servers: tuple[str, ...]
    arguments: Mapping[str, HttpArgument]
    media_type: str | None
    body_required: bool
    security: Security
    encodings: Mapping[str, HttpArgument] = field(default_factory=dict)

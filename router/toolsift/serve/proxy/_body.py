"""A request's body: read once, and written again with only the fields that changed."""

import gzip
import io
import json
import zlib

import msgspec
import zstandard

from toolsift._json import Json, mapping
from toolsift.serve._problems import ServeError

_split_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Body:
    """Raises ValueError or RecursionError if the bytes are not JSON in that encoding.

    Attributes:
        request: The parsed body.
    """

    def __init__(self, sent: bytes, encoding: str, most_bytes: int) -> None:
        self._text = _decompressed(sent, encoding.strip().lower(), most_bytes)
        self.request = mapping(json.loads(self._text))

    def written(self, request: Json) -> bytes:
        """Python would round a long number, so a field that is unchanged keeps its own text."""
        try:
            texts = _split_fields(self._text)
        except msgspec.DecodeError:
            # It refuses half of a surrogate pair, which JavaScript leaves when it cuts a text.
            texts = {}
        fields = {}
        for name, value in request.items():
            is_unchanged = name in texts and value is self.request.get(name)
            fields[name] = texts[name] if is_unchanged else msgspec.Raw(json_bytes(value))
        return msgspec.json.encode(fields)


def json_bytes(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # This writes half of a surrogate pair as JSON does.
    return text.encode(errors="backslashreplace")


def _decompressed(sent: bytes, encoding: str, most_bytes: int) -> bytes:
    if encoding in ("", "identity"):
        return sent
    try:
        if encoding == "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(sent, read_across_frames=True)
            text = reader.read(most_bytes + 1)
        elif encoding == "gzip":
            text = gzip.GzipFile(fileobj=io.BytesIO(sent)).read(most_bytes + 1)
        else:
            raise ValueError("the encoding is neither zstd nor gzip")
    except (zstandard.ZstdError, zlib.error, OSError, EOFError) as error:
        raise ValueError(f"the body is not {encoding}") from error
    if len(text) > most_bytes:
        raise ServeError(
            f"Decompressed, the body is over the limit of {most_bytes:,} bytes. "
            "Send less, or raise --max-body.",
            413,
        )
    return text

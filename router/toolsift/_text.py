"""Split identifiers into words, and measure and shorten text in any script."""

import re

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_CJK_CHARACTER = re.compile(f"[{CJK}]")
_CAMEL_CASE_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SEPARATORS = re.compile(r"[\W_]+")


def split_camel_case(text: str) -> str:
    return _CAMEL_CASE_BREAK.sub(" ", text)


def words_of(identifier: str) -> str:
    """Turn `getHTTPStatus` or `get_http.status` into `get http status`."""
    spaced = _SEPARATORS.sub(" ", split_camel_case(identifier))
    return spaced.strip().lower()


def width(text: str) -> int:
    """Length in Latin characters. One Chinese character says about as much as three of them."""
    if text.isascii():
        return len(text)
    return len(text) + 2 * len(_CJK_CHARACTER.findall(text))


def clip(text: str, limit: int) -> str:
    """Shorten to about `limit` in width, keeping the start and the end."""
    if len(text) > 4 * limit:
        # The middle goes anyway, so do not spend time on its white space.
        text = f"{text[: 2 * limit]} {text[-2 * limit :]}"
    text = " ".join(text.split())
    size = width(text)
    if size <= limit:
        return text
    half = len(text) * limit // size // 2
    return f"{text[:half]} … {text[-half:]}"

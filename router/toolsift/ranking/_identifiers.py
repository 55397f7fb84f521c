"""Find the words of a text that are written as code, and so may name a tool."""

import re

_TOKEN = re.compile(r"`([^`\s]{1,200})`|([A-Za-z0-9_][A-Za-z0-9_./:-]{0,200})(\(\))?")
# A separator or a change of case, which no plain word has.
_CODE_MARK = re.compile(r"[_./:-]|[a-z][A-Z0-9]|[A-Z]{2}[a-z]")


def identifiers_in(text: str) -> list[str]:
    """Such as `list_tags`, `getUser`, "`help`" and "help()", but not a plain "help"."""
    found: dict[str, None] = {}
    for quoted, token, brackets in dict.fromkeys(_TOKEN.findall(text)):
        word = quoted.removesuffix("()") or token.rstrip("./:-")
        if quoted or brackets or _CODE_MARK.search(word):
            found[word] = None
    return list(found)

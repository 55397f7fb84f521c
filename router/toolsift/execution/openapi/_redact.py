"""Keep the user's secrets out of what a model reads."""

import re
from collections.abc import Iterable
from html.entities import codepoint2name

from toolsift.execution.openapi._credentials import base64_text

# Anything shorter turns up by chance, and protects nothing.
_SHORTEST_SECRET = 4
_SHORTEST_INSIDE_A_WORD = 8


class Redactor:
    """Hides secrets however a response spells them: plainly, or escaped for JSON, URLs or HTML."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms: set[str] = set()
        for secret in secrets:
            # The last part of `Bearer token`, or of `user:password`, is a secret by itself.
            forms.update((secret, secret.rpartition(" ")[2], secret.partition(":")[2]))
            forms.add(base64_text(secret).rstrip("="))
        # Longest first, so that a secret that holds another is hidden whole.
        ordered = sorted(forms, key=len, reverse=True)
        self._patterns = [_pattern(form) for form in ordered if len(form) >= _SHORTEST_SECRET]

    def hide(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub("[hidden]", text)
        return text


def _pattern(secret: str) -> re.Pattern[str]:
    pattern = "".join(map(_spellings, secret))
    if len(secret) < _SHORTEST_INSIDE_A_WORD:
        pattern = rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])"
    return re.compile(pattern)


def _spellings(character: str) -> str:
    """A pattern for one character. Escapes can nest, as in a URL inside JSON inside JSON."""
    code = ord(character)
    escapes = [
        rf"\\{{1,4}}(?:u00|x){code:02x}",
        rf"%(?:25){{0,2}}{code:02x}",
        rf"&\#(?:0{{0,2}}{code}|x0{{0,2}}{code:x});",
    ]
    if code in codepoint2name:
        escapes.append(f"&{codepoint2name[code]};")
    if character == " ":
        escapes.append(r"\+")
    literal = re.escape(character)
    if not character.isalnum():
        literal = rf"\\{{0,7}}{literal}"
    return f"(?:(?i:{'|'.join(escapes)})|{literal})"

"""The descriptions in an API document, as short plain text."""

import html
import re

_BLOCK_TAGS = "p|div|br|hr|li|ul|ol|dl|dt|dd|tr|table|thead|tbody|pre|blockquote|h[1-6]"
_INLINE_TAGS = "a|b|i|u|em|strong|code|tt|kbd|span|small|sub|sup|img|td|th|details|summary"
# A lone `<code>` or `<table>` is more often a placeholder, so it proves nothing.
_SIGN_OF_HTML = re.compile(rf"</(?:{_BLOCK_TAGS}|{_INLINE_TAGS})>|<(?:br|p) ?/?>", re.IGNORECASE)
# Descriptions mix HTML with Markdown and with placeholders such as `<id>`. An HTML parser would
# drop those, so only known tags are taken out.
_MARKUP = re.compile(
    r"(?P<code>`[^`\n]*`)"
    rf"|(?P<block></?(?:{_BLOCK_TAGS})(?:\s[^<>]*)?/?>)"
    r"|(?P<cell></t[dh]>)"
    rf"|(?P<inline></?(?:{_INLINE_TAGS})(?:\s[^<>]*)?/?>)"
    r"|(?P<entity>&#?\w{1,8};)",
    re.IGNORECASE,
)
_REPLACEMENTS = {"block": "\n", "cell": " ", "inline": ""}
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)\.(?=\s)|。|\n\n")


def plain_text(text: str) -> str:
    """The text without its HTML tags and entities. Text that has no HTML is unchanged."""
    if "<" not in text or not _SIGN_OF_HTML.search(text):
        return text
    lines = _MARKUP.sub(_without_markup, text).splitlines()
    return "\n".join(line.strip() for line in lines if line.strip())


def _without_markup(found: re.Match[str]) -> str:
    if found.lastgroup == "entity":
        return html.unescape(found[0])
    return _REPLACEMENTS.get(found.lastgroup or "", found[0])


def shorten(text: str, limit: int) -> str:
    """The text, cut at a word if it is longer than the limit."""
    if len(text) <= limit:
        return text
    cut = text[: limit - 1]
    # Chinese has no spaces, and going back to the last one could lose most of the text.
    if " " in cut[limit // 2 :]:
        cut = cut.rpartition(" ")[0]
    return cut + "…"


def first_sentence(text: str, limit: int) -> str:
    """The first sentence, cut if it is longer than the limit."""
    start = text.strip()[: limit + 1]
    end = _SENTENCE_END.search(start)
    if end:
        start = start[: end.end()].strip()
    return shorten(start, limit)

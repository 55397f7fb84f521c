"""Find what a description or a request rules out.

The cues are plain grammar. The ranker learns what they weigh.
"""

import re

_DESCRIPTION_READ = 3000
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
# Each of these matches where a boundary starts in a sentence.
_BOUNDARY_FORMS = (
    # "...; it does not cover refunds", "Not for policies"
    r"(?:^|(?<=[;,:(—–])\s*|\s(?=but\b))(?:(?:but|and|it|this|this tool)\s+)?"
    r"(?:(?:does|do|will|is|are|should|must|can)\s?not|(?:does|do|wo|ca|is)n['’]t"
    r"|not|never|exclud(?:es|ing))\b",
    # "For pallets, use track_freight"
    r"^for\b.{1,120}?\b(?:use|see|call|try|prefer)\b",
    # "Use search_wiki instead"
    r"^.{0,160}\binstead\b(?! of)",
    # "Online visits are excluded"
    r"(?:^|(?<=;))[^;,]{1,100}\b(?:is|are) (?:excluded|not (?:included|covered|handled))\b",
    # "If it has shipped, do not use this"
    r"^if\b.{1,120}?\b(?:do not|don['’]t) use\b",
    # "，不包括退款"
    r"(?:^|(?<=[，；：（,;]))(?:但|本工具|此工具)?"
    r"(?:不(?:包|含|适|用于|支持|涉及|能|会|可|负责|处理|是|提供|查|办理|接?[收受])"
    r"|[请切]?勿|严禁|无法|查不到)",
    # "慕课请见search_mooc"
    r"(?:^|(?<=[；;]))[^；;]{0,40}"
    r"(?:请用|请使用|请调用|[请改]走|改用|除外|不在[此这]|不属于"
    r"|(?:[请另详]见|请[找转]|应使用) ?[a-z])",
)
_BOUNDARY = re.compile("|".join(_BOUNDARY_FORMS), re.IGNORECASE)
# Every English boundary has one of these, and looking for them is much quicker.
_HINT = re.compile("not|n't|never|exclud|instead|^for")
# "别" is also the second half of words such as "区别", which negate nothing.
_NEGATION = re.compile(
    r"(?:\b(?:don['’]?t|do not|no need (?:to|for)|without|instead of|rather than|not|never)\b"
    r"|不要|不用|不必|无需|不是|先不|(?<![区分特类级性识告个差])别)([^,.;:!?，。；！？\n—]{1,40})",
    re.IGNORECASE,
)


def split_boundary(description: str) -> tuple[str, str]:
    """Separate what a tool is for from what its description says that it is not for."""
    purposes = []
    boundaries = []
    for sentence in _SENTENCE_BREAK.split(description[:_DESCRIPTION_READ]):
        start = _boundary_start(sentence)
        purposes.append(sentence[:start])
        boundaries.append(sentence[start:])
    purpose = " ".join(filter(None, purposes)).strip()
    boundary = " ".join(filter(None, boundaries)).strip()
    if not purpose:
        # "Do not disturb mode" is all that its tool says, so it cannot be a boundary.
        return boundary, ""
    return purpose, boundary


def _boundary_start(sentence: str) -> int:
    """The sentence's length, if it has no boundary."""
    if sentence.isascii() and not _HINT.search(sentence.lower()):
        return len(sentence)
    found = _BOUNDARY.search(sentence)
    return found.start() if found else len(sentence)


def negated_in(request: str) -> str:
    """The words that follow "don't", "without", "别" and the like."""
    return " ".join(_NEGATION.findall(request))

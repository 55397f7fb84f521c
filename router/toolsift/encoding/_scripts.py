"""Find scripts other than the Latin one, and tell a name in them from words that must be read."""

import re
import unicodedata

from toolsift._text import width

# Ligatures, full-width letters, and the bold and italic letters of mathematics.
_STYLED = r"\ufb00-\ufb06\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d7ff"
_STYLED_RUN = re.compile(f"[{_STYLED}]+")
# A lone Greek letter is mathematics, and the letterlike symbols are units.
_LATIN = rf"\x00-\u03ff\u1d00-\u1eff\u2070-\u24ff{_STYLED}"
OTHER_SCRIPT = re.compile(rf"[^\W\d_{_LATIN}]|[\u0370-\u03ff]{{3}}")

# The vowel signs of India's and Thailand's scripts are not letters to `\w`.
_LETTER = rf"(?:[^\W\d_{_LATIN}]|[\u0370-\u03ff\u0900-\u0eff])"
_RUN = re.compile(rf"{_LETTER}+(?:[ ·・、]{_LETTER}+)*")
_LATIN_WORD = re.compile("[A-Za-z]{2}")
_WIDEST_NAME = 30
_CONTEXT = 24

# An English sentence joins a name to itself with one of these.
_LINK = (
    "(?:about|and|as|at|between|by|called|for|from|in|into|is|named|near|of|on|or|that|the|to|with)"
)
_LINK_BEFORE = re.compile(rf"\b{_LINK} $", re.IGNORECASE)
_LINK_AFTER = re.compile(rf"['’]s\b| (?:{_LINK}|an?|my)\b")
# A verb follows these, as in "how to 退款".
_VERB_IS_NEXT = re.compile(r"\b(?:how|like|need|want) to $", re.IGNORECASE)
_OPENING_QUOTES = tuple("\"'“‘「(")
# Common family names that seldom open any other word.
_PERSON = re.compile(
    "[李王张張刘劉陈陳杨楊黄黃赵趙吴吳徐孙孫胡朱郭罗羅郑鄭梁宋唐韩韓冯邓曹彭潘袁蒋蔡杜魏吕沈林田佐鈴김박]"
    r"\w{1,2}"
)


def has_other_script(text: str) -> bool:
    return not text.isascii() and OTHER_SCRIPT.search(text) is not None


def plain_letters(text: str) -> str:
    """Spell "ﬁnd" and "ｆｉｎｄ" as "find", which the English model does not do for itself."""
    if text.isascii():
        return text
    return _STYLED_RUN.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)


def without_quoted_script(text: str) -> str:
    """Drop the names and quotations in other scripts, as in "assign it to 王芳".

    If anything else is in such a script, as in "把 main 合并", the text comes back as it is.
    """
    for run in _RUN.finditer(text):
        before = text[max(0, run.start() - _CONTEXT) : run.start()]
        after = text[run.end() : run.end() + _CONTEXT]
        if has_other_script(run[0]) and not _is_quoted(run[0], before, after):
            return text
    rest = _RUN.sub(" ", text)
    return rest if _LATIN_WORD.search(rest) else text


def _is_quoted(run: str, before: str, after: str) -> bool:
    if _PERSON.fullmatch(run):
        return True
    follows_latin = _LATIN_WORD.search(before) is not None
    if width(run) > _WIDEST_NAME or _VERB_IS_NEXT.search(before):
        return False
    if not follows_latin:
        return after.startswith(("'s", "’s"))
    # In Cyrillic and Greek a name has capitals, as it has in English.
    if run.istitle() and before.rstrip()[-1].isalpha():
        return True
    if before.endswith(_OPENING_QUOTES):
        return True
    return bool(_LINK_BEFORE.search(before) or _LINK_AFTER.match(after))

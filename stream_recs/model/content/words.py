"""Splits text in any script into words, ignoring letter case, accents, links and HTML tags."""

import html
import re
import unicodedata
from functools import cache

_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|(?:https?://|www\.)[!-~]+")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
# The accents of Latin, Greek and Cyrillic, the optional vowels of Hebrew and Arabic, and invisible marks.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u00ad\u200d\ufe00-\ufe0f]")
# Letters that Unicode does not split into a plain letter and an accent.
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "\u2019": "'"}

_HAN = "\u3005\u3400-\u9fff\U00020000-\U0003134f"
_KANA = "\u3041-\u30fa\u30fc-\u30ff"
_HANGUL = "\uac00-\ud7a3"  # has spaces, but joins particles and compounds to its words
_THAI_LAO_MYANMAR_KHMER = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
_UNSPACED_RUN = re.compile(f"[{_HAN}{_KANA}{_HANGUL}{_THAI_LAO_MYANMAR_KHMER}]+")
_HAN_CHARACTER = re.compile(f"[{_HAN}]")


def words_of(text: str, max_characters: int | None = None) -> list[str]:
    """The words of a text, or of its start. A script without spaces gives each pair of adjacent characters.

    >>> words_of("Amélie's CAFÉ")
    ['amelies', 'cafe']
    >>> words_of("緑茶 500ml")
    ['500ml', '緑茶', '緑', '茶']
    """
    if "<" in text or "://" in text or "www." in text:
        text = _MARKUP.sub(" ", text)
    text = fold(html.unescape(text[:max_characters])).replace("'", "")
    if text.isascii():
        return _ASCII_WORD.findall(text)
    words: list[str] = _word_pattern().findall(_UNSPACED_RUN.sub(" ", text).replace("_", " "))
    for run in _UNSPACED_RUN.findall(text):
        words += _pieces(run)
    return words


def fold(text: str) -> str:
    """The text in lower case, without accents, and with full-width forms and ligatures made plain."""
    if text.isascii():
        return text.lower()
    text = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    for letter, plain in _PLAIN_LETTERS.items():
        text = text.replace(letter, plain)
    return unicodedata.normalize("NFC", text)


def _pieces(run: str) -> list[str]:
    """Each pair of adjacent characters, then each Han character, since one alone is often a word."""
    if len(run) == 1:
        return [run]
    pairs = [run[start : start + 2] for start in range(len(run) - 1)]
    return pairs + _HAN_CHARACTER.findall(run)


@cache
def _word_pattern() -> re.Pattern[str]:
    """Matches a word with its combining marks. Python's own class of word characters cuts Hindi at each vowel sign."""
    marks = "".join(chr(code) for code in range(0x10000) if unicodedata.category(chr(code)).startswith("M"))
    return re.compile(rf"\w[\w{marks}]*")

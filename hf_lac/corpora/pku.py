"""Converting the PKU tag set of the People's Daily corpus (Peking University and Fujitsu) to the 28 standard tags."""

import re

from ..core.tags import TAGS
from .sentence import Sentence
from .tag_constraint import encode_alternatives

LINE_ID = re.compile(r"\d{8}-\d\d-\d{3}-\d{3}/m")
_ITEM = re.compile(r"(\[(?!/))?(.+)/([A-Za-z]+)(?:\]([A-Za-z]+))?")
_TWO_CHARACTER_SURNAMES = frozenset(["欧阳", "司马", "司徒", "诸葛", "上官", "皇甫", "慕容", "东方", "端木", "夏侯"])
_MAX_TITLE_WORD_COUNT = 24

# The corpus gives no part of speech for a phrase, an abbreviation or a suffixed word, so each has alternatives.
_PHRASE = encode_alternatives(["n", "v", "vn", "a", "d"])
_ABBREVIATION = encode_alternatives(["n", "nz", "vn", "LOC", "ORG"])
_SUFFIXED = encode_alternatives(["n", "r", "a", "vn"])
ENTRY_BY_PKU_TAG = (
    {tag: tag for tag in TAGS}
    | {"nr": "PER", "ns": "LOC", "nt": "ORG", "t": "TIME", "b": "a", "z": "a", "nx": "nz", "vvn": "vn", "na": "an"}
    | {"Ng": "n", "Vg": "v", "Ag": "a", "Bg": "a", "Dg": "d", "Mg": "m", "Rg": "r", "Tg": "TIME", "Yg": "xc"}
    | {"e": "xc", "y": "xc", "o": "xc", "x": "xc"}
    | {"i": _PHRASE, "l": _PHRASE, "j": _ABBREVIATION, "h": "a", "k": _SUFFIXED}
)


def parse_pku(line: str) -> Sentence:
    """Parse one paragraph, with names, times, quantities and titles as whole words."""
    words: list[str] = []
    tags: list[str] = []
    previous_pku_tag = ""
    for word, pku_tag in _parse_compounds(line):
        if pku_tag not in ENTRY_BY_PKU_TAG:
            raise ValueError(f"unknown PKU tag {pku_tag!r} on {word!r}")
        tag = ENTRY_BY_PKU_TAG[pku_tag]
        if words and _continues_word(words[-1], previous_pku_tag, pku_tag):
            words[-1] += word
            if previous_pku_tag == "h" or pku_tag == "k":
                tags[-1] = "n" if word == "们" and tags[-1] != "r" else tag
        else:
            if word == "》":
                _join_title(words, tags)
            words.append(word)
            tags.append(tag)
        previous_pku_tag = pku_tag
    return Sentence(words, tags)


def _parse_compounds(line: str) -> list[tuple[str, str]]:
    items: list[tuple[str, str]] = []
    bracket_index = None
    for item in line.split():
        if LINE_ID.fullmatch(item):
            continue
        if not (match := _ITEM.fullmatch(item)):
            raise ValueError(f"{item!r} is not word/tag")
        opening_bracket, word, tag, compound_tag = match.groups()
        if opening_bracket and bracket_index is None:
            bracket_index = len(items)
        items.append((word, tag))
        if compound_tag:
            if bracket_index is None:
                raise ValueError(f"{item!r} closes a bracket that was not opened")
            items[bracket_index:] = [("".join(part for part, _ in items[bracket_index:]), compound_tag)]
            bracket_index = None
    if bracket_index is not None:
        raise ValueError(f"the bracket before {items[bracket_index][0]!r} is not closed")
    return items


def _continues_word(word: str, previous_pku_tag: str, pku_tag: str) -> bool:
    if previous_pku_tag == pku_tag == "nr":
        return len(word) == 1 or word in _TWO_CHARACTER_SURNAMES
    is_affixed = previous_pku_tag == "h" or (pku_tag == "k" and previous_pku_tag != "w")
    return is_affixed or (previous_pku_tag, pku_tag) in {("t", "t"), ("m", "m"), ("m", "q")}


def _join_title(words: list[str], tags: list[str]) -> None:
    for start in range(len(words), max(len(words) - _MAX_TITLE_WORD_COUNT, 1) - 1, -1):
        if words[start - 1] == "《":
            if start < len(words):
                words[start:], tags[start:] = ["".join(words[start:])], ["nw"]
            return

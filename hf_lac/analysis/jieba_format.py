"""jieba's dictionary format: `word [frequency] [tag]`, where the word may contain spaces."""

import re
from collections.abc import Container
from functools import partial
from typing import NamedTuple

import regex

from ..core.files import InputError
from .dictionary_formats import (
    CSV_ROW_END,
    HAN,
    MAX_ENTRY_LENGTH,
    NUMBER,
    STANDARD_TAGS,
    Lines,
    read_dictionary_lines,
    strip_padding,
    validate_entry_length,
)

# Most lines have this form, which needs no validation.
_PLAIN_LINE = re.compile(rf"(\w{{1,{MAX_ENTRY_LENGTH}}}) [1-9]\d*(?: ([a-z]+))?")
_ZERO = regex.compile(r"[+-]?[0０]+(?:[.,][0０]+)?")
_UNAMBIGUOUS_TAG = regex.compile(rf"\S*\p{{Han}}\s+(?|{NUMBER.pattern}\s+(\p{{L}}\S*)|([a-z_]+))")
_CAPITALIZED_WORD = regex.compile(r"[A-Z][a-z]+")  # the Pro of `iPhone 15 Pro`
_BAIDU_TAG = regex.compile(r"\p{Han}[/／][A-Za-z_]+$")
# After a Chinese word and a space, only a Latin name such as `Mate` or `SU7` continues the word.
_UNRECOGNIZED_FIELD = regex.compile(r"\t|\p{Han}\s++(?![A-Za-z]*(?:[A-Z][a-z]|[a-z][A-Z]|[A-Za-z]\d))")
_HOW_TO_DISAMBIGUATE = "write the word, a tab, a frequency and optionally a tag"


class JiebaEntry(NamedTuple):
    word: str
    tag: str  # as written, or ""
    has_zero_frequency: bool


def read_jieba_entries(source: Lines, encoding: str = "utf-8") -> list[JiebaEntry]:
    lines = read_dictionary_lines(source, encoding)
    known_tags = STANDARD_TAGS.union(filter(None, map(_get_unambiguous_tag, lines.by_number.values())))
    return lines.parse(partial(_parse_line, known_tags))


def _get_unambiguous_tag(line: str) -> str:
    """Return the tag after a Chinese word. It identifies the tag of a line such as `python brand` in the same file."""
    if line.rpartition(" ")[2] in STANDARD_TAGS:
        return ""
    match = _UNAMBIGUOUS_TAG.fullmatch(line)
    return match[1] if match else ""


def _parse_line(known_tags: Container[str], line: str) -> JiebaEntry:
    if plain_line := _PLAIN_LINE.fullmatch(line):
        return JiebaEntry(plain_line[1], plain_line[2] or "", False)
    rest, tag = _split_tag(line, known_tags)
    word, frequency = _split_frequency(rest)
    validate_entry_length(len(word))
    has_one_reading = frequency and (tag or rest[len(word)] == "\t") and "\t" not in word
    if not has_one_reading:
        if frequency and not tag:
            word, tag = _split_tag_before_frequency(word, frequency, known_tags)
        _validate_word(word, line)
    return JiebaEntry(strip_padding(word), tag, bool(_ZERO.fullmatch(frequency)))


def _validate_word(word: str, line: str) -> None:
    if word == line and _BAIDU_TAG.search(line):
        raise InputError(f"{line!r} looks like Baidu's format (word/tag); use load_customization or --dict for it")
    if CSV_ROW_END.search(line):
        raise InputError(f"{line!r} looks like CSV; separate the word, frequency and tag with spaces or tabs")
    if _UNRECOGNIZED_FIELD.search(word):
        raise InputError(f"{line!r} has a field that is not a frequency or a tag; {_HOW_TO_DISAMBIGUATE}")


def _split_tag_before_frequency(text: str, frequency: str, known_tags: Container[str]) -> tuple[str, str]:
    """Read HanLP's order, `word tag frequency`. After a Latin word, `c` or `2.0` could also belong to the word."""
    word, last = _split_last_field(text)
    if last in known_tags and (HAN.match(word[-1]) or "\t" in text):
        return word, last
    if last in known_tags or not (frequency.isdecimal() or HAN.match(text[-1])):
        raise InputError(f"the end of the word in '{text} {frequency}' is ambiguous; {_HOW_TO_DISAMBIGUATE}")
    return text, ""


def _split_tag(line: str, known_tags: Container[str]) -> tuple[str, str]:
    rest, last = _split_last_field(line)
    if not last or last in known_tags:
        return rest, last
    if NUMBER.fullmatch(last):
        return line, ""
    if "\t" in line or "_" in last:
        return rest, last
    if not _split_frequency(rest)[1] or _CAPITALIZED_WORD.fullmatch(last):
        return line, ""
    if not last.isascii():  # `Windows 10 专业版` has the form of `NLP 8 术语`
        raise InputError(f"{last!r} in {line!r} could be a tag or a part of the word; {_HOW_TO_DISAMBIGUATE}")
    return rest, last


def _split_frequency(text: str) -> tuple[str, str]:
    rest, last = _split_last_field(text)
    return (rest, last) if last.isdecimal() or NUMBER.fullmatch(last) else (text, "")


def _split_last_field(text: str) -> tuple[str, str]:
    """Return `text` without its last field, and that field. The first field is never split off."""
    fields = text.rsplit(None, 1)
    return (fields[0], fields[1]) if len(fields) == 2 else (text, "")

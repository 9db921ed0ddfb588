"""Baidu LAC's dictionary format: `word word/TAG ...`, one phrase on each line."""

import re
from collections.abc import Collection
from functools import partial
from itertools import pairwise

import regex

from ..core.files import InputError
from ..core.tags import TAGS
from .dictionary_formats import (
    CSV_ROW_END,
    MAX_ENTRY_LENGTH,
    NUMBER,
    STANDARD_TAGS,
    DictionaryLines,
    Lines,
    read_dictionary_lines,
    strip_padding,
    validate_entry_length,
)

Phrase = list[tuple[str, str]]  # each word with its tag, or ""

# Most lines have this form, which needs no validation.
_PLAIN_LINE = re.compile(rf"([\u4e00-\u9fff]{{1,{MAX_ENTRY_LENGTH}}})(?:/(\w+))?")
_STANDARD_TAG = "|".join(sorted(STANDARD_TAGS))
_JIEBA_LINE = regex.compile(rf"[^\s/]+\s+{NUMBER.pattern}\s+(?:{_STANDARD_TAG})|[^\t/]+\t[^\s/]+")
# These may be phrases, as `型号 5` and `卡拉 OK` are, unless most of a file's phrases have this form.
_PROBABLE_JIEBA_LINE = regex.compile(
    rf"[^\s/]*\p{{Han}}[^\s/]*\s+(?:{NUMBER.pattern}(?:\s+[^\s/]+)?|{_STANDARD_TAG}|[A-Z_]{{2,}})"
)
_WORD_WITH_SLASH = regex.compile(
    r"""
      [A-Z]{1,4}/[A-Z]{2,3} | [A-Za-z]/[A-Za-z] | [a-z]{1,4}/[a-z]{1,3}   # TCP/IP, I/O, km/h
    | [^/]*[A-Za-z0-9] / (?: \d | [A-Za-z]+\p{Han} ) .*                   # 24/7, A/B测试
    | .*://.* | \d+/\d+/\d+
    """,
    regex.VERBOSE,
)
_TAG_OF_CHINESE_WORD = re.compile(r"[\u4e00-\u9fff]/(\w+)")
_UNAMBIGUOUS_TAGS = frozenset(TAGS) - {"s", "m", "d"}  # these are also units, as in km/s


def read_phrases(source: Lines, sep: str | None, encoding: str, known_tags: Collection[str | None]) -> list[Phrase]:
    """`known_tags` are the tags of entries that are already loaded."""
    _validate_separator(sep)
    lines = read_dictionary_lines(source, encoding)
    file_tags = _TAG_OF_CHINESE_WORD.findall("\n".join(lines.by_number.values()))
    phrases = lines.parse(partial(parse_phrase, sep=sep, known_tags={*file_tags, *known_tags}))
    if sep is None:
        _reject_jieba_file(lines, phrases)
    return phrases


def parse_phrase(line: str, sep: str | None, known_tags: Collection[str | None]) -> Phrase:
    """Return the phrase of `line`, and raise if it has another probable meaning."""
    if sep is None and (plain_line := _PLAIN_LINE.fullmatch(line)):
        return [(plain_line[1], plain_line[2] or "")]
    phrase = split_phrase(line, sep)
    validate_entry_length(sum(len(word) for word, _ in phrase))
    items = [item.strip() for item in line.split(sep)]
    if sep is None:
        _validate_fields(line, items)
    for item in items:
        word, tag = _split_item(item)
        if tag and not word:
            raise InputError(f"{item!r} has a tag but no word; write '{item}/' if the slash belongs to the word")
        if tag and tag not in _UNAMBIGUOUS_TAGS and tag not in known_tags and _WORD_WITH_SLASH.fullmatch(item):
            raise InputError(
                f"{item!r} could be one word, or {word!r} with the tag {tag!r}; write '{item}/' for one word, "
                "or use a longer tag or one that a Chinese entry has"
            )
        if "／" in item and "/" not in item:
            raise InputError(f"{item!r} has a full-width slash; write '/' before a tag, or '{item}/' for one word")
    return phrase


def split_phrase(line: str, sep: str | None) -> Phrase:
    _validate_separator(sep)
    return [(word, tag) for word, tag in map(_split_item, line.split(sep)) if word]


def _split_item(item: str) -> tuple[str, str]:
    """The tag follows the last slash, so `km/h/` is the untagged word `km/h`."""
    word, slash, tag = item.strip().rpartition("/")
    if not slash or not (word or tag):
        word, tag = slash + tag, ""
    return strip_padding(word), strip_padding(tag)


def _validate_separator(sep: object) -> None:
    if sep is not None and (not isinstance(sep, str) or not sep or "/" in sep or any(map(str.isalnum, sep))):
        raise ValueError(
            f"sep={sep!r} is not a separator between the words of a phrase, such as '|'; "
            "to tag a word, write 'word/TAG'"
        )


def _validate_fields(line: str, items: list[str]) -> None:
    """Reject a tag or a frequency that is separated from its word by anything but a slash."""
    if len(items) > 1 and _JIEBA_LINE.fullmatch(line):
        raise InputError(_describe_jieba_line(line))
    if "/" not in line and CSV_ROW_END.search(line):
        raise InputError(f"{line!r} looks like CSV; write 'word/TAG', or end the line with a slash if it is one word")
    for item, next_item in pairwise(items):
        if item.find("/") == len(item) - 1 and "/" not in next_item and not next_item.isdecimal():
            raise InputError(
                f"{line!r} has a space after a slash; remove it if {next_item!r} is a tag, or write '{next_item}/'"
            )


def _reject_jieba_file(lines: DictionaryLines, phrases: list[Phrase]) -> None:
    split_lines = [row for row, phrase in zip(lines.by_number.items(), phrases, strict=True) if len(phrase) > 1]
    jieba_lines = [(number, line) for number, line in split_lines if _PROBABLE_JIEBA_LINE.fullmatch(line)]
    if 2 * len(jieba_lines) > len(split_lines):
        number, line = jieba_lines[0]
        raise InputError(f"{lines.name}, line {number}: {_describe_jieba_line(line)}")


def _describe_jieba_line(line: str) -> str:
    return (
        f"{line!r} looks like jieba's format (word frequency tag); use load_userdict or --userdict for it, or write "
        "'word/TAG'. If the fields are the words of a phrase, end the line with a slash"
    )

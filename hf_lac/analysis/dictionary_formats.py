"""What the two dictionary formats share: their sources, their tags and the limit on an entry's length."""

import codecs
import io
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

import regex

from ..core.files import InputError, StrPath, read_line_batches
from ..core.tags import TAGS

Lines = StrPath | Iterable[str] | IO[bytes]
T = TypeVar("T")

MAX_ENTRY_LENGTH = 200  # bounds the steps of matching at each character

TAG_BY_JIEBA_TAG = (
    {"nrt": "nr", "nrfg": "nr", "tg": "t", "eng": "nz", "ng": "n", "mq": "m", "mg": "m", "df": "d", "dg": "d"}
    | dict.fromkeys(["b", "z", "ag", "zg"], "a")
    | dict.fromkeys(["vg", "vi", "vq"], "v")
    | dict.fromkeys(["rr", "rz", "rg"], "r")
    | dict.fromkeys(["ud", "ug", "uj", "ul", "uv", "uz"], "u")
    | dict.fromkeys("eyo", "xc")
    | dict.fromkeys("ijlghkx", "")  # these name no part of speech, so the model chooses one
)
STANDARD_TAGS = frozenset([*TAGS, *TAG_BY_JIEBA_TAG])

NUMBER = regex.compile(r"[+-]?\d+(?:[.,]\d+)*(?:[eE][+-]?\d+)?")
HAN = regex.compile(r"\p{Han}")
# The end of a row of a CSV file: a frequency or a tag after a delimiter, or only delimiters.
CSV_ROW_END = regex.compile(
    rf"""
    (?: (?<=\p{{Han}}"?) [,，;；|]\s* "? (?: {NUMBER.pattern} | [A-Za-z_]+ | (?<=[,;]) )
      | [,，;；|]\s* "? (?: {NUMBER.pattern} )? "? [,，;；|]\s* "? \w*
      | (?<!\d) [,;]\s* {NUMBER.pattern}
    ) "? $
    """,
    regex.VERBOSE,
)
# Whitespace and invisible characters, which pasted text often has at its ends.
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\u200e\u200f\u2060\ufeff"


class DictionaryLines(NamedTuple):
    """The non-blank lines of a dictionary by line number, and the dictionary's name for error messages."""

    name: str
    by_number: dict[int, str]

    def parse(self, parse_line: Callable[[str], T]) -> list[T]:
        """Apply `parse_line` to each line, and add the location to its errors."""
        results = []
        for number, line in self.by_number.items():
            try:
                results.append(parse_line(line))
            except InputError as error:
                raise InputError(f"{self.name}, line {number}: {error}") from None
        return results


def read_dictionary_lines(source: Lines, encoding: str) -> DictionaryLines:
    """Read a path, a text or binary file object, or an iterable of lines."""
    lines: Iterable[object]
    if isinstance(source, str | os.PathLike):
        name = str(source)
        lines = _decode_lines(Path(source).read_bytes(), name, encoding)
    elif hasattr(source, "read"):
        name, content = str(getattr(source, "name", "the dictionary")), source.read()
        lines = _decode_lines(content, name, encoding) if isinstance(content, bytes) else io.StringIO(content, None)
    else:
        name, lines = "the dictionary", source
    by_number = {}
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise TypeError(f"{name}, line {number}: expected str, not {type(line).__name__}")
        if line := strip_padding(line):
            by_number[number] = line.replace("\xa0", " ")  # web pages and word processors insert no-break spaces
    return DictionaryLines(name, by_number)


def strip_padding(text: str) -> str:
    return text.strip(_PADDING)


def validate_entry_length(length: int) -> None:
    if length > MAX_ENTRY_LENGTH:
        raise InputError(f"the entry has {length} characters, and the limit is {MAX_ENTRY_LENGTH}")


def _decode_lines(content: bytes, name: str, encoding: str) -> list[str]:
    # GBK and similar encodings decode most UTF-8 without an error, into entries that never match.
    if not codecs.lookup(encoding).name.startswith("utf-8") and _is_chinese_utf8(content):
        raise InputError(
            f'{name} is UTF-8, not {encoding}; pass encoding="utf-8", or --dict-encoding utf-8 to the command'
        )
    batches = read_line_batches(io.BytesIO(content), name, encoding)
    return [part for lines in batches for line in lines for part in line.split("\r")]


def _is_chinese_utf8(content: bytes) -> bool:
    text = content.decode(errors="replace")
    return "\ufffd" not in text and bool(HAN.search(text))

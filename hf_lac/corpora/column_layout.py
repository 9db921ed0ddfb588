"""Inferring the delimiter and the roles of the columns of a file with one token on each line."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from .labels import SEGMENTATION_LABELS, parse_label
from .source import TAG_NAME

# Weibo NER appends to each character its index in the word, as in 北0 京1.
INDEXED_TOKEN = re.compile(r"(.\D*)[0-9]+")
LABEL_COLUMN_NAMES = frozenset(["tag", "tags", "label", "labels", "pos", "ner", "ner_tag", "ner_tags", "标签", "词性"])


class ColumnLayout(NamedTuple):
    delimiter: str
    column_count: int
    token_column: int
    label_column: int
    has_plain_tags: bool
    has_indexed_tokens: bool

    def is_label(self, field: str) -> bool:
        return bool(TAG_NAME.fullmatch(field)) if self.has_plain_tags else _is_position_label(field)


def split_fields(line: str, delimiter: str) -> list[str]:
    """Split at `delimiter`, with CSV quoting; split a line that lacks it at whitespace."""
    if delimiter not in line.strip():
        return line.split()
    fields = line.rstrip().split(delimiter)
    if '"' in line:
        with suppress(csv.Error):  # an unpaired quotation mark is a token
            fields = next(csv.reader([line.rstrip()], delimiter=delimiter, skipinitialspace=True, strict=True))
    return [field.strip() or field for field in fields]


def infer_layout(lines: Sequence[str]) -> ColumnLayout | None:
    """Return the layout that most of `lines` have, or None."""
    lines = [line for line in lines if line.strip(" \t,;") and not line.startswith("# ")]
    delimiters = [delimiter for delimiter in "\t,;" if 2 * sum(delimiter in line for line in lines) > len(lines)]
    for delimiter in [*delimiters, "\t"]:  # in a file without tabs, the last splits at whitespace
        rows = [split_fields(line, delimiter) for line in lines]
        if rows and (layout := _infer_roles(rows, delimiter)):
            return layout
    return None


def is_majority(predicate: Callable[[str], object], items: Iterable[str]) -> bool:
    results = [bool(predicate(item)) for item in items]
    return 2 * sum(results) > len(results)


def _infer_roles(rows: list[list[str]], delimiter: str) -> ColumnLayout | None:
    # On a tie, a shorter row is the malformed one.
    column_count, row_count = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])
    if column_count < 2 or 2 * row_count < len(rows):
        return None
    rows = [row for row in rows if len(row) == column_count]
    if len(rows) > 1 and not LABEL_COLUMN_NAMES.isdisjoint(map(str.lower, rows[0])):
        rows = rows[1:]
    columns = dict(enumerate(zip(*rows, strict=True)))
    label_column = _find_label_column(columns)
    candidates = [index for index in columns if index != label_column]
    non_numeric = [index for index in candidates if not all(map(str.isdecimal, columns[index]))] or candidates
    # Chinese text tells the tokens from row ids and features.
    token_column = next((index for index in non_numeric if not "".join(columns[index]).isascii()), non_numeric[0])
    has_plain_tags = label_column is None
    if label_column is None:
        tag_columns = [index for index in non_numeric if index != token_column]
        if len(tag_columns) != 1 or not is_majority(TAG_NAME.fullmatch, columns[tag_columns[0]]):
            return None
        (label_column,) = tag_columns
    chinese_tokens = (token for token in columns[token_column] if not token.isascii())
    has_indexed_tokens = is_majority(INDEXED_TOKEN.fullmatch, chinese_tokens)
    return ColumnLayout(delimiter, column_count, token_column, label_column, has_plain_tags, has_indexed_tokens)


def _find_label_column(columns: dict[int, tuple[str, ...]]) -> int | None:
    """Return the last column of entity labels, as in CoNLL-2003, or else the last of segmentation labels."""
    for is_label in (parse_label, _is_position_label):
        for index, fields in reversed(columns.items()):
            if is_majority(is_label, fields):
                return index
    return None


def _is_position_label(field: str) -> bool:
    return field in SEGMENTATION_LABELS or parse_label(field) is not None

"""Formats with one token on each line and a blank line after each sentence."""

import re
from collections.abc import Iterator
from itertools import groupby, islice

from ..core.files import InputError, read_lines
from .column_layout import INDEXED_TOKEN, LABEL_COLUMN_NAMES, ColumnLayout, infer_layout, is_majority, split_fields
from .labels import decode_tokens, parse_label
from .sentence import Sentence
from .source import LocatedSentences, Source, add_error_location, read_nonblank_lines
from .tag_constraint import ANY_TAG

CONLLU_ID = re.compile(r"(?P<first>[0-9]{1,9})(?:-(?P<last>[0-9]{1,9})|(?P<empty_node>\.[0-9]+))?")
_TEXT_COMMENT = "# text = "
_LAYOUT_LINE_COUNT = 1000
_BLANK_FIELD = re.compile(r"^\s|\s\s")

Block = list[tuple[int, str]]  # the line number and text of each line of a sentence


def read_columns(path: str, source: Source) -> LocatedSentences:
    """Read tokens with a position label or a tag each."""
    sample = dict(islice(read_nonblank_lines(path, source.encoding), _LAYOUT_LINE_COUNT))
    if not sample:
        return
    layout = infer_layout(list(sample.values()))
    if layout is None:
        raise InputError(
            f"{path}, {next(iter(sample))}: expected a column of tokens, with a column of labels such as B-PER "
            "or exactly one column of tags; set format= if the file has another format"
        )
    first_location, first_line = next(iter(sample.items()))
    if layout.has_plain_tags and _may_be_title(first_line, list(sample.values())[1:], layout.delimiter):
        raise InputError(
            f"{path}, {first_location}: {first_line[:50]!r} is not divided by {layout.delimiter!r}, as the other "
            "rows are; delete it if it is a title"
        )
    seen_labels: set[str] = set()
    for block in _read_blocks(path, source.encoding, layout.delimiter):
        tokens, labels = [], []
        for number, line in block:
            try:
                row = _parse_row(line, layout)
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
            if row is None:
                continue
            token, label = row
            if not seen_labels and label.lower() in LABEL_COLUMN_NAMES:
                continue
            if label not in seen_labels:
                seen_labels.add(label)
                # A sentence without words has its tag validated, so that an error names this line.
                yield f"line {number}", Sentence([], _list_tags(label, layout))
            tokens.append(token)
            labels.append(label)
        location = f"line {block[0][0]}"
        with add_error_location(path, location):
            sentence = decode_tokens(tokens, labels, _find_text(block))
        yield location, sentence


def read_conllu(path: str, source: Source) -> LocatedSentences:
    """Read the word boundaries of numbered rows whose second column is the token. Tags are not read."""
    for block in _read_blocks(path, source.encoding, "\t"):
        tokens = []
        multiword_end = -1
        for number, line in block:
            if line.startswith("#"):
                continue
            fields = line.split("\t") if "\t" in line.strip() else line.split()
            row_id = CONLLU_ID.fullmatch(fields[0].strip())
            if not row_id or len(fields) < 2:
                raise InputError(f"{path}, line {number}: expected a row number and a token, but found {line[:50]!r}")
            # A multiword token is the surface form of the rows that it spans. An empty node has no surface form.
            if not row_id["empty_node"] and int(row_id["first"]) > multiword_end:
                tokens.append(fields[1].strip() or fields[1] or " ")
                multiword_end = int(row_id["last"] or -1)
        yield f"line {block[0][0]}", decode_tokens(tokens, [ANY_TAG] * len(tokens), _find_text(block))


def _may_be_title(line: str, other_lines: list[str], delimiter: str) -> bool:
    """Two words with a space between them would otherwise be read as a token and a tag that no other row has."""
    fields = line.split()
    if delimiter in line.strip() or len(fields) != 2 or fields[0] == "#" or fields[1].lower() in LABEL_COLUMN_NAMES:
        return False
    has_known_tag = any(fields[1] in split_fields(other, delimiter)[1:] for other in other_lines)
    return not has_known_tag and is_majority(lambda other: delimiter in other, other_lines)


def _read_blocks(path: str, encoding: str, delimiter: str) -> Iterator[Block]:
    """A line of only delimiters is blank: spreadsheets write an empty row that way."""
    lines = enumerate(read_lines(path, encoding), 1)
    groups = groupby(lines, key=lambda numbered_line: bool(numbered_line[1].replace(delimiter, "").strip()))
    return (list(group) for has_content, group in groups if has_content)


def _find_text(block: Block) -> str:
    return next((line.removeprefix(_TEXT_COMMENT) for _, line in block if line.startswith(_TEXT_COMMENT)), "")


def _parse_row(line: str, layout: ColumnLayout) -> tuple[str, str] | None:
    """Return the token and label, or None for a comment or a document marker."""
    fields = split_fields(line, layout.delimiter)
    if len(fields) != layout.column_count:
        if line.startswith(("# ", "-DOCSTART-")):
            return None
        fields = _restore_token(line, fields, layout)
    is_complete = len(fields) > max(layout.token_column, layout.label_column)
    token, label = (fields[layout.token_column], fields[layout.label_column]) if is_complete else ("", "")
    if token == "-DOCSTART-":
        return None
    if layout.has_plain_tags and len(fields) != layout.column_count:
        raise ValueError(f"expected {layout.column_count} columns with a token and a tag, but found {line[:50]!r}")
    if not (layout.has_plain_tags or layout.is_label(label) or label.lower() in LABEL_COLUMN_NAMES):
        if line.startswith("# "):
            return None
        raise ValueError(f"expected a token and a label such as B-PER or O, but found {line[:50]!r}")
    return (_remove_index(token) if layout.has_indexed_tokens else token) or " ", label


def _remove_index(token: str) -> str:
    if token.isdecimal() and len(token) == 1:  # the character is whitespace
        return " "
    if match := INDEXED_TOKEN.fullmatch(token):
        return match[1]
    raise ValueError(f"expected a character and its index in the word, as in the other rows, but found {token!r}")


def _restore_token(line: str, fields: list[str], layout: ColumnLayout) -> list[str]:
    """Repair a row whose token was taken for a delimiter: whitespace, or an unquoted comma."""
    start, surplus = layout.token_column, len(fields) - layout.column_count
    if surplus == -1 and _BLANK_FIELD.search(line.rstrip()):
        return [*fields[:start], " ", *fields[start:]]
    if surplus > 0 and layout.delimiter != "\t" and not layout.is_label(fields[layout.label_column]):
        end = start + surplus + 1
        return [*fields[:start], layout.delimiter.join(fields[start:end]), *fields[end:]]
    return fields


def _list_tags(label: str, layout: ColumnLayout) -> list[str]:
    """Return the tag that `label` names. A segmentation label, in either case, names none."""
    if parsed := parse_label(label):
        return [parsed.tag]
    return [label] if layout.has_plain_tags and label not in set("bmes") else []

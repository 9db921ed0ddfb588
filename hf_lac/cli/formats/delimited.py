"""CSV and TSV files."""

import codecs
import csv
from collections.abc import Iterable, Iterator
from io import TextIOWrapper
from itertools import chain, islice
from typing import Any, BinaryIO

from ...core.csv_cells import escape_formula
from ...core.files import InputError, build_decoding_error
from ..options import Options
from ..streams import Source
from ..tasks import Task
from .rows import HEADER_SEARCH_ROW_COUNT, Row, count_values, find_header, process_rows

_DELIMITERS_BY_FORMAT = {"csv": ",;\t|", "tsv": "\t,;|"}  # the first is the default
_MAX_CELL_LENGTH = 2**31 - 1  # the highest limit that the csv module accepts on all platforms


def process_file(source: Source, output: BinaryIO, task: Task, options: Options) -> None:
    csv.field_size_limit(_MAX_CELL_LENGTH)
    lines = _read_lines(source, options.encoding)
    first_lines = list(islice(lines, HEADER_SEARCH_ROW_COUNT))
    dialect = _select_dialect(first_lines, options)
    rows = _parse_rows(source.name, chain(first_lines, lines), dialect)
    # Excel reads a CSV file as UTF-8 only if it has a BOM; the next program in a pipeline expects none.
    text_output = codecs.getwriter("utf-8-sig" if options.output else "utf-8")(output)
    csv.writer(text_output, **dialect).writerows(process_rows(source.name, rows, task, options, escape_formula))


def _read_lines(source: Source, encoding: str) -> Iterator[str]:
    """Yield lines with their line ends, which are part of a quoted cell."""
    line_count = 0
    try:
        for line_count, line in enumerate(TextIOWrapper(source.stream, encoding, newline=""), 1):
            yield line.removeprefix("\ufeff") if line_count == 1 else line
    except UnicodeDecodeError as error:
        line_number = line_count + error.object.count(b"\n", 0, error.start) + 1
        raise build_decoding_error(source.name, line_number, encoding) from None


def _select_dialect(first_lines: list[str], options: Options) -> dict[str, Any]:
    """Return the dialect whose delimiter separates `options.column` from the other names in the header."""

    def score_dialect(dialect: dict[str, Any]) -> tuple[bool, int]:
        rows = list(csv.reader(first_lines, **dialect))
        index = find_header(rows, options.column)
        if index is None:  # for the list of columns in the error message
            return False, sum(count_values(row) > 1 for row in rows)
        return True, len(rows[index])

    quoting = {"quoting": csv.QUOTE_NONE, "quotechar": None} if options.no_quotes else {}
    dialects = [{"delimiter": delimiter, **quoting} for delimiter in _DELIMITERS_BY_FORMAT[options.input_format]]
    return dialects[0] if options.no_header else max(dialects, key=score_dialect)


def _parse_rows(source_name: str, lines: Iterable[str], dialect: dict[str, Any]) -> Iterator[Row]:
    reader = csv.reader(lines, strict=True, **dialect)
    line_count = 0
    try:
        for row in reader:
            line_count = reader.line_num
            yield row
    except csv.Error as error:
        raise InputError(
            f"{source_name}, line {line_count + 1}: malformed quoted cell ({error}); "
            "pass --no-quotes if the file does not quote its cells"
        ) from None

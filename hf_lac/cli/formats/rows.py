"""What CSV and spreadsheets share: rows of cells below a header row."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched, chain, islice
from typing import Any

from ...core.files import InputError
from ..options import Options
from ..streams import print_message
from ..tasks import Task
from ..threads import map_in_threads
from .columns import BATCH_ROW_COUNT, build_result_names, convert_to_text, report_unredacted_columns, validate_columns

HEADER_SEARCH_ROW_COUNT = 50

type Row = list[Any]


def find_header(first_rows: Sequence[Row], columns: Sequence[str]) -> int | None:
    """Return the index of the first row that has all of `columns`, preferring any such row to a one-cell title."""
    matches = [index for index, row in enumerate(first_rows) if columns and {*columns} <= {*_get_names(row)}]
    return min(matches, key=lambda index: count_values(first_rows[index]) == 1, default=None)


def count_values(row: Row) -> int:
    return sum(map(bool, _get_names(row)))


def process_rows(
    source_name: str, rows: Iterator[Row], task: Task, options: Options, escape_text: Callable[[str], str] = str
) -> Iterator[Row]:
    """Yield the header and the rows below it, with a result cell for each of `options.column`."""
    first_rows = list(islice(rows, HEADER_SEARCH_ROW_COUNT))
    header, data_start = _select_header(first_rows, options)
    names = _get_names(header)
    validate_columns(source_name, names, options.column)
    report_unredacted_columns(names, options.column, task)
    if data_start > 1:
        print_message(f"{source_name}: the header is row {data_start}; the rows above it are not copied")
    if not task.replaces_text:
        for column in options.column:
            header = header + build_result_names(source_name, names, column, task.fields[:1])
    if not options.no_header:
        yield header

    def process_batch(numbered_rows: Sequence[tuple[int, Row]]) -> list[Row]:
        batch = [_fit_row(row, len(names), task, source_name, number) for number, row in numbered_rows]
        for index in map(names.index, options.column):
            texts = [convert_to_text(row[index]) for row in batch]
            for row, text, cell in zip(batch, texts, map(task.format_result, task.analyze(texts)), strict=True):
                if not task.replaces_text:
                    row.append(escape_text(cell))
                elif cell != text:
                    row[index] = escape_text(cell)
        return batch

    numbered_rows = enumerate(chain(first_rows[data_start:], rows), data_start + 1)
    for batch in map_in_threads(process_batch, batched(numbered_rows, BATCH_ROW_COUNT, strict=False), options.jobs):
        yield from batch


def _get_names(row: Row) -> list[str]:
    return [convert_to_text(cell).strip() for cell in row]


def _select_header(first_rows: list[Row], options: Options) -> tuple[Row, int]:
    """Return the header, and the index of the first data row."""
    if options.no_header:
        return list(range(1, len(next(filter(None, first_rows), [])) + 1)), 0
    index = find_header(first_rows, options.column)
    if index is None:  # the error message lists the cells of the likeliest header
        return max(first_rows, key=count_values, default=[]), 0
    return first_rows[index], index + 1


def _fit_row(row: Row, column_count: int, task: Task, source_name: str, row_number: int) -> Row:
    """Return `row` with `column_count` cells. Raise InputError if its cells may be in the wrong columns."""
    if len(row) == column_count:
        return row
    # A short row is often a footer, but it can be the rest of a text, which would then escape redaction.
    is_unsafe = task.replaces_text and len(row) < column_count and count_values(row)
    if is_unsafe or count_values(row[column_count:]):
        raise InputError(
            f"{source_name}, row {row_number}: expected {column_count} cells, found {len(row)}; "
            "a cell that contains the delimiter or a line break must be in double quotes"
        )
    return row[:column_count] + [""] * (column_count - len(row))

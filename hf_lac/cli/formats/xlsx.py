"""Excel workbooks: the values of one sheet, read with calamine and written with XlsxWriter."""

import datetime
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any, BinaryIO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_rowcol_to_cell

from ...core.files import InputError
from ..options import Options
from ..streams import Source, print_message
from ..tasks import Task
from .columns import format_names
from .rows import HEADER_SEARCH_ROW_COUNT, Row, find_header, process_rows

_NUMBER_FORMAT_BY_TYPE = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_COLUMN_WIDTH = 20  # at the default width, Excel shows a date as ####
_MAX_SHEET_NAME_LENGTH = 31  # other programs write longer names


def process_file(source: Source, output: BinaryIO, task: Task, options: Options) -> None:
    try:
        sheet = _select_sheet(source.name, CalamineWorkbook.from_filelike(source.stream), options)
    except CalamineError as error:
        raise InputError(f"{source.name} is not a readable Excel workbook: {error}") from None
    output.write(_build_workbook(sheet.name, process_rows(source.name, _read_rows(sheet), task, options)))


def _select_sheet(source_name: str, workbook: CalamineWorkbook, options: Options) -> CalamineSheet:
    names = workbook.sheet_names
    if options.sheet and options.sheet not in names:
        raise InputError(f"{source_name} has no sheet {options.sheet!r}. Sheets: {format_names(names)}")
    candidate_names = [options.sheet] if options.sheet else names
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in candidate_names]
    matches = [sheet for sheet in sheets if not options.no_header and _has_columns(sheet, options.column)]
    if len(matches) > 1:
        matching_names = format_names([sheet.name for sheet in matches])
        raise InputError(f"{source_name}: several sheets have the column; pass --sheet NAME. Sheets: {matching_names}")
    sheet = matches[0] if matches else next((sheet for sheet in sheets if sheet.height), sheets[0])
    if len(names) > 1:
        print_message(f"{source_name} has the sheets {format_names(names)}; only {sheet.name!r} is read")
    return sheet


def _has_columns(sheet: CalamineSheet, columns: list[str]) -> bool:
    return find_header(sheet.to_python(nrows=HEADER_SEARCH_ROW_COUNT), columns) is not None


def _read_rows(sheet: CalamineSheet) -> Iterator[Row]:
    _, start_column = sheet.start or (0, 0)  # iter_rows omits the empty columns on the left
    for row in sheet.iter_rows(preserve_errors=True):
        yield [""] * start_column + [cell.value if isinstance(cell, CellError) else cell for cell in row]


def _build_workbook(sheet_name: str, rows: Iterable[Row]) -> bytes:
    buffer = BytesIO()
    workbook = Workbook(buffer, {"in_memory": True, "use_zip64": True})  # no temporary files with the user's text
    _write_sheet(workbook, sheet_name[:_MAX_SHEET_NAME_LENGTH], rows)
    workbook.close()
    return buffer.getvalue()


def _write_sheet(workbook: Any, sheet_name: str, rows: Iterable[Row]) -> None:
    sheet = workbook.add_worksheet(sheet_name)
    format_by_type = {kind: workbook.add_format({"num_format": code}) for kind, code in _NUMBER_FORMAT_BY_TYPE.items()}
    for row_index, row in enumerate(rows):
        if row_index == 0:
            sheet.set_column(0, len(row) - 1, _COLUMN_WIDTH)
        for column_index, value in enumerate(row):
            if isinstance(value, str):  # `write` would turn some strings into formulas or links
                status = sheet.write_string(row_index, column_index, value) if value else 0
            else:
                status = sheet.write(row_index, column_index, value, format_by_type.get(type(value)))
            if status:
                raise InputError(
                    f"output cell {xl_rowcol_to_cell(row_index, column_index)} exceeds Excel's limit of "
                    f"{sheet.xls_strmax:,} characters or {sheet.xls_colmax:,} columns; convert the table to CSV"
                )

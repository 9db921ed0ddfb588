"""What all table formats share: selecting, converting and naming columns."""

import math
from collections.abc import Sequence
from typing import Any

from ...core.files import InputError
from ..streams import print_message
from ..tasks import Task

BATCH_ROW_COUNT = 256
_MAX_LISTED_NAMES, _MAX_LISTED_LENGTH = 30, 40


def validate_columns(source_name: str, header: Sequence[str], columns: Sequence[str]) -> None:
    """Raise InputError unless `columns` is not empty, and each of them occurs once in `header`."""
    available = f"Columns: {format_names(header)}" if any(header) else "It has no columns"
    if not columns:
        raise InputError(
            f"{source_name} is a table: pass --column NAME, or --input-format text to analyse whole lines. {available}"
        )
    for column in columns:
        if column not in header:
            raise InputError(f"{source_name} has no column {column!r}. {available}")
        if (count := header.count(column)) > 1:
            raise InputError(f"{source_name} has {count} columns named {column!r}")


def build_result_names(source_name: str, header: Sequence[str], column: str, fields: Sequence[str]) -> list[str]:
    """Return the names of the columns to add for `column`. Raise InputError if `header` has one of them."""
    names = [f"{column}_{field}" for field in fields]
    for name in names:
        if name in header:
            raise InputError(f"{source_name} already has the result column {name!r}; rename or delete it")
    return names


def report_unredacted_columns(header: Sequence[str], columns: Sequence[str], task: Task) -> None:
    if task.replaces_text and (other_names := [name for name in header if name not in columns]):
        print_message(f"these columns are copied without redaction: {format_names(other_names)}")


def format_names(names: Sequence[str]) -> str:
    listed_names = ", ".join(repr(name[:_MAX_LISTED_LENGTH]) for name in names[:_MAX_LISTED_NAMES])
    return listed_names + (", ..." if len(names) > _MAX_LISTED_NAMES else "")


def convert_to_text(value: Any) -> str:
    """Return a cell's text. Spreadsheets and pandas store integers, such as phone numbers, as floats."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)

"""JSON Lines files: one object on each line."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain
from typing import Any, BinaryIO

from ...core.files import InputError, read_line_batches
from ..options import Options
from ..streams import Source
from ..tasks import Task
from ..threads import map_in_threads
from .columns import BATCH_ROW_COUNT, build_result_names, convert_to_text, report_unredacted_columns, validate_columns

type Record = dict[str, Any]

_encode_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
# JSON allows these unescaped, but many line readers treat them as line ends.
_LINE_SEPARATORS = "\x85\u2028\u2029"


def process_file(source: Source, output: BinaryIO, task: Task, options: Options) -> None:
    def process_batch(records: Sequence[Record]) -> bytes:
        for column in options.column:
            names = build_result_names(source.name, _collect_keys(records), column, task.fields)
            texts = [convert_to_text(record.get(column)) for record in records]
            for record, text, result in zip(records, texts, task.analyze(texts), strict=True):
                if not task.replaces_text:
                    record.update(zip(names, result if text else [None] * len(names), strict=True))
                elif (cell := task.format_result(result)) != text:
                    record[column] = cell
        return encode_records(records)

    batches = batched(_read_records(source, options), BATCH_ROW_COUNT, strict=False)
    first_batch = next(batches, ())
    header = _collect_keys(first_batch)
    validate_columns(source.name, header, options.column)
    report_unredacted_columns(header, options.column, task)
    output.writelines(map_in_threads(process_batch, chain([first_batch], batches), options.jobs))


def encode_records(records: Iterable[Record]) -> bytes:
    lines = "".join([_encode_json(record) + "\n" for record in records])
    for separator in _LINE_SEPARATORS:
        lines = lines.replace(separator, f"\\u{ord(separator):04x}")
    return lines.encode(errors="backslashreplace")  # writes a lone surrogate as its JSON escape


def _collect_keys(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(records)))


def _read_records(source: Source, options: Options) -> Iterator[Record]:
    lines = chain.from_iterable(read_line_batches(source.stream, source.name, options.encoding))
    for line_number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield _parse_record(line, options.column)
            except (ValueError, RecursionError) as error:
                raise InputError(f"{source.name}, line {line_number}: {error}") from None


def _parse_record(line: str, columns: Sequence[str]) -> Record:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"expected one JSON object on each line ({error.msg} at character {error.colno})") from None
    if not isinstance(record, dict):
        raise ValueError(f"expected one JSON object on each line, not {type(record).__name__}")
    for column in columns:
        if isinstance(value := record.get(column), list | dict):
            raise ValueError(f"{column!r} must be a string or a number, not {type(value).__name__}")
    return record

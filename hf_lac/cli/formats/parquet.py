"""Parquet files. The other columns stay in Arrow form, so they keep their types."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from ...core.files import InputError
from ..options import Options
from ..streams import Source
from ..tasks import Task
from ..threads import map_in_threads
from .columns import BATCH_ROW_COUNT, build_result_names, convert_to_text, report_unredacted_columns, validate_columns

_READ_BUFFER_BYTES = 1 << 20
_ROW_GROUP_BYTES = 1 << 25
_ENTITY_TYPE = pa.struct(
    {"text": pa.string(), "tag": pa.string(), "start": pa.int64(), "end": pa.int64(), "score": pa.float64()}
)
_TYPE_BY_FIELD = dict.fromkeys(["words", "tags", "search_terms"], pa.list_(pa.string())) | {
    "ranks": pa.list_(pa.int64()),
    "entities": pa.list_(_ENTITY_TYPE),
    "keywords": pa.list_(pa.struct({"text": pa.string(), "weight": pa.float64()})),
    "redacted": pa.string(),
}


def process_file(source: Source, output: BinaryIO, task: Task, options: Options) -> None:
    def process_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        for column in options.column:
            batch = _process_column(source.name, batch, column, task)
        return batch

    with _add_source_name_to_errors(source.name):
        file = pq.ParquetFile(source.stream, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False)
    validate_columns(source.name, file.schema_arrow.names, options.column)
    report_unredacted_columns(file.schema_arrow.names, options.column, task)
    schema = process_batch(pa.RecordBatch.from_pylist([], file.schema_arrow)).schema
    with pq.ParquetWriter(output, schema) as writer:
        row_group, byte_count = [], 0
        for batch in map_in_threads(process_batch, _read_batches(source.name, file), options.jobs):
            row_group.append(batch)
            byte_count += batch.nbytes
            if byte_count >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(row_group, schema))
                row_group, byte_count = [], 0
        writer.write_table(pa.Table.from_batches(row_group, schema))


@contextmanager
def _add_source_name_to_errors(source_name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source_name} is not a readable Parquet file: {error}") from None


def _read_batches(source_name: str, file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    with _add_source_name_to_errors(source_name):
        yield from file.iter_batches(BATCH_ROW_COUNT)


def _process_column(source_name: str, batch: pa.RecordBatch, column: str, task: Task) -> pa.RecordBatch:
    values = _read_values(source_name, batch, column)
    texts = list(map(convert_to_text, values))
    results = task.analyze(texts)
    if task.replaces_text:
        cells = [
            None if value is None else task.format_result(result) for value, result in zip(values, results, strict=True)
        ]
        if batch[column].type not in (pa.string(), pa.large_string()):
            batch = batch.replace_schema_metadata()  # pandas would try to restore the type that it recorded there
        return batch.set_column(batch.schema.get_field_index(column), column, pa.array(cells, pa.string()))
    for index, name in enumerate(build_result_names(source_name, batch.schema.names, column, task.fields)):
        cells = [result[index] if text else None for text, result in zip(texts, results, strict=True)]
        batch = batch.append_column(name, pa.array(cells, _TYPE_BY_FIELD[task.fields[index]]))
    return batch


def _read_values(source_name: str, batch: pa.RecordBatch, column: str) -> list[str | float | None]:
    array = batch[column]
    try:
        # Arrow would format a large float, such as a phone number, in scientific notation.
        return (array if pa.types.is_floating(array.type) else array.cast(pa.string())).to_pylist()
    except pa.ArrowException:
        raise InputError(f"{source_name}: column {column!r} of type {array.type} cannot be read as text") from None

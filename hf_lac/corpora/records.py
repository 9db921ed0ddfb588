"""Formats with one record for each sentence: JSON, JSON Lines, Parquet and Hub data sets."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..core.files import InputError, read_lines
from .labels import decode_tokens, decode_words
from .sentence import SOFT_FIELDS, Sentence
from .source import LocatedSentences, Source, add_error_location, read_nonblank_lines
from .spans import is_region_list, parse_cluener, parse_doccano, parse_label_studio_min, parse_label_studio_task
from .tag_constraint import ANY_TAG

_LABEL_FIELDS = ("tags", "ner_tags", "labels", "label", "ner")
_PARQUET_BATCH_SIZE = 1024

LocatedRecords = Iterable[tuple[str, Any]]


def read_json(path: str, source: Source) -> LocatedSentences:
    """Read JSON Lines or one JSON document: `.json` is a usual suffix of both."""
    _, first_line = next(read_nonblank_lines(path, source.encoding), ("", ""))
    is_document = first_line.lstrip().startswith("[") or first_line.strip() == "{"
    read_records = _read_json_document if is_document else _read_json_lines
    return _parse_records(path, source, read_records(path, source.encoding))


def read_parquet(path: str, source: Source) -> LocatedSentences:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            batches = file.iter_batches(_PARQUET_BATCH_SIZE)
            map_mode = "strict" if "map<" in str(file.schema_arrow) else None  # "strict" slows every column down
            rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts=map_mode))
            yield from _parse_records(path, source, _name_labels(_locate_rows(rows), file.schema_arrow))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {error}") from None


def read_hub(path: str, source: Source) -> LocatedSentences:
    dataset = load_hub_dataset(source)
    return _parse_records(path, source, _name_labels(_locate_rows(dataset), dataset.features.arrow_schema))


def load_hub_dataset(source: Source) -> Any:
    """Return the `datasets.Dataset` that `source` names."""
    import datasets

    return datasets.load_dataset(source.path, source.config, split=source.split, revision=source.revision)


def _read_json_lines(path: str, encoding: str) -> LocatedRecords:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            yield f"line {number}", _decode_json(line, path, number)


def _read_json_document(path: str, encoding: str) -> LocatedRecords:
    document = _decode_json("\n".join(read_lines(path, encoding)), path, 1)
    records = document if isinstance(document, list) else [document]
    return ((f"record {number}", record) for number, record in enumerate(records, 1))


def _decode_json(text: str, path: str, first_line_number: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line_number = first_line_number + error.lineno - 1
        raise InputError(f"{path}, line {line_number}: {error.msg} (invalid JSON at column {error.colno})") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}, line {first_line_number}: unreadable JSON: {error}") from None


def _locate_rows(rows: Iterable[Any]) -> LocatedRecords:
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _name_labels(records: LocatedRecords, schema: Any) -> LocatedRecords:
    """Replace class ids with the `ClassLabel` names that `datasets` stores in an Arrow schema."""
    names_by_field = {}
    if b"ClassLabel" in (schema.metadata or {}).get(b"huggingface", b""):
        from datasets import Features

        for field, feature in Features.from_arrow_schema(schema).items():
            if names := getattr(getattr(feature, "feature", None), "names", None):
                names_by_field[field] = dict(enumerate(names))
    for location, record in records:
        for field, names in names_by_field.items():
            record[field] = [names.get(class_id, class_id) for class_id in record[field] or ()]
        yield location, record


def _parse_records(path: str, source: Source, records: LocatedRecords) -> LocatedSentences:
    for location, record in records:
        with add_error_location(path, location):
            sentences = list(_parse_record(record, source))
        for sentence in sentences:
            yield location, sentence


def _parse_record(record: Any, source: Source) -> Iterator[Sentence]:
    if not isinstance(record, dict):
        raise ValueError(f"expected an object, but found {record!r:.50}")
    match record:
        case {"words": words} if words is not None:
            yield _parse_words(record, source.types)
        case {"tokens": list()} if any(isinstance(record.get(field), list) for field in _LABEL_FIELDS):
            yield decode_tokens(*_get_tokens_and_labels(record, "tokens", source.types))
        case {"data": dict(data), "annotations": list(annotations)}:
            yield from parse_label_studio_task(data, annotations)
        case _ if "annotation_id" in record or any(map(is_region_list, record.values())):
            yield from parse_label_studio_min(record)
        case {"text": str(text), "label": dict(label)}:
            yield parse_cluener(text, label)
        case {"text": str(text), "label": str(encoded_label)} if encoded_label.startswith("{"):
            yield parse_cluener(text, json.loads(encoded_label))
        case {"text": str(text)} | {"data": str(text)} if (entities := _find_entities(record)) is not None:
            yield parse_doccano(text, entities, source.format)
        case _:
            raise ValueError(
                'expected an object with "words", "tokens" and "ner_tags", or "text" and entity spans, '
                f"but found the fields {list(record)}; no format= reads records without labels"
            )


def _find_entities(record: dict[str, Any]) -> list[Any] | None:
    fields = ("entities", "label", "labels")
    return next((record[field] for field in fields if isinstance(record.get(field), list)), None)


def _parse_words(record: dict[str, Any], types: Mapping[str, str]) -> Sentence:
    words, tags, *_ = decode_words(*_get_tokens_and_labels(record, "words", types))
    return Sentence(words, tags, *(record.get(name) or () for name in SOFT_FIELDS))


def _get_tokens_and_labels(
    record: dict[str, Any], token_field: str, types: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    tokens = record[token_field]
    if not (isinstance(tokens, list) and set(map(type, tokens)) <= {str} and all(tokens)):
        raise ValueError(f'"{token_field}" must be a list of non-empty strings')
    label_field = next((field for field in _LABEL_FIELDS if isinstance(record.get(field), list)), "tags")
    labels = record.get(label_field)
    if labels is None:
        return tokens, [ANY_TAG] * len(tokens)
    if not (isinstance(labels, list) and set(map(type, labels)) <= {str, int} and len(labels) == len(tokens)):
        raise ValueError(f'"{label_field}" must be a list of {len(tokens)} strings, one for each of "{token_field}"')
    return tokens, [_name_class_id(label, types) if isinstance(label, int) else label for label in labels]


def _name_class_id(class_id: int, types: Mapping[str, str]) -> str:
    if str(class_id) not in types:
        raise ValueError(f"the class id {class_id} has no name; set types={{'0': 'O', '1': 'B-PER', ...}}")
    return types[str(class_id)]

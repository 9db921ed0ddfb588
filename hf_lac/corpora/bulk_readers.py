"""Reading large Parquet corpora by column, many times faster than sentence by sentence."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet

from ..core.characters import get_code_points
from ..core.files import InputError
from .flat_lines import FlatLines, flatten_sentences
from .prefetching import THREAD_COUNT, map_in_threads
from .readers import parse_text
from .sentence import SOFT_FIELDS, Sentence
from .tag_constraint import UNANNOTATED


class IrregularTableError(InputError):
    """The table needs the general reader, which converts it or names the faulty row."""


def read_word_tables(
    paths: list[Path], tag_column: str, known_tags: Collection[str], max_length: int
) -> Iterator[FlatLines]:
    """Read Parquet files with the list columns `words` and `tag_column`, several row groups at a time."""
    try:
        groups = [(path, index) for path in paths for index in range(pyarrow.parquet.ParquetFile(path).num_row_groups)]
        read_group = partial(_read_row_group, tag_column, known_tags, max_length)
        for blocks in map_in_threads(read_group, groups, THREAD_COUNT):
            yield from blocks
    except (pa.ArrowException, KeyError, ValueError) as error:
        raise IrregularTableError(f"{paths[0]}: expected the list columns words and {tag_column}: {error}") from None


def read_text_records(path: Path, max_length: int) -> Iterator[FlatLines]:
    """Read the field `text` of a Parquet or JSON Lines file as unannotated lines."""
    options = pyarrow.json.ParseOptions(pa.schema({"text": pa.string()}), unexpected_field_behavior="ignore")
    try:
        if path.suffix == ".parquet":
            batches = pyarrow.parquet.ParquetFile(path).iter_batches(columns=["text"])
        else:
            batches = pyarrow.json.open_json(path, parse_options=options)
        for batch in batches:
            texts = list(filter(None, batch["text"].to_pylist()))
            if short_texts := [text for text in texts if len(text) <= max_length]:
                code_points, lengths = get_code_points("".join(short_texts)), np.array(list(map(len, short_texts)))
                yield FlatLines(lengths, code_points, np.zeros(len(code_points), np.int32), [UNANNOTATED])
            yield from flatten_sentences((parse_text(text) for text in texts if len(text) > max_length), max_length)
    except (pa.ArrowException, KeyError) as error:
        raise InputError(f"{path}: expected records with the field text: {error}") from None


def _read_row_group(
    tag_column: str, known_tags: Collection[str], max_length: int, group: tuple[Path, int]
) -> list[FlatLines]:
    path, index = group
    table = pyarrow.parquet.ParquetFile(path).read_row_group(index, use_threads=False)
    words, tags = table["words"], table[tag_column].cast(pa.list_(pa.string()))
    word_counts, word_lengths = pc.list_value_length(words), pc.utf8_length(pc.list_flatten(words))
    if not word_counts.equals(pc.list_value_length(tags)):
        raise ValueError(f"a row has different numbers of words and {tag_column}")
    if (
        word_counts.null_count
        or word_lengths.null_count
        or not (pc.min(word_counts).as_py() and pc.min(word_lengths).as_py())
    ):
        raise ValueError("a row or a word is empty")
    if unknown_tags := set(pc.list_flatten(tags).unique().to_pylist()) - set(known_tags):
        raise ValueError(f"unknown values {unknown_tags}")
    names = [name for name in SOFT_FIELDS if name in table.column_names]
    table = pa.table({"words": words, "tags": tags} | {name: table[name] for name in names})
    is_long = pc.greater(pc.utf8_length(pc.binary_join(words, "")), max_length)
    long_sentences = [Sentence(**row) for row in table.filter(is_long).to_pylist()]
    short_rows = table.filter(pc.invert(is_long)) if long_sentences else table
    blocks = [FlatLines.from_table(short_rows)] if len(short_rows) else []
    return [*blocks, *flatten_sentences(long_sentences, max_length)]

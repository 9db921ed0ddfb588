"""Labelled lines as flat arrays with one item for each character, and their conversion from and to Arrow."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.characters import get_code_points
from .sentence import AUXILIARY_SIZE, SOFT_FIELDS, SOFT_RANKS, Sentence, split_sentence

SOFT_TARGET = np.dtype(
    [
        ("soft_labels", np.int16, SOFT_RANKS),
        ("soft_weights", np.float16, SOFT_RANKS),
        ("auxiliary_targets", np.float16, AUXILIARY_SIZE),
    ]
)
_LINES_PER_BLOCK = 10_000


class FlatLines(NamedTuple):
    """A target is twice the index of its word's tag in `entries`, plus 1 after the word's first character."""

    lengths: NDArray[np.int64]
    code_points: NDArray[np.uint32]
    targets: NDArray[np.int32]
    entries: list[str]
    soft_targets: NDArray[np.void] | None = None

    @classmethod
    def from_table(cls, table: pa.Table) -> "FlatLines":
        """`table` has the columns `words` and `tags`, and any of the fields of SOFT_TARGET."""
        texts = pc.binary_join(table["words"], "")
        code_points = get_code_points("".join(texts.to_pylist()))
        word_lengths = pc.utf8_length(pc.list_flatten(table["words"])).to_numpy()
        tags = pc.list_flatten(table["tags"]).combine_chunks().dictionary_encode()
        targets = np.repeat(2 * tags.indices.to_numpy() + 1, word_lengths)
        targets[word_lengths.cumsum() - word_lengths] -= 1
        columns = {name: pc.list_flatten(table[name]) for name in SOFT_FIELDS if name in table.column_names}
        soft_targets = np.zeros(len(targets), SOFT_TARGET) if len(columns.get("soft_labels", ())) else None
        for name, values in columns.items():
            if soft_targets is not None and len(values):
                soft_targets[name] = values.to_numpy().reshape(len(targets), -1)
        lengths = pc.utf8_length(texts).to_numpy().astype(np.int64)
        return cls(lengths, code_points, targets, tags.dictionary.to_pylist(), soft_targets)

    @classmethod
    def from_sentences(cls, sentences: Iterable[Sentence]) -> "FlatLines":
        columns = dict(zip(Sentence._fields, zip(*sentences, strict=True), strict=True))
        return cls.from_table(pa.table({name: pa.array(map(list, values)) for name, values in columns.items()}))

    @property
    def text(self) -> str:
        return self.code_points.tobytes().decode("utf-32-le")

    def get_texts(self) -> list[str]:
        text = self.text
        return [text[start:end] for start, end in pairwise([0, *self.lengths.cumsum().tolist()])]

    def build_table(self) -> pa.Table:
        is_first = np.append(self.targets % 2 == 0, True)
        line_offsets = np.append(0, self.lengths.cumsum())
        byte_counts = 1 + np.searchsorted([0x80, 0x800, 0x10000], self.code_points, "right")
        byte_offsets = np.append(0, byte_counts.cumsum())[is_first].astype(np.int32)
        buffers = pa.py_buffer(byte_offsets), pa.py_buffer(self.text.encode())
        words = pa.StringArray.from_buffers(len(byte_offsets) - 1, *buffers)
        tags = pa.array(self.entries, pa.string()).take(self.targets[is_first[:-1]] // 2)
        word_offsets = is_first.cumsum()[line_offsets] - 1
        columns = {"words": (word_offsets, words), "tags": (word_offsets, tags)}
        for name in SOFT_FIELDS if self.soft_targets is not None else ():
            values = self.soft_targets[name]  # type: ignore[index]
            columns[name] = line_offsets * values.shape[1], values.ravel()
        return pa.table({name: pa.ListArray.from_arrays(*column) for name, column in columns.items()})

    def get_sentences(self) -> list[Sentence]:
        """Words and tags, without the soft targets."""
        table = self._replace(soft_targets=None).build_table()
        return list(map(Sentence, _get_rows(table["words"]), _get_rows(table["tags"])))


def split_sentences(sentences: Iterable[Sentence], max_length: int) -> Iterator[Sentence]:
    """Split `sentences` into lines of at most `max_length` characters. A longer single word is dropped."""
    pieces = (piece for sentence in sentences for piece in split_sentence(sentence, max_length))
    return (piece for piece in pieces if len(piece.text) <= max_length)


def flatten_sentences(sentences: Iterable[Sentence], max_length: int) -> Iterator[FlatLines]:
    return map(FlatLines.from_sentences, batched(split_sentences(sentences, max_length), _LINES_PER_BLOCK))


def _get_rows(column: pa.ChunkedArray) -> Sequence[list[str]]:
    """Several times faster than `to_pylist`."""
    rows = column.combine_chunks()
    items = rows.flatten().to_numpy(zero_copy_only=False).tolist()
    return [items[start:end] for start, end in pairwise(rows.offsets.to_numpy().tolist())]

"""The text of each shard of a labelling job."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise, zip_longest
from random import Random
from typing import Annotated, Self

import numpy as np
import pyarrow.parquet
import xxhash
from pydantic import Field, PositiveInt, model_validator

from ..analyzer import LAC
from ..corpora.flat_lines import FlatLines, split_sentences
from ..corpora.source import Source
from ..corpora.store import StoredCorpus, load_corpus
from ..training.labelling import compute_line_constraints
from ..training.name_lists import compose_names
from ..training.recipe import Settings
from .selection import select_uncertain_sentences
from .text_augmentation import TextAugmenter

MAX_LENGTH = 126  # a teacher's rows, with [CLS] and [SEP], are then a multiple of a GPU's tile size


class LabellingJob(Settings):
    """Everything that decides what a shard holds."""

    inputs: list[str]
    teacher: str
    student: str | None = None
    keep: Annotated[float, Field(gt=0, le=1)] = 1.0
    fill: bool = False
    augment: int = Field(0, ge=0)
    name_templates: str = ""
    name_directory: str = ""
    shard_characters: PositiveInt = 50_000
    int8: bool = False
    encoding: str = "utf-8"

    @model_validator(mode="after")
    def validate_combination(self) -> Self:
        if self.keep < 1 and not self.student:
            raise ValueError("keep below 1 needs a student to select the sentences")
        if self.fill and self.augment:
            raise ValueError("fill keeps the inputs' labels, and cannot be combined with augment")
        return self


class ShardInputs:
    """Shard index -> its lines and their text constraints. It pickles, for the workers of a DataLoader."""

    def __init__(self, job: LabellingJob) -> None:
        self._job = job
        self.corpora = [load_corpus(_build_source(job, path), None, MAX_LENGTH) for path in job.inputs]
        self._listed_words = compose_names(job.name_templates, job.name_directory) if job.name_templates else {}
        contents = [corpus.fingerprint for corpus in self.corpora], self._listed_words
        self.fingerprint = xxhash.xxh3_128_hexdigest(repr(contents).encode())
        # The inputs take turns, so that a job that stops early has a part of each.
        turns = zip_longest(*(_divide_corpus(each, round(job.shard_characters / job.keep)) for each in self.corpora))
        self._parts = [part for part in chain.from_iterable(turns) if part is not None] * max(job.augment, 1)

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, index: int) -> tuple[FlatLines, bytearray]:
        job, (corpus, start, stop) = self._job, self._parts[index]
        lines = corpus.read_lines(start, stop)
        if job.augment:
            sentences = TextAugmenter(lines.get_sentences(), self._listed_words, Random(index)).generate_sentences()
            lines = FlatLines.from_sentences(split_sentences(sentences, MAX_LENGTH))
        if job.keep < 1:
            lines = FlatLines.from_sentences(select_uncertain_sentences(self._student, lines.get_sentences(), job.keep))
        return lines, compute_line_constraints(lines)

    @cached_property
    def _student(self) -> LAC:
        return LAC(self._job.student)


def _build_source(job: LabellingJob, path: str) -> Source:
    """Unless the job needs labels, an input is raw text, or Parquet with `words`."""
    source = Source(path=path, encoding=job.encoding)
    first_file = source.list_files()[0]
    has_words = first_file.suffix == ".parquet" and "text" not in pyarrow.parquet.read_schema(first_file).names
    return source if job.fill or job.augment or has_words else source.model_copy(update={"format": "text"})


def _divide_corpus(corpus: StoredCorpus, character_count: int) -> Sequence[tuple[StoredCorpus, int, int]]:
    starts = np.unique(corpus.offsets[:-1].searchsorted(np.arange(0, corpus.offsets[-2] + 1, character_count)))
    return [(corpus, start, stop) for start, stop in pairwise([*starts.tolist(), len(corpus)])]

"""Which lines make up each batch. It depends on the seed and the position alone, so a run resumes exactly."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil, gcd
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from datasets import Dataset, interleave_datasets

from .data import TrainingCorpus
from .packing import Indices, pack_lines
from .recipe import TrainingSettings

_DRAWS_PER_ROUND = 100


class BatchPlan(NamedTuple):
    """For each line, its corpus, its characters there, and its cell in a batch of `row_count` rows."""

    corpus_indices: Indices
    starts: Indices
    lengths: Indices
    rows: Indices
    columns: Indices
    row_count: int


def permute_positions(positions: Indices, size: int, seed: Sequence[int]) -> Indices:
    """Return the lines at `positions` of an endless series of passes over `size` lines, each in its own order."""
    pass_indices, lines = np.divmod(positions, size)
    half_bits = (size.bit_length() + 1) // 2
    for pass_index in np.unique(pass_indices):
        keys = np.random.default_rng([*seed, pass_index]).integers(1 << 63, size=6, dtype=np.uint64)
        pending = np.flatnonzero(pass_indices == pass_index)
        while len(pending):  # a Feistel network is a permutation that needs no table; repeat it until in range
            left, right = np.divmod(lines[pending].astype(np.uint64), 1 << half_bits)
            for key in keys:
                mixed = (right + key) * np.uint64(0x9E3779B97F4A7C15)
                mixed = (mixed ^ mixed >> 29) * np.uint64(0xBF58476D1CE4E5B9)
                left, right = right, left ^ mixed >> (64 - half_bits)
            lines[pending] = left << half_bits | right
            pending = pending[lines[pending] >= size]
    return lines


class Sampler:
    """A draw is `batch_lines` lines, divided by the corpora's shares; a round is 100 draws, packed into batches."""

    def __init__(self, corpora: Sequence[TrainingCorpus], settings: TrainingSettings, text_gap: int) -> None:
        self._corpora, self._settings, self._text_gap = corpora, settings, text_gap
        shares = [corpus.settings.share for corpus in corpora]
        self._shares = np.array(shares) // gcd(*shares)
        max_length = max(int(block.lengths.max()) for corpus in corpora for block in corpus.lines.iterate_blocks())
        self.width = max(max_length, 2)  # without a transition the CRF gets no gradient, and other ranks would wait

    def plan_round(self, round_index: int) -> list[BatchPlan]:
        draws = self._draw_lines(round_index)
        if not self._settings.batch_characters:
            return [self._pack_lines(draw) for draw in draws]
        plan, row_count = self._pack_lines(np.concatenate(draws)), max(self._settings.batch_characters // self.width, 1)
        batch_indices, rows = np.divmod(plan.rows, row_count)
        order = batch_indices.argsort(kind="stable")
        arrays = [array[order] for array in plan._replace(rows=rows)[:-1]]
        ends = np.bincount(batch_indices).cumsum()
        return [
            BatchPlan._make([*(array[slice(*span)] for array in arrays), row_count]) for span in pairwise([0, *ends])
        ]

    def plan_pass(self, corpus_index: int) -> Iterator[BatchPlan]:
        """One pass over one corpus, in order."""
        corpus, size = self._corpora[corpus_index], self._settings.batch_lines
        for start in range(0, corpus.line_count, size):
            yield self._pack_lines(
                self._locate_lines(corpus_index, np.arange(start, min(start + size, corpus.line_count)))
            )

    def count_batches(self, epoch_count: int) -> int:
        """The batches until the corpus that lasts longest has been read `epoch_count` times.

        Variations do not count, and neither does raw text beside labelled corpora, which is there for rehearsal.
        """
        cycle_counts = np.array([each.line_count - each.settings.variations for each in self._corpora]) / self._shares
        is_labelled = np.array([corpus.settings.format != "text" for corpus in self._corpora])
        cycle_count = (cycle_counts[is_labelled] if is_labelled.any() else cycle_counts).max()
        draw_count = epoch_count * cycle_count * self._shares.sum() / self._settings.batch_lines
        plans = self.plan_round(0)
        last_fraction = (plans[-1].rows.max() + 1) / plans[-1].row_count
        # A round ends with a partial batch, which a run shorter than a round never reaches.
        round_count, remaining_draws = divmod(draw_count, _DRAWS_PER_ROUND)
        return ceil(round_count * len(plans) + remaining_draws * (len(plans) - 1 + last_fraction) / _DRAWS_PER_ROUND)

    def _draw_lines(self, round_index: int) -> list[Indices]:
        """Return a (line, 3) array for each draw. A row of the interleave is one corpus's part of one draw."""
        totals = (round_index * _DRAWS_PER_ROUND + np.arange(_DRAWS_PER_ROUND + 1)) * self._settings.batch_lines
        cycles, remainders = np.divmod(totals[:, None], self._shares.sum())
        positions = cycles * self._shares + (remainders - self._shares.cumsum() + self._shares).clip(0, self._shares)
        parts = [self._draw_from_corpus(index, column) for index, column in enumerate(positions.T)]
        column = interleave_datasets(parts).with_format("arrow")[:]["lines"].combine_chunks()
        lines = column.flatten().to_numpy().reshape(_DRAWS_PER_ROUND, -1, 3)
        random = np.random.default_rng([self._settings.seed, round_index])
        return [draw[random.permutation(len(draw))] for draw in lines]

    def _draw_from_corpus(self, corpus_index: int, draw_positions: Indices) -> Dataset:
        corpus, positions = self._corpora[corpus_index], np.arange(draw_positions[0], draw_positions[-1])
        line_indices = permute_positions(positions, corpus.line_count, [self._settings.seed, corpus_index])
        copy_indices = positions // corpus.line_count % corpus.copy_count
        lines = self._locate_lines(corpus_index, copy_indices * corpus.line_count + line_indices)
        column = pa.ListArray.from_arrays(3 * (draw_positions - draw_positions[0]), lines.ravel())
        return Dataset(pa.table({"lines": column}), fingerprint="draws")

    def _locate_lines(self, corpus_index: int, line_indices: Indices) -> Indices:
        """Return (line, 3): the corpus index, start and length."""
        offsets = self._corpora[corpus_index].lines.offsets
        starts = offsets[line_indices]
        return np.column_stack([np.full_like(starts, corpus_index), starts, offsets[line_indices + 1] - starts])

    def _pack_lines(self, lines: Indices) -> BatchPlan:
        corpus_indices, starts, lengths = np.ascontiguousarray(lines.T)
        rows, columns = pack_lines(lengths, self.width, self._text_gap)
        return BatchPlan(corpus_indices, starts, lengths, rows, columns, int(rows.max()) + 1)

"""The kernels as the backend of an analysis."""

from functools import lru_cache

import numpy as np

from ..analysis.batch import TextBatch
from ..analysis.character_scores import BOUNDARY
from ..analysis.windows import WINDOW
from ..core.characters import get_code_points
from ..core.tags import parse_id2label
from ..core.words import Segmentation
from .auxiliary_kernel import write_auxiliary_scores
from .compilation import Floats, Integers, skip_dispatch
from .conversion import build_crf_weights, build_gru_weights, get_auxiliary_columns
from .crf_kernel import decode_emissions
from .gru_kernel import compute_emissions
from .weights import SavedModel

# The (character, column) scores of the output layer, and each text's start and length, longest first.
Emissions = tuple[Floats, Integers]


class NumbaBackend:
    """Keeps no state between calls, so any number of threads can share it."""

    window, batch_characters = WINDOW, 8192

    def __init__(self, saved: SavedModel) -> None:
        self.has_auxiliary_heads: bool = saved.config["auxiliary_heads"]
        self._tags = parse_id2label(saved.config["id2label"])
        self._auxiliary_columns = get_auxiliary_columns(2 * len(self._tags))
        self._gru_weights, self._crf_weights = build_gru_weights(saved), build_crf_weights(saved)
        self._compute_emissions, self._decode_emissions = map(skip_dispatch, (compute_emissions, decode_emissions))
        self._write_auxiliary_scores = skip_dispatch(write_auxiliary_scores)

    def compute_emissions(self, batch: TextBatch) -> Emissions:
        text, end_offsets = batch.text, batch.end_offsets
        spans = _get_single_span(len(text)) if len(end_offsets) == 1 else _sort_spans(end_offsets)
        return self._compute_emissions(get_code_points(text), spans, self._gru_weights), spans

    def decode(self, emissions: Emissions, constraints: bytearray) -> tuple[Segmentation, Floats]:
        segmentation, scores = self._run_crf(emissions, constraints, with_names=False)
        return segmentation, scores[:, BOUNDARY]

    def decode_with_scores(self, emissions: Emissions, constraints: bytearray) -> tuple[Segmentation, Floats]:
        segmentation, scores = self._run_crf(emissions, constraints, with_names=True)
        if self.has_auxiliary_heads:
            self._write_auxiliary_scores(emissions[0], self._auxiliary_columns, scores)
        return segmentation, scores

    def _run_crf(self, emissions: Emissions, constraints: bytearray, with_names: bool) -> tuple[Segmentation, Floats]:
        end_offsets, tag_indices, word_scores, character_scores = self._decode_emissions(
            *emissions, constraints, self._crf_weights, with_names
        )
        tags = self._tags
        return Segmentation(end_offsets, [tags[index] for index in tag_indices], word_scores), character_scores


@lru_cache(WINDOW)
def _get_single_span(length: int) -> Integers:
    return np.array([[0, length]])


def _sort_spans(end_offsets: list[int]) -> Integers:
    lengths = np.diff(end_offsets, prepend=0)
    return np.column_stack([end_offsets - lengths, lengths])[np.argsort(-lengths)]

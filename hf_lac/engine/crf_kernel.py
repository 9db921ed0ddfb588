"""Constrained Viterbi decoding, word scores and character scores, as in `model/crf.py`.

Here the B labels of all tags come first and then the I labels, each half padded to TAG_BLOCK. An I has
only two predecessors, so only the transitions into a B need a matrix.
"""

from typing import NamedTuple

import numpy as np
from numba import intp
from numba.cpython.unsafe.numbers import trailing_zeros

from ..analysis.character_scores import BOUNDARY, COLUMN_COUNT, NAME
from .compilation import (
    Floats,
    Integers,
    compile_allocating_subroutine,
    compile_inline,
    compile_kernel,
    compile_subroutine,
)
from .simd import (
    LANES,
    exp,
    fill_vector,
    load,
    load_scalar,
    maximum,
    minimum,
    reduce_max,
    reduce_sum,
    select_lanes,
    store,
)

TAG_BLOCK = 2 * LANES  # two vectors at once hide the latency of a multiply-add
_MESSAGE_FLOOR = 1e-18  # added to every message, so that an underflow cannot eliminate all paths
_NAME_COLUMN, _NAME_TAG_COUNT = NAME.start, NAME.stop - NAME.start


class CrfWeights(NamedTuple):
    penalties: Floats  # (constraint, label)
    forward_transitions: Floats  # (from label, to B), then one row for B to I and one for I to I
    forward_weights: Floats  # their exponentials
    backward_transitions: Floats  # (to label, from label), then a row of zeros for the end of the text
    backward_weights: Floats  # exponentials: (to B, from B), then (to B, from I)
    pruning_margins: Floats  # (best label, label): the most that a transition into a B can favor the second
    low_confidence_tags: Integers  # for each tag
    confidence_threshold: float
    # The first column of each vector of B labels. A tuple's length is a compile-time constant, so the loops unroll.
    vector_columns: tuple[int, ...]


class _Lattice(NamedTuple):
    """The forward pass over one text. Each row has an arbitrary scale."""

    viterbi_scores: Floats  # (time, label), like the next two
    potentials: Floats  # the exponentials of the emissions
    forward_messages: Floats
    alpha: Floats  # one row: the current forward message times the potentials


class _BackwardState(NamedTuple):
    """One row each, for the current time step."""

    messages: Floats
    closing_messages: Floats  # the part of `messages` in which a word begins at the next character
    beta: Floats  # `messages` times the potentials


@compile_kernel
def decode_emissions(
    emissions: Floats, spans: Integers, constraints: bytearray, weights: CrfWeights, with_names: bool
) -> tuple[list[int], list[int], list[np.float32], Floats]:
    """Return each word's end offset, tag index and score, and the character scores.

    The character scores have the BOUNDARY column alone or, `with_names`, all columns, of which NAME is filled too.
    """
    size, half = len(emissions), _get_half_width(weights)
    rows, arrays = np.empty((4, 1, 2 * half), np.float32), np.empty((3, spans[0, 1] + 1, 2 * half), np.float32)
    lattice, backward = _Lattice(arrays[0], arrays[1], arrays[2], rows[0]), _BackwardState(rows[1], rows[2], rows[3])
    labels, word_scores = np.empty(size, np.int64), np.empty(size, np.float32)
    character_scores = np.zeros((size, COLUMN_COUNT if with_names else 1), np.float32)
    for text in range(len(spans)):
        start, length = spans[text, 0], spans[text, 1]
        _run_forward_pass(emissions, constraints, start, length, weights, lattice)
        _run_backward_pass(start, length, weights, lattice, backward, labels, word_scores, character_scores)
    end_offsets, tags, scores = _collect_words(weights, labels, word_scores)
    return end_offsets, tags, scores, character_scores


@compile_inline
def _get_half_width(weights: CrfWeights) -> int:
    return LANES * len(weights.vector_columns)


@compile_subroutine
def _run_forward_pass(
    emissions: Floats, constraints: bytearray, start: int, length: int, weights: CrfWeights, lattice: _Lattice
) -> None:
    half = _get_half_width(weights)
    for column in range(0, half, LANES):
        store(lattice.viterbi_scores, 0, column, 0)
        store(lattice.viterbi_scores, 0, half + column, -np.inf)
        store(lattice.forward_messages, 0, column, 1)
        store(lattice.forward_messages, 0, half + column, _MESSAGE_FLOOR)
    for time in range(length):
        offset = start + time
        best_score, alpha_sum = _apply_emissions(emissions, offset, constraints[offset], weights, lattice, time)
        _advance_viterbi_scores(weights, lattice.viterbi_scores, time, best_score)
        _advance_forward_messages(weights, lattice, time, np.float32(1) / alpha_sum)


@compile_inline
def _apply_emissions(
    emissions: Floats, offset: int, constraint: int, weights: CrfWeights, lattice: _Lattice, time: int
) -> tuple[np.float32, np.float32]:
    """Complete the lattice's row `time`. Return the best Viterbi score and the sum of alpha."""
    width = 2 * _get_half_width(weights)
    max_emissions = max_scores = fill_vector(-np.inf)
    for column in range(0, width, LANES):
        emission = load(emissions, offset, column) + load(weights.penalties, constraint, column)
        score = load(lattice.viterbi_scores, time, column) + emission
        # An unreachable label gets no potential, or its message floor could outgrow a forced word's only legal path.
        emission = minimum(emission, score + 1e30)
        store(lattice.potentials, time, column, emission)
        store(lattice.viterbi_scores, time, column, score)
        max_emissions, max_scores = maximum(max_emissions, emission), maximum(max_scores, score)
    max_emission, sums = reduce_max(max_emissions), fill_vector(0)
    for column in range(0, width, LANES):
        potential = exp(load(lattice.potentials, time, column) - max_emission)
        alpha = potential * load(lattice.forward_messages, time, column)
        store(lattice.potentials, time, column, potential)
        store(lattice.alpha, 0, column, alpha)
        sums = sums + alpha
    return reduce_max(max_scores), reduce_sum(sums)


@compile_inline
def _advance_viterbi_scores(weights: CrfWeights, scores: Floats, time: int, best_score: np.float32) -> None:
    """Start the row `time + 1`. Only a few candidates can be the best predecessor of a B."""
    transitions, half = weights.forward_transitions, _get_half_width(weights)
    best_label = _find_label(weights, scores, time, best_score)
    for column in range(0, half, LANES):
        from_b = load(scores, time, column) + load(transitions, 2 * half, column)
        from_i = load(scores, time, half + column) + load(transitions, 2 * half + 1, column)
        store(scores, time + 1, half + column, maximum(from_b, from_i) - best_score)
    for column in range(0, half, TAG_BLOCK):
        low = high = fill_vector(-np.inf)
        for first_label in range(0, 2 * half, TAG_BLOCK):
            candidates = _select_candidates(weights, scores, time, first_label, best_label)
            while candidates:
                label = first_label + trailing_zeros(candidates)
                candidates &= candidates - 1
                score = load_scalar(scores, time, label)
                low = maximum(low, load(transitions, label, column) + score)
                high = maximum(high, load(transitions, label, column + LANES) + score)
        store(scores, time + 1, column, low - best_score)
        store(scores, time + 1, column + LANES, high - best_score)


@compile_inline
def _select_candidates(weights: CrfWeights, scores: Floats, time: int, first_label: int, best_label: int) -> int:
    """Return a bit mask of the labels in the block at `first_label` that trail `best_label` within their margin."""
    best_score, mask = load_scalar(scores, time, best_label), 0
    for lane in range(0, TAG_BLOCK, LANES):
        bounds = load(scores, time, first_label + lane) + load(weights.pruning_margins, best_label, first_label + lane)
        mask |= select_lanes(bounds, best_score) << lane
    return mask


@compile_inline
def _find_label(weights: CrfWeights, scores: Floats, time: int, best_score: np.float32) -> int:
    """Return the first label that has `best_score`."""
    label = 0
    for column in range(2 * _get_half_width(weights) - LANES, -1, -LANES):
        lanes = select_lanes(load(scores, time, column), best_score)
        label = column + trailing_zeros(lanes) if lanes else label
    return label


@compile_inline
def _advance_forward_messages(weights: CrfWeights, lattice: _Lattice, time: int, scale: np.float32) -> None:
    factors, alpha, messages = weights.forward_weights, lattice.alpha, lattice.forward_messages
    half = _get_half_width(weights)
    _sum_over_tags(weights, factors, alpha, half, messages, time + 1)
    for column in range(0, half, LANES):
        into_b = load(messages, time + 1, column) + load(messages, time + 1, half + column)
        into_i = load(alpha, 0, column) * load(factors, 2 * half, column)
        into_i = into_i + load(alpha, 0, half + column) * load(factors, 2 * half + 1, column)
        store(messages, time + 1, column, into_b * scale + _MESSAGE_FLOOR)
        store(messages, time + 1, half + column, into_i * scale + _MESSAGE_FLOOR)


@compile_inline
def _sum_over_tags(
    weights: CrfWeights, matrix: Floats, vector: Floats, second_offset: int, sums: Floats, row: int
) -> None:
    """Write two vector-matrix products to the halves of `sums[row]`, one for each half of the rows of `matrix`.

    The first takes `vector` from its start, and the second from `second_offset`.
    """
    half = _get_half_width(weights)
    for column in range(0, half, TAG_BLOCK):
        first_low = first_high = second_low = second_high = fill_vector(0)
        for tag in range(len(weights.low_confidence_tags)):
            first, second = load_scalar(vector, 0, tag), load_scalar(vector, 0, second_offset + tag)
            first_low = first_low + load(matrix, tag, column) * first
            first_high = first_high + load(matrix, tag, column + LANES) * first
            second_low = second_low + load(matrix, half + tag, column) * second
            second_high = second_high + load(matrix, half + tag, column + LANES) * second
        store(sums, row, column, first_low)
        store(sums, row, column + LANES, first_high)
        store(sums, row, half + column, second_low)
        store(sums, row, half + column + LANES, second_high)


@compile_subroutine
def _run_backward_pass(
    start: int,
    length: int,
    weights: CrfWeights,
    lattice: _Lattice,
    state: _BackwardState,
    labels: Integers,
    word_scores: Floats,
    character_scores: Floats,
) -> None:
    """Write the best labels of one text, the word score at each B, and the character scores."""
    half = _get_half_width(weights)
    for column in range(0, 2 * half, LANES):
        store(state.messages, 0, column, 1)
        store(state.closing_messages, 0, column, 1)
    label, is_word_end, word_score = intp(2 * half), True, np.float32(1)
    for time in range(length - 1, -1, -1):
        offset = start + time
        label = labels[offset] = _find_best_predecessor(weights, lattice.viterbi_scores, time, label)
        beta_sum, begin_mass, total_mass = _compute_beta(weights, lattice, time, state)
        character_scores[offset, BOUNDARY] = begin_mass / total_mass
        if character_scores.shape[1] > 1:
            for tag in range(_NAME_TAG_COUNT):
                mass = _get_mass(lattice, time, state, tag) + _get_mass(lattice, time, state, half + tag)
                character_scores[offset, _NAME_COLUMN + tag] = mass / total_mass

        # P(word) = P(its B) * P(each I | the previous label) * P(any B | its last label)
        closing_probability = load_scalar(state.closing_messages, 0, label) / load_scalar(state.messages, 0, label)
        word_score *= closing_probability if is_word_end else np.float32(1) - closing_probability
        is_word_end = label < half
        if is_word_end:
            word_scores[offset] = word_score * (_get_mass(lattice, time, state, label) / total_mass)
            word_score = np.float32(1)
        _advance_backward_messages(weights, state, np.float32(1) / beta_sum)


@compile_inline
def _find_best_predecessor(weights: CrfWeights, scores: Floats, time: int, next_label: int) -> int:
    max_scores = fill_vector(-np.inf)
    for column in range(0, 2 * _get_half_width(weights), LANES):
        score = load(scores, time, column) + load(weights.backward_transitions, next_label, column)
        store(scores, time, column, score)
        max_scores = maximum(max_scores, score)
    return _find_label(weights, scores, time, reduce_max(max_scores))


@compile_inline
def _compute_beta(
    weights: CrfWeights, lattice: _Lattice, time: int, state: _BackwardState
) -> tuple[np.float32, np.float32, np.float32]:
    """Write `state.beta`. Return its sum, and the mass of the B labels and of all labels."""
    half = _get_half_width(weights)
    sums = begin_mass = inside_mass = fill_vector(0)
    for column in range(0, half, LANES):
        begin_beta = load(lattice.potentials, time, column) * load(state.messages, 0, column)
        inside_beta = load(lattice.potentials, time, half + column) * load(state.messages, 0, half + column)
        store(state.beta, 0, column, begin_beta)
        store(state.beta, 0, half + column, inside_beta)
        sums = sums + begin_beta + inside_beta
        begin_mass = begin_mass + begin_beta * load(lattice.forward_messages, time, column)
        inside_mass = inside_mass + inside_beta * load(lattice.forward_messages, time, half + column)
    return reduce_sum(sums), reduce_sum(begin_mass), reduce_sum(begin_mass + inside_mass)


@compile_inline
def _get_mass(lattice: _Lattice, time: int, state: _BackwardState, label: int) -> np.float32:
    """Return the unnormalized marginal probability of `label`."""
    return load_scalar(state.beta, 0, label) * load_scalar(lattice.forward_messages, time, label)


@compile_inline
def _advance_backward_messages(weights: CrfWeights, state: _BackwardState, scale: np.float32) -> None:
    """Replace the messages with those of the previous time step."""
    half = _get_half_width(weights)
    _sum_over_tags(weights, weights.backward_weights, state.beta, intp(0), state.closing_messages, intp(0))
    for column in range(0, half, LANES):
        after_b = load(state.closing_messages, 0, column) * scale + _MESSAGE_FLOOR
        after_i = load(state.closing_messages, 0, half + column) * scale + _MESSAGE_FLOOR
        store(state.closing_messages, 0, column, after_b)
        store(state.closing_messages, 0, half + column, after_i)
        inside_beta = load(state.beta, 0, half + column) * scale
        after_b = after_b + inside_beta * load(weights.forward_weights, 2 * half, column)
        after_i = after_i + inside_beta * load(weights.forward_weights, 2 * half + 1, column)
        store(state.messages, 0, column, after_b)
        store(state.messages, 0, half + column, after_i)


@compile_allocating_subroutine
def _collect_words(
    weights: CrfWeights, labels: Integers, word_scores: Floats
) -> tuple[list[int], list[int], list[np.float32]]:
    """Return lists, since Python would convert arrays to them, which takes longer."""
    half, end, index = _get_half_width(weights), len(labels), 0
    for label in labels:
        index += label < half
    end_offsets, tags, scores = [0] * index, [0] * index, [np.float32(0)] * index
    for offset in range(len(labels) - 1, -1, -1):
        tag, score = labels[offset], word_scores[offset]
        if tag < half:
            index -= 1
            end_offsets[index], scores[index] = end, min(score, np.float32(1))
            tags[index] = tag if score >= weights.confidence_threshold else weights.low_confidence_tags[tag]
            end = offset
    return end_offsets, tags, scores

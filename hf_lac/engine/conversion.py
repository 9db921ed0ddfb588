"""Conversion of a saved model to the arrays that the kernels take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..analysis.constraints import build_label_penalties
from ..core.model_format import BIGRAM_SCALE
from ..core.tags import IMPORTANCE_LEVEL_COUNT, build_transition_mask, get_low_confidence_labels, parse_id2label
from .compilation import Bytes, Floats, Integers
from .crf_kernel import TAG_BLOCK, CrfWeights
from .gru_kernel import GruWeights
from .packing import INPUT_SCALE, allocate_aligned, copy_aligned, pack_matrix
from .simd import LANES
from .weights import BIGRAM_TABLE_NAME, SavedModel


def build_gru_weights(saved: SavedModel) -> GruWeights:
    """Units are padded to whole vectors. The state of a padded unit stays 0."""
    config, tensors, row_of_code_point = saved
    size, embedding = config["hidden_size"], tensors["encoder.embedding.weight"]
    gate_scales = np.repeat(np.array([0.5, 0.5, 1], np.float32), _round_up(size, LANES))

    def get_layers(name: str, *padded_axes: int) -> list[Floats]:
        layers = range(config["num_hidden_layers"])
        return [_pad_blocks(tensors[f"encoder.layers.{layer}.{name}"], size, *padded_axes) for layer in layers]

    first_weights, *later_weights = (weights * gate_scales for weights in get_layers("input_weight", 2))
    first_biases, *later_biases = (biases * gate_scales for biases in get_layers("bias", 1))
    character_weights, bigram_weights = np.split(first_weights, [embedding.shape[1]], axis=1)
    bigram_table = np.zeros((1, 0), np.int8)
    if config["bigram_buckets"]:
        bigram_table = _pad_blocks(tensors[BIGRAM_TABLE_NAME], config["bigram_size"], 1)
        bigram_weights = _pad_blocks(bigram_weights, config["bigram_size"], 1) * (INPUT_SCALE / BIGRAM_SCALE)
    return GruWeights(
        row_of_code_point,
        *_project_characters(embedding, character_weights, first_biases),
        bigram_table=copy_aligned(bigram_table),
        bigram_matrices=_pack_layers([bigram_weights]),
        input_matrices=_pack_layers([_pad_blocks(weights, size, 1) for weights in later_weights], later_biases),
        gate_matrices=_pack_layers([weights * np.float32(0.5) for weights in get_layers("gate_weight", 1, 2)]),
        candidate_matrices=_pack_layers(get_layers("candidate_weight", 1, 2)),
        output_matrix=_pack_heads(saved),
        uses_precise_tanh=config["format_version"] == 1,  # part of that format: another would flip near ties
    )


def build_crf_weights(saved: SavedModel) -> CrfWeights:
    tags = parse_id2label(saved.config["id2label"])
    labels = np.arange(2 * len(tags))
    transitions = np.where(build_transition_mask(labels), saved.tensors["head.transitions"], -np.inf)
    transposed = _reorder_labels(_reorder_labels(transitions).T)
    half = len(transposed) // 2
    forward = np.vstack([transposed[:half].T, transposed[half:, :half].diagonal(), transposed[half:, half:].diagonal()])
    backward = np.vstack([transposed, np.zeros_like(transposed[0])])
    into_begin = transitions[:, ::2]
    margins = np.stack([(into_begin - row).max(1) for row in into_begin])
    return CrfWeights(
        penalties=copy_aligned(_reorder_labels(build_label_penalties(tags))),
        forward_transitions=copy_aligned(forward),
        forward_weights=copy_aligned(np.exp(forward)),
        backward_transitions=copy_aligned(backward),
        backward_weights=copy_aligned(np.exp(np.vstack(np.hsplit(transposed[:half], 2)))),
        pruning_margins=copy_aligned(_reorder_labels(_reorder_labels(margins.T).T)),
        low_confidence_tags=get_low_confidence_labels(labels[::2]) // 2,
        confidence_threshold=float(saved.config["confidence_threshold"]),
        vector_columns=tuple(range(0, half, LANES)),
    )


def get_label_columns(label_count: int) -> Integers:
    """Return each label's column in the emissions: all B labels and then all I labels, each half padded."""
    tags, is_inside = np.divmod(np.arange(label_count), 2)
    return tags + is_inside * _round_up(label_count // 2, TAG_BLOCK)


def get_auxiliary_columns(label_count: int) -> Integers:
    """Return the columns of the auxiliary heads: the first that no label uses. They may lie beyond the CRF's."""
    is_unused = np.ones(2 * _round_up(label_count // 2, TAG_BLOCK) + LANES, bool)
    is_unused[get_label_columns(label_count)] = False
    return np.flatnonzero(is_unused)[: 1 + IMPORTANCE_LEVEL_COUNT]


def _pack_heads(saved: SavedModel) -> Bytes:
    label_count = len(saved.tensors["head.bias"])
    names, columns = ["head"], get_label_columns(label_count)
    if saved.config["auxiliary_heads"]:
        names += ["fine_head", "importance_head"]
        columns = np.append(columns, get_auxiliary_columns(label_count))
    weight, bias = (np.concatenate([saved.tensors[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
    weight = _pad_blocks(weight, saved.config["hidden_size"], 1).T
    return copy_aligned(pack_matrix(_scatter_columns(weight, columns, 0), _scatter_columns(bias, columns, 0)))


def _pack_layers(weights: list[Floats], biases: list[Floats] | None = None) -> Bytes:
    """Stack the packed matrices of each layer's two directions."""
    matrices = [
        pack_matrix(layer_weights[direction], biases[layer][direction] if biases else 0)
        for layer, layer_weights in enumerate(weights)
        for direction in range(2)
    ]
    return copy_aligned(np.stack(matrices)) if matrices else np.zeros((0, 0, 0), np.uint8)


def _project_characters(embedding: Floats, weights: Floats, biases: Floats) -> tuple[NDArray[np.int16], np.float32]:
    """Return the first layer's input projection of every embedding row, quantized, and its scale."""
    bound = np.linalg.norm(embedding, axis=1).max() * np.linalg.norm(weights, axis=1).max() + abs(biases).max()
    scale = float(bound) / 32000 or 1.0
    table = allocate_aligned((2, len(embedding), biases.shape[1]), np.int16)
    for start in range(0, len(embedding), 256):  # in blocks, to limit peak memory
        rows = slice(start, start + 256)
        table[:, rows] = np.rint((embedding[rows] @ weights + biases[:, None]) / scale)
    return table, np.float32(scale)


def _reorder_labels(scores: Floats) -> Floats:
    return _scatter_columns(scores, get_label_columns(scores.shape[-1]), -np.inf)


def _scatter_columns(array: Floats, columns: Integers, padding: float) -> Floats:
    result = np.full((*array.shape[:-1], _round_up(int(columns.max()) + 1, TAG_BLOCK)), padding, np.float32)
    result[..., columns] = array
    return result


def _pad_blocks(array: NDArray[Any], block_size: int, *axes: int) -> NDArray[Any]:
    """Along each of `axes`, pad every block of `block_size` elements with zeros to whole vectors."""
    if block_size % LANES == 0:
        return array
    for axis in axes:
        widths = [(0, -block_size % LANES if index == axis else 0) for index in range(array.ndim)]
        blocks = np.split(array, array.shape[axis] // block_size, axis)
        array = np.concatenate([np.pad(block, widths) for block in blocks], axis)
    return array


def _round_up(count: int, multiple: int) -> int:
    return count + -count % multiple

"""Reading and validating a model directory."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
from numpy.typing import NDArray

from ..core.characters import build_id_table
from ..core.model_directory import read_config
from ..core.model_format import check_format
from ..core.tags import IMPORTANCE_LEVEL_COUNT, parse_id2label

_FORMAT_1_CONFIG = {"bigram_buckets": 0, "auxiliary_heads": False}
_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I8": "i1"}
BIGRAM_TABLE_NAME = "encoder.bigram_embedding.weight"


class SavedModel(NamedTuple):
    config: dict[str, Any]
    tensors: dict[str, NDArray[Any]]  # float32, except for the bigram table
    row_of_code_point: NDArray[np.int32]


def read_model(directory: Path) -> SavedModel:
    try:
        config = _FORMAT_1_CONFIG | read_config(directory)
        if config.get("model_type") != "lac":
            raise ValueError(f"model_type is {config.get('model_type')!r}, and the engine runs only 'lac'")
        check_format(config["format_version"])
        entries = safetensors.deserialize((directory / "model.safetensors").read_bytes())
        tensors = {name: _convert_tensor(**entry) for name, entry in entries}
        token_ids = build_id_table(_read_vocabulary(directory / "tokenizer.json"))
        saved = SavedModel(config, tensors, tensors.pop("row_of_id")[token_ids].astype(np.int32))
        _validate_model(saved)
    except KeyError as error:
        raise ValueError(f"cannot load the model in {directory}: {error} is missing") from None
    except (ValueError, TypeError, IndexError, AttributeError, RecursionError, safetensors.SafetensorError) as error:
        raise ValueError(f"cannot load the model in {directory}: {error}") from None
    return saved


def _read_vocabulary(path: Path) -> dict[str, int]:
    tokenizer = json.loads(path.read_bytes())
    return tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}


def _convert_tensor(dtype: str, shape: list[int], data: bytearray) -> NDArray[Any]:
    """Convert every floating-point type to float32."""
    if dtype == "BF16":  # NumPy lacks it; it is the upper half of a float32
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    if dtype not in _DTYPES:
        raise ValueError(f"model.safetensors has the unsupported dtype {dtype}")
    tensor = np.frombuffer(data, _DTYPES[dtype]).reshape(shape)
    return tensor.astype(np.float32, copy=False) if tensor.dtype.kind == "f" else tensor


def _validate_model(saved: SavedModel) -> None:
    """The kernels check no bounds."""
    config, tensors, rows = saved
    for name in ("hidden_size", "num_hidden_layers", "embedding_size"):
        if not (isinstance(config[name], int) and config[name] > 0):
            raise ValueError(f"{name} must be a positive integer, not {config[name]!r}")
    if not isinstance(config["confidence_threshold"], int | float):
        raise ValueError(f"confidence_threshold must be a number, not {config['confidence_threshold']!r}")
    for name, shape in _iterate_tensor_shapes(config):
        tensor, dtype = tensors[name], np.dtype(np.int8 if name == BIGRAM_TABLE_NAME else np.float32)
        if (tensor.dtype, tensor.shape) != (dtype, shape):
            raise ValueError(f"{name} must be {dtype} of shape {shape}, not {tensor.dtype} of shape {tensor.shape}")
        if dtype.kind == "f" and not np.isfinite(tensor).all():
            raise ValueError(f"{name} has values that are not finite")
    if rows.ndim != 1 or not 0 <= rows.min() <= rows.max() < config["embedding_rows"]:
        raise ValueError(f"row_of_id must be a vector of indices below embedding_rows={config['embedding_rows']}")


def _iterate_tensor_shapes(config: dict[str, Any]) -> Iterator[tuple[str, tuple[int, ...]]]:
    size, input_size = config["hidden_size"], config["embedding_size"]
    yield "encoder.embedding.weight", (config["embedding_rows"], input_size)
    if config["bigram_buckets"]:
        yield BIGRAM_TABLE_NAME, (config["bigram_buckets"], config["bigram_size"])
        input_size += 2 * config["bigram_size"]
    for layer in range(config["num_hidden_layers"]):
        yield f"encoder.layers.{layer}.input_weight", (2, 2 * size if layer else input_size, 3 * size)
        yield f"encoder.layers.{layer}.gate_weight", (2, size, 2 * size)
        yield f"encoder.layers.{layer}.candidate_weight", (2, size, size)
        yield f"encoder.layers.{layer}.bias", (2, 3 * size)
    label_count = 2 * len(parse_id2label(config["id2label"]))
    yield "head.transitions", (label_count, label_count)
    output_sizes = {"head": label_count}
    if config["auxiliary_heads"]:
        output_sizes |= {"fine_head": 1, "importance_head": IMPORTANCE_LEVEL_COUNT}
    for name, output_size in output_sizes.items():
        yield f"{name}.weight", (output_size, 2 * size)
        yield f"{name}.bias", (output_size,)

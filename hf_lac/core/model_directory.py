"""Locating a model directory, reading its config and identifying its contents."""

import hashlib
import json
from pathlib import Path
from typing import Any

from .files import StrPath

BUNDLED_MODEL_DIRECTORY = Path(__file__).parent.parent / "pretrained"
MODEL_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def find_model(model_path: StrPath | None, revision: str | None = None) -> Path:
    """Return the directory of a local model, of a Hub repository at `revision`, or for None of the bundled model."""
    if model_path is not None and not Path(model_path).is_dir():
        directory = _download_model(str(model_path), revision)
    elif revision is not None:
        raise ValueError(f"revision={revision!r} needs a Hub id, but model_path={model_path!r} is a local model")
    else:
        directory = BUNDLED_MODEL_DIRECTORY if model_path is None else Path(model_path)
    if missing_names := [name for name in MODEL_FILES if not (directory / name).is_file()]:
        raise FileNotFoundError(f"{model_path} is not an hf-lac model: it has no {', '.join(missing_names)}")
    return directory


def read_config(directory: StrPath) -> dict[str, Any]:
    """Return the contents of config.json. Raise a ValueError that names the file unless it is a JSON object."""
    path = Path(directory, "config.json")
    try:
        config = json.loads(path.read_bytes())
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply to be a model config") from None
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(config, dict):
        raise ValueError(f"{path} must contain a JSON object, not {type(config).__name__}")
    return config


def compute_weights_digest(directory: StrPath) -> str:
    """Return a hexadecimal SHA-256 digest of the contents of MODEL_FILES. Other files and the path do not affect it."""
    digest = hashlib.sha256()
    for name in MODEL_FILES:
        with Path(directory, name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _download_model(repo_id: str, revision: str | None) -> Path:
    """Download only the data files, never the repository's code."""
    from huggingface_hub import errors, snapshot_download  # slow to import, and seldom needed

    try:
        return Path(snapshot_download(repo_id, revision=revision, allow_patterns=MODEL_FILES))
    except (errors.HFValidationError, errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        message = f"model_path={repo_id!r} is not a directory, and the Hub download failed: {error}"
        raise FileNotFoundError(message) from None

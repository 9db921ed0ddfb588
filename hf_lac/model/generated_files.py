"""Updating the files that hf-lac generated in a directory, and no file of the user's.

A manifest records the digest of each generated file, so a file that the user has edited counts as the user's.
"""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..core.model_directory import MODEL_FILES
from .remote_code import find_remote_code

MANIFEST_FILE = "generated_files.json"
# The model loads without these, so the user's version is kept. Any other conflict is an error.
_CUSTOMIZABLE_FILES = {"README.md", "LICENSE", "requirements.txt", "handler.py", "app.py"}
# hf-lac 0.2 and `save_pretrained` write no manifest. Their files match these globs and content patterns.
_SIGNATURES = {
    "README.md": rb"made with hf-lac after the method",
    "handler.py": rb'\A"""The handler for Hugging Face Inference Endpoints\. It runs the engine',
    "requirements.txt": rb"\Anumba>=0\.61\s+numpy>=2\.0\s+regex>=2024\.11\s+safetensors>=0\.4\s*\Z",
    "model.onnx": rb"(?s)id_of_point.*I-xc",
    "runtime/hf_lac/**/*.py": rb"",
}


class Update(NamedTuple):
    """Relative POSIX paths."""

    written: list[str]
    deleted: list[str]
    kept: list[str]  # the user's versions of files that would have been written


def find_generated_files(directory: Path) -> set[str]:
    """Return the relative paths of the files in a model's `directory` that may be replaced or deleted."""
    names = {name for name in [*MODEL_FILES, MANIFEST_FILE] if (directory / name).is_file()}
    if MANIFEST_FILE in names:
        digests = _read_manifest(directory / MANIFEST_FILE)
        return names | {name for name in list_files(directory) if _has_digest(directory / name, digests.get(name))}
    paths = find_remote_code(directory)
    for glob, signature in _SIGNATURES.items():
        paths |= {path for path in directory.glob(glob) if re.search(signature, path.read_bytes())}
    return names | {path.relative_to(directory).as_posix() for path in paths if path.is_relative_to(directory)}


def plan_update(directory: Path, names: Iterable[str], generated_names: set[str]) -> Update:
    """Decide how `names` replace `generated_names` in `directory`. Raise FileExistsError if a user's file conflicts."""
    new_names = {*names, MANIFEST_FILE}
    user_names = {name for name in new_names - generated_names if (directory / name).exists()}
    if conflicts := sorted(user_names - _CUSTOMIZABLE_FILES):
        raise FileExistsError(
            f"refusing to overwrite {', '.join(conflicts)}, which hf-lac did not generate or which was edited since: "
            "move it away, or choose another destination"
        )
    return Update(sorted(new_names - user_names), sorted(generated_names - new_names), sorted(user_names))


def write_manifest(directory: Path, names: Iterable[str]) -> None:
    digests = {name: _compute_digest(directory / name) for name in names if name not in [*MODEL_FILES, MANIFEST_FILE]}
    (directory / MANIFEST_FILE).write_text(json.dumps(digests, indent=2) + "\n", encoding="utf-8")


@contextmanager
def create_staging_directory(output_directory: Path) -> Iterator[Path]:
    """Yield a temporary directory on the file system of `output_directory`. A failure leaves no new directory."""
    new_directories = [path for path in [output_directory, *output_directory.parents] if not path.exists()]
    output_directory.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".staging-", dir=output_directory) as staging_directory:
            yield Path(staging_directory)
    finally:
        _remove_empty_directories(new_directories)


def move_staged_files(staging_directory: Path, output_directory: Path) -> Update:
    """Replace the generated files of `output_directory` with the staged ones. Only renames can alter it."""
    update = plan_update(output_directory, list_files(staging_directory), find_generated_files(output_directory))
    write_manifest(staging_directory, update.written)
    for name in update.written:
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
    for name in update.deleted:
        (output_directory / name).unlink()
    for name in update.written:
        with suppress(FileNotFoundError):  # a file that the user made private stays so
            shutil.copymode(output_directory / name, staging_directory / name)
        (staging_directory / name).replace(output_directory / name)
    _remove_empty_directories(
        output_directory / parent for name in update.deleted for parent in Path(name).parents[:-1]
    )
    return update


def list_files(directory: Path) -> list[str]:
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def _read_manifest(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _has_digest(path: Path, digest: str | None) -> bool:
    return digest is not None and _compute_digest(path) == digest


def _compute_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _remove_empty_directories(directories: Iterable[Path]) -> None:
    for directory in directories:
        with suppress(OSError):
            directory.rmdir()

"""Writing a complete model directory: weights, config, tokenizer and the code that loads them."""

import shutil
from pathlib import Path

from ..core.files import StrPath
from ..core.model_directory import BUNDLED_MODEL_DIRECTORY, read_config
from .generated_files import create_staging_directory, find_generated_files, move_staged_files, plan_update
from .modeling_lac import LacModel
from .remote_code import build_remote_code
from .tokenization_lac import LacTokenizer


def save_model(model: LacModel, tokenizer: LacTokenizer, output_directory: StrPath) -> list[Path]:
    """Save the model, delete what was generated for an earlier one, and return the files written.

    The user's own files are never changed, and a failure leaves `output_directory` as it was.
    """
    output_directory = Path(output_directory)
    validate_output_directory(output_directory)
    with create_staging_directory(output_directory) as staging_directory:
        write_model_files(model, tokenizer, staging_directory)
        return [output_directory / name for name in move_staged_files(staging_directory, output_directory).written]


def validate_output_directory(output_directory: StrPath) -> None:
    """Raise FileExistsError unless `output_directory` is new, has only hidden entries, or holds an hf-lac model."""
    directory = Path(output_directory)
    if directory.resolve() == BUNDLED_MODEL_DIRECTORY.resolve():
        raise FileExistsError(f"{directory} holds the bundled model: choose another output directory")
    nearest_path = next(path for path in [directory, *directory.absolute().parents] if path.exists())
    if not nearest_path.is_dir():
        raise FileExistsError(f"{nearest_path} is a file, not a directory")
    if any(directory.glob("[!.]*")):
        if not is_model_directory(directory):
            raise FileExistsError(
                f"{directory} is not empty and holds no hf-lac model: choose another output directory"
            )
        plan_update(directory, build_remote_code(), find_generated_files(directory))


def is_model_directory(directory: Path) -> bool:
    try:
        return read_config(directory).get("model_type") in ("lac", "lac-teacher")
    except (FileNotFoundError, ValueError):
        return False


def write_model_files(model: LacModel, tokenizer: LacTokenizer, empty_directory: Path) -> None:
    try:
        model.save_pretrained(empty_directory)
        tokenizer.save_pretrained(empty_directory)
    except Exception as error:
        if "(os error" in str(error):  # safetensors and tokenizers report Rust's I/O errors as plain exceptions
            raise OSError(f"cannot write the model: {error}") from None
        raise
    shutil.copymode(empty_directory / "config.json", empty_directory / "model.safetensors")  # it ignores the umask

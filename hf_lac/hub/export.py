"""The directories that go to the Hub: a model repository, and a Space."""

import logging
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..core.files import StrPath
from ..core.model_directory import MODEL_FILES, find_model
from ..model.generated_files import Update, create_staging_directory, move_staged_files
from ..model.modeling_lac import LacModel
from ..model.saving import validate_output_directory, write_model_files
from ..model.tokenization_lac import LacTokenizer
from .card import compute_tensor_digest, render_card, render_space_card

ONNX_FILE = "model.onnx"
SPACE_MODEL_DIRECTORY = "hf_lac/pretrained"
SPACE_PATTERNS = ["app*.*", "tags.md", "requirements.txt"]

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent
_RUNTIME_PATTERNS = ["__init__.py", "analyzer.py", "core/**/*", "analysis/**/*", "engine/**/*"]


def export_model(
    model_path: StrPath | None,
    output_directory: Path,
    card_directory: Path,
    *,
    repo_id: str = "your-name/hf-lac",
    test_files: Sequence[StrPath] = (),
    onnx: bool = False,
) -> None:
    """Write weights, code, card, licence and endpoint handler. A failure leaves `output_directory` as it was."""
    model_directory = find_model(model_path)
    validate_output_directory(output_directory)
    # An earlier export is only a copy, but weights that training saved may exist nowhere else.
    is_replaceable = model_path is not None and (output_directory / "runtime/hf_lac").is_dir()
    if not is_replaceable and has_other_weights(output_directory, model_directory):
        raise FileExistsError(
            f"{output_directory} holds another model, which this export would replace: "
            f"pass --model {output_directory} to export that one, or choose another output directory"
        )
    card = render_card(model_directory, card_directory, repo_id, test_files)  # refuses a teacher or a damaged model
    model, tokenizer = LacModel.from_pretrained(model_directory), LacTokenizer.from_pretrained(model_directory)
    with create_staging_directory(output_directory) as staging_directory:
        write_model_files(model, tokenizer, staging_directory)
        (staging_directory / "README.md").write_text(card, encoding="utf-8")
        _copy_files(card_directory, ["handler.py", "requirements.txt", "../LICENSE"], staging_directory)
        _copy_package(staging_directory / "runtime/hf_lac")
        if onnx:
            from .onnx_export import export_onnx

            export_onnx(model, tokenizer, staging_directory / ONNX_FILE)
        log_kept_files(move_staged_files(staging_directory, output_directory))


def export_space(model_path: StrPath | None, empty_directory: Path, card_directory: Path) -> None:
    """Write the demo, with a copy of the package that has this model as its bundled one."""
    model_directory = find_model(model_path)
    _copy_package(empty_directory / "hf_lac")
    _copy_files(model_directory, MODEL_FILES, empty_directory / SPACE_MODEL_DIRECTORY)
    names = [path.name for pattern in SPACE_PATTERNS for path in card_directory.glob(pattern)]
    _copy_files(card_directory, [*names, "../LICENSE"], empty_directory)
    (empty_directory / "README.md").write_text(render_space_card(model_directory, card_directory), encoding="utf-8")


def has_other_weights(directory: Path, model_directory: Path) -> bool:
    has_weights = (directory / "model.safetensors").is_file()
    return has_weights and compute_tensor_digest(directory) != compute_tensor_digest(model_directory)


def log_kept_files(update: Update) -> None:
    for name in update.kept:
        logging.getLogger(__name__).warning("Kept your own %s. Delete it to get the generated one.", name)


def _copy_package(target_directory: Path) -> None:
    """Hosts install nothing from a checkout, so what `LAC` imports is copied, with its data files."""
    for pattern in _RUNTIME_PATTERNS:
        for path in _PACKAGE_DIRECTORY.glob(pattern):
            if path.is_file() and "__pycache__" not in path.parts:
                _copy_files(path.parent, [path.name], target_directory / path.parent.relative_to(_PACKAGE_DIRECTORY))


def _copy_files(source_directory: Path, names: Iterable[str], target_directory: Path) -> None:
    target_directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copyfile(source_directory / name, target_directory / Path(name).name)

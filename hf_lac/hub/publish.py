"""Export, check, and upload in one commit."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..core.files import StrPath
from ..core.model_directory import BUNDLED_MODEL_DIRECTORY, MODEL_FILES
from ..model.generated_files import MANIFEST_FILE, find_generated_files, list_files, plan_update, write_manifest
from ..model.saving import is_model_directory
from .checks import check_model, check_space
from .export import (
    ONNX_FILE,
    SPACE_MODEL_DIRECTORY,
    SPACE_PATTERNS,
    export_model,
    export_space,
    has_other_weights,
    log_kept_files,
)
from .repository import PublishError, Repository

# All paths that any version of hf-lac may have written.
_SHARED_PATTERNS = [MANIFEST_FILE, "README.md", "LICENSE", "requirements.txt"]
_MODEL_MIRROR_PATTERNS = [*_SHARED_PATTERNS, *MODEL_FILES, ONNX_FILE, "*.py", "runtime/hf_lac/*"]
_SPACE_MIRROR_PATTERNS = [*_SHARED_PATTERNS, *SPACE_PATTERNS, "hf_lac/*"]


def publish_model(
    repo_id: str,
    model_path: StrPath | None,
    card_directory: Path,
    *,
    public: bool = False,
    space: bool = False,
    onnx: bool = False,
    test_files: Sequence[StrPath] = (),
) -> str:
    """Return the commit's URL. An existing repository keeps its visibility and its owner's files."""
    repository = Repository(repo_id, "space" if space else "model")
    _validate_visibility(repository, public)
    with tempfile.TemporaryDirectory() as mirror_name, tempfile.TemporaryDirectory() as export_name:
        mirror_directory, export_directory = Path(mirror_name), Path(export_name)
        _download_mirror(repository, mirror_directory, space, is_model_explicit=model_path is not None)
        if space:
            export_space(model_path, export_directory, card_directory)
        else:
            export_model(
                model_path, export_directory, card_directory, repo_id=repository.id, test_files=test_files, onnx=onnx
            )
        generated_names = find_generated_files(mirror_directory)
        if space and not repository.is_empty and MANIFEST_FILE not in repository.file_names:  # from hf-lac 0.2
            generated_names |= {name for name in repository.file_names if name.startswith("hf_lac/")}
            generated_names |= {"app.py", "README.md"} & repository.file_names
        update = plan_update(mirror_directory, list_files(export_directory), generated_names)
        (check_space if space else check_model)(export_directory, model_path)
        write_manifest(export_directory, update.written)
        log_kept_files(update)
        return repository.commit_update(update, export_directory, public)


def _validate_visibility(repository: Repository, public: bool) -> None:
    if repository.info and repository.info.private and public:
        raise PublishError(
            f"{repository.id} is private, and --public never changes an existing repository's visibility: "
            "omit it, or first make the repository public in its settings"
        )
    if repository.info and not repository.info.private and not public:
        raise PublishError(f"{repository.id} exists and is public: pass --public to publish there")


def _download_mirror(repository: Repository, mirror_directory: Path, space: bool, is_model_explicit: bool) -> None:
    """Download the files that a commit might replace or delete, and raise PublishError if the model may not be."""
    model_prefix = f"{SPACE_MODEL_DIRECTORY}/" if space else ""
    repository.download_files([f"{model_prefix}config.json"], mirror_directory)
    if not repository.is_empty and not is_model_directory(mirror_directory / model_prefix):
        raise PublishError(f"{repository.id} is not empty and holds no hf-lac model: choose another repository")
    repository.download_files(_SPACE_MIRROR_PATTERNS if space else _MODEL_MIRROR_PATTERNS, mirror_directory)
    if not is_model_explicit and has_other_weights(mirror_directory / model_prefix, BUNDLED_MODEL_DIRECTORY):
        raise PublishError(
            f"{repository.id} holds a model other than the bundled one: "
            f"name its replacement with --model (the bundled model is in {BUNDLED_MODEL_DIRECTORY})"
        )

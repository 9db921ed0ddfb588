"""A run's state on disk."""

import pickle
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from ..core.files import InputError, write_atomically
from ..core.model_directory import compute_weights_digest
from ..core.model_format import FORMAT_VERSION, check_format
from .data import TrainingCorpus
from .models import find_start_directory
from .recipe import Recipe

_FILE_NAME = "checkpoint.pt"
# These may change when a run resumes: they decide when it ends, not what a step computes.
_ADJUSTABLE = {"steps", "epochs", "min_steps", "decay_share", "patience", "evaluate_every", "checkpoint_every"}


@dataclass
class Progress:
    step: int = 0
    round: int = 0
    batch: int = 0  # within the round
    characters: int = 0
    best_score: float = -1.0
    evaluations_since_best: int = 0


class Checkpoint:
    """The corpora and the starting model may have moved when a run resumes, but their content must be the same."""

    def __init__(self, recipe: Recipe, corpora: Sequence[TrainingCorpus], parts: Sequence[Any]) -> None:
        """`corpora` are as read, before any preparation; `parts` have a `state_dict`."""
        self.path, self._parts = Path(recipe.output, _FILE_NAME), parts
        self._rehearsal_indices = [index for index, corpus in enumerate(recipe.corpora) if corpus.is_rehearsal]
        self._settings = recipe.training.model_dump(exclude=_ADJUSTABLE) | recipe.model.model_dump(exclude={"start"})
        self._settings |= {
            "corpora": [[each.settings.share, each.line_count + each.settings.variations] for each in corpora],
            "corpus contents": [corpus.lines.fingerprint for corpus in corpora],
            "corpus settings": [corpus.settings.model_dump(exclude={"path"}) for corpus in corpora],
            "model.start weights": recipe.model.start and compute_weights_digest(find_start_directory(recipe.model)),
        }

    def save(self, progress: Progress) -> None:
        state = {
            "format_version": FORMAT_VERSION,
            "settings": self._settings,
            "progress": asdict(progress),
            "parts": [part.state_dict() for part in self._parts],
        }
        try:
            with write_atomically(self.path) as path, path.open("wb") as file:
                torch.save(state, file)
        except RuntimeError as error:  # torch wraps the OSError of a full disk
            raise OSError(f"cannot write {self.path}: {error.__context__ or error}") from None

    def restore(self) -> Progress:
        if not self.path.exists():
            return Progress()
        version, settings, progress, part_states = _read_checkpoint(self.path)
        if version == 1:  # it counts the lines of a shorter rehearsal text
            for index in self._rehearsal_indices:
                settings["corpora"][index : index + 1] = self._settings["corpora"][index : index + 1]
        if changed := [name for name, value in settings.items() if self._settings.get(name, value) != value]:
            raise InputError(f"{self.path} is from a run with other {', '.join(changed)}: delete it or train elsewhere")
        try:
            for part, part_state in zip(self._parts, part_states, strict=False):  # only fp16 has a loss scaler
                part.load_state_dict(part_state)
        except RuntimeError:  # format 1 has no digest of the starting model
            raise InputError(
                f"{self.path} is from a run that started from another model: set model.start to that model"
            ) from None
        return progress


def migrate_bundled_start(recipe: Recipe) -> Recipe:
    """In a run of format 1, "bundled" means the model of hf-lac 0.2. The run's own model has the same shapes.

    Training overwrites that model, so the run keeps a copy for as long as it has a checkpoint.
    """
    run_directory = Path(recipe.output)
    checkpoint_path, model_directory = run_directory / _FILE_NAME, run_directory / "model"
    start_directory = run_directory / "format_1_start"
    if recipe.model.start != "bundled":
        return recipe
    if not checkpoint_path.exists():
        shutil.rmtree(start_directory, ignore_errors=True)
    elif not start_directory.exists() and model_directory.exists() and _read_checkpoint(checkpoint_path)[0] == 1:
        with write_atomically(start_directory) as temporary_directory:
            shutil.copytree(model_directory, temporary_directory)
    if not start_directory.exists():
        return recipe
    return recipe.model_copy(update={"model": recipe.model.model_copy(update={"start": str(start_directory)})})


def _read_checkpoint(path: Path) -> tuple[int, dict[str, Any], Progress, list[Any]]:
    """Return the format version, the settings, the progress and the state of each part."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        contents = state["format_version"], state["settings"], Progress(**state["progress"]), state["parts"]
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError, LookupError, TypeError):
        raise InputError(f"{path} is damaged or not a checkpoint: delete it to start the run again") from None
    check_format(state["format_version"])
    return contents

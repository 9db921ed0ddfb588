"""What `LAC.train` runs."""

import tempfile
from pathlib import Path
from typing import Any

from ..core.files import InputError, StrPath
from ..core.model_directory import BUNDLED_MODEL_DIRECTORY
from ..corpora.source import Source
from ..model.saving import save_model, validate_output_directory
from .models import load_model
from .recipe import REHEARSAL_PATH, Recipe, validate_settings
from .trainer import train

MODEL_SETTINGS = {"extend": True, "dropout": 0.1}
TRAINING_SETTINGS = {
    "epochs": 10,
    "min_steps": 300,
    "batch_lines": 64,
    "batch_characters": 2048,
    "max_length": 64,
    "unknown_characters": 0.08,  # so that new tags are learnt from context too, not only from their examples
    "optimizer": "adamw",
    "learning_rate": 1.5e-3,
    "embedding_rate": 3e-3,
    "head_rate": 1e-2,
    "max_gradient_norm": 10.0,
    "warmup_steps": 20,
    "decay_share": 0.5,
    "mixed_precision": True,
    "evaluate_every": 100,
}
REHEARSAL_CORPUS = {"path": str(REHEARSAL_PATH), "format": "text", "fill": True, "variations": 8000}


def fine_tune(
    start_directory: Path, output_directory: Path, train_data: StrPath, test_data: StrPath | None, **settings: Any
) -> None:
    if output_directory.resolve() == BUNDLED_MODEL_DIRECTORY.resolve():
        raise ValueError(f"{output_directory} holds the bundled model: save yours elsewhere")
    validate_output_directory(output_directory)
    reader_options = {name: settings.pop(name) for name in Source.model_fields.keys() - {"path"} if name in settings}
    if reader_options.get("format") == "text":
        raise InputError(f'{train_data}: format="text" has no labels to learn from')
    with tempfile.TemporaryDirectory() as run_directory:
        values = {
            "output": run_directory,
            "corpora": [{"path": str(train_data), "fill": True, **reader_options}, REHEARSAL_CORPUS],
            "development": [{"path": str(test_data), **reader_options}] if test_data else [],
            "model": MODEL_SETTINGS | {"start": str(start_directory)},
            "training": TRAINING_SETTINGS | settings,
        }
        recipe = validate_settings(Recipe, values)
        output_directory.mkdir(parents=True, exist_ok=True)  # fail now, not after the training
        save_model(*load_model(train(recipe)), output_directory)

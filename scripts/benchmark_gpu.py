"""Time training, beside a cuDNN GRU of the same size, and the pipeline: python scripts/benchmark_gpu.py CORPUS"""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from itertools import islice, product

import torch
from torch import Tensor, nn

from hf_lac.model.pipeline_lac import LacPipeline
from hf_lac.training.data import load_training_corpora
from hf_lac.training.models import load_model
from hf_lac.training.optimizer import build_optimizer
from hf_lac.training.recipe import CorpusSettings, ModelSettings, Recipe, TrainingSettings
from hf_lac.training.step import TrainingStep
from hf_lac.training.trainer import Trainer

PIPELINE_LINE_COUNT = 50_000


class CudnnLayers(nn.Module):
    """`nn.GRU` is a slightly different network, and resets no state between texts; it serves only as the baseline."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.gru = nn.GRU(settings.embedding_size, settings.hidden_size, settings.num_hidden_layers, bidirectional=True)

    def forward(self, inputs: Tensor, mask: Tensor, indices: None) -> Tensor:
        return self.gru(inputs)[0]


def measure_training_speed(recipe: Recipe, step_count: int, *, uses_cudnn: bool, is_eager: bool) -> float:
    """Return characters a second, data loading included. All but the GRU is the same in both networks."""
    trainer = Trainer(recipe)
    step, objective = trainer.step, trainer.objective
    if uses_cudnn:
        trainer.model.encoder.layers = nn.ModuleList([CudnnLayers(recipe.model)]).to(trainer.model.device)
    if uses_cudnn or is_eager:
        step_class = TrainingStep if is_eager else type(step)
        optimizer = build_optimizer(objective, recipe.training)
        step = step_class(trainer.accelerator, objective, optimizer, recipe.training, trainer.dtype)
    with closing(trainer.iterate_batches()) as batches:

        def run_steps(count: int) -> None:
            for batch in islice(batches, count):
                step.run([batch], 1.0)

        run_steps(10)
        start_characters = trainer.progress.characters
        seconds = measure_seconds(lambda: run_steps(step_count))
    return (trainer.progress.characters - start_characters) / seconds


def measure_seconds(function: Callable[[], object]) -> float:
    torch.accelerator.synchronize()
    start_time = time.perf_counter()
    function()
    torch.accelerator.synchronize()
    return time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="labelled text in any training format")
    parser.add_argument("--model", help="the model for the pipeline; by default the bundled one")
    parser.add_argument("--units", type=int, default=128)
    parser.add_argument("--batch-characters", type=int, default=131_072)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--compile", action="store_true", help="the recipe setting of that name")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("error: torch sees no CUDA GPU")
    print(torch.cuda.get_device_name())

    size = arguments.batch_characters
    training = TrainingSettings(
        batch_lines=size // 40,
        batch_characters=size,
        optimizer="adamw",
        mixed_precision=True,
        compile=arguments.compile,
    )
    with tempfile.TemporaryDirectory() as directory:
        corpus, model_settings = CorpusSettings(path=arguments.corpus), ModelSettings(hidden_size=arguments.units)
        recipe = Recipe(output=directory, corpora=[corpus], model=model_settings, training=training)
        for uses_cudnn, is_eager in product([False, True], repeat=2):
            speed = measure_training_speed(recipe, arguments.steps, uses_cudnn=uses_cudnn, is_eager=is_eager)
            name = f"training, {'nn.GRU' if uses_cudnn else 'hf-lac'}, {'eager' if is_eager else 'CUDA graph'}"
            print(f"{name:32}{speed:14,.0f} characters/s", flush=True)

    texts = load_training_corpora(recipe)[0].lines.read_lines(0, PIPELINE_LINE_COUNT).get_texts()
    model, tokenizer = load_model(arguments.model)
    pipeline = LacPipeline(model=model, tokenizer=tokenizer, device="cuda")
    seconds = min(measure_seconds(lambda: pipeline(texts)) for _ in range(3))
    print(f"{'pipeline(list)':32}{sum(map(len, texts)) / seconds:14,.0f} characters/s")


if __name__ == "__main__":
    main()

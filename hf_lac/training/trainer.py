"""The training loop, for students, teachers and fine-tuning alike."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from datetime import timedelta
from itertools import count, islice
from pathlib import Path
from statistics import mean

import numpy as np
import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from tqdm.auto import tqdm

from ..corpora.prefetching import map_in_threads
from ..model.saving import save_model, validate_output_directory
from ..model.torch_backend import TorchBackend
from .batches import Batch, Collator
from .checkpoints import Checkpoint, migrate_bundled_start
from .data import load_development_sets, load_training_corpora, prepare_corpora
from .labelling import Labeller
from .models import build_starting_model
from .objective import Objective
from .optimizer import build_optimizer, compute_rate_factor
from .precision import select_dtype
from .recipe import Recipe
from .sampling import BatchPlan, Sampler
from .step import compile_objective, enable_fused_kernels, select_step_class
from .validation import score_development_sets, select_headline_scores

_REPORT_EVERY = 20  # steps; reading the loss makes the host wait for a GPU
_PROBE_BATCH_COUNT = 4
_MAX_LOSS_RATIO = 2.0  # to the starting model's loss on the same batches; beyond it, a run has diverged
_PREPARATION_TIMEOUT = timedelta(days=7)  # the other ranks wait while rank 0 reads the corpora


def train(recipe: Recipe) -> Path:
    """Run the recipe, from its checkpoint if there is one. Return the directory of the best model."""
    return Trainer(recipe).train()


def build_accelerator(log_directory: str | None = None) -> Accelerator:
    return Accelerator(
        log_with=log_directory and "tensorboard",
        project_dir=log_directory,
        kwargs_handlers=[InitProcessGroupKwargs(timeout=_PREPARATION_TIMEOUT)],
    )


class Trainer:
    def __init__(self, recipe: Recipe) -> None:
        self.settings, self.model_directory = recipe.training, Path(recipe.output, "model")
        validate_output_directory(self.model_directory)
        self.accelerator = accelerator = build_accelerator(recipe.output)
        self.dtype = select_dtype(accelerator, prefers_bfloat16=self.settings.mixed_precision)
        torch.manual_seed(self.settings.seed)
        with accelerator.main_process_first():
            recipe = migrate_bundled_start(recipe)
            raw_corpora, self.development_sets = load_training_corpora(recipe), load_development_sets(recipe)
            user_corpora = [corpus.lines for corpus in raw_corpora if not corpus.settings.is_rehearsal]
            self.model, self.tokenizer = build_starting_model(recipe.model, user_corpora)
            vocabulary = self.tokenizer.get_vocab()
            labeller = Labeller(self.model.to(accelerator.device), vocabulary)
            self.corpora = prepare_corpora(recipe, raw_corpora, labeller, vocabulary)
        self.backend = TorchBackend(self.model, vocabulary)
        self.sampler = Sampler(self.corpora, self.settings, self.model.text_gap)
        ranks = accelerator.process_index, accelerator.num_processes
        self.collator = Collator(self.corpora, vocabulary, self.sampler.width, *ranks)

        self.objective = Objective(self.model, self.corpora, recipe).to(accelerator.device).train()
        enable_fused_kernels(self.objective, self.dtype)
        if self.settings.compile:
            compile_objective(self.objective)
        self.max_probe_loss = _MAX_LOSS_RATIO * self._compute_probe_loss()
        self.optimizer = build_optimizer(self.objective, self.settings)
        parts = [self.objective, self.optimizer, *filter(None, [accelerator.scaler])]
        self.checkpoint = Checkpoint(recipe, raw_corpora, parts)
        self.progress = self.checkpoint.restore()
        step_class = select_step_class(accelerator, self.settings)
        self.step = step_class(accelerator, self.objective, self.optimizer, self.settings, self.dtype)

    def train(self) -> Path:
        settings, progress, accelerator = self.settings, self.progress, self.accelerator
        step_count = settings.steps or max(self._count_steps(settings.epochs), settings.min_steps)
        accelerator.init_trackers("logs")
        self._log_message(
            f"training to step {step_count} on {accelerator.device.type}, {accelerator.num_processes} processes, "
            f"{str(self.dtype).removeprefix('torch.')}"
        )
        bar = tqdm(total=step_count, initial=progress.step, unit="step", disable=not accelerator.is_main_process)
        losses, start_time, start_characters = [], time.perf_counter(), progress.characters
        with bar, closing(self.iterate_batches()) as batches:
            while progress.step < step_count and not 0 < settings.patience <= progress.evaluations_since_best:
                self._seed_step()
                step_batches = list(islice(batches, accelerator.gradient_accumulation_steps))
                losses.append(self.step.run(step_batches, compute_rate_factor(settings, progress.step, step_count)))
                progress.step += 1
                bar.update()
                if progress.step % _REPORT_EVERY == 0 or progress.step == step_count:
                    bar.set_postfix_str(self._report_loss(losses, start_time, start_characters), refresh=False)
                    losses, start_time, start_characters = [], time.perf_counter(), progress.characters
                self._run_periodic_tasks(is_last=progress.step == step_count)
        accelerator.wait_for_everyone()
        accelerator.end_training()
        if progress.best_score < 0:
            raise FloatingPointError("training diverged, and no model was saved: lower the learning rate")
        return self.model_directory

    def iterate_batches(self) -> Generator[Batch, None, None]:
        """Yield the batches from the saved position on, and advance it. Threads prepare the next ones."""
        progress, is_gpu = self.progress, self.accelerator.device.type == "cuda"
        first_round, first_batch = progress.round, progress.batch

        def iterate_plans() -> Iterator[tuple[int, int, BatchPlan]]:
            rounds = map_in_threads(self.sampler.plan_round, count(first_round), 1)
            for round_index, plans in enumerate(rounds, first_round):
                positions = ((round_index, index, plan) for index, plan in enumerate(plans))
                yield from islice(positions, first_batch if round_index == first_round else 0, None)

        def build_batch(position: tuple[int, int, BatchPlan]) -> tuple[tuple[int, int, BatchPlan], Batch]:
            batch = self.collator.build_batch(position[2])
            return position, Batch._make(tensor.pin_memory() for tensor in batch) if is_gpu else batch

        for (round_index, index, plan), batch in map_in_threads(build_batch, iterate_plans(), 6 if is_gpu else 1):
            progress.round, progress.batch = round_index, index + 1
            progress.characters += int(plan.lengths.sum())
            yield batch

    def tune_transitions(self) -> None:
        """One pass over the human corpora that changes the CRF's transitions and nothing else."""
        human_indices = [index for index, corpus in enumerate(self.corpora) if corpus.settings.human]
        for plan in (plan for index in human_indices for plan in self.sampler.plan_pass(index)):
            with self.step.enable_autocast():
                loss = self.objective(self._load_batch(plan))
            self.step.update_parameter(self.model.head.transitions, loss)
        self._log_message("finished a CRF-only pass")

    def _count_steps(self, epoch_count: int) -> int:
        return math.ceil(self.sampler.count_batches(epoch_count) / self.accelerator.gradient_accumulation_steps)

    def _seed_step(self) -> None:
        """Seed dropout from the step, so that no generator's state needs saving."""
        entropy = [self.settings.seed, self.progress.step, self.accelerator.process_index]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))

    def _report_loss(self, losses: list[torch.Tensor], start_time: float, start_characters: int) -> str:
        character_count = self.progress.characters - start_characters
        loss = self.accelerator.reduce(torch.stack(losses).sum(), "sum").item() / character_count
        speed = character_count / (time.perf_counter() - start_time)
        if not math.isfinite(loss):
            raise FloatingPointError(f"the loss is {loss} at step {self.progress.step}: lower the learning rate")
        self.accelerator.log({"loss": loss, "characters_per_second": speed}, self.progress.step)
        return f"loss {loss:.4f}, {speed:,.0f} characters/s"

    def _run_periodic_tasks(self, *, is_last: bool) -> None:
        settings, step = self.settings, self.progress.step
        if settings.crf_pass_every and step % settings.crf_pass_every == 0:
            self.tune_transitions()
        is_evaluated = step % settings.evaluate_every == 0 or is_last
        if is_evaluated:
            self._evaluate_model()
        if (is_evaluated or step % settings.checkpoint_every == 0) and self.accelerator.is_main_process:
            self.checkpoint.save(self.progress)

    def _evaluate_model(self) -> None:
        """Save the model if it has not diverged, and is the best on the development data or there is none."""
        progress = self.progress
        progress.evaluations_since_best += 1
        if not self._compute_probe_loss() <= self.max_probe_loss:  # also for NaN
            self._log_message(f"not saved: the loss is over {_MAX_LOSS_RATIO:g} times the starting model's")
            return
        with self._enable_evaluation():
            scores = score_development_sets(self.backend, self.development_sets)
        headline_scores = select_headline_scores(scores)
        mean_score = torch.tensor(mean(headline_scores.values() or [0.0]), device=self.accelerator.device)
        mean_score = self.accelerator.reduce(mean_score, "mean").item()  # all ranks must agree on when to stop
        if mean_score > progress.best_score or not headline_scores:
            progress.best_score, progress.evaluations_since_best = mean_score, 0
            if self.accelerator.is_main_process:
                save_model(self.model, self.tokenizer, self.model_directory)
        if headline_scores:
            self.accelerator.log(scores, progress.step)
            summary = headline_scores | {"mean": mean_score}
            self._log_message(", ".join(f"{name} {value:.2f}" for name, value in summary.items()))

    def _compute_probe_loss(self) -> float:
        """The loss on the run's first batches, without dropout."""
        plans = self.sampler.plan_round(0)[:_PROBE_BATCH_COUNT]
        with self._enable_evaluation():
            loss = torch.stack([self.objective(self._load_batch(plan)) for plan in plans]).sum()
        return self.accelerator.reduce(loss, "sum").item()

    @contextmanager
    def _enable_evaluation(self) -> Iterator[None]:
        self.objective.store_bigram_table()
        self.objective.eval()
        with torch.no_grad(), torch.compiler.set_stance("force_eager") if self.settings.compile else nullcontext():
            yield
        self.objective.train()

    def _load_batch(self, plan: BatchPlan) -> Batch:
        return self.collator.build_batch(plan).to(self.accelerator.device)

    def _log_message(self, message: str) -> None:
        if self.accelerator.is_main_process:
            tqdm.write(f"step {self.progress.step}: {message}")

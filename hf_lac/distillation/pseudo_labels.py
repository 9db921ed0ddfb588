"""Raw text in, Parquet shards of model-labelled sentences out."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet
import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader
from tqdm.auto import tqdm

from ..core.files import InputError, write_atomically
from ..core.model_directory import compute_weights_digest, find_model
from ..corpora.flat_lines import FlatLines
from ..corpora.prefetching import map_in_threads
from ..training.labelling import Labeller
from ..training.models import load_model
from ..training.precision import has_fast_bfloat16
from ..training.trainer import build_accelerator
from .quantization import quantize_linear_layers
from .shard_inputs import LabellingJob, ShardInputs

_WRITER_THREAD_COUNT = 3
_CALIBRATION_LINE_COUNT = 32


def pseudo_label(job: LabellingJob, output_directory: Path, max_shards: int | None = None) -> None:
    """The shards are divided among the processes; those that exist are skipped."""
    accelerator = build_accelerator()  # a bare PartialState ignores ACCELERATE_USE_CPU
    with accelerator.main_process_first():
        inputs = ShardInputs(job)
        _validate_output_directory(output_directory, job, inputs)
    labeller = _load_teacher(job, inputs, accelerator.device)
    label_lines = (
        labeller.complete_labels if job.fill else labeller.label_with_hints if job.augment else labeller.label_text
    )
    own_indices = range(len(inputs))[accelerator.process_index : max_shards : accelerator.num_processes]
    paths = {index: output_directory / f"{index:06}.parquet" for index in own_indices}
    paths = {index: path for index, path in paths.items() if not path.exists()}

    accelerator.print(f"labelling on {accelerator.device.type}, {accelerator.num_processes} processes")
    shards = (label_lines(*shard) for shard in _load_shards(inputs, list(paths), accelerator))
    character_counts = map_in_threads(_write_shard, zip(paths.values(), shards, strict=True), _WRITER_THREAD_COUNT)
    start_time, total_count = time.perf_counter(), 0
    for character_count in (bar := tqdm(character_counts, total=len(paths), disable=not accelerator.is_main_process)):
        total_count += character_count
        speed = total_count / (time.perf_counter() - start_time)
        bar.set_postfix_str(f"{total_count:,} characters, {speed:,.0f} a second in each process", refresh=False)
    accelerator.wait_for_everyone()


def _load_shards(
    inputs: ShardInputs, indices: list[int], accelerator: Accelerator
) -> Iterator[tuple[FlatLines, bytearray]]:
    """Beside a GPU, worker processes prepare the text; on a CPU, the teacher needs all the cores."""
    spare_core_count = (os.cpu_count() or 1) // accelerator.num_processes - 2
    worker_count = 0 if accelerator.device.type == "cpu" else max(min(spare_core_count, len(indices)), 1)
    return iter(DataLoader(inputs, batch_size=None, sampler=indices, num_workers=worker_count, collate_fn=tuple))  # type: ignore[arg-type]


def _write_shard(shard: tuple[Path, FlatLines]) -> int:
    path, lines = shard
    with write_atomically(path) as temporary_path:
        pyarrow.parquet.write_table(lines.build_table(), temporary_path)
    return len(lines.targets)


def _load_teacher(job: LabellingJob, inputs: ShardInputs, device: torch.device) -> Labeller:
    model, tokenizer = load_model(job.teacher)
    labeller = Labeller(model.to(device), tokenizer.get_vocab())
    if job.int8:
        if device.type != "cpu":
            raise InputError("int8 labelling is for CPUs")
        sample = inputs.corpora[0].read_lines(0, _CALIBRATION_LINE_COUNT)
        quantize_linear_layers(model, lambda: labeller.label_text(sample, bytearray(len(sample.targets))))
    elif has_fast_bfloat16(device):
        model.encoder.bfloat16()
    return labeller


def _validate_output_directory(output_directory: Path, job: LabellingJob, inputs: ShardInputs) -> None:
    """Shards of different jobs must not mix: resuming would skip text that was never labelled."""
    record_path = output_directory / "labelling.json"
    record = job.model_dump(exclude={"inputs", "teacher", "student", "name_templates", "name_directory"}) | {
        "inputs": inputs.fingerprint,
        "teacher weights": compute_weights_digest(find_model(job.teacher)),
        "student weights": job.student and compute_weights_digest(find_model(job.student)),
    }
    if record_path.exists():
        saved_record = json.loads(record_path.read_bytes())
        if changed := [name for name, value in record.items() if saved_record.get(name) != value]:
            raise InputError(f"{output_directory} holds shards made with other {', '.join(changed)}: choose another")
    elif any(output_directory.glob("*.parquet")):
        raise InputError(f"{output_directory} holds Parquet files that are not from a labelling job: choose another")
    else:
        output_directory.mkdir(parents=True, exist_ok=True)
        with write_atomically(record_path) as temporary_path:
            temporary_path.write_text(json.dumps(record, indent=2))

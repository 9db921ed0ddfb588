"""A GPU against the CPU. These run only where there is one."""

import copy

import pytest
import safetensors.torch
import torch
from samples import ROOT, SENTENCES, compute_agreement, run_python

from hf_lac import LAC
from hf_lac.model.pipeline_lac import LacPipeline
from hf_lac.training.recipe import read_recipe
from hf_lac.training.step import CapturedTrainingStep
from hf_lac.training.trainer import Trainer, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

RECIPE = """
model = { hidden_size = 32, min_character_count = 1, bigram_buckets = 500, dropout = 0.1 }
corpora = [{ path = "$corpora/tagged.txt" }]

[training]
steps = 200
batch_lines = 16
batch_characters = 400
optimizer = "adamw"
learning_rate = 0.02
bigram_rate = 0.02
max_gradient_norm = 10.0
mixed_precision = true
"""


@pytest.fixture
def build_recipe(tagged_file, tmp_path):
    (tmp_path / "tiny.toml").write_text(RECIPE)
    return lambda run, *overrides: read_recipe(
        tmp_path / "tiny.toml", {"corpora": str(tmp_path), "runs": str(tmp_path / run)}, overrides
    )


def assert_learnt_corpus(model_directory):
    assert LAC(model_directory).run("小猫在窗台上睡觉。")[0] == ["小猫", "在", "窗台", "上", "睡觉", "。"]


def test_pipeline_matches_the_cpu(bundled):
    model, tokenizer = bundled
    pipeline = LacPipeline(model=copy.deepcopy(model), tokenizer=tokenizer, device="cuda")
    analyses = [
        [(group["word"], group["entity_group"], group["start"], group["end"]) for group in groups]
        for groups in pipeline(SENTENCES)
    ]
    assert pipeline.model.device.type == "cuda"
    assert compute_agreement(analyses, model.analyze(SENTENCES, tokenizer)) > 0.995


def test_gradients_match_the_cpu_without_synchronization(random_model):
    model, tokenizer = random_model(bigram_buckets=100)
    batch = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    batch["labels"] = 2 * (batch["input_ids"] % 28)
    gpu_model, gpu_batch = copy.deepcopy(model).cuda().train(), {name: tensor.cuda() for name, tensor in batch.items()}
    model.train()(**batch).loss.backward()
    torch.cuda.set_sync_debug_mode("error")
    try:
        gpu_model(**gpu_batch).loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    for expected, actual in zip(model.parameters(), gpu_model.parameters(), strict=True):
        torch.testing.assert_close(actual.grad.cpu(), expected.grad, atol=1e-3, rtol=1e-2)


def test_a_captured_run_resumes_to_the_same_weights(build_recipe):
    """The resumed run takes its first steps eagerly, where the unbroken one replays its graph."""
    trainer = Trainer(build_recipe("unbroken"))
    assert isinstance(trainer.step, CapturedTrainingStep)
    directories = trainer.train(), train(build_recipe("resumed", "training.steps=90"))
    train(build_recipe("resumed"))
    assert_learnt_corpus(directories[0])
    weights = (safetensors.torch.load_file(directory / "model.safetensors") for directory in directories)
    torch.testing.assert_close(*weights, atol=0, rtol=0)


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", "bfloat16"), ("fp16", "float16")])
def test_accelerate_launch_with_mixed_precision(build_recipe, tmp_path, precision, dtype):
    launcher = ["-m", "accelerate.commands.launch", "--num_processes=1", f"--mixed_precision={precision}"]
    arguments = [tmp_path / "tiny.toml", "--corpora", tmp_path, "--runs", tmp_path]
    assert f"on cuda, 1 processes, {dtype}" in run_python(*launcher, ROOT / "scripts/train.py", *arguments)
    assert_learnt_corpus(tmp_path / "tiny/model")

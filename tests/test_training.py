import shutil
from contextlib import closing

import pytest
import safetensors.torch
import torch
from samples import ROOT, SENTENCES, TAGGED, run_python, run_two_ranks
from torch._subclasses import FakeTensor, FakeTensorMode

from hf_lac import LAC, InputError
from hf_lac.model.saving import save_model
from hf_lac.training import fine_tuning
from hf_lac.training.recipe import CorpusSettings, ModelSettings, TrainingSettings, read_recipe
from hf_lac.training.trainer import Trainer, train

RECIPE = """
[model]
embedding_size = 16
hidden_size = 16
bigram_buckets = 300
bigram_size = 16
min_character_count = 1
dropout = 0.1

[training]
steps = 12
batch_lines = 4
optimizer = "adamw"
learning_rate = 0.03
embedding_rate = 0.1
bigram_rate = 0.05
name_swaps = 0.2
unknown_characters = 0.02
crf_pass_every = 5
checkpoint_every = 4

[[corpora]]
path = "$corpora/tagged.txt"
human = true

[[corpora]]
path = "$corpora/words.txt"
format = "words"
standard = "other"
"""
DETERMINISTIC = ["model.dropout=0", "model.bigram_buckets=0", "training.unknown_characters=0"]


@pytest.fixture
def build_recipe(tagged_file, tmp_path):
    (tmp_path / "words.txt").write_text("我们明天 去成都\n小猫 在 窗台上\n老师 批改作业\n", encoding="utf-8")
    (tmp_path / "tiny.toml").write_text(RECIPE)
    return lambda run="run", *overrides: read_recipe(
        tmp_path / "tiny.toml", {"corpora": str(tmp_path), "runs": str(tmp_path / run)}, overrides
    )


def load_weights(model_directory):
    return safetensors.torch.load_file(model_directory / "model.safetensors")


def get_first_batch(trainer):
    with closing(trainer.iterate_batches()) as batches:
        return next(batches)


def test_a_model_learns_its_corpus_and_logs_its_scores(build_recipe, tagged_file):
    overrides = ["training={steps=150, batch_characters=80, name_swaps=0, unknown_characters=0, crf_pass_every=0}"]
    model_directory = train(
        build_recipe("run", *overrides, "model.dropout=0", f"development=[{{path='{tagged_file}'}}]")
    )
    expected = [[item.split("/")[0] for item in line.split()] for line in TAGGED]
    assert LAC(model_directory, mode="seg").run(SENTENCES[:8]) == expected
    assert load_weights(model_directory)["encoder.bigram_embedding.weight"].any()
    (events,) = (model_directory.parent / "logs").glob("events*")
    assert b"tagged/accuracy" in events.read_bytes()


@pytest.mark.parametrize("batching", ["training.batch_characters=0", "training.batch_characters=600"])
def test_a_killed_run_resumes_to_the_same_weights(build_recipe, monkeypatch, batching):
    unbroken, save = train(build_recipe("unbroken", batching)), torch.save

    def interrupt_last_save(state, file):
        save(state, file)
        if state["progress"]["step"] == 12:
            file.truncate(100)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch, "save", interrupt_last_save)
        train(build_recipe("broken", batching))
    resumed = Trainer(build_recipe("broken", batching))
    assert resumed.progress.step == 8
    torch.testing.assert_close(load_weights(resumed.train()), load_weights(unbroken), atol=0, rtol=0)


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    directory = shutil.copytree(ROOT / "tests/data/format_1_run", tmp_path / "recipe")
    saved_weights, saved_optimizer = torch.load(directory / "checkpoint.pt")["parts"]
    variables = {"corpora": str(directory), "runs": str(tmp_path)}
    trainer = Trainer(read_recipe(directory / "recipe.toml", variables, ["training.steps=70"]))
    assert trainer.progress.step == 60
    torch.testing.assert_close(dict(trainer.objective.state_dict()), dict(saved_weights), atol=0, rtol=0)
    torch.testing.assert_close(trainer.optimizer.state_dict()["state"], saved_optimizer["state"], atol=0, rtol=0)
    assert LAC(trainer.train(), mode="seg").run("我们去成都") == ["我们", "去", "成都"]


def test_a_checkpoint_of_format_1_resumes_without_the_formerly_bundled_model(tmp_path):
    directory = shutil.copytree(ROOT / "tests/data/format_1_run", tmp_path / "recipe")
    variables = {"corpora": str(directory), "runs": str(tmp_path)}

    def build_trainer(*overrides):
        return Trainer(read_recipe(directory / "recipe.toml", variables, overrides))

    original = build_trainer()
    save_model(original.model, original.tokenizer, directory / "model")
    resumed = build_trainer("model.start='bundled'", "training.steps=70")
    torch.testing.assert_close(resumed.objective.state_dict(), original.objective.state_dict(), atol=0, rtol=0)
    resumed.train()
    assert build_trainer("model.start='bundled'", "training.steps=80").progress.step == 70
    (directory / "checkpoint.pt").unlink()
    assert build_trainer("model.start='bundled'").model.config.hidden_size > original.model.config.hidden_size


def test_a_checkpoint_of_format_1_names_a_replaced_starting_model(tmp_path):
    directory = shutil.copytree(ROOT / "tests/data/format_1_run", tmp_path / "recipe")
    variables = {"corpora": str(directory), "runs": str(tmp_path)}
    with pytest.raises(InputError, match=r"set model\.start to that model"):
        Trainer(read_recipe(directory / "recipe.toml", variables, ["model.start='bundled'"]))


def test_a_checkpoint_of_format_1_resumes_with_the_present_rehearsal_text(tmp_path):
    directory = shutil.copytree(ROOT / "tests/data/format_1_run", tmp_path / "recipe")
    state = torch.load(directory / "checkpoint.pt")
    state["settings"]["corpora"].append([1, 101])
    torch.save(state, directory / "checkpoint.pt")
    corpora = "corpora=[{path='$corpora/tagged.txt'}, {path='$rehearsal', format='text', fill=true}]"
    recipe = read_recipe(directory / "recipe.toml", {"corpora": str(directory), "runs": str(tmp_path)}, [corpora])
    assert Trainer(recipe).progress.step == 60


def test_a_checkpoint_of_another_run_is_refused(build_recipe, tagged_file):
    start_directory = train(build_recipe("start", "training.steps=1"))
    overrides = "training.steps=1", f"model.start='{start_directory}'"
    train(build_recipe("run", *overrides))
    with pytest.raises(InputError, match="other learning_rate"):
        train(build_recipe("run", *overrides, "training.learning_rate=0.5"))
    train(build_recipe("start", "training.steps=2"))
    with pytest.raises(InputError, match=r"other model\.start weights"):
        train(build_recipe("run", *overrides))
    tagged_file.write_text(tagged_file.read_text().replace("/n ", "/v "))
    with pytest.raises(InputError, match="other corpus contents"):
        train(build_recipe("start"))


@pytest.mark.parametrize("size", [0, 10, 5000])
def test_a_damaged_checkpoint_is_refused(build_recipe, size):
    path = train(build_recipe("run", "training.steps=1")).parent / "checkpoint.pt"
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match=r"checkpoint\.pt is damaged"):
        train(build_recipe())


def test_a_full_disk_leaves_no_partial_checkpoint(build_recipe, monkeypatch):
    class FullFile:
        def write(self, _):
            raise OSError(28, "No space left on device")

        def flush(self):
            pass

    save, recipe = torch.save, build_recipe()
    monkeypatch.setattr(torch, "save", lambda state, _: save(state, FullFile()))
    trainer = Trainer(recipe)
    with pytest.raises(OSError, match="No space left"):
        trainer.train()
    assert [path.name for path in trainer.checkpoint.path.parent.iterdir()] == ["logs"]


def test_the_crf_pass_changes_only_the_transitions(build_recipe):
    trainer = Trainer(build_recipe())
    trainer.step.run([get_first_batch(trainer)], 1.0)
    before = {name: tensor.clone() for name, tensor in trainer.objective.state_dict().items()}
    trainer.tune_transitions()
    after = trainer.objective.state_dict()
    assert [name for name in before if not torch.equal(before[name], after[name])] == ["model.head.transitions"]


def test_early_stopping_keeps_the_best_model(build_recipe, tagged_file):
    settings = "training={steps=5000, evaluate_every=10, patience=2, crf_pass_every=0}"
    trainer = Trainer(build_recipe("run", settings, f"development=[{{path='{tagged_file}'}}]"))
    best_weights = load_weights(trainer.train())
    assert trainer.progress.step < 1000
    assert trainer.progress.evaluations_since_best == 2
    assert not torch.equal(best_weights["head.weight"], trainer.model.head.weight)


def test_two_ranks_train_what_one_does(build_recipe, tmp_path):
    overrides = [*DETERMINISTIC, "training.optimizer='sgd'", "training.batch_lines=5"]
    expected = load_weights(train(build_recipe("one", *overrides)))
    arguments = [tmp_path / "tiny.toml", "--corpora", tmp_path, "--runs", tmp_path / "two"]
    assert "2 processes" in run_two_ranks("train.py", *arguments, *(f"--set={override}" for override in overrides))
    torch.testing.assert_close(load_weights(tmp_path / "two/tiny/model"), expected, atol=1e-4, rtol=0)


def test_gradient_accumulation_equals_a_larger_batch(build_recipe, monkeypatch):
    overrides = [*DETERMINISTIC, "training={optimizer='sgd', crf_pass_every=0, max_gradient_norm=3.0}"]
    expected = load_weights(train(build_recipe("large", *overrides, "training.batch_lines=8")))
    monkeypatch.setenv("ACCELERATE_GRADIENT_ACCUMULATION_STEPS", "2")
    torch.testing.assert_close(load_weights(train(build_recipe("small", *overrides))), expected, atol=1e-4, rtol=0)


def test_accelerate_launch_chooses_the_precision(build_recipe, tmp_path):
    launcher = ["-m", "accelerate.commands.launch", "--cpu", "--num_processes=1", "--mixed_precision=bf16"]
    arguments = [tmp_path / "tiny.toml", "--corpora", tmp_path, "--runs", tmp_path, "--set=training.steps=2"]
    assert "1 processes, bfloat16" in run_python(*launcher, ROOT / "scripts/train.py", *arguments)


@pytest.mark.parametrize("line", ["好/a", "我们/r 去/v"])
def test_every_weight_gets_a_gradient_from_any_batch(build_recipe, tmp_path, line):
    """Otherwise a run on several processes stops. Here one output layer has no lines, and a line has no transition."""
    (tmp_path / "tagged.txt").write_text(line, encoding="utf-8")
    (tmp_path / "words.txt").write_text("好", encoding="utf-8")
    trainer = Trainer(build_recipe("run", "model.auxiliary_heads=true"))
    trainer.objective(trainer.collator.build_batch(next(trainer.sampler.plan_pass(0)))).backward()
    parameters = trainer.objective.named_parameters()
    assert [name for name, weight in parameters if weight.requires_grad and weight.grad is None] == []


def test_a_step_never_reads_a_tensors_value(build_recipe, tagged_file, monkeypatch):
    """Fake tensors have none, so anything that would make the host wait for a GPU fails."""
    corpora = ", ".join(
        f"{{path='{tagged_file}', {setting}}}" for setting in ("human=true", "fill=true", "head='fine'")
    )
    trainer = Trainer(build_recipe("run", "model.auxiliary_heads=true", f"corpora=[{corpora}]"))
    batch = get_first_batch(trainer)
    monkeypatch.setattr(FakeTensor, "is_cpu", False)
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        loss = trainer.objective(batch._make(map(mode.from_tensor, batch)))
        gradients = torch.autograd.grad(loss, list(trainer.objective.parameters()))
    assert all(isinstance(gradient, FakeTensor) for gradient in gradients)


def test_the_packed_loss_equals_the_models_loss_on_each_line(build_recipe, tagged_file):
    overrides = f"corpora=[{{path='{tagged_file}'}}]", "training={batch_lines=8, name_swaps=0, crf_pass_every=0}"
    tagged_file.write_text("\n".join([*TAGGED[:5], "好/a", "我们/r 去/v", "来/v 了/xc"]), encoding="utf-8")
    trainer = Trainer(build_recipe("run", *overrides))
    trainer.model.encoder.bigram_embedding.weight.random_(-127, 128)
    objective, label_ids, expected = trainer.objective.eval(), trainer.model.config.label2id, 0
    for sentence in trainer.corpora[0].lines.iterate_sentences():
        pairs = zip(sentence.words, sentence.tags, strict=True)
        labels = [label_ids[f"{'I' if index else 'B'}-{tag}"] for word, tag in pairs for index in range(len(word))]
        inputs = trainer.tokenizer(sentence.text, return_tensors="pt")
        expected += len(labels) * trainer.model(**inputs, labels=torch.tensor([labels])).loss
    batch = get_first_batch(trainer)
    assert batch.input_ids.shape[1] < 8
    torch.testing.assert_close(objective(batch), expected)


def test_a_name_margin_equals_a_bias_on_continuing_names(build_recipe):
    plain, with_margin = Trainer(build_recipe()), Trainer(build_recipe("other", "training.name_margin=0.5"))
    labels = [plain.model.config.label2id[f"I-{tag}"] for tag in ("PER", "LOC", "ORG", "nw")]
    for head in (plain.model.head, *plain.objective.other_heads):
        head.bias.data[labels] += 0.5
    batch = get_first_batch(plain)
    torch.testing.assert_close(with_margin.objective.eval()(batch), plain.objective.eval()(batch))


def test_bfloat16_gives_nearly_the_same_gradients(build_recipe):
    trainer = Trainer(build_recipe("run", *DETERMINISTIC))
    batch, gradients = get_first_batch(trainer), []
    for is_mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed):
            loss = trainer.objective(batch)
        parts = torch.autograd.grad(loss, list(trainer.objective.parameters()))
        gradients.append(torch.cat([part.flatten() for part in parts]))
    assert 0 < (gradients[0] - gradients[1]).norm() < 0.02 * gradients[0].norm()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("training.stpes=1", "unknown setting 'training.stpes'"),
        ("training.steps='many'", "training.steps = 'many': .*integer"),
        ("training.evaluate_every=0", "evaluate_every = 0: .*greater than 0"),
        ("training.batch_lines=0", "batch_lines = 0: .*greater than 0"),
        ("training.learning_rate=nan", "learning_rate = nan"),
        ("model.dropout=5.0", "dropout = 5.0: .*less than 1"),
        ("corpora=[]", "corpora = .*at least 1"),
        ("corpora=[{path='raw.txt', format='text', human=true}]", "raw.txt: .*no labels"),
        ("training.bigram_rate=0", "needs a bigram_rate"),
    ],
)
def test_recipe_errors(build_recipe, override, message):
    with pytest.raises(InputError, match=rf"tiny\.toml: .*{message}"):
        build_recipe("run", override)


def test_the_committed_recipes():
    paths = [path for path in (ROOT / "recipes").glob("*.toml") if path.stem != "names"]
    recipes = {path.stem: read_recipe(path, {}) for path in paths}
    method, finetune = recipes["method"], recipes["finetune"]
    assert method.model == ModelSettings()
    assert method.training == TrainingSettings(crf_pass_every=10_000, patience=method.training.patience)
    assert [(corpus.share, corpus.human) for corpus in method.corpora] == [(1, False)] * 4 + [(1, True)]
    assert finetune.model == ModelSettings(start="bundled", **fine_tuning.MODEL_SETTINGS)
    assert finetune.training == TrainingSettings(**fine_tuning.TRAINING_SETTINGS)
    assert finetune.corpora[1] == CorpusSettings(**fine_tuning.REHEARSAL_CORPUS)
    open_data_names = "adapt", "teacher", "cpu_pretrain", "cpu_student", "student"
    bundled_sources = [corpus.path for name in open_data_names for corpus in recipes[name].corpora]
    assert not [path for path in bundled_sources if {"test", "research", "finetune_demo"} & set(path.split("/"))]


@pytest.mark.parametrize("learning_rate", [3.0, 1e30])
def test_a_diverging_run_saves_no_model(build_recipe, learning_rate):
    trainer = Trainer(build_recipe("run", f"training.learning_rate={learning_rate}"))
    with pytest.raises(FloatingPointError, match="lower the learning rate"):
        trainer.train()
    assert not trainer.model_directory.exists()

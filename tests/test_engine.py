"""The engine against the torch model, and its handling of damaged files."""

import json
import shutil
from itertools import accumulate

import numpy as np
import pytest
import safetensors.numpy
import torch
from samples import SENTENCES, compute_agreement, generate_messy_texts, run_python

from hf_lac import LAC
from hf_lac.analysis.batch import TextBatch
from hf_lac.analysis.character_scores import BOUNDARY, FINE_BOUNDARY, IMPORTANCE, NAME
from hf_lac.analysis.constraints import INSIDE, compute_constraints
from hf_lac.core.model_directory import BUNDLED_MODEL_DIRECTORY
from hf_lac.engine.backend import NumbaBackend
from hf_lac.engine.conversion import get_label_columns
from hf_lac.engine.weights import read_model
from hf_lac.model.saving import save_model
from hf_lac.model.torch_backend import TorchBackend

# Enough words to distinguish 99.5% from 99%: the first half of each sentence, joined to the second half of each.
TEXTS = [first[: len(first) // 2] + second[len(second) // 2 :] for first in SENTENCES for second in SENTENCES]
FORMAT_2 = {"bigram_buckets": 1000, "auxiliary_heads": True}


def build_batch(texts):
    constraints = bytearray().join(map(compute_constraints, texts))
    return TextBatch("".join(texts), list(accumulate(map(len, texts))), constraints)


def compute_mean_score_error(actual, expected):
    actual, expected = (
        {(index, *word[:4]): word.score for index, words in enumerate(analyses) for word in words}
        for analyses in (actual, expected)
    )
    return np.mean([abs(actual[word] - expected[word]) for word in actual.keys() & expected.keys()])


def test_bundled_model_matches_torch(bundled, lac):
    actual, expected = lac.analyze(TEXTS), bundled[0].analyze(TEXTS, bundled[1])
    assert compute_agreement(actual, expected) >= 0.99
    assert compute_mean_score_error(actual, expected) < 0.005


@pytest.mark.parametrize(
    "sizes",
    [
        {"embedding_size": 128, "hidden_size": 256},
        {"hidden_size": 96, **FORMAT_2},
        {"hidden_size": 12, "bigram_size": 20, "added_tags": 2, **FORMAT_2},
        {"hidden_size": 50, "num_hidden_layers": 1, "added_tags": 4, **FORMAT_2},
        {"hidden_size": 70, "num_hidden_layers": 3, "added_tags": 41},
    ],
)
def test_random_model_matches_torch(random_model, tmp_path, sizes):
    """Random weights produce many near ties, so the network and the decoding are compared separately."""
    model, tokenizer = random_model(**sizes)
    save_model(model, tokenizer, tmp_path)
    engine, reference = NumbaBackend(read_model(tmp_path)), TorchBackend(model, tokenizer.get_vocab())
    assert engine.has_auxiliary_heads == reference.has_auxiliary_heads
    batch = build_batch([*(text for text in TEXTS[:60] if "@" not in text), "", "好", "𠮷"])
    emissions, (padded,) = engine.compute_emissions(batch), reference.compute_emissions(batch)
    label_scores = torch.from_numpy(emissions[0][:, get_label_columns(model.config.num_labels)])[padded.indices]
    assert (label_scores - padded.emissions)[padded.mask].std() < 0.05 * padded.emissions[padded.mask].std()

    actual, scores = engine.decode_with_scores(emissions, batch.constraints)
    expected, expected_scores = reference.decode_with_scores(
        [padded._replace(emissions=label_scores)], batch.constraints
    )
    assert actual[:2] == expected[:2]
    assert actual.scores == pytest.approx(expected.scores, abs=1e-3)
    errors = abs(scores - expected_scores)
    assert max(errors[:, BOUNDARY].max(), errors[:, NAME].max()) < 1e-3
    assert max(errors[:, FINE_BOUNDARY].mean(), errors[:, IMPORTANCE].mean()) < 0.03
    assert not scores[np.array(batch.constraints) == INSIDE, BOUNDARY].any()

    segmentation, boundary_probabilities = engine.decode(emissions, batch.constraints)
    assert segmentation == actual
    assert np.array_equal(boundary_probabilities, scores[:, BOUNDARY])


def test_word_without_alternative_has_score_one(random_model, tmp_path):
    """The constraints leave one path, however unlikely the network finds it."""
    save_model(*random_model(hidden_size=96), tmp_path)
    (word,) = LAC(tmp_path).analyze("https://example.org/" + "team/2026/" * 8)
    assert word.score == pytest.approx(1, abs=1e-3)


def test_added_character_has_its_own_embedding(random_model, tmp_path):
    model, tokenizer = random_model()
    tokenizer.add_tokens(["𠮷"])
    model.resize_token_embeddings(len(tokenizer))
    save_model(model, tokenizer, tmp_path)
    row = read_model(tmp_path).row_of_code_point[ord("𠮷")]
    assert row == model.row_of_id[tokenizer.convert_tokens_to_ids("𠮷")] == model.config.embedding_rows - 1


def test_result_does_not_depend_on_batch(random_model, tmp_path):
    save_model(*random_model(hidden_size=80, **FORMAT_2), tmp_path)
    texts = [*generate_messy_texts(1, 300), *TEXTS, "".join(SENTENCES) * 4, "好"]
    for lac in (LAC(), LAC(tmp_path)):
        assert lac.analyze(texts) == [lac.analyze(text) for text in texts]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_float_types_load_exactly(random_model, tmp_path, dtype):
    model, tokenizer = random_model(**FORMAT_2)
    save_model(model.to(dtype), tokenizer, tmp_path / "converted")
    save_model(model.float(), tokenizer, tmp_path / "float32")
    assert LAC(tmp_path / "converted").analyze(SENTENCES) == LAC(tmp_path / "float32").analyze(SENTENCES)


@pytest.fixture
def model_directory(tmp_path):
    return shutil.copytree(BUNDLED_MODEL_DIRECTORY, tmp_path / "model")


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("content", ["", "[]", "{}", "[" * 1_000_000], ids=["empty", "list", "object", "nested"])
def test_damaged_file_is_refused(model_directory, name, content):
    (model_directory / name).write_text(content)
    with pytest.raises(ValueError, match="cannot load the model"):
        LAC(model_directory)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"num_hidden_layers": 0}, "num_hidden_layers must be a positive integer"),
        ({"num_hidden_layers": 10**9}, r"encoder\.layers\.\d\.input_weight' is missing"),
        ({"hidden_size": 7}, r"input_weight must be float32 of shape"),
        ({"bigram_buckets": 7, "bigram_size": 32}, "bigram_embedding"),
        ({"confidence_threshold": None}, "confidence_threshold must be a number"),
    ],
)
def test_inconsistent_config_is_refused(model_directory, setting, message):
    path = model_directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | setting))
    with pytest.raises(ValueError, match=message):
        LAC(model_directory)


@pytest.mark.parametrize(("name", "addend"), [("head.bias", np.nan), ("row_of_id", 1)])
def test_invalid_tensor_is_refused(model_directory, name, addend):
    tensors = safetensors.numpy.load_file(model_directory / "model.safetensors")
    safetensors.numpy.save_file(tensors | {name: tensors[name] + addend}, model_directory / "model.safetensors")
    with pytest.raises(ValueError, match=name):
        LAC(model_directory)


def test_engine_imports_neither_torch_nor_transformers():
    program = "import sys, hf_lac.cli; hf_lac.LAC().run('你好'); print({'torch', 'transformers'} & sys.modules.keys())"
    assert run_python("-c", program).strip() == "set()"

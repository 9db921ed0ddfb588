"""An exported directory: card, remote code and endpoint handler."""

import json
import re
import runpy
import sys

import pytest
import safetensors.torch
import torch
from huggingface_hub import ModelCard
from mock_hub import find_metadata_errors
from samples import ROOT, run_python

from hf_lac import LAC
from hf_lac.core.model_directory import BUNDLED_MODEL_DIRECTORY, read_config
from hf_lac.hub import card as card_module
from hf_lac.hub.card import render_card, render_space_card
from hf_lac.model.remote_code import build_remote_code, find_remote_code
from hf_lac.model.saving import save_model

CARD_DIRECTORY = ROOT / "model_card"


def test_the_bundled_models_card(exported, lac):
    card = ModelCard.load(exported / "README.md")
    metadata = card.data
    assert (metadata.library_name, metadata.pipeline_tag) == ("transformers", "token-classification")
    assert len(metadata.eval_results or []) == 17, "run scripts/compare.py --record for the new weights"
    assert not list(find_metadata_errors(str(card)))
    for example in metadata.widget:
        assert example["output"]["text"] == " ".join(map("/".join, zip(*lac.run(example["text"]), strict=True)))
    assert all(text in card.text for text in ["Baidu LAC 2.1.2", "中文说明", "| xc |"])
    assert (exported / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_another_model_gets_its_own_card(random_model, tagged_file, tmp_path):
    save_model(*random_model(added_tags=1), tmp_path / "model")
    card = ModelCard(render_card(tmp_path / "model", CARD_DIRECTORY, "user/model", [tagged_file]))
    assert {result.dataset_name for result in card.data.eval_results} == {"tagged"}
    assert next(result.metric_value for result in card.data.eval_results if result.metric_type == "accuracy") < 30
    assert "`X0`" in card.text
    assert "msra_ner" not in card.text


def test_only_the_bundled_weights_are_declared_apache(random_model, tmp_path, monkeypatch):
    save_model(*random_model(), tmp_path / "bundled")
    save_model(*random_model(added_tags=1), tmp_path / "derived")
    format_1_directory = ROOT / "tests/data/format_1"
    model, tokenizer = random_model()
    save_model(
        model.from_pretrained(format_1_directory), tokenizer.from_pretrained(format_1_directory), tmp_path / "resaved"
    )
    monkeypatch.setattr(card_module, "BUNDLED_MODEL_DIRECTORY", tmp_path / "bundled")
    for directory, expected in [
        (tmp_path / "bundled", "apache-2.0"),
        (tmp_path / "derived", None),
        (format_1_directory, "other"),
        (tmp_path / "resaved", "other"),
    ]:
        for text in (render_card(directory, CARD_DIRECTORY, "a/b", []), render_space_card(directory, CARD_DIRECTORY)):
            assert ModelCard(text).data.license == expected
            assert ("for research use only (" in text) == (expected == "other")


def test_load_save_load_without_the_package(bundled, lac, tmp_path):
    """Both the installed classes' `save_pretrained` and the remote ones' must write a complete directory."""
    program = """
import json, sys
sys.modules["hf_lac"] = sys.modules["numba"] = None
from transformers import AutoModel, AutoTokenizer, pipeline
first, second, third = sys.argv[1:]
model = AutoModel.from_pretrained(first, trust_remote_code=True)
tokenizer = AutoTokenizer.from_pretrained(first, trust_remote_code=True)
model.save_pretrained(second), tokenizer.save_pretrained(second)
pipeline("ner", second, trust_remote_code=True).save_pretrained(third)
print(json.dumps([word.tag for word in model.analyze("我们去北京", tokenizer)]))
for task in ("token-classification", "ner", None):
    analyze = pipeline(task, third, aggregation_strategy="simple", trust_remote_code=True)
    assert type(analyze).__name__ == "LacPipeline"
    print(json.dumps([group["entity_group"] for group in analyze("我们去北京")]))
"""
    directories = [tmp_path / name for name in ("first", "second", "third")]
    for component in bundled:
        component.save_pretrained(directories[0])
    lines = run_python("-c", program, *directories).splitlines()
    assert list(map(json.loads, lines)) == [lac.run("我们去北京")[1]] * 4
    before, after = (
        safetensors.torch.load_file(directory / "model.safetensors")
        for directory in (BUNDLED_MODEL_DIRECTORY, directories[2])
    )
    torch.testing.assert_close(after, before, atol=0, rtol=0)
    assert read_config(directories[2]).keys() == read_config(directories[0]).keys()
    assert LAC(directories[2]).run("我们去北京") == lac.run("我们去北京")


def test_the_modeling_file_names_all_its_dependencies(exported):
    """Transformers before 5.10 copies only those."""
    sources = build_remote_code()
    assert {path.name for path in find_remote_code(exported)} == sources.keys()
    modules = re.findall(r"^\s*from \.(\w+) import", sources["modeling_lac.py"], re.MULTILINE)
    assert sources.keys() - {f"{module}.py" for module in modules} == {"modeling_lac.py", "tokenization_lac.py"}


@pytest.fixture
def handler(exported, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return runpy.run_path(exported / "handler.py")["EndpointHandler"](exported)


def test_the_handler_takes_batches_and_ignores_labels(handler):
    results = handler({"inputs": ["我们。", ""], "parameters": {"ignore_labels": ["w"]}})
    assert [[group["word"] for group in result] for result in results] == [["我们"], []]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({}, "expected"),
        ("text", "expected"),
        ({"inputs": ["好", 1]}, r"inputs\[1\] is int"),
        ({"inputs": "好" * 100_001}, "100,001 characters"),
        ({"inputs": [""] * 1001}, "1,001 texts"),
        ({"inputs": "好", "parameters": {"ignore_labels": "w"}}, "list of tags"),
    ],
)
def test_the_handler_refuses_invalid_requests(handler, body, message):
    with pytest.raises(ValueError, match=message):
        handler(body)

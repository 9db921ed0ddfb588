"""The ONNX graph. An export takes many seconds, so one test checks all of it."""

import json
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from samples import ROOT, SENTENCES, run_python

from hf_lac.hub.export import export_model
from hf_lac.model.saving import save_model

TEXT = SENTENCES[1]


@pytest.fixture
def onnx_export(random_model, tmp_path):
    model, tokenizer = random_model(bigram_buckets=1000, auxiliary_heads=True, num_hidden_layers=1)
    model.head.transitions.data[0::2, 1::2] += 3  # favours words of several characters
    save_model(model, tokenizer, tmp_path / "model")
    export_model(tmp_path / "model", tmp_path / "model", ROOT / "model_card", onnx=True)
    return model, tokenizer, tmp_path / "model/model.onnx"


def format_words(model, tokenizer):
    return " ".join(f"{word.text}/{word.tag}" for word in model.analyze(TEXT, tokenizer)) + "\n"


@torch.no_grad()
def test_the_graph_matches_the_torch_model(onnx_export):
    model, tokenizer, path = onnx_export
    graph = onnx.load(path, load_external_data=False)
    onnx.checker.check_model(graph)
    assert [opset.domain for opset in graph.opset_import] == [""]
    assert str(ROOT).encode() not in graph.SerializeToString()
    table_types = [tensor.data_type for tensor in graph.graph.initializer if tensor.dims == [1000, 32]]
    assert table_types == [onnx.TensorProto.INT8]

    texts = [*SENTENCES, *(text[::-1] for text in SENTENCES), "".join(SENTENCES), "好", "ＡＢ𠮷\U0010ffff"]
    code_points = np.full((len(texts), max(map(len, texts))), ord("我"), np.int32)
    for row, text in zip(code_points, texts, strict=True):
        row[: len(text)] = list(map(ord, text))
    session = onnxruntime.InferenceSession(path)
    inputs = {"code_points": code_points, "lengths": np.int32(list(map(len, texts)))}
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    output, mask = model(**batch), batch["attention_mask"].bool()
    expected = {
        "labels": output.logits.argmax(-1),
        "scores": model.decode(output.emissions.transpose(0, 1), mask.T).word_scores.T,
        "fine_probabilities": output.fine_probabilities,
        "importance_probabilities": output.importance_probabilities,
    }
    for name, actual in zip(expected, session.run(list(expected), inputs), strict=True):
        np.testing.assert_allclose(actual[mask], expected[name][mask], atol=1e-3, err_msg=name)
        assert (actual[~mask] == (-1 if name == "labels" else 0)).all()
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == list(model.config.id2label.values())
    assert run_python(ROOT / "docs/examples/onnx_tag.py", path, TEXT) == format_words(model, tokenizer)


@pytest.mark.heavy
def test_the_node_example(onnx_export, tmp_path):
    model, tokenizer, path = onnx_export
    script = shutil.copy(ROOT / "docs/examples/onnx_tag.mjs", tmp_path)
    subprocess.run(["npm", "install", "--prefix", tmp_path, "--ignore-scripts", "onnxruntime-web"], check=True)
    output = subprocess.check_output(["node", script, path.parent, TEXT], encoding="utf-8")
    assert output == format_words(model, tokenizer)

"""The torch model and its pipeline, under the conventions of Transformers."""

import gc
import itertools
import json
import shutil

import pytest
import safetensors.torch
import torch
from samples import ROOT, SENTENCES, compute_agreement, generate_messy_texts
from transformers import DataCollatorForTokenClassification, TokenClassificationPipeline, Trainer, TrainingArguments
from transformers.pipelines.pt_utils import KeyDataset

from hf_lac import LAC
from hf_lac.core.model_directory import BUNDLED_MODEL_DIRECTORY, compute_weights_digest, find_model, read_config
from hf_lac.core.model_format import FORMAT_VERSION
from hf_lac.hub.export import export_model
from hf_lac.model.configuration_lac import LacConfig
from hf_lac.model.modeling_lac import LacModel
from hf_lac.model.pipeline_lac import LacPipeline
from hf_lac.model.saving import save_model
from hf_lac.model.tokenization_lac import LacTokenizer

FORMAT_1_DIRECTORY = ROOT / "tests/data/format_1"
BIGRAM_TABLE = "encoder.bigram_embedding.weight"


@pytest.fixture
def format_2_model(random_model):
    model, tokenizer = random_model(bigram_buckets=1000, auxiliary_heads=True)
    model.head.transitions.data[0::2, 1::2] += 3  # favours words of several characters
    return model, tokenizer


@pytest.fixture
def format_2_directory(format_2_model, tmp_path):
    save_model(*format_2_model, tmp_path / "format_2")
    return tmp_path / "format_2"


@pytest.fixture
def pipeline(bundled):
    return LacPipeline(*bundled, device="cpu")


def convert_to_tuples(results):
    return [[(item["word"], item["entity_group"], item["start"], item["end"]) for item in items] for items in results]


def test_default_config_matches_the_paper():
    config = LacConfig()
    assert (config.embedding_size, config.num_hidden_layers, config.hidden_size, config.num_labels) == (128, 2, 256, 56)
    model = LacModel(config)
    for weight in (model.encoder.embedding.weight, model.encoder.layers[1].gate_weight, model.head.weight):
        assert 0.09 < weight.abs().max() <= 0.1


@pytest.mark.parametrize("load", [LacModel.from_pretrained, LAC])
def test_a_newer_format_is_refused(tmp_path, load):
    directory = shutil.copytree(FORMAT_1_DIRECTORY, tmp_path / "model")
    config = json.loads((directory / "config.json").read_bytes())
    (directory / "config.json").write_text(json.dumps(config | {"format_version": 99}))
    with pytest.raises(ValueError, match=r"format version 99.*upgrade"):
        load(directory)


@pytest.mark.parametrize(
    ("content", "message"),
    [("[]", "a JSON object, not list"), ("[" * 10**6, "too deeply"), ("{", "not valid JSON")],
    ids=["list", "nested", "truncated"],
)
def test_a_malformed_config_is_named(tmp_path, content, message):
    (tmp_path / "config.json").write_text(content)
    with pytest.raises(ValueError, match=f"config.json .*{message}"):
        read_config(tmp_path)


def test_the_weights_digest_depends_only_on_the_data_files(tmp_path):
    directory = shutil.copytree(FORMAT_1_DIRECTORY, tmp_path / "model")
    (directory / "notes.txt").touch()
    digests = [compute_weights_digest(directory)]
    assert digests == [compute_weights_digest(FORMAT_1_DIRECTORY)]
    for path in FORMAT_1_DIRECTORY.iterdir():
        (directory / path.name).write_bytes(path.read_bytes() + b" ")
        digests.append(compute_weights_digest(directory))
    assert len(set(digests)) == 5


@pytest.mark.parametrize("model_path", [None, BUNDLED_MODEL_DIRECTORY])
def test_a_local_model_has_no_revision(model_path):
    with pytest.raises(ValueError, match="revision='v1' needs a Hub id"):
        find_model(model_path, "v1")


def test_tokenizer_gives_one_token_a_code_point(bundled):
    text = "Ａb 臺𠮷\n[PAD]é\u0301👍🏽"
    encoding = bundled[1](text, return_offsets_mapping=True)
    assert encoding["offset_mapping"] == [(index, index + 1) for index in range(len(text))]
    assert bundled[1].pad_token_id not in encoding["input_ids"]
    assert bundled[1].decode(bundled[1]("臺灣Ａb c")["input_ids"]) == "臺灣Ａb c"


def test_width_case_and_script_share_an_embedding(bundled, lac):
    model, tokenizer = bundled
    plain, variant = "学习语言abc12", "學習語言ＡBｃ１２"
    rows = [model.row_of_id[tokenizer(text)["input_ids"]].tolist() for text in (plain, variant)]
    assert rows[0] == rows[1]
    assert len(set(rows[0])) == len(plain)
    assert "".join(lac.run(variant)[0]) == variant


@pytest.mark.parametrize("side", ["right", "left"])
@torch.no_grad()
def test_padding_changes_nothing(format_2_model, side):
    model, tokenizer = format_2_model
    batch = tokenizer(SENTENCES, padding=True, padding_side=side, return_tensors="pt")
    for text, logits, mask in zip(SENTENCES, model(**batch).logits, batch["attention_mask"].bool(), strict=True):
        alone = model(**tokenizer(text, return_tensors="pt")).logits[0]
        torch.testing.assert_close(logits[mask].softmax(-1), alone.softmax(-1), atol=1e-4, rtol=0)


@pytest.mark.parametrize("model_name", ["random", "bundled"])
def test_the_stock_pipeline_gives_the_viterbi_words(random_model, bundled, model_name):
    model, tokenizer = random_model() if model_name == "random" else bundled
    texts = SENTENCES[:12]  # no text rule applies to these
    stock = TokenClassificationPipeline(model=model, tokenizer=tokenizer, aggregation_strategy="simple", device="cpu")
    for groups, words in zip(stock(texts), model.analyze(texts, tokenizer), strict=True):
        assert [(g["entity_group"], g["start"], g["end"]) for g in groups] == [word[1:4] for word in words]
        assert all(0 < group["score"] <= 1 for group in groups)


def test_the_pipeline_matches_lac(pipeline, lac):
    for analyzer in (pipeline, lac):
        analyzer.add_word("地铁票价/FARE")
        analyzer.load_userdict(["生长速度 5 nz"])
    texts = [*SENTENCES, "", "".join(SENTENCES) * 5, *generate_messy_texts(0, 40)]
    results = convert_to_tuples(pipeline(texts, batch_size=8))
    assert ["".join(word[0] for word in words) for words in results] == texts
    assert compute_agreement(results, lac.analyze(texts)) > 0.98
    assert {"FARE", "nz"} <= {word[1] for words in results[8:11] for word in words}


def test_pipeline_settings(bundled):
    pipeline = LacPipeline(*bundled, device="cpu", ignore_labels=["w"])
    pipeline.add_word("成都/LOC")
    assert [group["word"] for group in pipeline("成都。")] == ["成都"]
    assert [group["word"] for group in pipeline("成都。", ignore_labels="LOC")] == ["。"]
    assert [token["entity"] for token in pipeline("成都。", aggregation_strategy="none")] == ["B-LOC", "I-LOC"]
    assert [token["word"] for token in pipeline("成都", aggregation_strategy="none", ignore_labels="I-LOC")] == ["成"]
    for name in ("aggregation_strategy", "mode"):
        with pytest.raises(ValueError, match=f"{name} must be one of .* not 'best'"):
            pipeline("好", **{name: "best"})


@pytest.mark.parametrize("container", [list, iter])
def test_the_pipeline_names_an_invalid_item(pipeline, container):
    with pytest.raises(TypeError, match="item 4 is int"):
        list(pipeline(container(["好"] * 4 + [3])))
    assert gc.isenabled()


def test_the_pipeline_reads_streams_lazily(pipeline):
    stream = itertools.cycle(SENTENCES)
    results, expected = pipeline(stream), convert_to_tuples(pipeline(SENTENCES))
    assert convert_to_tuples(itertools.islice(results, 3)) == expected[:3]
    assert next(stream) == SENTENCES[3]
    assert convert_to_tuples(pipeline(KeyDataset([{"text": text} for text in SENTENCES], "text"))) == expected


def test_fine_words_and_importance_match_lac(format_2_model, format_2_directory):
    model, tokenizer = format_2_model
    pipeline, lac = LacPipeline(model, tokenizer, device="cpu", mode="fine"), LAC(format_2_directory, mode="rank")
    fine_words = convert_to_tuples(pipeline(SENTENCES))
    assert fine_words != convert_to_tuples(pipeline(SENTENCES, mode="lac"))
    assert fine_words == [[word[:4] for word in words] for words in model.analyze(SENTENCES, tokenizer, fine=True)]
    assert compute_agreement(fine_words, lac.analyze(SENTENCES, fine=True)) > 0.9  # a random model has many near ties
    ranked = [
        [(group["word"], group["entity_group"], group["importance"]) for group in groups]
        for groups in pipeline(SENTENCES, mode="rank")
    ]
    assert len({level for words in ranked for *_, level in words}) > 1
    assert compute_agreement(ranked, [zip(*result, strict=True) for result in lac.run(SENTENCES)]) > 0.9


def test_fine_words_and_importance_need_auxiliary_heads(random_model):
    model, tokenizer = random_model()
    assert model(**tokenizer("好", return_tensors="pt")).fine_probabilities is None
    with pytest.raises(ValueError, match="importance needs a model with auxiliary heads"):
        LacPipeline(model, tokenizer, device="cpu", mode="rank")("好")
    with pytest.raises(ValueError, match="fine segmentation needs a model with auxiliary heads"):
        model.analyze("好", tokenizer, fine=True)


@pytest.mark.parametrize("bigram_buckets", [0, 1000])
@torch.no_grad()
def test_hidden_states_and_auxiliary_outputs(random_model, bigram_buckets):
    model, tokenizer = random_model(bigram_buckets=bigram_buckets, auxiliary_heads=True)
    batch = tokenizer(["我们去成都", "看熊猫"], padding=True, return_tensors="pt")
    output, plain_output = model(**batch, output_hidden_states=True), model(**batch)
    embeddings, _, features = output.hidden_states
    assert plain_output.hidden_states is None
    torch.testing.assert_close(embeddings[..., :16], model.get_input_embeddings()(batch["input_ids"]))
    torch.testing.assert_close(output.logits, plain_output.logits)
    torch.testing.assert_close(plain_output.emissions, model.head(features))
    torch.testing.assert_close(plain_output.fine_probabilities, model.fine_head(features)[..., 0].sigmoid())
    torch.testing.assert_close(plain_output.importance_probabilities, model.importance_head(features).softmax(-1))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_keeps_the_integer_buffers(format_2_model, format_2_directory, tmp_path, dtype):
    model, tokenizer = format_2_model
    expected_words = model.analyze(SENTENCES, tokenizer)
    expected = {name: model.state_dict()[name].clone() for name in (BIGRAM_TABLE, "row_of_id")}
    save_model(model.to(dtype), tokenizer, tmp_path / "half")
    for loaded in (
        LacModel.from_pretrained(tmp_path / "half"),
        LacModel.from_pretrained(format_2_directory, dtype=dtype),
    ):
        torch.testing.assert_close({name: loaded.state_dict()[name] for name in expected}, expected, atol=0, rtol=0)
        assert loaded.dtype == dtype
        assert compute_agreement(loaded.analyze(SENTENCES, tokenizer), expected_words) > 0.9
    assert compute_agreement(LAC(tmp_path / "half").analyze(SENTENCES), expected_words) > 0.9


def test_missing_tensors_are_initialized():
    config = LacConfig.from_pretrained(FORMAT_1_DIRECTORY, bigram_buckets=1000, auxiliary_heads=True)
    tensors = safetensors.torch.load_file(FORMAT_1_DIRECTORY / "model.safetensors")
    tensors = {name: tensor for name, tensor in tensors.items() if name.startswith("head.")}
    loaded = LacModel.from_pretrained(None, config=config, state_dict=dict(tensors)).state_dict()
    torch.testing.assert_close(loaded[BIGRAM_TABLE], torch.zeros(1000, 32, dtype=torch.int8))
    assert loaded["row_of_id"].tolist() == list(range(config.vocab_size))
    assert 0 < loaded["fine_head.weight"].abs().max() <= 0.1
    torch.testing.assert_close({name: loaded[name] for name in tensors}, tensors, atol=0, rtol=0)


def test_resize_token_embeddings_adds_a_character(format_2_model, tmp_path):
    model, tokenizer = format_2_model
    expected_words, table = model.analyze(SENTENCES, tokenizer), model.state_dict()[BIGRAM_TABLE].clone()
    tokenizer.add_tokens(["𠮷"])
    embedding = model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=64)
    new_row = model.row_of_id[tokenizer("𠮷")["input_ids"]]
    assert (model.row_of_id == new_row).sum() == 1
    assert model.config.vocab_size == len(model.row_of_id) == -(-len(tokenizer) // 64) * 64
    embedding.weight.data[new_row] *= -1
    save_model(model, tokenizer, tmp_path)
    model, tokenizer = LacModel.from_pretrained(tmp_path), LacTokenizer.from_pretrained(tmp_path)
    assert model.analyze(SENTENCES, tokenizer) == expected_words
    assert torch.equal(model.state_dict()[BIGRAM_TABLE], table)
    scores = [[word.score for word in words] for words in (model.analyze("𠮷", tokenizer), LAC(tmp_path).analyze("𠮷"))]
    assert scores[0] == pytest.approx(scores[1], rel=0.05)


@pytest.mark.parametrize("labels", [{"id2label": {0: "O", 1: "B-X", 2: "I-X"}}, {"num_labels": 4}])
def test_foreign_labels_are_refused_at_load(labels):
    with pytest.raises(ValueError, match=r"id2label must .* use LAC\.train"):
        LacModel.from_pretrained(FORMAT_1_DIRECTORY, ignore_mismatched_sizes=True, **labels)


def test_the_stock_trainer_learns_an_appended_tag(format_2_model, format_2_directory, tmp_path):
    original, tokenizer = format_2_model
    id2label = original.config.id2label | {56: "B-X", 57: "I-X"}
    model = LacModel.from_pretrained(format_2_directory, id2label=id2label, ignore_mismatched_sizes=True)
    names = {"我们去成都": ["B-r", "I-r", "B-v", "B-LOC", "I-LOC"], "看熊猫": ["B-v", None, "I-X"]}
    rows = [
        {**tokenizer(text), "labels": [model.config.label2id.get(name, -100) for name in labels]}
        for text, labels in names.items()
    ]
    settings = TrainingArguments(
        tmp_path, max_steps=60, learning_rate=0.05, weight_decay=0.01, use_cpu=True, report_to=[]
    )
    trainer = Trainer(model, settings, DataCollatorForTokenClassification(tokenizer), rows, processing_class=tokenizer)
    trainer.train()
    labels = trainer.predict(rows).predictions.argmax(-1)
    assert [model.config.id2label[label] for label in labels[0]] == names["我们去成都"]
    assert LAC(tmp_path / "checkpoint-60").run("看熊猫") == [["看", "熊猫"], ["v", "X"]]
    table = LacModel.from_pretrained(tmp_path / "checkpoint-60").state_dict()[BIGRAM_TABLE]
    torch.testing.assert_close(table, original.state_dict()[BIGRAM_TABLE], atol=0, rtol=0)


def test_a_format_1_model_gives_the_words_of_its_own_version(tmp_path):
    """hf-lac 0.2 trained the sample on `samples.TAGGED`, and wrote format_1_words.txt with it."""
    lines = (ROOT / "tests/data/format_1_words.txt").read_text(encoding="utf-8").splitlines()
    expected = [[tuple(item.split("/")) for item in line.split()] for line in lines]
    texts = ["".join(word for word, _ in words) for words in expected]
    export_model(FORMAT_1_DIRECTORY, tmp_path, ROOT / "model_card")
    assert [read_config(directory)["format_version"] for directory in (FORMAT_1_DIRECTORY, tmp_path)] == [
        1,
        FORMAT_VERSION,
    ]
    for directory in (FORMAT_1_DIRECTORY, tmp_path):
        model, tokenizer = LacModel.from_pretrained(directory), LacTokenizer.from_pretrained(directory)
        for results in (LAC(directory).analyze(texts), model.analyze(texts, tokenizer)):
            assert [[word[:2] for word in words] for words in results] == expected

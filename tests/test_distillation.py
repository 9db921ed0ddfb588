"""From a tiny BERT to a teacher, to shards, to a student."""

from random import Random

import pyarrow as pa
import pyarrow.parquet
import pytest
import torch
from samples import SENTENCES, TAGGED, run_two_ranks
from transformers import BertConfig, BertForMaskedLM, BertModel, BertTokenizer

from hf_lac import LAC, InputError
from hf_lac.core.model_directory import BUNDLED_MODEL_DIRECTORY
from hf_lac.corpora.readers import read_sentences
from hf_lac.corpora.sentence import SOFT_RANKS, Sentence
from hf_lac.corpora.source import Source
from hf_lac.distillation.pseudo_labels import pseudo_label
from hf_lac.distillation.selection import select_uncertain_sentences
from hf_lac.distillation.shard_inputs import LabellingJob
from hf_lac.distillation.text_augmentation import TextAugmenter
from hf_lac.model.saving import save_model
from hf_lac.training.models import build_starting_model, load_model
from hf_lac.training.recipe import CorpusSettings, ModelSettings, Recipe, TrainingSettings
from hf_lac.training.trainer import Trainer, train

TRAINING = TrainingSettings(
    steps=120, batch_lines=8, optimizer="adamw", learning_rate=0.01, embedding_rate=0.05, head_rate=0.03
)
WORDS = [[item.split("/")[0] for item in line.split()] for line in TAGGED]
RANKS = [[min(len(word), 3) for word in words] for words in WORDS]


def replace(job, **changes):
    return job.model_copy(update=changes)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("distillation")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join(SENTENCES)))]
    BertTokenizer({token: row for row, token in enumerate(tokens)}).save_pretrained(directory / "bert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 128}
    BertForMaskedLM(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(directory / "bert")
    (directory / "tagged.txt").write_text("\n".join(TAGGED), encoding="utf-8")
    (directory / "raw.txt").write_text("\n\n".join(SENTENCES[:8]), encoding="utf-8")
    (directory / "fine.txt").write_text("\n".join(map(" ".join, SENTENCES[:8])), encoding="utf-8")
    pyarrow.parquet.write_table(pa.table({"words": WORDS, "ranks": RANKS}), directory / "ranks.parquet")
    corpora = [
        CorpusSettings(path=str(directory / "tagged.txt"), share=2),
        CorpusSettings(path=str(directory / "fine.txt"), format="words", head="fine"),
        CorpusSettings(path=str(directory / "ranks.parquet"), head="importance"),
    ]
    model = ModelSettings(bert=str(directory / "bert"), num_hidden_layers=2, frozen_layers=1, auxiliary_heads=True)
    training = replace(TRAINING, batch_lines=16, steps=160)
    train(Recipe(output=str(directory), corpora=corpora, model=model, training=training))
    return directory


@pytest.fixture
def job(directory):
    return LabellingJob(inputs=[str(directory / "raw.txt")], teacher=str(directory / "model"), shard_characters=30)


def test_only_the_teachers_upper_layers_learn(directory):
    before, after = BertModel.from_pretrained(directory / "bert"), load_model(directory / "model")[0].encoder.bert
    pairs = zip(before.encoder.layer, after.encoder.layer, strict=False)
    assert [torch.equal(old.output.dense.weight, new.output.dense.weight) for old, new in pairs] == [True, False]


def test_the_engine_refuses_a_teacher(directory):
    with pytest.raises(ValueError, match="lac-teacher"):
        LAC(directory / "model")


@pytest.mark.parametrize("options", [{}, {"int8": True}])
def test_shards_hold_the_teachers_words_and_soft_targets(job, tmp_path, options):
    pseudo_label(replace(job, **options), tmp_path)
    sentences = list(read_sentences(Source(path=str(tmp_path))))
    assert [sentence.words for sentence in sentences] == WORDS
    assert all(
        sum(s.soft_weights) == pytest.approx(len(s.soft_labels) / SOFT_RANKS, 1e-3) == len(s.text) for s in sentences
    )


def test_filling_keeps_a_corpus_labels_and_adds_the_rest(job, tmp_path):
    text, name_length = SENTENCES[0], len(WORDS[0][0])
    labels = ["B-ORG", *["I-ORG"] * (name_length - 1), *["O"] * (len(text) - name_length)]
    (tmp_path / "names.bio").write_text("\n".join(map(" ".join, zip(text, labels, strict=True))), encoding="utf-8")
    pseudo_label(replace(job, inputs=[str(tmp_path / "names.bio")], fill=True), tmp_path / "shards")
    (sentence,) = read_sentences(Source(path=str(tmp_path / "shards")))
    assert not TAGGED[0].split()[0].endswith("/ORG")  # the teacher alone would say otherwise
    assert (sentence.words, sentence.tags[0]) == (WORDS[0], "ORG")
    assert sentence.soft_labels


def test_labelling_resumes_and_refuses_another_job(job, tmp_path):
    pseudo_label(job, tmp_path, max_shards=1)
    (first,) = tmp_path.glob("*.parquet")
    written = first.stat().st_mtime_ns
    pseudo_label(job, tmp_path)
    assert first.stat().st_mtime_ns == written
    assert [sentence.text for sentence in read_sentences(Source(path=str(tmp_path)))] == SENTENCES[:8]
    with pytest.raises(InputError, match="other shard_characters"):
        pseudo_label(replace(job, shard_characters=9), tmp_path)


def test_two_processes_share_the_shards(job, tmp_path):
    options = ["--teacher", job.teacher, "--output", tmp_path, "--shard-characters", job.shard_characters]
    assert "2 processes" in run_two_ranks("pseudo_label.py", *job.inputs, *options)
    assert [sentence.words for sentence in read_sentences(Source(path=str(tmp_path)))] == WORDS


def test_a_student_learns_from_soft_targets_alone(job, tmp_path):
    pseudo_label(job, tmp_path / "shards")
    model = ModelSettings(embedding_size=16, hidden_size=16, min_character_count=1, auxiliary_heads=True)
    recipe = Recipe(
        output=str(tmp_path), corpora=[CorpusSettings(path=str(tmp_path / "shards"))], model=model, training=TRAINING
    )
    model_directory = train(recipe)
    assert LAC(model_directory, mode="seg").run(SENTENCES[:8]) == WORDS
    assert LAC(model_directory, mode="fine").run(SENTENCES[1]) == list(SENTENCES[1])
    assert LAC(model_directory, mode="rank").run(SENTENCES[1])[2][:-1] == RANKS[1][:-1]


def test_a_widened_embedding_keeps_the_answers_and_adds_berts_knowledge(directory, random_model, tmp_path):
    model, tokenizer = random_model(embedding_size=8, bigram_buckets=50)
    save_model(model, tokenizer, tmp_path)
    widened, _ = build_starting_model(
        ModelSettings(start=str(tmp_path), embedding_size=20, embeddings_from=str(directory / "bert")), []
    )
    save_model(widened, tokenizer, tmp_path)
    widened, _ = load_model(tmp_path)
    batch = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    torch.testing.assert_close(widened(**batch).emissions, model(**batch).emissions, atol=1e-4, rtol=0)
    assert torch.linalg.matrix_rank(widened.encoder.embedding.weight) == 20


def test_a_student_chooses_what_is_labelled(job, tmp_path):
    pseudo_label(replace(job, student=str(BUNDLED_MODEL_DIRECTORY), keep=0.3), tmp_path)
    texts = {sentence.text for sentence in read_sentences(Source(path=str(tmp_path)))}
    assert texts < set(SENTENCES[:8])
    assert 2 <= len(texts) <= 4


def test_selection_prefers_disagreement(lac):
    agreed = Sentence(["我们", "去", "北京"], ["r", "v", "LOC"])
    disputed = Sentence(["我", "们去北", "京"], ["r", "PER", "n"])
    assert select_uncertain_sentences(lac, [agreed, disputed, agreed], 0.3) == [disputed]


@torch.no_grad()
def test_a_packed_teacher_equals_bert_on_each_text(directory):
    model, tokenizer = load_model(directory / "model")
    first, second = (tokenizer(text)["input_ids"] for text in SENTENCES[:2])
    input_ids = torch.tensor([*first, 0, 0, *second])[:, None]
    expected = [
        model.encoder.bert(torch.tensor([[2, *model.row_of_id[ids], 3]])).last_hidden_state[0, 1:-1]
        for ids in (first, second)
    ]
    features = model.compute_features(input_ids, input_ids > 0)[input_ids > 0]
    torch.testing.assert_close(features, torch.cat(expected), atol=1e-4, rtol=0)


def test_masked_language_modelling_learns_from_raw_text(directory, tmp_path):
    recipe = Recipe(
        output=str(tmp_path),
        corpora=[CorpusSettings(path=str(directory / "raw.txt"), format="text")],
        model=ModelSettings(bert=str(directory / "bert"), num_hidden_layers=1),
        training=replace(TRAINING, masked_characters=0.2),
    )
    trainer = Trainer(recipe)
    batch = trainer.collator.build_batch(trainer.sampler.plan_round(0)[0])
    initial_loss = trainer.objective(batch)
    trainer.train()
    assert trainer.objective(batch) < 0.5 * initial_loss


def test_shards_of_a_changed_teacher_are_refused(job, tmp_path):
    model, tokenizer = load_model(job.teacher)
    save_model(model, tokenizer, tmp_path / "teacher")
    job = replace(job, teacher=str(tmp_path / "teacher"))
    pseudo_label(job, tmp_path / "shards", max_shards=1)
    model.head.bias.data += 1
    save_model(model, tokenizer, tmp_path / "teacher")
    with pytest.raises(InputError, match="other teacher weights"):
        pseudo_label(job, tmp_path / "shards")


def test_augmentation_tags_only_listed_names():
    sentences = [Sentence(["李雷", "喜欢", "《", "边城", "》", "。"], ["PER", "v", "w", "nw", "w", "w"])] * 300
    results = list(TextAugmenter(sentences, {"PER": ["韩梅梅"], "v": ["讨厌"]}, Random(0)).generate_sentences())
    tagged_words = {
        pair for result in results for pair in zip(result.words, result.tags, strict=True) if pair[1] != "!"
    }
    assert tagged_words == {("韩梅梅", "PER")}
    assert all(any(part in result.text for result in results) for part in ("讨厌", "喜欢边城", "@", "http", "。李雷"))


def test_augmentation_replaces_a_lone_surname_with_a_surname():
    sentences = [Sentence(["王", "经理"], ["PER", "n"])] * 100
    results = TextAugmenter(sentences, {"PER": ["韩梅梅"], "surname": ["邝"]}, Random(0)).generate_sentences()
    assert {word for each in results for word, tag in zip(each.words, each.tags, strict=True) if tag == "PER"} == {"邝"}


def test_augmented_shards_hold_new_text(directory, job, tmp_path):
    pseudo_label(replace(job, inputs=[str(directory / "tagged.txt")], augment=3, shard_characters=500), tmp_path)
    shards = [{each.text for each in read_sentences(Source(path=str(path)))} for path in tmp_path.glob("*.parquet")]
    assert len(set(map(frozenset, [*shards, SENTENCES[:8]]))) == 4

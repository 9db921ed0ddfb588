"""Corpora as flat arrays, against the sentences that the general reader gives."""

import pickle
import random

import pyarrow as pa
import pyarrow.parquet
import pytest

from hf_lac import InputError
from hf_lac.core.tags import TAGS, build_id2label
from hf_lac.corpora.flat_lines import FlatLines, split_sentences
from hf_lac.corpora.readers import read_sentences
from hf_lac.corpora.sentence import Sentence
from hf_lac.corpora.source import Source
from hf_lac.corpora.store import load_corpus, load_importance_corpus
from hf_lac.corpora.tag_constraint import parse_tag_constraint


def generate_sentences(count):
    generator = random.Random(0)
    word_lists = [
        generator.choices(["a", "é", "天气", "𠮷野家", "，"], k=generator.randint(1, 9)) for _ in range(count)
    ]
    return [Sentence(words, generator.choices(TAGS[8:], k=len(words))) for words in word_lists]


def write_parquet(path, **columns):
    pyarrow.parquet.write_table(pa.table(columns), path, row_group_size=7)
    return Source(path=str(path))


@pytest.mark.parametrize(
    ("entry", "first", "later"),
    [
        ("n", {"B-n"}, {"I-n"}),
        ("n|v", {"B-n", "B-v"}, {"I-n", "I-v"}),
        ("*", {"B-PER", "B-n", "B-v"}, {"I-PER", "I-n", "I-v"}),
        ("!PER", {"B-n", "I-n", "B-v", "I-v"}, {"I-n", "I-v"}),
    ],
)
def test_label_masks(entry, first, later):
    tags = ("PER", "nr", "n", "v")
    masks = parse_tag_constraint(entry).build_label_mask(tags)
    assert [{build_id2label(tags)[label] for label in mask.nonzero()[0]} for mask in masks] == [first, later]


def test_sentences_survive_flattening():
    sentences = generate_sentences(50)
    lines = FlatLines.from_sentences(sentences)
    assert lines.get_sentences() == sentences
    assert lines.get_texts() == [sentence.text for sentence in sentences]


def test_soft_targets_survive_a_table():
    sentence = Sentence(["好", "天"], ["a", "n"], [*range(8)], [0.5, 0.25, 0.25, 0] * 2, [1, 0, 0, 0.5, 0.5] * 2)
    assert FlatLines.from_sentences([sentence]).build_table().to_pylist() == [sentence._asdict()]


def test_parquet_read_by_column_equals_the_general_reader(tmp_path):
    words, tags, *_ = zip(*generate_sentences(40), strict=True)
    source = write_parquet(tmp_path / "corpus.parquet", words=words, tags=tags)
    corpus = load_corpus(source, TAGS, 8)
    assert sorted(corpus.iterate_sentences()) == sorted(split_sentences(read_sentences(source), 8))
    part = pickle.loads(pickle.dumps(corpus.select_range(5, 20).select_range(2, 4)))
    assert list(part.iterate_sentences()) == list(corpus.iterate_sentences())[7:9]


@pytest.mark.parametrize(("words", "tags"), [(["好"], ["a", "n"]), ([""], ["a"]), (["好"], ["BAD"]), ([None], ["a"])])
def test_a_faulty_parquet_row_is_named(tmp_path, words, tags):
    source = write_parquet(tmp_path / "corpus.parquet", words=[["天"]] * 9 + [words], tags=[["n"]] * 9 + [tags])
    with pytest.raises(InputError, match=r"corpus\.parquet, \w+ 10"):
        load_corpus(source, TAGS, 8)


def test_text_records(tmp_path):
    (tmp_path / "raw.jsonl").write_text('{"text": "你好", "id": 1}\n{"text": "天气好，我们走"}\n', encoding="utf-8")
    write_parquet(tmp_path / "raw.parquet", text=["你好", None, "", "天气好，我们走"])
    for name in ("raw.jsonl", "raw.parquet"):
        corpus = load_corpus(Source(path=str(tmp_path / name), format="text"), None, 5)
        assert [sentence.text for sentence in corpus.iterate_sentences()] == ["你好", "天气好，", "我们走"]


def test_importance_levels(tmp_path):
    source = write_parquet(tmp_path / "ranks.parquet", words=[["我", "喝茶"]], ranks=[[0, 3]])
    assert list(load_importance_corpus(source, 8).iterate_sentences()) == [Sentence(["我", "喝茶"], ["0", "3"])]
    with pytest.raises(InputError, match="ranks"):
        load_importance_corpus(write_parquet(tmp_path / "bad.parquet", words=[["我"]], ranks=[[4]]), 8)


def test_the_cache_follows_the_content(tmp_path):
    def load_line(name, line):
        (tmp_path / name).write_text(line, encoding="utf-8")
        return load_corpus(Source(path=str(tmp_path / name), format="tagged"), TAGS, 8)

    assert load_line("a.txt", "好/a").fingerprint == load_line("b.txt", "好/a").fingerprint
    assert [sentence.tags for sentence in load_line("a.txt", "好/v").iterate_sentences()] == [["v"]]
    with pytest.raises(InputError, match="holds no sentences"):
        load_line("a.txt", "")

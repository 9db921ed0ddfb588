import copy
import multiprocessing
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pandas as pd
import pytest
import torch
from samples import SENTENCES, TAGGED, generate_messy_texts

import hf_lac.analyzer
from hf_lac import LAC
from hf_lac.analysis.character_scores import FINE_BOUNDARY, IMPORTANCE
from hf_lac.analysis.constraints import INSIDE, JOINED, compute_constraints
from hf_lac.analysis.segmentation import analyze_with_scores
from hf_lac.core.tags import ENTITY_TAG_BY_LOW_CONFIDENCE_TAG, get_confident_tag
from hf_lac.model.saving import save_model
from hf_lac.training import fine_tuning

METHODS = ["run", "analyze", "entities", "search_terms", "search_tokens", "keywords", "redact"]


@pytest.fixture
def save_random_model(random_model, tmp_path):
    def save(name="model", **settings):
        save_model(*random_model(**settings), tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def random_lac(random_model, tmp_path):
    """It has long words, and its auxiliary heads propose boundaries and levels everywhere."""
    model, tokenizer = random_model(auxiliary_heads=True)
    input_ids = torch.tensor(tokenizer("".join(SENTENCES))["input_ids"])[:, None]
    with torch.no_grad():
        model.head.bias[1::2] += 4
        model.fine_head.bias -= model.fine_head(model.compute_features(input_ids, input_ids > 0)).median()
    save_model(model, tokenizer, tmp_path / "auxiliary")
    return LAC(tmp_path / "auxiliary")


def get_end_offsets(words):
    return set(accumulate(map(len, words)))


def test_run_matches_baidu_format(lac):
    words, tags = ["我们", "去", "北京"], ["r", "v", "LOC"]
    assert lac.run("我们去北京") == [words, tags]
    assert lac.run(["我们去北京", ""]) == [[words, tags], [[], []]]
    assert lac.run([]) == []
    segmenter = LAC(model_path="", mode="seg", use_cuda=False)
    assert segmenter.run("我们去北京") == words
    assert segmenter.run(texts=["我们去北京"]) == [words]


def test_bundled_model_tags_common_sentences(lac):
    expected = [item for line in TAGGED for item in line.split()]
    analyses = lac.analyze(SENTENCES[: len(TAGGED)])
    predicted = {f"{word.text}/{get_confident_tag(word.tag)}" for words in analyses for word in words}
    assert sum(item in predicted for item in expected) / len(expected) > 0.85


def test_entities(lac):
    entities = [(word.text, word.tag, word.start) for word in lac.entities("记者王建华昨天在杭州采访")]
    assert entities == [("王建华", "PER", 2), ("昨天", "TIME", 5), ("杭州", "LOC", 8)]


def test_entities_below_threshold_get_low_confidence_tags(lac, bundled):
    texts = generate_messy_texts(7, 300) + [text[::-1] for text in SENTENCES]
    threshold, tag_map = bundled[0].config.confidence_threshold, ENTITY_TAG_BY_LOW_CONFIDENCE_TAG
    entities = [word for words in lac.entities(texts) for word in words]
    assert {word.score < threshold for word in entities if word.tag in tag_map} == {True}
    assert {word.score < threshold for word in entities if word.tag in tag_map.values()} == {False}
    confident_entities = [word for words in lac.entities(texts, low_confidence=False) for word in words]
    assert confident_entities == [word for word in entities if word.tag not in tag_map]


def test_fine_words_split_words_where_the_head_and_constraints_agree(random_lac):
    texts = generate_messy_texts(3, 200) + SENTENCES + ["".join(SENTENCES) * 6]
    results = analyze_with_scores(random_lac._engine, random_lac._lexicon, texts)
    random_lac.mode, split_count = "fine", 0
    for text, fine_words, (analysis, scores) in zip(texts, random_lac.run(texts), results, strict=True):
        constraints, word_ends = compute_constraints(text), get_end_offsets(analysis.words)
        proposed = {offset for offset in range(1, len(text)) if scores[offset, FINE_BOUNDARY] > 0.5}
        allowed = {offset for offset in proposed if constraints[offset] not in (INSIDE, JOINED)}
        assert "".join(fine_words) == text
        assert get_end_offsets(fine_words) == word_ends | allowed
        split_count += len(fine_words) - len(analysis.words)
    assert split_count > 0


def test_fine_words_inherit_tag_and_score(random_lac):
    text = "".join(SENTENCES)
    word_by_offset = [word for word in random_lac.analyze(text) for _ in word.text]
    for word in random_lac.analyze(text, fine=True):
        parent = word_by_offset[word.start]
        assert (word.text, word.tag, word.score) == (text[word.start : word.end], parent.tag, parent.score)


def test_fine_words_keep_dictionary_entries_whole(random_lac):
    random_lac.mode, entry = "fine", "华北电力设备有限公司上半年营收增长"
    assert len(random_lac.run(entry)) > 1
    random_lac.add_word(entry)
    assert random_lac.run(entry) == [entry]


def test_rank_mode_adds_the_most_probable_level_of_each_word(random_lac):
    texts = [*SENTENCES, ""]
    results = analyze_with_scores(random_lac._engine, random_lac._lexicon, texts)
    random_lac.mode = "rank"
    for result, (analysis, scores) in zip(random_lac.run(texts), results, strict=True):
        levels = [scores[word.start : word.end, IMPORTANCE].sum(0).argmax() for word in analysis.with_offsets()]
        assert result == [analysis.words, analysis.tags, levels]


def test_model_without_auxiliary_heads(save_random_model, random_lac):
    directory = save_random_model("plain")
    for mode in ("fine", "rank"):
        with pytest.raises(ValueError, match=f"mode='{mode}' needs a model with auxiliary heads"):
            LAC(directory, mode)
    lac = LAC(directory)
    with pytest.raises(ValueError, match="auxiliary heads"):
        lac.analyze("你好", fine=True)
    assert lac.keywords("".join(SENTENCES))
    assert lac.search_terms(SENTENCES[0])

    random_lac.mode = "fine"
    expected = random_lac.run(SENTENCES)
    with pytest.raises(ValueError, match="auxiliary heads"):
        random_lac.load_model(directory)
    assert random_lac.run(SENTENCES) == expected


@pytest.mark.parametrize("method", METHODS)
def test_any_iterable_gives_one_result_per_text(lac, method):
    texts, analyze = [*SENTENCES, ""], getattr(lac, method)
    assert analyze(texts) == analyze(iter(texts)) == analyze(pd.Series(texts)) == list(map(analyze, texts))
    assert texts == [*SENTENCES, ""]


@pytest.mark.parametrize("method", METHODS)
def test_invalid_texts_raise_type_error(lac, method):
    for texts, message in [
        (["好", "的", None], "item 2 is NoneType"),
        (b"abc", "bytes"),
        (3, "int"),
        ({"text": "你好"}, "dict: pass one column"),
        (pd.DataFrame({"text": ["你好"]}), "DataFrame: pass one column"),
    ]:
        with pytest.raises(TypeError, match=message):
            getattr(lac, method)(texts)


def test_invalid_arguments_are_named(tmp_path):
    with pytest.raises(ValueError, match="'fast'"):
        LAC(mode="fast")
    with pytest.raises(ValueError, match="use_cuda=True"):
        LAC(use_cuda=True)
    with pytest.raises(ValueError, match="revision='v1'"):
        LAC(revision="v1")
    with pytest.raises(FileNotFoundError, match="is not a directory"):
        LAC(tmp_path / "missing")


def test_load_model_keeps_mode_and_dictionaries(save_random_model):
    directory = save_random_model()
    lac, expected = LAC(mode="seg"), LAC(directory, mode="seg")
    for each in (lac, expected):
        each.add_word("窗台上")
    lac.load_model(model_dir=directory)
    assert lac.model_directory == directory
    assert lac.run(SENTENCES) == expected.run(SENTENCES)


def test_train_takes_baidu_arguments(lac, save_random_model, monkeypatch, request):
    directory, calls = save_random_model(), []
    monkeypatch.setattr(
        fine_tuning, "fine_tune", lambda *_, **settings: calls.append((settings, torch.get_num_threads()))
    )
    thread_count = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(thread_count))
    torch.set_num_threads(2)
    lac.train(directory, "train.tsv", iter_num=3, thread_num=1)
    lac.train(directory, "train.tsv", None, 4, 20)
    assert calls == [({"epochs": 3}, 1), ({"epochs": 4}, 2)]
    assert lac.model_directory == directory
    with pytest.raises(ValueError, match="iter_num=3 contradicts epochs=5"):
        lac.train(directory, "train.tsv", iter_num=3, epochs=5)
    with pytest.raises(ValueError, match="thread_num"):
        lac.train(directory, "train.tsv", thread_num=0)


def test_copy_shares_dictionaries_but_not_mode(lac):
    segmenter = copy.copy(lac)
    segmenter.mode = "seg"
    lac.add_word("我们去/X")
    assert segmenter.run("我们去") == ["我们去"]
    assert lac.run("我们去") == [["我们去"], ["X"]]


@pytest.mark.parametrize("method", ["analyze", "search_terms", "keywords"])
def test_threads_share_one_instance(lac, method):
    lac.add_word("研究生/X")
    batches, analyze = [generate_messy_texts(seed, 30) + SENTENCES for seed in range(8)], getattr(lac, method)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(analyze, batches)) == list(map(analyze, batches))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"}.intersection(multiprocessing.get_all_start_methods())))
def test_child_process_gets_dictionaries(lac, method):
    lac.add_word("窗台上/X")
    expected = lac.run(SENTENCES)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(lac.run, [SENTENCES]).get(120) == expected


def test_pickle_does_not_need_model_directory(save_random_model):
    lac = LAC(save_random_model(), mode="seg")
    shutil.rmtree(lac.model_directory)
    assert pickle.loads(pickle.dumps(lac)).run(SENTENCES) == lac.run(SENTENCES)


def test_pickle_changes_with_bundled_model_and_version(lac, save_random_model, monkeypatch):
    pickles = {pickle.dumps(lac), pickle.dumps(LAC())}
    assert len(pickles) == 1
    monkeypatch.setattr(hf_lac.analyzer, "BUNDLED_MODEL_DIRECTORY", save_random_model())
    pickles.add(pickle.dumps(lac))
    monkeypatch.setattr(hf_lac.analyzer, "__version__", "99.0")
    pickles.add(pickle.dumps(lac))
    assert len(pickles) == 3

"""`hf_lac.jieba`, with jieba as the oracle for signatures, result types, tag names and granularity."""

import inspect
import io
from itertools import accumulate, pairwise
from operator import attrgetter

import jieba as real_jieba
import numpy as np
import pytest
from jieba import analyse, posseg  # noqa: F401  (makes them attributes of `real_jieba`)
from samples import SENTENCES, generate_messy_texts

import hf_lac.jieba as jieba
from hf_lac import LAC, InputError
from hf_lac.analysis.character_scores import BOUNDARY, COLUMN_COUNT, FINE_BOUNDARY
from hf_lac.jieba import granularity

ARTICLE = "".join(SENTENCES[8:]) + "地铁票价调整以后，地铁的乘客明显增加，地铁公司表示满意。"
FUNCTION_NAMES = [
    *["cut", "cut_for_search", "tokenize", "Tokenizer", "add_word", "del_word", "suggest_freq", "load_userdict"],
    *["initialize", "set_dictionary", "setLogLevel", "enable_paddle", "enable_parallel", "disable_parallel"],
    *["posseg.cut", "posseg.lcut", "posseg.pair", "posseg.POSTokenizer", "posseg.dt.cut", "posseg.initialize"],
    *["analyse.extract_tags", "analyse.textrank", "analyse.set_stop_words", "analyse.set_idf_path"],
    *["analyse.TFIDF", "analyse.TextRank"],
]


@pytest.fixture
def tokenizer():
    return jieba.Tokenizer()


def get_parameters(function):
    return [(parameter.name, parameter.default) for parameter in inspect.signature(function).parameters.values()]


def describe_type(value):
    """Return the name of the type of `value`, with the types of its items."""
    if isinstance(value, tuple):
        return tuple(map(describe_type, value))
    if isinstance(value, list) or inspect.isgenerator(value):
        return type(value).__name__, frozenset(map(describe_type, value))
    return type(value).__name__


def get_spans(words):
    return set(pairwise(accumulate(map(len, words), initial=0)))


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_signature_matches_jieba(name):
    assert get_parameters(attrgetter(name)(jieba)) == get_parameters(attrgetter(name)(real_jieba))


@pytest.mark.parametrize("text", [ARTICLE, ""])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cut", {}),
        ("cut", {"cut_all": True}),
        ("lcut", {"HMM": False}),
        ("cut_for_search", {}),
        ("lcut_for_search", {}),
        ("tokenize", {"mode": "search"}),
        ("suggest_freq", {}),
        ("posseg.cut", {}),
        ("posseg.lcut", {}),
        ("analyse.extract_tags", {}),
        ("analyse.extract_tags", {"topK": None, "withWeight": True, "withFlag": True}),
        ("analyse.extract_tags", {"allowPOS": ["n"], "withWeight": True, "withFlag": True}),
        ("analyse.textrank", {"withWeight": True}),
        ("analyse.textrank", {"withFlag": True}),
    ],
)
def test_result_type_matches_jieba(name, options, text):
    actual, expected = (describe_type(attrgetter(name)(module)(text, **options)) for module in (jieba, real_jieba))
    assert actual == expected


def test_granularity_is_near_jieba():
    actual, expected = get_spans(jieba.lcut(ARTICLE)), get_spans(real_jieba.lcut(ARTICLE))
    assert 2 * len(actual & expected) / (len(actual) + len(expected)) > 0.75


def test_long_names_are_split_into_fine_words():
    words, fine_words = (
        ["3家", "华北电力设备研究院", "研究院"],
        ["3", "家", "华北", "电力", "设备", "研究", "院", "研究", "院"],
    )
    scores = np.zeros((len("".join(words)), COLUMN_COUNT), np.float32)
    scores[:, BOUNDARY] = 0.01
    scores[[start for start, _ in get_spans(fine_words)], FINE_BOUNDARY] = 0.9
    parts_by_index = granularity.split_compounds(words, scores, {"电力设备"})
    assert granularity.replace_with_parts(words, parts_by_index) == ["3", "家", "华北", "电力设备", "研究院", "研究院"]


@pytest.mark.parametrize("text", ["我爱北京天安门", "他在2013年买了Python的书。", "你好……  \r\n12.5%"])
def test_words_and_flags_match_jieba(text):
    actual, expected = ([tuple(pair) for pair in module.posseg.cut(text)] for module in (jieba, real_jieba))
    assert jieba.lcut(text) == real_jieba.lcut(text)
    assert len(set(actual) - set(expected)) <= 2


def test_flags_are_jieba_tag_names():
    flags = dict(jieba.posseg.cut("赵建国和林晓峰在杭州的复旦大学用了Python，花了30元。"))
    expected = {"赵建国": "nr", "的": "uj", "了": "ul", "Python": "eng", "，": "x", "30": "m"}
    assert expected.items() <= flags.items()
    assert [pair.flag for pair in jieba.posseg.cut("我们去北京")] == ["r", "v", "ns"]


def test_pair_behaves_as_in_jieba():
    actual, expected = jieba.posseg.pair("北京", "ns"), real_jieba.posseg.pair("北京", "ns")
    for convert in (str, repr, tuple, lambda pair: pair.encode("utf-8")):
        assert convert(actual) == convert(expected)
    assert {actual} == {jieba.posseg.pair("北京", "ns")}


def test_all_modes_agree_on_words_and_offsets():
    for text in [*generate_messy_texts(1, 100), ARTICLE]:
        words = jieba.lcut(text)
        assert "".join(words) == text
        assert words == [pair.word for pair in jieba.posseg.cut(text)] == [word for word, *_ in jieba.tokenize(text)]
        tokens = list(jieba.tokenize(text, mode="search"))
        assert all(text[start:end] == word for word, start, end in tokens)
        assert get_spans(words) <= {token[1:] for token in tokens}
        assert sorted(jieba.cut_for_search(text)) == sorted(jieba.cut(text, cut_all=True))


def test_search_and_full_modes_add_subwords():
    assert jieba.lcut_for_search("他来到清华大学") == ["他", "来到", "清华", "华大", "大学", "清华大学"]
    assert jieba.lcut("他来到清华大学", cut_all=True) == ["他", "来到", "清华", "清华大学", "华大", "大学"]


def test_paddle_mode_gives_lac_analysis():
    jieba.enable_paddle()
    words, tags = LAC().run(ARTICLE)
    assert jieba.lcut(ARTICLE, use_paddle=True) == words
    assert [pair.flag for pair in jieba.posseg.cut(ARTICLE, use_paddle=True)] == tags


def test_parallel_mode_segments_each_line(tokenizer):
    lines = [f"{sentence}\n" for sentence in SENTENCES]
    expected = [word for line in lines for word in tokenizer.cut(line)]
    tokenizer.enable_parallel(2)
    assert tokenizer.lcut("".join(lines) * 20) == expected * 20


def test_user_words_keep_their_tags(tokenizer):
    tokenizer.load_userdict(io.BytesIO("地铁票价 3 i\n电力设备 5 nz\n".encode()))
    tokenizer.add_word("公开征求意见", tag="步骤")
    tokenizer.add_word("New York", 10, "ns")
    pairs = set(map(str, jieba.posseg.POSTokenizer(tokenizer).cut(f"{SENTENCES[8]}电力设备在New York")))
    assert {"地铁票价/i", "电力设备/nz", "公开征求意见/步骤", "New York/ns"} <= pairs
    assert "地铁票价" not in jieba.lcut(SENTENCES[8])


def test_del_word_splits_added_and_model_words(tokenizer):
    tokenizer.add_word("地铁票价")
    tokenizer.del_word("地铁票价")
    tokenizer.del_word("决定")
    assert not {"地铁票价", "决定"} & set(tokenizer.cut(SENTENCES[8]))


def test_suggest_freq_joins_and_splits(tokenizer):
    original = tokenizer.lcut("这位中将研究生命的起源")
    assert (tokenizer.suggest_freq("位中"), tokenizer.suggest_freq(("中", "将"))) == (1, 0)
    assert tokenizer.lcut("这位中将研究生命的起源") == original
    tokenizer.suggest_freq(("中", "将"), True)
    tokenizer.suggest_freq(("研究生", "命"), True)
    tokenizer.suggest_freq("的起源", True)
    words = tokenizer.lcut("这位中将研究生命的起源")
    assert "中将" not in words
    assert words[-3:] == ["研究生", "命", "的起源"]


def test_set_dictionary_replaces_entries(tmp_path):
    (tmp_path / "first.txt").write_text("地铁票价 3 n\n", encoding="utf-8")
    (tmp_path / "second.txt").write_text("征求意见 3 v\n", encoding="utf-8")
    tokenizer = jieba.Tokenizer(tmp_path / "first.txt")
    assert "地铁票价" in tokenizer.lcut(SENTENCES[8])
    tokenizer.set_dictionary(tmp_path / "second.txt")
    assert {"地铁票价", "征求意见"} & set(tokenizer.cut(SENTENCES[8])) == {"征求意见"}


def test_invalid_arguments_raise(tokenizer):
    assert jieba.lcut("北京".encode()) == ["北京"]
    with pytest.raises(UnicodeDecodeError):
        jieba.lcut("北京".encode("gbk"))
    with pytest.raises(TypeError, match="not list"):
        jieba.lcut(["北京"])
    with pytest.raises(ValueError, match="mode"):
        list(jieba.tokenize("北京", mode="full"))
    with pytest.raises(ValueError, match="processnum"):
        tokenizer.enable_parallel(0)


def test_extract_tags_gives_lac_keywords():
    assert jieba.analyse.extract_tags(ARTICLE, topK=3, withWeight=True) == LAC().keywords(ARTICLE, 3)


def test_keyword_algorithms_match_jieba_on_same_words(tmp_path):
    (tmp_path / "idf.txt").write_text("地铁 2.5\n珊瑚 11\n电池 7\n", encoding="utf-8")
    options = {"topK": None, "withWeight": True, "allowPOS": ("n", "v")}
    for name, arguments, tolerance in [("TFIDF", [str(tmp_path / "idf.txt")], 1e-9), ("TextRank", [], 0.1)]:
        extractor, oracle = (getattr(module.analyse, name)(*arguments) for module in (jieba, real_jieba))
        oracle.tokenizer = oracle.postokenizer = jieba.posseg.dt
        expected = dict(oracle.extract_tags(ARTICLE, **options))
        assert dict(extractor.extract_tags(ARTICLE, **options)) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("allowed_flags", [(), ("n",)])
@pytest.mark.parametrize("name", ["TFIDF", "TextRank"])
def test_stop_words_are_excluded(tmp_path, name, allowed_flags):
    extractor = getattr(jieba.analyse, name)()
    keyword = extractor.extract_tags(ARTICLE, allowPOS=allowed_flags)[0]
    (tmp_path / "stop_words.txt").write_text(f"\ufeff{keyword}\r\n", encoding="utf-8")
    extractor.set_stop_words(tmp_path / "stop_words.txt")
    assert keyword not in extractor.extract_tags(ARTICLE, allowPOS=allowed_flags)


def test_invalid_idf_line_is_located(tmp_path):
    (tmp_path / "idf.txt").write_text("地铁 2.5\n珊瑚\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"idf\.txt, line 2"):
        jieba.analyse.TFIDF(tmp_path / "idf.txt")

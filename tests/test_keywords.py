import json
import random
import runpy
from collections import Counter
from itertools import permutations

import pytest
from samples import ROOT, SENTENCES, generate_messy_texts

from hf_lac.analysis.normalization import fold_characters
from hf_lac.analysis.segmentation import slice_text
from hf_lac.engine.keywords import build_document
from hf_lac.engine.phrase_kernel import MAX_PHRASE_WORDS, find_candidates, get_word_range

ABSTRACT = (
    "补肾活血汤治疗骨质疏松症的临床观察。目的：观察补肾活血汤治疗骨质疏松症的疗效。结果：补肾活血汤能提高骨密度。"
)
NEWS = "台风今天凌晨在福建登陆，厦门出现特大暴雨。气象部门预计，台风将继续向西移动，暴雨还会持续两天。"


def get_phrases(keywords):
    return [phrase for phrase, _ in keywords]


def keep_alphanumerics(text):
    return "".join(filter(str.isalnum, fold_characters(text)))


def test_keywords_are_the_topics(lac):
    assert {"补肾活血汤", "骨质疏松症"} <= set(get_phrases(lac.keywords(ABSTRACT)))
    assert "台风" in get_phrases(lac.keywords(NEWS))


def test_keywords_are_sorted_substrings_that_do_not_contain_each_other(lac):
    texts = [ABSTRACT, NEWS, "".join(SENTENCES) * 5, *SENTENCES, *generate_messy_texts(2, 200)]
    for text, keywords in zip(texts, lac.keywords(texts, top_k=None), strict=True):
        phrases, weights = get_phrases(keywords), [weight for _, weight in keywords]
        assert all(len(phrase) > 1 and keep_alphanumerics(phrase) in keep_alphanumerics(text) for phrase in phrases)
        assert not any(first in second for first, second in permutations(phrases, 2))
        assert weights == sorted(weights, reverse=True)
        assert all(0 < weight <= 1 for weight in weights)
        assert lac.keywords(text, top_k=2) == keywords[:2]


def test_candidate_counts_match_enumeration(lac):
    text = "".join(random.Random(0).choices(["数据", "分析", "模型", "网络", "的", "，"], k=300))
    [decoding] = lac._decode(text)
    document, words = build_document(decoding), slice_text(text, decoding.segmentation.ends)
    expected = Counter(
        phrase
        for start in range(len(words))
        for end in range(start + 1, min(start + MAX_PHRASE_WORDS, len(words)) + 1)
        if all(document.is_content[start:end]) and len(phrase := "".join(words[start:end])) > 1
    )
    candidates, counts = find_candidates(document), {}
    for span in candidates.phrases:
        first, last = get_word_range.py_func(span)
        counts["".join(words[first : last + 1])] = candidates.counts[span]
    assert counts == expected


def test_most_frequent_topic_leads_in_long_text(lac):
    text = "".join(["珊瑚正在减少。"] * 300 + ["海藻正在减少。"] * 30)
    phrases = get_phrases(lac.keywords(NEWS + text, top_k=None))
    assert phrases.index("珊瑚") < phrases.index("海藻")


def test_long_text_does_not_promote_fragments(lac):
    phrases = get_phrases(lac.keywords(NEWS + "本次回购的股份占公司总股本的一成。" * 100, top_k=None))
    assert not {"公司总", "占公司"} & set(phrases)


def test_latin_phrases_span_spaces_and_ignore_case(lac):
    text = "我们在学 machine learning，老师说 Machine Learning 很有用，所以 machine learning 是必修课。"
    phrases = get_phrases(lac.keywords(text, top_k=None))
    assert [phrase for phrase in phrases if phrase.isascii()] == ["machine learning"]


@pytest.mark.parametrize("phrase", ["neural network", "Visual Studio Code", "Apache Spark"])
def test_a_repeated_latin_phrase_is_not_split(lac, phrase):
    phrases = get_phrases(lac.keywords(f"本文介绍了{phrase}。很多人在用{phrase}，因为{phrase}很方便。", top_k=None))
    assert [each for each in phrases if each.isascii()] == [phrase]


def test_a_latin_word_in_different_phrases_is_a_keyword(lac):
    text = "Redis Cluster很快，Redis Sentinel很稳，我们喜欢Redis，也推荐Redis。"
    assert "Redis" in get_phrases(lac.keywords(text))


def test_letter_spacing_does_not_change_keywords(lac):
    assert lac.keywords(" ".join(NEWS)) == lac.keywords(NEWS)


def test_tags_and_stop_words(lac):
    assert set(get_phrases(lac.keywords(NEWS, tags=["LOC", "ns"]))) == {"福建", "厦门"}
    assert not any("暴雨" in phrase for phrase in get_phrases(lac.keywords(NEWS, None, stop_words={"暴雨"})))
    phrases = get_phrases(lac.keywords(ABSTRACT, top_k=2, stop_words=["补肾活血汤"]))
    assert len(phrases) == 2
    assert "补肾活血汤" not in phrases


def test_dictionary_entry_is_not_split(lac):
    lac.add_word("向西移动/TERM")
    assert lac.keywords(NEWS, tags={"TERM"})[0][0] == "向西移动"
    assert any("向西移动" in phrase for phrase in get_phrases(lac.keywords(NEWS, top_k=None)))


def test_no_keywords(lac):
    assert lac.keywords(["", "。", "我的", "时候", "https://example.org，team@example.org"]) == [[]] * 5
    assert lac.keywords(NEWS, top_k=0) == []


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"top_k": -1}, ValueError),
        ({"top_k": 2.5}, TypeError),
        ({"tags": "n"}, TypeError),
        ({"stop_words": "台风"}, TypeError),
    ],
)
def test_invalid_argument_is_named(lac, arguments, error):
    with pytest.raises(error, match=next(iter(arguments))):
        lac.keywords(NEWS, **arguments)


def test_fitting_script_learns_the_labelled_keywords(tmp_path):
    script, path = runpy.run_path(str(ROOT / "scripts/fit_keywords.py")), tmp_path / "corpus.jsonl"
    keywords = ["气象部门", "厦门", "福建", "台风", "暴雨"]
    path.write_text(f"{json.dumps({'text': NEWS, 'keywords': keywords})}\n" * 50, encoding="utf-8")
    examples = script["read_examples"](path, model_path=None)
    assert script["compute_f1"](examples, script["fit_weights"](examples)) == 100

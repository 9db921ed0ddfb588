"""The text rules, unusual characters and long texts."""

from itertools import accumulate

import numpy as np
import pytest
import regex
from samples import SENTENCES, compute_agreement, generate_messy_texts

from hf_lac import LAC
from hf_lac.analysis import constraints
from hf_lac.analysis.character_scores import BOUNDARY, COLUMN_COUNT
from hf_lac.analysis.segmentation import analyze_with_scores
from hf_lac.analysis.windows import WINDOW
from hf_lac.core.tags import get_confident_tag
from hf_lac.model.saving import save_model


@pytest.fixture
def splitting_lac(random_model, tmp_path):
    """A model that begins a PER at every character, so that only the constraints prevent it."""
    model, tokenizer = random_model()
    model.head.bias.data[::2] += 40
    model.head.bias.data[:2] += 20
    save_model(model, tokenizer, tmp_path)
    return LAC(tmp_path)


def get_tagged_words(lac, text):
    return [(word.text, get_confident_tag(word.tag)) for word in lac.analyze(text)]


TOKENS_BY_TAG = {
    "w": [
        *["👨‍👩‍👧‍👦", "👍🏽", "🇸🇬", "1️⃣", "❤️", "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"],
        *["@", "*", "***", "#", "✿", "→", "｜", "※", "^", "■■", "：", "~", "【", "+"],
    ],
    "nz": [
        *["https://example.com/a_b?x=1&y=%20#top", "www.example.cn", "example.com/docs/1", "example.com?id=1"],
        *["http://a.org/wiki/X_(y)", "http://a.org/X_(y_(z))/1", "http://a.org/?ids[0]=1", "http://[::1]:8080/"],
        *["http://a.org/Moore's_law", "example.com:8080", "li.lei+news@mail.example.com", "fe80::1ff:fe23"],
    ],
    "TIME": [
        *["09:45", "23:59:01", "１２：３０", "7:05pm", "2026-03-08", "2026/3/8", "2026.03.08", "２０２６－０３－０８"],
        *["31/12/2026", "12/31/2026", "08.03.2026", "2026-03", "2026-03-08T09:45:00+08:00", "2026年3月8日", "3月8号"],
    ],
    "PER": [  # these keep the model's tag
        *["葛\U000e0100", "cafe\u0301", "naïve", "Москва", "안녕하세요", "\u1112\u1161\u11ab", "don't", "l’été"],
        *["Ｈｅｌｌｏ", "नमस्ते", "Ωμέγα", "3.1415", "1,234,567.89", "12.5%", "１２．５％", "6.02e+23", "3/4"],
        *["10.0.0.1", "10.0.0.1:8080", "v2.10.3-rc1", "QX-350", "max_retry_count", "__init__", "C++", "C++17", "C#"],
        *["node.js", "R&D", "米²", "m³", "H₂O", "℃", "○"],
        *["25:23", "3:2", "1:100", "2026-13-08", "2026-03-32", "2026-27", "2026-03-08.log", "1.2.2026", "6-3-2018"],
    ],
}


@pytest.mark.parametrize("tag", TOKENS_BY_TAG)
def test_token_is_one_word_with_its_tag(splitting_lac, tag):
    for token in TOKENS_BY_TAG[tag]:
        assert get_tagged_words(splitting_lac, token) == [(token, tag)]
        expected = [("这", "PER"), ("是", "PER"), (token, tag), ("吗", "PER")]
        assert get_tagged_words(splitting_lac, f"这是{token}吗") == expected


TOKEN_SEQUENCES = [
    ["see", " ", "http://a.cn/x", "."],
    ["(", "http://a.cn/x", ")"],
    ["example.com/a?b=1&c=2", "."],
    ["https://example.org/wiki/Foo_(bar)", "."],
    ["(", "https://example.org/Foo_(bar)", ")", ","],
    ["[", "http://a.cn/x", "]", "(", "http://a.cn/y", ")"],
    ["**", "http://a.cn/x", "**"],
    ["yes", ",", "no"],
    ["1", ",", "2", ",", "30"],
    ["9:00", "-", "17:30"],
    ["2026.1.1", "-", "2026.2.1"],
    ["'", "hi", "'"],
    ["🇨🇳", "🇯🇵", "🇺"],
    ["ok", "😀", "😀", "ok", "1️⃣"],
    ["a", " \u0301", "b"],
]


def test_token_excludes_adjacent_characters(splitting_lac):
    for words in TOKEN_SEQUENCES:
        assert splitting_lac.run("".join(words))[0] == words


def test_score_or_ratio_is_not_forced_to_be_a_time(splitting_lac):
    for text in ["以21:19战胜对手", "比分为21:19", "按21:19的比例"]:
        assert ("21:19", "PER") in get_tagged_words(splitting_lac, text)
    assert ("21:19", "TIME") in get_tagged_words(splitting_lac, "21:19比赛结束")


def test_sign_or_currency_may_begin_a_number(splitting_lac):
    for sign in "+＋-－−–—±$￥":
        assert get_tagged_words(splitting_lac, f"是{sign}５")[1] == (sign, "PER")


def test_each_part_of_a_spaced_date_is_constrained_to_be_a_time():
    time, space, inside = constraints.TIME, constraints.SYMBOL, constraints.INSIDE
    expected = [constraints.TIME_PART, space, time, space, time, inside, space, time]
    assert list(constraints.compute_constraints("3 月 15 日")) == expected


def test_shortcuts_agree_with_the_general_tokenizer():
    for run in [*constraints._COMMON_PUNCTUATION, " ", "2026", "２０", "A4"]:
        text = f"前{run}后"
        expected = bytearray(len(text))
        constraints._constrain_tokens(text, 1, len(text) - 1, expected)
        assert constraints.compute_constraints(text) == expected


def test_repeated_urls_are_one_token():
    text = "shop.example.cn/p/N;" * 8000
    expected = bytes([constraints.ADDRESS, *[constraints.INSIDE] * (len(text) - 2), constraints.SYMBOL])
    assert constraints.compute_constraints(text) == expected


def test_separators_and_emoji_are_words_tagged_w(lac, splitting_lac):
    for separator in [" ", "\t", "\r\n", "\u3000", "\xa0", "\x00", "\u200b", "\ufeff", "\ud800", " \n ", "😀"]:
        for analyzer in (lac, splitting_lac):
            for before, after in [("北", "京"), ("ab", "cd"), ("12", "34"), ("", "")]:
                assert (separator, "w") in get_tagged_words(analyzer, before + separator + after)


def test_any_text_gives_whole_graphemes_that_join_back(lac, splitting_lac):
    texts = ["", "[PAD]", "𠮷𪚥", *generate_messy_texts(2, 1500)]
    for analyzer in (lac, splitting_lac):
        for text, words in zip(texts, analyzer.analyze(texts), strict=True):
            assert "".join(word.text for word in words) == text
            assert all(w.text and w.tag and text[w.start : w.end] == w.text and 0 <= w.score <= 1 for w in words)
            assert {word.end for word in words} <= {match.end() for match in regex.finditer(r"\X", text)}, ascii(text)
            assert all(
                word.tag == "w" for word in words if any(map(str.isspace, word.text)) and "\u0600" not in word.text
            )


def test_windows_match_decoding_the_whole_text(lac):
    text = "".join(sentence.strip("。！") for sentence in SENTENCES) * 12
    [(analysis, scores)] = analyze_with_scores(lac._engine, lac._lexicon, [text])
    lac._engine.window = len(text)
    [(expected_analysis, expected_scores)] = analyze_with_scores(lac._engine, lac._lexicon, [text])
    assert len(text) > 3 * WINDOW
    assert "".join(analysis.words) == text
    confident_words = [word for word in expected_analysis.with_offsets() if word.score > 0.7]  # no near ties
    assert len(confident_words) > 0.7 * len(analysis.words)
    assert compute_agreement([confident_words], [analysis.with_offsets()]) == 1
    assert np.abs(scores - expected_scores).mean() < 0.005


def test_character_scores_are_aligned_with_the_original_text(lac):
    lac.add_word("窗台上")
    lac.load_userdict(["海水温度"])
    texts = ["", *SENTENCES, "小猫在窗台上睡觉，" * 150 + "a" * 100 + "。"]
    for text, (analysis, scores) in zip(texts, analyze_with_scores(lac._engine, lac._lexicon, texts), strict=True):
        assert scores.shape == (len(text), COLUMN_COUNT)
        assert [analysis.words, analysis.tags] == lac.run(text)
        for word in analysis.with_offsets():
            assert scores[word.start, BOUNDARY] >= word.score - 0.05
            assert (scores[word.start + 1 : word.end, BOUNDARY] <= 1.05 - word.score).all()


def test_word_longer_than_the_window_stays_whole(splitting_lac):
    for word in ["a" * 5000, "1" * (WINDOW + 1), "http://a.cn/" + "x/" * 2000, " " * 3000, "e" + "\u0301" * 3000]:
        assert splitting_lac.run(f"前{word}后{word}")[0] == ["前", word, "后", word]


def test_windows_keep_the_constraints(splitting_lac):
    text = "".join(generate_messy_texts(3, 600))
    windowed_words = splitting_lac.run(text)[0]
    splitting_lac._engine.window = len(text)
    expected_words = splitting_lac.run(text)[0]
    assert list(accumulate(map(len, windowed_words))) == list(accumulate(map(len, expected_words)))


def test_model_that_never_splits_covers_long_text(random_model, tmp_path):
    model, tokenizer = random_model()
    model.head.bias.data[1::2] += 30
    save_model(model, tokenizer, tmp_path)
    words, _ = LAC(tmp_path).run("哈" * 5000)
    assert "".join(words) == "哈" * 5000
    assert all(words)

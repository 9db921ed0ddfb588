"""The effect of dictionary entries on an analysis."""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import SENTENCES, generate_messy_texts

from hf_lac import LAC, InputError
from hf_lac.analysis.decoding import build_batch
from hf_lac.analysis.dictionary_formats import MAX_ENTRY_LENGTH
from hf_lac.analysis.lexicon import Lexicon, apply_preferred_tags
from hf_lac.core.tags import ENTITY_TAG_BY_LOW_CONFIDENCE_TAG, TAGS
from hf_lac.core.words import Segmentation

FARE_SENTENCE = "市政府决定从下个月起调整地铁票价。"


def format_words(lac, text):
    return [f"{word}/{tag}" for word, tag in zip(*lac.run(text), strict=True)]


def add_messy_entries(lexicon):
    words = ["".join(text.split()) for text in generate_messy_texts(4, 400, 4)]
    lexicon.add_forced_entries([(word[:1], ""), (word[1:], "D")] for word in words[:60])
    lexicon.add_forced_entries([(word, "D")] for word in words[60:200])
    lexicon.add_preferred_entries([(word, "")] for word in words[200:380])
    lexicon.add_preferred_entries([(word, None)] for word in [*words[380:], "北京", "研究生"])


@pytest.mark.parametrize(
    ("lines", "text", "expected"),
    [
        (["晚风/WIND"], "傍晚风很大", ["晚风/WIND"]),
        (["北/A 京/B"], "我爱北京", ["北/A", "京/B"]),
        (["山海/A", "山海经注/B"], "读山海经注和山海图", ["山海经注/B", "山海/A"]),
        (["甲乙/A", "乙丙丁/B"], "甲乙丙丁", ["甲乙/A"]),
        (["TCP/IP/协议"], "学习TCP/IP很难", ["TCP/IP/协议"]),
        (["猫/PET"], "小猫在睡觉", ["猫/PET"]),
        (["QX/BRAND"], "新款QX-350", ["QX/BRAND"]),
        (["example/SITE"], "见http://example.com/a", ["example/SITE"]),
        (["❤️你/LOVE"], "我❤️你", ["❤️你/LOVE"]),
        (["𠮷野/SHOP"], "去𠮷野吃饭", ["𠮷野/SHOP"]),
        (["ai/X"], "用email问ai吧", ["ai/X"]),
        (["14/X", "3/X", "don/X"], "3.14 3,140 don't 14%", []),
        (["👨/X", "e/LETTER", "e/LETTER \u0301/MARK"], "👨‍👩‍👧 e\u0301", []),
        (["版本1/X", "版本/Y"], "版本12", ["版本/Y"]),
    ],
)
def test_forced_entries_match_at_legal_boundaries(lac, lines, text, expected):
    lac.load_customization(lines)
    words = [word for word in lac.analyze(text) if word.tag not in TAGS]
    assert [f"{word.text}/{word.tag}" for word in words] == expected
    assert all(word.score == 1 for word in words)


def test_untagged_entry_gets_model_tag(lac):
    lac.load_customization(["熊猫基地", "km/h/", "👍🏽"])
    assert "熊猫基地" in lac.run("参观熊猫基地")[0]
    assert "km/h" in lac.run("时速80 km/h以上")[0]
    assert "👍🏽/w" in format_words(lac, "好👍🏽")
    assert set(lac.run("参观熊猫基地")[1]) <= set(TAGS) - set(ENTITY_TAG_BY_LOW_CONFIDENCE_TAG)


def test_untagged_character_is_skipped(lac):
    expected = lac.analyze("中国人民大学")
    lac.load_customization(["人"])
    lac.add_word("大")
    assert lac.analyze("中国人民大学") == expected


def test_sep_allows_spaces_in_words(lac):
    lac.add_word("New York/LOC | 时报/PAPER", sep="|")
    assert format_words(lac, " New York时报 ") == [" /w", "New York/LOC", "时报/PAPER", " /w"]


@pytest.mark.parametrize("sep", ["n", "名词", 20, "", "/"])
def test_invalid_sep_is_refused(lac, sep):
    with pytest.raises(ValueError, match=r"sep=.*word/TAG"):
        lac.add_word("iPhone", sep)


def test_add_word_accepts_short_tag_of_loaded_entry(lac):
    with pytest.raises(InputError, match="could be one word"):
        lac.add_word("GPT/AI")
    lac.add_word("文心/AI")
    lac.add_word("GPT/AI")
    assert format_words(lac, "GPT") == ["GPT/AI"]


def test_entries_are_replaced_and_removed(lac):
    original = format_words(lac, "小猫在窗台上睡觉")
    lac.add_word("窗台上/A")
    lac.add_word("窗台上/B")
    lac.add_word("小/X 猫/Y")
    lac.load_userdict(["在窗台 3 nz"])
    assert {"窗台上/B", "猫/Y"} <= set(format_words(lac, "小猫在窗台上睡觉"))
    for line in ("窗台上", "小/X 猫/Y", "在窗台", "没有的词"):
        lac.remove_word(line)
    assert format_words(lac, "小猫在窗台上睡觉") == original


@pytest.mark.parametrize("entry", ["人工智能", "\u2f08\u2f2f智能"])
@pytest.mark.parametrize("text", ["发展人工智能产业", "发展\u2f08工智能产业"])
def test_radicals_match_their_ideographs(lac, entry, text):
    lac.add_word(f"{entry}/TERM")
    assert text[2:6] + "/TERM" in format_words(lac, text)
    lac.remove_word(entry)
    assert "TERM" not in lac.run(text)[1]


@pytest.mark.parametrize(
    ("method", "line"), [("load_customization", "地铁票价/FARE"), ("load_userdict", "地铁票价 3 FARE")]
)
@pytest.mark.parametrize("text", [" ".join(FARE_SENTENCE), FARE_SENTENCE.replace("地铁票", "地铁票\n")])
def test_entries_match_through_layout_whitespace(lac, method, line, text):
    getattr(lac, method)([line])
    assert "".join(word.text for word in lac.analyze(text) if word.tag == "FARE") == "地铁票价"


def test_entry_never_spans_two_texts(lac):
    lac.add_word("北京/X")
    lac.load_userdict(["上海 5 nz"])
    assert [words for words, _ in lac.run(["北", "京", "上", "海"])] == [["北"], ["京"], ["上"], ["海"]]


@pytest.mark.parametrize("seed", range(5))
def test_forced_matches_are_leftmost_longest(lac, seed):
    generator = random.Random(seed)
    entries = set()
    for _ in range(40):  # single updates, so that the trie is rebuilt several times
        entry = "".join(generator.choices("研究生命的", k=generator.randint(1, 4)))
        entries ^= {entry}
        (lac.add_word if entry in entries else lac.remove_word)(f"{entry}/D")
    for text_length in (10, 60, 4000):
        text, expected, start = "".join(generator.choices("研究生命的我", k=text_length)), [], 0
        while start < text_length:
            length = max((len(entry) for entry in entries if text.startswith(entry, start)), default=0)
            expected += [(start, start + length)] * bool(length)
            start += length or 1
        assert [(word.start, word.end) for word in lac.analyze(text) if word.tag == "D"] == expected


def test_entries_with_common_prefix_match_up_to_length_limit(lac):
    lac.load_customization(f"{'甲' * length}乙/D" for length in range(MAX_ENTRY_LENGTH))
    assert lac.analyze("甲" * 2000 + "乙")[-1][:2] == ("甲" * (MAX_ENTRY_LENGTH - 1) + "乙", "D")


def test_threads_add_entries_while_analyzing(lac):
    def add_and_analyze(number):
        word = chr(0x4E00 + number) * 3
        lac.add_word(f"{word}/TAG{number}")
        return lac.run(word)[1]

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(add_and_analyze, range(200))) == [[f"TAG{number}"] for number in range(200)]


def test_messy_entries_leave_legal_path(lac):
    add_messy_entries(lac._lexicon)
    texts = generate_messy_texts(6, 500)
    analyses = lac.analyze(texts)
    assert analyses == [lac.analyze(text) for text in texts]
    for text, words in zip(texts, analyses, strict=True):
        assert "".join(word.text for word in words) == text
        assert all(word.text and 0 <= word.score <= 1 for word in words)
        assert all(word.tag == "w" for word in words if word.text.isspace())


def test_interpreted_trie_and_copies_give_same_analyses(lac):
    add_messy_entries(lac._lexicon)
    texts = generate_messy_texts(7, 200) + SENTENCES
    interpreted = LAC()
    interpreted._lexicon = Lexicon()
    interpreted._lexicon.update_from_dict(json.loads(json.dumps(lac._lexicon.to_dict())))
    assert lac.analyze(texts) == interpreted.analyze(texts) == pickle.loads(pickle.dumps(lac)).analyze(texts)


def test_preferred_entries_apply_at_probable_boundaries(lac):
    lac.load_userdict(["研究生 9 n", "研究 9", "生命 9 n", "地铁票价 3 nz", "赵建国 nr", "deep learning 2 eng"])
    assert lac.run("科学家研究生命的起源")[0][1:3] == ["研究", "生命"]
    assert "研究生/n" in format_words(lac, "他是研究生")
    assert "地铁票价/nz" in format_words(lac, FARE_SENTENCE)
    assert "赵建国/PER" in format_words(lac, "董事长赵建国表示满意。")
    assert "deep learning/nz" in format_words(lac, "他在学deep learning课程")


@pytest.mark.parametrize(("model_tag", "expected"), [("n", {2: "ns"}), ("ORG", {}), ("nt", {})])
def test_preferred_entry_does_not_split_name(model_tag, expected):
    lexicon = Lexicon()
    lexicon.add_preferred_entries([[("海南", "ns")]])
    segmentation, probabilities = Segmentation([4], [model_tag], [0.6]), np.array([1, 0, 0.4, 0], np.float32)
    assert lexicon.apply_preferred_entries(build_batch(["海南航空"]), segmentation, probabilities) == expected


def test_zero_frequency_splits_word(lac):
    lac.load_userdict(["地铁票价 3"])
    lac.load_userdict(["地铁票价 0", "决定 0"])
    assert not {"地铁票价", "决定"} & set(lac.run(FARE_SENTENCE)[0])
    lac.remove_word("决定")
    assert "决定" in lac.run(FARE_SENTENCE)[0]


def test_common_word_listed_as_name_keeps_model_tag(lac):
    lac.load_userdict(["阳光 3451 nr", "北京 100 n"])
    assert {"阳光/n", "北京/LOC"} <= set(format_words(lac, "他在北京的院子里享受温暖的阳光。"))


@pytest.mark.parametrize(
    ("entry_tag", "length", "model_tag", "model_score", "expected"),
    [
        ("nr", 2, "n", 0.9, ("n", 0.9)),
        ("nr", 4, "LOC", 0.9, ("LOC", 0.9)),
        ("n", 2, "ORG", 0.9, ("ORG", 0.9)),
        ("n", 2, "PLANT", 0.9, ("PLANT", 0.9)),
        ("nr", 2, "n", 0.2, ("PER", 1)),
        ("nt", 5, "n", 0.9, ("ORG", 1)),
        ("nr", 2, "PER", 0.9, ("PER", 1)),
        ("PER", 2, "n", 0.9, ("PER", 1)),
        ("DISH", 2, "LOC", 0.9, ("DISH", 1)),
        ("nz", 2, "v", 0.9, ("nz", 1)),
        ("", 2, "ns", 0.5, ("LOC", 1)),
    ],
)
def test_preferred_tag_policy(entry_tag, length, model_tag, model_score, expected):
    segmentation = Segmentation([length, 9], [model_tag, "w"], [model_score, 0.5])
    apply_preferred_tags(segmentation, {length: entry_tag})
    assert list(zip(segmentation.tags, segmentation.scores, strict=True)) == [expected, ("w", 0.5)]


def test_forced_entries_precede_preferred_entries(lac):
    lac.load_userdict(["地铁票价 3 nz"])
    lac.add_word("票价/F")
    assert "票价/F" in format_words(lac, FARE_SENTENCE)


def test_invalid_file_is_located_and_loads_nothing(lac, tmp_path):
    path = tmp_path / "words.txt"
    path.write_text("窗台上/A\n\n/n\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"words\.txt, line 3: '/n' has a tag but no word"):
        lac.load_customization(path)
    assert "A" not in lac.run("窗台上")[1]


def test_the_rest_of_a_separator_run_after_an_entry_is_certainly_w(lac):
    lac._lexicon.add_forced_entries([[("甲\u200b", "A")]])
    assert [(word.text, word.tag, round(word.score, 3)) for word in lac.analyze("甲\u200b\t\t")][1:] == [
        ("\t\t", "w", 1)
    ]

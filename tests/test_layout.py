"""Hard wraps, letter spacing and variant code points."""

import random
import unicodedata

import pytest
from samples import SENTENCES, generate_messy_texts

from hf_lac.analysis.entities import find_entities
from hf_lac.analysis.layout import find_paragraph_breaks
from hf_lac.analysis.normalization import fold_characters
from hf_lac.analysis.segmentation import decode_normalized
from hf_lac.core.words import Analysis


def get_entities(lac, text):
    entities = lac.entities(text)
    assert all(text[entity.start : entity.end] == entity.text for entity in entities)
    return [entity.text for entity in entities]


def normalize_text(lac, text):
    [decoding] = decode_normalized(lac._engine, lac._lexicon, [text], with_scores=False)
    return decoding.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("原告王建\n华，住杭州市。", ["王建\n华", "杭州市"]),
        ("会议结束之后，代表团参观了复旦 \r\n  大学。", ["复旦 \r\n  大学"]),
        ("原 告 王 建 华 住 杭 州 市", ["王 建 华", "杭 州 市"]),
        ("联系人：张\u3000伟", ["张\u3000伟"]),
        ("出席：张\u3000伟\u3000王建华\u3000李\u3000娜", ["张\u3000伟", "王建华", "李\u3000娜"]),
        ("记者王建\u200b华报道", ["王建\u200b华"]),
        ("本案于 2024 年 3 月 15 日开庭", ["2024 年 3 月 15 日"]),
        ("2029-06-14 22:40", ["2029-06-14", "22:40"]),
        ("张伟 李娜", ["张伟", "李娜"]),
        ("张伟\n李娜\n王建华", ["张伟", "李娜", "王建华"]),
    ],
)
def test_entities_span_layout_but_not_separators(lac, text, expected):
    assert get_entities(lac, text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "北京 大学 排名",
        "今天好累啊 想回家 明天再说",
        "用 Python 和 Java 写了 3 个脚本",
        "排名 1 日本 2 美国",
        "天气很好。\n我们出发。",
        "北京\n\n大学",
        "北京\t大学",
        "第一章 总则\n\u3000\u3000第一条",
        "13800\n138000",
    ],
)
def test_whitespace_that_separates_reaches_the_network(lac, text):
    assert normalize_text(lac, text) == text


def test_wider_space_separates_spaced_out_words(lac):
    assert normalize_text(lac, "张 伟  李 娜  2 0 2 4 年") == "张伟  李娜  2024年"


def test_spaced_out_text_has_the_words_of_the_clean_text(lac):
    for sentence in SENTENCES[:13]:
        analysis = Analysis(*zip(*((w.text, w.tag, w.score) for w in lac.analyze(" ".join(sentence))), strict=True))
        joined = analysis.join_word_parts()
        words = [(word.replace(" ", ""), tag) for word, tag, _ in zip(*joined, strict=True) if word != " "]
        assert words == list(zip(*lac.run(sentence), strict=True))


def test_random_layout_keeps_whitespace_as_words_in_batches_and_windows(lac):
    generator = random.Random(0)
    texts = [
        "".join(character + generator.choice(spaces) for character in text)
        for spaces in (["", "", "", "\n"], [" "], [" ", " ", "\u3000", "\r\n", "", "\u200b"])
        for text in [*SENTENCES, "", "".join(SENTENCES) * 4, *generate_messy_texts(4, 40)]
    ]
    for text, words in zip(texts, lac.analyze(texts), strict=True):
        assert "".join(word.text for word in words) == text
        assert all(word.tag == "w" for word in words if word.text.isspace())
        assert [word[:4] for word in words] == [word[:4] for word in lac.analyze(text)]


def test_dictionary_entry_matches_across_layout(lac):
    lac.add_word("蓝鲸计划/PROJECT")
    for name in ["蓝鲸\n计划", "蓝 鲸 计 划"]:
        assert [entity[:2] for entity in lac.entities(f"“{name}”")] == [(name, "PROJECT")]


def test_whitespace_in_a_dictionary_entry_is_not_layout(lac):
    lac.add_word("甲 乙/TEAM", sep=",")
    assert lac.run("甲 乙") == [["甲 乙"], ["TEAM"]]


@pytest.mark.parametrize(
    ("words", "tags", "expected"),
    [
        (["Laura", " ", "Bennett"], "PER w nr", ["Laura Bennett"]),
        (["Laura", " ", "Bennett", " ", "said"], "PER w nz w nz", ["Laura Bennett"]),
        (["New", " ", "York", " ", "City"], "LOC w LOC w LOC", ["New York City"]),
        (["Google", " ", "Chrome"], "ORG w nz", ["Google"]),
        (["Laura", "  ", "Tom"], "PER w PER", ["Laura", "Tom"]),
        (["Laura", "\n", "Tom"], "PER w PER", ["Laura", "Tom"]),
        (["字" * 30, "Laura", "\n", "Bennett"], "n PER w PER", ["Laura\nBennett"]),
        (["张伟", " ", "Tom"], "PER w PER", ["张伟", "Tom"]),
    ],
)
def test_parts_of_an_alphabetic_name_are_one_entity(words, tags, expected):
    assert [entity.text for entity in find_entities(Analysis(words, tags.split(), [0.9] * len(words)))] == expected


@pytest.mark.parametrize("separator", ["\n", " \r\n", "\n\n", "\n\u3000\u3000"])
def test_a_paragraph_has_the_result_that_it_has_alone(lac, separator):
    paragraphs = [*SENTENCES, "王建华", "李娜"]
    words = [word for word in lac.analyze(separator.join(["", *paragraphs, ""])) if word.text != separator]
    expected = [word for words in lac.analyze(paragraphs) for word in words]
    assert [(word.text, word.tag, word.score) for word in words] == [
        (word.text, word.tag, word.score) for word in expected
    ]


def test_a_hard_wrap_in_a_long_line_is_not_a_paragraph_break():
    text = "市政府决定从下个月起调整\n地铁票价，并向社会公开征求意见。 \n附件\n名单"
    assert [text[start - 1 : end + 1] for start, end in find_paragraph_breaks(text)] == ["。 \n附", "件\n名"]


def test_a_dictionary_entry_may_span_a_paragraph_break(lac):
    lac.add_word("甲。\n乙/X", sep="|")
    assert lac.run("甲。\n乙") == [["甲。\n乙"], ["X"]]


def test_folding_keeps_the_length_and_agrees_with_nfkc():
    variants = "".join(map(chr, [*range(0x2F00, 0x2FD6), *range(0xF900, 0xFB00), *range(0x2F800, 0x2FA1E)]))
    variants = variants.replace("⼾", "")
    assert fold_characters(variants) == unicodedata.normalize("NFKC", variants)
    assert len(fold_characters(variants)) == len(variants)
    assert fold_characters("⽤⼾在⻓沙的⻢路，Ａ①") == "用户在长沙的马路，Ａ①"


def test_variant_code_points_are_analyzed_like_unified_ideographs(lac):
    words, tags = lac.run("他在⻓沙的⼤学⼯作")
    assert "".join(words) == "他在⻓沙的⼤学⼯作"
    assert [list(map(fold_characters, words)), tags] == lac.run("他在长沙的大学工作")


@pytest.mark.parametrize(("entry", "word"), [("文件系统", "⽂件系统"), ("⽂件系统", "文件系统")])
def test_dictionary_entry_matches_variant_code_points(lac, entry, word):
    lac.add_word(f"{entry}/TERM")
    assert lac.run(word) == [[word], ["TERM"]]

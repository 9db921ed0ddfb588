import pickle
import runpy
import sys
import unicodedata

import numpy as np
import pytest
from samples import ROOT, SENTENCES, generate_messy_texts

from hf_lac.analysis.segmentation import NormalizedDecoding
from hf_lac.engine.search_terms import extract_search_terms


def run_example(monkeypatch, capsys, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(ROOT / "docs/examples" / name), run_name="__main__")
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "boundary_probabilities", "expected"),
    [
        ("北京大学", [1, 0, 0, 0], "北京 京大 大学"),
        ("北京大学", [1, 0, 0.5, 0], "北京 京大 大学"),
        ("北京大学", [1, 0, 1, 0], "北京 大学"),
        ("我的手机", [1, 1, 1, 0], "我 手机"),
        ("目的", [1, 0], "目的"),
        ("大鲸，人", [1, 0, 0, 0], "大鲸 鲸 人"),
    ],
)
def test_bigrams_stop_at_certain_boundaries(text, boundary_probabilities, expected):
    decoding = NormalizedDecoding(text, None, np.array(boundary_probabilities, np.float32), None)
    assert extract_search_terms(decoding) == expected.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GPU或ｇｐｕ", "gpu 或 gpu"),
        ("iPhone15", "iph pho hon one 15"),
        ("a.b.cn/２０２６", "a b cn 2026"),
        ("café cafe\u0301", "caf afe caf afe"),
        ("ﬁle Ⅲ", "fil ile iii"),
        ("Москва 한국어", "москва 한국어"),
        ("，。 \n👍🏽❤\ufe0f\x00\ud800\U0010ffff", ""),
        ("", ""),
    ],
)
def test_other_scripts_are_folded_and_split(lac, text, expected):
    assert lac.search_terms(text) == expected.split()


def test_parts_of_a_name_match_it(lac):
    terms = set(lac.search_terms("他从浙江工业大学毕业后进入华北电力设备有限公司"))
    for query in ["大学", "浙江", "工业", "公司", "电力", "有限公司"]:
        assert set() < set(lac.search_terms(query)) <= terms


def test_tokens_locate_their_terms(lac):
    def fold(text):
        return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))

    texts = generate_messy_texts(1, 300) + SENTENCES + [" ".join(SENTENCES[8]), "".join(SENTENCES) * 8]
    for text, tokens, terms in zip(texts, lac.search_tokens(texts), lac.search_terms(texts), strict=True):
        assert [token.term for token in tokens] == terms == lac.search_terms(text)
        assert [token.start for token in tokens] == sorted(token.start for token in tokens)
        for term, start, end in tokens:
            assert fold(term) == fold(text[start:end])
            assert not any(character.isascii() and not character.isalnum() for character in term)


def test_letter_spacing_does_not_change_terms(lac):
    assert lac.search_terms(" ".join(SENTENCES[8])) == lac.search_terms(SENTENCES[8])


def test_sqlite_example(monkeypatch, capsys, tmp_path):
    path = tmp_path / "lines.txt"
    path.write_text("今天下雨\n他考上了<b>北京大学</b>\n大学生活很忙\n电影很好看\n我们吃饭\n", encoding="utf-8")
    assert run_example(monkeypatch, capsys, "sqlite_search.py", path, '北京 "大学').splitlines() == [
        "他考上了&lt;b&gt;<mark>北京大学</mark>&lt;/b&gt;",
        "<mark>大学</mark>生活很忙",
    ]
    assert run_example(monkeypatch, capsys, "sqlite_search.py", path, '"*') == ""


def test_sklearn_example(monkeypatch, capsys, tmp_path):
    path = tmp_path / "classifier.pickle"
    assert run_example(monkeypatch, capsys, "sklearn_classifier.py", path).split() == ["sports", "finance"]
    assert pickle.loads(path.read_bytes()).predict(["贷款利率"]).tolist() == ["finance"]

"""Redaction of names and identifiers."""

import pytest
from samples import ROOT, SENTENCES, generate_messy_texts, run_python

from hf_lac.analysis.identifiers import find_identifiers
from hf_lac.analysis.redaction import find_mentions

IDENTIFIERS_BY_TYPE = {
    "PHONE": [
        *["13800138000", "138-0013-8000", "138 0013 8000", "+86 13800138000", "１３８００１３８０００", "138****8000"],
        *["1380013\n8000", "010-12345678", "(0571)8888 1234", "0571-88881234转12", "400-123-4567", "0912-345-678"],
        *["+1 (415) 555-0100", "010 - 8888 1234"],
    ],
    "ID_CARD": [
        *["11010519491231002X", "110105194912310021", "110105 19491231 002x", "1101051949\n12310021"],
        *["110105491231002", "A123456789", "A123456(7)"],
    ],
    "BANK_CARD": ["6222021234567890123", "6222 0212 3456 7890", "6222-0212-3456-7890-123", "6222 **** **** 7890"],
    "EMAIL": ["li.lei+news@mail.example.com", "13800138000@example.com", "li@exam\nple.com", "ｌｉ＠ａ．ｃｎ"],
    "HOUSE_NUMBER": ["3幢2单元501室", "12号楼3层", "B座1203", "1502室", "三号楼二单元"],
}


@pytest.mark.parametrize("type_", IDENTIFIERS_BY_TYPE)
def test_identifier_is_found_whole(type_):
    for identifier in IDENTIFIERS_BY_TYPE[type_]:
        assert list(find_identifiers(f"见{identifier}。")) == [(1, 1 + len(identifier), type_)], identifier


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("住文三路138号，", ["138号"]),
        ("住中山路 18 号 3 栋", ["18 号 3 栋"]),
        ("住幸福小区5-2-601。", ["5-2-601"]),
        ("电话：88881234", ["88881234"]),
        ("13800138000 13900139000\n13700137000", ["13800138000", "13900139000", "13700137000"]),
        ("回复@爱吃糖的猫:好", ["爱吃糖的猫"]),
        ("3月5号坐地铁2号线，买了一栋楼，花了88881234元", []),
        ("2 \n " * 14, []),
        ("2024-03-15 2024-03-16 100 200 300 400 500", []),
    ],
)
def test_context_decides_what_is_an_identifier(text, expected):
    assert [text[start:end] for start, end, _ in find_identifiers(text)] == expected


def test_placeholders_are_consistent_within_a_text(lac):
    text = "王建华的电话是138-0013-8000。李娜拨打+8613800138000，找王建华。"
    assert lac.redact([text, "李娜来了。"]) == [
        "[PER_1]的电话是[PHONE_1]。[PER_2]拨打[PHONE_1]，找[PER_1]。",
        "[PER_1]来了。",
    ]


def test_types_select_what_is_replaced(lac):
    text = "王建华住在杭州市，电话13800138000。"
    assert lac.redact(text) == "[PER_1]住在[LOC_1]，电话[PHONE_1]。"
    assert lac.redact(text, types=["PER"]) == "[PER_1]住在杭州市，电话13800138000。"
    assert lac.redact(text, types="PHONE") == "王建华住在杭州市，电话[PHONE_1]。"


@pytest.mark.parametrize("types", [["PERSON"], [], "per"])
def test_invalid_types_are_refused(lac, types):
    with pytest.raises(ValueError, match="types must be one or more of PER, LOC"):
        lac.redact("王建华", types=types)


def test_laid_out_names_share_a_placeholder_and_keep_their_line_breaks(lac):
    text = "原告王建\n华，男。\n原 告 王 建 华 ， 男 。"
    assert lac.redact(text, types=["PER"]) == "原告[PER_1]\n，男。\n原 告 [PER_1] ， 男 。"


def test_every_occurrence_of_a_name_is_replaced(lac):
    lac.load_customization(["证人/n 高兴/PER", "王建华/PER", "Li/PER", "很高兴/a", "建华牌/n"])
    text = "证人高兴，很高兴，高\t兴。王建华，建华牌。Li，请安装Linux系统。"
    expected = "证人[PER_1]，很[PER_1]，[PER_1]。[PER_2]，[PER_3]牌。[PER_4]，请安装Linux系统。"
    assert lac.redact(text, types=["PER"]) == expected


def test_existing_placeholders_are_kept_and_not_reused(lac):
    assert lac.redact("[PER_1]，以及记者王建华。") == "[PER_1]，以及记者[PER_2]。"


def test_mentions_are_disjoint_and_cover_the_entities(lac):
    texts = ["", *SENTENCES, " ".join(SENTENCES[0]), "\n".join(SENTENCES) * 4, *generate_messy_texts(5, 200)]
    for text, mentions in find_mentions(lac._engine, lac._lexicon, iter(texts)):
        offsets = [offset for start, end, _ in mentions for offset in range(start, end)]
        assert offsets == sorted(set(offsets))
        for entity in lac.entities(text):
            if entity.tag in ("PER", "LOC", "ORG"):
                assert {entity.start, entity.end - 1} <= set(offsets), ascii(text)


def test_script_scores_recall_and_precision(tmp_path):
    (tmp_path / "test").mkdir()
    rows = "王 B-PER\n建 I-PER\n华 I-PER\n来 O\n了 O\n\n桌 B-PER\n子 I-PER\n坏 O\n了 O\n"
    for name in ("msra_ner.bio", "weibo_ner.bio", "uner_gsdsimp.iob2"):
        (tmp_path / "test" / name).write_text(rows, encoding="utf-8")
    output = run_python(ROOT / "scripts" / "score_redaction.py", tmp_path)
    assert "| msra_ner | spaced out | 50.0 | 100.0 |" in output

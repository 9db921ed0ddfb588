import json

import pytest
from samples import ROOT, run_python

from hf_lac import Word
from hf_lac.corpora.sentence import Sentence
from hf_lac.evaluation.calibration import compute_calibration
from hf_lac.evaluation.metric import LacMetric
from hf_lac.evaluation.report import build_report
from hf_lac.evaluation.scores import score


def parse_sentence(line):
    return Sentence(*map(list, zip(*(item.split("/") for item in line.split()), strict=True)))


def test_metrics_match_a_manual_computation():
    reference = parse_sentence("李雷/PER 的/u 和/c 尚未/d 去/v 杭州/LOC")
    prediction = parse_sentence("李雷/nr 的/u 和尚/PER 未/d 去/p 杭州/LOC")
    rows = {"predictions": [prediction], "references": [reference]}
    scores = LacMetric().compute(**{name: [{"words": s.words, "tags": s.tags}] for name, (s,) in rows.items()})
    expected = {"accuracy": 50, "word_f1": 400 / 6, "crossing": 1000 / 6, "entity_precision": 200 / 3}
    expected |= {"entity_recall": 100, "entity_f1": 80, "PER_precision": 50, "LOC_f1": 100}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    confident = score(**rows, low_confidence=False)
    assert (confident["entity_precision"], confident["entity_recall"]) == (50, 50)


def test_partial_references_score_only_marked_types():
    prediction = [parse_sentence("李雷/PER 去/PER 杭州/LOC")]
    entities = score(prediction, [parse_sentence("李雷/PER 去/!PER 杭/!PER 州/!PER")])
    assert (entities["entity_precision"], "word_f1" in entities, "LOC_f1" in entities) == (50, False, False)
    assert score(prediction, [parse_sentence("李雷/* 去/* 杭州/*")]) == {"word_f1": 100, "crossing": 0}


def test_a_sentence_of_only_entities_scores_the_types_of_its_corpus():
    predictions = [parse_sentence("李雷/PER 去/v"), parse_sentence("杭州/LOC")]
    partial_references = [parse_sentence("李雷/PER 去/!PER"), parse_sentence("杭州/PER")]
    full_references = [parse_sentence("李雷/PER 去/v"), parse_sentence("杭州/PER")]
    assert score(predictions, partial_references)["entity_precision"] == 100
    assert score(predictions, full_references)["entity_precision"] == 50


def test_alternatives_accept_any_listed_tag_and_are_not_entities():
    scores = score([parse_sentence("李雷/PER 北大/nt 快/v")], [parse_sentence("李雷/nr 北大/n|ORG 快/a|d")])
    assert (scores["accuracy"], scores["entity_f1"]) == (pytest.approx(200 / 3), 100)


def test_report_takes_a_callable():
    words = [Word("李雷", "nr", 0, 2, 0.5), Word("来", "v", 2, 3, 1.0)]
    report = build_report(lambda texts: [words for _ in texts], [parse_sentence("李雷/PER 来/v")])
    assert (report["scores"]["entity_f1"], report["without_low_confidence"]["entity_f1"]) == (100, 0)
    assert report["calibration"][0.5] == {"word_count": 1, "mean_score": 0.5, "accuracy": 1}


def test_texts_must_match():
    with pytest.raises(ValueError, match="prediction 0"):
        score([parse_sentence("甲/n")], [parse_sentence("乙/n")])


def test_calibration_bins():
    words = [Word("甲", "n", 0, 1, 0.88), Word("乙", "v", 1, 2, 0.92), Word("丙", "n", 2, 3, 0.5)]
    assert compute_calibration([words], [parse_sentence("甲/n 乙/n 丙/n|v")]) == {
        0.5: (1, 0.5, 1),
        0.9: (2, pytest.approx(0.9), 0.5),
    }


def test_score_script_renames_types_and_prints_json(tagged_file):
    tagged_file.write_text(tagged_file.read_text(encoding="utf-8").replace("/PER", "/NAME"), encoding="utf-8")
    (results,) = json.loads(run_python(ROOT / "scripts/score.py", tagged_file, "--types", "NAME=PER")).values()
    assert "NAME_recall" not in results["scores"]
    assert results["scores"]["word_f1"] > 80
    assert {"accuracy", "PER_recall", "LOC_precision"} <= results["scores"].keys()

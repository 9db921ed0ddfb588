import pytest
from samples import SENTENCES, compute_agreement

from hf_lac import LAC, InputError
from hf_lac.model.saving import save_model
from hf_lac.training import fine_tuning
from hf_lac.training.models import load_model

QUICK = {"min_steps": 60, "batch_characters": 512, "batch_lines": 16, "max_length": 32}
DISHES = ["红烧肉", "宫保鸡丁", "麻婆豆腐", "𰻞𰻞面", "酸菜鱼", "小笼包"]
FRAMES = [("我想吃", "。"), ("这家店的", "很有名"), ("", "是妈妈的拿手菜")]


@pytest.fixture(autouse=True)
def reduce_variations(monkeypatch):
    monkeypatch.setitem(fine_tuning.REHEARSAL_CORPUS, "variations", 200)


def assert_knowledge_kept(tuned):
    assert compute_agreement(LAC().analyze(SENTENCES), tuned.analyze(SENTENCES)) > 0.9


def test_entity_columns_add_tags_and_characters(lac, tmp_path):
    blocks = [
        [f"{character} O" for character in prefix]
        + [f"{character} {'I' if index else 'B'}-DISH" for index, character in enumerate(dish)]
        + [f"{character} O" for character in suffix]
        for dish in DISHES
        for prefix, suffix in FRAMES
    ]
    path = tmp_path / "dishes.txt"
    path.write_text("\n\n".join(map("\n".join, blocks)), encoding="utf-8")
    lac.add_word("窗台/X")
    lac.train(tmp_path / "model", path, **QUICK)
    assert "X" in lac.run("窗台")[1]

    tuned = LAC(tmp_path / "model")
    assert [word[:2] for word in tuned.entities("我想吃𰻞𰻞面。")] == [("𰻞𰻞面", "DISH")]
    assert lac.run("我想吃酸菜鱼。") == [["我", "想", "吃", "酸菜鱼", "。"], ["r", "v", "v", "DISH", "w"]]
    assert_knowledge_kept(tuned)
    model, tokenizer = load_model(tmp_path / "model")
    assert tokenizer.unk_token_id not in tokenizer("𰻞")["input_ids"]
    assert "DISH" in [word.tag for word in model.analyze("我想吃酸菜鱼。", tokenizer)]


@pytest.mark.parametrize(
    ("line", "corpus_format", "tag"),
    [("小狗 在 阳台上 睡觉", "words", None), ("小狗/n 在/p 阳台上/SPOT 睡觉/v", "", "SPOT")],
)
def test_words_with_or_without_tags(lac, tmp_path, line, corpus_format, tag):
    path = tmp_path / "data.txt"
    path.write_text(line, encoding="utf-8")
    lac.train(str(tmp_path / "model"), str(path), test_data=str(path), format=corpus_format, **QUICK)
    words, tags = lac.run("小狗在阳台上睡觉")
    assert words == ["小狗", "在", "阳台上", "睡觉"]
    assert tags[3] == "v"
    assert tag in (None, tags[2])
    assert_knowledge_kept(lac)


@pytest.mark.parametrize("learning_rate", [1.0, 1e30])
def test_a_diverging_run_keeps_the_saved_model(bundled, lac, tagged_file, tmp_path, learning_rate):
    save_model(*bundled, tmp_path / "model")
    weights = (tmp_path / "model/model.safetensors").read_bytes()
    with pytest.raises(FloatingPointError, match="lower the learning rate"):
        lac.train(tmp_path / "model", tagged_file, **QUICK | {"learning_rate": learning_rate, "steps": 20})
    assert (tmp_path / "model/model.safetensors").read_bytes() == weights
    assert lac.run(SENTENCES) == LAC().run(SENTENCES)


def test_bad_input_stops_before_training(lac, tagged_file, tmp_path):
    (tmp_path / "data.txt").write_text("他/r 来/v\n她/r 走/v 了\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"data\.txt, line 2"):
        lac.train(tmp_path / "model", tmp_path / "data.txt")
    with pytest.raises(InputError, match="evaluate_every = 0"):
        lac.train(tmp_path / "model", tagged_file, evaluate_every=0)
    with pytest.raises(InputError, match="no labels"):
        lac.train(tmp_path / "model", tagged_file, format="text")
    with pytest.raises(FileExistsError):
        lac.train(tmp_path, tagged_file)

from collections import Counter
from random import Random

import numpy as np
import pytest

from hf_lac import InputError
from hf_lac.corpora.flat_lines import flatten_sentences
from hf_lac.corpora.sentence import Sentence
from hf_lac.corpora.store import store_corpus
from hf_lac.training.augmentation import swap_names
from hf_lac.training.batches import Collator
from hf_lac.training.data import TrainingCorpus
from hf_lac.training.name_lists import compose_names
from hf_lac.training.packing import pack_lines
from hf_lac.training.recipe import CorpusSettings, TrainingSettings
from hf_lac.training.sampling import Sampler, permute_positions

CHARACTERS = " ?abcde0123456789"


def build_corpora(sizes, shares):
    def build_lines(name, size):
        sentences = (Sentence([name, str(row) * (row % 7 + 1)], ["n", "m"]) for row in range(size))
        return store_corpus(name, (name, size), lambda: flatten_sentences(sentences, 128))

    return [
        TrainingCorpus(CorpusSettings(path=name, share=share), build_lines(name, size))
        for name, size, share in zip("abcde", sizes, shares, strict=False)
    ]


def collate_texts(corpora, sampler, plan, rank=0, rank_count=1):
    vocabulary = {character: index for index, character in enumerate(CHARACTERS) if index > 1}
    batch = Collator(corpora, vocabulary, sampler.width, rank, rank_count).build_batch(plan)
    assert ((batch.targets >= 0) == (batch.input_ids > 0)).all()
    return [text for row in batch.input_ids.T.tolist() for text in "".join(CHARACTERS[i] for i in row).split()]


@pytest.mark.parametrize("size", [1, 2, 7, 64, 1000])
def test_each_pass_is_a_new_permutation(size):
    passes = permute_positions(np.arange(3 * size), size, [0]).reshape(3, size)
    assert (np.sort(passes) == np.arange(size)).all()
    assert size < 64 or len({tuple(order) for order in [*passes, range(size)]}) == 4
    assert (permute_positions(np.arange(size, 2 * size), size, [0]) == passes[1]).all()


def test_a_huge_corpus_needs_no_table():
    rows = permute_positions(np.arange(10_000), 10**12, [0])
    assert len(set(rows)) == 10_000
    assert 0.48 < rows.mean() / 10**12 < 0.52


@pytest.mark.parametrize("gap", [1, 2])
def test_packed_lines_are_apart_and_fill_their_rows(gap):
    lengths = np.random.default_rng(0).integers(1, 60, 3000)
    rows, columns = pack_lines(lengths, 128, gap)
    use_counts = np.zeros((rows.max() + 1, 128 + gap), int)
    for row, column, length in zip(rows, columns, lengths, strict=True):
        use_counts[row, column : column + length + gap] += 1
    assert (columns + lengths).max() <= 128
    assert use_counts.max() == 1
    assert use_counts.mean() > 0.97


def test_the_methods_batches():
    """250 lines, 50 from each corpus, without replacement; an exhausted corpus starts again."""
    corpora = build_corpora([400, 150, 5000, 50, 100], [1] * 5)
    sampler = Sampler(corpora, TrainingSettings(), 1)
    batches = [collate_texts(corpora, sampler, plan) for plan in sampler.plan_round(0)[:6]]
    assert all(Counter(text[0] for text in texts) == dict.fromkeys("abcde", 50) for texts in batches)
    drawn = [text for texts in batches for text in texts if text[0] == "b"]
    assert (
        Counter(drawn[:150])
        == Counter(drawn[150:])
        == Counter(each.text for each in corpora[1].lines.iterate_sentences())
    )
    assert set(drawn[:50]) != set(drawn[150:200])


def test_batch_characters_gives_one_shape_and_keeps_the_shares():
    corpora = build_corpora([300, 900], [1, 3])
    sampler = Sampler(corpora, TrainingSettings(batch_lines=7, batch_characters=110), 1)
    plans = sampler.plan_round(3)
    texts = [text for plan in plans for rank in (0, 1) for text in collate_texts(corpora, sampler, plan, rank, 2)]
    assert Counter(text[0] for text in texts) == {"a": 175, "b": 525}
    assert {(plan.row_count, sampler.width) for plan in plans} == {(5, 22)}


@pytest.mark.parametrize(("size", "batch_characters"), [(300, 0), (300, 200), (300, 2000), (2000, 700)])
def test_ten_epochs_are_ten_passes(size, batch_characters):
    sampler = Sampler(
        build_corpora([size], [1]), TrainingSettings(batch_lines=64, batch_characters=batch_characters), 1
    )
    plans = [plan for round_index in range(4) for plan in sampler.plan_round(round_index)]
    assert sum(len(plan.lengths) for plan in plans[: sampler.count_batches(10)]) == pytest.approx(10 * size, rel=0.05)


def test_names_are_swapped_within_their_tag():
    sentence = Sentence(["李雷", "读", "《", "边城", "》"], ["PER", "v", "w", "nw", "w"])
    assert swap_names(sentence, {"PER": ["韩梅梅"]}, 1.0, Random(0)) == Sentence(
        ["韩梅梅", "读", "边城"], ["PER", "v", "nw"]
    )
    assert swap_names(sentence, {"PER": ["韩梅梅"]}, 0.0, Random(0)) == sentence


def test_names_are_composed_from_templates(tmp_path):
    (tmp_path / "persons.txt").write_text("韩梅梅\n", encoding="utf-8")
    (tmp_path / "names.toml").write_text('[PER]\n"{per*}" = 2\n"{per*:1}某" = 1\n"阿{per*:-1}" = 1', encoding="utf-8")
    assert compose_names(tmp_path / "names.toml", tmp_path) == {"PER": ["韩梅梅", "韩梅梅", "韩某", "阿梅"]}
    with pytest.raises(InputError, match=r"no word list .* matches 'per\*'"):
        compose_names(tmp_path / "names.toml", tmp_path / "missing")


def test_rehearsal_text_does_not_lengthen_an_epoch():
    labelled, raw = build_corpora([40, 900], [1, 1])
    raw = raw._replace(settings=CorpusSettings(path="raw", format="text"))
    assert Sampler([labelled, raw], TrainingSettings(batch_lines=8), 1).count_batches(3) == 30

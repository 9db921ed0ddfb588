"""The spaCy tokenizer."""

import pickle
import shutil

import spacy
from samples import SENTENCES, generate_messy_texts

from hf_lac.core.tags import TAGS, get_confident_tag
from hf_lac.model.saving import save_model
from hf_lac.spacy_tokenizer import _UPOS_BY_TAG

NAME = "hf_lac.Tokenizer.v1"


def create_pipeline(**settings):
    return spacy.blank("zh", config={"nlp": {"tokenizer": {"@tokenizers": NAME, **settings}}})


def describe_doc(doc):
    return [(token.text_with_ws, token.tag_, token.pos_, token.ent_iob_, token.ent_type_) for token in doc]


def test_tokens_have_tags_upos_and_entities():
    assert describe_doc(create_pipeline()("我们 去北京。\n+")) == [
        ("我们 ", "r", "PRON", "O", ""),
        ("去", "v", "VERB", "O", ""),
        ("北京", "LOC", "PROPN", "B", "LOC"),
        ("。", "w", "PUNCT", "O", ""),
        ("\n", "w", "SPACE", "O", ""),
        ("+", "w", "SYM", "O", ""),
    ]


def test_every_tag_has_a_upos():
    assert _UPOS_BY_TAG.keys() == set(TAGS)


def test_docs_keep_the_text_and_match_the_entities_of_lac(lac):
    texts = [
        text.encode(errors="replace").decode() for text in generate_messy_texts(3, 300)
    ]  # spaCy refuses surrogates
    texts += [*SENTENCES, "", " ", "联系人：张 伟", "原告王建\n华，住杭州市", "记者Laura Bennett在北京"]
    for text, doc in zip(texts, create_pipeline().pipe(texts), strict=True):
        assert doc.text == text
        expected = [(entity.start, entity.end, get_confident_tag(entity.tag)) for entity in lac.entities(text)]
        assert [(span.start_char, span.end_char, span.label_) for span in doc.ents] == expected


def test_a_saved_pipeline_contains_its_model_and_dictionaries(random_model, tmp_path):
    save_model(*random_model(), tmp_path / "model")
    nlp = create_pipeline(model_path=str(tmp_path / "model"))
    nlp.add_pipe("sentencizer")
    nlp.tokenizer.lac.add_word("窗台上/SPOT")
    nlp.tokenizer.lac.load_userdict(["小猫 3 nz"])
    text = "窗台上有一只小猫。" + "".join(SENTENCES)
    expected, expected_entries = describe_doc(nlp(text)), nlp.tokenizer.lac._lexicon.to_dict()
    assert expected[0] == ("窗台上", "SPOT", "PROPN", "B", "SPOT")

    nlp.to_disk(tmp_path / "pipeline")
    shutil.rmtree(tmp_path / "model")
    loaded = spacy.load(tmp_path / "pipeline")
    loaded.to_disk(tmp_path / "pipeline")
    from_bytes = create_pipeline().from_bytes(loaded.to_bytes())
    from_bytes.to_disk(tmp_path / "copy")
    for restored in [loaded, from_bytes, spacy.load(tmp_path / "copy"), pickle.loads(pickle.dumps(loaded))]:
        assert describe_doc(restored(text)) == expected
        assert restored.tokenizer.lac._lexicon.to_dict() == expected_entries

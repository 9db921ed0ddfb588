"""A spaCy tokenizer that also sets tags, UPOS and entities. Its entry point is "hf_lac.Tokenizer.v1"."""

import json
import shutil
import tempfile
import unicodedata
import weakref
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import srsly
from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from .analysis.entities import find_entities
from .analyzer import LAC
from .core.files import StrPath, write_atomically
from .core.model_directory import MODEL_FILES
from .core.tags import get_confident_tag
from .core.words import Word

_TAGS_BY_UPOS = {
    "PROPN": "PER LOC ORG nr ns nt nz nw",
    "NOUN": "n vn an s q TIME t",
    "VERB": "v",
    "ADJ": "a",
    "ADV": "d vd ad",
    "NUM": "m",
    "ADP": "p f",
    "CCONJ": "c",
    "PRON": "r",
    "PART": "u xc",
    "PUNCT": "w",
}
_UPOS_BY_TAG = {tag: upos for upos, tags in _TAGS_BY_UPOS.items() for tag in tags.split()}
_DICTIONARIES_FILE = "dictionaries.json"


def configure_tokenizer(model_path: str | None = None, revision: str | None = None) -> Callable[[Language], Any]:
    """Return the factory that spaCy calls for the `[nlp.tokenizer]` section of a config."""
    return lambda nlp: LacSpacyTokenizer(nlp.vocab, model_path, revision)


class LacSpacyTokenizer:
    """Converts a text to a `Doc`. It is saved with its model and dictionaries, as data without code."""

    def __init__(self, vocab: Vocab, model_path: str | None = None, revision: str | None = None) -> None:
        self.vocab = vocab
        self._model_path, self._revision = model_path, revision

    @cached_property
    def lac(self) -> LAC:
        """The analyzer. It loads on first use, because a saved pipeline must not depend on `model_path`."""
        return LAC(self._model_path, revision=self._revision)

    def __call__(self, text: str) -> Doc:
        [analysis] = self.lac._analyze(text)
        tokens, has_spaces = _separate_spaces(analysis.with_offsets())
        doc = Doc(
            self.vocab,
            words=[token.text for token in tokens],
            spaces=has_spaces,
            tags=[token.tag for token in tokens],
            pos=list(map(_get_upos, tokens)),
        )
        doc.ents = [
            doc.char_span(entity.start, entity.end, get_confident_tag(entity.tag)) for entity in find_entities(analysis)
        ]
        return doc

    def to_disk(self, path: StrPath, **_: Any) -> None:
        _write_files(Path(path), self._export_files())

    def from_disk(self, path: StrPath, **_: Any) -> Self:
        entries = json.loads(Path(path, _DICTIONARIES_FILE).read_bytes())
        self.lac = LAC(path)
        self.lac._lexicon.update_from_dict(entries)
        return self

    def to_bytes(self, **_: Any) -> bytes:
        return srsly.msgpack_dumps(self._export_files())

    def from_bytes(self, data: bytes, **_: Any) -> Self:
        directory = Path(tempfile.mkdtemp(prefix="hf-lac-"))
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)  # a later `to_disk` reads it
        _write_files(directory, srsly.msgpack_loads(data))
        return self.from_disk(directory)

    def _export_files(self) -> dict[str, bytes]:
        model_files = {name: (self.lac.model_directory / name).read_bytes() for name in MODEL_FILES}
        return model_files | {_DICTIONARIES_FILE: json.dumps(self.lac._lexicon.to_dict()).encode()}


def _write_files(directory: Path, contents_by_name: dict[str, bytes]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for name in [*MODEL_FILES, _DICTIONARIES_FILE]:
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_bytes(contents_by_name[name])


def _separate_spaces(words: list[Word]) -> tuple[list[Word], list[bool]]:
    """Return the tokens, and whether a space follows each: in spaCy, a single space is not a token."""
    tokens: list[Word] = []
    has_spaces: list[bool] = []
    for word in words:
        if word.text == " " and tokens and not has_spaces[-1]:
            has_spaces[-1] = True
        else:
            tokens.append(word)
            has_spaces.append(False)
    return tokens, has_spaces


def _get_upos(word: Word) -> str:
    if word.text.isspace():
        return "SPACE"
    if word.tag == "w" and unicodedata.category(word.text[0]).startswith("S"):
        return "SYM"
    return _UPOS_BY_TAG.get(word.tag, "PROPN")  # a tag that the user added is an entity type

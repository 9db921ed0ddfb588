"""`jieba.posseg`: words with jieba's tag names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..core.files import StrPath
from .granularity import split_compounds
from .tokenizer import Tokenizer, decode_sentence
from .tokenizer import dt as default_tokenizer

_FLAG_BY_TAG = {"PER": "nr", "LOC": "ns", "ORG": "nt", "TIME": "t", "nw": "nz", "xc": "y", "w": "x"}
_FLAG_BY_PARTICLE = {"的": "uj", "了": "ul", "着": "uz", "过": "ug", "得": "ud", "地": "uv"}
_NON_CHINESE_WORD = re.compile(r"(?P<m>\d[\d.,:%]*$)|(?P<eng>[A-Za-z0-9][ -~]*$)|(?P<x>\W+$)")


@dataclass(order=True, unsafe_hash=True, slots=True)
class pair:
    """A word and its tag."""

    word: str
    flag: str

    def __iter__(self) -> Iterator[str]:
        return iter((self.word, self.flag))

    def __str__(self) -> str:
        return f"{self.word}/{self.flag}"

    def __repr__(self) -> str:
        return f"pair({self.word!r}, {self.flag!r})"

    def encode(self, arg: str) -> bytes:
        return str(self).encode(arg)


class POSTokenizer:
    """Tags the words of `tokenizer`, and has its dictionary methods."""

    def __init__(self, tokenizer: Tokenizer | None = None) -> None:
        self.tokenizer = tokenizer or Tokenizer()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "tokenizer"), name)

    def cut(self, sentence: str | bytes, HMM: bool = True) -> Iterator[pair]:
        yield from self.lcut(sentence, HMM)

    def lcut(self, sentence: str | bytes, HMM: bool = True) -> list[pair]:
        lac, user_tags = self.tokenizer.get_lac(), self.tokenizer.user_word_tag_tab
        words, tags, scores = lac.analyze_with_scores([decode_sentence(sentence)])
        parts_by_index = split_compounds(words, scores, user_tags)
        # A part of a name has a tag of its own, such as n for 公司, which is that of its last word when analyzed alone.
        parts = list({part for parts in parts_by_index.values() if len(parts) > 1 for part in parts})
        tag_by_part = {part: part_tags[-1] for part, (_, part_tags) in zip(parts, lac.run(parts), strict=True)}
        pairs = []
        for index, (word, tag) in enumerate(zip(words, tags, strict=True)):
            for part in parts_by_index.get(index, (word,)):
                part_tag = tag if part == word else _choose_part_tag(tag, tag_by_part[part])
                pairs.append(pair(part, user_tags.get(part) or _get_flag(part, part_tag)))
        return pairs


def _choose_part_tag(word_tag: str, own_tag: str) -> str:
    if word_tag in ("TIME", "t", "m"):
        return "m"  # as jieba tags the 年 of 2013年
    return word_tag if word_tag in ("PER", "nr") else own_tag


def _get_flag(word: str, tag: str) -> str:
    if tag in ("u", "xc") and word in _FLAG_BY_PARTICLE:
        return _FLAG_BY_PARTICLE[word]
    if (match := _NON_CHINESE_WORD.match(word)) and match.lastgroup:
        return match.lastgroup
    return _FLAG_BY_TAG.get(tag, tag)


dt = POSTokenizer(default_tokenizer)


def initialize(dictionary: StrPath | None = None) -> None:
    dt.initialize(dictionary)


def cut(sentence: str | bytes, HMM: bool = True, use_paddle: bool = False) -> Iterator[pair]:
    yield from lcut(sentence, HMM, use_paddle)


def lcut(sentence: str | bytes, HMM: bool = True, use_paddle: bool = False) -> list[pair]:
    """`use_paddle` gives the words and tags of `LAC`, whose tag set is that of jieba's paddle mode."""
    if use_paddle:
        words, tags = dt.tokenizer.get_lac().run(decode_sentence(sentence))
        return list(map(pair, words, tags, strict=True))
    return dt.lcut(sentence, HMM)

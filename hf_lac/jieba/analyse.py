"""`jieba.analyse`: keyword extraction."""

from collections import Counter
from collections.abc import Collection
from statistics import median_high
from typing import Any

import numpy as np

from ..analysis.dictionary_formats import read_dictionary_lines
from ..core.files import InputError, StrPath
from . import posseg
from .tokenizer import decode_sentence

_DAMPING, _ITERATION_COUNT = 0.85, 30
_MAX_ESTIMATED_IDF = 4  # without an IDF file, a word's length stands for its rarity, up to this


class KeywordExtractor:
    STOP_WORDS = frozenset(
        "a all an and are as at be by can for from has have if in is it not of on or "  # noqa: SIM905
        "that the then this to we which with you".split()
    )

    def __init__(self) -> None:
        self.postokenizer = posseg.dt
        self.stop_words = set(self.STOP_WORDS)

    def set_stop_words(self, stop_words_path: StrPath) -> None:
        """Add the lines of a UTF-8 file to the stop words."""
        self.stop_words.update(read_dictionary_lines(stop_words_path, "utf-8").by_number.values())

    def _find_candidates(self, sentence: str | bytes, allowPOS: Collection[str], withFlag: bool) -> dict[int, Any]:
        """Return the words, or with `withFlag` the pairs, that can be keywords, by their index in the sentence."""
        flags = frozenset([allowPOS] if isinstance(allowPOS, str) else allowPOS)
        return {
            index: pair if flags and withFlag else pair.word
            for index, pair in enumerate(self.postokenizer.lcut(sentence))
            if len(pair.word) > 1
            and (pair.flag in flags if flags else pair.flag != "x")
            and self.stop_words.isdisjoint((pair.word, pair.word.lower()))
        }


class TFIDF(KeywordExtractor):
    def __init__(self, idf_path: StrPath | None = None) -> None:
        super().__init__()
        self.idf_freq: dict[str, float] = {}
        self.median_idf = 0.0
        if idf_path:
            self.set_idf_path(idf_path)

    def set_idf_path(self, idf_path: StrPath) -> None:
        """Read `word idf` lines."""
        idf_by_word = dict(read_dictionary_lines(idf_path, "utf-8").parse(_parse_idf_line))
        if not idf_by_word:
            raise InputError(f"{idf_path} has no lines")
        self.idf_freq, self.median_idf = idf_by_word, median_high(idf_by_word.values())

    def extract_tags(
        self,
        sentence: str | bytes,
        topK: int | None = 20,
        withWeight: bool = False,
        allowPOS: Collection[str] = (),
        withFlag: bool = False,
    ) -> list[Any]:
        """Return the phrases of `LAC.keywords`, or with `allowPOS` or an IDF file, single words ranked by TF-IDF."""
        if not (allowPOS or self.idf_freq):
            lac = self.postokenizer.tokenizer.get_lac()
            keywords = lac.keywords(decode_sentence(sentence), topK or None, stop_words=self.stop_words)
            return _select_keywords(dict(keywords), topK, withWeight)
        counts = Counter(self._find_candidates(sentence, allowPOS, withFlag).values())
        total_count = counts.total()
        weights = {candidate: count / total_count * self._get_idf(candidate) for candidate, count in counts.items()}
        return _select_keywords(weights, topK, withWeight)

    def _get_idf(self, candidate: str | posseg.pair) -> float:
        word = candidate if isinstance(candidate, str) else candidate.word
        return self.idf_freq.get(word, self.median_idf) if self.idf_freq else min(len(word), _MAX_ESTIMATED_IDF)


class TextRank(KeywordExtractor):
    """PageRank on a graph that links the words within each window of `span` words."""

    span = 5

    def textrank(
        self,
        sentence: str | bytes,
        topK: int | None = 20,
        withWeight: bool = False,
        allowPOS: Collection[str] = ("ns", "n", "vn", "v"),
        withFlag: bool = False,
    ) -> list[Any]:
        candidates = self._find_candidates(sentence, allowPOS, withFlag)
        nodes: dict[Any, int] = {}
        edges = [
            (nodes.setdefault(candidate, len(nodes)), nodes.setdefault(candidates[neighbor], len(nodes)))
            for index, candidate in candidates.items()
            for neighbor in range(index + 1, index + self.span)
            if neighbor in candidates
        ]
        weights = _compute_page_ranks(edges) if edges else []
        return _select_keywords(dict(zip(nodes, weights, strict=True)), topK, withWeight)

    extract_tags = textrank


def _parse_idf_line(line: str) -> tuple[str, float]:
    try:
        word, idf = line.rsplit(None, 1)
        return word, float(idf)
    except ValueError:
        raise InputError(f"expected a word and its IDF, not {line!r}") from None


def _compute_page_ranks(edges: list[tuple[int, int]]) -> list[float]:
    """Return the rank of each node of an undirected multigraph, scaled to a maximum of 1."""
    forward_edges = np.array(edges)
    sources, targets = np.concatenate([forward_edges, forward_edges[:, ::-1]]).T
    degrees = np.bincount(sources)
    ranks = np.ones(len(degrees))
    for _ in range(_ITERATION_COUNT):
        ranks = 1 - _DAMPING + _DAMPING * np.bincount(targets, (ranks / degrees)[sources])
    return (ranks / ranks.max()).tolist()


def _select_keywords(weights: dict[Any, float], top_k: int | None, with_weight: bool) -> list[Any]:
    ranking = sorted(weights.items(), key=lambda item: item[1], reverse=True)[: top_k or None]
    return ranking if with_weight else [keyword for keyword, _ in ranking]


default_tfidf, default_textrank = TFIDF(), TextRank()

extract_tags = tfidf = default_tfidf.extract_tags
set_idf_path = default_tfidf.set_idf_path
textrank = default_textrank.textrank


def set_stop_words(stop_words_path: StrPath) -> None:
    default_tfidf.set_stop_words(stop_words_path)
    default_textrank.set_stop_words(stop_words_path)

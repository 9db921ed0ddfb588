"""jieba's `Tokenizer`."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat
from threading import Lock

from ..analysis.decoding import group_texts
from ..analysis.dictionary_formats import Lines
from ..analysis.jieba_format import JiebaEntry, read_jieba_entries
from ..analysis.segmentation import segment_texts, slice_text
from ..analyzer import LAC
from ..core.files import StrPath
from ..engine.compilation import Floats
from .granularity import find_subwords, replace_with_parts, split_compounds

Token = tuple[str, int, int]  # a word, its start and its end

_SEP = "\n"  # so that a word may contain spaces
_INITIALIZATION_LOCK = Lock()


class ScoringLAC(LAC):
    """Also gives the character scores, so that splitting a compound needs no second analysis."""

    def group_lines(self, text: str) -> Iterator[list[str]]:
        return group_texts(self._engine, text.splitlines(keepends=True))

    def analyze_with_scores(self, texts: list[str]) -> tuple[list[str], list[str], Floats]:
        """Return the concatenated words, tags and character scores of one text, or of a group of `group_lines`."""
        (ends, tags, _), scores = segment_texts(self._engine, self._lexicon, texts, with_scores=True)
        return slice_text("".join(texts), ends), tags, scores


class Tokenizer:
    """Segments text with its own user dictionary. The model is loaded on first use.

    The `HMM` parameters have no effect: the model has no word list, and so no separate step for unknown words.
    """

    def __init__(self, dictionary: StrPath | None = None) -> None:
        self.dictionary = dictionary
        self.user_word_tag_tab: dict[str, str] = {}  # the tag (or "") of each of the user's words
        self._lac: ScoringLAC | None = None
        self._thread_count = 1

    def __repr__(self) -> str:
        return f"<Tokenizer dictionary={self.dictionary!r}>"

    def initialize(self, dictionary: StrPath | None = None) -> None:
        if dictionary:
            self.set_dictionary(dictionary)
        self.get_lac()

    def set_dictionary(self, dictionary_path: StrPath) -> None:
        """Replace all dictionary entries with the preferred words of a file."""
        with _INITIALIZATION_LOCK:
            self._create_lac(dictionary_path)

    def get_lac(self) -> ScoringLAC:
        """Return the `LAC` that has this tokenizer's dictionary."""
        if self._lac:
            return self._lac
        with _INITIALIZATION_LOCK:
            return self._lac or self._create_lac(self.dictionary)

    def cut(
        self, sentence: str | bytes, cut_all: bool = False, HMM: bool = True, use_paddle: bool = False
    ) -> Iterator[str]:
        yield from self.lcut(sentence, cut_all, HMM, use_paddle)

    def lcut(
        self, sentence: str | bytes, cut_all: bool = False, HMM: bool = True, use_paddle: bool = False
    ) -> list[str]:
        """`cut_all` adds the bigrams inside words. `use_paddle` keeps names, times and quantities whole."""
        text = decode_sentence(sentence)
        if cut_all and not use_paddle:
            return [word for word, _, _ in sorted(self.tokenize(text, "search"), key=lambda token: token[1:])]
        if self._thread_count == 1:
            return self._cut_texts([text], use_paddle)
        groups = self.get_lac().group_lines(text)
        with ThreadPoolExecutor(self._thread_count) as executor:
            return list(chain.from_iterable(executor.map(self._cut_texts, groups, repeat(use_paddle))))

    def cut_for_search(self, sentence: str | bytes, HMM: bool = True) -> Iterator[str]:
        yield from self.lcut_for_search(sentence, HMM)

    def lcut_for_search(self, sentence: str | bytes, HMM: bool = True) -> list[str]:
        return [word for word, _, _ in self.tokenize(decode_sentence(sentence), "search")]

    def tokenize(self, unicode_sentence: str, mode: str = "default", HMM: bool = True) -> Iterator[Token]:
        """In "search" mode, each word follows the Han bigrams inside it."""
        if not isinstance(unicode_sentence, str):
            raise ValueError(f"unicode_sentence must be a str, not {type(unicode_sentence).__name__}")
        if mode not in ("default", "search"):
            raise ValueError(f'mode must be "default" or "search", not {mode!r}')
        start = 0
        for word in self.lcut(unicode_sentence):
            if mode == "search":
                for subword in find_subwords(word):
                    yield subword[0], start + subword.start(), start + subword.end()
            yield word, start, (start := start + len(word))

    def load_userdict(self, f: Lines) -> None:
        """Add preferred words from a path or a file object."""
        self._add_preferred_entries(self.get_lac(), read_jieba_entries(f))

    def add_word(self, word: str | bytes, freq: int | str | None = None, tag: str | None = None) -> None:
        """Without `freq` the word is always segmented, with one it is preferred, and with 0 it is split."""
        word, lac = decode_sentence(word).strip(), self.get_lac()
        if not word:
            return
        if freq is None:
            lac.add_word(f"{word}/", _SEP)
            self._record_word(word, tag or "")
        else:
            self._add_preferred_entries(lac, [JiebaEntry(word, tag or "", int(freq) == 0)])

    def del_word(self, word: str | bytes) -> None:
        self.add_word(word, 0)

    def suggest_freq(self, segment: str | Iterable[str], tune: bool = False) -> int:
        """Return the `freq` that joins a str (1) or splits a tuple (0). `tune` also applies the segmentation."""
        if isinstance(segment, str):
            if tune:
                self.add_word(segment)
            return 1
        if tune:
            parts = list(segment)
            word = "".join(parts)
            self.del_word(word)
            if len(word) > 2:  # a two-character phrase such as 中 将 would also match inside 其中将
                self.get_lac().add_word(_SEP.join(f"{part}/" for part in parts), _SEP)
        return 0

    def enable_parallel(self, processnum: int | None = None) -> None:
        """Segment the lines of a text in `processnum` threads, by default one for each core."""
        if processnum is not None and processnum < 1:
            raise ValueError(f"processnum must be at least 1, not {processnum}")
        self._thread_count = processnum or os.process_cpu_count() or 1

    def disable_parallel(self) -> None:
        self._thread_count = 1

    def _cut_texts(self, texts: list[str], keeps_compounds: bool) -> list[str]:
        """Return the words of all `texts` in one list."""
        words, _, scores = self.get_lac().analyze_with_scores(texts)
        if keeps_compounds:
            return words
        return replace_with_parts(words, split_compounds(words, scores, self.user_word_tag_tab))

    def _create_lac(self, dictionary: StrPath | None) -> ScoringLAC:
        lac, entries = ScoringLAC(), read_jieba_entries(dictionary) if dictionary else []
        self.dictionary, self.user_word_tag_tab = dictionary, {}
        self._add_preferred_entries(lac, entries)
        self._lac = lac
        return lac

    def _add_preferred_entries(self, lac: LAC, entries: list[JiebaEntry]) -> None:
        """The tags stay here, since jieba returns them as they are written."""
        for word, tag, has_zero_frequency in entries:
            if has_zero_frequency:
                self.user_word_tag_tab.pop(word, None)
                lac.remove_word(f"{word}/", _SEP)  # it may be a forced entry
            else:
                self._record_word(word, tag)
        lac.load_userdict(f"{word}\t{0 if has_zero_frequency else 1}" for word, _, has_zero_frequency in entries)

    def _record_word(self, word: str, tag: str) -> None:
        self.user_word_tag_tab[word] = tag or self.user_word_tag_tab.get(word, "")


def decode_sentence(sentence: str | bytes) -> str:
    if isinstance(sentence, str):
        return sentence
    if isinstance(sentence, bytes):
        return sentence.decode()
    raise TypeError(f"expected str or UTF-8 bytes, not {type(sentence).__name__}")


dt = Tokenizer()

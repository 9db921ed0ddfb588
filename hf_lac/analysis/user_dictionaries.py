"""The user dictionary API that `LAC` and `LacPipeline` share."""

from .baidu_format import parse_phrase, read_phrases, split_phrase
from .dictionary_formats import TAG_BY_JIEBA_TAG, Lines
from .jieba_format import read_jieba_entries
from .lexicon import Lexicon
from .trie import Trie


class UserDictionaryMixin:
    """Methods that edit `_lexicon`. Parameter names follow Baidu's LAC."""

    def __init__(self, trie_class: type[Trie] = Trie) -> None:
        self._lexicon = Lexicon(trie_class)

    def load_customization(self, customization_file: Lines, sep: str | None = None, *, encoding: str = "utf-8") -> None:
        """Add forced entries from a file or a list of lines in Baidu's format: `word/TAG word ...`."""
        self._lexicon.add_forced_entries(read_phrases(customization_file, sep, encoding, self._lexicon.forced.tag_ids))

    def load_userdict(self, path: Lines, *, encoding: str = "utf-8") -> None:
        """Add preferred entries from a file or a list of lines in jieba's format: `word [frequency] [tag]`."""
        self._lexicon.add_preferred_entries(
            [(word, None if has_zero_frequency else TAG_BY_JIEBA_TAG.get(tag, tag))]
            for word, tag, has_zero_frequency in read_jieba_entries(path, encoding)
        )

    def add_word(self, word: str, sep: str | None = None) -> None:
        """Add one line in the format of `load_customization`."""
        self._lexicon.add_forced_entries([parse_phrase(word, sep, self._lexicon.forced.tag_ids)])

    def remove_word(self, word: str, sep: str | None = None) -> None:
        """Remove an entry, given as its text or as the line that added it, from both dictionaries."""
        phrase = split_phrase(word, sep)
        if not self._lexicon.remove_entry(word):
            self._lexicon.remove_entry("".join(text for text, _ in phrase))

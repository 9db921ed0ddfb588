"""Variations on labelled sentences, for training."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from ..core.tags import NAME_TAGS
from ..corpora.sentence import Sentence
from .name_lists import WordsByTag

_MAX_BARE_TITLE_LENGTH = 8
_INVENTED_FRACTION, _EXCHANGED_FRACTION = 0.15, 0.4


def collect_distinct_words(sentences: Iterable[Sentence]) -> WordsByTag:
    """Return each tag's words of two or more characters, once each: drawing from them favours rare words."""
    pairs = {pair for sentence in sentences for pair in zip(sentence.tags, sentence.words, strict=True)}
    words_by_tag = defaultdict(list)
    for tag, word in sorted(pairs):
        if len(word) > 1:
            words_by_tag[tag].append(word)
    return dict(words_by_tag)


def swap_names(sentence: Sentence, names: WordsByTag, fraction: float, random: Random) -> Sentence:
    """Replace `fraction` of the names with others of their tag, and drop that fraction of short titles' marks."""
    words, tags = list(sentence.words), list(sentence.tags)
    for index in reversed([index for index, tag in enumerate(tags) if tag in NAME_TAGS and len(words[index]) > 1]):
        if tags[index] in names and random.random() < fraction:
            words[index] = random.choice(names[tags[index]])
        marks = slice(index - 1, index + 2, 2)
        if words[marks] == ["《", "》"] and len(words[index]) <= _MAX_BARE_TITLE_LENGTH and random.random() < fraction:
            del words[marks], tags[marks]
    return Sentence(words, tags)


def generate_variations(
    sentences: Sequence[Sentence], characters: Sequence[str], count: int, random: Random
) -> Iterator[str]:
    """Yield `count` texts from a few sentences, with words replaced by others of their tag or by invented ones.

    `characters` are in order of frequency. Such text need not make sense to show how a model behaves.
    """
    words_by_tag = defaultdict(list)
    for sentence in sentences:
        for word, tag in zip(sentence.words, sentence.tags, strict=True):
            words_by_tag[tag].append(word)

    def vary_word(word: str, tag: str) -> str:
        draw = random.random()
        if draw < _INVENTED_FRACTION and tag != "w":
            ranks = (int(random.expovariate(10 / len(characters))) for _ in word)
            return "".join(characters[rank % len(characters)] for rank in ranks)
        return random.choice(words_by_tag[tag]) if draw < _INVENTED_FRACTION + _EXCHANGED_FRACTION else word

    for sentence in random.choices(sentences, k=count):
        yield "".join(map(vary_word, sentence.words, sentence.tags))

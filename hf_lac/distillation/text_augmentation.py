"""New text for a teacher to label, made from text that it has labelled. It need not make sense."""

from collections.abc import Iterator, Sequence
from random import Random
from string import ascii_letters, digits

from ..core.tags import NAME_TAGS
from ..corpora.sentence import Sentence
from ..corpora.tag_constraint import UNANNOTATED
from ..training.augmentation import collect_distinct_words
from ..training.name_lists import WordsByTag

_CONTENT_TAGS = frozenset(["n", "nz", "v", "vn", "a", "ad", "an", "d", "m", "TIME", "s"])
_TITLE_MARKS = ("《", "》")
_EMOTICONS = "哈哈 泪 心 爱你 嘻嘻 偷笑 衰 怒 赞 鼓掌 给力 可怜 抓狂 汗 吃瓜 允悲 思考 蜡烛 good doge".split()  # noqa: SIM905
_MENTION_TEMPLATES = ("@{} ", "@{} ", "回复@{}:", "//@{}:", "//@{}: ")
# The probabilities with which each change is made.
_LISTED_NAME, _COLLECTED_NAME, _LISTED_WORD, _COLLECTED_WORD = 0.4, 0.35, 0.04, 0.16
_JOINED, _FRAGMENT, _SPACED, _UNPUNCTUATED, _BARE_TITLES, _SOCIAL = 0.2, 0.15, 0.06, 0.06, 0.35, 0.06

Words = list[tuple[str, str]]


class TextAugmenter:
    """In its results, only the names that come from `listed_words` have a tag: the teacher decides the rest."""

    def __init__(self, sentences: Sequence[Sentence], listed_words: WordsByTag, random: Random) -> None:
        self._sentences, self._listed_words, self._random = sentences, listed_words, random
        self._collected_words = collect_distinct_words(sentences)

    def generate_sentences(self) -> Iterator[Sentence]:
        """Yield a variation on each sentence."""
        random = self._random.random
        pending: Words = []
        for sentence in self._sentences:
            words = list(zip(sentence.words, sentence.tags, strict=True))
            if random() < _FRAGMENT:  # like a query or a title
                start = self._random.randrange(max(len(words) - 2, 1))
                words = words[start : start + self._random.randint(2, 9)]
            words = [self._replace_word(word, tag) for word, tag in self._vary_punctuation(words)]
            pending += self._add_social_markup(words) if random() < _SOCIAL else words
            if pending and random() >= _JOINED:  # otherwise the next sentence follows, as in a document
                yield Sentence([word for word, _ in pending], [tag for _, tag in pending])
                pending = []
        if pending:
            yield Sentence([word for word, _ in pending], [tag for _, tag in pending])

    def _vary_punctuation(self, words: Words) -> Words:
        draw = self._random.random()
        if draw < _SPACED:
            varied = [(" " if tag == "w" else word, tag) for word, tag in words]
            words = [pair for pair, previous in zip(varied, [(" ", "w"), *varied], strict=False) if pair != previous]
        elif draw < _SPACED + _UNPUNCTUATED:
            words = [(word, tag) for word, tag in words if tag != "w"] or words
        if self._random.random() < _BARE_TITLES:
            return [(word, tag) for word, tag in words if word not in _TITLE_MARKS] or words
        return words

    def _replace_word(self, word: str, tag: str) -> tuple[str, str]:
        is_name, surnames = tag in NAME_TAGS, self._listed_words.get("surname")
        if tag == "PER" and len(word) == 1 and surnames and self._random.random() < _LISTED_NAME:
            return self._random.choice(surnames), tag
        if len(word) > 1 and (is_name or tag in _CONTENT_TAGS):
            draw = self._random.random()
            listed, collected = (_LISTED_NAME, _COLLECTED_NAME) if is_name else (_LISTED_WORD, _COLLECTED_WORD)
            if draw < listed and tag in self._listed_words:
                return self._random.choice(self._listed_words[tag]), tag if is_name else UNANNOTATED
            if draw < listed + collected:
                word = self._random.choice(self._collected_words[tag])
        return word, UNANNOTATED

    def _add_social_markup(self, words: Words) -> Words:
        """Add mentions, topics, emoticons and links, which the raw text has few of."""
        random, words = self._random, list(words)
        for _ in range(random.randint(1, 3)):
            markup = random.choice(
                [
                    random.choice(_MENTION_TEMPLATES).format(self._invent_account_name()),
                    random.choice(_MENTION_TEMPLATES).format(self._invent_account_name()),
                    f"#{self._draw_phrase()}#",
                    f"[{random.choice(_EMOTICONS)}]" * random.randint(1, 3),
                    f" http://t.example.cn/{''.join(random.choices(ascii_letters + digits, k=7))} ",
                ]
            )
            words.insert(random.choice([0, len(words)]), (markup, UNANNOTATED))
        return words

    def _invent_account_name(self) -> str:
        random = self._random
        person = random.choice(self._listed_words.get("PER") or ["小明"])
        letters = "".join(random.choices(ascii_letters, k=random.randint(2, 6)))
        stem = random.choice([person, person, self._draw_phrase(), self._draw_phrase(), self._draw_phrase() + person])
        return stem + random.choice(["", "", "", "_", letters, "_" + letters, str(random.randrange(10_000))])

    def _draw_phrase(self) -> str:
        sentence = self._random.choice(self._sentences)
        words = [word for word, tag in zip(sentence.words, sentence.tags, strict=True) if tag != "w"] or sentence.words
        start = self._random.randrange(len(words))
        return "".join(words[start : start + self._random.randint(1, 3)])

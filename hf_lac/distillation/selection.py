"""Choosing the sentences from which a student can learn most, where a teacher's time is scarce."""

from collections.abc import Sequence

from ..analyzer import LAC
from ..core.tags import get_confident_tag, is_entity
from ..core.words import Word
from ..corpora.sentence import Sentence
from ..evaluation.scores import count_crossing

_SENTENCE_OVERHEAD = 8  # in characters; it also keeps fragments from ranking first


def select_uncertain_sentences(student: LAC, sentences: Sequence[Sentence], fraction: float) -> list[Sentence]:
    """Return `fraction` of the characters, from where `student` is uncertain or disagrees with the given labels."""
    analyses = student.analyze(sentence.text for sentence in sentences)
    priorities = [
        (_sum_uncertainty(words) + _count_disagreements(words, sentence)) / (len(sentence.text) + _SENTENCE_OVERHEAD)
        for words, sentence in zip(analyses, sentences, strict=True)
    ]
    budget, selected = fraction * sum(len(sentence.text) for sentence in sentences), []
    for index in sorted(range(len(sentences)), key=lambda index: -priorities[index]):
        if budget <= 0:
            break
        selected.append(sentences[index])
        budget -= len(selected[-1].text)
    return selected


def _sum_uncertainty(words: list[Word]) -> float:
    """A single character's uncertainty is mostly about its part of speech, which matters least."""
    return sum((1 - word.score) * (2.0 if _is_name(word.tag) else 0.6 if len(word.text) > 1 else 0.2) for word in words)


def _count_disagreements(words: list[Word], sentence: Sentence) -> float:
    """Count only what is wrong under any word standard: words that cross the given ones, and missed names."""
    crossing_count = count_crossing(((word.start, word.end) for word in words), sentence)
    name_spans = {(word.start, word.end) for word in words if _is_name(word.tag)}
    return 2 * crossing_count + sum(_is_name(tag) and span not in name_spans for span, tag in sentence.iterate_spans())


def _is_name(tag: str) -> bool:
    return tag.isalpha() and is_entity(tag) and get_confident_tag(tag) != "TIME"

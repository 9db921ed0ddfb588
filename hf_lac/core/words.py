"""The result types of an analysis."""

from bisect import bisect_right
from typing import NamedTuple

INNER_SPACE_SCORE = 0.0  # marks whitespace inside a word, such as a line break in a name


class Word(NamedTuple):
    """`text` is the input from `start` to `end`; `score` is the probability that both span and tag are correct."""

    text: str
    tag: str
    start: int
    end: int
    score: float

    def as_entity_group(self) -> dict[str, str | int | float]:
        """Return the format of token-classification pipelines and widgets."""
        return {"entity_group": self.tag, "score": self.score, "word": self.text, "start": self.start, "end": self.end}


class Segmentation(NamedTuple):
    """Consecutive words, each given by its end offset."""

    ends: list[int]
    tags: list[str]
    scores: list[float]

    def slice(self, start: int, end: int) -> "Segmentation":
        """Return the words between the boundaries `start` and `end`, with offsets counted from `start`."""
        first, last = bisect_right(self.ends, start), bisect_right(self.ends, end)
        ends = [offset - start for offset in self.ends[first:last]]
        return Segmentation(ends, self.tags[first:last], self.scores[first:last])


class Analysis(NamedTuple):
    """Consecutive words that join back to the text."""

    words: list[str]
    tags: list[str]
    scores: list[float]

    def with_offsets(self) -> list[Word]:
        end = 0
        # tuple.__new__ skips the Python-level constructor, which would double the cost.
        return [
            tuple.__new__(Word, (word, tag, end, end := end + len(word), score))
            for word, tag, score in zip(*self, strict=True)
        ]

    def join_word_parts(self) -> "Analysis":
        """Return the analysis with each word that spans whitespace as one word, which includes that whitespace."""
        if INNER_SPACE_SCORE not in self.scores:
            return self
        joined = Analysis([], [], [])
        follows_inner_space = False
        for word, tag, score in zip(*self, strict=True):
            is_inner_space = score == INNER_SPACE_SCORE and tag == "w"
            if is_inner_space or follows_inner_space:
                joined.words[-1] += word
            else:
                joined.words.append(word)
                joined.tags.append(tag)
                joined.scores.append(score)
            follows_inner_space = is_inner_space
        return joined

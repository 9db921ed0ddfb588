"""Find the whitespace that is only layout, such as hard wraps and letter spacing, so that the network can skip it."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

from ..core.words import INNER_SPACE_SCORE, Segmentation
from .normalization import Span
from .text_patterns import GRAPHEME_PART

# A gap is layout if the model's probability of a word boundary there is at most its threshold.
_ALWAYS = 1.0
_LINE_BREAK_THRESHOLDS = (0.01, 0.1, 0.5)  # by the number of signs of wrapped prose: a long line, punctuation
_SPACE_THRESHOLD = 0.05
_LONG_LINE_LENGTH = 10  # shorter lines are more often the items of a list
_PAGE_LINE_LENGTH = 20  # a page has at least this many characters in a line
_CONTEXT_LENGTH = 12  # characters on each side of a gap from which the model estimates that probability

_HAN = "〇\u3400-\u9fff\U00020000-\U0003ffff"
_SPACE = " \xa0\u2002-\u200a\u3000"
_INVISIBLE = "\xad\u200b\u2060\ufeff"
GAP_CHARACTERS = f"\n{_SPACE}{_INVISIBLE}"

# The standard engine scans faster, but takes 3 ms to compile each class of Han characters.
_HAN_CHARACTER = regex.compile(f"[{_HAN}]")
_ISOLATED_HAN = f"(?<![{_HAN}])[{_HAN}](?![{_HAN}])"
_SPACES = re.compile(f"[{_SPACE}]+")
# A pattern that begins with its rarest character scans fastest, so each lookbehind comes after that character.
_SPACES_BETWEEN_HAN = regex.compile(f"[{_SPACE}](?<=[{_HAN}].)[{_SPACE}]{{0,3}}+(?=[{_HAN}])")
_LETTER_SPACE = regex.compile(f"[{_SPACE}](?<={_ISOLATED_HAN}.)[{_SPACE}]{{0,3}}+(?={_ISOLATED_HAN})")
_WITHOUT_HAN_PAIRS = regex.compile(f"(?:[^\n{_HAN}]++|{_ISOLATED_HAN})++")
# Matches at a space beside a Han character, or between two single characters.
_BESIDE_LETTER = regex.compile(rf"(?<=[{_HAN}])|\s++[{_HAN}]|(?<=(?<!\S)\S)\s++\S(?!\w)")
_BESIDE_ISOLATED_HAN = regex.compile(rf"(?<={_ISOLATED_HAN})|\s++{_ISOLATED_HAN}")
_INVISIBLES = regex.compile(f"[{_INVISIBLE}](?<=[{_HAN}].)[{_INVISIBLE}]*+(?=[{_HAN}])")
_TIME_PARTS = "(?: ?[0-9]{1,2} ?[月日号號时時点點分秒])"
_SPACED_TIME = re.compile(f"[0-9](?<![0-9.].)[0-9]{{0,3}}+ ?(?:[年月]{_TIME_PARTS}*|[时時点點]{_TIME_PARTS}+)")
# No word continues after the end of a sentence, a blank line or a full-width indent.
_LINE_BREAK = re.compile(r"(?<=[^\s。！？；：!?;:…])[ \t]*+\r?\n[ \t]*+(?=\S)")
_LINE_END = re.compile(r"\n\s*")
_CLAUSE_MARK = re.compile("[，。、；！？,]")
_PUNCTUATED_LINE = re.compile(f".*?{_CLAUSE_MARK.pattern}")

# Takes the text before and the text after each gap.
BoundaryEstimator = Callable[[list[tuple[str, str]]], Iterator[float]]


class Gap(NamedTuple):
    """Whitespace that is layout unless the probability of a word boundary there exceeds `threshold`."""

    start: int
    end: int
    threshold: float


def find_gaps(text: str) -> list[Gap]:
    """Return the candidates in `text`, in order."""
    gaps: list[Gap] = []
    if "\n" in text:
        gaps += _find_line_breaks(text)
    if _SPACES_BETWEEN_HAN.search(text):
        gaps += _find_stray_spaces(text)
        if _LETTER_SPACE.search(text):
            gaps += _find_letter_spaces(text)
    if " " in text:
        gaps += _find_spaces_in_times(text)
    if not text.isprintable():
        gaps += [Gap(match.start(), match.end(), _ALWAYS) for match in _INVISIBLES.finditer(text)]
    # Of two candidates for the same whitespace, the one with the higher threshold remains.
    gap_by_start = {gap.start: gap for gap in sorted(gaps)}
    return [gap for gap in gap_by_start.values() if _can_join(text[gap.start - 1] + text[gap.end])]


def find_paragraph_breaks(text: str) -> Iterator[Span]:
    """Yield each run of whitespace that has a line break, unless it may be a hard wrap in a long line."""
    line_start = 0
    for match in _LINE_END.finditer(text):
        line_end = line_start + len(text[line_start : match.start()].rstrip())
        if line_end - line_start < _LONG_LINE_LENGTH or not _LINE_BREAK.match(text, line_end):
            yield line_end, match.end()
        line_start = match.end()


def _find_line_breaks(text: str) -> Iterator[Gap]:
    for match in _LINE_BREAK.finditer(text):
        start, end = match.span()
        if _HAN_CHARACTER.search(text[start - 1] + text[end]):
            line_start = text.rfind("\n", 0, start) + 1
            is_long = start - line_start >= _LONG_LINE_LENGTH
            has_punctuation = any(_PUNCTUATED_LINE.match(text, offset) for offset in (line_start, end))
            yield Gap(start, end, _LINE_BREAK_THRESHOLDS[is_long + has_punctuation])


def _find_stray_spaces(text: str) -> Iterator[Gap]:
    previous_end = 0
    for match in _SPACES_BETWEEN_HAN.finditer(text):
        start, end = match.span()
        # Text with punctuation does not use spaces for commas, so a space in it may be a former line break.
        is_in_prose = start - previous_end >= _PAGE_LINE_LENGTH and _CLAUSE_MARK.search(text, previous_end, start)
        if is_in_prose or _BESIDE_ISOLATED_HAN.match(text, start):
            yield Gap(start, end, _SPACE_THRESHOLD)
        previous_end = end


def _find_letter_spaces(text: str) -> Iterator[Gap]:
    for region in _WITHOUT_HAN_PAIRS.finditer(text):
        # Any other whitespace than the narrowest between two Han characters separates words or fields.
        letter_space = min(_LETTER_SPACE.findall(region[0]), key=len, default=None)
        if letter_space:
            for match in _SPACES.finditer(text, *region.span()):
                start, end = match.span()
                is_interior = region.start() < start and end < region.end()
                if match[0] == letter_space and is_interior and _BESIDE_LETTER.match(text, start):
                    yield Gap(start, end, _ALWAYS)


def _find_spaces_in_times(text: str) -> Iterator[Gap]:
    for time in _SPACED_TIME.finditer(text):
        for match in _SPACES.finditer(text, *time.span()):
            yield Gap(*match.span(), _ALWAYS)


def _can_join(neighbors: str) -> bool:
    """Removing a gap must neither divide a run of separators nor change a grapheme."""
    return neighbors.isprintable() and " " not in neighbors and not GRAPHEME_PART.search(neighbors)


def select_layout_gaps(
    texts: list[str], candidates: dict[int, list[Gap]], estimate_boundaries: BoundaryEstimator
) -> dict[int, list[Span]]:
    """Return the spans of the `candidates` that are layout. Both mappings are by the index of the text."""
    contexts = [
        _get_context(texts[index], gap) for index, gaps in candidates.items() for gap in gaps if gap.threshold < _ALWAYS
    ]
    probabilities = estimate_boundaries(contexts)
    selected: dict[int, list[Span]] = {}
    for index, gaps in candidates.items():
        for start, end, threshold in gaps:
            if threshold == _ALWAYS or next(probabilities) <= threshold:
                selected.setdefault(index, []).append((start, end))
    return selected


def _get_context(text: str, gap: Gap) -> tuple[str, str]:
    before = text[max(gap.start - _CONTEXT_LENGTH, 0) : gap.start].rpartition("\n")[2]
    after = text[gap.end : gap.end + _CONTEXT_LENGTH].partition("\n")[0]
    return "".join(before.split()), "".join(after.split())


def split_words_at_gaps(segmentation: Segmentation, gaps: list[Span]) -> Segmentation:
    """Make each gap a word tagged w. The parts of a word that contains a gap all have its tag and score."""
    ends, tags, scores = segmentation
    result = Segmentation([], [], [])
    copied_count = 0
    for start, end in gaps:
        index = bisect_left(ends, end, copied_count)
        is_inner = end < ends[index]
        result.ends.extend([*ends[copied_count:index], start, end])
        result.tags.extend([*tags[copied_count : index + 1], "w"])
        result.scores.extend([*scores[copied_count : index + 1], INNER_SPACE_SCORE if is_inner else 1.0])
        copied_count = index if is_inner else index + 1
    result.ends.extend(ends[copied_count:])
    result.tags.extend(tags[copied_count:])
    result.scores.extend(scores[copied_count:])
    return result

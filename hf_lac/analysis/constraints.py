"""The text rules, as one constraint for each character on the labels that decoding may choose."""

import re

import numpy as np
from numpy.typing import NDArray

from .text_patterns import CHINESE_DATE, GRAPHEME, GRAPHEME_PART, MID_WORD, RATIO, SYMBOLS, TOKEN

FREE = 0
INSIDE = 1  # no word begins here
JOINED = 2  # nor may a dictionary entry: the character continues a grapheme
BEGIN = 3
ENTRY = 4  # a dictionary's word begins here
SYMBOL = 5  # a word tagged w begins here
ADDRESS = 6  # a word tagged nz begins here
TIME = 7  # a word tagged TIME begins here
TIME_PART = 8  # a word tagged TIME begins or continues here
PUNCTUATION = 9  # a word tagged w begins here, or any word continues
_CONSTRAINT_COUNT = 10

TO_BEGINNING = bytes.maketrans(
    bytes([FREE, INSIDE, TIME_PART, PUNCTUATION]),
    bytes([BEGIN, BEGIN, TIME, SYMBOL]),
)
TO_CONTINUATION = bytes(JOINED if constraint == JOINED else INSIDE for constraint in range(256))
_IS_NOT_JOINED = bytes(constraint != JOINED for constraint in range(256))
_INSIDE_BYTE, _JOINED_BYTE = bytes([INSIDE]), bytes([JOINED])

# Common Han characters and Chinese punctuation need no constraint, and the standard engine skips them fastest.
_OTHER_RUN = re.compile("[^\u4e00-\u9fff，。、；！？“”《》（）]+")
_COMMON_PUNCTUATION = frozenset("：:,.?()/-·—…‘’【】「」")


def compute_constraints(text: str) -> bytearray:
    """Return one constraint for each character of `text`."""
    constraints = bytearray(len(text))
    if "月" in text:
        for date in CHINESE_DATE.finditer(text):
            _constrain_date(date, constraints)
    for run in _OTHER_RUN.finditer(text):
        start, end = run.span()
        characters = run[0]
        # The first three branches are shortcuts for the most frequent runs.
        if characters in _COMMON_PUNCTUATION:
            constraints[start] = PUNCTUATION
        elif characters == " ":
            constrain_word_span(constraints, start, end, SYMBOL)
        elif characters.isdecimal() or (characters.isascii() and characters.isalnum()):
            constraints[start + 1 : end] = _INSIDE_BYTE * (end - start - 1)
        else:
            if GRAPHEME_PART.search(characters):
                _constrain_graphemes(text, start, end, constraints)
            _constrain_tokens(text, start, end, constraints)
    return constraints


def _constrain_date(date: re.Match[str], constraints: bytearray) -> None:
    start = date.start()
    for part in date[0].split(" "):
        constraints[start : start + len(part)] = bytes([TIME_PART]) + _INSIDE_BYTE * (len(part) - 1)
        start += len(part) + 1


def _constrain_graphemes(text: str, run_start: int, run_end: int, constraints: bytearray) -> None:
    for grapheme in GRAPHEME.finditer(text, max(run_start - 1, 0), run_end + 1):
        start, end = grapheme.span()
        constraints[start + 1 : end] = _JOINED_BYTE * (end - start - 1)


def _constrain_tokens(text: str, run_start: int, run_end: int, constraints: bytearray) -> None:
    # From right to left, because the end of a word restricts the constraint of the token after it.
    for token in reversed([*TOKEN.finditer(text, run_start, run_end)]):
        start, end = token.span()
        while start < end and constraints[start] == JOINED:  # such as a joiner, which belongs to the letter before
            start += 1
        if start == end:
            continue
        match token.lastgroup:
            case "symbol":
                while end < len(text) and constraints[end] == JOINED:
                    end += 1
                constrain_word_span(constraints, start, end, SYMBOL)
            case "address":
                constrain_word_span(constraints, start, end, ADDRESS)
            case "punctuation":
                constraints[start] = PUNCTUATION
            case "exponent":
                constraints[start] = INSIDE
            case "time" if not RATIO.match(text, start):
                constrain_word_span(constraints, start, end, TIME_PART)
            case _:
                _constrain_unbroken_span(constraints, start, end, constraints[start])


def _constrain_unbroken_span(constraints: bytearray, start: int, end: int, first_constraint: int) -> None:
    constraints[start] = first_constraint
    if end - start > 1:
        constraints[start + 1 : end] = constraints[start + 1 : end].translate(TO_CONTINUATION)


def constrain_word_span(constraints: bytearray, start: int, end: int, first_constraint: int) -> None:
    """Allow no word boundary between `start` and `end`, and require one at `end`."""
    _constrain_unbroken_span(constraints, start, end, first_constraint)
    if end < len(constraints):
        constraints[end] = TO_BEGINNING[constraints[end]]


def compute_entry_boundaries(text: str, constraints: bytearray) -> bytearray:
    """Return 1 where a dictionary entry may begin or end: not within a grapheme, an alphabetic word or a number."""
    boundaries, index = constraints.translate(_IS_NOT_JOINED), 0
    while (index := constraints.find(INSIDE, index + 1)) > 0:
        boundaries[index] = not MID_WORD.match(text, index)
    return boundaries


def is_symbols(text: str) -> bool:
    """Return whether `text` consists only of separators, emoji and other symbols that are always tagged w."""
    return bool(SYMBOLS.fullmatch(text))


def build_label_penalties(tags: tuple[str, ...]) -> NDArray[np.float32]:
    """Return (constraint, label): zero where the constraint allows the label, else minus infinity."""
    b, i = 0, 1
    allowed = np.zeros((_CONSTRAINT_COUNT, len(tags), 2), bool)
    allowed[FREE] = True
    allowed[[INSIDE, JOINED, PUNCTUATION], :, i] = True
    allowed[[BEGIN, ENTRY], :, b] = True
    allowed[[SYMBOL, PUNCTUATION], tags.index("w"), b] = True
    allowed[ADDRESS, tags.index("nz"), b] = True
    allowed[[TIME, TIME_PART], tags.index("TIME"), b] = True
    allowed[TIME_PART, tags.index("TIME"), i] = True
    return np.where(allowed, np.float32(0), np.float32(-np.inf)).reshape(len(allowed), -1)

"""Detecting the format of a corpus file. Each format needs positive evidence; there is no fallback."""

import re
from itertools import dropwhile, islice
from pathlib import Path

import regex

from ..core.files import InputError, read_lines
from ..core.tags import ENTITY_TAG_BY_LOW_CONFIDENCE_TAG, TAGS
from .column_layout import infer_layout, is_majority
from .columns import CONLLU_ID
from .labels import parse_label
from .lines import BAIDU_HEADER, BAIDU_SEPARATOR, UNSEGMENTED_TEXT
from .pku import ENTRY_BY_PKU_TAG, LINE_ID

_SAMPLE_LINE_COUNT = 1000
_SAMPLE_ITEM_COUNT = 20_000
_FORMAT_BY_SUFFIX = {
    ".parquet": "parquet",
    ".json": "json",
    ".jsonl": "jsonl",
    ".conllu": "conllu",
    **dict.fromkeys([".bio", ".bmes", ".iob2"], "columns"),
}
_BINARY_SUFFIXES = frozenset([".zip", ".gz", ".xls", ".xlsx", ".docx"])
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\]\s*$')
_PKU_COMPOUND_END = re.compile(r"/[A-Za-z]+\][a-z]+$")
_SLASH_TAG = re.compile(r"/([^\W\d]|[*!])[\w.|-]*$")
_UNDERSCORE_TAG = re.compile(r"_[A-Za-z][A-Za-z0-9.-]*$")
_ANNOTATED_ITEM = regex.compile(r"[^\p{Latin}\d][/|#:\\／_<(\[][A-Za-z]*[>)\]]?$|^[/|]$|^[A-Za-z]+[/|:]\p{Han}")
_HAN = regex.compile(r"\p{Han}")
_PUNCTUATION = regex.compile(r"\p{P}+")
_MAX_MEAN_WORD_LENGTH = 3.5  # segmented corpora average 1.5 to 2.2 Han characters in a word
_MAX_PUNCTUATED_FRACTION = 0.02
_MIN_SPELLED_OUT_COUNT = 10  # fewer single characters in a row may well be words


def detect_format(path: str, encoding: str) -> str:
    """Return the name of the format, from the suffix or the first lines, or raise an `InputError`."""
    suffix = Path(path).suffix.lower()
    if suffix in _FORMAT_BY_SUFFIX:
        return _FORMAT_BY_SUFFIX[suffix]
    if suffix in _BINARY_SUFFIXES:
        raise InputError(f"{path}: no format= reads a {suffix} file; extract it, or save it as text")
    numbered_lines = dropwhile(lambda pair: not pair[1].strip(), enumerate(read_lines(path, encoding), 1))
    sample = dict(islice(numbered_lines, _SAMPLE_LINE_COUNT))
    try:
        return _detect_from_lines(list(sample.values())) if sample else "words"
    except ValueError as error:
        raise InputError(
            f"{path}, line {min(sample)}: cannot detect a corpus format: {error}. Set format= if the file is labelled"
        ) from None


def _detect_from_lines(lines: list[str]) -> str:
    if _JSON_START.match("".join(lines[:10])):
        return "jsonl"
    nonblank_lines = [line for line in lines if line.strip()]
    items = list(islice((item for line in lines for item in line.split()), _SAMPLE_ITEM_COUNT))
    if items[:2] == BAIDU_HEADER or BAIDU_SEPARATOR in "".join(lines) or is_majority(_is_baidu_line, nonblank_lines):
        return "baidu"
    if LINE_ID.fullmatch(items[0]) or any(map(_PKU_COMPOUND_END.search, items)):
        return "pku"
    layout = infer_layout(lines)
    if layout and not layout.has_plain_tags:
        return "columns"
    if is_majority(_is_conllu_row, (line for line in nonblank_lines if not line.startswith("#"))):
        return "conllu"
    if is_majority(_SLASH_TAG.search, items) or all(_SLASH_TAG.search(line.split()[-1]) for line in nonblank_lines):
        _check_tag_set({item.rpartition("/")[2] for item in items if "/" in item})
        return "tagged"
    if is_majority(_UNDERSCORE_TAG.search, items):
        return "word_tag"
    if layout and is_majority(_has_ascii_field, nonblank_lines):
        if all(line.replace(layout.delimiter, "").strip() for line in "\n".join(lines).strip().split("\n")):
            raise ValueError("words and tags without a blank line between sentences may be a dictionary, not 'columns'")
        return "columns"
    _check_segmented(nonblank_lines, items)
    return "words"


def _is_baidu_line(line: str) -> bool:
    """Match text, a tab, and position labels separated by spaces."""
    text, _, label_field = line.strip().partition("\t")
    labels = label_field.split(" ")
    return len(labels) > 1 and len(text) >= len(labels) and "\t" not in label_field and all(map(parse_label, labels))


def _is_conllu_row(line: str) -> bool:
    fields = line.rstrip().split("\t")
    return len(fields) == 10 and CONLLU_ID.fullmatch(fields[0]) is not None


def _has_ascii_field(line: str) -> bool:
    """Tell `word tag` from a segmented line of two words."""
    return "\t" in line.strip() or any(field.isascii() and field.isalpha() for field in re.split(r'[\s,;"]', line))


def _check_tag_set(tags: set[str]) -> None:
    """Refuse PKU's tags: `nr`, `ns`, `nt` and `t` have another meaning among ours, and words have other boundaries."""
    has_entity_tags = not tags.isdisjoint(ENTITY_TAG_BY_LOW_CONFIDENCE_TAG.values())
    if tags <= ENTRY_BY_PKU_TAG.keys() and not has_entity_tags and (pku_tags := tags.difference(TAGS)):
        raise ValueError(f"the tags {sorted(pku_tags)} are either PKU's (format='pku') or new ones (format='tagged')")


def _check_segmented(lines: list[str], items: list[str]) -> None:
    """Raise a `ValueError` unless `lines` look like Chinese words separated by spaces."""
    lengths = [length for item in items if (length := len(_HAN.findall(item)))]
    punctuated_count = sum(bool(UNSEGMENTED_TEXT.search(item)) for item in items)
    if not is_majority(lambda item: _HAN.search(item) or _PUNCTUATION.fullmatch(item), items) or not lengths:
        raise ValueError("most of its content is neither Chinese words nor a known annotation")
    if sum(lengths) > _MAX_MEAN_WORD_LENGTH * len(lengths) or punctuated_count > _MAX_PUNCTUATED_FRACTION * len(items):
        raise ValueError("it looks like raw text, which has no labels to learn from or to score against")
    if is_majority(lambda line: len(line.split()) == 1, lines):
        raise ValueError("most lines have no space, as in raw text or a word list")
    if max(lengths) == 1 and len(lengths) >= _MIN_SPELLED_OUT_COUNT:
        raise ValueError("spaces separate its characters, not its words")
    annotated_items = list(filter(_ANNOTATED_ITEM.search, items))
    if 4 * len(annotated_items) > len(items):
        raise ValueError(f"items such as {annotated_items[0][:50]!r} are neither plain words nor word/tag")

"""Reading a corpus in any format, with its tags renamed and validated."""

import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial

from ..core.files import InputError
from ..core.tags import is_entity
from .columns import read_columns, read_conllu
from .detection import detect_format
from .lines import parse_text, read_baidu, read_pku, read_tagged, read_text, read_words
from .records import read_hub, read_json, read_parquet
from .sentence import Sentence
from .source import OUTSIDE, TAG_NAME, LocatedSentences, Source, add_error_location
from .tag_constraint import UNANNOTATED, encode_outside, parse_tag_constraint

__all__ = ["READERS", "parse_text", "read_sentences"]

READERS: dict[str, Callable[[str, Source], LocatedSentences]] = {
    "tagged": read_tagged,
    "word_tag": partial(read_tagged, separator="_"),
    "words": read_words,
    "pku": read_pku,
    "baidu": read_baidu,
    "text": read_text,
    "columns": read_columns,
    "conllu": read_conllu,
    "json": read_json,
    "jsonl": read_json,
    "doccano": read_json,
    "parquet": read_parquet,
    "hub": read_hub,
}


def read_sentences(source: Source, known_tags: Collection[str] | None = None) -> Iterator[Sentence]:
    """Yield every sentence of `source`. A tag must be in `known_tags`, or be a valid name if that is None."""
    if source.format and source.format not in READERS:
        raise InputError(f"{source.path}: unknown format {source.format!r}; choose from {', '.join(READERS)}")
    for path in list(map(str, source.list_files())) or [source.path]:
        yield from _read_file(path, source, known_tags)


def _read_file(path: str, source: Source, known_tags: Collection[str] | None) -> Iterator[Sentence]:
    read = partial(READERS[source.format or detect_format(path, source.encoding)], path, source)
    entries: dict[str, str] = {}  # by the file's tag
    spellings: dict[str, str] = {}
    outside_entry = None
    unmarked_tags = {tag for tag, entry in source.types.items() if entry in ("", OUTSIDE) and tag != OUTSIDE}
    for location, sentence in read():
        for tag in sorted(set(sentence.tags).difference(entries)):
            with add_error_location(path, location):
                _check_spelling(tag, spellings, source.types)
                entry = _rename_tags(tag, source.types)
                if entry == OUTSIDE:
                    entry = outside_entry = outside_entry or _build_outside_entry(read(), source.types)
                else:
                    _validate_tags(entry, known_tags)
            entries[tag] = entry
        if sentence.words:
            if not unmarked_tags.isdisjoint(sentence.tags):
                sentence = _split_words(sentence, unmarked_tags)
            yield sentence._replace(tags=[entries[tag] for tag in sentence.tags])


def _check_spelling(tag: str, spellings: dict[str, str], types: Mapping[str, str]) -> None:
    """Record `tag` in `spellings`, and refuse a second spelling of it, which would become a new tag of the model."""
    if tag not in types:
        first_spelling = spellings.setdefault(unicodedata.normalize("NFKC", tag).casefold().rstrip("."), tag)
        if first_spelling != tag:
            raise ValueError(f"the tags {first_spelling!r} and {tag!r} look like one tag; types= renames one of them")


def _rename_tags(entry: str, types: Mapping[str, str]) -> str:
    if entry in types:
        return types[entry] or UNANNOTATED
    if not entry:
        raise ValueError("unknown tag ''")
    constraint = parse_tag_constraint(entry)
    return str(constraint._replace(tags=tuple(types.get(tag) or tag for tag in constraint.tags)))


def _validate_tags(entry: str, known_tags: Collection[str] | None) -> None:
    for tag in parse_tag_constraint(entry).tags:
        if not TAG_NAME.fullmatch(tag):
            raise ValueError(
                f"unknown tag {tag!r}: a tag has letters, digits, _, - and ., and starts with no digit; "
                "types= renames one"
            )
        if known_tags is not None and tag not in known_tags:
            raise ValueError(f"unknown tag {tag!r}: the model lacks it; types= renames one")


def _build_outside_entry(sentences: LocatedSentences, types: Mapping[str, str]) -> str:
    """Return the constraint outside the spans of a file: none of the entity types that it marks anywhere."""
    file_tags = {tag for _, sentence in sentences for tag in sentence.tags} - {OUTSIDE}
    if not file_tags:
        raise ValueError("the file marks no entity, here or in any other sentence")
    marked_entries = {types.get(tag, tag) for tag in file_tags if tag in types or is_entity(tag)} - {OUTSIDE}
    constraints = map(parse_tag_constraint, marked_entries)
    return encode_outside({tag for constraint in constraints if not constraint.is_outside for tag in constraint.tags})


def _split_words(sentence: Sentence, tags: Collection[str]) -> Sentence:
    """Split the words that have one of `tags` into characters, so that they imply no word boundaries."""
    pairs = zip(sentence.words, sentence.tags, strict=True)
    tokens = [(token, tag) for word, tag in pairs for token in (word if tag in tags else [word])]
    return sentence._replace(words=[token for token, _ in tokens], tags=[tag for _, tag in tokens])

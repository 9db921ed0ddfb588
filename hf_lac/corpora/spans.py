"""Records with a text and entity spans: the layouts of CLUENER, doccano and Label Studio."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from .sentence import Sentence
from .source import OUTSIDE

_LABEL_STUDIO_METADATA = frozenset(["id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"])
_MAX_BMP_CHARACTER = "\uffff"


class Span(NamedTuple):
    start: int
    end: int  # exclusive
    tag: str


def parse_cluener(text: str, label: dict[str, Any]) -> Sentence:
    """Parse `{type: {mention: [[first, last], ...]}}`. Title marks stay outside the title."""
    spans = []
    try:
        # A Parquet struct has every type and mention of the file, with null for those that a row lacks.
        for tag, mentions in label.items():
            for mention, offsets in (mentions or {}).items():
                for first, last in offsets or ():
                    if not mention or first < 0 or text[first : last + 1] != mention:
                        raise ValueError(f"{mention!r} is not at {first} to {last}")
                    spans.append(Span(first + mention.startswith("《"), last + 1 - mention.endswith("》"), tag))
    except (AttributeError, TypeError):
        raise ValueError('"label" must be {type: {mention: [[first, last], ...]}}') from None
    return _build_sentence(text, spans)


def parse_doccano(text: str, entities: list[Any], format_name: str) -> Sentence:
    """doccano counts UTF-16 code units, and scripts that write its layout count characters: `format_name` decides."""
    spans = list(map(_parse_doccano_span, entities))
    if format_name == "doccano":
        spans = _convert_utf16_offsets(text, spans)
    elif not format_name and spans:
        widest = max(text[: max(span.end for span in spans)], default="")
        if widest > _MAX_BMP_CHARACTER:
            raise ValueError(
                f"the offsets after {widest!r} are ambiguous; set format='doccano' if they count UTF-16 code units, "
                "as doccano's export does, or the file's format, such as format='jsonl', if they count characters"
            )
    return _build_sentence(text, [_trim_span(text, span) for span in spans])


def parse_label_studio_task(data: dict[str, Any], annotations: list[Any]) -> Iterator[Sentence]:
    """Yield a sentence for each submitted annotation of a task in the JSON export."""
    for annotation in annotations:
        match annotation:
            case {"was_cancelled": True}:
                continue
            case {"result": list(results)} if all(isinstance(result, dict) for result in results):
                regions = filter(_is_region, (result.get("value") for result in results))  # not choices or relations
                yield _parse_regions(_find_text(data), regions)
            case _:
                raise ValueError('each of "annotations" must be an object with a "result" list')


def parse_label_studio_min(record: dict[str, Any]) -> Iterator[Sentence]:
    """Yield the sentence of a JSON-MIN record, unless its task has no annotation."""
    if record.get("annotation_id", True):
        regions = [region for value in record.values() if is_region_list(value) for region in value]
        data = {name: value for name, value in record.items() if name not in _LABEL_STUDIO_METADATA}
        yield _parse_regions(_find_text(data), regions)


def is_region_list(value: Any) -> bool:
    return isinstance(value, list) and any(map(_is_region, value))


def _is_region(value: Any) -> bool:
    return isinstance(value, dict) and "labels" in value


def _parse_doccano_span(entity: Any) -> Span:
    match entity:
        case [int(start), int(end), str(tag)] | {"start_offset": int(start), "end_offset": int(end), "label": str(tag)}:
            return Span(start, end, tag)
    raise ValueError(f"expected [start, end, type], or start_offset, end_offset and label, but found {entity!r:.80}")


def _convert_utf16_offsets(text: str, spans: list[Span]) -> list[Span]:
    offsets = accumulate((1 + (character > _MAX_BMP_CHARACTER) for character in text), initial=0)
    indices = {offset: index for index, offset in enumerate(offsets)}
    try:
        return [Span(indices[start], indices[end], tag) for start, end, tag in spans]
    except KeyError as error:
        raise ValueError(f"the UTF-16 offset {error} is not a character boundary of the text") from None


def _find_text(data: dict[str, Any]) -> str:
    """The labeling configuration, which names the text field, is not exported."""
    texts = {name: value for name, value in data.items() if isinstance(value, str)}
    if "text" in texts or len(texts) == 1:
        return texts.get("text", next(iter(texts.values())))
    raise ValueError(f'expected a field "text", or only one string field, but found {list(texts)}')


def _parse_regions(text: str, regions: Iterable[Any]) -> Sentence:
    spans = []
    for region in regions:
        match region:
            case {"start": int(start), "end": int(end), "labels": [str(tag)]}:
                mention = region.get("text") or text[start:end]
                if _normalize_mention(str(mention)) != _normalize_mention(text[start:end]):
                    raise ValueError(f"{mention!r} is not at {start} to {end}, where the text has {text[start:end]!r}")
                spans.append(_trim_span(text, Span(start, end, tag)))
            case _:
                raise ValueError(f"expected a region with start, end and one label, but found {region!r:.120}")
    return _build_sentence(text, spans)


def _normalize_mention(mention: str) -> list[str]:
    """Ignore how whitespace is written, including a line break as a backslash and an n."""
    return mention.replace("\\n", " ").split()


def _trim_span(text: str, span: Span) -> Span:
    """Validate the offsets, and exclude the whitespace that a mouse selection has included."""
    start, end, tag = span
    if not 0 <= start < end <= len(text):
        raise ValueError(f"the {tag} span from {start} to {end} is empty, or outside a text of {len(text)} characters")
    mention = text[start:end]
    return Span(end - len(mention.lstrip()), start + len(mention.rstrip()), tag)


def _build_sentence(text: str, spans: Iterable[Span]) -> Sentence:
    """Make each outermost span a word, and each other character a token outside entities."""
    words: list[str] = []
    tags: list[str] = []
    previous = Span(0, 0, OUTSIDE)
    for span in sorted({span for span in spans if span.start < span.end}, key=lambda span: (span.start, -span.end)):
        if span.start >= previous.end:
            words += [*text[previous.end : span.start], text[span.start : span.end]]
            tags += [OUTSIDE] * (span.start - previous.end) + [span.tag]
            previous = span
        elif span.end > previous.end or span[:2] == previous[:2]:
            first, second = sorted(f"{text[start:end]!r} ({tag})" for start, end, tag in (previous, span))
            raise ValueError(f"the spans {first} and {second} overlap")
    return Sentence([*words, *text[previous.end :]], tags + [OUTSIDE] * (len(text) - previous.end))

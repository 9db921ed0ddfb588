"""What `--task` selects: a call of `LAC`, and the names and the text form of its result."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from .options import Options

if TYPE_CHECKING:
    from ..analyzer import LAC

_DEFAULT_TOP_K = 5
_DECIMAL_COUNT = 4  # of scores and weights

type Result = Sequence[Any]  # a JSON-compatible value for each field


class Task(NamedTuple):
    fields: tuple[str, ...]
    analyze: Callable[[list[str]], Iterable[Result]]
    format_result: Callable[[Result], str]
    replaces_text: bool = False  # the output must not contain the analysed text


def load_task(options: Options) -> Task:
    lac = _load_analyzer(options)
    match options.task:
        case "words" if not options.segonly:
            return Task(("words", "tags"), lac.run, _format_tagged_words)
        case "rank":
            return Task(("words", "tags", "ranks"), lac.run, _format_ranked_words)
        case "words" | "fine":
            return _build_single_field_task("words", lac.run, " ".join)
        case "search":
            return _build_single_field_task("search_terms", lac.search_terms, " ".join)
        case "entities":
            return _build_single_field_task("entities", partial(_find_entities, lac), _format_entities)
        case "keywords":
            find_keywords = partial(_find_keywords, lac, options.top_k or _DEFAULT_TOP_K)
            return _build_single_field_task("keywords", find_keywords, _format_keywords)
        case _:
            redact = partial(lac.redact, types=options.types)
            return _build_single_field_task("redacted", redact, str)._replace(replaces_text=True)


def _load_analyzer(options: Options) -> LAC:
    from ..analyzer import LAC  # imports Numba, which --help and --version do not need

    mode = "seg" if options.segonly else options.task if options.task in ("fine", "rank") else "lac"
    lac = LAC(options.model, mode, revision=options.revision)
    encoding = options.dict_encoding or options.encoding
    for path in options.userdict:
        lac.load_userdict(path, encoding=encoding)
    for path in options.dict:
        lac.load_customization(path, options.sep, encoding=encoding)
    return lac


def _build_single_field_task(
    field: str, analyze: Callable[[list[str]], Iterable[Any]], format_value: Callable[[Any], str]
) -> Task:
    return Task((field,), lambda texts: [(value,) for value in analyze(texts)], lambda result: format_value(result[0]))


def _find_entities(lac: LAC, texts: list[str]) -> list[list[dict[str, Any]]]:
    return [
        [entity._asdict() | {"score": round(entity.score, _DECIMAL_COUNT)} for entity in entities]
        for entities in lac.entities(texts)
    ]


def _find_keywords(lac: LAC, top_k: int, texts: list[str]) -> list[list[dict[str, Any]]]:
    return [
        [{"text": phrase, "weight": round(weight, _DECIMAL_COUNT)} for phrase, weight in keywords]
        for keywords in lac.keywords(texts, top_k)
    ]


def _format_tagged_words(result: Result) -> str:
    return " ".join(map("/".join, zip(*result, strict=True)))


def _format_ranked_words(result: Result) -> str:
    words, tags, ranks = result
    return _format_tagged_words((words, tags, map(str, ranks)))


def _format_entities(entities: list[dict[str, Any]]) -> str:
    return _join_phrases(map("{text}/{tag}/{start}-{end}".format_map, entities))


def _format_keywords(keywords: list[dict[str, Any]]) -> str:
    return _join_phrases(keyword["text"] for keyword in keywords)


def _join_phrases(phrases: Iterable[str]) -> str:
    """Join on one line. A phrase can contain spaces, and with --unit file a line break."""
    return " ".join("; ".join(phrases).splitlines())

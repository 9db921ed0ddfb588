"""Names and terms for augmentation, composed from word lists by the templates of a TOML file."""

import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path
from random import Random
from string import Formatter

from pydantic import PositiveInt

from ..core.files import InputError, read_lines
from .recipe import Settings, validate_settings

WordsByTag = dict[str, list[str]]

_MAX_WORD_LENGTH = 24


class NameTemplates(Settings):
    """For each tag, how many words to draw from each template.

    `{per*}` stands for a line of a file that matches the pattern; `{per*:1}` for its first character, and
    `{per*:-2}` for its last two.
    """

    tags: dict[str, dict[str, PositiveInt]]


def compose_names(templates_path: str, directory: str) -> WordsByTag:
    try:
        templates = validate_settings(NameTemplates, {"tags": tomllib.loads("\n".join(read_lines(templates_path)))})
    except ValueError as error:
        raise InputError(f"{templates_path}: {error}") from None

    @cache
    def read_list(pattern: str) -> list[str]:
        lines = (line for path in sorted(Path(directory).glob(pattern)) for line in read_lines(path))
        if words := [line for line in lines if 1 < len(line) <= _MAX_WORD_LENGTH and " " not in line]:
            return words
        raise InputError(f"{templates_path}: no word list in {directory!r} matches {pattern!r}")

    random = Random(0)
    words_by_tag: WordsByTag = defaultdict(list)
    for tag, counts in templates.tags.items():
        for template, count in counts.items():
            words = [""] * count
            for literal, pattern, length, _ in Formatter().parse(template):
                parts = random.choices(read_list(pattern), k=count) if pattern else [""] * count
                selection = _parse_selection(length)
                words = [word + literal + part[selection] for word, part in zip(words, parts, strict=True)]
            words_by_tag[tag] += words
    return dict(words_by_tag)


def _parse_selection(length: str | None) -> slice:
    if not length:
        return slice(None)
    return slice(int(length), None) if length.startswith("-") else slice(int(length))

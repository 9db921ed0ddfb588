"""A recipe's corpora, divided into training and development data, and prepared as their settings say."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from random import Random
from typing import NamedTuple

import xxhash

from ..core.files import InputError
from ..corpora.flat_lines import FlatLines, flatten_sentences
from ..corpora.readers import parse_text
from ..corpora.sentence import Sentence
from ..corpora.store import StoredCorpus, load_corpus, load_importance_corpus, store_corpus
from .augmentation import collect_distinct_words, generate_variations, swap_names
from .labelling import Labeller, compute_line_constraints
from .models import get_known_tags
from .name_lists import WordsByTag, compose_names
from .recipe import CorpusSettings, Recipe

_SWAPPED_COPY_COUNT = 4


class TrainingCorpus(NamedTuple):
    """`lines` holds `copy_count` variants of the corpus in turn, and each pass reads the next."""

    settings: CorpusSettings
    lines: StoredCorpus
    copy_count: int = 1

    @property
    def line_count(self) -> int:
        return len(self.lines) // self.copy_count


def load_training_corpora(recipe: Recipe) -> list[TrainingCorpus]:
    return [TrainingCorpus(corpus, _split_corpus(recipe, corpus)[0]) for corpus in recipe.corpora]


def load_development_sets(recipe: Recipe) -> dict[str, list[Sentence]]:
    held_out = [corpus for corpus in recipe.corpora if corpus.hold_out and corpus.head == "labels"]
    parts = [(corpus.path, _split_corpus(recipe, corpus)[1]) for corpus in held_out]
    for source in recipe.development:
        parts.append((source.path, load_corpus(source, get_known_tags(recipe.model), recipe.training.max_length)))
    sets: dict[str, list[Sentence]] = {}
    for path, lines in parts:
        sentences = lines.select_range(0, recipe.training.development_lines).iterate_sentences()
        sets.setdefault(Path(path).stem, []).extend(sentences)
    return sets


def prepare_corpora(
    recipe: Recipe, corpora: list[TrainingCorpus], labeller: Labeller, vocabulary: Mapping[str, int]
) -> list[TrainingCorpus]:
    """Apply `variations`, `fill` and `name_swaps`."""
    max_length, prepared = recipe.training.max_length, []
    for settings, lines, _ in corpora:
        if settings.variations:
            lines = _add_variations(settings, lines, labeller, vocabulary, max_length)
        prepared.append(
            TrainingCorpus(settings, _complete_labels(settings, lines, labeller) if settings.fill else lines)
        )
    if not recipe.training.name_swaps:
        return prepared
    own_corpora = [corpus for corpus in prepared if corpus.settings.head == "labels" and not corpus.settings.standard]
    # Soft targets belong to their exact text.
    swappable = [corpus for corpus in own_corpora if corpus.lines.soft_targets is None]
    if recipe.name_templates:
        names = compose_names(recipe.name_templates, recipe.name_directory)
    else:
        names = collect_distinct_words(chain.from_iterable(corpus.lines.iterate_sentences() for corpus in swappable))
    return [_swap_names(recipe, corpus, names) if corpus in swappable else corpus for corpus in prepared]


def _split_corpus(recipe: Recipe, corpus: CorpusSettings) -> tuple[StoredCorpus, StoredCorpus]:
    if corpus.head == "importance":
        lines = load_importance_corpus(corpus, recipe.training.max_length)
    else:
        lines = load_corpus(corpus, get_known_tags(recipe.model), recipe.training.max_length)
    if corpus.hold_out >= len(lines):
        raise InputError(f"{corpus.path}: hold_out = {corpus.hold_out} leaves none of its {len(lines)} lines")
    training_count = len(lines) - corpus.hold_out
    return lines.select_range(0, training_count), lines.select_range(training_count, len(lines))


def _complete_labels(settings: CorpusSettings, lines: StoredCorpus, labeller: Labeller) -> StoredCorpus:
    """Add the model's labels wherever `lines` are unannotated, so that training does not make it forget them."""
    digest = xxhash.xxh3_128()
    for tensor in labeller.model.state_dict().values():
        digest.update(tensor.cpu().contiguous().numpy())
    key = "fill", lines.fingerprint, labeller.model.config.tags, digest.hexdigest()
    blocks = (labeller.complete_labels(block, compute_line_constraints(block)) for block in lines.iterate_blocks())
    return store_corpus(settings.path, key, lambda: blocks)


def _add_variations(
    settings: CorpusSettings, lines: StoredCorpus, labeller: Labeller, vocabulary: Mapping[str, int], max_length: int
) -> StoredCorpus:
    completed = _complete_labels(settings, lines, labeller)

    def read_blocks() -> Iterator[FlatLines]:
        by_frequency = sorted(vocabulary, key=vocabulary.__getitem__)[: labeller.model.config.embedding_rows]
        characters = [token for token in by_frequency if "\u4e00" <= token <= "\u9fff"] or list(vocabulary)
        texts = generate_variations(list(completed.iterate_sentences()), characters, settings.variations, Random(0))
        yield from lines.iterate_blocks()
        yield from flatten_sentences((parse_text(text[:max_length]) for text in texts), max_length)

    return store_corpus(settings.path, ("variations", completed.fingerprint, settings.variations), read_blocks)


def _swap_names(recipe: Recipe, corpus: TrainingCorpus, names: WordsByTag) -> TrainingCorpus:
    fraction, max_length, seed = recipe.training.name_swaps, recipe.training.max_length, recipe.training.seed
    random = Random(f"{seed} {corpus.lines.fingerprint}")

    def generate_copies() -> Iterator[Sentence]:
        for _ in range(_SWAPPED_COPY_COUNT):
            for sentence in corpus.lines.iterate_sentences():
                swapped = swap_names(sentence, names, fraction, random)
                yield swapped if len(swapped.text) <= max_length else sentence

    key = "name_swaps", corpus.lines.fingerprint, names, fraction, seed
    lines = store_corpus(corpus.settings.path, key, lambda: flatten_sentences(generate_copies(), max_length))
    return TrainingCorpus(corpus.settings, lines, _SWAPPED_COPY_COUNT)

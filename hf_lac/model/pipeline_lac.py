import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, starmap
from typing import Any

from torch.utils.data import Dataset
from transformers import Pipeline

from ..analysis.fine_words import analyze_fine_words
from ..analysis.importance import analyze_importance
from ..analysis.segmentation import analyze_texts
from ..analysis.user_dictionaries import UserDictionaryMixin
from ..core.words import Analysis
from .torch_backend import TorchBackend

Entities = list[dict[str, Any]]

_CHOICES = {
    "mode": ("lac", "fine", "rank"),
    "aggregation_strategy": ("none", "simple", "first", "average", "max"),  # words are decoded whole: four are the same
}
_MAX_STREAM_TEXTS = 1 << 14


class LacPipeline(Pipeline, UserDictionaryMixin):
    """`token-classification` that returns every word, for texts of any length, with text rules and dictionaries.

    Args:
        mode: "fine" for fine words, or "rank" to add each word's "importance".
        aggregation_strategy: "none" for a B or I label for each character instead of words.
        ignore_labels: A tag or several, whose words are omitted.
    """

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_feature_extractor = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        Pipeline.__init__(self, *args, **kwargs)
        UserDictionaryMixin.__init__(self)
        self._backend = TorchBackend(self.model, self.tokenizer.get_vocab())

    def __call__(self, inputs: str | Iterable[str], **kwargs: Any) -> Any:
        """Return a result for a text, an iterator of results for an iterator or a torch Dataset, and else a list."""
        _, forward_settings, output_settings = self._sanitize_parameters(**kwargs)
        forward_settings = self._forward_params | forward_settings
        output_settings = self._postprocess_params | output_settings
        results = (
            self.postprocess(groups, **output_settings)
            for texts in self.preprocess(inputs)
            for groups in self._forward(texts, **forward_settings)
        )
        if isinstance(inputs, Iterator | Dataset):
            return results
        with _pause_garbage_collection():
            return next(results) if isinstance(inputs, str) else list(results)

    def _sanitize_parameters(
        self, batch_size: int | None = None, num_workers: int | None = None, stride: int | None = None, **settings: Any
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if unknown := settings.keys() - {*_CHOICES, "ignore_labels"}:
            raise TypeError(f"unknown pipeline settings: {', '.join(sorted(unknown))}")
        settings = {name: value for name, value in settings.items() if value is not None}
        for name in settings.keys() & _CHOICES:
            if settings[name] not in _CHOICES[name]:
                raise ValueError(f"{name} must be one of {', '.join(_CHOICES[name])}, not {settings[name]!r}")
        if (labels := settings.get("ignore_labels")) is not None:
            settings["ignore_labels"] = frozenset([labels] if isinstance(labels, str) else labels)
        forward_settings = {"mode": settings.pop("mode")} if "mode" in settings else {}
        return {}, forward_settings, settings

    def preprocess(self, inputs: str | Iterable[str]) -> Iterable[Iterable[str]]:
        """Return chunks of texts. The analysis forms its own batches within each, by length."""
        if isinstance(inputs, Iterator | Dataset):
            return _read_growing_chunks(iter(inputs))
        return [[inputs] if isinstance(inputs, str) else inputs]

    def _forward(self, texts: Iterable[str], mode: str = "lac") -> Iterator[Entities]:
        if mode == "rank":
            return starmap(_build_ranked_groups, analyze_importance(self._backend, self._lexicon, texts))
        analyze = analyze_fine_words if mode == "fine" else analyze_texts
        return map(_build_groups, analyze(self._backend, self._lexicon, texts))

    def postprocess(
        self, groups: Entities, aggregation_strategy: str = "simple", ignore_labels: frozenset[str] = frozenset()
    ) -> Entities:
        if ignore_labels:
            groups = [group for group in groups if group["entity_group"] not in ignore_labels]
        if aggregation_strategy == "none":
            tokens = (token for group in groups for token in _split_into_characters(group))
            return [token for token in tokens if token["entity"] not in ignore_labels]
        return groups


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Results contain no cycles, and the collector would traverse them repeatedly while they accumulate."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _build_groups(analysis: Analysis) -> Entities:
    """This loop limits the throughput on a GPU, so it builds no intermediate `Word`."""
    end = 0
    return [
        {"entity_group": tag, "score": score, "word": word, "start": end, "end": (end := end + len(word))}
        for word, tag, score in zip(analysis.words, analysis.tags, analysis.scores, strict=True)
    ]


def _build_ranked_groups(analysis: Analysis, levels: list[int]) -> Entities:
    return [group | {"importance": level} for group, level in zip(_build_groups(analysis), levels, strict=True)]


def _read_growing_chunks(texts: Iterator[str]) -> Iterator[list[str]]:
    """Double the chunk size, so that the first result needs only one text and a long stream gets full batches."""
    text_count = 0
    while chunk := list(islice(texts, min(text_count + 1, _MAX_STREAM_TEXTS))):
        for index, text in enumerate(chunk, text_count):
            if not isinstance(text, str):  # the analysis would report the index within the chunk
                raise TypeError(f"item {index} is {type(text).__name__}, not str")
        text_count += len(chunk)
        yield chunk


def _split_into_characters(group: dict[str, Any]) -> Iterator[dict[str, Any]]:
    shared = {key: value for key, value in group.items() if key != "entity_group"}
    for index, character in enumerate(group["word"], group["start"]):
        label = f"{'B' if index == group['start'] else 'I'}-{group['entity_group']}"
        yield {"entity": label, **shared, "index": index, "word": character, "start": index, "end": index + 1}

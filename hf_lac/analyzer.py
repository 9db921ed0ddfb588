"""The `LAC` class."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self, overload

import numpy as np

from . import __version__
from .analysis.entities import find_entities
from .analysis.fine_words import analyze_fine_words
from .analysis.importance import analyze_importance, require_auxiliary_heads
from .analysis.redaction import redact_texts
from .analysis.segmentation import NormalizedDecoding, analyze_text, analyze_texts, decode_normalized
from .analysis.user_dictionaries import UserDictionaryMixin
from .core.files import StrPath
from .core.model_directory import BUNDLED_MODEL_DIRECTORY, compute_weights_digest, find_model
from .core.words import Analysis, Word
from .engine.backend import NumbaBackend
from .engine.compiled_trie import CompiledTrie
from .engine.keywords import Keywords, extract_keywords, load_keyword_weights
from .engine.search_terms import SearchToken, extract_search_terms, extract_search_tokens
from .engine.weights import SavedModel, read_model

Texts = str | Iterable[str]

_MODES = ("lac", "seg", "fine", "rank")


class LAC(UserDictionaryMixin):
    """Segments Chinese text into words, tags them, and extracts entities, search terms and keywords.

    Each analysis method takes one text, or an iterable of texts and then returns a list of results. An instance is
    thread-safe, and pickles with its model and dictionaries.

    Args:
        model_path: A model directory or a Hub id. None or "" selects the bundled model.
        mode: What `run` returns: "lac", "seg", "fine" or "rank".
        use_cuda: Must be False, since the engine runs on the CPU. Baidu's LAC has this parameter.
        revision: The branch, tag or commit of a Hub model.
    """

    def __init__(
        self,
        model_path: StrPath | None = None,
        mode: str = "lac",
        use_cuda: bool = False,
        *,
        revision: str | None = None,
    ) -> None:
        if use_cuda:
            raise ValueError(
                'use_cuda=True is not supported: for a GPU, use the Transformers pipeline with device="cuda"'
            )
        super().__init__(CompiledTrie)
        self._mode = "lac"
        self.load_model(model_path, revision=revision)
        self.mode = mode

    @property
    def mode(self) -> str:
        """What `run` returns. It can be assigned."""
        return self._mode

    @mode.setter
    def mode(self, mode: str) -> None:
        _validate_mode(mode, self._engine)
        self._mode = mode

    @property
    def model_directory(self) -> Path:
        """The directory from which the model was loaded."""
        return self._model_directory or BUNDLED_MODEL_DIRECTORY

    def load_model(self, model_dir: StrPath | None, *, revision: str | None = None) -> None:
        """Replace the model with that of a directory or a Hub id. The mode and the dictionaries stay."""
        directory = find_model(model_dir or None, revision).resolve()
        saved_model = read_model(directory)
        engine = NumbaBackend(saved_model)
        _validate_mode(self._mode, engine)
        self._engine = engine
        # A pickle carries any model but the bundled one: its directory may be deleted, or on another machine.
        self._model_directory: Path | None = directory if model_dir else None
        self._saved_model: SavedModel | None = saved_model if model_dir else None

    def run(self, texts: Texts) -> list[Any]:
        """Return the result that `mode` selects. Its words always concatenate to the text.

        "lac": `[words, tags]`. "seg": words. "fine": fine words. "rank": `[words, tags, importance levels]`.
        """
        results: list[Any]
        if self._mode == "lac":
            results = [[analysis.words, analysis.tags] for analysis in self._analyze(texts)]
        elif self._mode == "seg":
            results = [analysis.words for analysis in self._analyze(texts)]
        elif self._mode == "fine":
            results = [analysis.words for analysis in self._analyze_fine_words(texts)]
        else:
            ranked = analyze_importance(self._engine, self._lexicon, _iterate_texts(texts))
            results = [[analysis.words, analysis.tags, levels] for analysis, levels in ranked]
        return _match_input(texts, results)

    @overload
    def analyze(self, texts: str, *, fine: bool = False) -> list[Word]: ...  # type: ignore[overload-overlap]
    @overload
    def analyze(self, texts: Iterable[str], *, fine: bool = False) -> list[list[Word]]: ...
    def analyze(self, texts: Texts, *, fine: bool = False) -> list[Any]:
        """Return words with tags, offsets and scores. With `fine`, each fine word has the tag and score of its word."""
        analyses = self._analyze_fine_words(texts) if fine else self._analyze(texts)
        return _match_input(texts, [analysis.with_offsets() for analysis in analyses])

    @overload
    def entities(self, texts: str, *, low_confidence: bool = True) -> list[Word]: ...  # type: ignore[overload-overlap]
    @overload
    def entities(self, texts: Iterable[str], *, low_confidence: bool = True) -> list[list[Word]]: ...
    def entities(self, texts: Texts, *, low_confidence: bool = True) -> list[Any]:
        """Return names, times, titles and words with added tags. `low_confidence=False` omits nr, ns, nt and t."""
        results = [find_entities(analysis, low_confidence=low_confidence) for analysis in self._analyze(texts)]
        return _match_input(texts, results)

    @overload
    def search_terms(self, texts: str) -> list[str]: ...  # type: ignore[overload-overlap]
    @overload
    def search_terms(self, texts: Iterable[str]) -> list[list[str]]: ...
    def search_terms(self, texts: Texts) -> list[Any]:
        """Return terms for a full-text index. Use them for documents and for queries."""
        return _match_input(texts, list(map(extract_search_terms, self._decode(texts))))

    @overload
    def search_tokens(self, texts: str) -> list[SearchToken]: ...  # type: ignore[overload-overlap]
    @overload
    def search_tokens(self, texts: Iterable[str]) -> list[list[SearchToken]]: ...
    def search_tokens(self, texts: Texts) -> list[Any]:
        """Return the terms of `search_terms` with their offsets, for highlighting."""
        return _match_input(texts, list(map(extract_search_tokens, self._decode(texts))))

    @overload
    def keywords(  # type: ignore[overload-overlap]
        self,
        texts: str,
        top_k: int | None = 5,
        *,
        tags: Collection[str] | None = None,
        stop_words: Collection[str] = (),
    ) -> Keywords: ...
    @overload
    def keywords(
        self,
        texts: Iterable[str],
        top_k: int | None = 5,
        *,
        tags: Collection[str] | None = None,
        stop_words: Collection[str] = (),
    ) -> list[Keywords]: ...
    def keywords(
        self,
        texts: Texts,
        top_k: int | None = 5,
        *,
        tags: Collection[str] | None = None,
        stop_words: Collection[str] = (),
    ) -> list[Any]:
        """Return up to `top_k` (phrase, weight) pairs, or all for None, in descending order of weight.

        Each word of a phrase has one of `tags`, by default those of content words, and is not in `stop_words`.
        """
        if not isinstance(top_k, int | np.integer | None):
            raise TypeError(f"top_k must be an int or None, not {type(top_k).__name__}")
        if top_k is not None and top_k < 0:
            raise ValueError(f"top_k must be at least 0, or None for all keywords, not {top_k}")
        if isinstance(tags, str) or isinstance(stop_words, str):
            raise TypeError("tags and stop_words must be collections of str, not a str")
        weights = load_keyword_weights()
        decodings = self._decode(texts)
        results = [extract_keywords(decoding, weights, top_k, tags, stop_words) for decoding in decodings]
        return _match_input(texts, results)

    @overload
    def redact(self, texts: str, types: Collection[str] | None = None) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def redact(self, texts: Iterable[str], types: Collection[str] | None = None) -> list[str]: ...
    def redact(self, texts: Texts, types: Collection[str] | None = None) -> Any:
        """Replace names and identifiers with placeholders such as `[PER_1]`. `types` selects some, and None all."""
        return _match_input(texts, list(redact_texts(self._engine, self._lexicon, _iterate_texts(texts), types)))

    def train(
        self,
        model_save_dir: StrPath,
        train_data: StrPath,
        test_data: StrPath | None = None,
        iter_num: int | None = None,
        thread_num: int | None = None,
        **settings: Any,
    ) -> None:
        """Fine-tune the model on `train_data`, save the result to `model_save_dir` and load it.

        Args:
            test_data: Selects the best step.
            iter_num: Baidu LAC's name for the `epochs` setting.
            thread_num: The maximum number of CPU threads for training.
            settings: `format`, `encoding` and `types` for the files, and any of a recipe's `[training]` settings.
        """
        if iter_num is not None and settings.setdefault("epochs", iter_num) != iter_num:
            raise ValueError(f"iter_num={iter_num} contradicts epochs={settings['epochs']}: pass only one")
        if thread_num is not None and thread_num < 1:
            raise ValueError(f"thread_num must be at least 1, not {thread_num}")
        try:
            import torch

            from .training.fine_tuning import fine_tune
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(f"training needs hf-lac's [train] extra: {error}") from None
        thread_count = torch.get_num_threads()
        torch.set_num_threads(min(thread_num or thread_count, thread_count))
        try:
            fine_tune(self.model_directory, Path(model_save_dir), train_data, test_data, **settings)
        finally:
            torch.set_num_threads(thread_count)
        self.load_model(Path(model_save_dir))

    def _analyze(self, texts: Texts) -> Iterable[Analysis]:
        if isinstance(texts, str):
            return [analyze_text(self._engine, self._lexicon, texts)]
        return analyze_texts(self._engine, self._lexicon, _iterate_texts(texts))

    def _analyze_fine_words(self, texts: Texts) -> Iterator[Analysis]:
        return analyze_fine_words(self._engine, self._lexicon, _iterate_texts(texts))

    def _decode(self, texts: Texts) -> Iterator[NormalizedDecoding]:
        return decode_normalized(self._engine, self._lexicon, _iterate_texts(texts), with_scores=False)

    def __copy__(self) -> Self:
        """Return an instance that shares the engine and the dictionaries, and has its own mode."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    def __getstate__(self) -> dict[str, Any]:
        """Omit the engine, which is built for one CPU.

        `datasets.map` keys its cache on the pickle, so the fingerprint identifies the code and weights left out of it.
        """
        weights_digest = None if self._saved_model else compute_weights_digest(BUNDLED_MODEL_DIRECTORY)
        state = {name: value for name, value in vars(self).items() if name != "_engine"}
        return state | {"_fingerprint": (__version__, weights_digest)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._engine = NumbaBackend(self._saved_model or read_model(BUNDLED_MODEL_DIRECTORY))


def _iterate_texts(texts: Texts) -> Iterable[str]:
    if isinstance(texts, str):
        return [texts]
    # Iterating over a mapping or a table yields its keys, columns or rows, not texts.
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        raise TypeError(f'texts cannot be a {type(texts).__name__}: pass one column of it, as in data["text"]')
    if isinstance(texts, bytes | bytearray) or not isinstance(texts, Iterable):
        raise TypeError(f"texts must be a str or an iterable of str, not {type(texts).__name__}")
    return texts


def _match_input(texts: Texts, results: list[Any]) -> Any:
    """Return the only result if `texts` is one text, and else all of them."""
    return results[0] if isinstance(texts, str) else results


def _validate_mode(mode: str, engine: NumbaBackend) -> None:
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {', '.join(map(repr, _MODES))}, not {mode!r}")
    if mode in ("fine", "rank"):
        require_auxiliary_heads(engine, f"mode={mode!r}")

"""Corpora as memory-mapped flat arrays in the `datasets` cache, so that their size costs disk and not memory."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import xxhash
from filelock import FileLock

from ..core.files import InputError
from ..core.tags import IMPORTANCE_LEVEL_COUNT, TAGS
from .bulk_readers import IrregularTableError, read_text_records, read_word_tables
from .flat_lines import SOFT_TARGET, FlatLines, flatten_sentences
from .prefetching import THREAD_COUNT, map_in_threads
from .readers import read_sentences
from .records import load_hub_dataset
from .sentence import Sentence
from .source import Source

_STORE_VERSION = 3  # increment it when a reader's output or the layout changes, to invalidate cached corpora
_DTYPES: dict[str, Any] = {
    "offsets": np.int64,
    "code_points": np.uint32,
    "targets": np.int32,
    "soft_targets": SOFT_TARGET,
}
_LINES_PER_BLOCK = 2000


class StoredCorpus:
    """The lines from `start` to `stop` of a cache directory, whose name is a digest of their content."""

    def __init__(self, directory: Path, start: int = 0, stop: int | None = None) -> None:
        self._directory, self._start = directory, start
        arrays = {
            name: np.asarray(np.memmap(directory / name, dtype, "r"))
            for name, dtype in _DTYPES.items()
            if (directory / name).stat().st_size
        }
        self.offsets = arrays["offsets"][start : None if stop is None else stop + 1]
        self.code_points, self.targets = arrays["code_points"], arrays["targets"]
        self.soft_targets = arrays.get("soft_targets")
        self.entries: list[str] = json.loads((directory / "entries.json").read_bytes())
        self.fingerprint = f"{directory.name}:{start}:{start + len(self)}"

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredCorpus, (self._directory, self._start, self._start + len(self))

    def select_range(self, start: int, stop: int) -> "StoredCorpus":
        return StoredCorpus(self._directory, self._start + start, self._start + min(stop, len(self)))

    def read_lines(self, start: int, stop: int) -> FlatLines:
        """Without the soft targets."""
        offsets = self.offsets[start : stop + 1]
        characters = slice(offsets[0], offsets[-1])
        return FlatLines(np.diff(offsets), self.code_points[characters], self.targets[characters], self.entries)

    def iterate_blocks(self) -> Iterator[FlatLines]:
        return (self.read_lines(start, start + _LINES_PER_BLOCK) for start in range(0, len(self), _LINES_PER_BLOCK))

    def iterate_sentences(self) -> Iterator[Sentence]:
        return (sentence for block in self.iterate_blocks() for sentence in block.get_sentences())


def load_corpus(source: Source, known_tags: tuple[str, ...] | None, max_length: int) -> StoredCorpus:
    """Return `source` in lines of at most `max_length` characters, read once for each content."""
    paths = source.list_files()
    options = source.model_dump(include=set(Source.model_fields) - {"path"})
    content = _compute_digests(paths) or load_hub_dataset(source)._fingerprint
    key, suffixes = (content, options, known_tags, max_length), {path.suffix for path in paths}
    if source.format == "text" and suffixes <= {".parquet", ".jsonl"}:
        blocks = (block for path in paths for block in read_text_records(path, max_length))
        return store_corpus(source.path, key, lambda: blocks)
    if source.format in ("", "parquet") and suffixes == {".parquet"} and not source.types:
        with suppress(IrregularTableError):
            return store_corpus(
                source.path, key, lambda: read_word_tables(paths, "tags", known_tags or TAGS, max_length)
            )
    return store_corpus(source.path, key, lambda: flatten_sentences(read_sentences(source, known_tags), max_length))


def load_importance_corpus(source: Source, max_length: int) -> StoredCorpus:
    """Return Parquet files with `words` and `ranks` as lines whose tags are the importance levels."""
    paths, levels = source.list_files(), list(map(str, range(IMPORTANCE_LEVEL_COUNT)))
    key = _compute_digests(paths), "ranks", max_length
    return store_corpus(source.path, key, lambda: read_word_tables(paths, "ranks", levels, max_length))


def store_corpus(name: str, key: object, read_blocks: Callable[[], Iterable[FlatLines]]) -> StoredCorpus:
    """Write the blocks to the cache, unless it has `key`, whose `repr` must determine them."""
    cache_directory = Path(datasets.config.HF_DATASETS_CACHE, "hf_lac")
    cache_directory.mkdir(parents=True, exist_ok=True)
    directory = cache_directory / xxhash.xxh3_128_hexdigest(repr((_STORE_VERSION, key)).encode())
    with FileLock(directory.with_suffix(".lock")):
        if not directory.exists():
            with tempfile.TemporaryDirectory(dir=cache_directory) as temporary_directory:
                staging_directory = Path(temporary_directory, "corpus")
                _write_blocks(name, read_blocks(), staging_directory)
                staging_directory.rename(directory)
    return StoredCorpus(directory)


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _compute_digests(paths: list[Path]) -> list[tuple[str, str]]:
    """The suffix is part of the content, since it may decide the format."""
    digests = map_in_threads(compute_file_digest, paths, THREAD_COUNT)
    return [(digest, path.suffix) for digest, path in zip(digests, paths, strict=True)]


def _write_blocks(name: str, blocks: Iterable[FlatLines], directory: Path) -> None:
    directory.mkdir()
    entry_indices: dict[str, int] = {}
    character_count = soft_target_count = 0
    with ExitStack() as stack:
        files = {array_name: stack.enter_context((directory / array_name).open("wb")) for array_name in _DTYPES}
        files["offsets"].write(np.zeros(1, np.int64).data)
        for block in blocks:
            indices = np.array([entry_indices.setdefault(entry, len(entry_indices)) for entry in block.entries])
            stored_targets = (2 * indices[:, None] + [0, 1]).astype(np.int32).ravel()
            files["offsets"].write((character_count + block.lengths.cumsum()).data)
            files["code_points"].write(block.code_points.data)
            files["targets"].write(stored_targets[block.targets].data)
            character_count += len(block.targets)
            if block.soft_targets is not None:
                files["soft_targets"].write(block.soft_targets.view(np.uint8).data)
                soft_target_count += len(block.soft_targets)
    if not character_count:
        raise InputError(f"{name}: holds no sentences")
    if soft_target_count not in (0, character_count):
        raise InputError(f"{name}: only some lines have soft_labels; list those as a separate corpus")
    (directory / "entries.json").write_text(json.dumps(list(entry_indices)))

"""The location of a corpus, and the helpers that all readers share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from ..core.files import InputError, read_lines
from .sentence import Sentence

TAG_NAME = re.compile(r"[^\W\d][\w.-]*")
OUTSIDE = "O"  # a reader's tag for a token outside the entities; `read_sentences` replaces it with a constraint

LocatedSentences = Iterator[tuple[str, Sentence]]  # each with its location in the file, such as "line 3"


class Source(BaseModel):
    """The location of a corpus and the options of its reader; docs/corpora.md describes the fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    path: str
    format: str = ""
    encoding: str = "utf-8"
    split: str = "train"
    types: dict[str, str] = {}
    config: str | None = None
    revision: str | None = None

    def list_files(self) -> list[Path]:
        """Return the file, the matches of `*` in its name, or a directory's Parquet files; none for a Hub data set."""
        if self.format == "hub":
            return []
        path = Path(self.path)
        pattern = path / "*.parquet" if path.is_dir() else path
        matches = sorted(pattern.parent.glob(pattern.name)) if "*" in pattern.name else [path]
        if files := [match for match in matches if match.is_file()]:
            return files
        raise InputError(f"{path}: no such file, or directory of Parquet files")


@contextmanager
def add_error_location(path: str, location: str) -> Iterator[None]:
    """Re-raise a `ValueError` as an `InputError` that starts with `path` and `location`."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path}, {location}: {error}") from None


def read_nonblank_lines(path: str, encoding: str) -> Iterator[tuple[str, str]]:
    """Yield the location and text of each line that has more than whitespace."""
    return ((f"line {number}", line) for number, line in enumerate(read_lines(path, encoding), 1) if line.strip())

"""Reading text files with located errors, and writing files atomically."""

import codecs
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

_CHUNK_BYTES = 1 << 16
_UNDECODABLE = "\udcff"  # no decoder yields a lone surrogate
codecs.register_error("hf_lac.mark", lambda error: (_UNDECODABLE, error.end))

StrPath = str | os.PathLike[str]


class InputError(ValueError):
    """A user's file or list is malformed. The message names the location and the cause."""


def read_line_batches(stream: BinaryIO, name: str, encoding: str) -> Iterator[list[str]]:
    """Yield the complete lines of each chunk of `stream`, decoded with `encoding`, without a BOM or line endings."""
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"{name}: encoding={encoding!r} is not a text encoding") from None
    decoder = codecs.getincrementaldecoder(encoding)("hf_lac.mark")
    pending_chunks: list[str] = []
    line_count, is_eof = 0, False
    while not is_eof:
        chunk = stream.read(_CHUNK_BYTES)
        is_eof = not chunk
        try:
            pending_chunks.append(decoder.decode(chunk, final=is_eof))
        except UnicodeError:  # UTF-16 without a BOM
            raise build_decoding_error(name, line_count + 1, encoding) from None
        if "\n" not in pending_chunks[-1] and not is_eof:
            continue
        text = "".join(pending_chunks)
        if is_eof and not line_count:  # in a file without LF, CR is the line ending
            text = text.replace("\r", "\n")
        lines = (text if line_count else text.removeprefix("\ufeff")).replace("\r\n", "\n").split("\n")
        pending_chunks = [] if is_eof and lines[-1] else [lines.pop()]
        if _UNDECODABLE in text:
            for index, line in enumerate(lines):
                if _UNDECODABLE in line:
                    yield lines[:index]
                    raise build_decoding_error(name, line_count + index + 1, encoding)
        line_count += len(lines)
        yield lines


def read_lines(path: StrPath, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the lines of a dictionary or a corpus. LF, CRLF and a lone CR each end a line."""
    with Path(path).open("rb") as stream:
        for lines in read_line_batches(stream, str(path), encoding):
            if lines:
                yield from "\n".join(lines).replace("\r", "\n").split("\n")


@contextmanager
def write_atomically(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` only if the block succeeds.

    The temporary path has the name of `path`, in a hidden directory beside it. A new file follows the umask; a
    replaced file keeps its permissions.
    """
    target = Path(path).resolve()
    with TemporaryDirectory(prefix=".partial-", dir=target.parent) as directory:
        temporary_path = Path(directory, Path(path).name)
        yield temporary_path
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)


def build_decoding_error(name: str, line_number: int, encoding: str) -> InputError:
    return InputError(
        f"{name}, line {line_number}: not valid {encoding}; specify the file's encoding, "
        "such as --encoding gb18030 or --encoding utf-16 (encoding=... in Python or a recipe)"
    )

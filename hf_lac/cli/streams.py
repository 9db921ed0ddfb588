"""Opening the command's input and output, without harm to existing files."""

import os
import signal
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..core.files import write_atomically
from .options import Options

_PROGRESS_DELAY_SECONDS = 1  # so that short files show no progress bar
_STDIN, _STDOUT = 0, 1
_BINARY_FORMATS = ["parquet", "xlsx"]


class Source(NamedTuple):
    """An open input, and its name for messages."""

    stream: BinaryIO
    name: str


@contextmanager
def open_input(path: str, options: Options) -> Iterator[Source]:
    """Open `path`, or standard input for "-". The stream is unbuffered, so a read returns what has arrived."""
    file, name = _resolve_input(path)
    with open(file, "rb", buffering=0, closefd=file != _STDIN) as stream:
        if options.input_format in _BINARY_FORMATS and not stream.seekable():
            raise ValueError(f"{name}: {options.input_format} input must be a file, not a pipe")
        with _show_progress(stream, name, options) as counted_stream:
            yield Source(counted_stream, name)


@contextmanager
def open_output(options: Options) -> Iterator[BinaryIO]:
    """Open standard output, or a temporary file that becomes `options.output` if the block succeeds."""
    _validate_output_is_not_input(options)
    if options.output is None:
        if options.input_format in _BINARY_FORMATS and sys.stdout.isatty():
            raise ValueError(f"{options.input_format} output is binary; pass --output FILE.{options.input_format}")
        # Unlike sys.stdout, this stream does not repeat a failed write when the interpreter exits.
        with open(_STDOUT, "wb", closefd=False) as stream:
            yield stream
    else:
        _validate_output_path(options.output, options.overwrite)
        for signal_number in (signal.SIGINT, signal.SIGTERM):  # unwind, so that the temporary file is removed
            signal.signal(signal_number, lambda number, _: sys.exit(128 + number))
        with write_atomically(options.output) as temporary_path, temporary_path.open("wb") as stream:
            yield stream


def print_message(message: str) -> None:
    """Print `message` on one line of standard error."""
    print("hf-lac:", *message.splitlines(), file=sys.stderr)


def _resolve_input(path: str) -> tuple[int | str, str]:
    """Return the argument for `open`, and the name for messages."""
    return (_STDIN, "standard input") if path == "-" else (path, path)


def _validate_output_is_not_input(options: Options) -> None:
    if options.output and not options.output.exists():
        return
    output_status = os.stat(options.output or _STDOUT)  # noqa: PTH116 (it may be a file descriptor)
    if stat.S_ISREG(output_status.st_mode):
        for file, name in map(_resolve_input, [*options.files, *options.dict, *options.userdict]):
            if os.path.samestat(os.stat(file), output_status):  # noqa: PTH116
                raise ValueError(f"{name} is both an input and the output")


def _validate_output_path(path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise ValueError(f"--output {path}: the directory {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise ValueError(f"--output {path} is not a regular file")
    if path.exists() and not overwrite:
        raise ValueError(f"--output {path} exists; pass --overwrite to replace it")


def _show_progress(stream: BinaryIO, name: str, options: Options) -> Any:
    """Wrap `stream` in a progress bar if standard error is a terminal that shows neither input nor output."""
    if not sys.stderr.isatty() or stream.isatty() or (sys.stdout.isatty() and not options.output):
        return nullcontext(stream)
    from tqdm import tqdm

    byte_count = os.fstat(stream.fileno()).st_size or None
    return tqdm.wrapattr(stream, "read", total=byte_count, desc=Path(name).name, delay=_PROGRESS_DELAY_SECONDS)

"""The command's entry point: dispatch by input format, and error reporting."""

import os
import signal
from importlib import import_module
from typing import BinaryIO

from .options import Options, parse_options
from .streams import open_input, open_output, print_message
from .tasks import Task, load_task

_MODULE_BY_INPUT_FORMAT = {
    "text": "text",
    "csv": "delimited",
    "tsv": "delimited",
    "jsonl": "jsonl",
    "parquet": "parquet",
    "xlsx": "xlsx",
}


def main() -> None:
    # Like other filters, terminate without a traceback on an interrupt or a closed pipe.
    for name in {"SIGINT", "SIGPIPE"} & vars(signal).keys():
        signal.signal(getattr(signal, name), signal.SIG_DFL)
    options = parse_options()
    try:
        with open_output(options) as output:
            _process_files(output, load_task(options), options)
    except BrokenPipeError:  # on platforms without SIGPIPE
        os._exit(1)
    except (ValueError, OSError) as error:
        print_message(str(error))
        raise SystemExit(1) from None


def _process_files(output: BinaryIO, task: Task, options: Options) -> None:
    try:
        module = import_module(f".formats.{_MODULE_BY_INPUT_FORMAT[options.input_format]}", __package__)
    except ModuleNotFoundError as error:
        raise ValueError(f"{options.input_format} files need hf-lac's [tables] extra: {error}") from None
    for path in options.files:
        with open_input(path, options) as source:
            module.process_file(source, output, task, options)

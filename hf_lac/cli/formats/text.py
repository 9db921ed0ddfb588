"""Plain text: one result for each line, or for each file."""

from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

from ...core.files import read_line_batches
from ..options import Options
from ..streams import Source
from ..tasks import Task
from ..threads import map_in_threads
from .jsonl import encode_records


def process_file(source: Source, output: BinaryIO, task: Task, options: Options) -> None:
    def process_batch(texts: list[str]) -> bytes:
        results = task.analyze(texts)
        if options.format == "jsonl":
            return encode_records(dict(zip(task.fields, result, strict=True)) for result in results)
        return "".join([task.format_result(result) + "\n" for result in results]).encode()

    batches: Iterable[list[str]] = read_line_batches(source.stream, source.name, options.encoding)
    # Redaction finds a name that is wrapped, or recognised on another line, only within one text.
    if options.unit == "file" or (options.unit is None and task.replaces_text):
        lines = list(chain.from_iterable(batches))
        batches = [["\n".join(lines)]] if lines else []
    for encoded_batch in map_in_threads(process_batch, batches, options.jobs):
        output.write(encoded_batch)
        output.flush()

"""Parsing and validating the command line."""

import argparse
import codecs
from pathlib import Path

from .. import __version__

_TASKS = ["words", "fine", "rank", "entities", "keywords", "search", "redact"]
_TABLE_FORMATS = ["csv", "tsv", "jsonl", "parquet", "xlsx"]
_FORMAT_BY_EXTENSION = {f".{name}": name for name in _TABLE_FORMATS} | {".ndjson": "jsonl"}
_SPREADSHEET_EXTENSIONS = [".xls", ".xlsm", ".xlsb", ".ods"]  # read like xlsx, but never written
# An option that has no effect is an error, since the user expects one.
_TASKS_BY_OPTION = {"segonly": ["words"], "top_k": ["keywords"], "types": ["redact"]}
_INPUT_FORMATS_BY_OPTION = {
    "format": ["text"],
    "unit": ["text"],
    "column": _TABLE_FORMATS,
    "no_header": ["csv", "tsv", "xlsx"],
    "no_quotes": ["csv", "tsv"],
    "sheet": ["xlsx"],
}


class Options(argparse.Namespace):
    """The parsed options; `_build_parser` describes each."""

    files: list[str]
    input_format: str
    encoding: str
    output: Path | None
    overwrite: bool
    jobs: int
    task: str
    segonly: bool
    top_k: int | None
    types: list[str] | None
    format: str | None
    unit: str | None
    column: list[str]
    no_header: bool
    no_quotes: bool
    sheet: str | None
    model: str | None
    revision: str | None
    dict: list[str]
    sep: str | None
    userdict: list[str]
    dict_encoding: str | None


def parse_options() -> Options:
    parser = _build_parser()
    options = parser.parse_intermixed_args(namespace=Options())
    if not options.input_format:
        input_formats = set(map(_get_input_format, options.files))
        options.input_format = min(input_formats - {"text"}, default="text")
    options.column = list(dict.fromkeys(options.column))
    try:
        _validate_combination(options)
    except ValueError as error:
        parser.exit(2, f"hf-lac: {error}\n")
    return options


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hf-lac",
        usage="%(prog)s [OPTION...] [FILE...]",
        description="Analyse Chinese text: each line of a text file, or a column of a table.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")

    add = parser.add_argument_group("input and output").add_argument
    add("files", nargs="*", default=["-"], metavar="FILE", help="text files or one table; default or -: standard input")
    add("--input-format", choices=["text", *_TABLE_FORMATS], help="default: by the file's extension, otherwise text")
    add("--encoding", type=_parse_encoding, default="utf-8", help="of the input, such as gb18030; output is UTF-8")
    add("-o", "--output", type=Path, metavar="FILE", help="written completely or not at all; default: standard output")
    add("--overwrite", action="store_true", help="replace an existing --output")
    add("--jobs", type=_parse_positive_integer, default=1, metavar="N", help="number of threads")

    add = parser.add_argument_group("task").add_argument
    add("--task", choices=_TASKS, default="words", help="what to compute; default: words, with their tags")
    add("--segonly", action="store_true", help="words: omit the tags")
    add("--top-k", type=_parse_positive_integer, metavar="N", help="keywords: how many for each text; default: 5")
    add("--types", type=_parse_list, metavar="TYPE,...", help="redact: such as PER,LOC,ORG,PHONE; default: all")

    add = parser.add_argument_group("text files").add_argument
    add("--format", choices=["text", "jsonl"], help="of the output; default: text")
    add("--unit", choices=["line", "file"], help="what is analysed as one text; default: line, but file for redact")

    add = parser.add_argument_group("tables (the output has the input's format)").add_argument
    add("--column", action="append", default=[], metavar="NAME", help="the column to analyse; repeatable")
    add("--no-header", action="store_true", help="the table has no header row, and --column is 1, 2, ...")
    add("--no-quotes", action="store_true", help="csv, tsv: a quotation mark is an ordinary character")
    add("--sheet", metavar="NAME", help="xlsx: the sheet to read; default: the one that has the column")

    add = parser.add_argument_group("model and dictionaries").add_argument
    add("--model", help="a model directory or a Hub id; default: the bundled model")
    add("--revision", help="the branch, tag or commit of a Hub model")
    add("--dict", action="append", default=[], metavar="FILE", help="forced entries, in Baidu's format; repeatable")
    add("--sep", help="the separator between the words of a --dict entry; default: whitespace")
    add("--userdict", action="append", default=[], metavar="FILE", help="preferred entries, in jieba's format")
    add("--dict-encoding", type=_parse_encoding, metavar="ENCODING", help="of the dictionaries; default: --encoding")
    return parser


def _get_input_format(path: str) -> str:
    extension = Path(path).suffix.lower()
    return "xlsx" if extension in _SPREADSHEET_EXTENSIONS else _FORMAT_BY_EXTENSION.get(extension, "text")


def _validate_combination(options: Options) -> None:
    for selector, values_by_option in {"task": _TASKS_BY_OPTION, "input_format": _INPUT_FORMATS_BY_OPTION}.items():
        for name, values in values_by_option.items():
            if getattr(options, name) and (value := getattr(options, selector)) not in values:
                raise ValueError(f"{_get_flag(name)} needs {_get_flag(selector)} {'|'.join(values)}, not {value}")
    if options.input_format != "text" and len(options.files) > 1:
        raise ValueError(f"a table must be the only input, but {len(options.files)} files were given")
    if options.output:
        _validate_output_extension(options.output, options.format or options.input_format)


def _validate_output_extension(path: Path, output_format: str) -> None:
    extension = path.suffix.lower()
    if extension in _SPREADSHEET_EXTENSIONS or _FORMAT_BY_EXTENSION.get(extension, output_format) != output_format:
        raise ValueError(f"--output {path} has the extension {extension}, but the output format is {output_format}")


def _get_flag(option_name: str) -> str:
    return "--" + option_name.replace("_", "-")


def _parse_encoding(name: str) -> str:
    try:
        "".encode(codecs.lookup(name).name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding") from None
    return name


def _parse_positive_integer(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _parse_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]

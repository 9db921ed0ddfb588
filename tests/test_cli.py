"""The command on text files, and its options and errors."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from samples import SENTENCES, generate_messy_texts

from hf_lac import LAC, __version__
from hf_lac.model.saving import save_model

pytest_plugins = ["command_runner"]

COMMAND = Path(sys.executable).with_name("hf-lac")


def write_lines(path, lines):
    Path(path).write_bytes("".join(line + "\n" for line in lines).encode())
    return path


def parse_jsonl(text):
    return list(map(json.loads, text.splitlines()))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "我们/r 去/v 北京/LOC"),
        (["--segonly"], "我们 去 北京"),
        (["--format", "jsonl"], '{"words": ["我们", "去", "北京"], "tags": ["r", "v", "LOC"]}'),
        (["--format", "jsonl", "--segonly"], '{"words": ["我们", "去", "北京"]}'),
        (["--task", "entities"], "北京/LOC/3-5"),
    ],
)
def test_output_formats(run_command, options, expected):
    assert run_command(write_lines("in.txt", ["我们去北京"]), *options) == (0, expected + "\n", "")


@pytest.mark.parametrize("thread_count", [1, 3])
def test_output_has_one_line_for_each_input_line_in_order(run_command, lac, thread_count):
    texts = [
        text.encode(errors="replace").decode().replace("\n", "\u2028").rstrip("\r")
        for text in generate_messy_texts(8, 2000)
    ]
    result = run_command(write_lines("in.txt", ["好", *texts]), "--format", "jsonl", "--jobs", thread_count)
    assert [[record["words"], record["tags"]] for record in parse_jsonl(result.stdout)] == lac.run(["好", *texts])


def test_search_terms_and_keywords_match_the_library(run_command, lac):
    write_lines("in.txt", SENTENCES)
    search_lines = run_command("in.txt", "--task", "search").stdout.splitlines()
    assert search_lines == list(map(" ".join, lac.search_terms(SENTENCES)))
    keyword_lines = run_command("in.txt", "--task", "keywords", "--top-k", 2).stdout.splitlines()
    assert keyword_lines == ["; ".join(dict(keywords)) for keywords in lac.keywords(SENTENCES, 2)]


def test_fine_words_and_ranks_match_the_library(run_command, random_model, tmp_path):
    save_model(*random_model(bigram_buckets=1000, auxiliary_heads=True), tmp_path / "model")
    arguments = [write_lines("in.txt", SENTENCES), "--model", "model", "--task"]
    fine_records = parse_jsonl(run_command(*arguments, "fine", "--format", "jsonl").stdout)
    assert [record["words"] for record in fine_records] == LAC("model", "fine").run(SENTENCES)
    assert run_command(*arguments, "rank").stdout.splitlines() == [
        " ".join(f"{word}/{tag}/{rank}" for word, tag, rank in zip(*result, strict=True))
        for result in LAC("model", "rank").run(SENTENCES)
    ]


def test_redaction_treats_a_file_as_one_text_by_default(run_command, lac):
    lines = ["记者王建华在杭州采访。", "", "张伟的电话是13812345678。"]
    arguments = [write_lines("in.txt", lines), "--task", "redact"]
    assert run_command(*arguments).stdout == lac.redact("\n".join(lines)) + "\n"
    assert run_command(*arguments, "--unit", "line").stdout.splitlines() == list(map(lac.redact, lines))
    assert run_command(write_lines("empty.txt", []), "--task", "redact").stdout == ""
    only_persons = run_command(*arguments, "--types", "PER").stdout
    assert ("王建华" in only_persons, "杭州" in only_persons) == (False, True)


def test_entity_offsets_count_from_the_start_of_the_unit(run_command):
    write_lines("in.txt", ["你好。", "我们去北京"])
    assert run_command("in.txt", "--task", "entities").stdout == "\n北京/LOC/3-5\n"
    assert run_command("in.txt", "--task", "entities", "--unit", "file").stdout == "北京/LOC/7-9\n"


def test_files_dictionaries_and_encodings(run_command):
    contents = {"a": "\ufeff我们\r\n\r\n", "b": "窗台上的小猫", "one": "窗台上/X", "two": "的/Y", "jieba": "小猫 3 nz"}
    for name, text in contents.items():
        Path(name).write_bytes(text.encode("gb18030"))
    result = run_command("a", "--dict", "one", "--dict", "two", "--userdict", "jieba", "--encoding", "gb18030", "b")
    assert result.stdout == "我们/r\n\n窗台上/X 的/Y 小猫/nz\n"


@pytest.mark.parametrize("thread_count", [1, 2])
def test_undecodable_bytes_stop_the_command_after_the_valid_lines(run_command, thread_count):
    Path("mixed.txt").write_bytes("我们\n".encode() + "北京\n".encode("gbk"))
    result = run_command("mixed.txt", "--jobs", thread_count)
    assert result.stdout == "我们/r\n"
    result.assert_error("mixed.txt, line 2: not valid utf-8")


def test_version(run_command):
    assert run_command("--version") == (0, f"hf-lac {__version__}\n", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.txt", "missing.txt"),
        ("in.txt --dict missing.txt", "missing.txt"),
        ("in.txt --encoding missing", "'missing' is not a text encoding"),
        ("in.txt --jobs 0", "'0' is not a positive integer"),
        ("in.txt --revision v1", "revision='v1' needs a Hub id"),
        ("in.txt --top-k 3", "--top-k needs --task keywords, not words"),
        ("in.txt --task redact --types PER,PETS", "PETS"),
        ("in.txt --column text", "--column needs --input-format csv|tsv|jsonl|parquet|xlsx, not text"),
        ("in.txt table.csv", "a table must be the only input"),
        ("in.txt -o out.xlsx", "the output format is text"),
        ("in.txt -o old.txt", "pass --overwrite"),
        ("in.txt -o . --overwrite", "is not a regular file"),
        ("in.txt -o missing/out.txt", "the directory missing does not exist"),
        ("in.txt -o link.txt --overwrite", "in.txt is both an input and the output"),
        ("in.txt --dict old.txt -o old.txt --overwrite", "old.txt is both an input and the output"),
        ("in.txt missing.txt -o out.txt", "missing.txt"),
    ],
)
def test_errors_name_the_cause_and_change_no_file(run_command, tmp_path, arguments, message):
    write_lines("old.txt", ["北京"])
    Path("link.txt").symlink_to(write_lines("in.txt", ["我们"]))
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run_command(*arguments.split()).assert_error(message)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents


def test_overwrite_replaces_the_output(run_command):
    run_command(write_lines("in.txt", ["我们"]), "-o", write_lines("out.txt", ["北京"]), "--overwrite")
    assert Path("out.txt").read_text(encoding="utf-8") == "我们/r\n"


@pytest.mark.parametrize("uses_stdin", [False, True])
def test_appending_to_the_input_is_refused(tmp_path, uses_stdin):
    path = write_lines(tmp_path / "in.txt", ["我们"])
    with path.open("rb") as stdin, path.open("ab") as stdout:
        arguments = [COMMAND, "-" if uses_stdin else path]
        process = subprocess.run(arguments, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, timeout=120)
    assert b"is both an input and the output" in process.stderr
    assert (process.returncode, path.read_text(encoding="utf-8")) == (1, "我们\n")


@pytest.mark.parametrize("output_options", [[], ["-o", "out.txt"]])
def test_a_write_error_is_one_line_and_leaves_no_output_file(tmp_path, lac, output_options):
    lac.run(SENTENCES)  # fills the compilation cache, which the size limit would prevent
    path = write_lines(tmp_path / "in.txt", SENTENCES * 20)
    with (tmp_path / "stdout").open("wb") as stdout:
        process = subprocess.run(
            [COMMAND, path, *output_options],
            cwd=tmp_path,
            stdout=stdout,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
    assert (process.returncode, process.stderr) == (1, b"hf-lac: [Errno 27] File too large\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "stdout"]


def test_termination_leaves_no_output_file(tmp_path):
    with subprocess.Popen([COMMAND, "-o", tmp_path / "out.txt"], stdin=subprocess.PIPE) as process:
        while not any(tmp_path.glob("*/out.txt")) and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
        assert (process.wait(60), list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])


@pytest.mark.parametrize(("signal_number", "thread_count"), [(signal.SIGINT, "1"), (signal.SIGPIPE, "2")])
def test_output_is_immediate_and_signals_cause_no_traceback(signal_number, thread_count):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([COMMAND, "--jobs", thread_count], bufsize=0, **pipes) as process:
        process.stdin.write("我们\n".encode())
        assert process.stdout.readline().decode() == "我们/r\n"
        if signal_number == signal.SIGINT:
            process.send_signal(signal_number)
        else:
            process.stdout.close()
            process.stdin.write("我们\n".encode())
        assert (process.wait(60), process.stderr.read()) == (-signal_number, b"")


def test_a_terminal_shows_a_progress_bar(run_command, monkeypatch):
    controller, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    monkeypatch.setattr("hf_lac.cli.streams._PROGRESS_DELAY_SECONDS", 0)
    with os.fdopen(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        assert run_command(write_lines("long.txt", SENTENCES)).exit_code == 0
    assert b"long.txt:" in os.read(controller, 4096)
    os.close(controller)

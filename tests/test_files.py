import io
import os
import stat

import pytest

from hf_lac import InputError
from hf_lac.core import files


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
@pytest.mark.parametrize("chunk_size", [1, 3, 1000])
def test_lines_do_not_depend_on_the_chunk_size(monkeypatch, encoding, chunk_size):
    monkeypatch.setattr(files, "_CHUNK_BYTES", chunk_size)
    stream = io.BytesIO("\ufeff甲\r\n\n乙\r丙𠮷\n\ufeff丁".encode(encoding))
    lines = [line for batch in files.read_line_batches(stream, "x", encoding) for line in batch]
    assert lines == ["甲", "", "乙\r丙𠮷", "\ufeff丁"]


def test_cr_ends_lines_in_a_file_without_lf():
    assert list(files.read_line_batches(io.BytesIO(b"a\r\rb\r"), "x", "utf-8")) == [["a", "", "b"]]


def test_a_truncated_character_is_an_error():
    with pytest.raises(InputError, match="x, line 2"):
        list(files.read_line_batches(io.BytesIO("甲\n乙".encode()[:-1]), "x", "utf-8"))


@pytest.mark.parametrize("encoding", ["utf-9", "base64"])
def test_an_unknown_encoding_is_an_error(encoding):
    with pytest.raises(InputError, match=f"x: encoding='{encoding}'"):
        list(files.read_line_batches(io.BytesIO(b"a"), "x", encoding))


def test_a_failed_write_keeps_the_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="disk full"), files.write_atomically(path) as temporary_path:
        temporary_path.write_text("ne")
        raise OSError("disk full")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_new_file_follows_the_umask_and_a_replaced_file_keeps_its_mode(tmp_path):
    path = tmp_path / "result.txt"
    previous_umask = os.umask(0o027)
    try:
        with files.write_atomically(path) as temporary_path:
            temporary_path.write_text("old")
    finally:
        os.umask(previous_umask)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.chmod(0o600)
    with files.write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
    assert (stat.S_IMODE(path.stat().st_mode), path.read_text(), list(tmp_path.iterdir())) == (0o600, "new", [path])

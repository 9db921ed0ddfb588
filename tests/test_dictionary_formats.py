"""Each dictionary line is read as meant, or refused with its line number."""

import io
from pathlib import Path

import jieba
import pytest

from hf_lac import InputError
from hf_lac.analysis.baidu_format import read_phrases
from hf_lac.analysis.dictionary_formats import MAX_ENTRY_LENGTH, read_dictionary_lines
from hf_lac.analysis.jieba_format import read_jieba_entries


def read_baidu_lines(lines, sep=None):
    return read_phrases(lines, sep, "utf-8", ())


@pytest.mark.parametrize(
    ("line", "word", "tag"),
    [
        ("量子网络", "量子网络", ""),
        ("量子网络 8", "量子网络", ""),
        ("量子网络 nz", "量子网络", "nz"),
        ("量子网络 brand", "量子网络", "brand"),
        ("量子网络 ORG", "量子网络", "ORG"),
        ("量子网络 3.0 n", "量子网络", "n"),
        ("量子网络 3.5", "量子网络", ""),
        ("量子网络 1e5 n", "量子网络", "n"),
        ("量子网络 1,200 n", "量子网络", "n"),
        ("量子网络\u3000８\u3000n", "量子网络", "n"),
        ("量子网络 8 my_tag", "量子网络", "my_tag"),
        ("量子网络 8 术语", "量子网络", "术语"),
        ("量子网络 8 Term", "量子网络", "Term"),
        ("量子网络\tTERM", "量子网络", "TERM"),
        ("量子网络\t术语", "量子网络", "术语"),
        ("量子网络 nz 20", "量子网络", "nz"),
        ("\u200b量子网络\u200b 8", "量子网络", ""),
        ("machine learning", "machine learning", ""),
        ("machine\xa0learning\xa08\xa0nz\0", "machine learning", "nz"),
        ("machine learning 8", "machine learning", ""),
        ("machine learning nz", "machine learning", "nz"),
        ("machine learning 8 field", "machine learning", "field"),
        ("python my_tag", "python", "my_tag"),
        ("iPhone 15 Pro", "iPhone 15 Pro", ""),
        ("华为 Mate 60 5 nz", "华为 Mate 60", "nz"),
        ("小米 SU7", "小米 SU7", ""),
        ("Web 2.0\t5", "Web 2.0", ""),
        ("vitamin c\t5", "vitamin c", ""),
        ("维生素 c\t5", "维生素 c", ""),
        ("python\tnz\t20", "python", "nz"),
        ("NLP\t8\t术语", "NLP", "术语"),
        ("Edu Trust认证 2000", "Edu Trust认证", ""),
        ("TCP/IP", "TCP/IP", ""),
        ("1,000", "1,000", ""),
        ("一寸光阴，一寸金", "一寸光阴，一寸金", ""),
    ],
)
def test_jieba_line_is_parsed(line, word, tag):
    assert read_jieba_entries([line]) == [(word, tag, False)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("量子网络,8,n", "CSV"),
        ("量子网络，8，n", "CSV"),
        ("量子网络, 8, n", "CSV"),
        ("量子网络, 8", "CSV"),
        ("量子网络;8", "CSV"),
        ("量子网络,n", "CSV"),
        ("量子网络,,", "CSV"),
        ('"量子网络","8","n"', "CSV"),
        ("python,8,n", "CSV"),
        ("量子网络/TERM", "load_customization"),
        ("量子网络 术语", "not a frequency or a tag"),
        ("量子网络 TERM", "not a frequency or a tag"),
        ("量子网络 8 9", "not a frequency or a tag"),
        ("量子网络 nan n", "not a frequency or a tag"),
        ("量子网络 8 n 备注", "not a frequency or a tag"),
        ("量子网络 n 20 v 10", "ambiguous"),
        ("Web 2.0", "ambiguous"),
        ("vitamin c 20", "ambiguous"),
        ("Windows 10 专业版", "could be a tag or a part of the word"),
        ("长" * (MAX_ENTRY_LENGTH + 1), "limit"),
    ],
)
def test_ambiguous_jieba_line_is_refused(line, message):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read_jieba_entries(["苹果", "", line])


def test_tags_of_chinese_words_identify_tags_of_latin_words():
    entries = read_jieba_entries(["python brand", "NLP 8 术语", "华为 brand", "算法 8 术语"])
    assert [entry[:2] for entry in entries[:2]] == [("python", "brand"), ("NLP", "术语")]
    assert read_baidu_lines(["GPT/AI", "文心/AI"])[0] == [("GPT", "AI")]


@pytest.mark.parametrize("frequency", ["0", "00", "0.0", "０"])
def test_zero_frequency_is_recognized(frequency):
    assert read_jieba_entries([f"天气 {frequency}"]) == [("天气", "", True)]


def test_jieba_main_dictionary_is_parsed_as_by_jieba():
    lines = Path(jieba.__file__).with_name("dict.txt").read_text(encoding="utf-8").splitlines()
    sample = lines[:100] + lines[100::50]
    fields = [jieba.re_userdict.match(line).groups() for line in sample]
    assert read_jieba_entries(sample) == [(word, tag.strip(), False) for word, _, tag in fields]


@pytest.mark.parametrize(
    ("line", "sep", "expected"),
    [
        ("花/n\t开/v", None, [("花", "n"), ("开", "v")]),
        ("花 开", None, [("花", ""), ("开", "")]),
        ("花\t开/", None, [("花", ""), ("开", "")]),
        ("花\t开", "\t", [("花", ""), ("开", "")]),
        ("TCP/IP/", None, [("TCP/IP", "")]),
        ("TCP/IP/nz", None, [("TCP/IP", "nz")]),
        ("QX/BRAND", None, [("QX", "BRAND")]),
        ("iPhone/X", None, [("iPhone", "X")]),
        ("iPhone/手机", None, [("iPhone", "手机")]),
        ("IBM/ORG", None, [("IBM", "ORG")]),
        ("app/n", None, [("app", "n")]),
        ("好评/1", None, [("好评", "1")]),
        ("型号/ 5", None, [("型号", ""), ("5", "")]),
        ("男／女/", None, [("男／女", "")]),
        ("输入 / 输出/", None, [("输入", ""), ("/", ""), ("输出", "")]),
        ("New York / LOC | 时报", "|", [("New York", "LOC"), ("时报", "")]),
    ],
)
def test_baidu_line_is_parsed(line, sep, expected):
    assert read_baidu_lines([line], sep) == [expected]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("词条\tTERM", "jieba"),
        ("词条\t术语", "jieba"),
        ("词条 TERM", "jieba"),
        ("词条 5", "jieba"),
        ("词条 nz", "jieba"),
        ("词条 5 n", "jieba"),
        ("词条 5.0 my_tag", "jieba"),
        ("词条,TERM", "CSV"),
        ("词条,5,n", "CSV"),
        ("词条／TERM", "full-width slash"),
        ("词条 / TERM", "space after a slash"),
        ("词条/ TERM", "space after a slash"),
        ("词条 /TERM", "tag but no word"),
        *((word, "could be one word") for word in ["TCP/IP", "24/7", "I/O", "km/h", "m/s", "A/B测试", "http://a.cn/b"]),
        ("长" * (MAX_ENTRY_LENGTH + 1), "limit"),
    ],
)
def test_ambiguous_baidu_line_is_refused(line, message):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read_baidu_lines(["苹果", "", line])


def test_phrases_that_resemble_jieba_lines_are_read_among_other_phrases():
    assert read_baidu_lines(["花 开", "卡拉 OK"])[1] == [("卡拉", ""), ("OK", "")]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16"])
def test_sources_give_the_same_lines(tmp_path, newline, encoding):
    lines = ["\ufeff 学习 3 ", "", "\t", "其他"]
    content = newline.join(lines)
    path = tmp_path / "words.txt"
    path.write_bytes(content.encode(encoding))
    for source in (path, str(path), io.BytesIO(path.read_bytes()), io.StringIO(content), iter(lines)):
        assert read_dictionary_lines(source, encoding).by_number == {1: "学习 3", 4: "其他"}


def test_wrong_encoding_is_refused():
    with pytest.raises(InputError, match="is UTF-8, not gbk"):
        read_dictionary_lines(io.BytesIO("量子网络".encode()), "gbk")
    with pytest.raises(InputError, match="line 1: not valid utf-8"):
        read_dictionary_lines(io.BytesIO("量子网络".encode("gbk")), "utf-8")


def test_gbk_that_is_also_valid_utf8_is_read():
    assert read_dictionary_lines(io.BytesIO("学习".encode("gbk")), "gbk").by_number == {1: "学习"}

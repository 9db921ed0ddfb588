"""The command on a column of a table."""

import csv
import datetime
import io
import json
import random
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import SENTENCES

pytest_plugins = ["command_runner"]

TEXT, TAGGED_TEXT = "我们去北京", "我们/r 去/v 北京/LOC"
TABLE_FORMATS = ["csv", "tsv", "jsonl", "parquet", "xlsx"]


def write_table(path, rows):
    """Write a header and rows with the format's usual library."""
    path, records = Path(path), [dict(zip(rows[0], row, strict=False)) for row in rows[1:]]
    match path.suffix:
        case ".csv" | ".tsv":
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows(rows)
        case ".jsonl":
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        case ".parquet":
            pq.write_table(pa.Table.from_pylist(records), path)
        case ".xlsx":
            write_workbook(path, {"Sheet": rows})
    return path


def write_workbook(path, rows_by_sheet):
    workbook = openpyxl.Workbook(write_only=True)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def read_records(path):
    path = Path(path)
    match path.suffix:
        case ".csv" | ".tsv":
            with path.open(encoding="utf-8-sig", newline="") as file:
                return list(csv.DictReader(file, delimiter="," if path.suffix == ".csv" else "\t"))
        case ".jsonl":
            return list(map(json.loads, path.read_bytes().splitlines()))
        case ".parquet":
            return pq.read_table(path).to_pylist()
    header, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.fixture
def process_table(run_command):
    """Return a function that runs the command on the column "text", and returns the output's records."""

    def process(path, *options):
        output_path = Path(path).with_stem("out")
        result = run_command(path, "--column", "text", "-o", output_path, "--overwrite", *options)
        assert result.exit_code == 0, result.stderr
        return read_records(output_path)

    return process


@pytest.mark.parametrize("thread_count", [1, 2])
@pytest.mark.parametrize("table_format", TABLE_FORMATS)
def test_results_stay_in_their_rows(process_table, lac, table_format, thread_count):
    texts = random.Random(0).choices([*SENTENCES, "", None, '他说:"好,\t走吧"\n再见'], k=300)
    path = write_table(
        f"in.{table_format}", [["id", "text", "note"], *([f"00{i}", t, "好"] for i, t in enumerate(texts))]
    )
    records = process_table(path, "--segonly", "--jobs", thread_count)
    results = [record.pop("text_words") for record in records]
    assert records == read_records(path)
    for text, result in zip(texts, results, strict=True):
        words = lac.run(text or "")[0]
        assert (result or None) == ((words if table_format in ("jsonl", "parquet") else " ".join(words)) or None)


@pytest.mark.parametrize("table_format", ["jsonl", "parquet"])
def test_structured_results_match_the_library(process_table, lac, table_format):
    text = "记者王建华在杭州采访新能源汽车企业"
    path = write_table(f"in.{table_format}", [["text"], [text]])
    words, tags = lac.run(text)
    entities = [entity._asdict() | {"score": pytest.approx(entity.score, abs=1e-4)} for entity in lac.entities(text)]
    keywords = [{"text": phrase, "weight": pytest.approx(weight, abs=1e-4)} for phrase, weight in lac.keywords(text)]
    expected_by_task = {
        "words": {"text_words": words, "text_tags": tags},
        "entities": {"text_entities": entities},
        "keywords": {"text_keywords": keywords},
        "search": {"text_search_terms": lac.search_terms(text)},
    }
    for task, expected in expected_by_task.items():
        assert process_table(path, "--task", task) == [{"text": text} | expected]


@pytest.mark.parametrize("table_format", TABLE_FORMATS)
def test_redaction_replaces_the_selected_columns(process_table, lac, table_format):
    text = "记者王建华在杭州采访"
    path = write_table(f"in.{table_format}", [["id", "text", "phone"], ["a", text, 13812345678], ["b", None, None]])
    records = process_table(path, "--task", "redact", "--column", "phone")
    assert records[0] == {"id": "a", "text": lac.redact(text), "phone": lac.redact("13812345678")}
    assert records[1] == read_records(path)[1]
    assert not any(secret in str(records) for secret in ["王建华", "5678"])


def test_redaction_reports_the_other_columns(run_command):
    path = write_table("in.csv", [["name", "text"], ["王建华", TEXT]])
    assert "without redaction: 'name'" in run_command(path, "--column", "text", "--task", "redact").stderr


@pytest.mark.parametrize("table_format", TABLE_FORMATS)
def test_column_errors_list_the_columns_and_write_nothing(run_command, table_format):
    path = write_table(f"in.{table_format}", [["id", "text", "text_words"], [4, "12345", ""]])
    arguments = [path, "-o", path.with_stem("out")]
    run_command(*arguments).assert_error("pass --column NAME, or --input-format text")
    run_command(*arguments, "--column", "txt").assert_error("no column 'txt'. Columns: 'id', 'text', 'text_words'")
    run_command(*arguments, "--column", "text").assert_error("already has the result column 'text_words'")
    assert list(Path().iterdir()) == [path]


@pytest.mark.parametrize(
    ("content", "encoding", "delimiter"),
    [
        (f"id,text\n1,{TEXT}", "utf-8", ","),
        (f'"id","text"\r\n"1","{TEXT}"\r\n', "utf-8-sig", ","),
        (f"id;text\r1;{TEXT}\r", "gb18030", ";"),
        (f"id\ttext\n1\t{TEXT}\n", "utf-16", "\t"),
        (f"sep=;\nid;text\n1;{TEXT};\n", "utf-8", ";"),
        (f"评论汇总,\n\ntext,\nid,text\n1,{TEXT}\n", "utf-8", ","),
    ],
)
def test_csv_variants_give_the_same_result(run_command, content, encoding, delimiter):
    Path("in.CSV").write_bytes(content.encode(encoding))
    result = run_command("in.CSV", "--column", "text", "--encoding", encoding.removesuffix("-sig"))
    rows = list(csv.reader(io.StringIO(result.stdout), delimiter=delimiter))
    assert rows == [["id", "text", "text_words"], ["1", TEXT, TAGGED_TEXT]]


def test_csv_cells_keep_their_line_ends_and_any_length(process_table):
    rows = [["note", "text"], ["a\r\nb\rc\x00" + "x" * 200_000, "你好。\r\n我们去北京"]]
    [record] = process_table(write_table("in.csv", rows), "--task", "entities")
    assert list(record.values()) == [*rows[1], "北京/LOC/8-10"]
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfnote,")


def test_a_tsv_file_without_header_and_quoting(run_command):
    Path("in.tsv").write_text(f'"a\t{TEXT}\n', encoding="utf-8")
    result = run_command("in.tsv", "--no-header", "--no-quotes", "--column", 2)
    assert result.stdout == f'"a\t{TEXT}\t{TAGGED_TEXT}\r\n'


@pytest.mark.parametrize("prefix", "=+-@")
def test_a_csv_result_is_never_a_formula(process_table, prefix):
    [record] = process_table(write_table("in.csv", [["text"], [f"{prefix}SUM(A1)"]]))
    assert record["text_words"].startswith("'" + prefix)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("in.csv", "id,text\n1,好\n2,好,走吧\n".encode(), [], "in.csv, row 3: expected 2 cells, found 3"),
        ("in.csv", "id,text\n1,记者\n王建华\n".encode(), ["--task", "redact"], "row 3: expected 2 cells, found 1"),
        ("in.csv", 'id,text\n1,"好\n2,走吧\n'.encode(), [], "in.csv, line 2: malformed quoted cell"),
        ("in.csv", b"id,text\n" + b"1,a\n" * 3000 + "2,北京\n".encode("gbk"), [], "line 3002: not valid utf-8"),
        ("in.csv", b"id,text\n", ["--encoding", "utf-16"], "in.csv, line 1: not valid utf-16"),
        ("in.csv", b"text,text\n", [], "has 2 columns named 'text'"),
        ("in.csv", b"", [], "It has no columns"),
        ("in.jsonl", b'{"text": "a"}\n\n{"text"\n', [], "in.jsonl, line 3: expected one JSON object"),
        ("in.jsonl", b'[{"text": "a"}]\n', [], "line 1: expected one JSON object on each line, not list"),
        ("in.jsonl", b'{"text": ["a"]}\n', [], "line 1: 'text' must be a string or a number"),
        ("in.parquet", b"id,text\n", [], "in.parquet is not a readable Parquet file"),
        ("in.xlsx", b"id,text\n", [], "in.xlsx is not a readable Excel workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_tables_are_refused(run_command, name, content, options, message):
    Path(name).write_bytes(content)
    run_command(name, "--column", "text", *options).assert_error(message)


def test_jsonl_keeps_other_values_and_allows_a_missing_key(process_table):
    records = [{"id": 2**70, "meta": {"a": ["\ud83d", "\u2028"]}}, {"text": 12345}]
    Path("in.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    expected = [records[0] | {"text_words": None}, records[1] | {"text_words": ["12345"]}]
    assert process_table("in.jsonl", "--segonly") == expected


def test_parquet_keeps_column_types_across_row_groups(process_table, monkeypatch):
    monkeypatch.setattr("hf_lac.cli.formats.parquet._ROW_GROUP_BYTES", 1)
    text_array = pa.array([TEXT] * 600).dictionary_encode()
    table = pa.table(
        {"price": [Decimal("1.10")] * 600, "time": pa.array(range(600), pa.timestamp("ns")), "text": text_array}
    )
    pq.write_table(table, "in.parquet")
    process_table("in.parquet")
    assert pq.read_table("out.parquet", columns=table.column_names).to_pydict() == table.to_pydict()
    assert list(pq.read_schema("out.parquet"))[:3] == list(table.schema)


def test_pandas_reads_a_redacted_integer_column(process_table):
    pd.DataFrame({"text": pd.array([13812345678], "Int64")}).to_parquet("in.parquet")
    process_table("in.parquet", "--task", "redact")
    assert list(pd.read_parquet("out.parquet")["text"]) == ["[PHONE_1]"]


def test_xlsx_column_numbers_count_from_column_a(run_command):
    path = write_workbook("in.xlsx", {"Sheet": [[None, TEXT, "好"]]})
    run_command(path, "--no-header", "--column", 2, "-o", "out.xlsx")
    assert list(openpyxl.load_workbook("out.xlsx").active.values) == [(None, TEXT, "好", TAGGED_TEXT)]


def test_xlsx_keeps_values_and_writes_text_as_text(process_table):
    values = [1.5, True, datetime.datetime(2024, 3, 15, 22, 40), datetime.time(8, 30), "007", "#N/A", "<r>x</r>"]
    workbook = openpyxl.Workbook()
    for row in [["评论汇总"], [], [*"abcdefg", "text"], [*values, "=1+1"]]:
        workbook.active.append(row)
    workbook.active["H4"].data_type = "s"
    workbook.save("in.xlsx")
    [record] = process_table("in.xlsx", "--segonly")
    assert list(record.values())[:-1] == [*values, "=1+1"]
    assert [cell.data_type for cell in openpyxl.load_workbook("out.xlsx").active[2][-2:]] == ["s", "s"]


def test_xlsx_sheet_is_selected_by_column_or_name(process_table, run_command):
    sheets = {"说明": [["导出的评论"]], "一月": [["text"], [TEXT]]}
    assert process_table(write_workbook("in.xlsx", sheets)) == [{"text": TEXT, "text_words": TAGGED_TEXT}]
    write_workbook("in.xlsx", sheets | {"二月": [["text"], ["我们"]]})
    run_command("in.xlsx", "--column", "text").assert_error("pass --sheet NAME. Sheets: '一月', '二月'")
    run_command("in.xlsx").assert_error("pass --column NAME")
    run_command("in.xlsx", "--sheet", "三月").assert_error("has no sheet '三月'")
    assert process_table("in.xlsx", "--sheet", "二月") == [{"text": "我们", "text_words": "我们/r"}]


def test_xlsx_refuses_a_result_that_excel_would_truncate(run_command):
    path = write_table("in.xlsx", [["text"], ["我们去北京。" * 3000]])
    run_command(path, "--column", "text", "-o", "out.xlsx").assert_error("cell B2 exceeds Excel's limit of 32,767")
    assert list(Path().iterdir()) == [path]

"""Other processes and interpreters. `scripts/test` prepares the interpreters, and with `--heavy` runs Spark."""

import json
import os
import shutil
import subprocess
import sys

import pyarrow.parquet
import pytest
from samples import ROOT, SENTENCES, run_python

EXAMPLES = ROOT / "docs/examples"


@pytest.fixture
def parquet_directory(tmp_path):
    (tmp_path / "texts").mkdir()
    for index, texts in enumerate([SENTENCES[:9], [*SENTENCES[9:], "", None]]):
        pyarrow.parquet.write_table(pyarrow.table({"text": texts}), tmp_path / f"texts/{index}.parquet")
    return tmp_path / "texts"


def assert_rows_match_lac(lac, path):
    rows = pyarrow.parquet.read_table(path).to_pylist()
    assert len(rows) == len(SENTENCES) + 2
    assert [[row["words"], row["tags"]] for row in rows] == lac.run(row["text"] or "" for row in rows)


def test_datasets_map_on_two_processes(lac, parquet_directory, tmp_path):
    run_python(EXAMPLES / "datasets_map.py", parquet_directory, tmp_path / "out.parquet")
    assert_rows_match_lac(lac, tmp_path / "out.parquet")


def test_the_wheel_is_small_and_complete(tmp_path):
    run_python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 20_000_000
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    assert list_package_files(tmp_path / "site") == list_package_files(ROOT)


def list_package_files(directory):
    paths = directory.glob("hf_lac/**/*.*")
    return {path.relative_to(directory) for path in paths if "__pycache__" not in path.parts}


def test_the_handler_runs_on_python_3_11_with_only_its_directory(exported, lac, tmp_path):
    """Inference Endpoints use that version. The environment has only the export's requirements.txt."""
    interpreter = ROOT / ".venv/endpoint/bin/python"
    if not interpreter.exists():
        pytest.skip("scripts/test creates the Python 3.11 environment")
    program = """
import json, pathlib, sys
assert sys.version_info[:2] == (3, 11)
for path in pathlib.Path().rglob("*.py"):
    compile(path.read_bytes(), path, "exec")
import handler
assert "runtime" in sys.modules["hf_lac"].__file__
print(json.dumps(handler.EndpointHandler(".")({"inputs": "我们去北京"})))
"""
    directory = shutil.copytree(exported, tmp_path / "export")  # the process writes caches there
    groups = json.loads(subprocess.check_output([interpreter, "-E", "-X", "utf8", "-c", program], cwd=directory))
    expected = [
        word.as_entity_group() | {"score": pytest.approx(word.score, abs=1e-3)} for word in lac.analyze("我们去北京")
    ]
    assert groups == expected


@pytest.mark.heavy
def test_spark(lac, parquet_directory, tmp_path):
    (tmp_path / "words.txt").write_text("窗台上/SPOT", encoding="utf-8")
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    arguments = [parquet_directory, tmp_path / "out", tmp_path / "words.txt"]
    run_python(EXAMPLES / "spark_job.py", *arguments, env=environment, cwd=tmp_path)
    lac.load_customization(tmp_path / "words.txt")
    assert_rows_match_lac(lac, tmp_path / "out")

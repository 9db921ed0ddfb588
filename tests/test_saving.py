"""Saving and exporting never overwrite or delete a file of the user's."""

import json
import resource
import shutil
from contextlib import contextmanager

import pytest
from samples import ROOT

from hf_lac.core.model_directory import BUNDLED_MODEL_DIRECTORY
from hf_lac.hub.export import export_model
from hf_lac.model.generated_files import MANIFEST_FILE, list_files
from hf_lac.model.saving import save_model, validate_output_directory

CARD_DIRECTORY, SAMPLE_MODEL = ROOT / "model_card", ROOT / "tests/data/format_1"


def read_files(directory):
    return {name: (directory / name).read_bytes() for name in list_files(directory)}


def write_files(directory, contents):
    for name, text in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


@contextmanager
def assert_refused_without_changes(directory, message, error_type=FileExistsError):
    before = read_files(directory)
    with pytest.raises(error_type, match=message):
        yield
    assert read_files(directory) == before


@contextmanager
def limit_file_size(byte_count):
    """Make larger writes fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def export_directory(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "export")


@pytest.mark.parametrize(
    "contents", [{"README.md": "mine"}, {"config.json": '{"model_type": "bert"}'}, {"config.json": "[]", "tags.py": ""}]
)
def test_another_projects_directory_is_refused(random_model, tmp_path, contents):
    write_files(tmp_path, contents)
    with assert_refused_without_changes(tmp_path, "holds no hf-lac model"):
        save_model(*random_model(), tmp_path)
    with assert_refused_without_changes(tmp_path, "holds no hf-lac model"):
        export_model(None, tmp_path, CARD_DIRECTORY)


def test_validation_creates_nothing(tmp_path):
    write_files(tmp_path, {".gitattributes": ""})
    for directory in (tmp_path, tmp_path / "new/model"):
        validate_output_directory(directory)
    assert [path.name for path in tmp_path.iterdir()] == [".gitattributes"]
    with pytest.raises(FileExistsError, match="gitattributes is a file"):
        validate_output_directory(tmp_path / ".gitattributes/model")
    with pytest.raises(FileExistsError, match="holds the bundled model"):
        validate_output_directory(BUNDLED_MODEL_DIRECTORY)


def test_the_stock_save_keeps_a_users_module(random_model, tmp_path):
    write_files(tmp_path, {"tags.py": "mine"})
    with assert_refused_without_changes(tmp_path, r"tags\.py"):
        random_model()[0].save_pretrained(tmp_path)


def test_edited_code_is_refused_before_training(export_directory):
    write_files(export_directory, {"tags.py": "mine"})
    with assert_refused_without_changes(export_directory, r"refusing to overwrite tags\.py"):
        validate_output_directory(export_directory)


def test_saving_into_an_export_deletes_only_generated_files(random_model, export_directory):
    user_files = {"notes.txt": "a", "train.py": "b", "handler.py": "edited", "runtime/notes.txt": "c"}
    write_files(export_directory, user_files)
    (export_directory / "model.safetensors").chmod(0o600)
    written_names = {path.name for path in save_model(*random_model(), export_directory)}
    assert set(list_files(export_directory)) == written_names | user_files.keys()
    assert {name: (export_directory / name).read_text() for name in user_files} == user_files
    assert not (export_directory / "runtime/hf_lac").exists()
    assert (export_directory / "model.safetensors").stat().st_mode & 0o777 == 0o600


def test_saving_into_an_export_without_a_manifest(random_model, tmp_path):
    shutil.copytree(SAMPLE_MODEL, tmp_path, dirs_exist_ok=True)
    obsolete_files = {
        "modeling_lac.py": "from .analysis import analyse",
        "analysis.py": "from .rules import rules_of",
        "rules.py": "",
        "runtime/hf_lac/rules.py": "",
        "README.md": "It is a Bi-GRU-CRF, made with hf-lac after the method behind Baidu's LAC",
        "model.onnx": "id_of_point I-xc",
    }
    write_files(tmp_path, obsolete_files | {"train.py": "mine", "requirements.txt": "mine"})
    written_names = {path.name for path in save_model(*random_model(), tmp_path)}
    assert set(list_files(tmp_path)) - written_names == {"train.py", "requirements.txt"}


def test_a_manifest_reaches_nothing_outside_its_directory(random_model, export_directory, tmp_path):
    shutil.copy(export_directory / "LICENSE", tmp_path)
    digests = json.loads((export_directory / MANIFEST_FILE).read_bytes())
    write_files(export_directory, {MANIFEST_FILE: json.dumps(digests | {"../LICENSE": digests["LICENSE"]})})
    save_model(*random_model(), export_directory)
    assert (tmp_path / "LICENSE").exists()


def test_an_export_never_replaces_trained_weights(random_model, tmp_path):
    save_model(*random_model(), tmp_path)
    weights = (tmp_path / "model.safetensors").read_bytes()
    for model_path in (None, SAMPLE_MODEL):
        with assert_refused_without_changes(tmp_path, "holds another model"):
            export_model(model_path, tmp_path, CARD_DIRECTORY)
    export_model(tmp_path, tmp_path, CARD_DIRECTORY)
    assert (tmp_path / "model.safetensors").read_bytes() == weights
    with assert_refused_without_changes(tmp_path, "holds another model"):
        export_model(None, tmp_path, CARD_DIRECTORY)


def test_a_second_export_keeps_an_edited_card(export_directory, caplog):
    write_files(export_directory, {"README.md": "mine"})
    export_model(SAMPLE_MODEL, export_directory, CARD_DIRECTORY)
    assert (export_directory / "model.safetensors").read_bytes() == (SAMPLE_MODEL / "model.safetensors").read_bytes()
    assert (export_directory / "README.md").read_text() == "mine"
    assert "Kept your own README.md" in caplog.text


@pytest.mark.parametrize("max_file_size", [5_000, 100_000], ids=["code", "weights"])
def test_a_full_disk_leaves_no_partial_file(random_model, export_directory, max_file_size):
    model, tokenizer = random_model(bigram_buckets=10_000)
    for directory in (export_directory, export_directory / "new/model"):
        with assert_refused_without_changes(export_directory, "too large", OSError), limit_file_size(max_file_size):
            save_model(model, tokenizer, directory)
    assert not (export_directory / "new").exists()

"""Publishing to a mock Hub, and loading from it by id."""

import hashlib
import json
import os
import shutil
import threading

import huggingface_hub
import pytest
from mock_hub import TOKEN, USER, MockHub, Repo
from samples import ROOT, run_python

from hf_lac import LAC
from hf_lac.hub import checks, publish, repository
from hf_lac.hub.publish import publish_model
from hf_lac.hub.repository import PublishError
from hf_lac.model.generated_files import MANIFEST_FILE

REPO_ID, CARD_DIRECTORY, SAMPLE_MODEL = f"{USER}/lac", ROOT / "model_card", ROOT / "tests/data/format_1"


@pytest.fixture
def hub(monkeypatch):
    with MockHub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.delenv("HF_HUB_DISABLE_XET", raising=False)
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", server.url)
        file_url = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", file_url)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_XET", True)  # so both routes get tested
        monkeypatch.setattr(repository, "RETRY_DELAYS", (0, 0))
        yield server
        server.shutdown()


@pytest.fixture
def publish_sample(hub, monkeypatch):
    """Publish without the check, which takes seconds and has its own tests."""
    for name in ("check_model", "check_space"):
        monkeypatch.setattr(publish, name, lambda *_: None)
    return lambda **options: publish_model("lac", SAMPLE_MODEL, CARD_DIRECTORY, **options)


def test_publish_then_load_by_id(hub, tmp_path):
    model_directory = shutil.copytree(SAMPLE_MODEL, tmp_path / "model")
    (model_directory / "private-notes.txt").write_text("not for the Hub")
    program = """
import os, runpy, sys
sys.path.insert(0, os.path.dirname(sys.argv.pop(1)))
runpy.run_module("publish", run_name="__main__")
from hf_lac import LAC
from transformers import pipeline
text = "我们明天去成都看熊猫。"
print(*LAC(model_path=sys.argv[1]).run(text)[1])
print(*[word["entity_group"] for word in pipeline("ner", sys.argv[1], trust_remote_code=True)(text)])
"""
    url, *lines = run_python(
        "-c", program, ROOT / "scripts/publish.py", REPO_ID, "--model", model_directory
    ).splitlines()
    assert "/commit/" in url
    assert lines == ["r TIME v LOC v n w"] * 2
    repo = hub.repos[REPO_ID]
    assert (repo.private, repo.commit_count, hub.used_routes) == (True, 1, {"xet"})
    assert repo.files["model.safetensors"] == (SAMPLE_MODEL / "model.safetensors").read_bytes()
    assert {"README.md", "LICENSE", "handler.py", "modeling_lac.py"} <= repo.files.keys()
    assert not [path for path in repo.files if "notes" in path or "__pycache__" in path]
    assert not [path for path, content in repo.files.items() if os.fsencode(tmp_path) in content]


def test_publishing_again_deletes_only_obsolete_generated_files(hub, publish_sample):
    publish_sample(public=True)
    repo = hub.repos[REPO_ID]
    obsolete_files = {"model.onnx": b"a graph of earlier weights", "runtime/hf_lac/rules.py": b"pass"}
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in obsolete_files.items()}
    user_files = {"NOTES.md": b"notes", "README.md": b"an edited card", "train.py": b"pass"}
    manifest = json.dumps(json.loads(repo.files[MANIFEST_FILE]) | digests).encode()
    repo.files |= obsolete_files | user_files | {MANIFEST_FILE: manifest}
    publish_sample(public=True)
    assert (repo.private, repo.commit_count, hub.used_routes) == (False, 2, {"lfs"})
    assert repo.files.keys().isdisjoint(obsolete_files)
    assert user_files.items() <= repo.files.items()


@pytest.mark.parametrize("private", [True, False])
def test_the_visibility_of_a_repository_never_changes(hub, publish_sample, private):
    hub.repos[REPO_ID] = repo = Repo(private, {".gitattributes": b""})
    with pytest.raises(PublishError, match="--public"):
        publish_sample(public=private)
    assert (repo.private, repo.commit_count) == (private, 0)
    publish_sample(public=not private)
    assert (repo.private, repo.commit_count) == (private, 1)


@pytest.mark.parametrize("space", [False, True])
@pytest.mark.parametrize("files", [{"data.csv": b""}, {"config.json": b'{"model_type": "bert"}'}])
def test_an_unrelated_repository_is_refused(hub, publish_sample, files, space):
    hub.repos[REPO_ID] = Repo(True, dict(files))
    with pytest.raises(PublishError, match="holds no hf-lac model"):
        publish_sample(space=space)
    assert hub.repos[REPO_ID] == Repo(True, files)


def test_the_default_model_never_replaces_another(hub):
    hub.repos[REPO_ID] = Repo(True, {path.name: path.read_bytes() for path in SAMPLE_MODEL.iterdir()})
    with pytest.raises(PublishError, match="--model"):
        publish_model(REPO_ID, None, CARD_DIRECTORY)
    assert hub.repos[REPO_ID].commit_count == 0


def test_a_concurrent_commit_is_not_overwritten(hub, publish_sample, monkeypatch):
    hub.repos[REPO_ID] = repo = Repo(private=True)
    monkeypatch.setattr(publish, "check_model", lambda *_: setattr(repo, "commit_count", 1))
    with pytest.raises(PublishError, match="A commit has happened since"):
        publish_sample()
    assert not repo.files


@pytest.mark.parametrize(
    ("token", "message"), [("", "no Hugging Face token"), ("hf_wrong", "did not accept the token")]
)
def test_a_valid_token_is_required(hub, publish_sample, monkeypatch, token, message):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(PublishError, match=message):
        publish_sample()
    assert not hub.repos


def test_transient_errors_are_retried(hub, publish_sample):
    hub.failures = {"whoami": [503], "repos/create": [503], "/commit/": [503, 503], "settings": [503]}
    publish_sample(public=True)
    assert not any(hub.failures.values())
    assert (hub.repos[REPO_ID].private, hub.repos[REPO_ID].commit_count) == (False, 1)


def test_a_network_error_is_reported_as_one(hub, publish_sample):
    hub.failures = {"whoami": [None] * 3}
    with pytest.raises(PublishError, match="network error"):
        publish_sample()


@pytest.mark.parametrize(("statuses", "message"), [([403], "Injected failure"), ([503] * 3, "unavailable")])
def test_a_failed_upload_leaves_no_repository(hub, publish_sample, statuses, message):
    hub.failures = {"/commit/": list(statuses)}
    with pytest.raises(PublishError, match=f"(?s)upload failed.*{message}"):
        publish_sample(public=True)
    assert not hub.repos


def test_the_mock_refuses_a_widget_output_outside_the_schema(hub):
    hub.repos[REPO_ID] = Repo(private=True)
    card = b"---\nwidget:\n- text: a\n  output:\n  - {entity_group: n, score: 1}\n---\n"
    with pytest.raises(ValueError, match=r"widget\[0\]\.output"):
        huggingface_hub.HfApi().upload_file(path_or_fileobj=card, path_in_repo="README.md", repo_id=REPO_ID)


def test_a_failed_check_publishes_nothing(hub, monkeypatch):
    def export_faulty_space(model_path, directory, card_directory):
        export_space(model_path, directory, card_directory)
        (directory / "hf_lac/__init__.py").write_text("class LAC:\n    analyze = lambda _, texts: [[]] * len(texts)")

    export_space = publish.export_space
    monkeypatch.setattr(publish, "export_space", export_faulty_space)
    with pytest.raises(checks.CheckError, match="the export gives"):
        publish_model(REPO_ID, SAMPLE_MODEL, CARD_DIRECTORY, space=True)
    assert not hub.repos


def test_a_space_replaces_one_without_a_manifest(hub, publish_sample):
    old_files = {f"hf_lac/pretrained/{path.name}": path.read_bytes() for path in SAMPLE_MODEL.iterdir()}
    hub.repos[REPO_ID] = Repo(True, old_files | {"hf_lac/rules.py": b"pass", "app.py": b"pass", "notes.py": b"pass"})
    publish_sample(space=True)
    files = hub.repos[REPO_ID].files
    assert {"notes.py", "requirements.txt", "LICENSE", "hf_lac/pretrained/model.safetensors"} <= files.keys()
    assert all(files[path.name] == path.read_bytes() for path in CARD_DIRECTORY.glob("app*.*"))
    assert huggingface_hub.SpaceCard(files["README.md"].decode()).data.sdk == "gradio"
    assert not [path for path in files if "__pycache__" in path or path == "hf_lac/rules.py"]


def test_a_revision_is_requested(hub, publish_sample):
    publish_sample()
    assert LAC(REPO_ID, revision=hub.repos[REPO_ID].sha).model_directory.name == hub.repos[REPO_ID].sha
    with pytest.raises(FileNotFoundError, match=r"(?s)Hub download failed.*Revision"):
        LAC(REPO_ID, revision="absent")


def test_an_unknown_id_is_named(hub):
    with pytest.raises(FileNotFoundError, match="tester/absent"):
        LAC("tester/absent")

import os
import socket
import tempfile

# Before the libraries read them: no test may touch the user's caches, token or the real Hub.
_HOME = tempfile.TemporaryDirectory()
_REFUSING_SOCKET = socket.socket()  # bound, but never listening
_REFUSING_SOCKET.bind(("127.0.0.1", 0))
os.environ |= {"HF_HOME": _HOME.name, "HF_ENDPOINT": f"http://127.0.0.1:{_REFUSING_SOCKET.getsockname()[1]}"}
os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1", "PYTHONUTF8": "1"}
for name in ("HF_TOKEN", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "HF_MODULES_CACHE", "HF_HUB_ETAG_TIMEOUT"):
    os.environ.pop(name, None)

import pytest  # noqa: E402
import torch  # noqa: E402
from samples import ROOT, SENTENCES, TAGGED  # noqa: E402

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # before transformers imports Triton

from hf_lac import LAC  # noqa: E402
from hf_lac.core.tags import TAGS, build_id2label  # noqa: E402
from hf_lac.hub.export import export_model  # noqa: E402
from hf_lac.model.configuration_lac import LacConfig  # noqa: E402
from hf_lac.model.modeling_lac import LacModel  # noqa: E402
from hf_lac.model.tokenization_lac import LacTokenizer  # noqa: E402
from hf_lac.training.models import load_model  # noqa: E402


@pytest.fixture
def lac():
    return LAC()


@pytest.fixture(scope="session")
def bundled():
    """The torch model and its tokenizer."""
    return load_model(None)


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("exported")
    export_model(None, output_directory, ROOT / "model_card")
    return output_directory


@pytest.fixture
def random_model():
    def build_model(added_tags=0, **sizes):
        torch.manual_seed(0)
        tokenizer = LacTokenizer.from_characters(sorted(set("".join(SENTENCES))))
        tags = (*TAGS, *(f"X{index}" for index in range(added_tags)))
        sizes = {"embedding_size": 16, "hidden_size": 12} | sizes
        config = LacConfig(
            vocab_size=len(tokenizer), embedding_rows=len(tokenizer), id2label=build_id2label(tags), **sizes
        )
        model = LacModel(config).eval()
        with torch.no_grad():
            model.encoder.embedding.weight.mul_(20)
            model.head.weight.mul_(20)
            model.head.transitions.normal_()
            for layer in model.encoder.layers:
                layer.bias.normal_(std=0.3)
            if config.bigram_buckets:
                model.encoder.bigram_embedding.weight.random_(-127, 128)
            if config.auxiliary_heads:
                model.fine_head.weight.mul_(20)
                model.importance_head.weight.mul_(20)
        return model, tokenizer

    return build_model


@pytest.fixture
def tagged_file(tmp_path):
    path = tmp_path / "tagged.txt"
    path.write_text("\n".join(TAGGED) + "\n", encoding="utf-8")
    return path

import ast
import sys
from importlib.util import resolve_name

import pytest
from samples import ROOT, run_python

import hf_lac

PACKAGE = ROOT / "hf_lac"
# A component imports only from earlier layers.
LAYERS = [
    {"core"},
    {"analysis"},
    {"engine", "model"},
    {"corpora"},
    {"evaluation"},
    {"training"},
    {"analyzer"},
    {"cli", "spacy_tokenizer"},
    {"jieba"},
    {"distillation"},
    {"hub"},
]
LAYER_BY_COMPONENT = {component: index for index, layer in enumerate(LAYERS) for component in layer}
COMPONENT_BY_ROOT_NAME = {"LAC": "analyzer", "InputError": "core", "Word": "core", "__version__": "core"}


def find_imported_components(path):
    """Include the imports inside functions."""
    package = ".".join(path.parent.relative_to(ROOT).parts)
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    root_names = {name.split(".")[1] for name in names if name.startswith("hf_lac.")}
    return {COMPONENT_BY_ROOT_NAME.get(name, name) for name in root_names}


def test_components_import_only_earlier_layers():
    violations = []
    for path in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}):
        component = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert component in LAYER_BY_COMPONENT, f"add {component} to LAYERS"
        violations += [
            f"{path.relative_to(ROOT)} imports {imported}"
            for imported in find_imported_components(path) - {component}
            if LAYER_BY_COMPONENT[imported] >= LAYER_BY_COMPONENT[component]
        ]
    assert not violations


def test_package_root_has_at_most_eight_modules():
    assert len(list(PACKAGE.glob("*.py"))) <= 8


def test_package_import_loads_no_heavy_library():
    program = "import sys, hf_lac; print(hf_lac.__version__, *{'numba', 'torch', 'transformers'} & sys.modules.keys())"
    assert run_python("-c", program).split() == [hf_lac.__version__]


def test_lazy_attribute_behaves_like_an_ordinary_one():
    assert hf_lac.LAC is sys.modules["hf_lac.analyzer"].LAC
    assert set(hf_lac.__all__) <= set(dir(hf_lac))
    with pytest.raises(AttributeError, match="'Lac'"):
        hf_lac.Lac  # noqa: B018

import doctest
import json
import re

import pytest
from samples import ROOT

from hf_lac.hub.card import comparison_table

PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def build_anchor(heading):
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


@pytest.mark.parametrize("page", [path for path, text in PAGES.items() if ">>>" in text], ids=lambda path: path.name)
def test_doctests_pass(page):
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed


def test_link_targets_exist():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = (page.parent / target).resolve() if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [build_anchor(heading) for heading in headings], f"{page.name}: #{anchor}"


def test_accuracy_table_matches_recorded_results():
    results = json.loads((ROOT / "model_card/results.json").read_bytes())["results"]
    assert comparison_table(results, ROOT / "model_card") in PAGES[ROOT / "docs/accuracy.md"]

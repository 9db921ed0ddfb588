"""The demo's HTML views, and the page in Chromium."""

import csv
import io
import re
import runpy
import shutil
import socket
import subprocess
import sys
import time
from base64 import b64decode
from pathlib import Path

import pytest
from samples import ROOT, find_free_port

from hf_lac import LAC
from hf_lac.analysis.redaction import REDACTION_TYPES
from hf_lac.core.tags import TAGS
from hf_lac.model.saving import save_model

views = runpy.run_path(str(ROOT / "model_card/app_views.py"))
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def test_every_tag_and_redaction_type_has_a_label():
    assert views["_MEANING_BY_TAG"].keys() == set(TAGS)
    assert views["_MEANING_BY_TAG"]["m"] == "数量词 · numeral, with its measure word"
    assert tuple(views["REDACTION_LABELS"]) == REDACTION_TYPES


def test_a_downloaded_word_is_never_a_formula(lac):
    lac.add_word("=SUM(A1)")
    content = b64decode(re.search(r'base64,(.*?)"', views["render_words"](lac, "=SUM(A1)"))[1])
    assert [row["text"] for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig")))] == ["'=SUM(A1)"]


def test_fine_words_and_importance_match_the_library(random_model, tmp_path):
    save_model(*random_model(bigram_buckets=1000, auxiliary_heads=True), tmp_path)
    lac, text = LAC(tmp_path), "我们明天去北京大学"
    fine_words = re.findall(r'"text">(.*?)<', views["render_fine_words"](lac, text))
    assert fine_words == LAC(tmp_path, "fine").run(text)
    ranks = re.findall(r"<small>(\d)", views["render_importance"](lac, text))
    assert (list(map(int, ranks)), lac.mode) == (LAC(tmp_path, "rank").run(text)[2], "lac")


@pytest.fixture
def demo_url(tmp_path):
    port = find_free_port()
    with subprocess.Popen([sys.executable, ROOT / "model_card/app.py", "--port", str(port)], cwd=tmp_path) as app:
        while app.poll() is None:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
        app.kill()


@pytest.fixture
def page(demo_url):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1100, "height": 860})
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(demo_url), lambda route: route.abort())
        page.goto(demo_url)
        yield page


@pytest.mark.heavy
def test_the_page_in_chromium(page, lac, tmp_path):
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)

    def submit_text(text, dictionary=""):
        page.fill("#text textarea", text)
        page.fill("#dictionary textarea", dictionary)
        page.click("#analyse")

    def open_tab(title):
        page.get_by_role("tab", name=title).click()

    def download_result(element_id):
        with page.expect_download() as download:
            page.click(f"#{element_id} a.download")
        return Path(download.value.path()).read_text(encoding="utf-8-sig")

    # The first example is shown without a click, with its two paragraphs and a legend.
    expect(page.locator("#words .word.entity", has_text="王小明")).to_contain_text("PER")
    expect(page.locator("#words .line")).to_have_count(2)
    expect(page.locator("#words .legend")).to_contain_text("作品名 · title of a work")
    page.screenshot(path=tmp_path / "demo.png", animations="disabled")
    text = page.input_value("#text textarea")
    assert "".join(row["text"] for row in csv.DictReader(io.StringIO(download_result("words")))) == text

    for title, selector, expected in [
        ("Entities", "#entities td:first-child", [entity.text for entity in lac.entities(text)]),
        ("Keywords", "#keywords td:first-child", [phrase for phrase, _ in lac.keywords(text, 10)]),
        ("Search", "#search .text", lac.search_terms(text)),
    ]:
        open_tab(title)
        expect(page.locator(selector)).to_have_text(expected)

    page.get_by_text("Court record").click()
    open_tab("Redact")
    expect(page.locator("#redaction")).to_contain_text("[PHONE_1]")
    text = page.input_value("#text textarea")
    assert download_result("redaction") == lac.redact(text)
    page.get_by_label("Phones").uncheck()
    expect(page.locator("#redaction")).to_contain_text("13812345678")

    open_tab("Words · 分词")
    submit_text("我用machine learning研究杨枝甘露", "杨枝甘露／甜品，machine learning\n云计算 5 n")
    expect(page.locator("#words .word.entity", has_text="杨枝甘露")).to_contain_text("甜品")
    expect(page.locator("#dictionary-status")).to_contain_text("2 / 3. 未找到 · Not found: 云计算 5 n")

    # Markup and template syntax stay text, and the previous dictionary is gone.
    markup = "<b>杨枝甘露</b><img src=x>{{value}}${1+1}`@children"
    submit_text(markup, "<b>/<i>\n{{value}}\n${1+1}\n@children")
    expect(page.locator("#words small").first).to_have_text("<i>")
    assert "".join(page.locator("#words .text").all_text_contents()) == markup.replace(" ", "")
    assert page.locator("#words :is(b, i, img)").count() == 0
    assert "甜品" not in page.inner_text("#words")

    submit_text("好" * 20_001)
    expect(page.get_by_text("the limit is 20,000")).to_be_visible()

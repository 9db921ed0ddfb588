"""A web page for trying hf-lac: python model_card/app.py"""

import argparse
import re
from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path

import gradio as gr
from app_views import (
    REDACTION_LABELS,
    render_dictionary_status,
    render_entities,
    render_fine_words,
    render_importance,
    render_keywords,
    render_redaction,
    render_search_terms,
    render_words,
)

from hf_lac import LAC, InputError
from hf_lac.core.model_directory import read_config

type View = Callable[[LAC, str], str]

MAX_CHARACTERS = 20_000
EXAMPLES = {
    "News · 新闻": [
        "王小明去年从浙江大学毕业，现在在深圳研究新能源汽车的动力电池。\n他说，动力电池的成本三年下降了40%。业余时间，他爱读《红楼梦》。",
        "",
    ],
    "Court record · 文书": [
        "原告王建华，住杭州市西湖区文三路88号，电话13812345678。\n被告李娜于2024年3月15日向王建华借款五万元，至今未还。",
        "",
    ],
    "Traditional · 繁體": ["臺北市政府今天宣布，捷運票價將調漲3.5%。", ""],
    "Own words · 自定义词": ["我点了一份杨枝甘露和两杯生椰拿铁，味道绝绝子！", "杨枝甘露/甜品\n生椰拿铁/饮品\n绝绝子"],
}
INTRODUCTION = """# hf-lac
粘贴一段中文，即可得到分词、词性、实体、关键词和检索词，或隐去其中的个人信息。<br>
Paste Chinese text to get its words, entities, keywords and search terms, or to remove personal details from it."""
DICTIONARY_HELP = """每行一个词（或用逗号分隔），这些词不会被切开。写成 `词/标签` 可加上自己的标签。
One word on each line, or separated by commas. These words stay whole. Write `word/label` to add your own label."""
# The title, the explanation and the view of each result tab. Redaction has its own input, and is not listed.
TABS = {
    "words": (
        "Words · 分词",
        "每个词下方是词性；带边框的是实体，虚线表示把握较低。",
        "Each word has its tag below it. Entities have a border, which is dashed if the model is unsure.",
        render_words,
    ),
    "entities": (
        "Entities · 实体",
        "文中的人名、地名、机构名、时间和作品名。位置按字符计，从 0 开始。",
        "The persons, locations, organisations, times and titles in the text. Offsets count characters from 0.",
        render_entities,
    ),
    "keywords": (
        "Keywords · 关键词",
        "最能概括文本的短语，按权重排序。",
        "The phrases that best describe the text, in order of weight.",
        render_keywords,
    ),
    "search": (
        "Search · 检索",
        "用于全文索引的词项。它们相互重叠，因此搜“大学”也能找到“浙江大学”。",
        "Terms for a full-text index. They overlap, so that a query finds a part of a long name.",
        render_search_terms,
    ),
}
AUXILIARY_HEAD_TABS = {
    "fine": (
        "Fine · 细粒度",
        "更短的词：长名称和复合词被切成各个部分。",
        "Shorter words: long names and compounds are split into their parts.",
        render_fine_words,
    ),
    "importance": (
        "Importance · 重要度",
        "每个词对文意的重要程度，从 0（可省略）到 3（核心词）。",
        "How much each word contributes to the meaning, from 0 (redundant) to 3 (essential).",
        render_importance,
    ),
}
REDACTION_HELP = (
    "用占位符替换个人信息。模型会有遗漏，分享前请通读一遍。",
    "Placeholders replace personal details. The model misses some, so read the result before you share it.",
)


def split_entries(dictionary: str) -> list[str]:
    return [entry.strip() for entry in re.split(r"[\n,，、;；]", dictionary.replace("／", "/")) if entry.strip()]


def load_analyzer(default_lac: LAC, entries: list[str]) -> LAC:
    if not entries:
        return default_lac
    lac = LAC(default_lac.model_directory)  # a visitor's dictionary must not affect other visitors
    for entry in entries:
        try:
            lac.add_word(entry, sep="\n")  # a space is part of the word
        except InputError as error:
            raise gr.Error(escape(f"词典有误 · Invalid dictionary entry: {error}"), print_exception=False) from None
    return lac


def render_results(
    default_lac: LAC, views: list[View], text: str | None, dictionary: str | None, types: list[str]
) -> list[str]:
    """Return the HTML of the dictionary status, of each of `views`, and of the redaction tab."""
    text, dictionary = text or "", dictionary or ""
    if not text.strip():
        raise gr.Error("请先输入文本 · Enter some text first.", print_exception=False)
    if (length := max(len(text), len(dictionary))) > MAX_CHARACTERS:
        message = f"输入过长 · The input has {length:,} characters; the limit is {MAX_CHARACTERS:,}."
        raise gr.Error(message, print_exception=False)
    entries = split_entries(dictionary)
    lac = load_analyzer(default_lac, entries)
    return [
        render_dictionary_status(lac, text, entries),
        *(render_view(lac, text) for render_view in views),
        render_redaction(lac, text, types),
    ]


def add_explanation(chinese: str, english: str) -> None:
    gr.Markdown(f"{chinese}<br>{english}", elem_classes="explanation")


def build_page(model_path: str | None = None) -> gr.Blocks:
    lac = LAC(model_path)
    tabs = TABS | AUXILIARY_HEAD_TABS if read_config(lac.model_directory).get("auxiliary_heads") else TABS
    render = partial(render_results, lac, [view for *_, view in tabs.values()])
    first_text, _ = next(iter(EXAMPLES.values()))
    render(first_text, "", list(REDACTION_LABELS))  # compiles the engine, so that the first visitor does not wait
    with gr.Blocks(title="hf-lac · 中文分词与实体识别", analytics_enabled=False) as page:
        gr.Markdown(INTRODUCTION)
        with gr.Row(equal_height=True):
            text = gr.Textbox(first_text, label="Text · 文本", lines=5, max_lines=12, scale=3, elem_id="text")
            dictionary = gr.Textbox(
                label="Your words (optional) · 自定义词（可选）",
                info=DICTIONARY_HELP,
                placeholder="杨枝甘露/甜品\n绝绝子",
                lines=2,
                max_lines=8,
                scale=2,
                elem_id="dictionary",
            )
        with gr.Row(equal_height=True):
            examples = gr.Examples(
                list(EXAMPLES.values()),
                [text, dictionary],
                label="Examples · 示例",
                example_labels=list(EXAMPLES),
                cache_examples=False,
            )
            button = gr.Button("Analyse · 分析", variant="primary", scale=0, min_width=240, elem_id="analyse")
        outputs = [gr.HTML(elem_id="dictionary-status")]
        for name, (title, chinese, english, _) in tabs.items():
            with gr.Tab(title):
                add_explanation(chinese, english)
                outputs.append(gr.HTML(elem_id=name))
        with gr.Tab("Redact · 脱敏"):
            add_explanation(*REDACTION_HELP)
            choices = [(label, name) for name, label in REDACTION_LABELS.items()]
            types = gr.CheckboxGroup(choices, value=list(REDACTION_LABELS), container=False)
            outputs.append(gr.HTML(elem_id="redaction"))
        inputs = [text, dictionary, types]
        gr.on(
            [page.load, button.click, types.change],
            render,
            inputs,
            outputs,
            trigger_mode="always_last",
            api_name="analyse",
        )
        examples.load_input_event.then(render, inputs, outputs, api_visibility="private")
    return page


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a model directory or a Hub id; default: the bundled model")
    parser.add_argument("--port", type=int)
    arguments = parser.parse_args()
    # Gradio listens on 127.0.0.1 unless the host, such as a Space, sets GRADIO_SERVER_NAME.
    build_page(arguments.model).launch(
        server_port=arguments.port,
        css_paths=Path(__file__).with_name("app.css"),
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # no web fonts
        run_history=False,  # it would keep the texts that visitors came to redact
        footer_links=[],
    )

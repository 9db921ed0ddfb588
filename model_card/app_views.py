"""The HTML of the demo's results. All of a visitor's text passes through `escape`."""

import copy
import csv
import io
import re
import zlib
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from hf_lac import LAC, Word
from hf_lac.core.csv_cells import escape_formula
from hf_lac.core.tags import get_confident_tag, is_entity

type Rows = Sequence[Sequence[str | float]]

REDACTION_LABELS = {
    "PER": "Persons · 人名",
    "LOC": "Locations · 地名",
    "ORG": "Organisations · 机构名",
    "PHONE": "Phones · 电话",
    "ID_CARD": "ID cards · 身份证号",
    "BANK_CARD": "Bank cards · 银行卡号",
    "EMAIL": "E-mail · 邮箱",
    "HOUSE_NUMBER": "House numbers · 门牌号",
    "ACCOUNT": "Account names · 账号名",
}
_KEYWORD_COUNT = 10
_TAG_ROWS = Path(__file__).with_name("tags.md").read_text(encoding="utf-8").partition("\n")[2]
_MEANING_BY_TAG = {
    tag: f"{chinese} · {english}" for tag, english, chinese in re.findall(r"\| (\w+) \| (.+?) \| (.+?) ", _TAG_ROWS)
}
# By entity tag, or by the first letter of a part of speech.
_HUES = {"PER": 350, "LOC": 140, "ORG": 215, "TIME": 35, "nw": 285, "n": 200, "v": 15, "a": 110, "m": 55, "d": 260}
_NO_RESULTS = "<p>没有结果 · None found.</p>"


def render_words(lac: LAC, text: str) -> str:
    words = lac.analyze(text)
    chips = _render_lines((word.text, _render_tagged_word(word)) for word in words)
    tags = dict.fromkeys(word.tag for word in words if not word.text.isspace())
    legend = "".join(f"<li>{_render_badge(tag)} {_get_meaning(tag)}</li>" for tag in sorted(tags))
    download = _render_csv_link("words", Word._fields, _round_scores(words))
    return f'<div class="with-legend"><div>{chips}{download}</div><ul class="legend">{legend}</ul></div>'


def render_entities(lac: LAC, text: str) -> str:
    entities = lac.entities(text)
    rows = [
        [escape(word), f"{_render_badge(tag)} {_get_meaning(tag)}", f"{start}–{end}", f"{score:.0%}"]
        for word, tag, start, end, score in entities
    ]
    table = _render_table(["Entity · 实体", "Type · 类型", "Offsets · 位置", "Confidence · 置信度"], rows)
    return table + _render_csv_link("entities", Word._fields, _round_scores(entities))


def render_keywords(lac: LAC, text: str) -> str:
    keywords = [(phrase, round(weight, 4)) for phrase, weight in lac.keywords(text, _KEYWORD_COUNT)]
    rows = [[escape(phrase), f'<meter value="{weight}"></meter> {weight:.2f}'] for phrase, weight in keywords]
    table = _render_table(["Keyword · 关键词", "Weight · 权重"], rows)
    return table + _render_csv_link("keywords", ["text", "weight"], keywords)


def render_search_terms(lac: LAC, text: str) -> str:
    tokens = lac.search_tokens(text)
    chips = _render_lines((token.term, _render_chip(token.term)) for token in tokens) if tokens else _NO_RESULTS
    return chips + _render_csv_link("search_terms", ["term", "start", "end"], tokens)


def render_fine_words(lac: LAC, text: str) -> str:
    words = [word.text for word in lac.analyze(text, fine=True)]
    chips = _render_lines((word, _render_chip(word)) for word in words)
    return chips + _render_csv_link("fine_words", ["text"], [[word] for word in words])


def render_importance(lac: LAC, text: str) -> str:
    rank_lac = copy.copy(lac)  # other requests share `lac`
    rank_lac.mode = "rank"
    rows = list(zip(*rank_lac.run(text), strict=True))
    chips = _render_lines((word, _render_chip(word, str(rank), f'class="word rank-{rank}"')) for word, _, rank in rows)
    return chips + _render_csv_link("importance", ["text", "tag", "rank"], rows)


def render_redaction(lac: LAC, text: str, types: list[str]) -> str:
    if not types:
        return "<p>请至少选择一种类型 · Select at least one type.</p>"
    redacted_text = lac.redact(text, types=types)
    marked_text = re.sub(r"\[[A-Z_]+_\d+\]", r"<mark>\g<0></mark>", escape(redacted_text))
    return f'<div class="document">{marked_text}</div>' + _render_link("redacted.txt", redacted_text.encode())


def render_dictionary_status(lac: LAC, text: str, entries: list[str]) -> str:
    """List the dictionary entries that matched no word, which is how a visitor notices a mistyped one."""
    if not entries:
        return ""
    words = {word.text for word in lac.analyze(text)}
    unused_entries = [entry for entry in entries if not {entry, entry.rpartition("/")[0].strip()} & words]
    status = f"已用上的自定义词 · Your words found: {len(entries) - len(unused_entries)} / {len(entries)}."
    if unused_entries:
        status += " 未找到 · Not found: " + escape("、".join(unused_entries))
    return f'<p class="status">{status}</p>'


def _get_meaning(tag: str) -> str:
    return _MEANING_BY_TAG.get(tag, "自定义标签 · custom label")


def _get_tag_attributes(tag: str, css_class: str) -> str:
    key = get_confident_tag(tag) if is_entity(tag) else tag[0]
    hue = _HUES.get(key, zlib.crc32(ascii(key).encode()) % 360)
    css_classes = css_class + " entity" * is_entity(tag) + " low-confidence" * (tag != get_confident_tag(tag))
    return f'class="{css_classes}" style="--hue: {hue}" title="{_get_meaning(tag)}"'


def _render_badge(tag: str) -> str:
    return f"<span {_get_tag_attributes(tag, 'badge')}>{escape(tag)}</span>"


def _render_tagged_word(word: Word) -> str:
    return _render_chip(word.text, word.tag, _get_tag_attributes(word.tag, "word"))


def _render_chip(text: str, caption: str = "", attributes: str = 'class="word"') -> str:
    return f'<span {attributes}><span class="text">{escape(text)}</span><small>{escape(caption)}</small></span>'


def _render_lines(chips: Iterable[tuple[str, str]]) -> str:
    """Lay out (word, HTML) pairs. A line break in the text starts a new line, and other whitespace is not shown."""
    line_break = '</div><div class="line">'
    content = "".join(line_break * word.count("\n") if word.isspace() else chip for word, chip in chips)
    return f'<div class="lines"><div class="line">{content}</div></div>'


def _render_table(header: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return _NO_RESULTS
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    return f'<div class="lines"><table><tr><th>{"</th><th>".join(header)}</th></tr>{body}</table></div>'


def _round_scores(words: list[Word]) -> Rows:
    return [word._replace(score=round(word.score, 4)) for word in words]


def _render_csv_link(name: str, header: Sequence[str], rows: Rows) -> str:
    content = io.StringIO()
    escaped_rows = [[escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    csv.writer(content).writerows([header, *escaped_rows])
    return _render_link(f"{name}.csv", content.getvalue().encode("utf-8-sig"))  # Excel needs the BOM


def _render_link(file_name: str, content: bytes) -> str:
    """Embed the file in the link, so that the server stores none of a visitor's text."""
    url = f"data:application/octet-stream;base64,{b64encode(content).decode()}"
    return f'<a class="download" download="{file_name}" href="{url}">Download · 下载 {file_name}</a>'

"""Search the lines of a file with SQLite FTS5, and print the best as HTML: python sqlite_search.py FILE QUERY"""

import html
import sqlite3
import sys
from contextlib import closing
from itertools import groupby
from pathlib import Path

from hf_lac import LAC


def create_index(database: sqlite3.Connection, lac: LAC, texts: list[str]) -> None:
    # The ascii tokenizer splits `terms` at the spaces and leaves each term unchanged.
    database.execute("CREATE VIRTUAL TABLE documents USING fts5(text UNINDEXED, terms, tokenize='ascii')")
    rows = zip(texts, map(" ".join, lac.search_terms(texts)), strict=True)
    database.executemany("INSERT INTO documents VALUES (?, ?)", rows)


def search_index(database: sqlite3.Connection, terms: list[str], limit: int = 10) -> list[str]:
    """Return the texts that have any of `terms`, in order of BM25 score."""
    if not terms:
        return []
    expression = " OR ".join(f'"{term}"' for term in terms)  # a term never contains a quotation mark
    rows = database.execute("SELECT text FROM documents(?) ORDER BY rank LIMIT ?", (expression, limit))
    return [text for (text,) in rows]


def highlight_terms(lac: LAC, text: str, terms: list[str]) -> str:
    """Return `text` as HTML, with the occurrences of `terms` in <mark> elements."""
    matches = [token for token in lac.search_tokens(text) if token.term in terms]
    marked_offsets = {offset for token in matches for offset in range(token.start, token.end)}
    parts = []
    for is_marked, offsets in groupby(range(len(text)), marked_offsets.__contains__):
        part = html.escape("".join(text[offset] for offset in offsets))
        parts.append(f"<mark>{part}</mark>" if is_marked else part)
    return "".join(parts)


if __name__ == "__main__":
    lac = LAC()
    with closing(sqlite3.connect(":memory:")) as database:
        create_index(database, lac, Path(sys.argv[1]).read_text(encoding="utf-8-sig").splitlines())
        query_terms = lac.search_terms(sys.argv[2])
        for text in search_index(database, query_terms):
            print(highlight_terms(lac, text, query_terms))

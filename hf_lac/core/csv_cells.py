"""Keeping text in a CSV cell from being evaluated by a spreadsheet."""

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would read `text` as a formula."""
    return "'" + text if text.startswith(_FORMULA_PREFIXES) else text

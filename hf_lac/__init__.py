"""Chinese words, parts of speech, entities, search terms and keywords in one pass."""

from typing import TYPE_CHECKING, Any

from .core.files import InputError
from .core.words import Word

if TYPE_CHECKING:
    from .analyzer import LAC

__all__ = ["LAC", "InputError", "Word"]
__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    """Import `LAC` on first use: it needs Numba, which is slow to import."""
    if name != "LAC":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .analyzer import LAC

    return LAC


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

"""The `hf-lac` command."""

from .command import main

__all__ = ["main"]

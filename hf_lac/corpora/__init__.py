"""Corpus readers, and the Arrow store of their sentences."""

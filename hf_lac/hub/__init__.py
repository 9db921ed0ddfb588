"""Exporting and publishing a model."""

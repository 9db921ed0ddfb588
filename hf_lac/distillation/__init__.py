"""Labelling raw text with a teacher."""

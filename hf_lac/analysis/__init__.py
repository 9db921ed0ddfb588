"""From texts to words, for any backend. It imports neither torch nor Numba."""

"""The columns of the float32 (character, column) array that `Backend.decode_with_scores` returns.

Each entry is a probability. A model without auxiliary heads gives zeros for FINE_BOUNDARY and IMPORTANCE.
"""

BOUNDARY = 0  # a word begins at the character
FINE_BOUNDARY = 1  # a fine word begins there, regardless of the constraints
IMPORTANCE = slice(2, 6)  # the importance levels 0 to 3
NAME = slice(6, 9)  # the character is part of a PER, a LOC, an ORG
COLUMN_COUNT = 9

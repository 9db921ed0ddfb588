"""The trie of the user dictionaries, with its functions compiled."""

from numba.extending import register_jitable

from ..analysis import trie_functions
from ..analysis.trie import Trie
from .compilation import compile_kernel

for _function in trie_functions.SUBROUTINES:
    register_jitable(_nrt=False, forceinline=True)(_function)  # reference counting would dominate their time
register_jitable(trie_functions.collect_matches)


class CompiledTrie(Trie):
    insert_entries = staticmethod(compile_kernel(trie_functions.insert_entries))
    constrain_forced_matches = staticmethod(compile_kernel(trie_functions.constrain_forced_matches))
    constrain_preferred_matches = staticmethod(compile_kernel(trie_functions.constrain_preferred_matches))

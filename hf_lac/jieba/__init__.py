"""jieba's API on hf-lac's model: `import hf_lac.jieba as jieba`. Public names and parameters are jieba's."""

import logging

from . import analyse as analyse
from . import posseg as posseg
from .tokenizer import Tokenizer as Tokenizer
from .tokenizer import dt as dt

default_logger = logging.getLogger(__name__)

cut, lcut = dt.cut, dt.lcut
cut_for_search, lcut_for_search = dt.cut_for_search, dt.lcut_for_search
tokenize = dt.tokenize
add_word, del_word, suggest_freq = dt.add_word, dt.del_word, dt.suggest_freq
load_userdict, set_dictionary = dt.load_userdict, dt.set_dictionary
initialize = dt.initialize
enable_parallel, disable_parallel = dt.enable_parallel, dt.disable_parallel


def enable_paddle() -> None:
    """Load the model, which also serves `use_paddle=True`."""
    dt.initialize()


def setLogLevel(log_level: int | str) -> None:
    default_logger.setLevel(log_level)

"""Running a function ahead of its consumer."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

# Arrow's own count follows OMP_NUM_THREADS, which a launcher may set to 1. Each thread holds a row group in memory.
THREAD_COUNT = min(os.cpu_count() or 1, 16)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int
) -> Iterator[Result]:
    """Like `map`, with at most `thread_count` calls ahead. `Executor.map` takes no `buffersize` before Python 3.14."""
    with ThreadPoolExecutor(thread_count) as executor:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

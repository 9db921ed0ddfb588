"""Mapping a function over batches on several threads."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Queue
from threading import Thread


def map_in_threads[T, R](function: Callable[[T], R], batches: Iterable[T], thread_count: int) -> Iterator[R]:
    """Yield results in input order, with bounded read-ahead.

    Unlike in `Executor.map`, a separate thread reads `batches`, so a result never waits for further input.
    """
    if thread_count == 1:
        yield from map(function, batches)
        return
    pending: Queue[Future[R] | Exception | None] = Queue(2 * thread_count)
    pool = ThreadPoolExecutor(thread_count)

    def submit_batches() -> None:
        try:
            for batch in batches:
                pending.put(pool.submit(function, batch))
            pending.put(None)
        except Exception as error:
            pending.put(error)

    Thread(target=submit_batches, daemon=True).start()
    while item := pending.get():
        if isinstance(item, Exception):
            raise item
        yield item.result()

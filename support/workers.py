"""Independent jobs on this machine's cores, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, TypeVar

from jockeyq.support.errors import InputError
from jockeyq.support.values import whole

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_CONNECT_SECONDS = 10


def worker_count(workers: int | None) -> int:
    """By default, every core that this process may use."""
    if workers is not None:
        return whole("workers", workers, most=1024)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(
    function: Callable[[Job], Outcome],
    jobs: Sequence[Job],
    workers: int | None = None,
    scheduler: object = None,
) -> Iterator[tuple[int, Outcome]]:
    """Yield each job's place and outcome as it finishes.

    Local workers are threads, which run side by side in compiled code. `scheduler` is a Dask
    scheduler's address or a `distributed.Client`; `function` and the jobs must then pickle.
    """
    count = min(worker_count(workers), len(jobs))
    if scheduler is not None:
        yield from _on_cluster(function, jobs, scheduler)
    elif count <= 1:
        yield from enumerate(map(function, jobs))
    else:
        yield from _on_threads(function, jobs, count)


def _on_threads(
    function: Callable[[Job], Outcome], jobs: Sequence[Job], count: int
) -> Iterator[tuple[int, Outcome]]:
    pool, waiting = ThreadPoolExecutor(count), enumerate(jobs)
    running: dict[Future[Outcome], int] = {}
    try:
        while True:
            running |= {
                pool.submit(function, job): place for place, job in islice(waiting, 3 * count - len(running))
            }
            if not running:
                return
            # The timeout is for Windows, where an endless wait ignores Ctrl-C.
            for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_cluster(
    function: Callable[[Job], Outcome], jobs: Sequence[Job], scheduler: object
) -> Iterator[tuple[int, Outcome]]:
    try:
        import distributed
    except ImportError:
        raise InputError('A scheduler needs Dask. In the clone, run: pip install ".[dask]"') from None
    client: Any = scheduler
    if not isinstance(scheduler, distributed.Client):
        try:
            client = distributed.Client(str(scheduler), timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"scheduler {scheduler}: {error}. Give the address that `dask scheduler` printed."
            ) from None
    places = {}
    try:
        places = {future: place for place, future in enumerate(client.map(function, jobs, pure=False))}
        for future in distributed.as_completed(places, loop=client.loop):
            yield places.pop(future), future.result()
    finally:
        client.cancel(list(places))
        if client is not scheduler:
            client.close()

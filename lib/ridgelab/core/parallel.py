"""Running jobs in threads or on a Dask cluster. Jobs are partials of named functions, which Dask can serialize."""

import ctypes
import platform
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache, partial, wraps
from itertools import batched
from threading import Lock
from typing import Any

from ridgelab.core.errors import RidgelabError

MAX_THREAD_COUNT = 4  # more threads contend for the GIL, so further cores go to torch
_MPS_LOCK = Lock()
_scheduler: str | None = None


def set_scheduler(scheduler: str | None) -> None:
    """Send this process's later jobs to the workers of the Dask `scheduler`; for None, to local threads."""
    global _scheduler
    if scheduler:
        connect_scheduler(scheduler).close()
    _scheduler = scheduler


def run_jobs[Result](
    jobs: Iterable[Callable[[], Result]], scheduler: str | None = None, jobs_per_task: int = 16
) -> Generator[Result]:
    """Yield the results of `jobs` in order, using `scheduler` or else the one given to `set_scheduler`.

    `jobs_per_task` consecutive jobs form one Dask task, as they often share a gallery.
    """
    address = scheduler or _scheduler
    return (
        _submit_in_order(_open_cluster(address), (partial(_run_on_worker, job) for job in jobs), jobs_per_task)
        if address
        else run_in_threads(jobs)
    )


def run_in_threads[Result](jobs: Iterable[Callable[[], Result]]) -> Generator[Result]:
    """Yield the results of `jobs` in order. Much of a job is serial, so one job per core is fastest."""
    return (job() for job in jobs) if _has_mps() else _submit_in_order(_open_thread_pool(), jobs, 1)


def _has_mps() -> bool:
    """torch's back end for Apple GPUs is not thread-safe, and any job may use it."""
    import torch

    return torch.backends.mps.is_available()


def cache_results[Result](max_size: int) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Like `lru_cache`, but a thread waits for a result that another thread is already computing."""

    def wrap_function(function: Callable[..., Result]) -> Callable[..., Result]:
        cache_lock = Lock()

        @lru_cache(max_size)
        def get_entry(*_: Any) -> tuple[Lock, list[Result]]:
            return Lock(), []

        @wraps(function)
        def call_cached(*key: Any) -> Result:
            with cache_lock:
                lock, results = get_entry(*key)
            with lock:
                if not results:
                    results.append(function(*key))
            return results[0]

        return call_cached

    return wrap_function


def _submit_in_order[Result](
    executor_context: Any, jobs: Iterable[Callable[[], Result]], jobs_per_task: int
) -> Generator[Result]:
    """At most two tasks per worker are pending, so memory does not grow with the number of `jobs`."""
    pending_futures: deque[Future[list[Result]]] = deque()
    with executor_context as (executor, count_workers):
        for task in batched(jobs, jobs_per_task, strict=False):
            pending_futures.append(executor.submit(_run_task, task))
            if len(pending_futures) > 2 * count_workers():
                yield from pending_futures.popleft().result()
        while pending_futures:
            yield from pending_futures.popleft().result()


def _run_task[Result](task: Iterable[Callable[[], Result]]) -> list[Result]:
    return [job() for job in task]


@cache
def keep_freed_memory() -> None:
    """glibc returns large freed blocks to the system, and under Dask every image; page faults then halve the speed."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((-1, 512 << 20), (-3, 32 << 20)):  # M_TRIM_THRESHOLD, M_MMAP_THRESHOLD
            ctypes.CDLL(None).mallopt(option, size)


def _run_on_worker[Result](job: Callable[[], Result]) -> Result:
    keep_freed_memory()
    with _MPS_LOCK if _has_mps() else nullcontext():
        return job()


@contextmanager
def _open_thread_pool() -> Iterator[tuple[Executor, Callable[[], int]]]:
    import torch

    core_count = torch.get_num_threads()
    thread_count = min(core_count, MAX_THREAD_COUNT)
    pool = ThreadPoolExecutor(thread_count, initializer=torch.set_num_threads, initargs=(core_count // thread_count,))
    try:
        yield pool, lambda: thread_count
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(core_count)


@contextmanager
def _open_cluster(address: str) -> Iterator[tuple[Executor, Callable[[], int]]]:
    with connect_scheduler(address) as client:
        from distributed import KilledWorker

        executor = client.get_executor(pure=False)
        try:
            yield executor, lambda: sum(client.nthreads().values())  # workers may join and leave
        except (CancelledError, KilledWorker) as error:
            raise RidgelabError(f"scheduler {address}: the work was lost ({error}); run it again to resume") from error
        finally:
            executor.shutdown(wait=False)


def connect_scheduler(address: str) -> Any:
    """A Dask client, or an error that names the address."""
    try:
        from distributed import Client
    except ImportError:
        raise RidgelabError("a scheduler needs Dask: install ridgelab[cluster]") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RidgelabError(f"scheduler {address}: not reached ({error})") from error

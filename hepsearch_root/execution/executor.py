"""One way to run independent tasks: here, on threads, or on a Dask cluster."""

import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from hepsearch_root.errors import ComputationError, InputError
from hepsearch_root.execution.progress import message, progress
from hepsearch_root.options.computing import WORKERS

Context = TypeVar("Context")
Task = TypeVar("Task")
Output = TypeVar("Output")


POLL_SECONDS = 3.0
"""A cluster that gives no result for this long is asked whether it has workers."""

REMINDER_SECONDS = 60.0
"""How often a wait for workers is mentioned. It has no end, since a batch queue can take hours to start them."""

LONGER_ON_CLUSTER = 20
"""A task costs a cluster's scheduler some milliseconds, so there it may be this many times as long as on a thread."""

CONTEXTS_KEPT = 8
"""A cluster keeps the last so many contexts, since a search comes back to the same models hundreds of times."""


@dataclass(frozen=True)
class Executor:
    """Runs tasks on `workers` threads, or on the cluster of a `distributed.Client`. `Executor()` is serial."""

    workers: int = 1
    client: Any = None
    _sent: dict[int, tuple[Any, Any]] = field(default_factory=dict, repr=False, compare=False)

    def shares(self, items: int, per_task: int) -> int:
        """Into how many equal tasks to cut a job, so that no worker waits. A thread should get `per_task` at most."""
        if self.client is not None and items > per_task:
            threads = sum(self.client.nthreads().values())
            return max(math.ceil(items / (LONGER_ON_CLUSTER * per_task)), min(threads, items // per_task), 2)
        workers = self.workers if items > per_task / 4 else 1
        return min(workers * math.ceil(items / per_task / workers), items)

    def map(
        self, function: Callable[[Context, Task], Output], context: Context, tasks: Sequence[Task], label: str = ""
    ) -> Iterator[Output]:
        """Yield `function(context, task)` in the order of the tasks, so that no result depends on the workers.

        `context` is what the tasks share. A cluster receives it once, so it must not change. Only a few tasks run
        ahead of the consumer, which keeps memory flat. With a `label`, a progress bar is shown.
        """
        if self.client is not None:
            outputs = _on_cluster(self.client, function, self._on_workers(context), tasks)
        elif self.workers > 1 and len(tasks) > 1:
            outputs = _on_threads(self.workers, partial(function, context), tasks)
        else:
            outputs = (function(context, task) for task in tasks)
        with progress(label, len(tasks)) as advance:
            for output in outputs:
                advance(1)
                yield output

    def _on_workers(self, context: Any) -> Any:
        """The context as the result of a task, not as scattered data, so the scheduler can remake it if a worker dies.

        Wrapping in `partial` keeps Dask from searching arguments for keys of its own.
        """
        entry = self._sent.pop(id(context), None)
        self._sent[id(context)] = entry or (context, self.client.submit(partial(_identity, context), pure=False))
        if len(self._sent) > CONTEXTS_KEPT:
            del self._sent[next(iter(self._sent))]
        return self._sent[id(context)][1]


@contextmanager
def open_executor(workers: int | None = None, scheduler: Any = None) -> Iterator[Executor]:
    """The executor that the options ask for: all cores by default, or Dask, given an address or a client."""
    workers = WORKERS.check("workers", workers)
    if scheduler is None:
        yield Executor(workers or _cores())
    elif isinstance(scheduler, str):
        with _connect(scheduler) as client:
            yield Executor(client=client)
    elif hasattr(scheduler, "submit") and hasattr(scheduler, "nthreads"):
        yield Executor(client=scheduler)
    else:
        raise InputError(f"scheduler must be an address or a distributed.Client, not {type(scheduler).__name__}")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('a scheduler needs Dask: run pip install ".[dask]" in the hepsearch_root folder') from error
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from error


def _in_order(
    submit: Callable[[Task], Any], result: Callable[[Any], Output], tasks: Sequence[Task], ahead: int
) -> Iterator[Output]:
    running: deque[Any] = deque()
    try:
        for task in tasks:
            running.append(submit(task))
            if len(running) > ahead:
                yield result(running.popleft())
        while running:
            yield result(running.popleft())
    finally:
        for future in running:
            future.cancel()


def _on_threads(workers: int, function: Callable[[Task], Output], tasks: Sequence[Task]) -> Iterator[Output]:
    with ThreadPoolExecutor(workers) as pool:
        yield from _in_order(lambda task: pool.submit(function, task), Future.result, tasks, 2 * workers)


def _on_cluster(
    client: Any, function: Callable[[Context, Task], Output], shared: Any, tasks: Sequence[Task]
) -> Iterator[Output]:
    from distributed import KilledWorker

    ahead = max(64, 4 * sum(client.nthreads().values()))

    def submit(task: Task) -> Any:
        return client.submit(partial(_apply, function, task), shared, pure=False)

    try:
        yield from _in_order(submit, partial(_cluster_result, client), tasks, ahead)
    except KilledWorker as error:
        raise ComputationError(f"a task lost several Dask workers in a row: {error}") from error
    except CancelledError as error:
        raise ComputationError(f"the Dask scheduler was lost, or cancelled a task: {error}") from error


def _cluster_result(client: Any, future: Any) -> Any:
    """Wait for a task that is already submitted, which lets an adaptive cluster start workers for it."""
    next_reminder = time.monotonic()
    while not future.done():
        try:
            future.exception(timeout=POLL_SECONDS)  # waits, without raising what the task raised
        except TimeoutError:
            if time.monotonic() >= next_reminder and not client.nthreads():
                address = client.scheduler.address
                message(f"Waiting for workers: the Dask scheduler has none. Start one with: dask worker {address}")
                next_reminder = time.monotonic() + REMINDER_SECONDS
    return future.result()


def _identity(context: Context) -> Context:
    return context


def _apply(function: Callable[[Context, Task], Output], task: Task, context: Context) -> Output:
    return function(context, task)

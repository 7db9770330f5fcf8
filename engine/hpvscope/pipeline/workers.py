"""Reading slides in worker processes, here or on a Dask cluster. A failure costs one slide."""

import errno
import queue
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, as_completed
from dataclasses import dataclass

import loky
import psutil

from hpvscope.errors import HpvscopeError, InputError
from hpvscope.nets.devices import resolve_devices
from hpvscope.pipeline.slide_keys import SlideTask
from hpvscope.pipeline.slide_task import prepare, process_slide

WORKER_BYTES = 3 * 2**30
WORKERS_PER_GPU = 8  # decoding and tile features are CPU work, and one process cannot keep a GPU fed
_IDLE_SECONDS = 15  # also ends the workers of a run that was killed
_CRASHED = "The worker that read it crashed or ran out of memory."
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Failure:
    """A refused slide needs the user's hand. A failed one is tried again by the next run."""

    status: str
    reason: str


Outcomes = Iterator[tuple[int, Failure | None]]
"""Each task's position and what went wrong with it, as they finish."""


def attempt(task: SlideTask, device: str, threads: int) -> Failure | None:
    try:
        process_slide(task, device, threads)
    except HpvscopeError as error:
        return Failure("refused", str(error))
    except Exception as error:  # decoders raise anything on a damaged file
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        return Failure("failed", f"Reading it failed ({type(error).__name__}: {error}).")
    return None


def read_locally(tasks: Sequence[SlideTask], device: str, cores: int) -> Outcomes:
    devices = resolve_devices(device)
    prepare(tasks[0].settings, devices[0])
    limit = cores if devices == ["cpu"] else min(max(cores // 2, len(devices)), WORKERS_PER_GPU * len(devices))
    count = max(1, min(limit, len(tasks), psutil.virtual_memory().available // WORKER_BYTES))
    workers = [_Worker(devices[index % len(devices)], max(1, cores // count)) for index in range(count)]
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def read(task: SlideTask) -> Failure | None:
        worker = idle.get()
        try:
            return worker.read(task)
        finally:
            idle.put(worker)

    lanes = ThreadPoolExecutor(count)
    try:
        positions = {lanes.submit(read, task): position for position, task in enumerate(tasks)}
        for future in as_completed(positions):
            yield positions[future], future.result()
    finally:
        lanes.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()


class _Worker:
    """A process with a pool of its own, since a crash breaks every task of a shared pool."""

    def __init__(self, device: str, threads: int) -> None:
        self.device, self.threads = device, threads
        self.pool: loky.ProcessPoolExecutor | None = None

    def read(self, task: SlideTask) -> Failure | None:
        self.pool = self.pool or loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=_ONE_THREAD)
        try:
            return self.pool.submit(attempt, task, self.device, self.threads).result()
        except BrokenExecutor:
            self.stop()
            return Failure("failed", _CRASHED)

    def stop(self) -> None:
        pool, self.pool = self.pool, None
        if pool:
            pool.shutdown(kill_workers=True)


def read_on_cluster(tasks: Sequence[SlideTask], device: str, scheduler: str) -> Outcomes:
    try:
        import distributed
    except ImportError as error:
        raise InputError('--scheduler needs Dask. In the hpvscope folder: pip install ".[cluster]"') from error
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler} ({error}). Check the address.") from error
    with client:
        positions = {client.submit(_attempt_on_node, task, device, pure=False): i for i, task in enumerate(tasks)}
        for future in distributed.as_completed(positions, loop=client.loop):
            try:
                yield positions[future], future.result()
            except distributed.KilledWorker:
                yield positions[future], Failure("failed", _CRASHED)


def _attempt_on_node(task: SlideTask, device: str) -> Failure | None:
    if not (task.path.exists() and task.cache.is_dir()):
        raise InputError(f"A Dask worker cannot see {task.path} or {task.cache}. Put both on shared storage.")
    node_device = resolve_devices(device)[0]
    prepare(task.settings, node_device)
    return attempt(task, node_device, threads=1)

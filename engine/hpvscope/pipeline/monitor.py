"""One run at a time, and its progress where other processes can read it."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from hpvscope.errors import HpvscopeError, InputError
from hpvscope.files import write_text
from hpvscope.progress import Progress
from hpvscope.study.folder import StudyFolder

_SECONDS_BETWEEN_WRITES = 1.0


class RunProgress(BaseModel):
    state: Literal["running", "finished", "failed", "stopped"] = "running"
    step: str = "Starting"
    done: float = 0
    total: float = 1
    message: str = ""


@contextmanager
def exclusive_run(folder: StudyFolder, shown: Progress) -> Iterator[Progress]:
    """Hold the study's lock, and yield a progress callback that also records."""
    lock = FileLock(folder.run_lock)
    try:
        # Not zero: `run_progress` takes the lock for a moment to see whether a run is alive.
        lock.acquire(timeout=0.5)
    except Timeout as error:
        raise InputError(f"Another run is working on {folder.root}. Wait for it to end, or stop it.") from error
    current, written = RunProgress(), 0.0

    def report(step: str, done: float, total: float) -> None:
        nonlocal current, written
        shown(step, done, total)
        is_due = step != current.step or time.monotonic() - written > _SECONDS_BETWEEN_WRITES
        current = RunProgress(step=step, done=done, total=total)
        if is_due:
            write_text(folder.progress, current.model_dump_json())
            written = time.monotonic()

    try:
        write_text(folder.progress, current.model_dump_json())
        yield report
        current.state = "finished"
    except Exception as error:
        current.state, current.message = "failed", str(error)
        if isinstance(error, OSError) and (error.errno == errno.EDQUOT or os.strerror(errno.ENOSPC) in str(error)):
            current.message = f"The disk that holds {folder.root} is full. Free some space and run again to resume."
            raise HpvscopeError(current.message) from error
        raise
    finally:
        with suppress(OSError):  # the disk may be full
            write_text(folder.progress, current.model_dump_json())
        lock.release()


def run_progress(folder: StudyFolder) -> RunProgress | None:
    """How far the present or last run came. None if there has been none."""
    if not folder.progress.is_file():
        return None
    progress = RunProgress.model_validate_json(folder.progress.read_bytes())
    if progress.state == "running":
        with suppress(Timeout), FileLock(folder.run_lock, timeout=0):
            # Read again: the run may have ended in between.
            progress = RunProgress.model_validate_json(folder.progress.read_bytes())
            progress.state = "stopped" if progress.state == "running" else progress.state
    return progress

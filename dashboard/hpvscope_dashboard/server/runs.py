"""Runs started from the browser. Each is `hpvscope run` in a process of its own, and goes on when the tab closes."""

import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from hpvscope.pipeline.monitor import RunProgress, run_progress
from hpvscope.study.folder import StudyFolder


@dataclass
class _Started:
    process: subprocess.Popen[bytes]
    earlier_record: int | None
    stopped: bool = False


_started: dict[StudyFolder, _Started] = {}
_starting = threading.Lock()


def start(folder: StudyFolder) -> None:
    with _starting:
        if is_running(folder):
            return
        folder.cache.mkdir(exist_ok=True)
        earlier_record = _record_stamp(folder)
        # -P: a stray .py file in the working directory is never imported.
        command = [sys.executable, "-P", "-X", "utf8", "-m", "hpvscope", "run", str(folder.root)]
        with log_path(folder).open("wb") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=subprocess.STDOUT)
        _started[folder] = _Started(process, earlier_record)


def can_stop(folder: StudyFolder) -> bool:
    """A run from a terminal is stopped there."""
    return folder in _started and _started[folder].process.poll() is None


def stop(folder: StudyFolder) -> None:
    if can_stop(folder):
        _started[folder].stopped = True
        _started[folder].process.terminate()
        _started[folder].process.wait()


def is_running(folder: StudyFolder) -> bool:
    current = progress(folder)
    return current is not None and current.state == "running"


def progress(folder: StudyFolder) -> RunProgress | None:
    """The run's own record, or what our process is doing while it has not yet written one."""
    ours = _started.get(folder)
    if ours is None or _record_stamp(folder) != ours.earlier_record:
        return run_progress(folder)
    if ours.process.poll() is None:
        return RunProgress()
    if ours.stopped:
        return RunProgress(state="stopped")
    output = log_path(folder).read_text(encoding="utf-8", errors="replace")
    message = output.rpartition("Error: ")[2].strip()
    return RunProgress(state="failed", message=message) if ours.process.returncode else RunProgress(state="finished")


def log_path(folder: StudyFolder) -> Path:
    return folder.cache / "run.log"


def _record_stamp(folder: StudyFolder) -> int | None:
    return folder.progress.stat().st_mtime_ns if folder.progress.is_file() else None

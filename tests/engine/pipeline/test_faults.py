import errno
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest

from hpvscope import open_study
from hpvscope.errors import HpvscopeError
from hpvscope.pipeline.monitor import exclusive_run, run_progress
from hpvscope.pipeline.run import run_study
from hpvscope.progress import no_progress
from hpvscope.study.folder import StudyFolder
from tests.commands import COMMAND, hpvscope
from tests.engine.pipeline.studies import contents, slide_states, write_study

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")

IDS = ("1", "2", "3", "4", "5", "6")
SLIDES = tuple(f"{patient}.tif" for patient in IDS)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("unbroken"), IDS, SLIDES)
    started = time.monotonic()
    hpvscope("run", folder)
    return contents(folder), time.monotonic() - started


def with_old_results(folder):
    run_study(write_study(folder, ids=("old",)))
    return write_study(folder, IDS, SLIDES)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def slides_done(folder):
    return len(list(folder.glob("cache/slides/*/summary*")))


def test_killed_runs_leave_results_that_open_and_then_resume(tmp_path, unbroken):
    wanted, seconds = unbroken
    folder, moments, kills = with_old_results(tmp_path), random.Random(0), 0
    while kills < 20:
        run = subprocess.Popen([*COMMAND, "run", folder], start_new_session=True, stderr=subprocess.DEVNULL)
        try:
            assert run.wait(moments.uniform(0.05, 0.75) * seconds) == 0
        except subprocess.TimeoutExpired:
            os.killpg(run.pid, signal.SIGKILL)
            run.wait()
            kills += 1
            assert open_study(folder).patients["patient_id"].to_list() in (["old"], list(IDS))
        else:
            assert contents(folder) == wanted
            folder = with_old_results(tmp_path / f"again-{kills}-{moments.random()}")
    run_study(folder)
    assert contents(folder) == wanted
    assert not list(folder.rglob(".partial-*"))


@pytest.mark.parametrize("writes_left", [0, 3, 8, 12])
def test_a_full_disk_keeps_the_old_results(tmp_path, monkeypatch, writes_left):
    run_study(write_study(tmp_path, ids=("old",)))
    write_study(tmp_path, IDS)
    allowed = iter(range(writes_left))

    def fsync(_):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(HpvscopeError, match="is full"):
        patch.setattr(os, "fsync", fsync)
        run_study(tmp_path)
    assert len(open_study(tmp_path).select()) in (1, len(IDS))
    run_study(tmp_path)
    assert len(open_study(tmp_path).select()) == len(IDS)


def test_a_second_run_is_refused(tmp_path):
    folder = StudyFolder.at(write_study(tmp_path))
    with exclusive_run(folder, no_progress):
        assert "Another run" in hpvscope("run", tmp_path, fails=True)
        assert run_progress(folder).state == "running"
    assert run_progress(folder).state == "finished"


def test_a_crashed_worker_costs_one_slide_until_the_next_run(tmp_path, unbroken):
    folder = write_study(tmp_path, IDS, SLIDES)
    with psutil.Popen([*COMMAND, "run", folder, "--workers", "1"], stdout=subprocess.DEVNULL) as run:
        wait_for(lambda: slides_done(folder) >= 1)
        max(run.children(), key=lambda child: child.memory_info().rss).kill()
        assert run.wait() == 0
    assert sorted(slide_states(folder).values()) == ["failed"] + ["scored"] * 5
    assert "crashed" in hpvscope("status", folder)
    run_study(folder)
    assert contents(folder) == unbroken[0]


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_results(tmp_path, unbroken):
    distributed = pytest.importorskip("distributed")
    folder = write_study(tmp_path / "study", IDS, SLIDES)
    with ExitStack() as stack:
        cluster = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
        address = stack.enter_context(cluster).scheduler_address
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        worker += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(worker, stderr=subprocess.DEVNULL) for _ in range(2)]
        for process in workers:
            stack.callback(process.wait)
            stack.callback(process.kill)
        cluster.wait_for_workers(2, timeout=120)
        run = subprocess.Popen([*COMMAND, "run", folder, "--scheduler", address], stdout=subprocess.DEVNULL)
        stack.callback(run.kill)
        wait_for(lambda: slides_done(folder) >= 1)
        workers[0].kill()
        assert slides_done(folder) < len(IDS)
        assert run.wait(300) == 0
    assert contents(folder) == unbroken[0]

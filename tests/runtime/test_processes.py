import hashlib
import os
import signal
import subprocess
import sys
import time
from itertools import cycle, islice

import attrs
import psutil
import pytest

import barkid
from barkid.runtime import processes
from barkid.runtime.executors import BatchSizer
from support import run_python


@pytest.fixture(autouse=True)
def _start_at_once(monkeypatch):
    monkeypatch.setattr(processes, "START_AFTER_SECONDS", 0)
    monkeypatch.setattr(processes, "START_AFTER_TASKS", 1)
    monkeypatch.setattr(processes, "all_cores", lambda: 2)


def workers_of(process):
    return [child for child in process.children() if "--process-name" in child.cmdline()]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return outcome


@pytest.fixture
def surely_shared(monkeypatch):
    """However slow the machine, the other process is up before this one goes on."""
    start = processes.ProcessExecutor._start

    def start_and_wait(self, packed):
        starting = self._to_start
        start(self, packed)
        wait_for(lambda: not starting or not self._idle.empty())

    monkeypatch.setattr(processes.ProcessExecutor, "_start", start_and_wait)


@pytest.mark.usefixtures("surely_shared")
def test_processes_train_the_model_that_one_thread_does(drawn, witness):
    alone = barkid.train(drawn, witness.recipe(), workers=1, cache=False, thumbnails=True)
    assert set(witness.take()) == {os.getpid()}
    shared = barkid.train(drawn, witness.recipe(), workers=2, cache=False, thumbnails=True)
    assert set(witness.take()) - {os.getpid()}
    assert shared.to_bytes() == alone.to_bytes()
    assert not workers_of(psutil.Process())


@pytest.mark.usefixtures("surely_shared")
def test_what_a_process_describes_serves_the_other_folds(drawn, witness):
    options = {"protocol": barkid.Protocol(folds=3), "cache": False}
    alone = barkid.evaluate(drawn, witness.recipe(), workers=1, **options)
    witness.take()
    shared = barkid.evaluate(drawn, witness.recipe(), workers=2, **options)
    pids = witness.take()
    assert set(pids) - {os.getpid()}
    assert len(pids) == len(list(drawn.rglob("*.jpg")))
    assert shared.to_dict() == alone.to_dict()


@pytest.mark.usefixtures("surely_shared")
def test_a_killed_process_loses_no_answer(drawn, witness):
    model = barkid.train(drawn, witness.recipe(), workers=1)
    photos = list(islice(cycle([*sorted(drawn.rglob("*.jpg")), drawn / "absent.jpg", b"no photo"]), 400))
    expected = list(model.identify_many(photos, workers=1))
    witness.take()
    results = model.identify_many(photos, workers=2, scheduler="processes")
    before = list(islice(results, 100))
    (worker,) = workers_of(psutil.Process())
    assert worker.pid in witness.take()
    worker.kill()
    assert [*before, *results] == expected


@pytest.mark.usefixtures("surely_shared")
def test_a_loaded_model_uses_processes_unless_it_is_told_to_keep_to_threads(drawn, witness):
    model, photos = barkid.train(drawn, witness.recipe(), workers=1), sorted(drawn.rglob("*.jpg"))
    on_threads = list(model.identify_many(photos, workers=2, scheduler="threads"))
    assert set(witness.take()) == {os.getpid()}
    assert list(model.identify_many(photos, workers=2)) == on_threads
    assert set(witness.take()) - {os.getpid()}


@pytest.mark.usefixtures("surely_shared")
@pytest.mark.parametrize("why", ["holds weights", "is of this program", "is in a frozen app"])
def test_work_stays_in_this_process_if_a_component(drawn, witness, monkeypatch, why):
    if why == "holds weights":
        witness.file.write_text(witness.file.read_text() + "\n    light = False\n")
        barkid.register_file(witness.file, registry=witness.registry)
    elif why == "is of this program":
        found = witness.registry.component("descriptor", "witness")
        witness = attrs.evolve(witness, registry=barkid.Registry.installed())
        barkid.register(found, registry=witness.registry)
    else:
        monkeypatch.setattr(sys, "frozen", True, raising=False)
    barkid.extract(drawn, witness.recipe(), workers=2, cache=False)
    assert set(witness.take()) == {os.getpid()}


@pytest.mark.usefixtures("surely_shared")
def test_a_component_that_pins_something_still_runs_in_processes(drawn, witness):
    witness.file.write_text(witness.file.read_text() + "\n    def pinned(self):\n        return self\n")
    barkid.register_file(witness.file, registry=witness.registry)
    barkid.extract(drawn, witness.recipe(), workers=2, cache=False)
    assert set(witness.take()) - {os.getpid()}


@pytest.mark.usefixtures("surely_shared")
def test_a_plugin_that_fails_in_a_process_is_reported_as_it_would_be_here(drawn, witness, tmp_path):
    with pytest.raises(barkid.PluginError, match=r"'witness' \(from witness.py\) failed: FileNotFoundError"):
        barkid.extract(drawn, attrs.evolve(witness, log=tmp_path / "no" / "log").recipe(), workers=2)
    assert not workers_of(psutil.Process())


@pytest.mark.skipif(len(psutil.Process().cpu_affinity()) < 2, reason="one core needs no worker process")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_command(drawn, witness, tmp_path, stop):
    barkid.train(drawn, witness.recipe(), workers=1).save(tmp_path / "m.barkid")
    (tmp_path / "many.csv").write_text("path\n" + f"{next(drawn.rglob('*.jpg'))}\n" * 50_000)
    call = ["-m", "barkid", "identify", "-j2", "--plugin", witness.file, "-m", "m.barkid", "many.csv"]
    with subprocess.Popen(
        [sys.executable, *call],
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job inherits it ignored
    ) as command:
        (worker,) = wait_for(lambda: workers_of(psutil.Process(command.pid)))
        wait_for(lambda: str(worker.pid) in witness.log.read_text().split())
        command.send_signal(stop)
        assert b"Traceback" not in command.stderr.read()

    def gone():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(gone)


def test_batches_grow_gradually_and_shrink_at_once():
    sizer, sizes = BatchSizer(seconds=1), []
    for each in [0.125] * 5 + [0.5, 3]:
        sizer.note(sizer.size, sizer.size * each)
        sizes.append(sizer.size)
    assert sizes == [2, 4, 8, 8, 8, 2, 1]


HOST = """
    import hashlib, sys
    from concurrent.futures import ThreadPoolExecutor
    import barkid, cv2, scipy.linalg, threadpoolctl

    def threads():
        return [each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"]

    def train(_):
        return hashlib.sha256(barkid.train(sys.argv[1], "bark-tiny", cache=False).to_bytes()).hexdigest()

    before = threads()
    print(*ThreadPoolExecutor(2).map(train, range(2)))
    assert threads() == before
"""


def test_a_host_with_many_blas_threads_gets_the_same_model_and_keeps_its_threads(drawn):
    expected = hashlib.sha256(barkid.train(drawn, "bark-tiny", cache=False).to_bytes()).hexdigest()
    assert run_python(HOST, drawn, env={"OPENBLAS_NUM_THREADS": "2"}).split() == [expected] * 2


JOBLIB_HOST = """
    import multiprocessing, sys
    import barkid, joblib
    from barkid.runtime import processes

    processes.START_AFTER_SECONDS, processes.all_cores = 0, lambda: 2
    before = multiprocessing.get_context("loky")
    barkid.extract(sys.argv[1], "bark-tiny", workers=2, cache=False)
    assert multiprocessing.get_context("loky") is before
"""


def test_a_host_that_uses_joblib_keeps_its_way_of_starting_processes(drawn):
    run_python(JOBLIB_HOST, drawn)


def test_a_loose_file_can_keep_its_compiled_kernels(drawn, witness):
    kernel = "import numba\n\n@numba.njit(cache=True)\ndef kernel():\n    return np.ones(2)\n\nkernel()\n"
    witness.file.write_text(witness.file.read_text() + kernel)
    for _ in range(2):
        run_python(f"import barkid; barkid.register_file({str(witness.file)!r})")


def test_a_stream_that_is_not_read_to_its_end_leaves_no_trace(drawn, tmp_path):
    barkid.train(drawn, "h30", overrides=["classifier=knn"]).save(tmp_path / "m.barkid")
    code = """
        import itertools, pathlib, sys
        import barkid, numpy, psutil, threadpoolctl
        from barkid.runtime import processes

        def traces():
            workers = [each for each in psutil.Process().children() if "--process-name" in each.cmdline()]
            return len(workers), threadpoolctl.threadpool_info()[0]["num_threads"]

        sys.stderr, processes.START_AFTER_SECONDS, processes.all_cores = sys.stdout, 0, lambda: 2
        model, photos, before = barkid.load(sys.argv[1]), list(pathlib.Path(sys.argv[2]).rglob("*.jpg")), traces()
        results = model.identify_many(photos, workers=2)
        assert len(list(zip(photos, results))) == len(photos) and traces() == before
        endless = model.identify_many(itertools.cycle(photos), workers=2)
        while traces() != (1, 1):
            next(endless)
    """
    assert (
        run_python(code, tmp_path / "m.barkid", drawn, env={"OPENBLAS_NUM_THREADS": "2"}, timeout=600) == ""
    )

"""A real Dask scheduler and workers on loopback, each with a home and a cache of its own."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from subprocess import PIPE

import attrs
import numpy as np
import psutil
import pytest

import barkid
import toys
from support import SMALL_MODEL, cli

distributed = pytest.importorskip("distributed", reason="the extra dask is not installed")

from barkid.runtime import cluster as cluster_module  # noqa: E402

EXAMPLE_PACKAGE = Path(__file__).parents[2] / "examples" / "barkid-haralick"


class Cluster(ExitStack):
    def __init__(self, folder, workers):
        super().__init__()
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address = f"tcp://127.0.0.1:{port}"
        dashboard = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        self.scheduler = self._start("scheduler", "scheduler", "--port", str(port), *dashboard)
        self.workers = [
            self._start(f"worker-{at}", "worker", self.address, "--no-nanny", "--nthreads=1", *dashboard)
            for at in range(workers)
        ]
        with distributed.Client(self.address, timeout=120, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=120)

    def _start(self, name, *arguments):
        (home := self.folder / name).mkdir()
        own = {"BARKID_CACHE": str(home / "cache"), "DASK_TEMPORARY_DIRECTORY": str(home)}
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"],
            cwd=home,
            env=os.environ | own | {"PYTHONPATH": str(self.folder / "site")},
            stderr=subprocess.DEVNULL,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process


def install_example(site):
    """As pip would, without the wait."""
    shutil.copytree(EXAMPLE_PACKAGE / "barkid_haralick", site / "barkid_haralick")
    (record := site / "barkid_haralick-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: barkid-haralick\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[barkid]\nharalick = barkid_haralick\n")
    return site


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    install_example(folder / "site")
    with Cluster(folder, workers=2) as started:
        yield started


def test_a_worker_killed_in_mid_run_changes_no_answer(drawn, witness, tmp_path):
    recipe, photos = witness.recipe(seconds=0.03), sorted(drawn.rglob("*.jpg"))
    local = barkid.train(drawn, recipe, workers=1, cache=False)
    expected = list(local.identify_many(photos))
    witness.take()
    with Cluster(tmp_path, workers=2) as cluster:
        victim, survivor = cluster.workers

        def kill_one(task, done, _total):
            if task == "Describing photos" and victim.pid in map(int, witness.log.read_text().split()):
                victim.kill()

        model = barkid.train(drawn, recipe, scheduler=cluster.address, progress=kill_one)
        assert victim.wait(10) < 0
        assert set(witness.take()) == {victim.pid, survivor.pid}
        assert model.to_bytes() == local.to_bytes()
        assert list(model.identify_many(photos, scheduler=cluster.address)) == expected
        assert set(witness.take()) == {survivor.pid}
    assert list(tmp_path.glob("worker-1/cache/*/*/*"))


def test_every_command_gives_the_local_answers(cluster, drawn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the workers have no such relative paths
    shutil.copytree(drawn, "photos")
    shutil.make_archive("photos", "zip", "photos")
    Path("broken.jpg").write_bytes(next(drawn.rglob("*.jpg")).read_bytes()[:500])
    Path("empty.jpg").touch()

    def outputs(*where):
        cli("train", "photos", "-r", "bark-tiny", "-o", "m.barkid", *where)
        cli("extract", "photos.zip", "-m", "m.barkid", "-o", "x.npz", *where)
        inputs = "broken.jpg", "photos", "empty.jpg", "photos.zip"
        tuned = cli("tune", "photos", "-r", "h30", "-r", "h180", "--folds", 2, "--format", "json", *where)
        return [
            Path("m.barkid").read_bytes(),
            np.load("x.npz")["features"].tolist(),
            cli("identify", "-m", "m.barkid", *inputs, "--format", "jsonl", *where, status=1).stdout,
            cli("evaluate", "photos", "-r", "h30", "--folds", 2, "--format", "json", *where).stdout,
            cli("check", "photos", "--format", "json", *where).stdout,
            [(trial["recipe"], trial["top1"]) for trial in json.loads(tuned.stdout)["results"]],
        ]

    assert outputs("--scheduler", cluster.address) == outputs("-j1")


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")
@pytest.mark.parametrize("workers_have", ["the same", "nothing", "all but the last", "other photos"])
def test_photos_are_sent_only_if_the_workers_lack_them(
    cluster, drawn, tmp_path, monkeypatch, caplog, workers_have
):
    monkeypatch.chdir(tmp_path)
    name = tmp_path.name
    shutil.copytree(drawn, name)
    photos = [
        Path("/proc/self/cwd") / path for path in sorted(Path(name).rglob("*.jpg"))
    ]  # each process has its own
    for home in cluster.folder.glob("worker-*") if workers_have != "nothing" else ():
        *_, last = copies = sorted(shutil.copytree(name, home / name).rglob("*.jpg"))
        if workers_have == "all but the last":
            last.unlink()
        for copy in copies if workers_have == "other photos" else ():
            status = copy.stat()
            copy.write_bytes(copy.read_bytes()[:-200] + bytes(198) + b"\xff\xd9")
            os.utime(copy, (status.st_atime, status.st_mtime))
    model = barkid.train(drawn, "bark-tiny")
    photos.insert(3, tmp_path / "missing.jpg")
    with caplog.at_level("INFO", "barkid"):
        assert list(model.identify_many(photos, scheduler=cluster.address)) == list(
            model.identify_many(photos)
        )
    assert caplog.text.count("sent over the network") == (workers_have != "the same")


def test_a_scheduler_that_dies_in_mid_run_is_an_error_of_one_line(drawn, tmp_path):
    (tmp_path / "many.csv").write_text("path\n" + f"{next(drawn.rglob('*.jpg'))}\n" * 20_000)
    barkid.train(drawn, "bark-tiny").save(tmp_path / "m.barkid")
    with Cluster(tmp_path, workers=1) as cluster:
        call = [
            "-m",
            "barkid",
            "identify",
            "-q",
            "-m",
            "m.barkid",
            "many.csv",
            "--scheduler",
            cluster.address,
        ]
        with subprocess.Popen(
            [sys.executable, *call], cwd=tmp_path, stdout=PIPE, stderr=PIPE, text=True
        ) as run:
            run.stdout.readline()
            cluster.scheduler.kill()
            _, told = run.communicate(timeout=100)
    assert run.returncode == 2
    assert (
        told
        == f"Error: The scheduler at {cluster.address} has stopped, or does not answer. Start it, and rerun.\n"
    ), told


def test_a_scheduler_that_freezes_is_given_up(drawn, tmp_path, monkeypatch):
    model = barkid.train(drawn, "bark-tiny")
    with Cluster(tmp_path, workers=1) as cluster:
        answers = model.identify_many(cycle(drawn.rglob("*.jpg")), scheduler=cluster.address)
        next(answers)
        monkeypatch.setattr(cluster_module, "SILENCE_SECONDS", 0.5)
        monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.5)
        psutil.Process(cluster.scheduler.pid).suspend()
        with pytest.raises(barkid.ClusterError, match="does not answer"):
            list(islice(answers, 10_000))


def test_a_port_that_is_no_schedulers_is_an_error(cluster, drawn, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 1)
    with distributed.Client(cluster.address, set_as_default=False) as client:
        worker = next(iter(client.nthreads()))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for address in (worker, f"127.0.0.1:{silent.getsockname()[1]}"):
            assert "not a worker's or" in cli("check", drawn, "--scheduler", address, status=2).stderr


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("    raise SystemExit('no licence')", r"jpg: The descriptor 'witness' .* SystemExit: no licence"),
        ("    raise ValueError('odd', lambda: 0)", r"'witness' .* failed: ValueError: \('odd'"),
        (
            "    pass\nassert 'worker' not in os.getcwd()",
            r"witness.py failed to load on a worker: AssertionError",
        ),
    ],
)
def test_a_plugin_that_fails_on_a_worker_is_named(cluster, drawn, witness, fault, message):
    witness.file.write_text(witness.file.read_text().replace("    return image[mask].mean(axis=0)", fault))
    barkid.register_file(witness.file, registry=witness.registry)
    with pytest.raises(barkid.PluginError, match=message):
        barkid.train(drawn, witness.recipe(), scheduler=cluster.address)


def test_organs_masks_and_photos_in_memory_travel(cluster):
    model = barkid.load(SMALL_MODEL)
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=(3, 80, 60, 3), dtype=np.uint8)
    mask = np.uint8(255) * (np.arange(60) > 20).astype(np.uint8) * np.ones((80, 1), np.uint8)
    trees = [[pixels[0], barkid.Photo(pixels[1], "leaf", organ="leaf", mask=mask)], pixels[2]]
    assert list(model.identify_many(trees, scheduler=cluster.address)) == list(model.identify_many(trees))


def test_a_class_of_the_running_program_travels(cluster, drawn):
    @attrs.frozen(kw_only=True)
    class Spread(barkid.Descriptor):
        def describe(self, image, mask):
            return np.append(image[mask].std(axis=0), os.getpid())

    barkid.register(Spread, registry=(registry := barkid.Registry.installed()))
    table = {"features": {"spread": {"descriptor": "spread"}}, "classifier": "knn"}
    recipe = barkid.load_recipe(table, registry=registry)
    far = barkid.extract(drawn, recipe, scheduler=cluster.address).features
    assert set(far[:, -1]) <= {worker.pid for worker in cluster.workers}
    assert np.array_equal(far[:, :-1], barkid.extract(drawn, recipe, cache=False).features[:, :-1])


@pytest.mark.parametrize("edited", ["nowhere", "here", "also under the running workers"])
def test_a_package_runs_if_the_workers_run_the_same(cluster, drawn, tmp_path, request, edited):
    site = install_example(tmp_path / "site") if edited in ("nowhere", "here") else cluster.folder / "site"
    if edited != "nowhere":
        barkid.extract(drawn, "h30", scheduler=cluster.address)  # so the workers have loaded their plugins
        file = site / "barkid_haralick" / "descriptor.py"
        request.addfinalizer(partial(file.write_text, source := file.read_text()))
        file.write_text(source + "PROPERTIES = ('energy',)\n")

    def evaluate(*where):
        call = [
            "-m",
            "barkid",
            "evaluate",
            drawn,
            "-q",
            "-r",
            "haralick",
            "--folds=2",
            "--format=json",
            *where,
        ]
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run([sys.executable, *call], env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    reason = "A worker runs another version of barkid-haralick. Install the same on each, and restart them."
    refusal = (
        2,
        json.dumps({"error": {"code": "plugin_error", "message": reason}}) + "\n",
        f"Error: {reason}\n",
    )
    assert evaluate("--scheduler", cluster.address) == (
        refusal if edited != "nowhere" else (0, evaluate()[1], "")
    )


def test_a_package_that_the_workers_lack_is_named(cluster, drawn):
    with pytest.raises(
        barkid.PluginError, match=r"lacks the descriptor 'mean-colour'\. Install toys on each"
    ):
        barkid.train(drawn, toys.recipe(), scheduler=cluster.address)


def test_a_cluster_with_no_worker_or_no_scheduler_is_an_error(drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "WAIT_FOR_WORKERS_SECONDS", 0.5)
    with Cluster(tmp_path, workers=0) as empty:
        assert "has had no worker" in cli("check", drawn, "--scheduler", empty.address, status=2).stderr
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.5)
    assert "Cannot reach a Dask" in cli("check", drawn, "--scheduler", empty.address, status=2).stderr
    assert "tcp://host:8786" in cli("check", drawn, "--scheduler", "dask", status=2).stderr


def test_a_scikit_learn_classifier_scores_on_the_workers(cluster, drawn):
    forest = "classifier={use=sklearn, estimator=RandomForestClassifier, params={n_estimators=5}}"
    model, photos = barkid.train(drawn, "h30", overrides=[forest]), sorted(drawn.rglob("*.jpg"))
    assert list(model.identify_many(photos, scheduler=cluster.address)) == list(map(model.identify, photos))

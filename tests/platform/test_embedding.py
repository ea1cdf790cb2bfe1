"""What an app that embeds a model can count on."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import pytest
from PIL import Image

import barkid
from support import SMALL_MODEL, run_python


@pytest.fixture(scope="module")
def model():
    return barkid.load(SMALL_MODEL)


@pytest.fixture(scope="module")
def photos(drawn):
    return sorted(drawn.rglob("*.jpg"))[::2]


def test_eight_threads_on_one_model_give_the_serial_answers(model, photos):
    jobs = [(photo, organ) for photo in photos for organ in (None, "leaf")]
    serial = [model.identify(photo, organs=organ) for photo, organ in jobs]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda job: model.identify(job[0], organs=job[1]), jobs)) == serial


def test_every_way_to_pass_a_photo_gives_the_same_answer(model, photos):
    path = photos[0]
    content = path.read_bytes()
    forms = [str(path), content, io.BytesIO(content), Image.open(path), np.asarray(Image.open(path)), [path]]
    assert {model.identify(form).candidates for form in forms} == {model.identify(path).candidates}


@pytest.mark.parametrize(
    "wrong", [42, None, [], io.StringIO("text"), np.zeros((9, 9, 5), np.uint8), "absent.jpg"]
)
def test_what_is_no_photo_raises_a_photo_error(model, wrong):
    with pytest.raises(barkid.PhotoError):
        model.identify(wrong)


def test_it_streams_over_an_endless_iterable_and_reports_progress(model, photos):
    taken, reports = count(), []
    endless = (photos[next(taken) % len(photos)] for _ in count())
    results = list(
        islice(model.identify_many(endless, workers=2, progress=lambda *report: reports.append(report)), 3)
    )
    assert results == [model.identify(photo) for photo in photos[:3]]
    assert reports == [("Identifying", done, None) for done in (1, 2, 3)]
    assert next(taken) < 10


def test_results_turn_into_plain_dicts(model, photos):
    plain = model.identify(photos[:2], organs=["bark", "leaf"]).to_dict()
    assert json.loads(json.dumps(plain)) == plain


def test_it_prints_nothing_writes_nothing_and_changes_no_setting(photos, weights):
    """Under an audit hook, with OpenCV's contrib modules taken away, as in a host that has plain opencv-python."""
    weights()
    code = """
        import logging, os, sys, warnings
        import cv2, numpy as np, PIL.Image, threadpoolctl
        for contrib in ("xfeatures2d", "ximgproc", "xphoto", "img_hash", "saliency"):
            vars(cv2).pop(contrib, None)

        def settings():
            pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
            numpy = np.geterr(), np.random.get_state()[1].tobytes()
            process = dict(os.environ), logging.root.handlers[:]
            return pools, cv2.getNumThreads(), PIL.Image.MAX_IMAGE_PIXELS, numpy, process

        deeds = []
        def audit(event, arguments):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            starts = event.startswith(("subprocess.", "os.fork", "os.exec", "os.posix_spawn", "os.system"))
            if writes or starts or event.startswith(("socket.", "os.mkdir")):
                deeds.append((event, arguments))

        before = settings()
        sys.addaudithook(audit)
        import barkid
        model = barkid.load()
        model.identify(sys.argv[1:], organs=["bark", "leaf"])
        list(model.identify_many(sys.argv[1:], workers=2))
        assert deeds == [], deeds
        after = settings()
        assert before[0].items() <= after[0].items() and before[1:] == after[1:]
    """
    plain = {
        "PYTHONDONTWRITEBYTECODE": "1",
        "BARKID_KEEP_COMPILED": "",
        "OPENBLAS_NUM_THREADS": "2",
        "OPENCV_FOR_THREADS_NUM": "2",
    }
    assert run_python("import sys; sys.stderr = sys.stdout\nif True:\n" + code, *photos[:2], env=plain) == ""


def test_compiled_kernels_need_no_place_to_be_kept(photos):
    code = """
        import sys
        from numba.core import caching
        caching.CacheImpl._locator_classes.clear()  # as in a read-only install with no home
        import barkid
        print(barkid.inspect([sys.argv[1]], "lcolbp").seen[0].length)
    """
    assert run_python(code, photos[0], env={"BARKID_KEEP_COMPILED": "1"}) == "240\n"

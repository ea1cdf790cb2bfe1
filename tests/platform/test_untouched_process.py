"""Importing barkid and loading a model leave the process as it was. For Pillow, see photos/test_host.py."""

import platform

import pytest

from support import SMALL_MODEL, run_python

HOST = """
    import ctypes, gc, locale, logging, os, signal, sys, threading, warnings
    import cv2, numpy as np, PIL.Image, psutil, threadpoolctl

    class Usage(ctypes.Structure):
        _fields_ = [(name, ctypes.c_size_t) for name in ("arena", "free", "fast", "mapped", *"abcdef")]

    def maps_a_large_block():
        '''It does until glibc's threshold is raised, by mallopt or by freeing such a block.'''
        libc = ctypes.CDLL(None)
        libc.mallinfo2.restype = Usage
        before = libc.mallinfo2().mapped
        libc.malloc(16 << 20)
        return libc.mallinfo2().mapped > before

    def state():
        return {
            "allocator": maps_a_large_block(),
            "environment": dict(os.environ),
            "signals": [signal.getsignal(each) for each in signal.valid_signals()],
            "warnings": list(warnings.filters),
            "logging": (logging.root.level, logging.root.handlers[:], logging.getLogger("barkid").level),
            "locale": locale.setlocale(locale.LC_ALL),
            "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
            "interpreter": (sys.path[:], sys.excepthook, sys.getrecursionlimit(), sys.getswitchinterval()),
            "threads": (threading.active_count(), psutil.Process().children()),
            "pools": ([each["num_threads"] for each in threadpoolctl.threadpool_info()], cv2.getNumThreads()),
            "numpy": (np.geterr(), np.get_printoptions(), np.random.get_state()[1].tobytes()),
        }

    before = state()
    import barkid
    barkid.load(sys.argv[1])
    after = state()
    bytes(24 << 20), warnings.simplefilter("ignore")
    for now in (after, state()):
        print(*(key for key in before if before[key] != now[key]), end=";")
"""


@pytest.mark.skipif(platform.libc_ver() < ("glibc", "2.33"), reason="it needs glibc's mallinfo2")
def test_nothing_changes_where_a_change_would_show():
    assert run_python(HOST, SMALL_MODEL, env={"OPENBLAS_NUM_THREADS": "2"}) == ";allocator warnings;"

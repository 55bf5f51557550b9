import threading
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import numpy as np
import pytest
from processes import output_of

from clbgs.support import copying


@pytest.fixture(autouse=True)
def small_parts_on_four_cores(monkeypatch):
    monkeypatch.setattr(copying, "_CORES", 4)
    monkeypatch.setattr(copying, "_LEAST_PART", 2**16)


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, 1:, ::2], np.s_[:1]], ids=["whole", "strided", "one row"])
def test_large_arrays_are_copied_whole_by_many_threads_at_once(view):
    def copy_and_compare(source):
        copy = np.zeros(source[view].shape, np.uint8)
        copying.copy_array(copy, source[view])
        return np.array_equal(copy, source[view])

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(copy_and_compare, np.random.default_rng(0).integers(0, 256, (6, 3, 701, 601), np.uint8)))


def test_no_helper_is_still_writing_after_an_interruption(monkeypatch):
    has_begun, is_awaited, writing = threading.Event(), threading.Event(), []

    def copyto(destination, source):
        if threading.current_thread() is threading.main_thread():
            has_begun.wait(60)
            raise KeyboardInterrupt
        writing.append(source)
        has_begun.set()
        is_awaited.wait(60)
        writing.pop()

    monkeypatch.setattr(copying, "np", SimpleNamespace(copyto=copyto))
    monkeypatch.setattr(copying, "wait", lambda offers: (is_awaited.set(), wait(offers))[1])
    with pytest.raises(KeyboardInterrupt):
        copying.copy_array(np.zeros(2**20, np.uint8), np.ones(2**20, np.uint8))
    assert has_begun.is_set() and not writing


def test_a_thread_that_outlives_the_main_one_still_copies():
    code = """
        import threading, numpy
        from clbgs.support.copying import copy_array
        def camera():
            threading.main_thread().join()
            copy_array(copy := numpy.zeros(2**22), numpy.ones(2**22))
            print(copy.all())
        threading.Thread(target=camera).start()
    """
    assert output_of(code) == "True"

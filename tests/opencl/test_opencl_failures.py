"""Broken or awkward OpenCL set-ups, each made for real in a process of its own."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from processes import output_of

import clbgs
from clbgs.opencl import programs
from clbgs.opencl.buffers import check_fit
from clbgs.opencl.devices import all_devices, choose, describe, install_advice
from clbgs.opencl.tuning import is_pocl, kind_of

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="a situation of Linux")
POCL = [device for device in clbgs.devices() if is_pocl(device)]
pocl_only = pytest.mark.skipif(not POCL or sys.platform != "linux", reason="a situation of PoCL on Linux")
WHEELS = [f"PoCL {wheel.version}" for wheel in distributions(name="pocl-binary-distribution")]
BUNDLED = [device for device in all_devices() if any(wheel in device.platform.version for wheel in WHEELS)]
SYSTEM_POCL = [device for device in POCL if device not in BUNDLED]

FIRST_FRAME = """
import clbgs, numpy, os
{before}
try:
    print(clbgs.createBackgroundSubtractorMOG2().apply(numpy.ones((1, 2, 3), "uint8")))
except clbgs.DeviceError as failure:
    print(failure)
"""
A_MASK = "[[127 127]]"
ANY_DEVICE = {"CLBGS_DEVICE": None, "PYOPENCL_CTX": None}


def first_frame(before="", **options):
    return output_of(FIRST_FRAME.format(before=before), **options)


def with_private_mounts(script):
    """A command prefix that runs `script` first, in a view of the files that no other process shares."""
    prefix = ["unshare", "-rm", "sh", "-c", f'{script} && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no private mounts")
    return prefix


@pytest.fixture
def no_vendors(tmp_path):
    (tmp_path / "vendors").mkdir()
    return {"OCL_ICD_VENDORS": tmp_path / "vendors", "OCL_ICD_FILENAMES": None, **ANY_DEVICE}


def without_a_linker():
    return with_private_mounts(f"mount -B /dev/null {os.path.realpath(shutil.which('ld'))}")


@linux_only
@pytest.mark.skipif(not SYSTEM_POCL, reason="the wheel links by itself")
@pytest.mark.parametrize("hidden_by", ["path", "mount"])
def test_pocl_without_a_linker_is_passed_over_before_it_can_abort(hidden_by, tmp_path):
    hiding = {"PATH": tmp_path} if hidden_by == "path" else {"prefix": without_a_linker()}
    daemon = "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)" if hidden_by == "mount" else ""
    said = first_frame(daemon, CLBGS_DEVICE=describe(SYSTEM_POCL[0]), POCL_CACHE_DIR=tmp_path / "kernels", **hiding)
    # Some builds of PoCL find the linker without PATH.
    assert "apt install gcc libc6-dev" in said or (hidden_by == "path" and said == A_MASK)


@pytest.mark.skipif(not BUNDLED, reason="the PoCL wheel is not installed")
def test_the_bundled_pocl_works_without_a_linker_or_says_why_not(no_vendors, tmp_path):
    bare = {**no_vendors, "POCL_CACHE_DIR": tmp_path / "kernels", "prefix": without_a_linker()}
    said = first_frame("os.environ.pop('OCL_ICD_FILENAMES', None)", **bare)
    if BUNDLED[0] in clbgs.devices():
        assert said == A_MASK
    else:
        assert "its compiler is older than this processor" in said and said.endswith(install_advice())


@linux_only
@pytest.mark.parametrize(
    "hiding", ["os.environ.pop('PYOPENCL_HOME', 0)", "os.environ['POCL_DEVICES'] = 'none'"], ids=["platform", "device"]
)
def test_with_no_platform_or_no_device_the_error_says_what_to_install(hiding, no_vendors):
    said = first_frame(f"os.environ.pop('OCL_ICD_FILENAMES', None); {hiding}", **no_vendors)
    assert said.startswith("There is no working OpenCL device. ") and said.endswith(install_advice())
    assert ("is installed but offers no device" in said) == ("POCL_DEVICES" in hiding and bool(BUNDLED))
    assert "apt install pocl-opencl-icd" in said


@linux_only
def test_importing_constructing_and_loading_start_no_opencl(tmp_path):
    code = """
        import clbgs, pathlib, pickle
        subtractor = pickle.loads(pickle.dumps(clbgs.loadModel("models/mog2-v1.clbgs", device="cpu")))
        subtractor.setHistory(5), clbgs.createBackgroundSubtractor()
        mapped = pathlib.Path("/proc/self/maps").read_text()
        print(any(runtime in mapped for runtime in ("libpocl", "libintelocl", "libnvidia-opencl")))
    """
    assert output_of(code, cwd=Path(__file__).parents[1]) == "False"


FORK = """
import gc, signal, sys, warnings
warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about threads
inherited = clbgs.createBackgroundSubtractorMOG2()
{use}
if os.fork():
    sys.exit(os.wait()[1] != 0)
signal.alarm(120)
del inherited
gc.collect()
"""


@linux_only
def test_a_child_forked_before_the_first_frame_works():
    assert first_frame(FORK.format(use="")) == A_MASK


@pocl_only
@pytest.mark.parametrize(
    "use",
    [
        "clbgs.devices()",
        "inherited.apply(numpy.ones((9, 9, 3), 'uint8'))",
        "import pyopencl; pyopencl.get_platforms()[0].get_devices()",
    ],
    ids=["listing", "frame", "pyopencl"],
)
def test_a_child_forked_too_late_gets_an_error_that_names_spawn(use):
    assert "get_context('spawn')" in first_frame(FORK.format(use=use), CLBGS_DEVICE=describe(POCL[0]))


@pocl_only
def test_a_child_forked_after_a_first_build_exits_with_its_status_and_all_its_output(tmp_path):
    code = """
        import atexit, clbgs, ctypes, numpy, os, signal, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        clbgs.createBackgroundSubtractorMOG2().apply(numpy.ones((9, 9, 3), "uint8"))
        if os.fork():
            print(os.waitstatus_to_exitcode(os.wait()[1]))
        else:
            signal.alarm(30)
            atexit.register(print, "Python's")
            ctypes.CDLL(None).puts(b"C's")
            sys.exit(7)
    """
    said = output_of(code, CLBGS_DEVICE=describe(POCL[0]), POCL_CACHE_DIR=tmp_path)
    assert sorted(said.split()) == ["7", "C's", "Python's"]


@linux_only
def test_using_a_umat_first_hides_no_device():
    pytest.importorskip("cv2")
    code = """
        import cv2, numpy
        cv2.ocl.haveOpenCL(), cv2.blur(cv2.UMat(numpy.eye(9)), (3, 3))
        from clbgs.opencl.devices import all_devices, describe
        print(sorted(map(describe, all_devices())))
    """
    assert output_of(code) == str(sorted(map(describe, all_devices())))


@linux_only
@pytest.mark.parametrize("blocked", ["", "pocl", "pytools"], ids=["all", "pocl", "pytools"])
def test_caches_that_cannot_be_written_are_done_without(blocked, tmp_path):
    caches, temporary = tmp_path / "caches", tmp_path / "temporary"
    temporary.mkdir(), (caches / blocked).parent.mkdir(exist_ok=True)
    (caches / blocked).touch()  # a file where a folder belongs stops root too
    unset = {"POCL_CACHE_DIR": None, "PYOPENCL_NO_CACHE": None}
    code = ("" if blocked else "import pyopencl") + FIRST_FRAME.format(before="")
    assert output_of(code, XDG_CACHE_HOME=caches, TMPDIR=temporary, **unset) == A_MASK
    assert not list(temporary.iterdir())


@linux_only
def test_nvidias_driver_is_found_without_a_vendor_file_and_listed_once(tmp_path, no_vendors):
    """A PoCL library under the driver's name stands in for it."""
    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    libraries = sorted(name for name in mapped if Path(name).name.startswith("libpocl.so"))
    if not libraries:
        pytest.skip("there is no system PoCL to stand in for the driver")
    (tmp_path / "libnvidia-opencl.so.1").symlink_to(libraries[0])
    (tmp_path / "pocl").symlink_to(Path(libraries[0]).with_name("pocl"))  # where it looks for its devices
    code = "from clbgs.opencl.devices import all_devices, describe; print(*map(describe, all_devices()), sep='\\n')"
    without = output_of(code, **no_vendors).splitlines()
    announced = output_of(code, LD_LIBRARY_PATH=tmp_path, **no_vendors).splitlines()
    assert any("PoCL" in name for name in set(announced) - set(without))
    (no_vendors["OCL_ICD_VENDORS"] / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
    assert output_of(code, LD_LIBRARY_PATH=tmp_path, **no_vendors).splitlines() == announced
    count = "import pyopencl; print(len(pyopencl.get_platforms()))"
    alone, after_clbgs = (
        output_of(first + count, LD_LIBRARY_PATH=tmp_path, **no_vendors) for first in ("", "import clbgs; ")
    )
    assert after_clbgs == alone


@linux_only
def test_importing_and_constructing_make_no_folder_and_leave_pyopencl_no_variable(tmp_path):
    code = """
        import clbgs, os
        clbgs.createBackgroundSubtractor()
        print([name for name in os.environ if name.startswith(("PYOPENCL_CACHE", "PYOPENCL_NO", "POCL_CACHE"))])
    """
    unset = dict.fromkeys(["XDG_CACHE_HOME", "POCL_CACHE_DIR", "PYOPENCL_NO_CACHE", "PYOPENCL_CACHE_FAILURE_FATAL"])
    assert output_of(code, HOME=tmp_path, TMPDIR=tmp_path, **unset) == "[]"
    assert not list(tmp_path.iterdir())


@pocl_only
@pytest.mark.parametrize("also", ["", "sys.exec_prefix = '/nowhere'"], ids=["with python", "without"])
def test_pocl_works_in_a_server_that_embeds_python(also, tmp_path):
    embedded = f"import sys; sys.executable = {shutil.which('false')!r}; {also}"
    # A setting that is new, so that no earlier pass of the self-check counts.
    assert first_frame(embedded, CLBGS_DEVICE=describe(POCL[0]), POCL_UNUSED=tmp_path) == A_MASK


def test_a_model_larger_than_the_device_is_refused_with_its_size_and_the_old_one_is_kept():
    subtractor = clbgs.createBackgroundSubtractorMOG2()
    subtractor.apply(np.ones((2, 2, 3), np.uint8))
    huge = np.broadcast_to(np.uint8(0), (16_384, 16_384, 4))
    if subtractor.device.global_mem_size < 2**28 * 121:
        with pytest.raises(clbgs.DeviceError, match="needs"):
            subtractor.apply(huge)
    assert subtractor.getBackgroundImage().shape == (2, 2, 3)
    with pytest.raises(clbgs.DeviceError, match=r"needs 1,6\d\d,\d{3},\d{3},\d{3} bytes in all.*Lower .* nMixtures"):
        clbgs.createBackgroundSubtractorMOG2(nMixtures=255).apply(huge)


def test_one_buffer_and_the_total_are_both_checked():
    device = choose(None)
    largest, in_all = device.max_mem_alloc_size, device.global_mem_size
    check_fit(device, [min(largest, in_all)], "it")
    with pytest.raises(clbgs.DeviceError, match=f"needs {largest + 1:,} bytes"):
        check_fit(device, [largest + 1], "it")
    with pytest.raises(clbgs.DeviceError, match="bytes in all"):
        check_fit(device, [largest] * (in_all // largest + 1), "it")


def test_a_failed_build_shows_the_compilers_words(tmp_path, monkeypatch):
    (tmp_path / "broken.cl").write_text("kernel void broken(global int *out) { *out = undeclared_name; }")
    monkeypatch.setattr(programs, "KERNEL_FOLDER", tmp_path)
    device = choose(None)
    with pytest.raises(clbgs.DeviceError, match=r"(?s)cannot build broken\.cl.*undeclared_name"):
        programs.build(cl.Context([device]), device, ("broken.cl",), ())


def test_every_form_of_device_request(monkeypatch):
    for name in ANY_DEVICE:
        monkeypatch.delenv(name, raising=False)
    best, last = clbgs.devices()[0], clbgs.devices()[-1]
    index = len(clbgs.devices()) - 1
    assert choose(None) == choose(0) == choose(best.name.upper()) == choose(kind_of(best)) == best
    assert choose(best.vendor).vendor == best.vendor
    assert choose(index) == choose(np.int64(index)) == choose(last) == last
    for unmet in (index + 1, -1, "no such device"):
        with pytest.raises(clbgs.DeviceError, match="Working devices: 0: "):
            choose(unmet)

    monkeypatch.setenv("PYOPENCL_CTX", "no such platform")
    with pytest.raises(clbgs.DeviceError, match="PYOPENCL_CTX=no such platform"):
        choose(None)
    monkeypatch.setenv(
        "PYOPENCL_CTX", f"{cl.get_platforms().index(last.platform)}:{last.platform.get_devices().index(last)}"
    )
    assert choose(None) == last
    monkeypatch.setenv("CLBGS_DEVICE", "0")
    assert choose(None) == best
    monkeypatch.setenv("CLBGS_DEVICE", "no such device")
    assert choose(index) == last
    with pytest.raises(clbgs.DeviceError, match="no such device"):
        choose(None)


def test_without_cv2_only_what_needs_it_is_refused():
    code = """
        import sys
        sys.modules["cv2"] = None
        import clbgs, numpy
        subtractor = clbgs.createBackgroundSubtractorMOG2()
        print(subtractor.apply(numpy.ones((1, 2, 3), "uint8")))
        for call in (clbgs.patch, lambda: subtractor.save("parameters.yml")):
            try:
                call()
            except clbgs.error as failure:
                print("pip install opencv-python" in str(failure))
    """
    assert output_of(code).splitlines() == [A_MASK, "True", "True"]


@pytest.mark.parametrize("ending", ["subtractor.clear()", "ctypes.pythonapi.Py_IncRef(ctypes.py_object(subtractor))"])
def test_a_model_that_is_still_learning_may_be_dropped_or_leaked_at_exit(ending):
    code = f"""
        import atexit, ctypes
        atexit.register(lambda: (print(subtractor.apply(frame).max()), {ending}))
        import clbgs, numpy
        frame, subtractor = numpy.zeros((1080, 1920, 3), "uint8"), clbgs.createBackgroundSubtractorASILK(downscale=1)
        subtractor.apply(frame)
    """
    assert output_of(code) == "0"

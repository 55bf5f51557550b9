"""Compiles every program for AMD, Intel and NVIDIA GPUs, and fails on scratch memory or spills."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, product
from pathlib import Path

import numpy as np
from variants import COLOUR, DECODINGS, builds_for, settings_for

from clbgs.algorithms import ALGORITHMS
from clbgs.declarations.formats import FrameFormat
from clbgs.opencl.programs import KERNEL_FOLDER, read_source

CLANG = ["clang-15", "-x", "cl", "-O3", "-S", "kernels.cl", "-cl-fp32-correctly-rounded-divide-sqrt"]
PTXAS = Path(sysconfig.get_path("purelib"), "nvidia", "cuda_nvcc", "bin", "ptxas")
OTHER_FORMATS = (FrameFormat(1080, 1920, 1, np.dtype(np.uint16)), FrameFormat(1080, 1920, 4, np.dtype(np.float32)))
NO_ALGORITHMS_FILES = {"common/bandwidth.cl", "common/self_check.cl"}


def run(folder, *command):
    done = subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, timeout=300
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout


def scratch_on_amd(chip, folder, options):
    bitcode = next(Path("/usr/lib").glob("*/amdgcn/bitcode"))
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", f"--rocm-device-lib-path={bitcode}"]
    report = run(folder, *CLANG, *options, *target, "-Rpass-analysis=kernel-resource-usage")
    usage = re.findall(r"Function Name: (\w+).*?ScratchSize \[bytes/lane\]: (\d+).*?VGPRs Spill: (\d+)", report, re.S)
    return {kernel: int(scratch) + int(spilled) for kernel, scratch, spilled in usage}


def scratch_on_nvidia(chip, folder, options):
    library = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", "/usr/lib/clc/nvptx64--nvidiacl.bc"]
    run(folder, *CLANG, *options, "-target", "nvptx64-nvidia-nvcl", f"-march={chip}", *library, "-o", "kernels.ptx")
    report = run(folder, PTXAS, "-v", f"-arch={chip}", "kernels.ptx")
    usage = re.findall(r"properties for (\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores", report)
    return {kernel: int(stack) + int(spilled) for kernel, stack, spilled in usage}


def scratch_on_intel(chip, folder, options):
    compile_to = ["-device", chip, "-output", "kernels", "-output_no_suffix", "--format", "zebin"]
    run(folder, "ocloc", "compile", "-file", "kernels.cl", *compile_to, "-options", " ".join(options))
    # The binary describes each kernel in YAML, with an entry for any memory that a thread needs of its own.
    binary = next(path for path in Path(folder).glob("kernels*") if path.read_bytes().startswith(b"\x7fELF"))
    entries = re.split(rb"\n  - name: +", binary.read_bytes().partition(b"\nkernels:")[2].partition(b"\n...")[0])
    return {
        entry.split()[0].decode(): sum(
            map(int, re.findall(rb"usage: +(?:private|spill_fill|single)_space\s+size: +(\d+)", entry))
        )
        for entry in entries[1:]
        if b"execution_env" in entry
    }


TARGETS = {
    "AMD gfx1030": partial(scratch_on_amd, "gfx1030"),
    "AMD gfx90a": partial(scratch_on_amd, "gfx90a"),
    "Intel tgllp": partial(scratch_on_intel, "tgllp"),
    "Intel dg2": partial(scratch_on_intel, "dg2"),
    "NVIDIA sm_80": partial(scratch_on_nvidia, "sm_80"),
}


ONE_OF_EACH_MAKER = ("AMD gfx1030", "Intel tgllp", "NVIDIA sm_80")


def cases_for(names):
    """A title for each build and target. The defaults on BGR get every target; decodings take turns."""
    cases, makers = {}, cycle(ONE_OF_EACH_MAKER)
    for kind in (ALGORITHMS[name] for name in names):
        variants = [("", {}, COLOUR, (), TARGETS)]
        variants += [(settings, settings, COLOUR, (), ONE_OF_EACH_MAKER) for settings in settings_for(kind)]
        variants += [(frames, {}, frames, (), ONE_OF_EACH_MAKER) for frames in OTHER_FORMATS]
        variants += [(name, {}, COLOUR, decoding, [next(makers)]) for name, decoding in DECODINGS.items()]
        for title, settings, frames, decoding, targets in variants:
            for build, target in product(builds_for(kind, settings, frames, decoding), targets):
                cases.setdefault((build, target), f"{kind.NAME} {title} ({build[0][-1]})")
    return cases


def check(case, title):
    (files, options, header), target = case
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.cl").write_text(read_source(files, header))
        scratch = TARGETS[target](folder, ["-cl-std=CL1.2", *options])
    kernels = re.findall(r"^#define ARGUMENTS_OF_(\w+)", header, re.M)
    faults = [f"{kernel}: {scratch.get(kernel, 'no report')}" for kernel in kernels if scratch.get(kernel) != 0]
    print(f"{title}, {target}: {', '.join(faults) or f'{len(kernels)} kernels, no scratch'}", flush=True)
    return not faults


if __name__ == "__main__":
    cases = cases_for(sys.argv[1:] or ALGORITHMS)
    every_file = {path.relative_to(KERNEL_FOLDER).as_posix() for path in KERNEL_FOLDER.rglob("*.cl")}
    missed = every_file.difference(NO_ALGORITHMS_FILES, *(files for (files, _, _), _ in cases))
    if missed and not sys.argv[1:]:
        sys.exit(f"Nothing in .ci/variants.py builds {', '.join(sorted(missed))}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, cases, cases.values()))
    sys.exit(None if all(results) else "Some kernels use scratch memory")

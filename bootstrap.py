"""Makes clbgs's own environment in .venv, makes sure of an OpenCL runtime, and runs one task.

python3 bootstrap.py demo   write a demo video and picture
python3 bootstrap.py test   run the tests
python3 bootstrap.py gpu    run the tests on the GPU, then the whole benchmark into gpu-bench.json

Further arguments go to `clbgs demo`, pytest or `clbgs bench`.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = str(ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python")
CLBGS = [PYTHON, "-m", "clbgs"]

# PoCL links every kernel, for which it needs what comes with gcc.
SYSTEM_POCL = {
    "apt-get": [["update"], ["install", "-y", "--no-install-recommends", "pocl-opencl-icd", "gcc", "libc6-dev"]],
    "dnf": [["install", "-y", "pocl", "gcc"]],
    "zypper": [["--non-interactive", "install", "pocl", "gcc"]],
    "pacman": [["-S", "--needed", "--noconfirm", "pocl", "gcc"]],
}


def is_recent(python: str) -> bool:
    return not subprocess.run(
        [python, "-c", "import sys; sys.exit(sys.version_info < (3, 15))"], check=False
    ).returncode


def install(extras: str) -> None:
    if not is_recent(sys.executable):
        sys.exit("clbgs needs Python 3.15 or later. Run this with one, as in: python3.15 bootstrap.py demo")
    if subprocess.run([sys.executable, "-c", "import ensurepip"], check=False).returncode:
        sys.exit("This Python cannot make environments. On Debian and Ubuntu: apt install python3-venv")
    if not Path(PYTHON).with_name("activate").exists():  # written last, so a broken-off attempt is redone
        venv.create(ENVIRONMENT, with_pip=True)
    if not is_recent(PYTHON):
        sys.exit(f"{ENVIRONMENT} was made with a Python before 3.15. Delete it, and run this again.")
    print(f"Installing clbgs[{extras}] into {ENVIRONMENT}", flush=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".[{extras}]"], cwd=ROOT, check=True)
    if "test" in extras:  # for an example. It requires opencv-python, which would overwrite the tests' OpenCV
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--no-deps", "trackers"], check=True)


def ensure_opencl() -> None:
    if subprocess.run([*CLBGS, "devices"], check=False).returncode == 0:
        return
    manager = next(filter(shutil.which, SYSTEM_POCL), None)
    if manager is None:
        sys.exit("The PoCL wheel cannot work on this machine. Install a runtime as said above, then run this again.")
    print(f"The PoCL wheel cannot work on this machine, so installing the system's PoCL with {manager}.", flush=True)
    as_root = ["sudo"] if os.geteuid() else []
    for arguments in SYSTEM_POCL[manager]:
        subprocess.run([*as_root, manager, *arguments], check=True)
    subprocess.run([*CLBGS, "devices"], check=True)


def main(task: str, arguments: list[str]) -> None:
    install("bench" if task == "demo" else "bench,test")
    ensure_opencl()
    tests = [PYTHON, "-m", "pytest", "--numprocesses=auto", "--maxprocesses=4"]
    if task == "demo":
        subprocess.run([*CLBGS, "demo", *arguments], check=True)
    elif task == "test":
        subprocess.run([*tests, *arguments], cwd=ROOT, check=True)
    else:
        os.environ.setdefault("CLBGS_DEVICE", "gpu")
        subprocess.run(tests, cwd=ROOT, check=True)
        bench = [*CLBGS, "bench", "--full", "--profile", "--json", *arguments]
        report = subprocess.run(bench, stdout=subprocess.PIPE, check=True)
        Path("gpu-bench.json").write_bytes(report.stdout)
        print("Wrote gpu-bench.json")


if __name__ == "__main__":
    if sys.argv[1:2] not in (["demo"], ["test"], ["gpu"]):
        sys.exit(__doc__)
    try:
        main(sys.argv[1], sys.argv[2:])
    except (subprocess.CalledProcessError, FileNotFoundError) as failure:
        sys.exit(str(failure))

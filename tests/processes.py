"""Runs Python in a process of its own, for what cannot be undone within one."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import clbgs

SEARCH_PATH = os.pathsep.join([str(Path(clbgs.__file__).parents[1]), str(Path(__file__).parent)])


def environment(**changes):
    """This process's, with clbgs and the tests' modules importable. None removes a variable."""
    variables = {**os.environ, "PYTHONPATH": SEARCH_PATH, **changes}
    return {name: str(value) for name, value in variables.items() if value is not None}


def python(*arguments, cwd=None, prefix=(), stdin="", **variables):
    command = [*prefix, sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment(**variables), input=stdin, capture_output=True, text=True, timeout=300
    )


def output_of(code, **options):
    """What the code prints. It must succeed, with nothing on stderr."""
    result = python("-c", dedent(code), **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()

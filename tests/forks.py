"""Run the `evifuse` program in a process of its own, without two seconds of imports each time.

Each process is forked from a server that has imported `preloaded`. It ends without Python's own
shutdown, so a test of how the program starts or exits must use `subprocess`.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["preloaded"])


class Fork:
    """Like `Popen` for `evifuse *arguments`, with a pipe for input and two files for output."""

    def __init__(self, arguments, out, err, cwd, env):
        reader, writer = _CONTEXT.Pipe(duplex=False)
        self._process = _CONTEXT.Process(target=_run, args=(arguments, reader, out, err, cwd, env))
        with reader, writer, chdir(Path(__file__).parent):  # The server looks for modules there.
            self._process.start()
            self.stdin = os.fdopen(os.dup(writer.fileno()), "wb")
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout):
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise subprocess.TimeoutExpired("evifuse", timeout)
        return self._process.exitcode


def _run(arguments, reader, out, err, cwd, env):
    with reader, out.open("ab") as stdout, err.open("ab") as stderr:
        for number, stream in enumerate([reader, stdout, stderr]):
            os.dup2(stream.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.stdin, sys.argv[1:] = os.fdopen(0, closefd=False), arguments
    runpy.run_module("evifuse", run_name="__main__")

"""Run the `evifuse` program in a process of its own, without two seconds of imports each time.

Each process is forked from a server that has imported `preloaded`. It ends without Python's own
shutdown, so a test of how the program starts or exits must use `subprocess`.
"""

import json
import multiprocessing
import os
import runpy
import socket
import subprocess
import sys
from contextlib import chdir, contextmanager, suppress
from functools import cache
from multiprocessing import forkserver
from multiprocessing.connection import Connection, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread

import pytest
from small import shrink

HERE = Path(__file__).parent
_POLLING = Lock()  # An exit code can be read only once, and starting a process polls the others.


@cache
def start_server():
    forkserver.set_forkserver_preload(["preloaded"])
    with chdir(HERE):  # The server looks for modules where it starts.
        forkserver.ensure_running()


class Fork:
    """Like `Popen` for `evifuse *arguments`. The streams are descriptors; input may be a `PIPE`."""

    def __init__(self, arguments, stdin, stdout, stderr, cwd, env, small=False):
        start_server()
        if piped := stdin == subprocess.PIPE:
            stdin, writer = os.pipe()
            self.stdin = os.fdopen(writer, "wb")
        streams = [Connection(os.dup(number)) for number in (stdin, stdout, stderr)]
        self._process = multiprocessing.get_context("forkserver").Process(
            target=_run, args=(arguments, streams, cwd, env, small)
        )
        with _POLLING:
            self._process.start()
        for stream in streams:
            stream.close()
        if piped:
            os.close(stdin)
        self.pid = self._process.pid
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        with _POLLING:
            return self._process.exitcode

    def wait(self, timeout=None):
        if not wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired("evifuse", timeout)
        return self.poll()


def _run(arguments, streams, cwd, env, small):
    for number, stream in enumerate(streams):
        with stream:
            os.dup2(stream.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    if small:
        shrink(pytest.MonkeyPatch())
    sys.stdin, sys.argv[1:] = os.fdopen(0, closefd=False), arguments
    runpy.run_module("evifuse", run_name="__main__")


@contextmanager
def forking_command(small):
    """Yield a folder for `PATH`, whose `evifuse` hands its arguments and streams to a `Fork`."""
    forks, replies = [], []

    def accept():
        with suppress(OSError):
            while True:
                link = server.accept()[0]
                streams = socket.recv_fds(link, 1, 3)[1]
                with link.makefile() as request:
                    arguments, cwd, env = json.loads(request.readline())
                forks.append(fork := Fork(arguments, *streams, cwd, env, small))
                for stream in streams:
                    os.close(stream)
                replies.append(Thread(target=reply, args=(link, fork)))
                replies[-1].start()

    def reply(link, fork):
        with link, suppress(OSError):
            link.sendall(b"%d\n" % fork.pid)
            link.sendall(b"%d\n" % fork.wait())

    start_server()
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        command = Path(folder, "evifuse")
        command.write_text(f"#!{sys.executable} -S\n{(HERE / 'fork_client.py').read_text()}")
        command.chmod(0o700)
        server.bind(f"{command}.socket")
        server.listen()
        Thread(target=accept, daemon=True).start()
        try:
            yield folder
        finally:
            for fork in forks:
                fork.kill()
            for thread in replies:
                thread.join()

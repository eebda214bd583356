import subprocess
import sys

import pytest

FORK = """
import os, signal, threading, time
from numba.core import event
from evifuse.runtime.jit import inlined
from evifuse.runtime.lazy import cached_property

inside = threading.Event()

def pause():
    if threading.current_thread() is not threading.main_thread():
        inside.set()
        time.sleep(0.3)
    return 7

class Part:
    value = cached_property(lambda self: pause())

class Compiler(event.Listener):
    on_start = on_end = lambda self, _: pause()

event.register("numba:compile", Compiler())
work = lambda: {}
threading.Thread(target=work).start()
inside.wait()
if not os.fork():
    signal.alarm(30)
    os._exit(work())
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
@pytest.mark.parametrize("work", ["Part().value", "inlined(lambda: 7)()"])
def test_a_child_can_do_what_another_thread_was_doing_at_the_fork(work):
    command = [sys.executable, "-c", FORK.format(work)]
    assert subprocess.check_output(command, timeout=100).strip() == b"7"

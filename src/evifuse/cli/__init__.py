"""The command line: arguments in, text out."""

import gc
import signal


def main() -> None:
    """Run the ``evifuse`` program."""
    # The libraries' many objects live to the end. Searching them for cycles, while they load and
    # again at exit, would take a fifth of a short command's time.
    gc.set_threshold(200_000)
    from evifuse.cli.app import app
    from evifuse.cli.console import show_log

    show_log()
    signal.signal(signal.SIGTERM, _terminate)
    try:
        app(prog_name="evifuse")
    finally:
        gc.freeze()


def _terminate(number: int, frame: object) -> None:
    """End at once, as the signal would, since unwinding could wait on a thread or a pipe."""
    from evifuse.io.atomic import remove_unfinished

    remove_unfinished()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    raise SystemExit(128 + number)  # The first process of a container ignores the default.

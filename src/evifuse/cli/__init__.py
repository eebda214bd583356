"""The command line: arguments in, text out."""

import gc


def main() -> None:
    """Run the ``evifuse`` program."""
    # The libraries' many objects live to the end. Searching them for cycles, while they load and
    # again at exit, would take a fifth of a short command's time.
    gc.set_threshold(200_000)
    from evifuse.cli.app import app
    from evifuse.cli.console import show_log

    show_log()
    try:
        app(prog_name="evifuse")
    finally:
        gc.freeze()

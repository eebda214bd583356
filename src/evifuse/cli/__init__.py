"""The command line: arguments in, text out."""


def main() -> None:
    """Run the ``evifuse`` program."""
    from evifuse.cli.app import app
    from evifuse.cli.console import show_log

    show_log()
    app(prog_name="evifuse")

"""The command line: arguments in, text out."""


def main() -> None:
    """Run the ``evifuse`` program."""
    from evifuse.cli.app import app

    app(prog_name="evifuse")

"""Every example in the README and the docs runs as written, and every link leads somewhere.

A page's `python` and `sh` blocks run in order in one scratch folder, in one namespace and one
shell. Commands that install something or need another host are fenced as `shell`, and not run.
"""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Timer

import pytest
import typer
from forks import forking_command
from network.mosquitto import MOSQUITTO
from small import shrink

from evifuse.cli.app import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), ROOT / "examples/README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
INSTALLS_OR_REMOTE = re.compile(r"\binstall\b|^make\b|^git clone\b|mqtts://|tls://", re.MULTILINE)
MQTT_PORT, PAGE_SECONDS = "1883", 300
# Every page gets a share of the example tables' rows, which keeps it quick.
STRIDES = {"landsat.csv": 25, "occupancy.csv": 30}
OWN_STRIDES = {
    "README.md": {"occupancy.csv": 1},  # It learns from the first 10,000 rows.
    "live-occupancy.md": {"occupancy.csv": 1},  # It plays every minute.
    "report.md": {"landsat.csv": 10},  # It samples 600 rows.
    "scale.md": {"landsat.csv": 4},  # It reads several blocks of 200 kB.
}
# This runs the installed program, which starts workers. The other pages fork it, on one thread.
INSTALLED = {"scale.md"}
# These cross-validate many models and check no figure, so the models are small.
SMALL = {"command-line.md", "drop-sensors.md", "report.md"}


def examples(page):
    return [block for block in FENCED.findall(page.read_text()) if block[0] in ("python", "sh")]


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def port():
    """Stands in for MQTT's own, so that no example reaches a broker that was already running."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@pytest.fixture
def scratch(tmp_path, monkeypatch, port):
    """A working folder with the examples."""
    settings = shutil.copytree(ROOT / "examples", tmp_path / "examples") / "mosquitto.conf"
    settings.write_text(settings.read_text().replace(MQTT_PORT, port))
    programs = [Path(sys.executable).parent, os.environ["PATH"], "/usr/sbin"]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, programs)))
    monkeypatch.setenv("EVIFUSE_BROKER", f"mqtt://127.0.0.1:{port}")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@contextmanager
def shell(folder):
    """Yield `run(code)`. Variables and background jobs last from one call to the next."""
    bash = subprocess.Popen(
        ["bash", "-euo", "pipefail"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )

    def end():
        with suppress(ProcessLookupError):
            os.killpg(bash.pid, signal.SIGKILL)

    def run(code):
        (folder / ".block").write_text(code)
        print("source ./.block </dev/null >&2; echo done", file=bash.stdin, flush=True)
        assert bash.stdout.readline(), f"this failed, or never ended:\n{code}"

    watchdog = Timer(PAGE_SECONDS, end)
    watchdog.start()
    with bash:
        try:
            yield run
        finally:
            watchdog.cancel()
            end()


@each([page for page in PAGES if examples(page)])
def test_the_examples_run(page, scratch, port, require, monkeypatch):
    if any("mosquitto" in code for _, code in examples(page)):
        require(MOSQUITTO, "Mosquitto")
    for name, stride in (STRIDES | OWN_STRIDES.get(page.name, {})).items():
        table = scratch / "examples" / name
        table.write_text("".join(table.read_text().splitlines(keepends=True)[::stride]))
    if page.name in SMALL:
        shrink(monkeypatch)
    namespace = {"__name__": "example"}
    with ExitStack() as stack:
        if page.name not in INSTALLED:
            monkeypatch.setenv("EVIFUSE_THREADS", "1")
            folder = stack.enter_context(forking_command(page.name in SMALL))
            monkeypatch.setenv("PATH", folder, prepend=os.pathsep)
        run = stack.enter_context(shell(scratch))
        for number, (language, code) in enumerate(examples(page), 1):
            code = re.sub(rf"\b{MQTT_PORT}\b", port, code)
            if language == "sh":
                run(code)
            else:
                exec(compile(code, f"{page.name}, example {number}", "exec"), namespace)


@pytest.mark.parametrize("code", ["false\ntrue\n", "false | cat\n", "echo $unset_name\n"])
def test_a_failing_command_fails_its_page(code, scratch):
    with shell(scratch) as run, pytest.raises(AssertionError, match="this failed"):
        run(code)


def test_a_forked_command_keeps_its_output_and_fails_its_page(scratch):
    with forking_command(small=False) as folder, shell(scratch) as run:
        run(f"{folder}/evifuse combine examples/zadeh.json | grep -c dempster")
        with pytest.raises(AssertionError, match="this failed"):
            run(f"{folder}/evifuse combine absent.json")


@each(PAGES)
def test_commands_are_exempt_only_if_they_install_or_need_another_host(page):
    for language, code in FENCED.findall(page.read_text()):
        if language in ("", "bash", "console", "py", "shell"):
            assert language == "shell", f"fence this as sh, python, shell or text:\n{code}"
            assert INSTALLS_OR_REMOTE.search(code), f"fence this as sh, so that it runs:\n{code}"


@each(PAGES)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_every_command_has_a_section_and_every_option_a_mention():
    commands = typer.main.get_command(app).commands
    assert set(commands) <= anchors(ROOT / "docs/command-line.md")
    mentioned = set(re.findall(r"-[\w-]+", "".join(page.read_text() for page in PAGES)))
    options = [p.opts for c in commands.values() for p in c.params if p.opts[0].startswith("-")]
    assert [names for names in options if not mentioned & set(names)] == []

"""Cross-compile C for a Cortex-M4, and run it under QEMU."""

import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

BOARD = Path(__file__).parent / "board"
TOOLS = shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm")
_COMPILE = (
    "arm-none-eabi-gcc -std=c99 -Wall -Wextra -Werror -Os -mcpu=cortex-m4 -mthumb -mfloat-abi=hard "
    "-mfpu=fpv4-sp-d16 -ffunction-sections -fdata-sections -Wl,--gc-sections -nostartfiles "
    "--specs=nano.specs -o firmware"
)
_EMULATE = (
    "qemu-system-arm -M mps2-an386 -display none -monitor none -serial none -nic none "
    "-icount shift=0 -chardev file,id=out,path=output -semihosting-config enable=on,chardev=out "
    "-kernel firmware"
)
_PER_TICK = 40  # An instruction takes a nanosecond here, and the board's clock runs at 25 MHz.


class Run(NamedTuple):
    """The sizes are the whole firmware's, in bytes. `ram` includes the deepest stack."""

    lines: list[str]
    flash: int
    ram: int
    instructions: int


def emulate(folder, files, given, flags=()):
    """Build these C files in `folder` with the board's, and run them on the bytes `given`."""

    def run(*command):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (folder / "input").write_bytes(given)
    board = "-I.", f"-I{BOARD}", f"-T{BOARD / 'board.ld'}", BOARD / "board.c"
    run(*_COMPILE.split(), *flags, *board, *files, "-lm")
    text, data, bss = map(int, run("arm-none-eabi-size", "firmware").splitlines()[1].split()[:3])
    run(*_EMULATE.split())
    *lines, stack, ticks = (folder / "output").read_text().splitlines()
    return Run(lines, text + data, data + bss + int(stack), int(ticks) * _PER_TICK)


def emulate_node(sources, folder, time, readings):
    """Run a timeline model's node on readings of shape (samples, columns)."""
    sources.write(folder)
    reading = "<f8" if "typedef double" in sources.files["evifuse_model.h"] else "<f4"
    samples = np.zeros(len(time), [("time", "<i8"), ("readings", reading, readings.shape[1:])])
    samples["time"], samples["readings"] = np.rint(1e6 * time), readings
    return emulate(folder, ["evifuse_model.c", BOARD / "node.c"], samples.tobytes())

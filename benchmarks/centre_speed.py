"""The fusion centre's speed, replayed and live, for a table model and for a timeline model.

The `network_*.py` scripts give the methods. Run alone, they are longer and measure memory too.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import network_live
import network_replay
import network_timeline


def figures():
    with TemporaryDirectory() as name:
        folder = Path(name)
        yield from network_replay.speed(folder, 600_000, [4])
        network_timeline.prepare(folder)
        yield from network_timeline.replay(folder)
        if not shutil.which("mosquitto"):
            print("The live figures need Mosquitto, which is not installed.")
            return
        yield from network_timeline.live(folder, paced_seconds=3)
    yield from network_live.figures(paced_seconds=3, rounds=1)

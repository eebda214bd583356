"""What a forked process would load first: the libraries, and the default model with its kernels.

Nothing here may start a pool of threads, as a Polars query does, since a fork would lack them.
"""

import gc
from importlib import import_module

import numpy as np
import pytest
from small import shrink
from typer.testing import CliRunner

from evifuse import FusionClassifier
from evifuse.cli.app import app

for name in ["jinja2", "paho.mqtt.client", "rich.progress", "evifuse.cli.live_table"]:
    import_module(name)
CliRunner().invoke(app, ["inspect", "absent.evf"])  # Typer loads its validators only now.
with pytest.MonkeyPatch.context() as patch:
    shrink(patch)
    X, y = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 3
    FusionClassifier({"a": [0, 1], "b": [2, 3]}, random_state=0).fit(X, y).assess(X)
gc.freeze()

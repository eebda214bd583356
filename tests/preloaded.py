"""The libraries that every forked process would load. The package itself still loads in each."""

import gc
from importlib import import_module

import numba

for name in ["paho.mqtt.client", "polars", "pytest", "rich.console", "sklearn.base", "typer"]:
    import_module(name)
numba.njit(lambda: None)()  # Numba loads most of itself on first use.
gc.freeze()

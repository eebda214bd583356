"""The default model on real tables, beside per-sensor stacking and fault-trained LightGBM.

    python benchmarks/fusion_speed.py DATA_FOLDER ROBUSTNESS_PY

The second path is the robustness yardstick, which supplies the first fold and the rivals. A batch
is the test rows, repeated. A ratio above 1 means that the default model is faster.
"""

import argparse
import runpy
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_seconds

BATCH = 30_000


def figures(yardstick, fold):
    rivals = {"stacking": "per-sensor stacking", "LightGBM": yardstick["FAULT_TRAINED"]}
    fits = [yardstick["product"](joint=True), *map(yardstick["BASELINES"].get, rivals.values())]
    models, found = [fit(fold) for fit in fits], {}
    batch = np.resize(fold.x_test, (BATCH, fold.x.shape[1]))
    for size, rows in {"batch": batch, "one row": batch[:1]}.items():
        ours, *theirs = best_seconds(*(partial(model.predict, rows) for model in models))
        found[size, "µs a row"] = 1e6 * ours / len(rows)
        found |= {(size, name): own / ours for name, own in zip(rivals, theirs, strict=True)}
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of tables")
    parser.add_argument("robustness", help="the robustness yardstick's file")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # Slow convergence, in the stock models.
    yardstick = runpy.run_path(arguments.robustness)
    found = {
        name: figures(yardstick, next(yardstick["folds"](arguments.data / f"{name}.csv")))
        for name in yardstick["SETS"]
    }
    print(pd.DataFrame(found).T.round(1).to_string())


if __name__ == "__main__":
    main()

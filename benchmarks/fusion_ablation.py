"""What each member of the default model's stack is worth, over several seeds.

    python benchmarks/fusion_ablation.py DATA_FOLDER ROBUSTNESS_PY

Each model is fitted once. Its pools are then fitted again on the same held-out answers, without
one member at a time. The figures are percentages wrong, as means over tables and folds.
"""

import argparse
import copy
import runpy
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from evifuse import FusionClassifier
from evifuse.models.fusion import stack
from evifuse.models.fusion.pooling import Pool


def variants(fold, seed):
    """The whole model, and a copy without each member."""
    given = {}

    def fit_pool(*arguments):
        pool = Pool.fit(*arguments)
        given[id(pool)] = arguments
        return pool

    with (
        mock.patch.object(stack, "Pool", mock.Mock(fit=fit_pool)),
        mock.patch.object(stack.Stack, "_pruned", lambda whole: whole),
    ):
        model = FusionClassifier(fold.sensors, random_state=seed)
        model.fit(fold.x, fold.y, groups=fold.groups)
    yield "nothing", model
    whole = model.fuser_.stack
    for index, name in enumerate(["vote", "states", *whole.members]):
        pools = []
        for logs, *rest in (given[id(pool)] for pool in whole.pools):
            pool = Pool.fit(np.delete(logs, index, axis=0), *rest)
            pools.append(replace(pool, weights=np.insert(pool.weights, index, 0)))
        lesser = copy.copy(model)
        lesser.fuser_ = replace(model.fuser_, stack=replace(whole, pools=pools))
        yield name, lesser


def errors(yardstick, fold, seed):
    rng, faults = np.random.default_rng(1), yardstick["FAULTS"].values()
    x = np.vstack([fold.x_test, *(yardstick["corrupt"](fold.x_test, fold, f, rng) for f in faults)])
    for name, model in variants(fold, seed):
        wrong = 100 * (model.predict(x).reshape(-1, len(fold.y_test)) != fold.y_test).mean(1)
        yield {"without": name, "seed": seed, "healthy": wrong[0], "faulty": wrong[1:].mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of tables")
    parser.add_argument("robustness", help="the robustness yardstick's file")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    yardstick = runpy.run_path(arguments.robustness)
    rows = pd.DataFrame(
        row | {"table": table}
        for table in yardstick["SETS"]
        for fold in yardstick["folds"](arguments.data / f"{table}.csv")
        for seed in range(arguments.seeds)
        for row in errors(yardstick, fold, seed)
    )
    by_table = rows.groupby(["without", "seed", "table"], sort=False).mean()
    by_seed = by_table.groupby(["without", "seed"], sort=False).mean()
    print(by_seed.groupby("without", sort=False).agg(["mean", "std"]).round(2).to_string())


if __name__ == "__main__":
    main()

"""Raw rows to classes on real recordings, beside pandas windows and LightGBM.

    python benchmarks/timeline_speed.py DATA_FOLDER TIMELINES_PY [NAME...]

The second path is the timelines yardstick, which supplies the first fold and the rival. A speed-up
above 1 means that `TimelineClassifier` is faster.
"""

import argparse
import runpy
from functools import partial
from pathlib import Path

import pandas as pd
from timing import best_seconds, once


def figures(yardstick, table, setting):
    healthy = table[table["broken"].isna()] if "broken" in table else table
    train, test = next(yardstick["folds"](healthy))
    fits, models = (yardstick["product"], yardstick["BASELINES"]["LightGBM"]), []
    fitting = once(*(lambda fit=fit: models.append(fit(train, setting)) for fit in fits))
    ours, theirs = best_seconds(*(partial(own, yardstick["inputs"](test)) for own in models))
    return {
        "fit, s": fitting[0],
        "rival's fit, s": fitting[1],
        "predict, s": ours,
        "rival's predict, s": theirs,
        "speed-up": theirs / ours,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of tables")
    parser.add_argument("timelines", help="the timelines yardstick's file")
    parser.add_argument("names", nargs="*", help="the recordings; all by default")
    arguments = parser.parse_args()
    yardstick, found = runpy.run_path(arguments.timelines), {}
    for name in arguments.names or yardstick["SETS"]:
        table = pd.read_parquet(arguments.data / "recordings" / f"{name}.parquet")
        found[name] = figures(yardstick, table, yardstick["SETS"][name])
    table = pd.DataFrame(found).T
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()

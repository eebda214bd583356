"""The default model's sets, abstention, health and rejection, and its error under unseen faults.

    python benchmarks/fusion_quality.py DATA_FOLDER ROBUSTNESS_PY

The second path is the robustness yardstick, which supplies the folds and the stock models. Shares
are percentages. A fault hits a random third of each row's sensors.
"""

import argparse
import runpy
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from evifuse.models.faults import FAULTS, corrupt

OTHER_TABLES = ("pima", "wine", "breast_cancer_wisconsin", "sensit_nodes")
COVERAGE, ERROR_RATE = 0.9, 0.05


def saturation(x, healthy, rng):
    """Clip to the middle half of the healthy readings."""
    return np.clip(x, *np.nanpercentile(healthy, [25, 75], axis=0))


def spike(x, healthy, rng):
    """Move one column by eight standard deviations."""
    struck = np.arange(x.shape[1]) == rng.integers(x.shape[1], size=(len(x), 1))
    return x + struck * 8 * np.nanstd(healthy, 0) * rng.choice([-1, 1], (len(x), 1))


def quantisation(x, healthy, rng):
    """Round to steps of two standard deviations."""
    step = np.maximum(2 * np.nanstd(healthy, 0), 1e-12)
    return np.round(x / step) * step


SIMULATED = {name: fault for name, fault in FAULTS.items() if fault.in_training}
UNSEEN = {
    **{name: fault for name, fault in FAULTS.items() if not fault.in_training},
    "sign flip": lambda x, healthy, rng: -x,
    "saturation": saturation,
    "spike": spike,
    "quantisation": quantisation,
    "partial gaps": lambda x, healthy, rng: np.where(rng.random(x.shape) < 0.5, np.nan, x),
    "swapped columns": lambda x, healthy, rng: np.roll(x, 1, axis=1),
}


def faulty_copies(fold, faults):
    rng = np.random.default_rng(1)
    return {
        name: corrupt(fold.x_test, fold.sensors, fold.x, fault, rng)
        for name, fault in faults.items()
    }


def assurance(model, fold):
    """Sets and abstention on healthy rows, and under simulated and unseen faults."""
    conditions = {"healthy": [fold.x_test]} | {
        name: [x for x, _ in faulty_copies(fold, faults).values()]
        for name, faults in (("simulated", SIMULATED), ("unseen", UNSEEN))
    }
    for condition, copies in conditions.items():
        x, y = np.vstack(copies), np.tile(fold.y_test, len(copies))
        sets, decisions = model.predict_set(x, COVERAGE), model.decide(x, error_rate=ERROR_RATE)
        decided = ~decisions.reason.astype(bool)
        figures = {
            "coverage": 100 * (sets & (model.classes_ == y[:, None])).any(1).mean(),
            "set size": sets.sum(1).mean(),
            "error if decided": 100 * np.mean((decisions.label != y)[decided]),
            "decided": 100 * decided.mean(),
            "undecided by default": 100 * np.mean(~model.assess(x).decided),
        }
        yield condition, figures


def health_auc(model, fold):
    """Sensors that the fault left unchanged, or that were absent anyway, are not counted."""
    own = list(fold.sensors.values())
    present = np.column_stack([~np.isnan(fold.x_test[:, columns]).all(1) for columns in own])
    aucs = {}
    for name, (x, hit) in faulty_copies(fold, SIMULATED | UNSEEN).items():
        same = np.isclose(x, fold.x_test, equal_nan=True)
        changed = np.column_stack([~same[:, columns].all(1) for columns in own])
        counted = present & (changed | ~hit)
        if hit[counted].any():
            aucs[name] = roc_auc_score(hit[counted], -model.assess(x).health[counted])
    return aucs


def rejection(fit, fold, left_out):
    kept, new = fold.y != left_out, fold.y_test == left_out
    groups = None if fold.groups is None else fold.groups[kept]
    model = fit(replace(fold, x=fold.x[kept], y=fold.y[kept], groups=groups))
    seen = model.assess(fold.x_test)
    abstained = model.decide(fold.x_test, error_rate=ERROR_RATE).reason.astype(bool)
    return {
        "new undecided": 100 * np.mean(~seen.decided[new]),
        "known undecided": 100 * np.mean(~seen.decided[~new]),
        "new, error_rate": 100 * abstained[new].mean(),
        "known, error_rate": 100 * abstained[~new].mean(),
        "AUC of confidence": roc_auc_score(new, -seen.confidence),
    }


def errors(model, fold):
    copies = [x for x, _ in faulty_copies(fold, UNSEEN).values()]
    return {
        "healthy": 100 * np.mean(model.predict(fold.x_test) != fold.y_test),
        "faulty": 100 * np.mean([model.predict(x) != fold.y_test for x in copies]),
    }


def write_digits(path):
    x, y = load_digits(return_X_y=True)
    names = [f"row{at // 8}.px{at % 8}" for at in range(64)]
    pd.DataFrame(x, columns=names).assign(label=y).to_csv(path, index=False)
    return path


def show(title, table):
    print(f"\n{title}\n{table.round(2).to_string()}", flush=True)


def with_mean(table):
    return pd.concat([table, table.mean().to_frame("mean").T])


def report_self_knowledge(fit, first_folds):
    assured, aucs, rejected = {}, {}, {}
    for name, fold in first_folds.items():
        model = fit(fold)
        for condition, figures in assurance(model, fold):
            assured.setdefault(condition, {})[name] = figures
        aucs[name] = health_auc(model, fold)
        if len(classes := np.intersect1d(fold.y, fold.y_test)) > 2:
            drawn = np.random.default_rng(0).choice(classes, 2, replace=False)
            rejected[name] = pd.DataFrame([rejection(fit, fold, k) for k in drawn]).mean()
    for condition, rows in assured.items():
        title = f"Sets at {COVERAGE} and decisions at {ERROR_RATE}, first fold: {condition}"
        show(title, with_mean(pd.DataFrame(rows).T))
    show("AUC of health", pd.DataFrame(aucs).T.agg(["mean", "min", "max"]).T)
    show("A class left out of training, two in turn", with_mean(pd.DataFrame(rejected).T))


def report_errors(fit, stock, folds):
    rows = [
        {"model": model, "table": table, **errors(build(fold), fold)}
        for table, own in folds.items()
        for fold in own
        for model, build in {"evifuse": fit, **stock}.items()
    ]
    for condition in ("healthy", "faulty"):
        table = with_mean(pd.DataFrame(rows).pivot_table(condition, "table", "model"))
        table["over best stock"] = table["evifuse"] / table[list(stock)].min(axis=1)
        show(f"Error on other tables, with unseen faults: {condition}", table.T)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of tables")
    parser.add_argument("robustness", help="the robustness yardstick's file")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # Empty columns and slow convergence, in the stock models.
    yardstick = runpy.run_path(arguments.robustness)
    read, fit = yardstick["folds"], yardstick["product"](joint=True)
    others = {name: list(read(arguments.data / f"{name}.csv")) for name in OTHER_TABLES}
    with tempfile.TemporaryDirectory() as folder:
        others["digits"] = list(read(write_digits(Path(folder) / "digits.csv")))
    first = {name: next(read(arguments.data / f"{name}.csv")) for name in yardstick["SETS"]}
    report_self_knowledge(fit, first | {name: own[0] for name, own in others.items()})
    stock = dict(yardstick["BASELINES"])
    del stock[yardstick["FAULT_TRAINED"]]
    report_errors(fit, stock, others)


if __name__ == "__main__":
    main()

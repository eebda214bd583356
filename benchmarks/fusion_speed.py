"""The default model beside per-sensor stacking: fitting, a large batch, and one row."""

from functools import partial

from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from timing import best_seconds, once

from evifuse import FusionClassifier


def stacking(sensors):
    forest = RandomForestClassifier(30, min_samples_leaf=3, random_state=0)
    parts = [
        (name, make_pipeline(ColumnTransformer([("own", "passthrough", columns)]), forest))
        for name, columns in sensors.items()
    ]
    return StackingClassifier(parts, LogisticRegression(max_iter=1000), cv=3)


def table(rows, sensors, width, classes):
    columns = sensors * width
    X, y = make_classification(
        rows,
        columns,
        n_informative=min(columns, 12),
        n_redundant=max(columns - 12, 0) // 2,
        n_classes=classes,
        random_state=0,
    )
    return X, y, {f"s{s}": list(range(s * width, (s + 1) * width)) for s in range(sensors)}


if __name__ == "__main__":
    FusionClassifier().fit(*table(200, 4, 2, 2)[:2])  # Loads the kernels.
    print("sensors x columns, classes | fit: ours / stacking | speed-up on 50,000 rows, one row")
    for shape in [(2, 40, 2), (4, 8, 6), (8, 1, 4), (16, 10, 12)]:
        X, y, sensors = table(55_000, *shape)
        ours, theirs = FusionClassifier(sensors, random_state=0), stacking(sensors)
        fits = once(*(partial(model.fit, X[:5000], y[:5000]) for model in (ours, theirs)))
        line = f"{shape[0]:2} x {shape[1]:2}, {shape[2]:2} | {fits[0]:5.2f} s / {fits[1]:5.2f} s"
        for rows in (X[5000:], X[-1:]):
            a, b = best_seconds(partial(ours.predict, rows), partial(theirs.predict, rows))
            line += f" | {a * 1e3:7.2f} ms, {b / a:5.1f}x"
        print(line, flush=True)
    for rows in (10_000, 100_000, 1_000_000):
        X, y, sensors = table(rows, 4, 8, 6)
        (fit,) = once(partial(FusionClassifier(sensors, random_state=0).fit, X, y))
        print(f"fit on {rows:,} rows: {fit:.1f} s")

"""An exported timeline model beside an emlearn forest, on an emulated Cortex-M4.

Both take the same features and learn from the same rows. The forest gains trees until its firmware
takes at least the flash of our classifier's. It is given the training mean for a missing feature.
Half of the subjects train, and the rest test with each fault in each sensor throughout.

    python benchmarks/export_size.py [hapt daphnet]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import emlearn
import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier

from evifuse import FusionClassifier, TimelineClassifier
from evifuse.export import to_c

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from export.emulator import emulate, emulate_node  # noqa: E402
from export.recorded import FAULTS  # noqa: E402

EMULATED_ROWS = 300
# It classifies rows of features, and writes each class.
PROGRAM = """
#include "board.h"
#include "{header}"

void run(void)
{{
    static {reading} x[{width}];
    for (float value; ;) {{
        for (int j = 0; j < {width}; x[j++] = value)
            if (!read_input(&value, sizeof value)) return;
        start_counting();
        {classify}
        stop_counting();
        write_number((uint32_t)label);
    }}
}}
"""


def fit(train):
    """The timeline model, and the features and labels that its classifier learned from."""
    model = TimelineClassifier(classifier=FusionClassifier(joint=False), random_state=0)
    learn = FusionClassifier.fit_held_out
    with patch.object(FusionClassifier, "fit_held_out", autospec=True, side_effect=learn) as spy:
        model.fit(train.drop("label", "group"), train["label"], train["group"])
    return model, *spy.call_args.args[1:3]


def classify(folder, files, header, reading, call, features, flags=()):
    text = PROGRAM.format(header=header, reading=reading, width=features.shape[1], classify=call)
    (folder / "classify.c").write_text(text)
    given = features[:: len(features) // EMULATED_ROWS][:EMULATED_ROWS].astype("<f4").tobytes()
    return emulate(folder, ["classify.c", *files], given, flags)


def forest_of(flash, X, y, folder):
    """The forest with the fewest trees that takes so much flash, and its run."""
    trees, flags = 5, [f"-I{emlearn.includedir}", "-w"]
    while True:
        forest = RandomForestClassifier(trees, min_samples_leaf=3, random_state=0).fit(X, y)
        code = emlearn.convert(forest, method="inline", dtype="float")
        code.save(file=str(folder / "forest.h"), name="forest")
        call = f"int label = forest_predict(x, {X.shape[1]});"
        ran = classify(folder, [], "forest.h", "float", call, X, flags)
        if ran.flash >= flash:
            return forest, ran
        trees = max(trees + 1, trees * flash // ran.flash)


def faulty(rows, sensors):
    rng = np.random.default_rng(0)
    yield "no fault", rows
    for name, fault in FAULTS.items():
        for columns in sensors.values():
            values = fault(rows[columns].to_numpy().astype(float), rng)
            yield name, rows.with_columns(pl.DataFrame(values, columns))


def compare(name, folder):
    table = pl.read_parquet(ROOT.parent / f"shared/data/recordings/{name}.parquet")
    trains = pl.col("group").is_in(table["group"].unique().sort().gather_every(2).to_list())
    train, test = table.filter(trains), table.filter(~trains)
    model, X, y = fit(train)
    windows, means = model.stages_.windows, np.nanmean(X, axis=0)

    to_c(model.classifier_).write(folder)
    call = "evifuse_decision made; evifuse_decide(x, &made); int label = made.label;"
    ours = classify(folder, ["evifuse_model.c"], "evifuse_model.h", "evifuse_reading", call, X)
    forest, theirs = forest_of(ours.flash, np.where(np.isnan(X), means, X), y, folder)
    print(f"\n{name}: {X.shape[1]} features, {len(forest.estimators_)} trees")
    for who, ran in (("our classifier", ours), ("emlearn forest", theirs)):
        print(f"{who}: {sizes(ran)}, {ran.instructions // EMULATED_ROWS:,} instructions a decision")
    sensor, columns = next(iter(model.sensors_.items()))
    one = test.filter(pl.col("recording") == test["recording"][0]).head(5_000)
    ran = emulate_node(to_c(model, sensor), folder, one["time"].to_numpy(), one[columns].to_numpy())
    print(f"node of {sensor}: {sizes(ran)}, {ran.instructions // len(ran.lines):,} a step")

    errors, labels = [], test["label"].to_numpy()
    for fault, rows in faulty(test.drop("label", "group"), model.sensors_):
        readings = (stream := model.stream()).read(rows)
        for steps in windows(readings, stream.memory.windows):
            truth, features = labels[steps.schedule.row], steps.features.copy()
            said = {
                "forest": forest.predict(np.where(np.isnan(features), means, features)),
                "classifier": model.classifier_.predict(features),
                "timeline": model.classes_[
                    model.stages_.decide(steps, stream.memory).verdicts.proba.argmax(1)
                ],
            }
            wrong = pl.DataFrame({who: own != truth for who, own in said.items()})
            errors.append(wrong.filter(truth.astype(bool)).with_columns(fault=pl.lit(fault)))
    by_fault = pl.concat(errors).group_by("fault", maintain_order=True).mean()
    overall = by_fault[1:].mean().with_columns(fault=pl.lit("mean of the faults"))
    with pl.Config(float_precision=3, tbl_rows=-1, tbl_hide_column_data_types=True):
        print(pl.concat([by_fault, overall]))


def sizes(ran):
    return f"{ran.flash / 1024:.1f} kB of flash, {ran.ram / 1024:.1f} kB of RAM"


if __name__ == "__main__":
    np.seterr(all="warn", under="ignore")  # Importing emlearn makes every underflow an error.
    for name in sys.argv[1:] or ["hapt", "daphnet"]:
        with TemporaryDirectory() as folder:
            compare(name, Path(folder))

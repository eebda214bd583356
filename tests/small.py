"""Fewer trees, simulated faults and repeats, for tests of an interface and not of accuracy."""

from importlib import import_module

CONSTANTS = {
    "models.fusion.tuning": {
        "TREES": 12,
        "TREE_RATE": 0.5,
        "LEAST_STEPS": 40,
        "MOST_STEPS": 100,
        "LEAST_SAMPLES": 1500,
        "SAMPLES_PER_ROW": 3,
    },
    "methods.baselines": {"_TREES": 10, "_CHOICE_TREES": 3, "_STACKED_TREES": 6},
    "evaluation.papers.dset_iris": {"SPLITS": 2},
    "evaluation.papers.rdsrc_accuracy": {"REPEATS": 2},
}


def shrink(patch):
    """Apply them through a `pytest.MonkeyPatch`."""
    patch.setenv("EVIFUSE_THREADS", "1")  # With so little to do, more only queue for the GIL.
    for module, constants in CONSTANTS.items():
        for name, value in constants.items():
            patch.setattr(import_module(f"evifuse.{module}"), name, value)

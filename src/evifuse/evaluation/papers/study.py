"""Run every experiment whose data is at hand."""

from os import PathLike

from evifuse.evaluation.papers import (
    dset_iris,
    dset_pima,
    dset_vehicles,
    paper_data,
    rdsrc_accuracy,
    rdsrc_features,
    rdsrc_memberships,
)
from evifuse.evaluation.papers.experiment import Track, silently
from evifuse.evaluation.papers.reproduction import Figure, Paper, Reproduction, Result, ResultTable
from evifuse.runtime.threads import single_threaded_blas

DSET_TITLE = "An Integrated Model for Robust Multisensor Data Fusion"
RDSRC_TITLE = (
    "A Reliability-Based Multisensor Data Fusion with Application in Target Classification"
)
DSET_EXPERIMENTS = {
    "Iris": dset_iris.run,
    "Pima": dset_pima.run,
    "Vehicles": dset_vehicles.run_pooled,
    "Nodes": dset_vehicles.run_nodes,
}


def reproduce(folder: str | PathLike[str] | None = None, track: Track = silently) -> Reproduction:
    """Recompute both papers' results, and set each beside its printed value.

    Every split and model is seeded, so two runs agree.

    Parameters
    ----------
    folder : path, optional
        Holds any of `pima.csv`, `breast_cancer_wisconsin.csv`, `sensit_vehicle.csv` and
        `sensit_nodes.csv`. Iris, Wine and the generated air targets need no file.
    track : callable, optional
        `track(steps, description)` yields the steps while it shows progress.

    Returns
    -------
    Reproduction
        The tables and figures of each paper, and the files that were not found.
    """
    datasets = paper_data.load(folder)
    rdsrc_data = {name: datasets[name] for name in rdsrc_features.TABLE_2 if name in datasets}
    with single_threaded_blas():  # On matrices this small, threads cost more than they save.
        dset = [
            result
            for name, run in DSET_EXPERIMENTS.items()
            if name in datasets
            for result in run(datasets[name], track)
        ]
        rdsrc = [
            *rdsrc_memberships.run(datasets["Iris"]),
            *rdsrc_features.run(rdsrc_data),
            *rdsrc_accuracy.run(rdsrc_data, track),
        ]
    return Reproduction(
        [_paper("DSET-E", DSET_TITLE, dset), _paper("RDSRC", RDSRC_TITLE, rdsrc)],
        {
            file.name: file.needed_for
            for name, file in paper_data.FILES.items()
            if name not in datasets
        },
    )


def _paper(method: str, title: str, results: list[Result]) -> Paper:
    tables = sorted(
        (each for each in results if isinstance(each, ResultTable)), key=lambda t: t.name
    )
    return Paper(method, title, tables, [each for each in results if isinstance(each, Figure)])

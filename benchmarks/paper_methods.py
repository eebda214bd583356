"""Prediction speed of RDSRC and DSET-E beside GaussianNB, on 200,000 rows."""

from functools import partial

from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from timing import best_seconds

from evifuse import DSETClassifier, RDSRCClassifier

for columns, classes in [(16, 4), (8, 2), (40, 8)]:
    X, y = make_classification(200_000, columns, n_informative=6, n_classes=classes, random_state=0)
    fours = {f"s{j}": range(j, j + 4) for j in range(0, columns, 4)}
    peer = GaussianNB().fit(X[:5000], y[:5000])
    for name, model in {
        "RDSRC": RDSRCClassifier(),
        "DSET-E, Euclidean, a sensor per column": DSETClassifier(distances=["euclidean"]),
        "DSET-E, Euclidean, sensors of 4 columns": DSETClassifier(fours, distances=["euclidean"]),
        "DSET-E, Mahalanobis, sensors of 4": DSETClassifier(fours, distances=["mahalanobis"]),
    }.items():
        model.fit(X[:5000], y[:5000])
        ours, theirs = best_seconds(partial(model.predict, X), partial(peer.predict, X))
        print(f"{columns} x {classes}  {name:42} {ours * 1e3:6.1f} ms  {theirs / ours:5.1f}x")

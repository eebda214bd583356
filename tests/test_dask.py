import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from evifuse import RDSRCClassifier

dd = pytest.importorskip("dask.dataframe")


@pytest.mark.parametrize("filesystem", ["fsspec", "arrow"])
def test_columns_of_parquet_files_keep_their_rows_together(tmp_path, filesystem):
    import evifuse.dask

    rng, columns = np.random.default_rng(0), ["a", "b", "c", "d", "e"]
    y = rng.integers(3, size=800)
    frame = pd.DataFrame(y[:, None] + rng.normal(size=(800, 5)), columns=columns)
    frame = frame.assign(label=y, run=np.arange(800) // 50)
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path, write_index=False)
    lazy, model = dd.read_parquet(tmp_path, filesystem=filesystem), RDSRCClassifier(random_state=0)
    frame = lazy.compute()  # Arrow lists the files in an order of its own.
    whole = clone(model).fit(frame[columns], frame["label"], frame["run"])
    wanted = whole.predict_proba(frame[columns])
    evifuse.dask.fit(model, lazy[columns], lazy["label"], lazy["run"])
    np.testing.assert_allclose(model.predict_proba(frame[columns]), wanted, atol=1e-9)
    labels = evifuse.dask.predict(model, lazy).compute().iloc[:, 0]
    np.testing.assert_array_equal(labels.astype(int), wanted.argmax(1))

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

from evifuse import ELMClassifier, FusionClassifier, RDSRCClassifier


@pytest.mark.parametrize("model", [ELMClassifier(random_state=0), RDSRCClassifier(spread=2.0)])
@pytest.mark.parametrize("form", [pd.DataFrame, np.array, lambda table: table.to_numpy().tolist()])
def test_pandas_na_among_objects_is_a_missing_reading(model, form):
    X, y = load_iris(return_X_y=True, as_frame=True)
    marked = X.astype({X.columns[2]: object})
    X.iloc[::7, 2], marked.iloc[::7, 2] = np.nan, pd.NA
    found, expected = (clone(model).fit(form(t), y).predict_proba(form(t)) for t in (marked, X))
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert marked.iloc[0, 2] is pd.NA


@pytest.mark.parametrize("model", [FusionClassifier(), ELMClassifier()], ids=repr)
def test_a_mapping_of_each_sensor_s_array_is_refused_with_what_to_do(model):
    X, y = load_iris(return_X_y=True)
    with pytest.raises(TypeError, match=r"not a mapping.*side by side"):
        model.fit({"sepal": X[:, :2], "petal": X[:, 2:]}, y)

import numpy as np
import pandas as pd
import pytest

from core.dataset.layout.schema import ColumnSpec
from core.modeling.training.recipes import get_recipe
from core.modeling.training.stacking import fit_stack
from core.modeling.training.training_data import LabelledDataset, create_thread_pool


@pytest.mark.parametrize("has_interactions", [False, True])
def test_fit_stack_adds_deep_xgboost_only_with_interactions(has_interactions):
    rng = np.random.default_rng(0)
    values = pd.DataFrame(rng.normal(size=(2000, 4)), columns=list("abcd"))
    signal = np.sign(values[["a", "b", "c"]].prod(axis=1)) * 3 if has_interactions else values.sum(axis=1)
    labels = (signal + values["a"] + rng.logistic(size=2000) > 0).to_numpy(int)
    columns = [ColumnSpec(name=name, role="input", kind="number") for name in values]
    with create_thread_pool() as pool:
        stack = fit_stack(
            LabelledDataset(values, columns, labels, np.array([False, True]), np.arange(2000)), get_recipe(), 0, pool
        )
    names = [result.name for result in stack.cv_results]
    assert (names[0] == "deep-xgboost") == ("deep-xgboost" in names) == has_interactions
    assert max(stack.ensembles_by_k) == len(names) and stack.build_predictor().has_exact_shap

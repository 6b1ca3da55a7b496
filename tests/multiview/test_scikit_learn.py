"""scikit-learn's own checks, on `MultiViewVAE`.

They pass one matrix, so a subclass cuts it into two views.
"""

import numpy as np
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from mvtut import MultiViewVAE

REFUSED = "it is refused, in words that name the view"
DO_NOT_APPLY = {
    "check_complex_data": REFUSED,
    "check_dtype_object": REFUSED,
    "check_estimators_empty_data_messages": REFUSED,
    "check_fit2d_1sample": REFUSED,
    "check_fit2d_1feature": "one column is not two views",
    "check_fit1d": "one column is not two views",
    "check_fit2d_predict1d": "one column is not two views",
    "check_n_features_in_after_fitting": "fitting needs 20 rows",
}


def halves(X):
    X = X.tocsc() if sparse.issparse(X) else np.asarray(X)
    return [X[:, ::2], X[:, 1::2]]


class OnHalves(MultiViewVAE):
    def fit(self, X, y=None):
        return super().fit(halves(X), y)

    def _map(self, method, X):
        return super()._map(method, halves(X))


@parametrize_with_checks(
    [OnHalves(4, max_steps=2, random_state=0)],
    expected_failed_checks=lambda _: DO_NOT_APPLY,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_table_that_is_cut_into_views():
    model = MultiViewVAE(4, random_state=0)
    pipeline = make_pipeline(FunctionTransformer(halves), model)
    grid = {"multiviewvae__max_steps": [1, 100]}
    X, y = load_iris(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    search = GridSearchCV(pipeline, grid, cv=2).fit(X[order], y[order])
    assert search.best_index_ == 1 and search.best_score_ > 0.85
    best = search.best_estimator_[-1].set_output(transform="pandas")
    assert best.transform(halves(X)).columns[-1] == "multiviewvae3"

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

from skaam._core.learning.subspace import fit_subspace, project


def rows_of(n, d):
    return np.random.default_rng(0).normal(size=(n, d)) * np.geomspace(1, 0.01, d)


@pytest.mark.parametrize("shape", [(60, 200), (200, 60)], ids=["wide", "tall"])
@pytest.mark.parametrize(("f_v", "max_modes"), [(1.0, 5), (1.0, 40), (0.3, 12), (0.9, None)])
def test_the_modes_are_scikit_learns_whether_few_or_all_are_computed(shape, f_v, max_modes):
    rows = rows_of(*shape)
    subspace, pca = fit_subspace(rows, f_v, max_modes), PCA().fit(rows)
    n_modes = min(np.searchsorted(pca.explained_variance_ratio_.cumsum(), f_v) + 1, max_modes or len(rows))
    assert_allclose(subspace["modes"], pca.components_[:n_modes], atol=1e-8)
    assert_allclose(subspace["variances"], pca.explained_variance_[:n_modes])
    assert subspace["total_variance"] == pytest.approx(rows.var(axis=0, ddof=1).sum())


def test_a_row_projects_alike_alone_and_among_others():
    rows = rows_of(80, 3000).astype(np.float32)
    subspace = fit_subspace(rows, 1.0)
    together = project(subspace, rows)
    assert_allclose(together, (rows - subspace["mean"]) @ subspace["modes"].T, atol=1e-4)
    assert_array_equal(together, [project(subspace, row) for row in rows])

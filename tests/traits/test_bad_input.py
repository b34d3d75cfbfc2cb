import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import sparse

from bnp_models.traits import Prior, fit, model
from bnp_models.traits.data import check_data

TABLE = pd.DataFrame([[1, 0], [0, 0], [2, 1]], index=["ann", "bo", "cy"], columns=["x", "y"])


@pytest.mark.parametrize("call", [fit, model])
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (-1, r"is negative \(-1\)"),
        (0.5, r"is not a whole number \(0.5\)"),
        (np.nan, "is missing"),
        (None, "is missing"),
        (pd.NA, "is missing"),
        (np.inf, "is past the limit"),
        (1e12, "is past the limit"),
        ("1O", "is not a number: '1O'"),
    ],
)
def test_a_bad_cell_is_named(call, value, cause):
    table = TABLE.astype(object)
    table.loc["cy", "y"] = value
    with pytest.raises(ValueError, match=f"row 'cy', column 'y' {cause}"):
        call(table)


@pytest.mark.parametrize("container", [np.array, sparse.csc_array, sparse.coo_matrix])
def test_places_in_arrays_count_from_zero(container):
    with pytest.raises(ValueError, match="row 2, column 1 is negative"):
        fit(container([[1, 0], [0, 0], [0, -3]]))


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ([], {}, "empty: it has no rows"),
        (TABLE.iloc[:0], {}, "empty: it has no rows"),
        (TABLE[[]], {}, "empty: it has no columns"),
        ([1, 0, 1], {}, "must have rows and columns"),
        ([[1, 0], [1]], {}, "Row 1 has 1 cells"),
        (np.ma.masked_equal([[1, 9]], 9), {}, "row 0, column 1 is missing"),
        (TABLE * 0, {}, "Every count in the table is 0"),
        (TABLE * 0, {"unseen": False}, "Every count in the table is 0"),
        (TABLE, {"family": "bernoulli"}, "row 'cy', column 'x' is 2, but the bernoulli family"),
        (TABLE, {"family": "gauss"}, "no family 'gauss'"),
        (TABLE, {"groups": [0, 1]}, "2 group labels for 3 rows"),
        (TABLE, {"groups": ["a", None, "b"]}, "label of row 'bo' is missing"),
        (TABLE, {"groups": "site"}, "groups='site' must name one column"),
        (TABLE.to_numpy(), {"groups": "x"}, "must be a DataFrame"),
        (TABLE, {"groups": 3}, "`groups` must be a column's name"),
        (TABLE, {"groups": pd.Series([0, 1, 1])}, "index does not match"),
        (TABLE, {"prior": {"a": 1}}, "must be a bnp_models.traits.Prior"),
    ],
)
def test_bad_tables_and_options(counts, options, message):
    with pytest.raises(ValueError, match=message):
        fit(counts, **options)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (lambda: {"a": 0}, r"`a` must lie in \(0, inf\)"),
        (lambda: {"rate": np.nan}, "`rate` must lie in"),
        (lambda: {"b": "2"}, "`b` must be a number"),
        (lambda: {"discount": 1.0}, r"`discount` must lie in \[0, 1\)"),
        (lambda: {"concentration": -0.5, "discount": 0.3}, r"must lie in \(-0.3, inf\)"),
        (lambda: {"a": dist.Normal()}, "prior on `a` must stay within"),
        (lambda: {"discount": dist.Gamma(1.0)}, "prior on `discount` must stay within"),
        (lambda: {"r": dist.Poisson(2.0)}, "continuous scalar"),
    ],
)
def test_bad_priors(fields, message):
    with pytest.raises(ValueError, match=message):
        Prior(**fields())


def test_a_series_of_groups_is_matched_by_index():
    data = check_data(TABLE, pd.Series({"cy": "north", "ann": "south", "bo": "north"}), None)
    assert list(data.group_names[data.groups]) == ["south", "north", "north"]


def test_a_sparse_input_is_left_as_it_was():
    counts = sparse.csr_array(([1.0, 1.0, 0.0], [0, 0, 1], [0, 3]), shape=(1, 2))
    assert check_data(counts, None, None).counts.toarray().tolist() == [[2, 0]]
    assert counts.data.tolist() == [1, 1, 0]

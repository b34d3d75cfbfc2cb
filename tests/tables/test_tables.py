import copy
import subprocess
import sys
from decimal import Decimal

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from bnp_models.dirichlet.data import check_data as check_compositions
from bnp_models.dpp.data import check_rows
from bnp_models.messages import InputWarning
from bnp_models.tables.checks import match_columns
from bnp_models.tables.conversion import as_table
from bnp_models.traits.data import check_data as check_traits

ROWS = [[1, 0, 1], [0, 1, 1], [1, 1, 0]]
FRAME = pd.DataFrame(ROWS, ["ann", "bo", "cy"], list("xyz"))
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(4, (12, 3)), columns=list("abc"))


@pytest.fixture(params=["traits", "dpp", "dirichlet"])
def checked(request):
    """The cells that a model's checks make of a table."""
    return {
        "traits": lambda data: check_traits(data, None, None).counts.toarray(),
        "dpp": lambda data: check_rows(data).values,
        "dirichlet": lambda data: check_compositions(data, counts=True).table.values,
    }[request.param]


def test_every_container_gives_the_same_cells_and_is_left_as_it_was(checked):
    polars = pl.DataFrame(FRAME.to_dict("list"))
    types = ["Int8", "Float32", "boolean", "category", "int64[pyarrow]", "Sparse[int]", str, object]
    for data in [
        ROWS,
        tuple(map(tuple, ROWS)),
        *(np.array(ROWS, dtype) for dtype in "?bBlefdgU"),
        *(jnp.array(ROWS, dtype) for dtype in (bool, jnp.uint8, jnp.bfloat16, jnp.float32)),
        *map(FRAME.astype, types),
        FRAME.astype({"x": "Sparse[bool]", "y": "category"}),
        FRAME.map(Decimal),
        FRAME.map(["No", " TRUE"].__getitem__).astype("category"),
        FRAME.to_dict("list"),
        FRAME.to_dict("records"),
        FRAME.to_records(index=False),
        polars,
        polars.cast(pl.Boolean),
    ]:
        before = copy.deepcopy(data)
        assert checked(data).tolist() == ROWS
        assert repr(data) == repr(before)
    assert checked(polars.lazy()).tolist() == ROWS


@pytest.mark.parametrize("kind", ["csr_array", "csc_matrix", "coo_array", "lil_array", "dok_array"])
def test_sparse_counts(kind):
    counts = getattr(sparse, kind)(np.array(ROWS, bool))
    assert check_traits(counts, None, None).counts.toarray().tolist() == ROWS


def test_nulls_are_missing_and_polars_keeps_its_names():
    for data in [
        pd.DataFrame({"x": [1, None]}, dtype="Int64"),
        pd.DataFrame({"x": [True, None]}, dtype="boolean"),
        pd.DataFrame({"x": [1, None]}, dtype="category"),
        pd.DataFrame({"x": ["1", "n/a"]}),
        pd.DataFrame({"x": [1, np.nan]}, dtype="Sparse[float]"),
        pl.DataFrame({"x": [True, None]}),
        pl.Series("x", [1, None]),
    ]:
        table = check_rows(data)
        np.testing.assert_array_equal(table.values, [[1], [np.nan]])
        assert list(table.column_names) == ["x"]
    data = check_traits(pl.DataFrame({"x": [1, 0], "site": ["S", "N"]}), "site", None)
    assert list(data.group_names[data.groups]) == ["S", "N"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (COUNTS.reset_index(names="Unnamed: 0"), "'Unnamed: 0' holds row numbers"),
        (COUNTS.reset_index(), "'index' holds row numbers"),
        (COUNTS.assign(ID=7 * COUNTS.index), "'ID' holds row numbers or ids"),
        (COUNTS.assign(Total=COUNTS.sum(axis=1)), "'Total' holds totals"),
        (COUNTS.assign(b_c_sum=COUNTS.b + COUNTS.c), "'b_c_sum' holds totals"),
        (pd.concat([COUNTS, COUNTS.sum().to_frame("Total").T]), "row 'Total' holds totals"),
        (pd.concat([FRAME, FRAME.sum().to_frame("All").T]).astype("Sparse[int]"), "'All' holds"),
        (FRAME.assign(sum=2).astype("Sparse[int]"), "'sum' holds totals"),
        (FRAME.set_axis(list("xyx"), axis=1), "'x' 2 times"),
        (FRAME.assign(role="boss"), "column 'role' is not a number.*Leave the column out"),
        (FRAME.assign(day=pd.Timestamp(0)), "column 'day' is not a number"),
        (np.array(ROWS, complex), "is not a number"),
        ("table.csv", "read_table"),
        (None, "must have rows and columns"),
    ],
)
def test_what_is_surely_not_data_is_refused(checked, data, message):
    with pytest.raises(ValueError, match=message):
        checked(data)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (COUNTS.reset_index(names="X"), "column 'X' looks like row numbers"),
        (COUNTS.assign(n=COUNTS.sum(axis=1)), "column 'n' looks like totals"),
        (pd.concat([COUNTS, COUNTS.sum().to_frame(12).T]), "row 12 looks like totals"),
    ],
)
def test_a_doubt_is_noted_at_the_callers_line(checked, data, said):
    with pytest.warns(InputWarning, match=said) as notes:
        assert checked(data).shape == data.shape
    assert notes[0].filename == __file__


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"a": [1, 2, 3], "b": [0, 1, 1], "c": [1, 3, 4]}),
        pd.DataFrame({"a": [1, 2, 3], "b": [2, 1, 3]}),
        COUNTS.sort_values("a"),
        COUNTS.assign(a=np.arange(12) ** 2),
        COUNTS.rename(columns={"c": "sum", "a": "total_phenols"}),
        COUNTS.rename(columns={"a": "plot"}, index={11: "Sum"}),
        FRAME.rename(columns={"x": "has_id"}),
    ],
)
def test_honest_data_passes_without_a_word(checked, data):
    np.testing.assert_array_equal(checked(data), data)


def test_few_proportions_are_not_totals():
    shares = pd.DataFrame([[0.2, 0.3, 0.5], [0.1, 0.4, 0.5], [0.25, 0.25, 0.5]], columns=[*"abc"])
    np.testing.assert_allclose(check_compositions(shares).proportions, shares)


def test_new_rows_are_matched_by_name():
    shuffled = FRAME.assign(note="new")[["z", "note", "x", "y"]]
    for rows in (shuffled, pl.DataFrame(shuffled.to_dict("list")), ROWS):
        assert as_table(match_columns(rows, FRAME.columns)).values.tolist() == ROWS
    numbered = match_columns(pd.DataFrame(ROWS)[[2, 0, 1]], pd.RangeIndex(3))
    assert numbered.to_numpy().tolist() == ROWS
    grid = COUNTS.assign(a=np.arange(12))
    np.testing.assert_array_equal(check_rows(match_columns(grid, COUNTS.columns)).values, grid)
    with pytest.raises(ValueError, match=r"no column 'x'\. Did you mean 'X'"):
        match_columns(FRAME.rename(columns={"x": "X"}), FRAME.columns)


def test_a_longer_series_of_groups_is_aligned_unless_rows_were_renumbered():
    data = check_traits(FRAME, pd.Series({"di": 4, "cy": 3, "bo": 2, "ann": 1}), None)
    assert list(data.group_names[data.groups]) == [1, 2, 3]
    with pytest.raises(ValueError, match="4 group labels for 3 rows"):
        check_traits(FRAME.reset_index(drop=True), pd.Series([1, 2, 3, 4]), None)


@pytest.mark.parametrize("dtype", [float, pd.SparseDtype(float, 0)])
def test_blank_cells_can_be_absent_or_cost_their_rows(dtype):
    blanks = FRAME.astype(float)
    blanks.loc["bo", "x"] = np.nan
    blanks = blanks.astype(dtype)
    with pytest.raises(ValueError, match=r'row .bo.*missing="absent".*missing="drop"'):
        check_traits(blanks, None, None)
    absent = check_traits(blanks, None, None, "absent").counts
    assert (absent.toarray().tolist(), absent.nnz) == (ROWS, 6)
    with pytest.warns(InputWarning, match="Dropped 1 of 3 rows"):
        data = check_traits(blanks, ["N", "W", "S"], None, "drop")
    assert data.counts.toarray().tolist() == ROWS[::2]
    assert (list(data.subjects), list(data.group_names)) == (["ann", "cy"], ["N", "S"])
    assert blanks.isna().to_numpy().sum() == 1
    with pytest.raises(ValueError, match="Did you mean 'absent'"):
        check_traits(blanks, None, None, "absnet")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The cap is Linux's.")
def test_a_memory_cap_is_seen():
    script = (
        "import psutil, bnp_models as bnp\n"
        "from scipy import sparse\n"
        "process = psutil.Process()\n"
        "process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 10**9,) * 2)\n"
        "bnp.dirichlet.fit(sparse.eye_array(15_000), counts=True)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ValueError: A dense table of 15,000 x 15,000 would take 3.6 GB" in done.stderr

import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bnp_models as bnp
from bnp_models.dirichlet import compare_mixtures, fit, fit_mixture

TABLE = bnp.datasets.sediments()
ROWS = TABLE.to_numpy() / TABLE.to_numpy().sum(axis=1, keepdims=True)
COUNTS = np.random.default_rng(0).multinomial(80, ROWS)
SPARSE = np.where(ROWS < 0.1, 0, ROWS)
SPARSE /= SPARSE.sum(axis=1, keepdims=True)
# The first partition has no weight, one is empty, and there are more than one merge takes.
CHUNKS = (5, 1, 0, 14, 20, 20, 10, 10, 20, 20)
WEIGHTS = np.append(np.zeros(5), 1 + np.arange(115) % 3)
KINDS = {
    "complete": (ROWS, {}),
    "counts": (COUNTS, {"counts": True}),
    "totals": (ROWS, {"totals": np.arange(60, 180)}),
    "absent": (SPARSE, {"absent": True}),
    "censored": (100 * SPARSE, {"detection_limit": 10}),
}
pytestmark = pytest.mark.xdist_group("dirichlet mixtures")


def each(*quick):
    return [pytest.param(kind, marks=[] if kind in quick else pytest.mark.slow) for kind in KINDS]


def as_array(rows):
    return da.from_array(rows, (CHUNKS, 2))


def as_frame(table):
    """Each partition's index starts at 0, as it does from `read_csv`."""
    ends = np.cumsum(CHUNKS)
    pieces = [table[e - n : e].reset_index(drop=True) for n, e in zip(CHUNKS, ends, strict=True)]
    return dd.from_delayed([*map(dask.delayed, pieces)], meta=table[:0])


def assert_same(result, local):
    found, expected = result.summary(), local.summary()
    pd.testing.assert_frame_equal(found.table, expected.table, rtol=1e-9, atol=0)
    assert found.converged
    assert found.facts == {
        name: pytest.approx(value, rel=1e-11) if isinstance(value, float) else value
        for name, value in expected.facts.items()
    }


@pytest.mark.parametrize("kind", each("complete"))
def test_estimates_equal_the_local_ones(kind):
    rows, options = KINDS[kind]
    groups = ["z"] * 30 + ["b", "a"] * 45
    local = fit(rows, WEIGHTS, groups=groups, **options)
    assert_same(fit(as_array(rows), da.from_array(WEIGHTS, 50), groups=groups, **options), local)
    table = pd.DataFrame(rows, columns=list("abc")).assign(w=WEIGHTS, site=groups)
    frame, local = as_frame(table), fit(table, "w", groups="site", **options)
    assert_same(fit(frame, "w", groups="site", **options), local)
    assert_same(fit(frame[list("abc")], frame["w"], groups=frame["site"], **options), local)


@pytest.mark.parametrize("kind", each("complete"))
def test_mixtures_equal_the_local_ones(kind):
    rows, options = KINDS[kind]
    options = options | {"weights": WEIGHTS, "restarts": 4}
    mixture, local = fit_mixture(as_array(rows), 2, **options), fit_mixture(rows, 2, **options)
    assert_same(mixture, local)
    np.testing.assert_allclose(mixture.log_evidence, local.log_evidence, rtol=1e-11)
    found = mixture.predict_proba(as_array(rows), totals=options.get("totals"))
    assert found.chunks == (CHUNKS, (2,))
    np.testing.assert_allclose(found.compute(), local.probabilities, atol=1e-9)


def test_results_hold_no_rows_and_still_save(tmp_path):
    frame = dd.from_pandas(TABLE, npartitions=2)
    comparison = compare_mixtures(frame, [1, 2], restarts=2)
    assert_same(comparison, compare_mixtures(TABLE, [1, 2], restarts=2))
    for result in (fit(frame), comparison, comparison.best()):
        result.save(tmp_path / "fit.nc")
        loaded = bnp.load(tmp_path / "fit.nc")
        assert loaded.summary().to_dict() == result.summary().to_dict()
    assert loaded.data.table.values.size == 0
    for ask in (lambda: loaded.labels, loaded.label_table, loaded.plot):
        with pytest.raises(ValueError, match=r"holds no rows.*`predict`"):
            ask()
    frame = as_frame(TABLE.iloc[:, ::-1])
    labelled = frame.assign(cluster=loaded.predict(frame)).compute()
    np.testing.assert_array_equal(labelled["cluster"], loaded.predict(TABLE))


def test_a_fit_reads_each_partition_once():
    reads = []

    def read(start):
        reads.append(start)
        return TABLE[start : start + 40]

    fit(dd.from_map(read, [0, 40, 80], meta=TABLE[:0]))
    assert sorted(reads) == [0, 40, 80]


def changed(place, value):
    rows = ROWS.copy()
    rows[place] = value
    return rows


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (changed(([47, 110], 1), np.nan), {}, "row 47, column 1 is missing"),
        (changed(47, 0.5), {}, r"row 47 \(number 48 of 120\) is 1.5"),
        (changed(5, 100 * ROWS[5]), {}, "row 5 is about 100, not 1"),
        (ROWS, {"weights": np.where(np.arange(120) == 90, -1, 1)}, "is -1 at row 90"),
        (ROWS, {"weights": np.zeros(120)}, "Every weight is 0"),
        (ROWS, {"weights": np.ones(3)}, "each of the 120 rows"),
        (ROWS, {"groups": ["a"] * 119 + [None]}, "label of row 119 is missing"),
        (ROWS, {"groups": ["a"] * 119 + ["b"]}, "only one row of group 'b'"),
        (SPARSE, {"detection_limit": 0.1, "normalize": True}, "Divide the rows"),
    ],
)
def test_errors_name_the_row_in_the_whole_table(rows, options, message):
    for table in (as_array(rows), as_frame(pd.DataFrame(rows))):
        with pytest.raises(ValueError, match=message):
            fit(table, **options)


def test_other_errors():
    named = pd.DataFrame(changed((47, 1), -1), [f"s{i:03}" for i in range(120)])
    frame = dd.from_pandas(named, npartitions=3)
    for table, options, message in (
        (frame, {}, "row 's047', column 1 is negative"),
        (frame, {"weights": frame[0].repartition(npartitions=2)}, "partitioned as the table"),
        (frame, {"weights": named[0]}, "match by position"),
        (frame[frame[0] > 2], {}, "no rows"),
        (frame[0], {}, "rows by parts"),
        (as_array(ROWS), {"weights": "w"}, "must be a DataFrame"),
    ):
        with pytest.raises(ValueError, match=message):
            fit(table, **options)


@pytest.mark.slow
def test_tables_in_memory_do_not_import_dask():
    code = (
        "import sys; sys.modules['dask'] = None; import bnp_models as bnp;"
        "rows = bnp.datasets.sediments(); bnp.dirichlet.fit(rows).summary();"
        "bnp.dirichlet.fit_mixture(rows, 2).predict(rows)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_a_cluster_agrees_even_when_a_worker_dies(tmp_path):
    from distributed import Client, LocalCluster, get_worker

    def read_or_die(rows):
        """One worker exits without warning, once EM is some passes in."""
        import os

        with (tmp_path / "reads").open("a") as file:
            file.write(".")
        if (tmp_path / "reads").stat().st_size > 30:
            try:
                with (tmp_path / "died").open("x") as file:
                    file.write(get_worker().address)
            except FileExistsError:
                return rows
            os._exit(1)
        return rows

    rows, options = da.from_array(COUNTS, (30, 3)), {"counts": True, "restarts": 2}
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "local_directory": tmp_path,
    }
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        assert_same(fit(rows, counts=True), fit(COUNTS, counts=True))
        mixture = fit_mixture(rows.map_blocks(read_or_die, meta=COUNTS[:0]), 2, **options)
        assert (tmp_path / "died").read_text() not in client.nthreads()
        labels = mixture.predict(rows).compute()
        client.wait_for_workers(2, timeout=120)
    local = fit_mixture(COUNTS, 2, **options)
    assert_same(mixture, local)
    np.testing.assert_array_equal(labels, local.labels)

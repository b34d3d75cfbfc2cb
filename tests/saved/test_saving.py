import json
import os
from dataclasses import dataclass
from pathlib import Path

import h5py
import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr

import bnp_models as bnp
from bnp_models.inference.arviz_adapter import import_arviz
from bnp_models.storage import files
from tests.saved.examples import ESTIMATES, SAMPLERS, SHARES, TABLE, make

HERE = Path(__file__).parent
GROUPS = {
    "traits": "southern_women",
    "dpp": "dpp_fit",
    "dirichlet_posterior": "dirichlet posterior",
    **dict.fromkeys(ESTIMATES, "dirichlet mixtures"),
}


def each(names):
    return [pytest.param(name, marks=pytest.mark.xdist_group(GROUPS[name])) for name in names]


def round_trip(tmp_path, value, classes=()):
    files.write(tmp_path / "record.nc", files.Stored("test", {"value": value}, {}))
    return files.read(tmp_path / "record.nc", classes).record["value"]


@pytest.mark.parametrize("name", each(GROUPS))
def test_a_loaded_result_equals_the_original(tmp_path, name):
    result = make(name)
    result.save(tmp_path / "fit.nc")
    loaded = bnp.load(tmp_path / "fit.nc")
    assert type(loaded) is type(result)
    assert loaded.summary().to_dict() == result.summary().to_dict()
    assert loaded._repr_html_() == result._repr_html_()
    assert loaded.versions["jax"] == jax.__version__
    if hasattr(result, "label_table"):
        pd.testing.assert_frame_equal(loaded.label_table(), result.label_table())
    if name in ("dpp", "dirichlet_mixture"):
        rows = TABLE if name == "dpp" else SHARES.round()
        np.testing.assert_array_equal(loaded.predict_proba(rows), result.predict_proba(rows))
    assert os.listdir(tmp_path) == ["fit.nc"]


@pytest.mark.parametrize("name", each(SAMPLERS))
def test_a_checkpoint_goes_on_as_one_longer_run(tmp_path, name):
    path, whole = tmp_path / "fit.nc", SAMPLERS[name](num_samples=60, thinning=2)
    SAMPLERS[name](num_samples=20, thinning=2, checkpoint=path)
    extended = bnp.load(path).extend(40, progress_bar=False)
    xr.testing.assert_identical(extended.posterior, whole.posterior)
    resumed = SAMPLERS[name](num_samples=60, thinning=2, checkpoint=path)
    xr.testing.assert_identical(resumed.posterior, whole.posterior)
    opened = import_arviz().from_netcdf(path)
    for variable, values in whole.posterior.items():
        np.testing.assert_array_equal(opened.posterior[variable], values)


@pytest.mark.parametrize("folder", sorted(path.name for path in HERE.glob("version_*")))
@pytest.mark.parametrize("name", each(GROUPS))
def test_files_of_every_release_open(folder, name):
    loaded = bnp.load(HERE / folder / f"{name}.nc")
    then = pd.DataFrame(json.loads((HERE / folder / "quantities.json").read_text())[name])
    now = pd.DataFrame(loaded.summary().to_dict()["quantities"])
    # ArviZ's releases differ in their diagnostics.
    then = then.drop(["mcse", "ess_bulk", "ess_tail", "r_hat"], errors="ignore").astype(float)
    np.testing.assert_allclose(now.loc[then.index, then.columns].astype(float), then, rtol=1e-9)
    if name in SAMPLERS:
        assert loaded.extend(5, progress_bar=False).posterior.sizes["draw"] == 25


def test_the_current_format_has_its_files():
    assert len(list(HERE.glob(f"version_{files.FORMAT_VERSION}/*.nc"))) == len(GROUPS)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(2, 9, 3, name="row"),
        pd.Index(["Zoë", "日本", "", "a/b", "1", "nan", "x\0y"]),
        pd.Index([1, "1", 2.5, ("a", 2), None, True], tupleize_cols=False),
        pd.Index([2**62, -1], name=3),
        pd.Index([0.1, np.nan]),
        pd.Index([1, None], dtype="Int64"),
        pd.DatetimeIndex(["2020-01-01", "2020-07-03 12:30"], tz="Europe/Rome"),
        pd.period_range("2020-01", periods=3, freq="M"),
        pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["site", None]),
    ],
)
def test_names_come_back_as_they_were(tmp_path, index):
    pd.testing.assert_index_equal(round_trip(tmp_path, index), index)


@pytest.mark.parametrize(
    "build",
    [
        lambda: dist.Gamma(0.1, 1e-3),
        lambda: dist.LogUniform(0.1, 7.0),
        lambda: dist.InverseGamma(2.0, 3.0),
        lambda: dist.HalfCauchy(0.3),
        lambda: dist.Beta(1.5, 2),
        lambda: dist.TruncatedNormal(1.0, 2.0, low=0.0, high=5.0),
        lambda: dist.TransformedDistribution(
            dist.Beta(2, 2), dist.transforms.AffineTransform(0, 3)
        ),
    ],
)
def test_priors_come_back_as_they_were(tmp_path, build):
    prior = build()
    loaded = round_trip(tmp_path, prior)
    assert jax.tree.structure(loaded) == jax.tree.structure(prior)
    jax.tree.map(np.testing.assert_array_equal, loaded, prior)


def test_your_own_class_must_be_passed(tmp_path):
    @dataclass(frozen=True)
    class Mine(bnp.traits.Poisson):
        pass

    with pytest.raises(ValueError, match=r"classes=\[Mine\]"):
        round_trip(tmp_path, Mine)
    assert round_trip(tmp_path, Mine, [Mine]) is Mine


def test_damaged_foreign_and_newer_files(tmp_path):
    good, path = (HERE / "version_1/dpp.nc").read_bytes(), tmp_path / "fit.nc"
    with h5py.File(HERE / "version_1/dpp.nc") as file:
        start = file["posterior/means"].id.get_chunk_info(0).byte_offset + 20
    for contents, message in (
        (b"", "not a result"),
        (b"a,b\n1,2\n", "not a result"),
        (good[: len(good) // 2], "damaged or incomplete"),
        (good[:start] + bytes([good[start] ^ 1]) + good[start + 1 :], "damaged or incomplete"),
    ):
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=message):
            bnp.load(path)
    xr.Dataset({"x": ("y", [1])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match="netCDF or HDF5 file, but not a result"):
        bnp.load(path)
    path.write_bytes(good)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        bnp.load(path)


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    (tmp_path / "fit.nc").write_text("earlier")
    result = bnp.load(HERE / "version_1/traits.nc")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        result.save(tmp_path / "fit.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    with pytest.raises(ValueError, match="folder does not exist"):
        result.save(tmp_path / "no/fit.nc")


def test_the_notebook_display_keeps_names_as_text():
    page = bnp.dirichlet.fit(SHARES.set_axis(["<script>", "$x$", "a&b"], axis=1))._repr_html_()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 2
    assert "Converged" in page

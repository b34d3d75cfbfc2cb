"""Rebuilding the Infinito table from made-up files. Every address here is on the loopback."""

import hashlib
import socket
import tempfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pooch
import pytest

from bnp_models.datasets import infinito, meetings

# Row r attends meeting 1 + r % 40, but rows 2 and 23 attend none, and row 4 also the last.
ROWS = [r for r in range(1, 157) if r not in (2, 38, 105, 106, 125, 135)]
LOCALE = {r: "OUT" if r == 4 else "ABCDE"[r % 5] for r in ROWS}
ROLE = {r: "boss" if r % 7 == 0 else "aff" for r in ROWS}


def made_up_files():
    cells = np.arange(1, 48) == 1 + np.arange(1, 157)[:, None] % 40
    cells[[1, 22]], cells[3, -1] = False, True
    table = pd.DataFrame(cells.astype(int), [f"SECRET, n\xb0{r}" for r in range(1, 157)])
    locale, role = (",".join(f'"{label}"' for label in v.values()) for v in (LOCALE, ROLE))
    script = f'# Role <- c("no")\nLocale <- c({locale})\nRole <- c({role})\nLocale <- c("no")\n'
    return {"attendance.csv": table.to_csv().encode("latin-1"), "labels.md": script.encode()}


FILES = made_up_files()


def expected():
    attended = {(r, 1 + r % 40) for r in ROWS if r != 23}
    attended |= {(23, 19), (48, 22), (78, 34), (115, 21)}
    rows = {
        f"s{r:03}": {"locale": LOCALE[r], "role": ROLE[r]}
        | {f"m{m:02}": int((r, m) in attended) for m in range(1, 41)}
        for r in ROWS
        if r != 4
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("id")


def write_files(folder):
    for name, content in FILES.items():
        (folder / name).write_bytes(content)


@pytest.fixture
def point_at(tmp_path, monkeypatch):
    """Keeps every file that is written under `tmp_path`, and gives a way to set the sources."""
    monkeypatch.delenv("BNP_MODELS_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def point(port):
        sources = [
            meetings._Source(f"http://127.0.0.1:{port}/{name}", hashlib.sha256(content).hexdigest())
            for name, content in FILES.items()
        ]
        monkeypatch.setattr(meetings, "_SOURCES", sources)

    return point


@pytest.fixture
def served(point_at, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_files(folder)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        point_at(server.server_port)
        yield folder
        server.shutdown()


@pytest.fixture
def offline(point_at):
    with socket.socket() as closed:  # bound, so that nothing else has the port, but not listening
        closed.bind(("127.0.0.1", 0))
        point_at(closed.getsockname()[1])
        yield


def test_the_rebuilt_table_is_cached_and_the_names_are_not(served, tmp_path):
    pd.testing.assert_frame_equal(infinito(), expected())
    (kept,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert "SECRET" not in kept.read_text()
    (served / "attendance.csv").unlink()
    pd.testing.assert_frame_equal(infinito(), expected())


def test_a_changed_download_is_refused_and_leaves_nothing(served, tmp_path):
    (served / "labels.md").write_text("changed")
    with pytest.raises(OSError, match=r"Could not download labels\.md"):
        infinito()
    assert not list(tmp_path.iterdir())


def test_offline_the_error_gives_steps_that_work(offline, tmp_path, monkeypatch):
    with pytest.raises(OSError, match="BNP_MODELS_DATA") as caught:
        infinito()
    assert all(source.url in str(caught.value) for source in meetings._SOURCES)
    monkeypatch.setenv("BNP_MODELS_DATA", str(tmp_path))
    (tmp_path / "attendance.csv").write_text("<html>")
    with pytest.raises(ValueError, match=r"attendance\.csv is not the pinned file"):
        infinito()
    write_files(tmp_path)
    pd.testing.assert_frame_equal(infinito(), expected())


def test_a_ready_table_needs_no_download(offline, tmp_path, monkeypatch):
    expected()[:5].to_csv(tmp_path / "infinito.csv")
    monkeypatch.setenv("BNP_MODELS_DATA", str(tmp_path))
    pd.testing.assert_frame_equal(infinito(), expected()[:5])

import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from skmanifold.datasets import fetch_head_direction, head_direction, head_direction_or_simulation


@pytest.fixture
def server(monkeypatch):
    """Serves a small file in the recording's format. `reply` is what it sends."""
    buffer, clock = io.BytesIO(), np.r_[0:25, 100:120] / 100
    savemat(
        buffer,
        {
            "Qrun": np.full((45, 2), 200, "u1"),
            "Qrem": np.ones((31, 2), "u1"),
            "angRun": np.c_[clock, clock],
        },
    )
    content = buffer.getvalue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(httpd.reply)

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.reply, httpd.requests = content, 0
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(head_direction, "URL", f"http://127.0.0.1:{httpd.server_port}/")
        monkeypatch.setattr(head_direction, "SHA256", hashlib.sha256(content).hexdigest())
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield httpd
        httpd.shutdown()


def test_one_download_is_cached_and_binned(server, tmp_path, monkeypatch):
    data = fetch_head_direction(tmp_path / "new")
    assert (data.X.tolist(), data.X_rem.shape) == ([[2000, 2000]] * 4, (3, 2))
    assert_allclose(data.times, [0.05, 0.15, 1.05, 1.15])
    assert_allclose(data.y, data.times - 0.005)
    monkeypatch.setenv("SKMANIFOLD_DATA", str(tmp_path / "new"))
    assert len(fetch_head_direction(bin_size=0.05).X) == 9
    assert server.requests == 1


@pytest.mark.parametrize("damage", [lambda content: content[:50], lambda content: content[::-1]])
def test_an_interrupted_or_corrupt_download_is_not_kept(server, tmp_path, damage):
    server.reply = damage(server.reply)
    with pytest.raises(OSError, match=r"downloaded|checksum"):
        fetch_head_direction(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_corrupt_cache_is_replaced(server, tmp_path):
    (tmp_path / "dataHD.mat").write_bytes(server.reply[:50])
    with pytest.raises(OSError, match="checksum"):
        fetch_head_direction(tmp_path, download_if_missing=False)
    fetch_head_direction(tmp_path)
    assert (tmp_path / "dataHD.mat").read_bytes() == server.reply


def test_without_the_file_the_stand_in_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("SKMANIFOLD_DATA", str(tmp_path))
    data = head_direction_or_simulation()
    assert data.source == "simulated"
    assert "is missing" in data.reason


def test_the_real_file_gives_the_benchmarks_recording(data_file, recording):
    data, expected = fetch_head_direction(data_file("dataHD.mat").parent), recording("hd_mouse12")
    for name in ("X", "y", "times", "X_rem"):
        assert_allclose(data[name], expected[name], atol=1e-9)

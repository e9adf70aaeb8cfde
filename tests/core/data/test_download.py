"""Downloads, always from a server of the test's own on the loopback interface."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from bench_core.data.download import DownloadError, download_files
from tests.plugins.datasets import formats


class _Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        output.write(source.read(100 if self.server.truncates else -1))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a one-clip UTD-MHAD."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    formats.write_utd(tmp_path / "generated", formats.SINGLE_KEY)
    for name in ("Skeleton", "Depth"):
        shutil.make_archive(tmp_path / "site" / name, "zip", tmp_path / "generated", name)
    handler = partial(_Handler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http_server:
        http_server.truncates, http_server.url = (
            False,
            f"http://127.0.0.1:{http_server.server_port}",
        )
        Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        yield http_server
        http_server.shutdown()


@pytest.fixture
def run_fetch(cli, server):
    return partial(cli, "data", "fetch", "utd-mhad", "--data", "output", "--mirror", server.url)


def test_downloads_are_readable_and_not_repeated(cli, run_fetch, tmp_path):
    assert run_fetch("--only", "Skeleton.zip").status == 0
    assert [file.name for file in (tmp_path / "output").iterdir()] == ["Skeleton.zip"]
    (tmp_path / "site" / "Skeleton.zip").unlink()
    assert run_fetch().status == 0
    result = cli("data", "check", "utd-mhad", "--data", "output", "--subset", "one", "--jobs=0")
    assert (result.status, "Depth: 1 of 1 clips" in result.out) == (0, True)


@pytest.mark.parametrize("fault", ["truncated", "missing", "html"])
def test_a_failed_download_leaves_nothing_and_gives_directions(run_fetch, server, tmp_path, fault):
    server.truncates = fault == "truncated"
    if fault == "missing":
        (tmp_path / "site" / "Skeleton.zip").unlink()
    elif fault == "html":
        (tmp_path / "site" / "Skeleton.zip").write_text("<html>We have moved</html>")
    result = run_fetch()
    assert (result.status, list((tmp_path / "output").iterdir())) == (1, [])
    assert "could not download Skeleton.zip" in result.err
    assert "manually" in result.err


def test_a_wrong_checksum_is_refused(server, tmp_path):
    with pytest.raises(DownloadError, match="SHA256"):
        download_files({f"{server.url}/Depth.zip": "0" * 64}, tmp_path / "output")


def test_password_in_url_is_redacted(server, tmp_path):
    with pytest.raises(DownloadError, match="404") as error:
        download_files(
            {server.url.replace("//", "//me:secret@") + "/absent.zip": None}, tmp_path / "output"
        )
    assert "secret" not in str(error.value)


def test_a_dataset_without_links_gets_directions(cli):
    result = cli("data", "fetch", "--dataset", "ntu-rgbd-60")
    assert (result.status, "Request access at" in result.out) == (0, True)

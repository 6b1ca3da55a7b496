import errno
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mvtut.data import sources
from mvtut.errors import InputError, WriteError

CONTENT = b"digits" * 1000


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        kind = self.path.split("/")[1]
        if kind == "gone":
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        body = {"good": CONTENT, "wrong": CONTENT[::-1], "cut": CONTENT[:99]}
        self.wfile.write(body[kind])

    def log_message(self, *_):
        pass


@pytest.fixture
def source(data_folder, monkeypatch):
    """Makes a data set whose mirrors are folders of a local server."""
    monkeypatch.delenv("MVTUT_OFFLINE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        root = f"http://127.0.0.1:{server.server_port}"
        files = {"a.bin": f"md5:{hashlib.md5(CONTENT).hexdigest()}"}
        yield lambda *kinds: sources.Source(
            "toy", "", tuple(f"{root}/{k}/" for k in kinds), files, "noise"
        )
        server.shutdown()


def test_a_download_tries_each_mirror_and_happens_once(source, data_folder):
    (path,) = sources.fetch(source("gone", "cut", "good"))
    assert path == data_folder / "toy" / "a.bin"
    assert path.read_bytes() == CONTENT
    assert sources.fetch(source("gone")) == [path]


def test_a_wrong_checksum_is_an_error_and_leaves_nothing(source, data_folder):
    with pytest.raises(InputError, match="checksum"):
        sources.locate(source("wrong"))
    assert not list((data_folder / "toy").iterdir())


def test_a_download_that_breaks_off_is_no_reason_for_a_stand_in(
    source, data_folder
):
    with pytest.raises(InputError, match="broke off"):
        sources.locate(source("cut", "gone"))
    assert not list((data_folder / "toy").iterdir())
    assert sources.locate(source("good"))[0].read_bytes() == CONTENT


def test_nor_is_a_full_disk(source, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("shutil.move", full)
    with pytest.raises(WriteError, match=r"a\.bin: No space"):
        sources.locate(source("good"))


def test_only_a_missing_set_gives_way_to_the_stand_in(source):
    assert sources.locate(source("gone")) is None
    with pytest.raises(sources.Unavailable, match=r"gone/a\.bin"):
        sources.fetch(source("gone"))


def test_offline_means_no_download(source, monkeypatch):
    monkeypatch.setenv("MVTUT_OFFLINE", "1")
    assert sources.locate(source("good")) is None


def test_a_read_only_folder_sends_downloads_to_the_cache(
    source, data_folder, monkeypatch
):
    data_folder.mkdir()
    monkeypatch.setattr("os.access", lambda path, _: path != data_folder)
    (path,) = sources.fetch(source("good"))
    assert path.read_bytes() == CONTENT and not list(data_folder.iterdir())

"""What the server refuses, and what it does with a write that comes twice."""

import http.client
import json
from contextlib import closing

import pytest

from dubjudge.cli.main import run as run_command
from dubjudge.core.errors import DubjudgeError
from dubjudge.review import wavesurfer
from dubjudge.review.server import page_files
from dubjudge.store.run import Run
from tests.review.browsing import serve
from tests.review.episodes import decisions, episode, publish
from tests.store import builders


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("server") / "run", episode())


@pytest.fixture(scope="module")
def served(run):
    with serve(run) as server:
        yield server


def ask(served, path, body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", served.port)) as connection:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), named)
        response = connection.getresponse()
        response.body = response.read()
        return response


def enter(served, address):
    """The cookie that an address with a token gives."""
    return ask(served, address).headers["Set-Cookie"].partition(";")[0]


def waiver(served):
    decision = builders.decision("2:click:1").model_dump(mode="json")
    edition = json.loads(ask(served, "/api/run").body)["edition"]
    return {"edition": edition, "dub": 0, "decision": decision}


def test_only_this_run_s_audio_is_served(served, run, tmp_path):
    def digest_in(folder):
        with Run.open(folder) as stored:
            return stored.playback(0, "1").dub.digest

    assert ask(served, f"/api/audio?clip={digest_in(run)}").body.startswith(b"fLaC")
    for name in (digest_in(builders.publish(tmp_path / "other")), run / "run.sqlite", ""):
        assert ask(served, f"/api/audio?clip={name}").status == 400
    for path in ("/static/../server.py", "/static/%2e%2e/server.py", "/run.sqlite", "/static/"):
        assert ask(served, path).status == 404


def test_host_and_origin_are_checked(served, run):
    assert ask(served, "/api/run", Host="localhost:1234").status == 200
    for host in ("other.example", "127.0.0.1.other.example", "", "["):
        assert ask(served, "/api/run", Host=host).status == 403
    assert ask(served, "/api/run", Origin="http://other.example").status == 403
    assert ask(served, "/api/run", Sec_Fetch_Site="cross-site").status == 403
    before = decisions(run)
    for origin in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}):
        assert ask(served, "/api/decision", waiver(served), **origin).status == 403
    assert decisions(run) == before


def test_a_repeated_write_is_saved_once_and_a_bad_one_is_refused(served, run):
    origin, body = served.url.rstrip("/"), waiver(served)
    assert [ask(served, "/api/decision", body, Origin=origin).status for _ in "12"] == [200, 200]
    for bad in (body | {"dub": 9}, body | {"decision": {}}, [1]):
        assert ask(served, "/api/decision", bad, Origin=origin).status == 400
    assert decisions(run) == [("2:click:1", "waive")]


def test_nothing_is_saved_that_would_stop_an_export(tmp_path, capsys):
    run = publish(tmp_path / "run", episode())
    with serve(run) as served:
        origin, body = served.url.rstrip("/"), waiver(served)
        body["decision"]["comment"] = "half \ud83d"
        assert ask(served, "/api/decision", body, Origin=origin).status == 200
        far = {"edition": body["edition"], "dub": 0, "line_id": "1", "kind": "hum", "start_s": 0}
        far |= {"end_s": 1e308, "severity": "major", "message": "Hum.", "reviewer": None}
        assert b"end_s" in ask(served, "/api/finding", far, Origin=origin).body
        far["end_s"] = 47.5
        assert b"past the end of the dub" in ask(served, "/api/finding", far, Origin=origin).body
    assert run_command(["export", str(run), "--format", "jsonl"]) == 0
    assert "half ?" in capsys.readouterr().out


def test_off_loopback_everything_needs_the_token(run):
    with serve(run, "--host", "0.0.0.0") as served:
        for path in ("/", "/?token=wrong", "/?token=%C3%A9", "/api/run", "/static/review.js"):
            assert ask(served, path).status == 401
        entry = ask(served, f"/?{served.url.partition('?')[2]}")
        assert (entry.status, entry.headers["Location"]) == (303, "/")
        cookie = entry.headers["Set-Cookie"].partition(";")[0]
        assert ask(served, "/api/run", Cookie=cookie).status == 200
        assert ask(served, "/api/run", Cookie=cookie, Host="other.example").status == 403


def test_a_listeners_token_opens_only_the_blind_page(tmp_path):
    builders.publish(tmp_path, builders.audit(), builders.audit(dub="b.wav"))
    with serve(tmp_path, "--host", "0.0.0.0") as served:
        query = served.process.stdout.readline().strip().partition("?")[2]
        cookie = enter(served, f"/blind?{query}")
        for path in ("/blind", "/static/blind.js", "/api/blind/next?listener=Ana"):
            assert ask(served, path, Cookie=cookie).status == 200
        for path in ("/", "/api/run", "/api/export", "/api/audio"):
            assert ask(served, f"{path}?{query}", Cookie=cookie).status == 401


def test_a_port_in_use_is_one_line(served, run, capsys):
    assert run_command(["review", str(run), "--port", str(served.port), "--no-browser"]) == 2
    assert "give another --host or --port" in capsys.readouterr().err


def test_a_library_with_another_hash_is_refused_with_what_to_do(tmp_path, monkeypatch):
    tarball = tmp_path / "wavesurfer.js" / "-" / f"wavesurfer.js-{wavesurfer.VERSION}.tgz"
    tarball.parent.mkdir(parents=True)
    tarball.write_bytes(b"something else")
    monkeypatch.setattr(wavesurfer, "SHIPPED", tmp_path / "absent")
    monkeypatch.setenv("PATH", "")  # no npm
    monkeypatch.delenv("npm_config_registry", raising=False)
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", tmp_path.as_uri())
    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path / "cache"))
    with pytest.raises(DubjudgeError, match=r"expected hash.*NPM_CONFIG_REGISTRY"):
        page_files()
    assert not (tmp_path / "cache").exists()

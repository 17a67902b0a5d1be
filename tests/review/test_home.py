"""The home page's server. A script stands in for the audit, so a test can hold it or fail it."""

import json
import shutil
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest

from dubjudge.api.home_worker import COMMAND
from dubjudge.api.review import review_server
from dubjudge.cli.main import run as command
from dubjudge.core.errors import InputError
from dubjudge.programme.media import TRACKS, VIDEO, MediaFile
from dubjudge.review.home.folder import Folder
from dubjudge.review.home.routes import open_home
from dubjudge.review.home.suggest import suggest
from dubjudge.store.run import DubResult, Run
from tests.review.browsing import serve
from tests.review.deliveries import write_episode, write_streams, write_text, write_track
from tests.review.episodes import episode, publish
from tests.review.films import PAL, write_film
from tests.review.test_server import ask, enter
from tests.store import builders
from tests.test_cli import assert_one_line

SCRIPTED = """
import json, os, sys
name = json.loads(input())["name"]
if name == "refused":
    print(json.dumps({"error": os.getcwd() + "/ep1.es.srt: give --fps."}))
elif name == "crashed":
    os._exit(9)
else:
    print(json.dumps({"stage": "judging", "done": 1, "total": 4}), flush=True)
    sys.stdin.read()
"""
ORDER = {"name": "one", "source": {"file": "ep1.en.wav"}, "dubs": [{"file": "ep1.es.wav"}]}


class Client:
    def __init__(self, port):
        self.port = port

    def ask(self, path, body=None):
        connection = HTTPConnection("127.0.0.1", self.port)
        headers = {"Origin": f"http://127.0.0.1:{self.port}"}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        with connection.getresponse() as response:
            answer = response.status, response.read().decode(errors="replace")
        connection.close()
        return answer

    def json(self, path, body=None):
        status, text = self.ask(path, body)
        assert status == 200, text
        return json.loads(text)

    def jobs_when(self, is_reached):
        for _ in range(6000):
            jobs = {job["order"]["name"]: job for job in self.json("/api/home")["jobs"]}
            if is_reached(jobs):
                return jobs
            time.sleep(0.01)
        raise AssertionError(jobs)

    def await_states(self, **states):
        return self.jobs_when(lambda jobs: {n: job["state"] for n, job in jobs.items()} == states)


@contextmanager
def asking(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield Client(server.access.port)
    finally:
        server.shutdown()


@contextmanager
def home(folder, worker=(sys.executable, "-S", "-c", SCRIPTED)):
    with open_home(folder, worker, "127.0.0.1", 0, print) as server, asking(server) as client:
        yield client


@pytest.fixture
def folder(tmp_path):
    write_episode(tmp_path / "served")
    return tmp_path / "served"


@pytest.fixture
def client(folder):
    with home(folder) as opened:
        yield opened


def test_runs_are_listed_with_what_is_left_and_served_under_their_names(folder):
    run = publish(folder / "season 1" / "ép#1", episode())
    Run.begin(folder / "begun").close()
    with home(folder) as client:
        begun, listed = client.json("/api/home")["runs"]
        assert begun["problem"].startswith("its audit has not finished")
        assert listed["name"] == "season 1/ép#1"
        assert [(d["status"], d["to_decide"]) for d in listed["dubs"]] == [("fail", 2), ("pass", 0)]
        address = f"/{listed['address']}"
        assert client.json(f"{address}api/run")["name"] == "ép#1"
        assert client.ask(address[:-1])[0] == 303
        assert client.ask("/runs/nothing/")[0] == 404

        with Run.open(run) as stored:
            stored.decide(0, builders.decision("3:missing_words:1"))
        first = client.json("/api/home")["runs"][1]["dubs"][0]
        assert (first["status"], first["to_decide"]) == ("review", 1)

        shutil.rmtree(run)
        publish(run, episode(dubs=1))
        assert len(client.json(f"{address}api/run")["dubs"]) == 1


def test_jobs_take_turns_and_outlast_the_server_as_they_were_left(folder):
    with home(folder) as client:
        for name in ("one", "two", "three"):
            client.json("/api/home/start", ORDER | {"name": name})
        client.await_states(one="running", two="waiting", three="waiting")
        assert "already being audited" in client.ask("/api/home/start", ORDER)[1]
        assert "cancel it first" in client.ask("/api/home/forget", {"name": "one"})[1]
        client.json("/api/home/cancel", {"name": "one"})
        client.await_states(one="cancelled", two="running", three="waiting")
    publish(folder / "two", episode())  # it ended just as the server did
    with home(folder) as client:
        client.await_states(one="cancelled", three="running")
        client.json("/api/home/resume", {"name": "one"})
        client.json("/api/home/cancel", {"name": "three"})
        client.json("/api/home/forget", {"name": "three"})
        client.await_states(one="running")
        client.jobs_when(lambda jobs: jobs["one"]["progress"].get("done") == 1)
        assert [run["name"] for run in client.json("/api/home")["runs"]] == ["two"]


def test_a_failed_job_says_why_in_the_forms_words_and_holds_up_no_other(client):
    for name in ("refused", "crashed", "one"):
        client.json("/api/home/start", ORDER | {"name": name})
    jobs = client.await_states(refused="failed", crashed="failed", one="running")
    assert jobs["refused"]["error"] == "ep1.es.srt: give “Frame rate”."
    assert "status 9" in jobs["crashed"]["error"]


def test_a_bad_order_is_refused_at_once_and_leaves_nothing(client, folder):
    (folder / "cues.csv").write_text("start,end,text\n00:00:01:00,00:00:03:00,Hola\n")
    (folder / "broken.wav").write_text("not sound")
    publish(folder / "done", episode())
    before = sorted(folder.rglob("*"))
    for changes, cause in (
        ({"cues": "cues.csv"}, "“Frame rate”"),
        ({"dubs": [{"file": "broken.wav"}]}, "broken.wav: not audio"),
        ({"dubs": [{"file": "gone.wav"}]}, "gone.wav: no such file"),
        ({"dubs": [ORDER["source"]]}, "the same sound"),
        ({"target_language": "Klingon"}, "Klingon"),
        ({"name": "done"}, "already a run named done"),
        ({"name": "cues.csv"}, "name of another file"),
        ({"name": ""}, "cannot name a run"),
        ({"previous": "gone"}, "gone: no such run"),
    ):
        status, text = client.ask("/api/home/start", ORDER | changes)
        assert (status, cause in text, str(folder) in text) == (400, True, False), text
    assert sorted(folder.rglob("*")) == before


def test_no_name_or_link_leads_out_of_the_folder(client, folder, tmp_path):
    outside = tmp_path / "served-not"
    write_episode(outside)
    publish(outside / "run", episode())
    write_track(folder / "en" / "1.wav")
    (folder / "es").mkdir()
    (folder / "shell").mkdir()
    for link, target in {
        "away": outside,
        "away.wav": outside / "ep1.es.wav",
        "es/1.wav": outside / "ep1.es.wav",
        "linked": outside / "run",
        "shell/run.sqlite": outside / "run" / "run.sqlite",
        "inside.wav": folder / "ep1.es.wav",
    }.items():
        (folder / link).symlink_to(target)
    before = {path: path.stat().st_mtime_ns for path in outside.rglob("*")}

    names = [entry["name"] for entry in client.json("/api/home/files?kinds=media")["entries"]]
    assert names == ["en", "es", "ep1.en.wav", "ep1.es.wav", "inside.wav"]
    (shell,) = client.json("/api/home")["runs"]
    assert "outside the folder" in shell["problem"]
    picked = {"source": "away.wav", "dubs": [], "text": None, "chosen": {}}
    orders = (
        {"dubs": [{"file": "away.wav"}]},
        {"dubs": [{"file": str(outside / "ep1.es.wav")}]},
        {"source": {"file": "en"}, "dubs": [{"file": "es"}]},
        {"cues": "../served-not/ep1.es.srt"},
        {"video": "away/ep1.es.wav"},
        {"previous": "linked"},
        {"name": "away"},
        {"name": "shell"},
    )
    for path, body in (
        *((f"/api/home/files?folder={name}", None) for name in ("..", "away", outside)),
        *((f"/runs/{n}/api/run", None) for n in ("linked", "shell", "..%2Fserved-not%2Frun")),
        ("/api/home/suggest", picked),
        *(("/api/home/start", ORDER | changes) for changes in orders),
    ):
        status, text = client.ask(path, body)
        assert (status, "outside the folder" in text) == (400, True), (path, body, text)
    for changes in ({"name": "../x"}, {"profile": str(outside / "own.toml")}):
        assert client.ask("/api/home/start", ORDER | changes)[0] == 400
    assert Path(tempfile.gettempdir()).parent == folder
    shutil.rmtree(folder / ".dubjudge-jobs")
    (folder / ".dubjudge-jobs").symlink_to(outside)
    assert "outside the folder" in client.ask("/api/home/start", ORDER)[1]
    assert {path: path.stat().st_mtime_ns for path in outside.rglob("*")} == before


@pytest.mark.parametrize("is_release_1", [False, True])
def test_files_that_a_run_remembers_are_opened_only_inside_the_folder(
    client, folder, tmp_path, monkeypatch, is_release_1
):
    opened, real_open = set(), Path.open

    def noting_open(path, *arguments, **options):
        opened.add(path.resolve())
        return real_open(path, *arguments, **options)

    films = {"in": folder / "in.mkv", "out": tmp_path / "out.mkv"}
    shutil.copy(write_film(films["in"], PAL, 0.2, sound="flac"), films["out"])
    monkeypatch.setattr(Path, "open", noting_open)
    for name, film in films.items():
        media = MediaFile.of(film, folder / name).to_json()
        settings = {"inputs": [str(film)]} if is_release_1 else {VIDEO: media, TRACKS: [media] * 3}
        with Run.begin(publish(folder / name, episode())) as run:
            results = [DubResult(audit, {}) for audit in episode()]
            run.publish(results, [], keep_work=[], settings=settings)
        edition = client.json(f"/runs/{name}/api/run")["edition"]
        screening = client.json(f"/runs/{name}/api/screening?edition={edition}")
        assert bool(screening["picture"]) == (name == "in")
        assert client.ask(f"/runs/{name}/api/export?format=html")[0] == 200
    assert opened & set(films.values()) == {films["in"]}


def test_a_file_that_became_a_link_while_its_job_waited_is_not_read(folder, tmp_path):
    with home(folder) as client:
        client.json("/api/home/start", ORDER)
    (folder / "ep1.es.wav").symlink_to((folder / "ep1.es.wav").rename(tmp_path / "moved.wav"))
    with home(folder, COMMAND) as client:
        assert "outside the folder" in client.await_states(one="failed")["one"]["error"]
    assert not (folder / "one").exists()


def guesses(folder, source, dubs=(), text=None, **chosen):
    found = suggest(Folder(folder), source, list(dubs), text, chosen)["guesses"]
    return {name: guess["value"] for name, guess in found.items() if guess["value"]}


def test_a_source_alone_suggests_the_rest_of_its_episode(folder):
    write_track(folder / "ep2.es.wav")
    write_text(folder / "ep1.en.srt")
    (folder / "ep1.mov").write_text("picture")
    builders.publish(folder / "ep1.es", builders.audit(dub="ep1.es.wav"))
    assert guesses(folder, "ep1.en.wav") == {
        "source_language": "en",
        "file.1": "ep1.es.wav",
        "target_language": "es",
        "text": "ep1.es.srt",
        "text_is": "cues",
        "video": "ep1.mov",
        "name": "ep1.es-2",
        "previous": "ep1.es",
    }


@pytest.mark.parametrize("name", ["a.dts", "a.thd", "a.flv", "a.mpg", "a.wmv"])
def test_the_rarer_formats_that_an_audit_reads_are_listed(folder, name):
    (folder / name).touch()
    assert (name, "media") in Folder(folder).entries("")


def test_another_vendors_run_is_not_proposed_as_the_earlier_delivery(folder):
    builders.publish(folder / "ep1.es", builders.audit(dub="acme/ep1.es.wav"))
    builders.publish(folder / "ep1.es-2", builders.audit(dub="zeta/ep1.es.wav"))
    for vendor, previous in (("acme/v2", "ep1.es"), ("zeta", "ep1.es-2"), ("third", None)):
        write_track(folder / vendor / "ep1.es.wav")
        proposed = suggest(Folder(folder), "ep1.en.wav", [f"{vendor}/ep1.es.wav"], None, {})
        assert proposed["guesses"].get("previous", {}).get("value") == previous


def test_streams_follow_their_tags_and_her_choices_and_pass_over_a_commentary(folder):
    tags = [("eng", "Commentary"), ("eng", ""), ("spa", ""), ("dut", "")]
    write_streams(folder / "film.mkv", *tags)
    assert guesses(folder, "film.mkv") == {
        "stream.0": "2",
        "source_language": "en",
        "file.1": "film.mkv",
        "stream.1": "3",
        "target_language": "es",
        "name": "film.es",
    }
    assert guesses(folder, "film.mkv", target_language="nl")["stream.1"] == "4"
    assert guesses(folder, "film.mkv", **{"stream.1": "4"})["target_language"] == "nl"


def test_a_language_is_read_from_a_name_but_not_from_a_word_like_its_code(folder):
    languages = {
        "Show_S01E02_pt-BR_mix.wav": "pt",
        "show GER final.wav": "de",
        "show_Japanese_v2.wav": "ja",
        "ep.it.wav": "it",
        "nl/ep.wav": "nl",
        "fix_it.wav": None,
        "the_dub_mix_ADR.wav": None,
    }
    for name, language in languages.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(folder / "ep1.en.wav", folder / name)
        assert guesses(folder, "ep1.en.wav", [name]).get("target_language") == language, name


def test_subtitles_are_told_from_a_script(folder):
    for name, text, expected in (
        ("a.srt", "Prometiste dejarme las llaves.\nDime por qué sigue cerrada.", "subtitles"),
        ("a.script.srt", "Prometiste dejarme las llaves.\nDime por qué sigue cerrada.", "cues"),
        ("a.sdh.srt", "Hola.", "subtitles"),
        ("a.vtt", "<v Ana>Prometiste dejarme las llaves.\nDime por qué.", "cues"),
    ):
        write_text(folder / name, text)
        assert guesses(folder, "ep1.en.wav", text=name)["text_is"] == expected, name


def test_a_video_that_is_named_for_a_run_is_its_picture(folder):
    film = write_film(folder / "picture.mkv", PAL, 0.2)
    run = publish(folder / "run", episode())
    with (
        review_server(run, None, film, "127.0.0.1", 0, print) as served,
        asking(served.server) as client,
    ):
        edition = client.json("/api/run")["edition"]
        assert client.json(f"/api/screening?edition={edition}")["picture"]["name"] == film.name


@pytest.mark.parametrize("flag", ["--video", "--manifest"])
def test_an_option_for_one_run_is_refused_for_a_folder(folder, capsys, flag):
    status = command(["review", str(folder), flag, "x", "--no-browser"])
    assert_one_line((status, *capsys.readouterr()), f"{flag} is for a single one")


def test_a_folder_has_one_server_at_a_time_even_after_a_kill(tmp_path):
    with (
        serve(tmp_path),
        pytest.raises(InputError, match="already has a home page"),
        home(tmp_path),
    ):
        pass
    with home(tmp_path) as client:
        assert client.json("/api/home")["runs"] == []
    assert list(tmp_path.iterdir()) == []


def test_a_listeners_link_opens_one_runs_blind_page_and_nothing_else(tmp_path):
    for name in ("ep 1é", "other"):
        builders.publish(tmp_path / name, builders.audit(), builders.audit(dub="b.wav"))
    with serve(tmp_path, "--host", "0.0.0.0") as served:
        owner = enter(served, f"/?{served.url.partition('?')[2]}")
        runs = json.loads(ask(served, "/api/home", Cookie=owner).body)["runs"]
        run = next(run for run in runs if run["name"] != "other")
        cookie, own = enter(served, f"/{run['blind']}"), f"/{run['address']}"
        for path in ("blind", "static/blind.js", "api/blind/next?listener=Ana"):
            assert ask(served, own + path, Cookie=cookie).status == 200
        query = run["blind"].partition("?")[2]
        for path in (
            "/",
            "/api/home",
            "/api/home/files",
            own,
            f"{own}api/run",
            "/runs/other/blind",
        ):
            assert ask(served, f"{path}?{query}", Cookie=cookie).status == 401

"""The home page's requests, and each run's own pages under /runs/NAME/."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http import HTTPStatus
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from filelock import FileLock, Timeout

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.languages import LANGUAGES, language_name
from dubjudge.core.record import Record
from dubjudge.review.home.folder import Folder, is_run
from dubjudge.review.home.jobs import JOBS_FOLDER, Job, Jobs
from dubjudge.review.home.order import Order, in_the_forms_words
from dubjudge.review.home.runs import RunIndex
from dubjudge.review.responses import Fields, Response, Route, Routes, json_response
from dubjudge.review.server import Server, listen, page_routes, run_routes
from dubjudge.store.database import FILE_NAME
from dubjudge.store.run import Run

_RUNS = "/runs/"
_LOCK_NAME = "server.lock"
_MAX_FILES_LISTED = 500


class _Picked(Record):
    source: str
    dubs: list[str]
    text: str | None
    chosen: dict[str, str]


class _Named(Record):
    name: str


class _Mount(NamedTuple):
    store_id: int  # a run that is deleted and made again is another file
    routes: Routes
    cleanup: ExitStack


@contextmanager
def open_home(
    path: Path, worker: Sequence[str], host: str, port: int | None, warn: Callable[[str], None]
) -> Iterator[Server]:
    """As `open_server`. `worker` is the command that runs one audit."""
    folder = Folder(path)
    folder.entries("")  # refuses a folder that cannot be read
    with (
        _claiming(folder),
        closing(Jobs(folder, worker)) as jobs,
        closing(HomeRoutes(folder, jobs, warn)) as routes,
        listen(host, port, routes) as server,
    ):
        routes.listener_token = server.access.listener_token
        jobs.start()
        yield server


@contextmanager
def _claiming(folder: Folder) -> Iterator[None]:
    """Keep other servers off the folder's jobs, and this one's temporary files inside it.

    openpyxl writes each sheet of a report to such a file, and the script must not leave the folder.
    """
    with ExitStack() as cleanup:
        is_taken = False
        with suppress(InputError, OSError):  # a read-only folder can still be browsed
            place = folder.path(JOBS_FOLDER)
            place.mkdir(exist_ok=True)
            cleanup.callback(_remove, place.rmdir)  # if it is empty by then
            tempfile.TemporaryFile(dir=place).close()
            is_taken = not _lock(place / _LOCK_NAME, cleanup)
            cleanup.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
            tempfile.tempdir = str(place)
        if is_taken:
            raise InputError(
                f"{printable(folder.root)} already has a home page. Use the address that its "
                "`dubjudge review` printed, or stop that first."
            )
        yield


def _lock(path: Path, cleanup: ExitStack) -> bool:
    """False if another server has it. It ends with the process, however that ends."""
    try:
        cleanup.enter_context(FileLock(path, timeout=0, thread_local=False))
    except Timeout:
        return False
    except NotImplementedError:  # a share with no locks
        pass
    cleanup.callback(_remove, path.unlink)
    return True


def _remove(delete: Callable[[], None]) -> None:
    with suppress(OSError):
        delete()


class HomeRoutes:
    def __init__(self, folder: Folder, jobs: Jobs, warn: Callable[[str], None]) -> None:
        self.listener_token: Callable[[str], str | None] = lambda _: None
        self._folder, self._jobs, self._warn = folder, jobs, warn
        self._index = RunIndex(folder)
        self._mounts: dict[Path, _Mount] = {}
        self._mounting = threading.Lock()
        pages = page_routes()
        own: Routes = {
            ("GET", "/api/home"): self._overview,
            ("GET", "/api/home/choices"): _choices,
            ("GET", "/api/home/files"): self._files,
            ("POST", "/api/home/suggest"): self._suggest,
            ("POST", "/api/home/start"): self._start,
            ("POST", "/api/home/cancel"): partial(_on_job, jobs.cancel),
            ("POST", "/api/home/resume"): partial(_on_job, jobs.resume),
            ("POST", "/api/home/forget"): partial(_on_job, jobs.forget),
        }
        self._routes: Routes = {
            ("GET", "/"): pages["GET", "/static/home.html"],
            **{key: route for key, route in pages.items() if key[1].startswith("/static/")},
            **{key: partial(self._in_the_pages_words, route) for key, route in own.items()},
        }

    def get(self, key: tuple[str, str], /) -> Route | None:
        method, path = key
        if not path.startswith(_RUNS):
            return self._routes.get(key)
        escaped, slash, rest = path.removeprefix(_RUNS).partition("/")
        name = unquote(escaped, errors="surrogateescape")
        if not is_run(self._folder.path(name)):
            return None
        if not slash:  # the page's addresses are relative
            onward = (("Location", f"/{_address(name)}"),)
            return lambda _: Response(b"", "text/plain", HTTPStatus.SEE_OTHER, onward)
        return self._mounted(name).get((method, f"/{rest}"))

    def close(self) -> None:
        with self._mounting:
            while self._mounts:
                self._mounts.popitem()[1].cleanup.close()

    def _mounted(self, name: str) -> Routes:
        # At every request, since each write opens the store and its journal anew.
        path = self._folder.tree(name).resolve()
        store_id = (path / FILE_NAME).stat().st_ino if (path / FILE_NAME).exists() else -1
        with self._mounting:
            if path in self._mounts and self._mounts[path].store_id != store_id:
                self._mounts.pop(path).cleanup.close()
            if path not in self._mounts:
                with ExitStack() as cleanup:
                    run = cleanup.enter_context(Run.open(path))
                    served = run_routes(run, self._warn, within=self._folder.root)
                    routes = cleanup.enter_context(served)
                    self._mounts[path] = _Mount(store_id, routes, cleanup.pop_all())
            return self._mounts[path].routes

    def _in_the_pages_words(self, route: Route, fields: Fields) -> Response:
        try:
            return route(fields)
        except InputError as error:
            raise InputError(self._reworded(str(error))) from error

    def _reworded(self, message: str) -> str:
        return in_the_forms_words(self._folder.shortened(message))

    def _overview(self, _: Fields) -> Response:
        jobs = self._jobs.all()
        ordered = {job.order.name for job, _ in jobs}
        names = (name for name in self._index.names(ordered) if name not in ordered)
        runs = filter(None, map(self._index.summary, names))
        return json_response(
            {
                "folder": self._folder.root.name,
                "jobs": [self._describe(job, progress) for job, progress in jobs],
                "runs": [run | self._addresses(run["name"]) for run in runs],
            }
        )

    def _addresses(self, name: str) -> dict[str, str]:
        address, token = _address(name), self.listener_token(name)
        return {"address": address, "blind": f"{address}blind{f'?token={token}' if token else ''}"}

    def _describe(self, job: Job, progress: dict[str, Any] | None) -> dict[str, Any]:
        return {
            "order": job.order.model_dump(),
            "state": "running" if progress else job.state,
            "progress": progress,
            "error": job.error and self._reworded(job.error),
        }

    def _files(self, query: Fields) -> Response:
        kinds, text = ("folder", *query.get("kinds", "").split()), query.get("text", "").casefold()
        entries = [
            entry._asdict()
            for entry in self._folder.entries(query.get("folder", ""))
            if entry.kind in kinds
            and text in entry.name.rpartition("/")[2].casefold()
            and not (entry.kind == "folder" and is_run(self._folder.root / entry.name))
        ]
        return json_response({"entries": entries[:_MAX_FILES_LISTED], "total": len(entries)})

    def _suggest(self, fields: Fields) -> Response:
        from dubjudge.review.home.suggest import suggest

        picked = _Picked.model_validate(fields)
        return json_response(suggest(self._folder, **picked.model_dump()))

    def _start(self, fields: Fields) -> Response:
        self._jobs.add(Order.model_validate(fields))
        return json_response({})


def _choices(_: Fields) -> Response:
    from dubjudge.judges.profiles import BUILTIN_NAMES
    from dubjudge.programme.audit import MAX_DUBS
    from dubjudge.programme.delivery import SPECS

    languages = sorted(((code, language_name(code)) for code in LANGUAGES), key=itemgetter(1))
    return json_response(
        {
            "languages": languages,
            "profiles": BUILTIN_NAMES,
            "loudness": list(SPECS),
            "max_dubs": MAX_DUBS,
        }
    )


def _on_job(action: Callable[[str], None], fields: Fields) -> Response:
    action(_Named.model_validate(fields).name)
    return json_response({})


def _address(name: str) -> str:
    """One step long, however deep the run lies."""
    return f"{_RUNS[1:]}{quote(name, safe='', errors='surrogateescape')}/"

"""The queue of audits. It is kept on disk, so that the next server carries on with it.

Each audit is a process of its own: it can be stopped at once, and its memory goes with it.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from dubjudge.core.errors import DubjudgeError, InputError, describe_error
from dubjudge.core.files import open_input, printable, replace_file
from dubjudge.core.record import Record
from dubjudge.models.store import cache_folder
from dubjudge.review.home.folder import Folder, is_run
from dubjudge.review.home.order import Order, check_name
from dubjudge.store.run import Run

JOBS_FOLDER = ".dubjudge-jobs"
_MAX_JOB_BYTES = 100_000
_LINES_FOR_AN_ESTIMATE = 3


class Job(Record):
    """An audit that has not finished. The one at work is `waiting` too, in case it is killed."""

    order: Order
    state: Literal["waiting", "cancelled", "failed"] = "waiting"
    error: str | None = None
    queued_at_s: float


class _Worker:
    """Gets an order as a line of JSON, answers in such lines, and ends when its input does."""

    def __init__(self, command: Sequence[str], folder: Folder, order: Order) -> None:
        self.name = order.name
        self.is_dismissed = False
        self.progress: dict[str, Any] = {"stage": "starting"}
        self._order = order
        self._first_line: tuple[float, int] | None = None
        # It starts in another folder, and must still find this code and this cache.
        paths = (str(Path(each).absolute()) for each in sys.path)
        own = {
            "PYTHONPATH": os.pathsep.join(paths),
            "DUBJUDGE_CACHE": str(cache_folder().absolute()),
        }
        self._process = subprocess.Popen(
            command,
            cwd=folder.root,
            env=os.environ | own,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C on the server is not the job's failure
        )

    def follow(self) -> str | None:
        """Wait for its end, and return why it failed, if it did."""
        process = self._process
        assert process.stdin
        assert process.stdout
        with suppress(OSError), process:
            process.stdin.write(f"{self._order.model_dump_json()}\n".encode())
            process.stdin.flush()
            for line in process.stdout:
                report = json.loads(line) if line.endswith(b"\n") else {}
                if "error" in report:  # its last word, which is null if all went well
                    return None if report["error"] is None else str(report["error"])
                if report:
                    self.progress = report | {"left_s": self._estimate_s(report)}
        return f"The audit was ended (status {process.wait()}), perhaps for lack of memory."

    def dismiss(self) -> None:
        """Each line is saved whole or not at all, so it needs no warning."""
        self.is_dismissed = True
        self._process.kill()
        self._process.wait()

    def _estimate_s(self, report: dict[str, Any]) -> float | None:
        if report["stage"] != "judging" or not report["done"]:
            self._first_line = None
            return None
        # Loading the models is left out, and so are the lines that a resumed audit only looks up.
        now_s, done = time.monotonic(), report["done"]
        began_s, first = self._first_line or (now_s, done)
        if now_s - began_s < 0.1 * (done - first) or self._first_line is None:
            began_s, first = self._first_line = now_s, done
        if done - first < _LINES_FOR_AN_ESTIMATE:
            return None
        return float((now_s - began_s) / (done - first) * (report["total"] - done))


class Jobs:
    """One audit at a time, oldest first, since each uses every core."""

    def __init__(self, folder: Folder, command: Sequence[str]) -> None:
        self._folder, self._command = folder, command
        self._changed = threading.Condition()
        self._worker: _Worker | None = None
        self._is_closed = False
        # Failures that could not be written down, as on a full disk.
        self._unsaved: dict[str, Job] = {}

    def start(self) -> None:
        threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            if self._worker:
                self._worker.dismiss()
            self._changed.notify()

    def all(self) -> list[tuple[Job, dict[str, Any] | None]]:
        """Oldest first, each with its progress if it is at work."""
        with self._changed:
            worker = self._worker
            progress = {worker.name: worker.progress} if worker and not worker.is_dismissed else {}
            return [(job, progress.get(job.order.name)) for job in self._read_all()]

    def add(self, order: Order) -> None:
        """It may take the place of a job that has stopped, and then keeps that one's work."""
        self._require_free(order.name)
        order.check(self._folder)
        with self._changed:
            self._require_free(order.name)
            self._save(Job(order=order, queued_at_s=time.time()))

    def cancel(self, name: str) -> None:
        with self._changed:
            self._save(self._require(name).model_copy(update={"state": "cancelled"}))
            if self._worker and self._worker.name == name:
                self._worker.dismiss()

    def resume(self, name: str) -> None:
        with self._changed:
            if (job := self._require(name)).state != "waiting":
                self._save(Job(order=job.order, queued_at_s=time.time()))

    def forget(self, name: str) -> None:
        """What it had judged stays in its run's folder."""
        with self._changed:
            if self._require(name).state == "waiting":
                raise InputError(f"{printable(name)} is still being audited; cancel it first.")
            self._remove(name)

    def _work(self) -> None:
        while True:
            with self._changed:
                job = self._changed.wait_for(lambda: self._is_closed or self._next())
                if not isinstance(job, Job):
                    return
                try:
                    # A server may have been killed between the audit's end and noting it.
                    if self._is_finished(job.order.name):
                        self._remove(job.order.name)
                        continue
                    worker = self._worker = _Worker(self._command, self._folder, job.order)
                except (DubjudgeError, OSError) as failure:
                    self._settle(job, describe_error(failure))
                    continue
            error = worker.follow()
            with self._changed:
                self._worker = None
                if error is None or not worker.is_dismissed:
                    self._settle(job, error)

    def _next(self) -> Job | None:
        return next((job for job in self._read_all() if job.state == "waiting"), None)

    def _settle(self, job: Job, error: str | None) -> None:
        try:
            if error is None:
                self._remove(job.order.name)
            else:
                self._save(job.model_copy(update={"state": "failed", "error": error}))
        except (DubjudgeError, OSError) as failure:
            failed = {"state": "failed", "error": error or describe_error(failure)}
            self._unsaved[job.order.name] = job.model_copy(update=failed)

    def _is_finished(self, name: str) -> bool:
        path = self._folder.tree(name)
        with suppress(InputError), Run.open(path):
            return True
        return False

    def _require_free(self, name: str) -> None:
        check_name(name)
        path, shown = self._folder.path(name), printable(name)
        if (job := self._read(name)) and job.state == "waiting":
            raise InputError(f"{shown} is already being audited.")
        if path.exists() and not is_run(path) and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{shown} is the name of another file or folder; choose a new name.")
        if self._is_finished(name):
            raise InputError(
                f"There is already a run named {shown}. Choose a new name, and give that run as "
                "the earlier delivery if this one follows it."
            )

    def _require(self, name: str) -> Job:
        check_name(name)
        if (job := self._read(name)) is None:
            raise InputError(f"{printable(name)} has finished, or was removed.")
        return job

    def _file(self, name: str) -> Path:
        return self._folder.path(f"{JOBS_FOLDER}/{name}.json")

    def _read(self, name: str) -> Job | None:
        if name in self._unsaved:
            return self._unsaved[name]
        with suppress(InputError, ValidationError), open_input(self._file(name)) as file:
            job = Job.model_validate_json(file.read(_MAX_JOB_BYTES))
            return job if job.order.name == name else None
        return None

    def _read_all(self) -> list[Job]:
        names = []
        with suppress(InputError, OSError):
            names = [file.stem for file in self._folder.path(JOBS_FOLDER).glob("*.json")]
        return sorted(filter(None, map(self._read, names)), key=lambda job: job.queued_at_s)

    def _save(self, job: Job) -> None:
        self._folder.path(JOBS_FOLDER).mkdir(exist_ok=True)
        self._folder.tree(JOBS_FOLDER)
        replace_file(self._file(job.order.name), job.model_dump_json().encode())
        self._unsaved.pop(job.order.name, None)
        self._changed.notify()

    def _remove(self, name: str) -> None:
        self._file(name).unlink(missing_ok=True)
        self._unsaved.pop(name, None)

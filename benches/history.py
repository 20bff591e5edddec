"""What stored visits cost. Usage: history.py queries | frames [OTHER_RLRC]

queries: pages and attendance among a million visits, in SQLite. Exits with status 1 if a page takes 50 ms,
    or a month's attendance a second.
frames: the daemon's CPU a frame from live cameras, beside a daemon that stores no visits. That one is
    OTHER_RLRC if given. Exits with status 1 if storing adds over 5%.
"""

import random
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from harness import RLRC, SIGNERS, Api, Daemon, video_frames

VISITS, PEOPLE, CAMERAS, DAYS = 1_000_000, 1_000, 20, 30
# One visit in ten is unknown, and each stranger comes five times. One in a thousand lasts an hour.
UNKNOWN_EVERY, VISITS_PER_STRANGER, LONG_EVERY = 10, 5, 1_000
MICROS = 1_000_000
COLUMNS = """id, gallery_id, camera, track, live, started, ended, outcome, subject_id, linked_id, named,
    confirmed, group_id, liveness, pictured, quality, model, bytes, link_key"""


def visit_rows(people: list[int], model: str, start: int) -> Iterator[tuple[Any, ...]]:
    strangers = VISITS // UNKNOWN_EVERY // VISITS_PER_STRANGER
    for number in range(1, VISITS + 1):
        started = start + number * DAYS * 86_400 * MICROS // VISITS
        ended = started + (3_600 if number % LONG_EVERY == 1 else 5) * MICROS
        person = random.choice(people) if number % UNKNOWN_EVERY else None
        group = number if person else (number - 1) % (strangers * UNKNOWN_EVERY) + 1
        who = ("known" if person else "unknown", person, person, person is not None, False, group)
        camera = f"camera-{random.randrange(CAMERAS)}"
        yield (number, 1, camera, 1, True, started, ended, *who, "real", started, 0.9, model, 100, b"")


def fill(database: Path, start: int) -> None:
    """Adds the visits. Only the unknown ones get a face, which is made-up features and no crop."""
    with closing(sqlite3.connect(database)) as db, db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
        people = [row[0] for row in db.execute("SELECT id FROM subjects")]
        model, size = db.execute("SELECT model, length(features) FROM samples").fetchone()
        indexes = db.execute(
            "SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND tbl_name = 'visits'"
        ).fetchall()
        for name, _ in indexes:
            db.execute(f"DROP INDEX {name}")
        places = ", ".join("?" * len(COLUMNS.split(",")))
        db.executemany(f"INSERT INTO visits ({COLUMNS}) VALUES ({places})", visit_rows(people, model, start))
        faces = np.random.default_rng(1).normal(size=(VISITS // UNKNOWN_EVERY, size // 4)).astype("<f4")
        faces /= np.linalg.norm(faces, axis=1, keepdims=True)
        db.executemany(
            "INSERT INTO visit_faces (visit_id, features, geometry, image) VALUES (?, ?, x'', x'')",
            (((place + 1) * UNKNOWN_EVERY, face.tobytes()) for place, face in enumerate(faces)),
        )
        for _, statement in indexes:
            db.execute(statement)


def millis(call: Callable[[], object], rounds: int) -> list[float]:
    def once() -> float:
        began = time.perf_counter()
        call()
        return (time.perf_counter() - began) * 1e3

    return [once() for _ in range(rounds)]


def queries() -> bool:
    with Daemon() as daemon:
        backup = daemon.folder / "people.rlrc"
        fake = [str(RLRC), "bench", "people", str(backup), "--people", str(PEOPLE - 1)]
        subprocess.run(fake, env=daemon.environment, check=True)
        daemon.run("restore", backup)
        daemon.run("enroll", "signer", SIGNERS[0], "--face", "largest")
        daemon.run("history", "retention", "--max-age", "1y")
        daemon.stop()
        end = datetime.now(UTC) - timedelta(hours=2)
        start = end - timedelta(days=DAYS)
        fill(daemon.folder / "data/rlrc.db", int(start.timestamp()) * MICROS)
        daemon.start()
        api = Api(daemon)

        photo = {"encoded": cv2.imencode(".jpg", video_frames(SIGNERS[1])[10])[1].tobytes()}
        search = {"image": photo, "face": "FACE_CHOICE_LARGEST"}
        # The first search waits until the daemon has read its strangers.
        assert api.call("SearchVisits", **search).visits
        middle = int(start.timestamp()) + DAYS * 43_200
        spans: dict[str, dict[str, Any]] = {
            "latest": {},
            "deep page": {"page_token": f"{middle * MICROS}-1"},
            "one minute": {"since": {"seconds": middle}, "until": {"seconds": middle + 60}},
        }
        filters: dict[str, dict[str, Any]] = {
            "all": {},
            "person": {"subject": "signer"},
            "camera": {"camera": "camera-3"},
            "no such camera": {"camera": "attic"},
            "person, camera": {"subject": "signer", "camera": "camera-3"},
            "unknown": {"outcome": "VISIT_OUTCOME_UNKNOWN"},
            "unknown, camera": {"outcome": "VISIT_OUTCOME_UNKNOWN", "camera": "camera-3"},
            "spoof": {"outcome": "VISIT_OUTCOME_SPOOF"},
            "stranger": {"group": UNKNOWN_EVERY},
            "photo": {},
        }
        print(f"{'median / longest, ms':22}", *(f"{span:>14}" for span in spans))
        slowest = 0.0
        for name, chosen in filters.items():
            method, extra = ("SearchVisits", search) if name == "photo" else ("ListVisits", {})
            calls = [chosen | span for span in spans.values()]
            times = [millis(partial(api.call, method, query=query, **extra), 7) for query in calls]
            print(f"{name:22}", *(f"{statistics.median(t):7.1f} /{max(t):5.1f}" for t in times))
            slowest = max(slowest, *map(statistics.median, times))

        def attendance() -> int:
            days = {"first_day": str(start.date()), "last_day": str(end.date()), "time_zone": "Europe/Berlin"}
            rows, token = 0, ""
            while True:
                page = api.call("ListAttendance", page_token=token, **days)
                rows, token = rows + len(page.rows), page.next_page_token
                if not token:
                    return rows

        month = statistics.median(millis(attendance, 3))
        print(f"attendance: {attendance()} rows in {month:.0f} ms")
        print(f"deleting a person: {millis(lambda: daemon.run('subjects', 'delete', 'signer'), 1)[0]:.0f} ms")
    return slowest < 50 and month < 1000


def live_millis(daemon: Daemon) -> float:
    """The daemon's CPU time a frame, for two live cameras with a face always in view."""
    before = daemon.metrics()
    daemon.run("bench", SIGNERS[1], SIGNERS[-1], "--cameras", 2, "--seconds", 12, check=False)
    rise = {series: value - before.get(series, 0) for series, value in daemon.metrics().items()}
    return rise["process_cpu_seconds_total"] * 1e3 / rise["rlrc_frames_processed_total"]


def frames(other: Path = RLRC) -> bool:
    with Daemon() as storing, Daemon("--sightings", "0", program=other) as bare, ThreadPoolExecutor() as pool:
        for daemon in (storing, bare):
            daemon.run("enroll", "signer", SIGNERS[0], "--face", "largest")
        # Both run at once, so that the machine's moods fall on them alike.
        turns = [list(pool.map(live_millis, (storing, bare))) for _ in range(3)]
        print(f"{len(storing.run('history'))} visits were stored")
    for with_visits, without in turns:
        print(
            f"{with_visits:.2f} ms a frame with visits, {without:.2f} without: {with_visits / without:.3f} times"
        )
    return statistics.median(with_visits / without for with_visits, without in turns) <= 1.05


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["queries"]:
            sys.exit(not queries())
        case ["frames", *other] if len(other) < 2:
            sys.exit(not frames(*map(Path, other)))
        case _:
            sys.exit(__doc__)

"""Large sites, written straight into a stopped daemon's SQLite file, which is far quicker than a restore."""

import random
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from harness import RLRC, Daemon

CAMERAS, DAYS = 20, 30
# Visits are by this many people at most.
VISITORS = 1_000
# One visit in ten is unknown, and each stranger comes five times. One in a thousand lasts an hour.
UNKNOWN_EVERY, VISITS_PER_STRANGER, LONG_EVERY = 10, 5, 1_000
MICROS = 1_000_000
COLUMNS = """id, gallery_id, camera, track, live, started, ended, outcome, subject_id, linked_id, named,
    confirmed, group_id, liveness, pictured, quality, model, bytes, link_key"""


def restore_people(daemon: Daemon, people: int) -> None:
    """Gives a running daemon so many made-up people."""
    backup = daemon.folder / "people.rlrc"
    subprocess.run([RLRC, "bench", "people", backup, "--people", str(people)], check=True)
    daemon.run("restore", backup)


@contextmanager
def database(daemon: Daemon) -> Iterator[sqlite3.Connection]:
    """One transaction on a stopped daemon's database, with nothing done for safety."""
    with closing(sqlite3.connect(daemon.folder / "data/rlrc.db")) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000")
        with db:
            yield db
        db.execute("PRAGMA journal_mode = WAL")


def multiply_people(db: sqlite3.Connection, times: int) -> None:
    """Adds copies of everybody, with no crops. Each round shuffles the numbers of the embeddings in a new way,
    which gives new people who are spread as the first ones are."""
    owners, blobs = zip(*db.execute("SELECT subject_id, features FROM samples ORDER BY id"), strict=True)
    (model,) = db.execute("SELECT model FROM samples").fetchone()
    (span,) = db.execute("SELECT next_id FROM site").fetchone()
    features = np.frombuffer(b"".join(blobs), "<f4").reshape(len(blobs), -1)
    for copy in range(1, times):
        shuffled = features.take(np.random.default_rng(copy).permutation(features.shape[1]), axis=1)
        first = 2 * copy * span
        db.executemany(
            "INSERT INTO subjects (id, gallery_id, created, name) VALUES (?, 1, 0, ?)",
            ((first + owner, f"Copy {copy} of {owner}") for owner in sorted(set(owners))),
        )
        db.executemany(
            """INSERT INTO samples (id, subject_id, created, rejected, quality, model, features)
            VALUES (?, ?, 0, 0, 1, ?, ?)""",
            (
                (first + span + row, first + owner, model, shuffled[row].data)
                for row, owner in enumerate(owners)
            ),
        )
    db.execute("UPDATE site SET next_id = ?", [2 * times * span])


def visit_rows(count: int, people: list[int], model: str, start: int) -> Iterator[tuple[Any, ...]]:
    strangers = count // UNKNOWN_EVERY // VISITS_PER_STRANGER
    for number in range(1, count + 1):
        started = start + number * DAYS * 86_400 * MICROS // count
        ended = started + (3_600 if number % LONG_EVERY == 1 else 5) * MICROS
        person = random.choice(people) if number % UNKNOWN_EVERY else None
        group = number if person else (number - 1) % (strangers * UNKNOWN_EVERY) + 1
        who = ("known" if person else "unknown", person, person, person is not None, False, group)
        camera = f"camera-{random.randrange(CAMERAS)}"
        yield (number, 1, camera, 1, True, started, ended, *who, "real", started, 0.9, model, 100, b"")


def add_visits(db: sqlite3.Connection, count: int, start: int) -> None:
    """Adds a month of visits. Only the unknown ones get a face, which is made-up features and no crop."""
    people = [row[0] for row in db.execute("SELECT id FROM subjects ORDER BY id LIMIT ?", [VISITORS])]
    model, size = db.execute("SELECT model, length(features) FROM samples").fetchone()
    indexes = db.execute(
        "SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND tbl_name = 'visits'"
    ).fetchall()
    for name, _ in indexes:
        db.execute(f"DROP INDEX {name}")
    places = ", ".join("?" * len(COLUMNS.split(",")))
    db.executemany(
        f"INSERT INTO visits ({COLUMNS}) VALUES ({places})", visit_rows(count, people, model, start)
    )
    faces = np.random.default_rng(1).normal(size=(count // UNKNOWN_EVERY, size // 4)).astype("<f4")
    faces /= np.linalg.norm(faces, axis=1, keepdims=True)
    db.executemany(
        "INSERT INTO visit_faces (visit_id, features, geometry, image) VALUES (?, ?, x'', x'')",
        (((place + 1) * UNKNOWN_EVERY, face.tobytes()) for place, face in enumerate(faces)),
    )
    for _, statement in indexes:
        db.execute(statement)

"""Searches 100,000 people with rlrc and with FAISS flat search, on one thread each. Usage: gallery.py [million]

Most of the people are made up, and about 2,000 are real. rlrc's answers are checked against RLRC 2, computed here
over every person. Exits with status 1 if a probe takes over a twentieth of FAISS's time, if under 99.9% of any
kind of probes get the exact decision, or if under 99.9% of the made-up ones get the exact first candidate.

million: a million people and every fifth probe, for which it needs 11 GB of disk and 8 GB of memory. FAISS still
searches 100,000. A probe may take ten times as long, and ten times as many may differ from the exact method.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np
from harness import ROOT
from numpy.typing import NDArray
from real_faces import DIM, Faces, Singles, real_faces
from threadpoolctl import threadpool_limits

# These match gallery.rs.
DIMENSIONS, PHOTOS, K, BATCH = 512, 5, 10, 16
TIMED_PROBES, PEOPLE_AT_ONCE = 96, 200
# The targets hold for this many people, and grow in step with their number.
USUAL_PEOPLE = 100_000
SEARCH_SHARE, DIFFERING_SHARE = 1 / 20, 0.001
# So many of LFW's strangers are enrolled from their one photo, and the rest are probes.
ONE_PHOTO_PEOPLE = 1_700
MADE_UP = "made up, half of them strangers"

Doubles = NDArray[np.float64]
Ids = NDArray[np.int64]


def faiss_micros(samples: Singles, probes: Singles, batch: int) -> float:
    """The median time a probe, when probes come `batch` at a time."""
    index, times = faiss.IndexFlatIP(DIMENSIONS), []
    index.add(samples.reshape(-1, DIMENSIONS))
    with threadpool_limits(1):
        for first in range(0, TIMED_PROBES, batch):
            start = time.perf_counter()
            index.search(probes[first : first + batch], K)
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6 / batch


def faiss_micros_at_100_000() -> float:
    """One probe's time. A flat search takes as long whatever the vectors are."""
    vectors = np.random.default_rng(1).random((USUAL_PEOPLE * PHOTOS, DIMENSIONS), np.float32)
    return faiss_micros(vectors, vectors, 1)


def real_people_and_probes(faces: Faces) -> tuple[list[Singles], dict[str, Singles]]:
    """Each real person's samples, and the probes of each kind. CFP's people have two profiles among their samples."""
    profiles, strangers = faces["cfp/profiles"], list(faces["lfw/strangers"].values())
    people = [*faces["lfw/enroll"].values(), *faces["masks/enroll"].values(), *strangers[:ONE_PHOTO_PEOPLE]]
    people += [np.concatenate([own[:3], profiles[name][:2]]) for name, own in faces["cfp/enroll"].items()]
    probes = {
        "LFW's people": list(faces["lfw/probes"].values()),
        "the same, small and dim": list(faces[DIM].values()),
        "LFW's strangers": strangers[ONE_PHOTO_PEOPLE:],
        "profiles": [*(own[2:] for own in profiles.values()), *faces["cfp/stranger-profiles"].values()],
        "masked": list(faces["masks/probes"].values()),
    }
    return [own[:PHOTOS] for own in people], {kind: np.concatenate(rows) for kind, rows in probes.items()}


def unit(rows: Singles) -> Singles:
    scaled: Singles = rows / np.linalg.norm(rows, axis=-1, keepdims=True)
    return scaled


def with_cohesion(samples: Singles, cohesion: float) -> Singles:
    """The vectors of each person's class. A missing sample is zero, stays so, and changes no residual."""
    present = samples.any(axis=-1, keepdims=True)
    vectors: Singles = unit(samples + cohesion * unit(samples.sum(axis=1, keepdims=True))) * present
    return vectors


def exact_shortlists(samples: Singles, probes: Singles, cohesion: float, ridge: float) -> Ids:
    """For each probe, the K people with the smallest residuals."""
    explained = np.empty((len(probes), len(samples)), np.float32)
    for first in range(0, len(samples), PEOPLE_AT_ONCE):
        people = with_cohesion(samples[first : first + PEOPLE_AT_ONCE], cohesion).astype(np.float64)
        factors = np.linalg.cholesky(people @ people.transpose(0, 2, 1) + ridge * np.eye(PHOTOS))
        bases = (np.linalg.inv(factors) @ people).transpose(1, 0, 2).astype(np.float32)
        explained[:, first : first + PEOPLE_AT_ONCE] = sum(np.square(probes @ rows.T) for rows in bases)
    return np.array([np.argpartition(-row, K)[:K] for row in explained])


def exact_ranking(samples: Singles, shortlist: Ids, probe: Doubles, cohesion: float, ridge: float) -> Ids:
    """A shortlist in RLRC 2's order, by one regression for each residual."""
    rows = with_cohesion(samples[shortlist], cohesion).reshape(-1, DIMENSIONS).astype(np.float64)
    gram, products = rows @ rows.T + ridge * np.eye(len(rows)), rows @ probe

    def squared_residual(used: NDArray[np.bool_]) -> float:
        return float(probe @ probe - products[used] @ np.linalg.solve(gram[used][:, used], products[used]))

    places = np.arange(len(rows)) // PHOTOS
    ratios = [squared_residual(places == place) / squared_residual(places != place) for place in range(K)]
    return shortlist[np.argsort(ratios)]


def our_side(*arguments: object) -> bytes:
    return subprocess.check_output(
        ["cargo", "bench", "--quiet", "--bench", "gallery", "--", *map(str, arguments)], cwd=ROOT
    )


def report_agreement(answers: Ids, exact: Ids, kinds: dict[str, Singles], least_share: float) -> bool:
    """Prints how often each kind of probes gets the exact answer, and says whether that is often enough."""
    named, exact_passes, ours = answers[:, 0] == 1, answers[:, 1] == 1, answers[:, 2:]
    first = ours[:, 0] == exact[:, 0]
    decision = np.where(exact_passes, named & first, ~named)
    kind_of = np.repeat(list(kinds), [len(probes) for probes in kinds.values()])
    print(f"{'as by the exact method':32} probes   named decision    first shortlist")
    for kind, probes in kinds.items():
        columns = [named, decision, first, (np.sort(ours) == np.sort(exact)).all(axis=1)]
        print(
            f"{kind:32} {len(probes):6}",
            *(f"{column[kind_of == kind].mean():8.2%}" for column in columns),
        )
    decides = all(decision[kind_of == kind].mean() >= least_share for kind in kinds)
    return decides and bool(first[kind_of == MADE_UP].mean() >= least_share)


def main(people: int, probe_step: int) -> int:
    """Runs both sides on every `probe_step`th probe, and prints the figures."""
    calibration = Path(os.environ["RLRC_MODELS_DIR"], "default/calibration/embedding.json")
    recipe = json.loads(calibration.read_text())["recipe"]
    real_people, kinds = real_people_and_probes(real_faces())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        our_side("make-up", folder, people)
        samples = np.memmap(folder / "samples", np.float32).reshape(-1, PHOTOS, DIMENSIONS)
        # No made-up probe shows one of the odd people.
        for place, own in enumerate(real_people):
            samples[2 * place + 1] = np.pad(own, [(0, PHOTOS - len(own)), (0, 0)])
        kinds = {MADE_UP: np.fromfile(folder / "probes", np.float32).reshape(-1, DIMENSIONS)} | kinds
        kinds = {kind: probes[::probe_step] for kind, probes in kinds.items()}
        probes = np.concatenate(list(kinds.values()))
        probes.tofile(folder / "probes")

        method = recipe["cohesion"], recipe["ridge"]
        pairs = zip(exact_shortlists(samples, probes, *method), probes.astype(np.float64), strict=True)
        exact = np.array([exact_ranking(samples, shortlist, probe, *method) for shortlist, probe in pairs])
        exact[:, 0].tofile(folder / "exact")
        ours = json.loads(our_side("search", folder))
        answers = np.fromfile(folder / "answers", np.int64).reshape(-1, 2 + K)
        alone, batched = (faiss_micros(samples[:USUAL_PEOPLE], probes, batch) for batch in [1, BATCH])

    print(f"{len(samples):,} people, of whom {len(real_people):,} are real. FAISS has {USUAL_PEOPLE:,}")
    for label, micros, peer in [
        ("one probe", ours["probe_micros"], alone),
        (f"each of {BATCH} probes", ours["batched_probe_micros"], batched),
    ]:
        print(
            f"{label}: rlrc {micros / 1e3:.2f} ms, FAISS {peer / 1e3:.2f} ms, {peer / micros:.1f} times faster"
        )
    print(f"one probe among 100 people: {ours['few_probe_micros']:.0f} µs")
    print(f"an open track, when somebody is enrolled: {ours['catch_up_micros']:.0f} µs")
    for change in ["person", "sample"]:
        among_few, among_all = ours[f"{change}_micros"]
        print(f"adding a {change}: {among_all:.1f} µs; among 100 people, {among_few:.1f} µs")
    print(f"building: {ours['build_seconds']:.2f} s and {ours['megabytes']:.0f} MB")
    scale = people / USUAL_PEOPLE
    agrees = report_agreement(answers, exact, kinds, 1 - scale * DIFFERING_SHARE)
    return 0 if agrees and ours["probe_micros"] <= scale * SEARCH_SHARE * alone else 1


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            sys.exit(main(USUAL_PEOPLE, 1))
        case ["million"]:
            # An odd step keeps both the enrolled people and the strangers, who take turns.
            sys.exit(main(1_000_000, 5))
        case _:
            sys.exit(__doc__)

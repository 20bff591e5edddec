"""Searches 100,000 people with rlrc and with FAISS flat search, on one thread each.

Also checks rlrc's answers against RLRC 2 computed here in double precision over every person.
Exits with status 1 if a probe takes over half of FAISS's time or under 99.9% of answers are exact.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

# These match gallery.rs.
DIMENSIONS, PHOTOS, K, RIDGE, BATCH, TIMED_PROBES = 512, 5, 10, 0.03, 16, 320
PEOPLE_AT_ONCE = 200

Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ids = NDArray[np.int64]


def faiss_micros(index: faiss.Index, probes: Singles, batch: int) -> float:
    """The median time a probe, when probes come `batch` at a time."""
    times = []
    for first in range(0, TIMED_PROBES, batch):
        start = time.perf_counter()
        index.search(probes[first : first + batch], K)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6 / batch


def exact_shortlists(samples: Singles, probes: Doubles) -> Ids:
    """For each probe, the K people with the smallest residuals."""
    explained = np.empty((len(probes), len(samples)), np.float32)
    for first in range(0, len(samples), PEOPLE_AT_ONCE):
        people = samples[first : first + PEOPLE_AT_ONCE].astype(np.float64)
        factors = np.linalg.cholesky(people @ people.transpose(0, 2, 1) + RIDGE * np.eye(PHOTOS))
        bases = np.linalg.solve(factors, people).reshape(-1, DIMENSIONS)
        products = (probes @ bases.T).reshape(len(probes), -1, PHOTOS)
        explained[:, first : first + PEOPLE_AT_ONCE] = np.einsum("ijk,ijk->ij", products, products)
    return np.array([np.argpartition(-row, K)[:K] for row in explained])


def squared_residual(people: Singles, probe: Doubles) -> float:
    """The ridge objective of a probe on some people's samples together."""
    rows = people.reshape(-1, DIMENSIONS).astype(np.float64)
    products = rows @ probe
    return float(
        probe @ probe - products @ np.linalg.solve(rows @ rows.T + RIDGE * np.eye(len(rows)), products)
    )


def exact_ranking(samples: Singles, shortlist: Ids, probe: Doubles) -> Ids:
    """A shortlist in RLRC 2's order, by one regression for each residual."""
    listed = samples[shortlist]
    ratios = [
        squared_residual(listed[place], probe) / squared_residual(np.delete(listed, place, axis=0), probe)
        for place in range(K)
    ]
    return shortlist[np.argsort(ratios)]


def main() -> int:
    """Runs both sides and prints the figures."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["cargo", "bench", "--quiet", "--bench", "gallery", "--", folder]
        ours = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent.parent))
        samples = np.fromfile(Path(folder, "samples"), np.float32).reshape(-1, PHOTOS, DIMENSIONS)
        probes = np.fromfile(Path(folder, "probes"), np.float32).reshape(-1, DIMENSIONS)
        answers = np.fromfile(Path(folder, "answers"), np.int64).reshape(-1, K)

    index = faiss.IndexFlatIP(DIMENSIONS)
    index.add(samples.reshape(-1, DIMENSIONS))
    alone, batched = faiss_micros(index, probes, 1), faiss_micros(index, probes, BATCH)
    print(f"{len(samples):,} people, {PHOTOS} samples each")
    for label, micros, peer in [
        ("one probe", ours["probe_micros"], alone),
        (f"each of {BATCH} probes", ours["batched_probe_micros"], batched),
    ]:
        print(
            f"{label}: rlrc {micros / 1e3:.2f} ms, FAISS {peer / 1e3:.2f} ms, {peer / micros:.1f} times faster"
        )
    print(f"one probe among 100 people: {ours['few_probe_micros']:.0f} µs")
    for change in ["person", "sample"]:
        among_few, among_all = ours[f"{change}_micros"]
        print(f"adding a {change}: {among_all:.1f} µs; among 100 people, {among_few:.1f} µs")
    print(f"building: {ours['build_seconds']:.2f} s and {ours['megabytes']:.0f} MB", flush=True)

    widened = probes.astype(np.float64)
    shortlists = exact_shortlists(samples, widened)
    exact = np.array([exact_ranking(samples, *pair) for pair in zip(shortlists, widened, strict=True)])
    first, whole = np.mean(answers[:, 0] == exact[:, 0]), np.mean((answers == exact).all(axis=1))
    print(
        f"of {len(probes):,} probes, half of them strangers, exact: {first:.2%} first, {whole:.2%} whole shortlist"
    )
    return 0 if ours["probe_micros"] <= alone / 2 and first >= 0.999 else 1


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())

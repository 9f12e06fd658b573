"""Verdicts away from home: false accusations, how many are given and right, `calibrate`, `share`.

    SVBRD_TEST_DATA=... python -m benchmarks.verdicts [FOLDER]

FOLDER keeps the ten libraries, so that a second run does not learn them again.
"""

import logging
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import svbrd
from docs.generate import rewrite, table
from svbrd.trajectories.splits import groups_of

DATA = Path(os.environ["SVBRD_TEST_DATA"], "data")
BENCHMARK = DATA / "openacc/benchmark.parquet"
HALVINGS = 10


def exported(path, tracks, **options):
    if not path.exists():
        svbrd.discover(tracks, db=path.with_suffix(".db"), **options)
        svbrd.export_library(path, db=path.with_suffix(".db"))
    return path


def of(tracks, column, value):
    return tracks.select((tracks.segments[column] == value).to_numpy())


def verdicts(tracks, **where):
    """A row for each vehicle and class that is no scrap, with its `label`."""
    parts = [
        svbrd.classify(of(tracks, "label", label), per="vehicle", **where).assign(label=label)
        for label in tracks.segments["label"].unique()
    ]
    rows = pd.concat(parts).dropna(subset="p_av")
    given = rows["verdict"] != "unknown"
    return rows.assign(
        given=given,
        right=(rows["verdict"] == rows["label"]).astype(float).where(given),
        forced=(rows["p_av"] >= 0.5) == (rows["label"] == "AV"),
        alarm=rows["verdict"] == "AV",
    )


def per_cent(value):
    return "-" if value is None or np.isnan(value) else f"{100 * value:.1f}"


def accusations(sites, library):
    for site, tracks in sites.items():
        if site not in ("astazero", "zalazone") and "HDV" in set(tracks.segments["label"]):
            people = of(tracks, "label", "HDV")
            own, paper = (verdicts(people, library=name) for name in (library, "paper"))
            shares = (own["alarm"].mean(), 1 - own["given"].mean(), paper["alarm"].mean())
            yield site, str(len(own)), *map(per_cent, shares), f"{own['p_av'].max():.2f}"


def unseen(sites, without):
    rows = pd.concat(verdicts(t, library=without[s]).assign(site=s) for s, t in sites.items())
    groups = [
        *rows.groupby(["site", "label"]),
        *((("all", k), g) for k, g in rows.groupby("label")),
    ]
    for name, own in [*groups, (("**all**", "both"), rows)]:
        yield *name, f"{len(own):,}", *map(per_cent, own[["forced", "given", "right"]].mean())


def stated(sites, without):
    """Vehicles by their `p_av`, and the share that are AVs when both classes weigh the same."""
    rows = pd.concat(verdicts(tracks, library=without[site]) for site, tracks in sites.items())
    rows["weight"] = 1 / rows.groupby("label")["label"].transform("size")
    for span, own in rows.groupby(pd.cut(rows["p_av"], [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])):
        shares = [np.average(x, weights=own["weight"]) for x in (own["p_av"], own["label"] == "AV")]
        yield f"{span.left:g} to {span.right:g}", f"{len(own):,}", *map(per_cent, shares)


def calibrated(sites, libraries, db):
    random = np.random.default_rng(0)
    for site, name, library in libraries:
        tracks, alarms, found = sites[site], [], None
        people = of(tracks, "label", "HDV")
        vehicle, count = (
            groups_of(people.segments, "vehicle"),
            len(verdicts(people, library=library)),
        )
        if count > 100:  # enough to calibrate on one half and count on the other
            level = 0.05
            for _ in range(HALVINGS):
                half = (random.permutation(vehicle.max() + 1) % 2 == 0)[vehicle]
                used = svbrd.calibrate(people.select(half), db=db, library=library).vehicles
                alarms.append(verdicts(people.select(~half), db=db)["alarm"].mean())
        else:
            level = max(0.05, np.ceil(100 / (count + 1)) / 100)
            used = svbrd.calibrate(people, db=db, library=library, false_alarms=level).vehicles
            found = verdicts(of(tracks, "label", "AV"), db=db)["alarm"].mean()
        spread = f" ({per_cent(min(alarms))} to {per_cent(max(alarms))})" if alarms else ""
        false = per_cent(np.mean(alarms) if alarms else None) + spread
        yield site, name, str(used), per_cent(level), false, per_cent(found)


def shares(sites, without):
    for site, tracks in sites.items():
        found = svbrd.share(tracks, library=without[site])
        truth = (tracks.segments.drop_duplicates(["recording", "vehicle"])["label"] == "AV").mean()
        interval = " to ".join(f"{100 * end:.0f}" for end in found.interval or ()) or "-"
        yield site, per_cent(truth), per_cent(found.share), interval


def main(folder):
    logging.getLogger("svbrd").setLevel(logging.ERROR)
    corpus = svbrd.load([BENCHMARK, DATA / "sites/following.parquet"])
    site = corpus.segments["site"]
    sites = {name: of(corpus, "site", name) for name in sorted(site.unique())}
    alone = exported(folder / "benchmark.toml", BENCHMARK)
    without = {
        name: exported(
            folder / f"{name}.toml",
            corpus.select((site != name).to_numpy()),
            window=30,
            test_share=0,
        )
        for name in sites
    }
    headers = ("Site", "People", "Called AV", "Unknown", "Called AV by `paper`", "Highest `p_av`")
    rewrite("verdicts.md", "accusations", table(headers, accusations(sites, alone)))
    headers = (
        "Site left out",
        "Class",
        "Vehicles",
        "Forced choice right",
        "Verdict given",
        "Right",
    )
    rewrite("verdicts.md", "unseen", table(headers, unseen(sites, without)))
    headers = ("`p_av`", "Vehicles", "Its mean", "AVs among them")
    rewrite("verdicts.md", "stated", table(headers, stated(sites, without)))
    names = ("ngsim_i80", "historic", "zalazone", "astazero", "jrc_highway")
    libraries = [
        (names[0], "the benchmark", alone),
        *((n, "other sites", without[n]) for n in names),
    ]
    headers = ("Site", "Library from", "People", "Asked", "False alarms", "AVs found")
    with tempfile.TemporaryDirectory() as scratch:
        rows = calibrated(sites, libraries, Path(scratch, "rules.db"))
        rewrite("verdicts.md", "calibrated", table(headers, rows))
    headers = ("Site left out", "True share", "Estimate", "95% interval")
    rewrite("share.md", "sites", table(headers, shares(sites, without)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary))

"""How often `svbrd share`'s interval holds the true share, against counting verdicts.

    python -m benchmarks.share [--libraries 4] [--splits 10] [--vehicles 300]

Each library learns from half of the benchmark's recordings. The others are dealt at random into
one half that measures the error rates and one half whose vehicles are resampled as traffic.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from docs.generate import rewrite, table
from svbrd.agent.graph import learn
from svbrd.agent.state import Settings
from svbrd.eval.share import estimate_share
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.scoring.metrics import leanings, tallies_of, vehicle_votes
from svbrd.rules.scoring.scorecard import apply, per_vehicle
from svbrd.trajectories.source import load
from svbrd.trajectories.splits import groups_of, ordered_groups
from svbrd.trajectories.windows import cut

SHARES = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8)


def part(verdicts, keep):
    arrays = ("outcomes", "points", "base", "caution", "doubt", "place")
    kept = {name: getattr(verdicts, name)[..., keep] for name in arrays}
    return replace(verdicts, ids=verdicts.ids[keep].reset_index(drop=True), **kept)


def pools(verdicts):
    """What traffic is drawn from: a row for each whole track, or for each window of one."""
    said = per_vehicle(verdicts, by_label=True)
    whole = (
        said.ids.assign(said=said.forced)
        .merge(vehicle_votes(verdicts.ids, leanings(verdicts), "label"))
        .assign(weight=1.0)
    )
    single = verdicts.ids.assign(said=verdicts.forced, vote=leanings(verdicts))
    windows = single.groupby(["recording", "vehicle"], observed=True)["said"].transform("size")
    return {"one window": single.assign(weight=1 / windows), "whole track": whole}


def trial(pool, tallies, share, vehicles, random):
    automated = (pool["label"] == "AV").to_numpy()
    weight = pool["weight"].to_numpy()
    chance = weight * np.where(
        automated, share / weight[automated].sum(), (1 - share) / weight[~automated].sum()
    )
    traffic = pool.iloc[random.choice(len(pool), vehicles, p=chance)]
    count = binomtest(int(traffic["said"].sum()), int(traffic["said"].count()))
    low, high = count.proportion_ci(method="wilson")
    result = {"counted": count.statistic, "count holds": low <= share <= high}
    found = estimate_share(traffic["vote"].to_numpy(), tallies, ("AV", "HDV"))
    if not found.interval:
        return result
    low, high = found.interval
    holds = float(low <= share <= high)
    ours = np.nan if found.share is None else found.share
    return {**result, "ours": ours, "holds": holds, "width": high - low}


def places(ids, seed):
    """Each row's place among the recordings of its class, dealt at random within each site."""
    return ordered_groups(ids, "recording", seed)["place"].to_numpy()[groups_of(ids, "recording")]


def unseen_verdicts(tracks, libraries):
    """For each library, learned on half of the recordings, its verdicts on the other half."""
    for number in range(libraries):
        learns = places(tracks.segments, number // 2) % 2 == number % 2
        library = learn(tracks.select(learns), Settings()).outcome.library
        if not library.entries:
            print(f"Library {number + 1} is empty, and is left out.\n")
            continue
        windows = cut(tracks.select(~learns), library.window)
        yield apply(library, Measurer(windows.select(windows.usable)))


def trials(verdicts, splits, vehicles, random):
    for _ in range(splits):
        recordings = verdicts.ids.drop_duplicates("recording").sample(frac=1, random_state=random)
        chosen = recordings[recordings.groupby("label", observed=True).cumcount() % 2 == 0]
        measures = verdicts.ids["recording"].isin(chosen["recording"]).to_numpy()
        tallies = tallies_of(verdicts.ids[measures], leanings(verdicts)[measures])
        for seen, pool in pools(part(verdicts, ~measures)).items():
            two = pool.groupby("label", observed=True)["recording"].sample(1, random_state=random)
            narrow = pool[pool["recording"].isin(two)]
            for share in SHARES:
                result = trial(pool, tallies, share, vehicles, random)
                alone = trial(narrow, tallies, share, vehicles, random).get("holds", np.nan)
                yield {"seen": seen, "share": share, **result, "holds alone": alone}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", type=int, default=4)
    parser.add_argument("--splits", type=int, default=10, help="for each library")
    parser.add_argument("--vehicles", type=int, default=300, help="in each sample of traffic")
    args = parser.parse_args()
    tracks = load(Path(os.environ["SVBRD_TEST_DATA"]) / "data/openacc/benchmark.parquet")
    random = np.random.default_rng(0)
    results = pd.DataFrame(
        result
        for verdicts in unseen_verdicts(tracks, args.libraries)
        for result in trials(verdicts, args.splits, args.vehicles, random)
    )
    headers = ("Seen for", "True share", "Counting: mean", "Error", "Holds", "Corrected: given")
    headers, rows = (*headers, "Error", "Holds", "Holds in one place", "Width"), []
    for (seen, share), own in results.groupby(["seen", "share"]):
        errors = (own[["counted", "ours"]] - share).abs()
        columns = [own["counted"], errors["counted"], own["count holds"], own["ours"].notna()]
        columns += [errors["ours"], own["holds"], own["holds alone"], own["width"]]
        rows.append(
            [
                seen,
                *(
                    f"{100 * value:.0f}".replace("nan", "-")
                    for value in (share, *map(np.mean, columns))
                ),
            ]
        )
    refused = results["holds"].isna().sum() + results["holds alone"].isna().sum()
    note = (
        f"Per cent; {len(own)} trials a row. No interval: {refused} of {2 * len(results)} samples."
    )
    rewrite("share.md", "coverage", f"{table(headers, rows)}\n\n{note}")


if __name__ == "__main__":
    main()

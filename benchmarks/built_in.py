"""Makes the built-in car-following library from the corpus.

SVBRD_TEST_DATA=... python -m benchmarks.built_in [--left-out]

It is learned from the behaviours that a model invented on this corpus, and the five strongest of
the others. The vocabulary holds them all, so this needs no model.

`--left-out` writes no library. It learns the library's rules again without each site in turn, and
scores that site through three instruments.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.analyst import corpus, scored
from docs.generate import rewrite
from svbrd.agent.graph import learn
from svbrd.agent.session import begin_session, run_session
from svbrd.agent.state import Settings
from svbrd.progress import silent
from svbrd.rules.behaviour import behaviour_named, vocabulary
from svbrd.rules.bundle import BUILT_IN
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.library_text import library_text
from svbrd.rules.scoring.scorecard import apply, per_vehicle
from svbrd.rules_db.libraries import find_library
from svbrd.rules_db.store import Store
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.source import load
from svbrd.trajectories.windows import cut

NAME = "car-following"
DESCRIPTION = (
    "Adaptive cruise control against human driving, for 30 s of following a leader. Learned from "
    "nine sites."
)
CREDIT = (
    "Learned from: OpenACC, (c) European Union, Joint Research Centre, CC BY 4.0 (Makridis et al. "
    "2021); the Massachusetts ACC experiments (Li, Chen et al. 2021, as cut by Jiang et al.); "
    "MicroSimACC; the CATS Lab's HISTORIC; and NGSIM I-80 (US FHWA, reconstructed). The "
    "recordings were smoothed, and none of them is included here."
)
OTHERS = 5


def credited(rule):
    """A behaviour that a model invented stays the model's, though the search picked it."""
    return rule.changed(origin="model") if behaviour_named(rule.name).origin == "model" else rule


def learned_from(tracks, names):
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "rules.db")
        session = begin_session(db, tracks, Settings(window=30, test_share=0, measures=names), {})
        run_session(Store(db), session, None, lambda *step: None, silent)
        return find_library(db)


def main():
    tracks = labelled(load(corpus()))
    invented = [known.name for known in vocabulary() if known.origin == "model"]
    others = [r.name for r in learned_from(tracks, []).library.rules if r.name not in invented]
    found = learned_from(tracks, invented + others[:OTHERS])
    library = found.library.with_rules(map(credited, found.library.rules))
    # Probes are samples of the data. Names and shapes are enough to know the recordings again.
    learned = [known.model_copy(update={"probes": [], "anchors": []}) for known in found.learned]
    found = replace(found, library=library, learned=learned, description=DESCRIPTION, credit=CREDIT)
    (BUILT_IN / f"{NAME}.toml").write_text(library_text(found), encoding="utf-8")


def left_out():
    rows, parts, verdicts = corpus(), [], []
    tracks = labelled(load(rows))
    names = [rule.name for rule in find_library(library=NAME).library.rules]
    for site in rows["site"].unique():
        others = tracks.select((tracks.segments["site"] != site).to_numpy())
        library = learn(others, Settings(window=30, measures=names)).outcome.library
        parts.append(scored(rows[rows["site"] == site], {"odds": library}))
        own = tracks.select((tracks.segments["site"] == site).to_numpy())
        whole = per_vehicle(apply(library, Measurer(cut(own, 30))), by_label=True)
        verdicts.append(whole.ids.assign(said=whole.said)[~whole.scrap])
    windows = pd.concat(parts, ignore_index=True)
    keys = ["label", "site", "recording", "vehicle", "instrument"]
    figures = []
    for cases in (windows, windows.groupby(keys, observed=True)["odds"].mean().reset_index()):
        cases = cases.assign(right=(cases["odds"] > 0) == (cases["label"] == "AV"))
        groups = cases.groupby(keys[:2], observed=True)["right"].mean()
        figures.append(np.mean([groups[label].mean() for label in ("AV", "HDV")]))
    given = (vehicles := pd.concat(verdicts)).dropna(subset="said")
    figures += len(given) / len(vehicles), (given["said"] == (given["label"] == "AV")).mean()
    text = (
        "{:.1%} per window and {:.1%} per vehicle. As recorded, {:.1%} of the vehicles get a "
        "verdict, and {:.1%} of those are right."
    )
    rewrite("method.md", "built-in", text.format(*figures))


if __name__ == "__main__":
    left_out() if "--left-out" in sys.argv else main()

"""Makes the built-in car-following library from the corpus.

SVBRD_TEST_DATA=... python -m benchmarks.built_in
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import svbrd
from benchmarks.analyst import corpus
from svbrd.rules.behaviour import behaviour_named
from svbrd.rules.bundle import BUILT_IN
from svbrd.rules.library_text import library_text
from svbrd.rules_db.libraries import find_library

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


def credited(rule):
    """A behaviour that a model invented stays the model's, though the search picked it."""
    return rule.changed(origin="model") if behaviour_named(rule.name).origin == "model" else rule


def main():
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "rules.db")
        svbrd.discover(corpus(), db=db, window=30, test_share=0)
        found = find_library(db)
    library = found.library.with_rules(map(credited, found.library.rules))
    # Probes are samples of the data. Names and shapes are enough to know the recordings again.
    learned = [known.model_copy(update={"probes": [], "anchors": []}) for known in found.learned]
    found = replace(found, library=library, learned=learned, description=DESCRIPTION, credit=CREDIT)
    (BUILT_IN / f"{NAME}.toml").write_text(library_text(found), encoding="utf-8")


if __name__ == "__main__":
    main()

"""`svbrd style` on the NGSIM pairs, and what its rules owe to the folds and to their measures.

python -m benchmarks.style
"""

import os
from pathlib import Path

from docs.generate import markdown, rewrite
from svbrd.api.style import style
from svbrd.eval.comparison import compare_methods
from svbrd.eval.style import risk
from svbrd.eval.style.comparison import design_of, folds_of, truth_of
from svbrd.eval.style.results import errors, style_tables
from svbrd.eval.style.rules import MEASURES, TIME_SEEN, rules_method, three_signals
from svbrd.trajectories.source import load
from svbrd.wording import TextTable

# Each has the rules' measures, and the seed that deals the folds.
VARIANTS = {
    "Other folds (`--seed 1`)": (MEASURES, 1),
    "Other folds (`--seed 2`)": (MEASURES, 2),
    "Without the time in view": ([text for text in MEASURES if TIME_SEEN not in text], 0),
    "The general vocabulary": ((), 0),
}


def main():
    tracks = load(Path(os.environ["SVBRD_TEST_DATA"]) / "data/ngsim")
    styles = style(tracks)
    drivers = three_signals(risk.with_styles(risk.followers(tracks), styles.to_frame()))
    truth = truth_of(drivers)

    def count(measures, seed):
        design = design_of(drivers, folds_of(truth, seed), seed)
        return errors(compare_methods([rules_method(measures)], design)[0].methods[0])

    rows = [[name, f"{count(*variant):g}"] for name, variant in VARIANTS.items()]
    variants = TextTable("The rules, run otherwise", ("Change", ">Errors"), rows)
    rewrite("style.md", "style", markdown(*style_tables(styles)[:3], variants, titles=True))


if __name__ == "__main__":
    main()

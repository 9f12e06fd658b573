import numpy as np
import pandas as pd
import pytest

from tests.support.track_files import following, save, write


def test_counts_rates_signals_and_losses(cli):
    frame = following(seconds=30, rate=5)
    frame.loc[9, "speed"] = np.nan
    save(frame, "data/run.csv")
    write("data/notes.txt", "Dry road.")
    found = cli("inspect", "data", "--json").json
    assert found["files"] == [{"path": "data/run.csv", "format": "track table", "rows": 300}]
    assert list(found["skipped"]) == ["data/notes.txt"]
    assert (found["total"]["vehicles"], found["classes"]["AV"]["minutes"]) == (2, 0.5)
    assert found["sample_rate"]["median"] == 5
    assert found["dropped"] == {"no speed or position": 1}
    speed = found["signals"][0]
    assert (speed["name"], speed["low"], speed["high"]) == ("speed", 10, 24.9)
    assert "Dropped 1 row with no speed" in cli("inspect", "data").out


def fleet(flaw):
    random, frames = np.random.default_rng(0), []
    for i in range(24):
        av = i % 2 == 0
        t = np.arange(0, 10, 0.5 if flaw == "rate" and av else 0.1)
        noise = random.normal(0, 0.3 if flaw == "noise" and av else 0.02, len(t))
        frame = pd.DataFrame({"vehicle": i, "t": t, "speed": 10 + noise})
        recording = i % 4 if flaw in ("recording", "site") else i // 6
        frames.append(
            frame.assign(
                label="AV" if av else "HDV",
                recording=recording,
                site=recording % 2 if flaw == "site" else recording // 2,
                accel=0.0 if flaw == "columns" and av else np.nan,
            )
        )
    return pd.concat(frames)


@pytest.mark.parametrize(
    ("flaw", "factors"),
    [
        (None, []),
        ("recording", ["recording"]),
        ("site", ["recording", "site"]),
        ("noise", ["sensor"]),
        ("rate", ["sensor"]),
        ("columns", ["sensor"]),
    ],
)
def test_confounding(cli, flaw, factors):
    path = save(fleet(flaw), "fleet.csv")
    found = cli("inspect", path, "--json").json["confounding"]
    assert [finding["factor"] for finding in found if finding["confounded"]] == factors
    assert cli("inspect", path).out.count("Confounded with") == len(factors)


def test_unlabelled_simulated_data_says_both(cli):
    shown = cli("inspect", save(following().assign(label=None, source="simulated"), "a.csv")).out
    assert "simulated" in shown
    assert "No vehicle is labelled AV or HDV" in shown


def test_the_benchmark(cli, shared):
    found = cli("inspect", shared / "data/openacc/benchmark.parquet", "--json").json
    counts = {name: (c["recordings"], c["vehicles"]) for name, c in found["classes"].items()}
    assert counts == {"AV": (35, 207), "HDV": (6, 32), "unlabelled": (0, 0)}
    assert [finding["confounded"] for finding in found["confounding"]] == [True, False, False]

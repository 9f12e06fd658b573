"""Whole junctions: simulated, the demo's, and one real recording."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import svbrd
from svbrd.errors import InputError
from svbrd.trajectories.preparation.prepare import prepare
from svbrd.trajectories.scene import read_scene
from tests.support import context_scores as measure
from tests.support.intersection import Layout, scene, simulate
from tests.support.roads import drive, two_lanes

LAYOUT = Layout(angles=(25, 110, 205, 290), bend=30, flow=500)


@pytest.fixture(scope="module")
def truth():
    return pd.concat([simulate(seed, 300, layout=LAYOUT) for seed in (7, 8)])


@pytest.mark.parametrize("noise", [0, 0.2])
def test_context_agrees_with_the_simulator(truth, noise):
    rows = measure.beside_truth(truth, measure.observed(truth, noise), scene(LAYOUT))
    precision, recall, count = measure.events(rows, "lane_change")
    assert count > 100
    assert min(precision, recall, *measure.events(rows, "turn")[:2]) >= 0.95
    named, right = measure.lights(measure.near_the_line(rows))
    assert named >= 0.8
    assert right >= 0.95
    agreement, gap_error = measure.following(rows)
    assert agreement > 0.85
    assert gap_error < 0.3


def test_the_lights_of_a_real_recording(shared):
    named, right = measure.lights(measure.real_recording(shared))
    assert named >= 0.8
    assert right >= 0.9


@pytest.mark.parametrize("roads", [None, LAYOUT])
def test_context_survives_a_second_reading_and_ignores_other_recordings(truth, roads):
    roads, table = roads and scene(roads), measure.observed(truth[truth["t"] < 90], 0.1)
    both = prepare(table, roads).rows
    pd.testing.assert_frame_equal(prepare(both, roads).rows, both)
    alone = prepare(table[table["recording"] == "run-8"], roads).rows
    beside = both[both["recording"] == "run-8"].reset_index(drop=True)
    pd.testing.assert_frame_equal(alone, beside, check_categorical=False, rtol=0, atol=2e-6)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    st.integers(0, 10**6), st.sampled_from([0, 0.3, 5, 1e4]), st.sampled_from([None, two_lanes()])
)
def test_any_scribble_gives_context_and_no_warning(seed, step, roads):
    rng, drives = np.random.default_rng(seed), []
    for vehicle in range(rng.integers(1, 6)):
        t = (rng.integers(-20, 20) + np.arange(rng.choice([2, 3, 12, 90]))) / 10
        points = np.cumsum(rng.normal(0, step, (len(t), 2)) @ [1, 1j]) - rng.uniform(0, 20)
        points[rng.random(len(t)) < rng.choice([0, 0.3, 1])] = complex(np.nan, np.nan)
        extra = {"speed": 1.0, "lane": rng.choice(["a", "b", None]), "leader": rng.integers(5)}
        drives.append(drive(vehicle, t, points, rng.choice(["a", "b"]), **extra))
    dropped = [name for name in ("y", "speed", "lane", "leader") if rng.random() < 0.4]
    with suppress(InputError):
        rows = prepare(pd.concat(drives).drop(columns=dropped), roads).rows
        assert not np.isinf(rows.select_dtypes(float)).any(axis=None)


def test_the_demo_data_is_simulated_mixed_and_fits_its_scene():
    folder = Path(svbrd.__file__).parent / "demo"
    table = pd.read_parquet(folder / "intersection.parquet")
    tracks = prepare(table.drop(columns="lane"), read_scene(folder / "intersection.toml"))
    assert set(table["source"]) == {"simulated"}
    assert 0.25 < (tracks.segments["label"] == "AV").mean() < 0.4
    assert set(tracks.rows["lane"].dropna()) == set(table["lane"].dropna())
    assert tracks.rows["stop_line_distance"].notna().mean() > 0.95

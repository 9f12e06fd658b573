"""Knowing a recording again, and holding recordings out."""

import numpy as np
import pandas as pd
import pytest

from svbrd.trajectories.matching import checksum_of, fingerprints_of, recognised
from svbrd.trajectories.source import load
from svbrd.trajectories.splits import hold_out
from svbrd.trajectories.writers import write_tracks
from tests.support.planted import planted

TABLE = planted(recordings=4)


@pytest.mark.parametrize("unit", ["recording", "vehicle"])
@pytest.mark.parametrize(
    "disguise",
    [
        lambda d: d.assign(recording="x" + d["recording"], vehicle="y" + d["vehicle"]),
        lambda d: d.assign(recording="x" + d["recording"], t=d["t"] + 500)[d["t"] > 20],
        lambda d: d.assign(speed=d["speed"].round(1)),
    ],
    ids=["renamed", "renamed, cut and shifted", "rounded"],
)
def test_learned_data_is_recognised(disguise, unit):
    fingerprints = fingerprints_of(load(TABLE), unit)
    tracks = load(pd.concat([disguise(TABLE), planted(recordings=2, seed=9)]))
    new = tracks.segments["recording"].str.startswith("run9").to_numpy(bool)
    np.testing.assert_array_equal(recognised(tracks, fingerprints), ~new)


def test_other_driving_under_the_same_name_is_not():
    other = planted(recordings=4, seed=9).assign(recording=TABLE["recording"])
    assert not recognised(load(other), fingerprints_of(load(TABLE), "recording")).any()


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.jsonl"])
def test_a_fingerprint_survives_conversion_but_not_a_change(name, tmp_path):
    tracks = load(TABLE)
    write_tracks(tracks, tmp_path / name)
    assert checksum_of(load(name)) == checksum_of(tracks)
    assert checksum_of(load(TABLE.assign(speed=TABLE["speed"] + 0.001))) != checksum_of(tracks)


@pytest.mark.parametrize("seed", range(5))
def test_whole_recordings_of_each_class_and_site_are_held_out(seed):
    table = planted(recordings=16, seconds=2)
    tracks = load(table.assign(site=np.where(table.index < len(table) / 2, "north", "south")))
    ids = tracks.segments.assign(held=hold_out(tracks, "recording", 0.25, seed))
    assert (ids.groupby("recording", observed=True)["held"].nunique() == 1).all()
    held = ids[ids["held"]].groupby(["site", "label"], observed=True)["recording"].nunique()
    assert held.tolist() == [1, 1, 1, 1]

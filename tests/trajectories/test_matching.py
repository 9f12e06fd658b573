"""Knowing a recording again, and holding recordings out."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

import svbrd
from svbrd.rules_db.libraries import find_library
from svbrd.trajectories.fingerprint import Fingerprint
from svbrd.trajectories.matching import checksum_of, families, fingerprints_of, recognised
from svbrd.trajectories.source import load
from svbrd.trajectories.splits import hold_out
from svbrd.trajectories.writers import write_tracks
from tests.support.planted import planted

TABLE = planted(recordings=4)


def renamed(rows):
    return rows.assign(recording="x" + rows["recording"], vehicle="y" + rows["vehicle"])


def blurred(rows, samples):
    speeds = rows.groupby(["recording", "vehicle"])["speed"]
    return rows.assign(speed=speeds.transform(lambda own: gaussian_filter1d(own, samples)))


DISGUISES = {
    "none": lambda d: d,
    "cut and shifted": lambda d: d.assign(t=d["t"] + 500)[d["t"] > d["t"].max() / 3],
    "clock moved by 0.05 s": lambda d: d.assign(t=d["t"] + 0.05),
    "whole km/h": lambda d: d.assign(speed=(d["speed"] * 3.6).round() / 3.6),
    "blurred": lambda d: blurred(d, 5),
    "blurred by a second": lambda d: blurred(d, 10),
    "thinned to 1 Hz": lambda d: d.iloc[::10],
    "noisy": lambda d: d.assign(
        speed=d["speed"] + np.random.default_rng(0).normal(0, 0.15, len(d))
    ),
    "1% faster": lambda d: d.assign(speed=d["speed"] * 1.01),
    "all at once": lambda d: blurred(d, 3).iloc[::4].round(1).assign(t=d["t"] + 7.03),
}


@pytest.mark.parametrize("unit", ["recording", "vehicle"])
@pytest.mark.parametrize("disguise", DISGUISES)
def test_learned_data_is_recognised_under_another_name(disguise, unit):
    fingerprints = fingerprints_of(load(TABLE), unit)
    tracks = load(pd.concat([renamed(DISGUISES[disguise](TABLE)), planted(recordings=2, seed=9)]))
    new = tracks.segments["recording"].str.startswith("run9").to_numpy(bool)
    np.testing.assert_array_equal(recognised(tracks, fingerprints), ~new)


@pytest.mark.parametrize("disguise", ["whole km/h", "blurred", "thinned to 1 Hz", "noisy"])
def test_short_passes_are_told_from_the_others_of_their_recording(disguise):
    rows = planted(recordings=1, vehicles=60, seconds=12)
    number = rows["vehicle"].str[3:].astype(int)
    rows["t"] += 3 * number
    fingerprints = fingerprints_of(load(rows[number % 3 > 0]), "vehicle")
    tracks = load(renamed(DISGUISES[disguise](rows)).assign(t=lambda d: d["t"] + 100))
    learned = tracks.segments["vehicle"].astype(str).str[4:].astype(int) % 3 > 0
    np.testing.assert_array_equal(recognised(tracks, fingerprints), learned)


@pytest.mark.parametrize("copy", ["none", "whole km/h", "cut and shifted"])
def test_a_duplicate_in_the_learning_data_hides_nothing(copy):
    twice = load(pd.concat([TABLE, renamed(DISGUISES[copy](TABLE))]))
    fingerprints = fingerprints_of(twice, "recording")
    assert recognised(load(renamed(renamed(TABLE))), fingerprints).all()
    assert len(np.unique(families(twice, "recording", fingerprints))) == 4


def test_a_short_excerpt_is_recognised_and_other_short_drives_are_not():
    rows, other = (planted(recordings=1, vehicles=40, seconds=40, seed=seed) for seed in (0, 9))
    both = pd.concat([renamed(rows), other])
    tracks = load(both[both["t"].between(15, 27)])
    copied = tracks.segments["recording"].str.startswith("x").to_numpy(bool)
    seen = recognised(tracks, fingerprints_of(load(rows), "vehicle"))
    assert seen[copied].all() and not seen[~copied].any()


def test_a_copy_is_never_held_out_from_its_original(cli, caplog):
    rows = planted(recordings=8, vehicles=2)
    pd.concat([rows, renamed(DISGUISES["all at once"](rows))]).to_csv("twice.csv", index=False)
    cli("discover", "twice.csv", "--test-share", 0.5)
    found = find_library()
    learned, tested = (
        {f.recording.lstrip("x") for f in own} for own in (found.learned, found.tested)
    )
    assert len(learned) == len(tested) == 4 and not learned & tested
    assert "Found 8 recordings with the motion of another" in caplog.text


@pytest.mark.parametrize("disguise", ["none", "whole km/h", "blurred", "thinned to 1 Hz"])
def test_clips_of_long_learning_recordings_are_not_scored(disguise):
    rows, new = planted(recordings=4, seconds=600), planted(recordings=2, seed=9)
    rows.to_parquet("long.parquet")
    svbrd.discover("long.parquet", test_share=0, simple=True, max_rounds=1)
    clips = renamed(DISGUISES[disguise](rows))
    clips["recording"] += "/" + (clips["t"] // 60).astype(str)
    library = None
    if disguise == "none":  # this needs only the fingerprints
        svbrd.export_library(library := "library.toml")
    both = pd.concat([clips, new])
    found = svbrd.evaluate(both, library=library, baselines="none", new_data=bool(library))
    assert "Not scored: 40 recordings" in found.notes[0]


def test_a_fingerprint_of_the_first_release_still_works():
    rows = pd.DataFrame({"vehicle": 1, "t": np.arange(100) / 10, "speed": np.arange(100) / 8 + 3})
    stored = Fingerprint(
        recording="then",
        anchors=[214338562438693, 232293594222719, 270262620246580, 343724653970093],
    )
    assert recognised(load(rows), [stored]).all()
    assert not recognised(load(rows.assign(speed=rows["speed"] + 0.01)), [stored]).any()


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


def test_a_name_counts_only_at_its_own_site():
    fingerprints = fingerprints_of(load(TABLE.assign(site="north")), "recording")
    later = planted(recordings=4, seed=9).assign(recording=TABLE["recording"], t=TABLE["t"] + 900)
    assert recognised(load(later), fingerprints).all()
    assert recognised(load(later.assign(site="north")), fingerprints).all()
    assert not recognised(load(later.assign(site="south")), fingerprints).any()


@pytest.mark.parametrize(
    "copy",
    [
        lambda d: d.round({"speed": 0}),
        lambda d: d.assign(recording=d["recording"] + d["vehicle"] + (d["t"] // 32).astype(str)),
    ],
    ids=["whole m/s", "a recording for each vehicle and 32 s"],
)
def test_nothing_of_a_coarse_or_finely_cut_copy_is_scored(copy):
    rows = planted(recordings=4, seconds=200)
    rows.to_parquet("long.parquet")
    svbrd.discover("long.parquet", test_share=0, simple=True, max_rounds=1)
    with pytest.raises(svbrd.InputError, match="learned from every recording"):
        svbrd.evaluate(copy(renamed(rows)), baselines="none")


@pytest.mark.parametrize(
    "copy",
    [
        lambda d: d[d["t"] < 100].round({"speed": 0}),
        lambda d: blurred(d, 5).assign(recording=d["recording"] + (d["t"] // 60).astype(str)),
    ],
    ids=["whole m/s", "blurred clips"],
)
def test_without_the_learning_data_a_copy_that_fingerprints_miss_is_refused(copy):
    rows = planted(recordings=4, seconds=600)
    svbrd.discover(rows, test_share=0, simple=True, max_rounds=1)
    copied = copy(renamed(rows))
    with pytest.raises(svbrd.InputError, match="cannot be kept out"):
        svbrd.evaluate(copied, baselines="none")
    with pytest.raises(svbrd.InputError, match="cannot be kept out"):
        svbrd.share(TABLE, labelled=copied)
    with pytest.raises(svbrd.InputError, match="cannot be kept out"):
        svbrd.evaluate(copied, baselines="none", new_data=True)

    new = planted(recordings=4, seconds=100, seed=9).assign(site="new")
    new["recording"] = "new" + new["recording"]
    vouched = svbrd.evaluate(new, baselines="none", new_data=True)
    assert "4 short recordings could be checked" in vouched.notes[0]
    assert "--new-data" in vouched.provenance["command"]
    found = svbrd.evaluate(pd.concat([rows, copied, new]), baselines="none")
    assert found.notes[0].startswith(f"Not scored: {4 + copied['recording'].nunique()} recordings")


@pytest.mark.parametrize("seconds", [35, 60])
def test_without_the_learning_data_a_lone_degraded_clip_is_never_scored(seconds):
    rows = planted(recordings=4, seconds=600)
    svbrd.discover(rows, test_share=0, simple=True, max_rounds=1)
    clip = blurred(renamed(rows), 5).query(f"100 <= t < {100 + seconds}")
    with pytest.raises(svbrd.InputError, match="say so with --new-data"):
        svbrd.evaluate(clip, baselines="none")
    with pytest.raises(svbrd.InputError, match="say so with --new-data"):
        svbrd.share(TABLE, labelled=clip)


def test_a_share_takes_no_error_rates_from_a_coarse_copy_of_the_learning_data():
    rows = planted(recordings=4, seconds=200)
    rows.to_parquet("long.parquet")
    svbrd.discover("long.parquet", test_share=0, simple=True, max_rounds=1)
    with pytest.raises(svbrd.InputError, match="learned from all of the labelled data"):
        svbrd.share(TABLE, labelled=renamed(rows).round({"speed": 0}))


def test_a_share_says_what_it_kept_out_of_the_labelled_data_and_could_not_check(cli):
    rows = planted(recordings=4, seconds=600)
    svbrd.discover(rows, test_share=0, simple=True, max_rounds=1)
    new = planted(recordings=4, seconds=100, seed=9).assign(site="new")
    new["recording"] = "new" + new["recording"]
    new.to_parquet("new.parquet")
    said = cli("share", "new.parquet", "--labelled", "new.parquet", "--new-data")
    assert "4 short recordings could be checked" in said.out
    (note,) = svbrd.share(new, labelled=pd.concat([rows, new])).notes
    assert note.startswith("Not scored: 4 recordings")
    assert svbrd.share(new).notes == []

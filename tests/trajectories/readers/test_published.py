"""The formats that this field publishes, each read with no options."""

import json

import numpy as np
import pandas as pd
import pytest

from svbrd.errors import InputError
from svbrd.trajectories.source import Source, load
from tests.support.track_files import assert_same, labels_of, openacc, save, write


def of(tracks, vehicle):
    return tracks.rows[tracks.rows["vehicle"] == vehicle]


@pytest.mark.parametrize(("mode", "label"), [("0", "HDV"), ("1", "AV"), ("2", ""), ("", "")])
def test_openacc_labels_followers_from_the_acc_line(mode, label):
    tracks = load(write("ASta_040719_platoon3.csv", openacc(mode)))
    name = "astazero_040719_platoon3"
    assert labels_of(tracks) == {(name, "1"): "", (name, "2"): label, (name, "3"): label}
    first = of(tracks, "3").iloc[0]
    assert first[["site", "make", "speed", "leader_speed", "gap"]].tolist() == [
        "astazero",
        "C",
        17,
        18,
        26,
    ]


def test_openacc_driver_columns_win():
    tracks = load(write("a.csv", openacc("1", {"Driver2": ["Human"] * 10 + ["ACC"] * 20})))
    assert of(tracks, "2")["label"].tolist() == ["HDV"] * 10 + ["AV"] * 20


def test_openacc_originals_agree_with_the_benchmark(shared):
    folder = shared / "data/openacc"
    got = load(folder / "original").rows
    mixed = got[got["recording"] == "jrc_low_speed_part5"]
    assert mixed["label"].value_counts().to_dict() == {"AV": 2948, "HDV": 148}
    expected = pd.read_parquet(folder / "benchmark.parquet")
    expected = expected[expected["recording"].isin(got["recording"].unique())]
    both = expected.merge(got, on=["site", "recording", "vehicle", "make", "label", "t"])
    assert len(both) == len(expected) == 32_651
    for name in ("speed", "leader_speed", "gap"):
        assert (both[f"{name}_x"] - both[f"{name}_y"]).abs().quantile(0.99) < 0.1


NGSIM = "Vehicle_ID Frame_ID Total_Frames Global_Time Local_X Local_Y Global_X "
NGSIM += "Global_Y v_length v_Width v_Class v_Vel v_Acc Lane_ID Preceding Following "
NGSIM += "Space_Headway Time_Headway"


def ngsim(start=1_113_433_135_000):
    """Two cars at 50 ft/s, 100 ft from front to front; the one ahead is 20 ft long."""
    frame = np.arange(1, 41)
    cars = []
    for car, length, ahead in ((1, 20, 0), (2, 14, 1)):
        y = 5.0 * frame + 100 * (2 - car)
        cells = [car, frame, 40, start + 100 * frame, 6.0, y, 6e6, 2e6 + y, length, 6.0, 2, 50.0]
        cells += [0.0, 1, ahead, 0, 100.0 * ahead, 2.0 * ahead]
        cars.append(pd.DataFrame(dict(zip(NGSIM.split(), cells, strict=True))))
    return pd.concat(cars)


def test_ngsim_text_and_csv_in_feet_and_metres():
    tracks = load(write("text/a.txt", ngsim().to_string(index=False, header=False)))
    follower = of(tracks, "2").iloc[0]
    assert follower[["speed", "leader_speed", "gap"]].tolist() == [15.24, 15.24, 24.384]
    assert of(tracks, "1")["gap"].isna().all()
    portal = ngsim().assign(Global_Time=lambda table: table["Global_Time"].map("{:,}".format))
    assert_same(load(save(portal, "portal/a.csv")), tracks)
    metric = ngsim().assign(Global_Time=1.11e12)
    sizes = ["Local_X", "Local_Y", "v_length", "v_Width", "v_Vel", "Space_Headway"]
    metric[sizes] = metric[sizes] * 0.3048
    assert_same(load(save(metric, "metric/a.csv")), tracks, exact=False)


@pytest.mark.parametrize("converted", [["v_Vel"], ["v_Vel", "Local_Y"]])
def test_ngsim_that_was_half_converted_is_refused(converted):
    table = ngsim()
    table[converted] *= 0.3048
    with pytest.raises(InputError, match="not all in feet or all in metres"):
        load(save(table, "a.csv"))


def test_ngsim_ids_repeat_across_sites_and_periods():
    parts = [(ngsim(), "i-80"), (ngsim(1_113_436_735_000), "i-80"), (ngsim(), "us-101")]
    tracks = load(save(pd.concat([t.assign(Location=site) for t, site in parts]), "all.csv"))
    assert tracks.rows["recording"].value_counts().to_dict() == dict.fromkeys(
        ["all_i-80_1", "all_i-80_2", "all_us-101"], 80
    )


def test_ngsim_sample_is_already_in_metres(shared):
    tracks = load(shared / "data/formats/ngsim-portal")
    follower = of(tracks, "528")
    assert (len(tracks), len(follower), follower["t"].iloc[0]) == (1042, 521, 334.1)
    assert follower["speed"].mean() == pytest.approx(5.66, abs=0.02)
    assert follower["gap"].mean() == pytest.approx(30.16 - 4.57, abs=0.15)


def test_cats_sample(shared):
    tracks = load(shared / "data/formats/cats/test1.xlsx")
    assert list(labels_of(tracks).values()) == ["HDV", "AV", "AV", "HDV", "HDV"]
    assert [len(of(tracks, k)) for k in "123"] == [1816, 1641, 1805]
    cruising = of(tracks, "2").query("speed > 14")
    assert cruising["speed"].median() == pytest.approx(35 * 0.44704, abs=1)
    assert np.hypot(cruising["vx"], cruising["vy"]).mean() == pytest.approx(
        cruising["speed"].mean(), rel=0.01
    )
    assert 20 < cruising["gap"].median() < 60


def test_cats_with_an_empty_sheet_and_a_backward_step():
    second = np.r_[np.arange(20), 18, np.arange(20, 30)] / 10
    clock = [f"2132:{360000 + s:.3f}" for s in second]
    sheet = pd.DataFrame(
        {"n": range(31), "t": clock, "lon": -82, "lat": 28 + second / 1e4, "v": 11}
    )
    with pd.ExcelWriter("test9.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="veh 1")
        sheet.to_excel(book, sheet_name="veh 2", header=False, index=False)
    tracks = load("test9.xlsx")
    assert (labels_of(tracks), len(tracks)) == ({("test9", "2"): ""}, 30)


def test_historic_sample_is_one_recording(shared):
    tracks = load(shared / "data/formats/historic")
    assert list(labels_of(tracks)) == [("historic_test11", "1"), ("historic_test11", "2")]
    assert tracks.rows["t"].min() == pytest.approx(5 * 3600 + 48 * 60 + 48.7)
    follower = of(tracks, "2")
    assert 50 / 3.6 < follower["speed"].median() < 70 / 3.6
    assert np.hypot(follower["vx"], follower["vy"]).mean() == pytest.approx(
        follower["speed"].mean(), rel=0.01
    )
    assert 10 < follower["gap"].median() < 60


def test_a_logger_with_historics_headers_is_not_taken_for_it():
    t = np.arange(100) / 10
    table = pd.DataFrame({"time": t, "x": 10 * t, "y": 0, "speed": 10, "lat": 46, "lon": 126})
    with pytest.raises(InputError, match="no column for vehicle"):
        load(save(table, "log.csv"))


def test_ultra_av_sample(shared):
    rows = load(shared / "data/formats/ultra-av").rows
    assert len(rows) == 2530
    assert rows["label"].isna().all()
    assert rows[["speed", "leader_speed", "gap"]].mean().tolist() == pytest.approx(
        [21.83, 21.94, 33.31], abs=0.01
    )


def test_the_other_samples(shared):
    assert len(load(shared / "data/ngsim").lengths) == 336
    columns = ["t=1:30fps", "vehicle=2", "x=3:0.09m", "y=4:-0.09m"]
    drone = load(Source([shared / "data/signals"], columns=columns)).rows
    assert 8 < drone["speed"].quantile(0.99) < 20


def fcd(scale=1.0):
    steps = []
    for i in range(60):
        lane = "in_0" if i < 10 else "out_0" if i < 40 else "out_1"
        steps.append(
            f'<timestep time="{i / 10:.2f}"><person id="p" x="0" y="0" speed="1"/>'
            f'<vehicle id="f.1" x="{10 + i * scale}" y="45" type="AV" speed="10" lane="{lane}" '
            f'leaderID="" leaderSpeed="-1" leaderGap="-1"/></timestep>'
        )
    return f'<?xml version="1.0"?>\n<!-- x --><fcd-export>{"".join(steps)}</fcd-export>'


def test_sumo_xml_and_csv():
    tracks = load(write("a.xml", fcd()))
    assert tracks.simulated
    assert labels_of(tracks) == {("a", "f.1"): "AV"}
    assert "gap" not in tracks
    assert tracks.rows.query("lane_change == 1")["t"].agg(["min", "max"]).tolist() == [2.5, 5.5]
    names = {"t": "timestep_time", "vehicle": "vehicle_id", "label": "vehicle_type"}
    names |= {name: f"vehicle_{name}" for name in ("x", "y", "speed", "lane")}
    table = tracks.rows[list(names)].rename(columns=names).to_csv(index=False, sep=";")
    assert_same(load(write("csv/a.csv", table + "6.0;;;;;;\n")), tracks)


def test_sumo_in_degrees():
    np.testing.assert_allclose(load(write("a.xml", fcd(1 / 78_847))).rows["vx"], 10, rtol=1e-3)


def test_the_papers_samples_are_a_recording_each():
    def sample(kind, speed):
        steps = [
            {"t": t, "x": speed * t - 0.3 * t**2, "y": 2.2, "vx": speed - 0.6 * t, "vy": 0.0}
            | {"ax": -0.6, "ay": 0.0, "jerk": 0.04 if t else None, "lane": "EB-T1"}
            | {"signal": "Red", "THW": 3.1}
            for t in np.arange(11) / 2
        ]
        return {"type": kind, "scenario": "red-light approach", "trajectory": steps}

    tracks = load(write("fig.json", json.dumps([sample("AV", 9), sample("HDV", 11)], indent=1)))
    assert labels_of(tracks) == {("fig-1", "1"): "AV", ("fig-2", "1"): "HDV"}
    assert tracks.lengths.tolist() == [51, 51]
    names = ["speed", "accel", "jerk", "headway", "signal", "lane"]
    assert tracks.rows.iloc[10][names].tolist() == [8.4, -0.6, 0.04, 3.1, "red", "EB-T1"]

"""A verdict only with cause: what a library has experience of, and where it is at home."""

import numpy as np
import pandas as pd
import pytest

import svbrd
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.learning.points import fit_library
from svbrd.rules.learning.study import make_study
from svbrd.rules.rule import Rule, Setup
from svbrd.rules.scoring.scorecard import apply
from svbrd.trajectories.windows import cut
from tests.support.followers import followers
from tests.support.instruments import ALL, blur, measured, white
from tests.support.planted import planted
from tests.support.track_files import stated

NEW = planted(seed=3, recordings=2)


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("experience") / "rules.db"
    svbrd.discover(planted(seconds=90).assign(site="north"), db=path)
    return path


def noise(size):
    return np.random.default_rng(0).normal(0, size, len(NEW))


@pytest.mark.parametrize("per", ["window", "vehicle"])
@pytest.mark.parametrize(
    ("speed", "reason"),
    [
        (NEW["speed"] + 15, "faster than the library has experience of (over 2"),
        (NEW["speed"] / 8 + 2.4, "slower than the library has experience of (under "),
        (NEW["speed"] + noise(0.3), "a noisier instrument"),
    ],
)
def test_outside_its_experience_a_library_says_why_and_never_looks_sure(db, speed, reason, per):
    verdicts = svbrd.classify(NEW.assign(speed=speed), db=db, per=per)
    assert set(verdicts["verdict"]) == {"unknown"}
    assert verdicts["evidence"].str.startswith(reason).all()
    assert verdicts["p_av"].between(0.25, 0.75).all()


@pytest.mark.parametrize("per", ["window", "vehicle"])
@pytest.mark.parametrize(
    "scrap",
    [
        NEW[NEW["t"] < 3.6],
        NEW.assign(speed=0.0),
        *(NEW.assign(speed=12 + a * NEW["t"] + noise(0.02)) for a in (0, 0.05)),
    ],
    ids=["3.6 s", "parked", "constant", "ramp"],
)
def test_a_scrap_gets_no_probability(db, scrap, per):
    verdicts = svbrd.classify(pd.concat([scrap, planted(seed=4, recordings=4)]), db=db, per=per)
    scraps = verdicts["recording"].str.startswith("run3")
    assert (verdicts["p_av"].isna() == scraps).all()
    assert set(verdicts["verdict"][scraps]) == {"unknown"}


def test_a_pass_far_shorter_than_those_learned_from_is_a_scrap(cli):
    svbrd.discover(planted(seconds=15))
    NEW[NEW["t"] < 3.6].to_csv("scraps.csv", index=False)
    assert svbrd.classify("scraps.csv")["p_av"].isna().all()
    asked = ("explain", "scraps.csv", "--recording", "run3-0", "--vehicle", "car0")
    assert cli(*asked, "--json").json["p_av"] is None
    assert "unknown (too short" in cli(*asked, "--plot", "scrap.png").out


def test_gaps_and_signals_are_part_of_its_experience():
    svbrd.discover(followers(), window=20)
    new = followers(recordings=2, seed=1)
    assert (svbrd.classify(new)["verdict"] != "unknown").mean() > 0.8
    for changed, reason in (
        (new.assign(gap=new["gap"] + 60), "a longer gap"),
        (new.drop(columns=["gap", "leader_speed"]), "no "),
    ):
        assert svbrd.classify(changed)["evidence"].str.startswith(reason).all()


@pytest.mark.parametrize("seconds", [8, 12, 17])
def test_people_who_are_seldom_behind_a_leader_are_not_called_avs(shared, seconds):
    only = [("site", "==", "historic")]
    rows = pd.read_parquet(shared / "data/sites/following.parquet", filters=only)
    rows = rows[rows.groupby(["recording", "vehicle"]).cumcount() < 600]
    alone = rows.groupby(["recording", "vehicle"]).cumcount() % 300 >= 10 * seconds
    rows.loc[alone, ["gap", "leader_speed"]] = np.nan
    verdicts = svbrd.classify(rows, library="car-following", per="vehicle")
    assert (verdicts["verdict"] == "AV").mean() < 0.02
    assert verdicts["evidence"].str.startswith("behind a leader for too little").mean() > 0.7


def test_people_under_a_heavy_filter_are_not_called_avs(shared):
    only = [("site", "==", "ngsim_i80")]
    rows = pd.read_parquet(shared / "data/sites/following.parquet", filters=only)[:60_000]
    smooth = measured(rows, blur(2, *ALL), "HDV")
    verdicts = svbrd.classify(smooth, library="car-following", per="vehicle")
    assert verdicts["evidence"].str.startswith("smoothed more than any").mean() > 0.9


def test_a_library_learned_with_a_scene_asks_for_it():
    from svbrd.api.demo import DEMO_DATA, DEMO_SCENE

    rows = pd.read_parquet(DEMO_DATA)
    rows[rows["recording"].isin(rows["recording"].unique()[:4])].to_parquet("few.parquet")
    tracks = svbrd.load(svbrd.Source("few.parquet", DEMO_SCENE))
    rule = Rule(condition="min(headway) > 1.2", favours="AV", origin="person")
    library = fit_library([rule], make_study(tracks, Setup(window="pass"), "recording", 0))
    bare, placed = (
        apply(library, Measurer(cut(t, "pass"))) for t in (svbrd.load("few.parquet"), tracks)
    )
    assert np.mean(["no --scene" in doubt for doubt in bare.doubt]) > 0.9
    assert np.mean(["no --scene" in doubt for doubt in placed.doubt]) < 0.05


def test_away_from_its_only_site_a_library_is_more_cautious(db):
    home, away = (svbrd.classify(stated(NEW).assign(site=s), db=db) for s in ("north", "south"))
    logits = [np.log(own["p_av"] / (1 - own["p_av"])) for own in (home, away)]
    np.testing.assert_allclose(logits[1], 0.6 * logits[0], atol=1e-3)
    assert "held-out data from north" in home.attrs["trust"][0]
    assert "knows only north" in away.attrs["trust"][0]


def test_units_that_nothing_confirms_must_be_stated_away_from_home(cli, db):
    def verdicts(*data):
        shown = cli("classify", *data, "--db", db, "--out", "verdicts.csv").out
        given = (pd.read_csv("verdicts.csv")["verdict"] != "unknown").any()
        assert given != ("its units are not stated" in shown)
        return given

    NEW.assign(site="north").to_csv("home.csv", index=False)
    NEW.assign(site="south").to_csv("away.csv", index=False)
    assert verdicts("home.csv") and not verdicts("away.csv")
    speed, clock = ("--column", "speed=speed:m/s"), ("--column", "t=t:s")
    assert verdicts("away.csv", *speed, *clock) and not verdicts("away.csv", *speed)
    for name in ("same.csv", "same.parquet", "same.jsonl"):
        cli("convert", "away.csv", "--out", name)
        assert not verdicts(name) and verdicts(name, *speed, *clock)
        cli("convert", "away.csv", *speed, *clock, "--out", name)
        assert verdicts(name)


@pytest.mark.parametrize("site", ["historic", "elsewhere"])
@pytest.mark.parametrize(("column", "factor"), [("speed", 2.237), ("t", 2), ("t", 3)])
def test_people_in_mph_or_on_a_wrong_clock_are_not_called_avs(shared, site, column, factor):
    only = [("site", "==", "historic")]
    rows = pd.read_parquet(shared / "data/sites/following.parquet", filters=only)
    slowest = rows.groupby("recording")["speed"].mean().nsmallest(3).index
    rows = rows[rows["recording"].isin(slowest)].assign(site=site, leader_speed=np.nan)
    rows[column] *= factor
    verdicts = svbrd.classify(rows, library="car-following", per="vehicle")
    assert set(verdicts["verdict"]) == {"unknown"}


def test_a_road_with_no_name_is_known_by_its_instrument():
    svbrd.discover(planted(seconds=90))
    same = svbrd.classify(NEW)
    assert "taken for the library's road" in same.attrs["trust"][1]
    assert "knows only" not in " ".join(same.attrs["trust"])
    other = stated(NEW.assign(speed=NEW["speed"] + noise(0.06)))
    unnamed, named = svbrd.classify(other), svbrd.classify(other.assign(site="south"))
    assert "knows only its own road" in unnamed.attrs["trust"][0]
    assert unnamed["p_av"].notna().all() and unnamed["p_av"].equals(named["p_av"])


def test_a_library_is_at_home_with_data_as_it_was_before_its_instruments_were_matched():
    rows = measured(planted(seconds=90), white(0.1, "speed"), "HDV")
    assert svbrd.discover(rows, test_share=0).matched
    assert "knows only" not in " ".join(svbrd.classify(rows).attrs["trust"])


def test_a_close_call_is_unknown_and_evaluate_counts_both_ways(cli):
    def faint(seed):  # a third of the people drive like the AVs
        plain, marked = (planted(trait, seconds=40, seed=seed) for trait in (None, "jerk"))
        return marked.where(~marked["vehicle"].isin(["car0", "car1", "car2"]), plain)

    svbrd.discover(faint(0), test_share=0, window=20)
    faint(1).to_csv("new.csv", index=False)
    shown = cli("classify", "new.csv", "--out", "verdicts.csv").out
    verdicts = pd.read_csv("verdicts.csv")
    close = verdicts["evidence"].str.startswith("too close to call")
    assert f"{close.sum()} unknown: too close to call" in shown and "How far to trust" in shown
    assert close.any() and verdicts["p_av"][close].between(0.25, 0.75).all()
    given = verdicts[verdicts["verdict"] != "unknown"]
    assert not given["p_av"].between(0.2501, 0.7499).any()

    (scores,) = cli("evaluate", "new.csv", "--baselines", "none", "--json").json["methods"]
    human = verdicts["recording"].str[5:].astype(int) % 2 == 1
    assert scores["accuracy"] == pytest.approx(((verdicts["p_av"] < 0.5) == human).mean())
    assert scores["given"] == pytest.approx(len(given) / len(verdicts))
    assert scores["right"] == pytest.approx(
        ((given["verdict"] == "HDV") == human[given.index]).mean()
    )


def test_the_papers_library_accuses_nobody(cli):
    NEW.to_csv("new.csv", index=False)
    shown = cli("classify", "new.csv", "--library", "paper", "--out", "verdicts.csv").out
    verdicts = pd.read_csv("verdicts.csv")
    assert set(verdicts["verdict"]) == {"unknown"} and verdicts["p_av"].between(0.25, 0.75).all()
    assert "never calibrated" in shown and "svbrd calibrate" in shown


@pytest.mark.parametrize(("seconds", "judged"), [(16, False), (23, False), (25, True)])
def test_a_track_well_short_of_a_window_gets_no_verdict(db, seconds, judged):
    verdicts = svbrd.classify(NEW[NEW["t"] < seconds].assign(site="north"), db=db, per="vehicle")
    assert (verdicts["evidence"].str.startswith("seen for under 24 s") != judged).all()
    assert verdicts["p_av"].notna().all()


@pytest.mark.parametrize("size", [0.07, 0.5])
@pytest.mark.parametrize("seconds", [0.15, 0.3, 0.4])
def test_one_speed_with_filtered_noise_is_no_driving(size, seconds):
    rows = followers(seconds=90).assign(speed=20.0, leader_speed=20.0, gap=30.0, label="AV")
    rows = measured(measured(rows, white(size, *ALL)), blur(seconds, *ALL))
    assert svbrd.classify(rows, library="car-following", per="vehicle")["p_av"].isna().all()


def test_a_crawl_with_one_faster_moment_is_no_driving(db):
    speed = NEW["speed"] / 10 + 2 * np.exp(-((NEW["t"] - 10) ** 2) / 4)
    assert speed.max() > 3
    assert svbrd.classify(stated(NEW.assign(speed=speed)), db=db)["p_av"].isna().all()


def test_tracks_that_lie_beside_their_scene_get_no_verdict():
    from svbrd.api.demo import DEMO_DATA, DEMO_SCENE

    rows = pd.read_parquet(DEMO_DATA)
    rows = rows[rows["recording"].isin(rows["recording"].unique()[:3])]
    rows.to_parquet("true.parquet")
    rows.assign(x=rows["x"] + 0.5).to_parquet("shifted.parquet")
    true, shifted = (svbrd.Source(f"{name}.parquet", DEMO_SCENE) for name in ("true", "shifted"))
    svbrd.discover(true, test_share=0)
    assert not svbrd.classify(true)["evidence"].str.contains("aligned").any()
    verdicts = svbrd.classify(shifted, per="vehicle")
    assert set(verdicts["verdict"]) == {"unknown"}
    one = verdicts[verdicts["evidence"].str.contains("aligned")].iloc[0]
    assert "aligned" in svbrd.explain(shifted, one["vehicle"], recording=one["recording"]).doubt

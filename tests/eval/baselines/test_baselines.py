from dataclasses import replace

import numpy as np
import pytest

from svbrd.agent.graph import learn
from svbrd.agent.state import Settings
from svbrd.eval.baselines import BASELINES, baseline, physics, tuning
from svbrd.eval.experiments import LEAKY, shuffled
from svbrd.eval.folds import Fold, Unsupported, splits_by
from svbrd.eval.rule_methods import Discoveries
from svbrd.rules.rule import Setup
from svbrd.trajectories.source import load
from svbrd.trajectories.splits import Split
from svbrd.trajectories.windows import cut
from tests.support.followers import followers
from tests.support.planted import planted


def fold_of(split, window):
    windows = cut(split.test(), window)
    return Fold(split, windows.select(windows.usable), Setup(window=window), 0)


def learning_and_testing_on(tracks):
    return Split(lambda: tracks, lambda: tracks, "recording")


def first_fold(table, window=10.0):
    return fold_of(splits_by(load(table), "fold")[0][0], window)


@pytest.fixture(scope="module")
def fold():
    table = followers(recordings=12, vehicles=2, seconds=37)  # each last window is short
    # AVs outnumber humans four to one, and one vehicle has no leader for a while.
    table = table[(table["label"] == "AV") | (table["vehicle"] == 0) & (table["t"] < 20)]
    table.loc[(table["recording"] == "run0") & (table["t"] < 10), ["gap", "leader_speed"]] = np.nan
    return first_fold(table.drop(columns="site"))


@pytest.mark.parametrize("name", BASELINES)
def test_contract(name, fold):
    """It learns a plain difference despite the imbalance; a verdict rests on its window alone."""
    whole = baseline(name).run(fold)
    truth = (fold.test.table["label"] == "AV").to_numpy()
    credit = np.nan_to_num(whole.window.said, nan=0.5)
    assert np.isfinite(whole.window.odds).all()
    assert (credit[truth].mean() + 1 - credit[~truth].mean()) / 2 > 0.75
    assert len(whole.vehicle.said) == 9
    assert whole.settings

    # Again, on other test windows with the labels turned round: same seed, same odds.
    rows = fold.test.tracks.rows
    turned = rows.assign(label=rows["label"].cat.rename_categories(["HDV", "AV"]))
    test = replace(fold.test, tracks=replace(fold.test.tracks, rows=turned))
    again = replace(fold, test=test.select(np.arange(3, len(test), 2)))
    again.__dict__.update(study=fold.study, measuring_seconds=0.0)
    assert baseline(name).run(again).window.odds == pytest.approx(whole.window.odds[3::2], abs=1e-3)


@pytest.mark.parametrize("name", [name for name in LEAKY if name != "lightgbm"])
def test_car_following_needs_a_leader(name):
    fold = first_fold(followers(seconds=10).drop(columns=["gap", "leader_speed"]))
    with pytest.raises(Unsupported, match="need a leader"):
        baseline(name).run(fold)


def test_published_networks_read_every_sample_in_pieces(fold, monkeypatch):
    from svbrd.eval.baselines import networks

    published = replace(networks._FOLLOWING_SIZES[1], units=8, epochs=3, batch=16, rate=0.05)
    monkeypatch.setattr(networks, "_FOLLOWING_SIZES", (None, published))
    monkeypatch.setattr(networks, "_MOST_STATES", 8 * 100 * 8)
    result = baseline("lstm-cf", paper_networks=True).run(fold)
    assert result.settings.startswith("3 x 8")
    assert np.mean(result.window.said == (fold.test.table["label"] == "AV")) > 0.8


@pytest.mark.parametrize("name", ["rf", "svm", "knn", "lightgbm", "figs", "calm"])
def test_a_class_of_one_short_drive(name):
    table = followers(recordings=3, vehicles=1, seconds=15)
    split = learning_and_testing_on(load(table))
    assert np.isfinite(baseline(name).run(fold_of(split, 5.0)).window.odds).all()
    with pytest.raises(Unsupported, match="3 windows of each class"):
        baseline(name).run(fold_of(split, "pass"))


def test_physical_models_need_a_second():
    with pytest.raises(Unsupported, match="1 s or more"):
        baseline("idm").run(first_fold(followers(seconds=5), 0.5))


@pytest.mark.parametrize("model", [physics.IDM, physics.OVM])
def test_calibration_finds_a_drivers_parameters(model):
    random = np.random.default_rng(0)
    true = np.array(model.guess)[:, None] * random.uniform(0.7, 1.3, (len(model.guess), 50))
    speed = random.uniform(3, 30, (50, 30))
    gap, leader = (
        speed * random.uniform(1, 3, speed.shape) + 3,
        speed + random.normal(size=speed.shape),
    )
    signals = np.array([gap, speed, leader, model.accel(true[:, :, None], gap, speed, leader)])
    found = physics.fit_parameters(model, signals, 10.0)
    assert np.median(np.abs(found / true - 1), axis=1).max() < 0.01


@pytest.mark.parametrize("model", [physics.IDM, physics.OVM])
def test_a_model_follows_its_own_drivers_and_not_restless_ones(model):
    windows = cut(load(followers(model, recordings=2)), 20.0)
    error = physics.gap_error(model, windows, 10.0)
    human = (windows.table["label"] == "HDV").to_numpy()
    assert np.median(error[~human]) < 0.2 < np.median(error[human])


def test_inner_folds_part_no_recording_unless_a_site_would_lose_a_class():
    table = followers(recordings=12, seconds=10)
    table = table[~table["recording"].isin(["run1", "run3"])]  # the north keeps one human run
    study = fold_of(learning_and_testing_on(load(table)), 5.0).study
    folds = study.ids.assign(fold=tuning.inner_folds(study))
    spread = folds.groupby("recording", observed=True)["fold"].nunique()
    assert spread[spread > 1].index.tolist() == ["run5"]
    assert folds.groupby(["recording", "vehicle"], observed=True)["fold"].nunique().max() == 1


def test_thinning_spares_the_rare_class_and_keeps_the_balance():
    table = followers(recordings=12, vehicles=4).drop(columns="site")
    study = first_fold(table[(table["label"] == "AV") | (table["vehicle"] == 0)]).study
    kept, weight = tuning.thinned(study, np.ones(len(study), bool), len(study) // 2)
    assert len(kept) == len(study) // 2
    assert (~study.positive[kept]).sum() == (~study.positive).sum()
    assert np.average(study.positive[kept], weights=weight) == pytest.approx(0.5, abs=0.06)


def test_shuffled_windows_share_recordings_but_no_sample():
    split = shuffled(cut(load(followers()), 5.0), 0)
    fold = fold_of(split, 5.0)
    learned, tested = fold.study.windows, fold.test
    assert len(tested) == 20
    seen = learned.matrix(learned.tracks.numbers("leader_speed"))
    # A few equal values are chance; a shifted copy would share a third of a window.
    assert np.isin(tested.matrix(tested.tracks.numbers("leader_speed")), seen).mean() < 0.05


def test_a_fold_discovers_what_a_session_does():
    tracks, settings = load(planted(seconds=30)), Settings(window=10.0)
    fold = fold_of(learning_and_testing_on(tracks), 10.0)
    own = Discoveries(settings, "recording").learned(fold).library
    theirs = learn(tracks, settings).outcome.library
    assert own.entries
    assert [(e.rule.text, e.fired) for e in own.entries] == [
        (e.rule.text, e.fired) for e in theirs.entries
    ]

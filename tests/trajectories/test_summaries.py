import json

import numpy as np

from svbrd.trajectories.preparation.prepare import prepare
from svbrd.trajectories.summaries import summarise
from tests.support.track_files import following


def test_a_summary_has_the_papers_statistics_and_thinned_signals():
    frame = following().iloc[:60]
    frame["lane_change"] = np.isin(np.arange(60) // 10, [1, 3]).astype(float)
    frame["lane"] = np.where(np.arange(60) < 15, "a", "b")
    summary = summarise(prepare(frame), 10, 60)
    assert summary["statistics"] == {
        "mean_speed": 11.72,
        "std_speed": 0.72,
        "mean_accel": 0.5,
        "std_accel": 0,
        "std_jerk": 0,
        "lane_changes": 2,
    }
    assert summary["context"]["lanes"] == ["a", "b"]
    assert summary["signals"]["t"][:3] == [0, 0.5, 1]
    assert summary["signals"]["speed"][:3] == [10.5, 10.75, 11]


def test_a_summary_does_not_give_the_answer_away():
    frame = following(recording="secret").assign(site="secret", make="secret")
    text = json.dumps(summarise(prepare(frame), 0, 60), allow_nan=False)
    assert not any(word in text for word in ("secret", "AV", "007", "1000"))


def test_a_summary_hides_what_is_too_noisy_for_rules():
    summary = summarise(prepare(following().assign(jerk_noise=5.0)), 0, 60)
    assert "jerk" not in summary["signals"]
    assert summary["statistics"]["std_jerk"] is None

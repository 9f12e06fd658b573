"""Accuracy of `svbrd extract` from boxes alone: simulated traffic seen through virtual cameras.

    python -m benchmarks.video_accuracy

Beside it stand the paper's method (box centre, Kalman smoothing in pixels, central differences)
and stock ByteTrack, on the same boxes. Seeds below 200 were used in development.
"""

import pandas as pd

from docs.generate import rewrite, table
from tests.support import intersection
from tests.support.box_accuracy import Case, score
from tests.support.camera import Camera, Detector

_CORNER = Camera((24, -21, 13), (-3, 4), view=70, roll=1.5)
_FAST = intersection.Layout(limit=25, yellow=5, flow=900)
CASES = {
    "corner, 13 m": Case(_CORNER),
    "along the road, 13 m": Case(Camera((-16, 62, 13), (-2, 28), view=58)),
    "side-on, 90 km/h, 13 m": Case(Camera((110, -32, 13), (105, 0), view=75), layout=_FAST),
    "corner, 2 px": Case(_CORNER, Detector(noise=2)),
    "corner, rough": Case(_CORNER, Detector(shrinks=True, body="saloon"), 10, click_noise=1.5),
    "pole, 7 m, 720p": Case(Camera((17, 30, 7), (-2, 2), 75, (1280, 720), reach=60)),
    "tower, 35 m, 720p": Case(Camera((60, 45, 35), (0, 0), 55, (1280, 720), reach=140)),
}


def main():
    columns = {
        "Speed MAE, m/s": "{speed MAE:.3f}",
        "Accel RMSE, m/s²": "{accel RMSE:.3f}",
        "Jerk RMSE, m/s³": "{jerk RMSE:.2f}",
        "Error over stated noise": "{speed z:.1f}, {accel z:.1f}, {jerk z:.1f}",
        "IDF1": "{IDF1:.3f}",
        "Covered": "{covered:.0%}",
        "Paper's method": "{paper speed MAE:.2f}, {paper accel RMSE:.2f}, {paper jerk RMSE:.1f}",
        "Stock IDF1": "{stock IDF1:.3f}",
    }
    rows = []
    for name, case in CASES.items():
        found = pd.DataFrame([score(case, seed, 66) for seed in (201, 202, 203)]).mean()
        rows.append([name.capitalize(), *(form.format(**found) for form in columns.values())])
    rewrite("video.md", "boxes", table(["Simulated camera", *columns], rows))


if __name__ == "__main__":
    main()

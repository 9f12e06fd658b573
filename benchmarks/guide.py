"""Follows docs/footage.md on simulated footage, and writes the guide's pictures.

python -m benchmarks.guide
"""

from contextlib import chdir
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from benchmarks.labelling import ROADS, true_ids
from svbrd.api.discover import discover
from svbrd.api.extract import extract
from svbrd.api.label import Labelling
from svbrd.extraction.video.frames import frame_at
from svbrd.trajectories.source import Source
from svbrd.ui.label.page import label_page
from svbrd.ui.label.ranking import EXAMPLES, AppearanceRanking
from svbrd.ui.render.clips import render
from svbrd.ui.scene.editor import SceneEditor
from svbrd.ui.server import serving
from tests.support import intersection
from tests.support.browser import chromium, click_ground, settle, spot
from tests.support.camera import Detector, film, write_mot
from tests.support.footage import CAMERA, write_clip

IMAGES = Path(__file__).parents[1] / "docs" / "images"
FILMED, UNFILMED = "north-1", [f"north-{number}" for number in range(2, 9)]
POINTS = [(-19.5, -10.5), (10.5, -19.5), (19.5, 10.5), (-10.5, 19.5), (-19.5, 10.5), (-30, -3.5)]


def keep(picture, name, width=1100):
    picture = picture if isinstance(picture, Image.Image) else Image.open(BytesIO(picture))
    picture = picture.convert("RGB")
    picture.thumbnail((width, width), Image.Resampling.LANCZOS)
    small = picture.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    small.save(IMAGES / f"footage-{name}.png", optimize=True)


def draw_scene(tab):
    tab.select_option("#mode", "metres")
    for x, y in POINTS:
        click_ground(tab, CAMERA, (x, y))
        tab.keyboard.type(f"{x}, {abs(y) if x == -30 else y}\n")  # the last one's sign is forgotten
    settle(tab)
    keep(tab.screenshot(), "calibration")
    tab.locator(".row input").last.fill("-30, -3.5")
    tab.keyboard.type("\n2")
    for lane in range(3):
        y = -10.5 + 3.5 * lane
        click_ground(tab, CAMERA, (-19.5, y + 3.5), (-33, y + 3.5), (-33, y), (-19.5, y))
        tab.keyboard.type("\nEB\n")
    for lane in range(3):
        x = -10.5 + 3.5 * lane
        click_ground(tab, CAMERA, (x + 3.5, 19.5), (x + 3.5, 44), (x, 44), (x, 19.5))
        tab.keyboard.type("\nSB\n")
    tab.keyboard.press("3")
    for approach, ends in (
        ("EB", [(-19.5, -10.5), (-19.5, 0)]),
        ("SB", [(-10.5, 19.5), (0, 19.5)]),
    ):
        click_ground(tab, CAMERA, *ends)
        tab.keyboard.type(f"{approach}\n")
    tab.keyboard.type("2g")
    tab.mouse.move(*spot(tab, CAMERA, -19.5, 0))
    settle(tab)
    keep(tab.screenshot(), "lanes")
    tab.click("#done")
    tab.wait_for_selector("body.ended")


def label_some(tab, truth):
    """Three AVs by the keyboard, as the simulation knows them, and then the sorted sheet."""

    def answer():
        tab.keyboard.press(truth[tab.inner_text("#name").split()[1]][0].lower())
        settle(tab)

    while int(tab.inner_text("[data-showing=AV] b")) < EXAMPLES:
        answer()
    tab.wait_for_selector("#sorting:has-text('like your AVs')", timeout=300_000)
    tab.keyboard.press("r")
    settle(tab)
    answer()
    answer()
    tab.wait_for_load_state("networkidle")
    keep(tab.screenshot(), "label")


def visit(browser, page, use, *args):
    with serving(page) as url, browser.new_page() as tab:
        tab.set_viewport_size({"width": 1366, "height": 768})
        tab.goto(url)
        settle(tab)
        use(tab, *args)


def labels_of(name, table, boxes):
    of_vehicle = table.groupby("vehicle")["label"].first()
    seen = true_ids(Path("tracks"), name, boxes)
    return {id: of_vehicle[counts.most_common(1)[0][0]] for id, counts in seen.items()}


def succeeded(outcome):
    assert not outcome.error, outcome.error


def main():
    video, table = Path(f"{FILMED}.mp4"), intersection.simulate(1, 70)
    boxes = write_clip(table, ROADS, video)
    scene = video.with_suffix(".toml")
    with chromium() as browser:
        visit(browser, SceneEditor(video).page(), draw_scene)
        boxed = video.with_suffix(".txt")
        extract(video, detections=boxed, scene=scene, out="tracks", on_clip=succeeded)
        labelling = Labelling("tracks")
        with AppearanceRanking(labelling, "facebook/dinov2-small") as ranking:
            page = label_page(labelling, ranking)
            visit(browser, page, label_some, labels_of(FILMED, table, boxes))

    # The rules come from other clips, which need no pictures: the simulation labels them.
    rows = ["recording,vehicle,label"]
    for seed, name in enumerate(UNFILMED, start=2):
        table = intersection.simulate(seed, 180)
        boxes = film(table, CAMERA, 10, seed, Detector(noise=0.7))
        write_mot(boxes, f"{name}.txt")
        extract(detections=f"{name}.txt", fps=10, scene=scene, out="tracks", on_clip=succeeded)
        rows += [f"{name},{id},{label}" for id, label in labels_of(name, table, boxes).items()]
    Path("truth.csv").write_text("\n".join(rows))
    learned = [f"tracks/{name}.tracks.parquet" for name in UNFILMED]
    found = discover(Source(learned, labels="truth.csv"))
    print(f"{len(found.library.entries)} rules from simulated clips")
    (done,) = render("tracks", clips=[FILMED], db="rules.db")
    keep(Image.fromarray(frame_at(done.video, 25)[:, :, ::-1]), "video")
    keep(done.plot.read_bytes(), "plot")


if __name__ == "__main__":
    IMAGES.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder, chdir(folder):
        main()

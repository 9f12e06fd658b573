"""What a user installs is enough to run the demo, away from the checkout and without the extras."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Importing a module of an extra fails, as if the extra were not installed.
CORE_ONLY = """
import sys
class NoExtras:
    def find_spec(self, name, *_):
        if name in "torch cv2 av ultralytics supervision lightgbm dask".split():
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, NoExtras())
import svbrd
assert "site" in svbrd.__file__.split("/")[-3:], svbrd.__file__
from svbrd.cli import main
main(sys.argv[1:])
"""


def test_the_wheel_runs_the_demo_and_names_a_missing_extra(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site")
        packed = set(wheel.namelist())
    files = (path for path in (ROOT / "svbrd").rglob("*.*") if "__pycache__" not in path.parts)
    assert {path.relative_to(ROOT).as_posix() for path in files} <= packed

    def svbrd(*args):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "COLUMNS": "200"}
        command = [sys.executable, "-c", CORE_ONLY, *args]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    demo = svbrd("demo")
    assert demo.returncode == 0, demo.stderr
    assert "SIMULATED" in demo.stdout
    assert "held-out recordings" in demo.stdout
    Path("clip.mp4").write_bytes(b"0")
    scene = svbrd("scene", "clip.mp4", "--no-browser")
    assert scene.returncode == 1
    assert "'video' extra" in scene.stderr

"""A person's spreadsheet: a copy of a CSV file that stays open, and is saved over it."""

import csv
import shutil
import subprocess
from pathlib import Path

LIBREOFFICE = shutil.which("soffice")


def rows_in(path, separator=","):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=separator, restval=""))


class Spreadsheet:
    """A stand-in that, as real ones do, drops leading zeros and saves every cell that it has."""

    def __init__(self, path):
        self.path = Path(path)
        self.rows = rows_in(path) if self.path.exists() else []
        self.columns = list(self.rows[0]) if self.rows else ["recording", "vehicle", "label"]
        if self.path.exists():
            self.columns = self.path.read_text("utf-8-sig").partition("\n")[0].split(",")

    def row(self, vehicle):
        return next((row for row in self.rows if row["vehicle"] == str(vehicle)), None)

    def type(self, recording, vehicle, **cells):
        if not self.row(vehicle):
            self.rows.append({"recording": recording, "vehicle": str(vehicle)})
        self.row(vehicle).update(cells)
        self.columns += [name for name in cells if name not in self.columns]

    def save(self):
        with self.path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            for row in self.rows:
                writer.writerow({k: int(v) if v.isdecimal() else v for k, v in row.items()})


def libreoffice(source, suffix, folder):
    """Open a file in real LibreOffice Calc, and save it into `folder` in another format."""
    profile = f"-env:UserInstallation={Path('libreoffice').absolute().as_uri()}"
    command = [LIBREOFFICE, profile, "--headless", "--convert-to", suffix, "--outdir", folder]
    subprocess.run([*command, source], check=True, capture_output=True, timeout=120)
    return Path(folder) / Path(source).with_suffix(f".{suffix}").name

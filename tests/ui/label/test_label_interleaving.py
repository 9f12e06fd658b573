"""Page actions, spreadsheet saves, extractions and kills in any order lose or move no label."""

import random
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from svbrd.api.label import Labelling
from svbrd.errors import InputError
from svbrd.extraction.labels import file
from svbrd.history import History
from tests.support.spreadsheet import Spreadsheet, rows_in
from tests.support.street import cars_in, extract_cars

FILE, CARS = Path("tracks/labels.csv"), range(1, 9)


class Killed(BaseException):
    pass


@contextmanager
def killed_at(step):
    """End the block at one of its writes. A line of the history is then left half written."""
    writes, replace, add = iter(range(step, -99, -1)), Path.replace, History.add

    def dying_replace(source, target):
        if "tracks" in Path(target).parts and next(writes) <= 0:
            raise Killed
        return replace(source, target)

    def dying_add(history, save):
        add(history, save)
        if next(writes) <= 0:
            history.log.write_bytes(history.log.read_bytes()[:-9])
            raise Killed

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(Path, "replace", dying_replace)
        patch.setattr(History, "add", dying_add)
        yield


def car_of(anchor):
    """Car n comes into view after n - 1 seconds."""
    return anchor and round(float(anchor.rpartition("/")[2].split()[0])) + 1


class Person:
    """Knows which label each car was last given, and acts on what a page or a sheet last showed."""

    def __init__(self, street, seed):
        self.street, self.random = street, random.Random(seed)
        self.given = dict.fromkeys(CARS, "")
        # A sheet's label for an id that has gone does not replace the other: a person must choose.
        self.disputed = {}
        self.extract(CARS)
        self.page, self.undoable = Labelling("tracks"), []
        self.look()
        self.open_sheet()

    def extract(self, cars=None):
        some = cars or self.random.sample(CARS, self.random.randint(4, 8))
        halved = [] if cars else self.random.sample(CARS, 2)
        extract_cars(self.street, "tracks", some, "0012.mp4", halved)
        self.undoable = []

    def look(self):
        labels, self.cars = self.page.saved().labels, {id: car for id, car, _ in cars_in("tracks")}
        self.shown = {k: (self.cars[v.id], labels[k]) for k, v in self.page.vehicles.items()}

    def label(self, killed=False):
        keys = self.random.sample(sorted(self.shown, key=self.shown.get), min(len(self.shown), 2))
        choice = self.random.choice(["AV", "HDV", "AV", "HDV", "unsure", ""])
        keys = [key for key in keys if self.shown[key][0] not in self.disputed]
        if not set(keys) <= set(self.page.saved().labels):
            with pytest.raises(InputError, match="extracted again"):
                self.page.label({key: (self.shown[key][1], choice) for key in keys})
            return
        # What the page did not see when the key was pressed must stay.
        cars = [car for car, seen in map(self.shown.get, keys) if seen == self.given[car]]
        before, step = {car: self.given[car] for car in cars}, self.random.randint(0, 1)
        with killed_at(step + (not FILE.exists()) if killed else 99):
            version, _ = self.page.label({key: (self.shown[key][1], choice) for key in keys})
            self.undoable += [(version, before, choice)] * bool(version)
        if not killed or step:  # once it is in the history, it counts
            self.given |= dict.fromkeys(cars, choice)

    def undo(self):
        if self.undoable:
            version, before, choice = self.undoable.pop(self.random.randrange(len(self.undoable)))
            if not before.keys() & self.disputed:
                self.page.undo(version)
                self.given |= {car: was for car, was in before.items() if self.given[car] == choice}

    def open_sheet(self):
        self.sheet, self.typed = Spreadsheet(FILE), {}

    def type(self):
        id = self.random.choice(sorted(self.cars))
        had = (self.sheet.row(id) or {}).get("label")
        if self.cars[id] not in self.typed:
            text = "HDV" if had == "AV" else "AV"
            self.sheet.type("0012", id, label=text, note=f"car {self.cars[id]}")
            self.typed[self.cars[id]] = id, text

    def save_sheet(self):
        self.random.shuffle(self.sheet.rows)
        self.sheet.save()
        ids = {id for id, _, _ in cars_in("tracks")}
        for car, (id, text) in self.typed.items():
            if id not in ids or car in self.disputed or not self.page.saved().labels:
                self.disputed.setdefault(car, {self.given[car]}).add(text)
            self.given[car] = text
        self.typed = {}

    def kill_extraction(self):
        with killed_at(self.random.randint(0, 11)):
            self.extract()
        self.undoable = []

    def kill_page(self):
        self.label(killed=True)
        with suppress(InputError):  # its only clip may be unfinished
            self.page = Labelling("tracks")

    def check(self):
        for _, car, label in cars_in("tracks"):
            assert label in {"", self.given[car], *self.disputed.get(car, ())}, car


@pytest.mark.parametrize("seed", range(15, 19))
def test_no_label_is_lost_or_moved(street, seed, monkeypatch):
    monkeypatch.setattr(file, "_SETTLING", 0)
    Path("0012.mp4").write_bytes((street / "street.mp4").read_bytes())
    me = Person(street, seed)
    actions = {me.label: 6, me.look: 4, me.undo: 2, me.type: 4, me.save_sheet: 3, me.open_sheet: 1}
    actions |= {me.extract: 2, me.kill_extraction: 1, me.kill_page: 1}
    for action in me.random.choices(list(actions), list(actions.values()), k=40):
        action()
        me.check()
    me.extract(CARS)
    me.look()
    rows, cars = rows_in(FILE), me.cars
    for car, label in me.shown.values():
        kept = {row["aside"] for row in rows if car_of(row["anchor"]) == car}
        assert label == me.given[car] or (car in me.disputed and me.given[car] in kept), car
    noted = [row for row in rows if row["vehicle"] and row.get("note")]
    assert all(row["note"] == f"car {cars[row['vehicle']]}" for row in noted)

"""How well a value ranks the two classes, in any part of the learning windows."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from svbrd.rules.learning.study import Study
from svbrd.trajectories.arrays import Bools, Floats

_FEWEST_GROUPS = 3  # with fewer recordings of a class, its vehicles give the interval


class Ranking:
    """One value a window, sorted once. Windows count by their weight in the study."""

    def __init__(self, values: Floats, study: Study) -> None:
        self.values, self.study = values, study
        self._weight = study.weight * ~np.isnan(values)
        self._rank = np.unique(np.nan_to_num(values), return_inverse=True)[1]

    def places(self, among: Bools) -> Floats:
        """For each window, the share of `among` whose value is lower. Ties count half."""
        mass = np.bincount(self._rank, self._weight * among)
        with np.errstate(invalid="ignore"):
            places: Floats = ((np.cumsum(mass) - mass / 2) / mass.sum())[self._rank]
        return places

    def auc(self, within: Bools) -> float:
        """The chance that a window of the first class has a higher value than one of the second."""
        weight, positive = self._weight * within * self.study.positive, self.study.positive
        return float(weight @ self.places(within & ~positive) / (weight.sum() or np.nan))

    def margin(self, within: Bools) -> float:
        """Half the width of the AUC's 95% interval: DeLong's, with whole groups as the cases."""
        study, variances, counts = self.study, [], []
        for own in (study.positive, ~study.positive):
            weight, places = self._weight * within * own, self.places(within & ~own)
            few = np.count_nonzero(np.bincount(study.group, weight)) < _FEWEST_GROUPS
            group = study.vehicle if few else study.group
            if (count := np.count_nonzero(np.bincount(group, weight))) < 2:
                return np.nan
            weight /= weight.sum()
            errors = np.bincount(group, weight * (places - weight @ places))
            variances.append(errors @ errors * count / (count - 1))
            counts.append(count)
        total = sum(variances)
        shares = np.array(variances) / (total or np.inf)
        freedom = 1 / (shares**2 @ (1 / (np.array(counts) - 1)) + 1e-9)  # Welch's
        return float(stdtrit(freedom, 0.975) * np.sqrt(total))

    def correlation(self, other: "Ranking") -> float:
        """Spearman's, where both values are known; 0 if either does not vary there."""
        both = (self._weight > 0) & (other._weight > 0)
        if not both.any():
            return 0.0
        weight = self._weight * both
        x, y = self.places(both) - 0.5, other.places(both) - 0.5
        return float(weight @ (x * y) / (np.sqrt((weight @ x**2) * (weight @ y**2)) + 1e-12))


def parts_of(study: Study) -> Iterator[tuple[str, Bools, Bools]]:
    """Each site, or else each fold: its name, its windows, and the windows that it is ranked among.

    A part with one class is ranked against the other class wherever that drove.
    """
    part = study.site if study.site.any() else study.fold
    for number in np.unique(part):
        own = part == number
        name = study.ids["site"].iloc[own.argmax()] if study.site.any() else f"group {number + 1}"
        classes = study.positive[own]
        yield str(name), own, own | (study.positive != classes[0]) & (classes == classes[0]).all()

"""The papers' recurrent networks. Each stops early on recordings that it does not learn from."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from svbrd.eval.baselines.tuning import (
    FOLLOWING,
    FittedBaseline,
    balanced,
    following_samples,
    inner_folds,
    need_leaders,
    odds_from_scores,
    reader,
    thinned,
)
from svbrd.rules.learning.study import RECORDED, Study
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.windows import Windows

_TRAJECTORY = (
    *("speed", "accel", "lateral_offset", "lateral_speed", "lateral_accel"),
    *("gap", "leader_speed", "leader_accel"),
)
_MOST_TO_VALIDATE = 1000
_MOST_STATES = 2**21  # of a layer at one time: a published batch of long windows would fill memory
_CLUSTERS, _RHO = 2, 0.1  # CALM's K and rho, the best in its paper
_STAY = 0.05  # what a window must gain by changing its cluster
_ALTERNATIONS = 3


@dataclass(frozen=True)
class NetworkSize:
    layers: int
    units: int
    dropout: float
    batch: int
    epochs: int
    patience: int
    rate: float
    # Where these are set, a step takes in several samples at once, and an epoch is a sample.
    most_steps: int | None = None
    most_an_epoch: int | None = None

    def __str__(self) -> str:
        return f"{self.layers} x {self.units}"


# For a laptop, then as published.
_TRAJECTORY_SIZES = (
    NetworkSize(2, 128, 0, 64, 100, 6, 0.001, 15, 2048),
    NetworkSize(2, 128, 0, 64, 100, 10, 0.001),
)
_FOLLOWING_SIZES = (
    NetworkSize(2, 48, 0.2, 64, 60, 6, 0.003, 15, 4096),
    NetworkSize(3, 500, 0.5, 1000, 200, 200, 0.001),
)


def lstm(study: Study, as_published: bool) -> FittedBaseline:
    signals = [name for name in _TRAJECTORY if name in study.signals]
    return _single(_Trainer(study, signals, _TRAJECTORY_SIZES[as_published], position=True))


def lstm_cf(study: Study, as_published: bool) -> FittedBaseline:
    need_leaders(study)
    return _single(_Trainer(study, FOLLOWING, _FOLLOWING_SIZES[as_published]))


def calm(study: Study, as_published: bool) -> FittedBaseline:
    """Clusters and their networks are fitted in turn, starting from one network for all."""
    place = following_samples(study, RATE)  # ten, so that distances have the size that suits rho
    trainer = _Trainer(study, FOLLOWING, _FOLLOWING_SIZES[as_published])

    def squares(points: Floats) -> Floats:
        return np.array([((points - centre) ** 2).sum(axis=1) for centre in centres])

    shared, points, learning = trainer.trained()[0], place(trainer.windows), trainer.learning
    networks = [deepcopy(shared) for _ in range(_CLUSTERS)]
    centres = KMeans(_CLUSTERS, random_state=study.seed).fit(points[learning]).cluster_centers_
    cluster = squares(points).argmin(axis=0)
    for _ in range(_ALTERNATIONS):
        for k, network in enumerate(networks):
            if (members := learning & (cluster == k)).any():
                centres[k] = points[members].mean(axis=0)
                trainer.train(network, members, squares(points).argmin(axis=0) == k, patience=2)
        odds = np.array([trainer.odds(network, trainer.windows) for network in networks])
        cost = np.logaddexp(0, odds) - study.positive * odds + _RHO * squares(points)
        cost[cluster, np.arange(len(study))] -= _STAY
        before, cluster = cluster, cost.argmin(axis=0)
        if np.mean((cluster != before)[learning]) < 0.01:
            break

    def scores(windows: Windows) -> Floats:
        # A new window has no label to take a loss from, so its nearest centre decides.
        nearest, result = squares(place(windows)).argmin(axis=0), np.zeros(len(windows))
        for k in np.unique(nearest):
            result[nearest == k] = trainer.odds(networks[k], windows.select(nearest == k))
        return result

    return trainer.fitted(scores, f"{_CLUSTERS} clusters of {trainer.size}")


def _single(trainer: "_Trainer") -> FittedBaseline:
    network, epochs = trainer.trained()
    return trainer.fitted(lambda w: trainer.odds(network, w), f"{trainer.size}, epoch {epochs}")


def _split(rows: Ints, most: int) -> list[Ints]:
    return np.array_split(rows, -(-len(rows) // most))


class _Network(nn.Module):
    def __init__(self, inputs: int, size: NetworkSize) -> None:
        super().__init__()
        self.memory = nn.LSTM(
            inputs, size.units, size.layers, batch_first=True, dropout=size.dropout
        )
        self.head = nn.Sequential(nn.Dropout(size.dropout), nn.Linear(size.units, 1))

    def forward(self, steps: Tensor, last: Tensor) -> Tensor:
        odds: Tensor = self.head(self.memory(steps)[0][torch.arange(len(last)), last])[:, 0]
        return odds


class _Trainer:
    """The learning windows as a network reads them, parted for training and for stopping."""

    def __init__(
        self, study: Study, signals: Sequence[str], size: NetworkSize, position: bool = False
    ) -> None:
        self.study, self.size, self.windows = study, size, study.measurer.windows
        self._read, self._position = reader(study, signals), position
        longest = int(np.quantile(self.windows.length, 0.95))
        self._stack = -(-longest // (size.most_steps or longest))
        self._steps = -(-longest // self._stack)
        self._at_once = max(_MOST_STATES // (self._steps * size.units), 1)
        fold = inner_folds(study)
        held = fold == min(set(fold[study.positive]) & set(fold[~study.positive]))
        self.learning = ~held
        held &= study.sensor == RECORDED
        self._checks, self._check_weight = thinned(study, held, _MOST_TO_VALIDATE)
        self._weight = np.zeros(len(study))
        self._weight[self.learning] = balanced(study, self.learning)
        self._random = np.random.default_rng(study.seed)
        torch.manual_seed(study.seed)

    def trained(self) -> tuple[_Network, int]:
        network = _Network(self._inputs(self.windows.select(np.arange(1)))[0].shape[2], self.size)
        everywhere = np.ones(len(self.study), dtype=bool)
        return network, self.train(network, self.learning, everywhere, self.size.patience)

    def train(self, network: _Network, rows: Bools, checked: Bools, patience: int) -> int:
        """Leaves the network as it was in its best epoch on the `checked` windows."""
        optimiser = torch.optim.Adam(network.parameters(), self.size.rate)
        chance = self._weight * rows / (self._weight @ rows)
        count = min(max(int(rows.sum()), 4 * self.size.batch), self.size.most_an_epoch or 2**31)
        best = (self._loss(network, checked), 0, deepcopy(network.state_dict()))
        for epoch in range(1, self.size.epochs + 1):
            network.train()
            # Drawn by weight, so that each batch holds both classes alike.
            drawn = self._random.choice(len(chance), count, p=chance)
            for batch in _split(drawn, self.size.batch):
                optimiser.zero_grad()
                for piece in _split(batch, self._at_once):
                    odds = network(*self._inputs(self.windows.select(piece)))
                    truth = torch.from_numpy(self.study.positive[piece]).float()
                    miss = binary_cross_entropy_with_logits(odds, truth, reduction="sum")
                    torch.autograd.backward(miss / len(batch))
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
            if (loss := self._loss(network, checked)) < best[0] - 1e-3:
                best = (loss, epoch, deepcopy(network.state_dict()))
            elif epoch - best[1] >= patience:
                break
        network.load_state_dict(best[2])
        return best[1]

    def odds(self, network: _Network, windows: Windows) -> Floats:
        network.eval()
        with torch.no_grad():
            batches = _split(np.arange(len(windows)), self._at_once)
            odds = [network(*self._inputs(windows.select(batch))) for batch in batches]
        return torch.cat(odds).double().numpy()

    def fitted(self, scores: Callable[[Windows], Floats], settings: str) -> FittedBaseline:
        held = scores(self.windows.select(self._checks))
        to_odds = odds_from_scores(held, self.study.positive[self._checks], self._check_weight)
        return FittedBaseline(lambda measurer: to_odds(scores(measurer.windows)), settings)

    def _loss(self, network: _Network, checked: Bools) -> float:
        """The log loss once the odds are centred and scaled, as they will be in the end.

        The raw loss rises with overconfidence alone, and would stop a network that still learns.
        """
        own = checked[self._checks]
        truth, weight = self.study.positive[self._checks[own]], self._check_weight[own]
        if len(set(truth)) < 2:
            return 0.0
        odds = self.odds(network, self.windows.select(self._checks[own]))
        odds = odds_from_scores(odds, truth, weight)(odds)
        return float(np.average(np.logaddexp(0, odds) - truth * odds, weights=weight))

    def _inputs(self, windows: Windows) -> tuple[Tensor, Tensor]:
        """Steps, and the number of each window's last step."""
        samples = np.arange(self._steps * self._stack)
        values = self._read(windows, samples[None])
        if self._position:  # along the path: coordinates would name the site
            along = values[:, :, :1].cumsum(axis=1) / len(samples)
            values = np.concatenate([values, along], axis=2)
        last = np.minimum((windows.length - 1) // self._stack, self._steps - 1)
        steps = values.reshape(len(windows), self._steps, -1)
        return torch.from_numpy(steps).float(), torch.from_numpy(last)

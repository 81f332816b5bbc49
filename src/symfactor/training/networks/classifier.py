"""Scores for each factor's points, and a decoder that settles the closest calls among them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from symfactor.training.networks.network import Network

CALLS = 4
CLOSE = 6.0
"""The most factors of a frame that are reconsidered, and the margin in nats under which one is."""
NATS = 25.0
"""What a factor e in the decoder's squared error weighs against the scores."""
SEARCHED_AT_ONCE = 20_000
SUSPECTS, BETTER = (1, 2, 3), 0.995
"""Wrong labels make up for one another, so a revision tries changing several at once."""


class Classifier(Network, kind="second-opinion"):
    """Wraps a codec from inputs to scores (N, Σ sizes + free), and gives one-hot rows for a `Codebook`.

    A frame is easier to draw than to read. Where two points score almost alike, the one that draws it better wins.
    With `revisions`, for a decoder that draws frames almost exactly, even a point that scores far ahead may lose,
    unless the frame's error is under `well_drawn`. One whose error is still over `badly_drawn` gets so many
    `searches` among all the states that differ from its reading in one factor.
    """

    def __init__(self, inner: Network, sizes: Sequence[int], revisions: int = 0, searches: int = 0) -> None:
        super().__init__(inner=inner, sizes=list(sizes), revisions=revisions, searches=searches)
        self.inner, self.width, self.revisions, self.searches = inner, sum(sizes), revisions, searches
        counts, points = torch.tensor(sizes)[:, None], torch.arange(max(2, *sizes))
        columns = counts.cumsum(0) - counts + torch.minimum(points, counts - 1)
        self.columns = nn.Buffer(columns, persistent=False)
        self.well_drawn = nn.Buffer(torch.zeros(()), persistent=revisions > 0)
        self.badly_drawn = nn.Buffer(torch.zeros(()), persistent=searches > 0)
        self.padding = nn.Buffer(torch.where(points < counts, 0.0, -torch.inf), persistent=False)

    def scores(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """(N, K, largest size) padded with −∞, and the free columns (N, free)."""
        return self.split(self.inner.encode(inputs))

    def split(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The same, from the inner codec's outputs."""
        scores = outputs.index_select(1, self.columns.flatten()).unflatten(1, self.columns.shape)
        return scores + self.padding, outputs[:, self.width :]

    def codes(self, labels: Tensor, free: Tensor) -> Tensor:
        """Labels (N, K) as one-hot rows, followed by the free columns."""
        ones = free.new_zeros(labels.shape[0], self.width).scatter_(1, labels + self.columns[:, 0], 1.0)
        return torch.cat([ones, free], 1)

    def misfit(self, inputs: Tensor, labels: Tensor, free: Tensor) -> Tensor:
        """(N,) the squared error of the frames that the labels draw."""
        drawn = self.inner.decode(self.codes(labels, free))
        return nn.functional.mse_loss(drawn, inputs.to(drawn.dtype), reduction="none").flatten(1).sum(1).float()

    def revised(self, inputs: Tensor, scores: Tensor, labels: Tensor, free: Tensor) -> Tensor:
        """The labels (N, K) with the most suspect few changed, where that draws the frame better.

        The scores err alike on a frame and on its drawing, so their difference points to the labels that are wrong.
        """
        drawn = self.inner.decode(self.codes(labels, free))
        gains = (scores - self.scores(drawn)[0]).where(self.padding == 0, -torch.inf)
        best = (gains - gains.gather(2, labels[:, :, None])).max(2)
        ranks, errors = best.values.argsort(1, descending=True).argsort(1), (drawn - inputs).square().flatten(1).sum(1)
        for other in [best.indices.where(ranks < count, labels) for count in SUSPECTS]:
            error = self.misfit(inputs, other, free)
            labels, errors = other.where((error < BETTER * errors)[:, None], labels), errors.minimum(error)
        return labels

    def read(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The labels (N, K), the free columns, and the scores' narrowest margin (N,)."""
        scores, free = self.scores(inputs)
        top = scores.topk(2)
        margins, factors = (top.values[:, :, 0] - top.values[:, :, 1]).sort(dim=1)
        labels, errors = top.indices[:, :, 0].clone(), torch.zeros_like(margins[:, 0])
        if (unsure := (margins[:, 0] < CLOSE) | bool(self.revisions)).any():
            errors[unsure] = self.misfit(inputs[unsure], labels[unsure], free[unsure])
        unsure &= errors >= self.well_drawn
        for margin, factor in zip(margins.T[:CALLS], factors.T, strict=False):
            if len(rows := (unsure & (margin < CLOSE)).nonzero()[:, 0]):
                other = labels[rows].scatter(1, factor[rows, None], top.indices[rows, factor[rows], 1:])
                error = self.misfit(inputs[rows], other, free[rows])
                wins = NATS * (errors[rows] / error).log() > margin[rows]
                labels[rows[wins]], errors[rows[wins]] = other[wins], error[wins]
        rows = unsure.nonzero()[:, 0]
        for _ in range(self.revisions):
            earlier = labels[rows]
            labels[rows] = self.revised(inputs[rows], scores[rows], earlier, free[rows])
            rows = rows[(labels[rows] != earlier).any(1)]
        rows = unsure.nonzero()[:, 0]
        for _ in range(self.searches):
            errors[rows] = self.misfit(inputs[rows], labels[rows], free[rows])
            rows = rows[errors[rows] > self.badly_drawn]
            earlier = labels[rows]
            for some in rows.split(SEARCHED_AT_ONCE // self.width + 1):
                labels[some] = self._best_neighbours(inputs[some], labels[some], free[some])
            rows = rows[(labels[rows] != earlier).any(1)]
        return labels, free, margins[:, 0]

    def _best_neighbours(self, inputs: Tensor, labels: Tensor, free: Tensor) -> Tensor:
        """(N, K) the labels that draw each frame best, among those that differ from these in one factor at most."""
        factors, points = (self.padding == 0).nonzero().T
        options = labels[:, None].repeat(1, self.width, 1)
        options[:, torch.arange(self.width), factors] = points
        inputs, free = (part.repeat_interleave(self.width, 0) for part in (inputs, free))
        errors = self.misfit(inputs, options.flatten(0, 1), free).view(len(labels), self.width)
        return options[torch.arange(len(labels)), errors.argmin(1)]

    def encode(self, inputs: Tensor) -> Tensor:
        return self.codes(*self.read(inputs)[:2])

    def encode_with_doubt(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        labels, free, margins = self.read(inputs)
        return self.codes(labels, free), CLOSE / (CLOSE + margins)

    def decode(self, outputs: Tensor) -> Tensor:
        return self.inner.decode(outputs)

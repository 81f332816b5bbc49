"""The twins of a classifier and of its codebook."""

import torch
from torch import Tensor, nn

from symfactor.core.codecs.lookup import Codebook
from symfactor.storage.export.plain import twin_of
from symfactor.storage.export.slope import MOST_ERROR
from symfactor.training.networks.classifier import CALLS, CLOSE, NATS, Classifier

MOST_REVISIONS = 2
"""A twin revises every row, where `encode` goes on only with the few that still change."""
SOFT_SHARE = MOST_ERROR**0.5
"""The weight of the softmax beside the best point. It moves a block by about this share of its radius."""


@twin_of.register(Classifier)
class ClassifierTwin(nn.Module):
    """Inputs to scores (N, Σ sizes + free), where a point that wins a close call is lifted above the rest."""

    def __init__(self, codec: Classifier, sample: Tensor) -> None:
        super().__init__()
        self.codec = codec

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self.codec.inner.encode(inputs)
        scores, free = self.codec.split(outputs.detach())
        top = scores.topk(2)
        margins, factors = (top.values[:, :, 0] - top.values[:, :, 1]).sort(dim=1)
        # As `Classifier.read`, but on every row, so that no shape depends on the data.
        labels, inputs = top.indices[:, :, 0], inputs.detach()
        errors = self.codec.misfit(inputs, labels, free).detach()
        for margin, factor in zip(margins.split(1, 1)[:CALLS], factors.split(1, 1), strict=False):
            other = labels.scatter(1, factor, top.indices[:, :, 1].gather(1, factor)).where(margin < CLOSE, labels)
            error = self.codec.misfit(inputs, other, free).detach()
            wins = NATS * (errors / error).log() > margin[:, 0]
            labels, errors = torch.where(wins[:, None], other, labels), torch.where(wins, error, errors)
        for _ in range(min(self.codec.revisions, MOST_REVISIONS)):
            labels = self.codec.revised(inputs, scores, labels, free)
        lags = top.values[:, :, 0] - scores.gather(2, labels[:, :, None])[:, :, 0]
        return outputs.scatter_add(1, labels + self.codec.columns[:, 0], 2 * lags)


@twin_of.register(Codebook)
class CodebookTwin(nn.Module):
    """Scores to latents: each block is its best point, with a small share of the points' mean under a broad softmax."""

    def __init__(self, codec: Codebook, sample: Tensor) -> None:
        super().__init__()
        self.widths = [*codec.sizes, codec.free]
        self.points = nn.ParameterList([torch.tensor(points).float() for points in codec.blocks()])
        # At the scores' usual range, no point's weight vanishes.
        ranges = [float((scores.amax(1) - scores.amin(1)).median()) for scores in sample.split(self.widths, 1)[:-1]]
        self.temperatures = [max(1.0, usual / 2) for usual in ranges]

    def forward(self, inputs: Tensor) -> Tensor:
        *scores, free = inputs.split(self.widths, 1)
        blocks = [
            points[score.argmax(1)].lerp((score / temperature).softmax(1) @ points, SOFT_SHARE)
            for score, points, temperature in zip(scores, self.points, self.temperatures, strict=True)
        ]
        return torch.cat([*blocks, free], 1)

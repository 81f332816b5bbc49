"""The twin of a grid of symbols."""

import math

import torch
from torch import Tensor, nn

from symfactor.kinds.rules.board import SymbolCodec
from symfactor.storage.export.plain import twin_of
from symfactor.storage.export.slope import STEEPEST


@twin_of.register(SymbolCodec)
class SymbolTwin(nn.Module):
    """Observations to the latent of the nearest symbols, plus a slope times each cell's offset from its symbol."""

    columns: Tensor
    other_columns: Tensor
    looks: Tensor
    headings: Tensor
    under: Tensor
    origins: Tensor
    weights: Tensor

    def __init__(self, codec: SymbolCodec, sample: Tensor) -> None:
        super().__init__()
        board, channels = codec.board, codec.looks.shape[1]
        self.height, self.periods, self.has_grid = board.sides[1], board.periods, board.cells > 1
        self.register_buffer("columns", torch.tensor(codec.grid.columns.reshape(board.cells, channels)))
        self.register_buffer("origins", torch.tensor(codec.codes.origins).float())
        self.register_buffer("weights", torch.tensor(codec.codes.weights).float())
        for name in ("other_columns", "looks", "headings", "under"):
            self.register_buffer(name, torch.tensor(getattr(codec, name)))
        scale = STEEPEST / math.sqrt(float(self.looks.var(0, correction=0).sum()) * channels if channels else 1)
        random = torch.randn(channels, 1 + 2 * len(self.periods), generator=torch.Generator().manual_seed(0))
        self.slope = nn.Parameter(scale * random)

    def forward(self, inputs: Tensor) -> Tensor:
        flat = inputs.flatten(1).float()
        codes = (flat[:, self.other_columns] - self.origins) @ self.weights
        codes = codes.round() + STEEPEST * (codes - codes.round())
        if not self.has_grid:
            return codes
        cells, looks = flat[:, self.columns] - self.looks[0], self.looks - self.looks[0]
        symbols = (cells @ looks.T - looks.square().sum(1) / 2).argmax(2)
        terms, headings = (cells - looks[symbols]) @ self.slope, self.headings[symbols]
        is_shown, place = (headings >= 0).any(1), (headings >= 0).to(flat.dtype).argmax(1)
        pose, blocks = [place // self.height, place % self.height, headings.gather(1, place[:, None])[:, 0]], []
        for values, period in zip(pose, self.periods, strict=False):
            angles = values.to(flat.dtype) * (2 * math.pi / (period or 1))
            blocks += [angles.cos(), angles.sin()] if period else [values.to(flat.dtype), torch.ones_like(angles)]
        poses = torch.stack(blocks, 1) * is_shown[:, None] + terms[..., 1:].mean(1)
        return torch.cat([poses, self.under[symbols] + terms[..., 0], codes], 1)

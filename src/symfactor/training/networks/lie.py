"""The networks of a continuous model: an encoder that lands exactly on each block's orbit, and a decoder from there."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from symfactor.core.clock import is_late
from symfactor.data.frames import chunks
from symfactor.training.networks.mlp import Perceptron
from symfactor.training.networks.network import Network

MOST_INPUTS = 160
WIDTH = 192
HARMONICS = 36


class LieNetwork(Network, kind="lie"):
    """Features (N, features) to blocks of the given `kinds` and `sizes`, and back.

    The decoder is a perceptron, which learns the broad shape, plus a linear reading of each circle's harmonics and of
    Gaussian bumps round `centres` latents. Those are solved by least squares, and give the detail.
    """

    def __init__(self, features: int, kinds: Sequence[str], sizes: Sequence[int], centres: int) -> None:
        super().__init__(features=features, kinds=list(kinds), sizes=list(sizes), centres=centres)
        self.kinds, self.sizes, self.inputs = list(kinds), list(sizes), min(features, MOST_INPUTS)
        self.encoder = Perceptron(self.inputs, sum(sizes), WIDTH, 2)
        self.decoder = Perceptron(sum(sizes), features, WIDTH, 2)
        self.gain = nn.Buffer(torch.ones(features))
        self.centres = nn.Buffer(torch.zeros(centres, sum(sizes)))
        self.sharpness = nn.Buffer(torch.ones(()))
        self.reading = nn.Buffer(torch.zeros(centres + 2 * HARMONICS * self.kinds.count("circle"), features))

    def half_whiten(self, features: Tensor) -> "LieNetwork":
        """Scale the features (F, features) so that weak ones are heard, and the leading ones are of about unit size."""
        root = features.std(0, correction=0).clamp_min(1e-6).sqrt()
        # Raising the long tail of a picture's components would let the encoder learn single frames by heart.
        root = root.clamp_min(root[:24].min())
        self.gain.copy_(1 / root / root[:32].square().mean().sqrt())
        return self

    def raw(self, inputs: Tensor) -> Tensor:
        """(N, d): the encoder's output, before it is put on the orbits."""
        return self.encoder(inputs[:, : self.inputs].float() * self.gain[: self.inputs])

    def on_orbits(self, raw: Tensor) -> Tensor:
        return torch.cat([_on_orbit(*pair) for pair in zip(self.kinds, raw.split(self.sizes, 1), strict=True)], 1)

    def encode(self, inputs: Tensor) -> Tensor:
        return self.on_orbits(self.raw(inputs))

    def broad(self, latents: Tensor) -> Tensor:
        """(N, features): the perceptron's share of the decoding."""
        return self.decoder(latents.float()) / self.gain

    def decode(self, outputs: Tensor) -> Tensor:
        return self.broad(outputs) + self._details(outputs.float()) @ self.reading

    @torch.no_grad()
    def solve_details(self, latents: Tensor, features: Tensor, held_latents: Tensor, held_features: Tensor) -> None:
        """Fit the reading to some frames. The bumps' width and the ridge are those that suit the held-out frames."""
        self.centres.copy_(_spread_out(latents, len(self.centres)))
        spacing = torch.cdist(self.centres, self.centres).topk(min(2, len(self.centres)), largest=False).values
        left, held_left = features - self.broad(latents), held_features - self.broad(held_latents)
        best = (float(held_left.square().sum()), 1.0, torch.zeros_like(self.reading))
        for width in (1.5,) if is_late() else (1.5, 3.0):
            sharpness = 1 / (width * max(float(spacing[:, -1].median()), 1e-2)) ** 2
            self.sharpness.fill_(sharpness)
            gram, cross = torch.zeros(()), torch.zeros(())
            for part in chunks(len(latents), (len(self.reading),)):
                details = self._details(latents[part])
                gram, cross = gram + (details.T @ details).double(), cross + (details.T @ left[part]).double()
            held_details = self._details(held_latents)
            for ridge in (1e-2, 1.0):
                root, failed = torch.linalg.cholesky_ex(gram + ridge * torch.eye(len(self.reading)))
                reading = torch.cholesky_solve(cross, root).float()
                error = float((held_left - held_details @ reading).square().sum())
                if not failed and error < best[0]:
                    best = (error, sharpness, reading)
        self.sharpness.fill_(best[1])
        self.reading.copy_(best[2])

    def _details(self, latents: Tensor) -> Tensor:
        # The floor keeps denormal numbers, which are slow, out of the products.
        terms = [(-self.sharpness * torch.cdist(latents, self.centres).square()).clamp_min(-30).exp()]
        orders = torch.arange(1, HARMONICS + 1, device=latents.device)
        for kind, block in zip(self.kinds, latents.split(self.sizes, 1), strict=True):
            if kind == "circle":
                phases = torch.atan2(block[:, 1:], block[:, :1]) * orders
                terms += [phases.cos() / orders, phases.sin() / orders]
        return torch.cat(terms, 1)


def _on_orbit(kind: str, raw: Tensor) -> Tensor:
    if kind in ("shift", "free"):
        return nn.functional.pad(raw[:, :-1], (0, 1), value=1.0)
    if kind == "still":
        return raw
    if kind == "pose":
        return torch.cat([raw[:, :2], normalize(raw[:, 2:])], 1)
    first = normalize(raw[:, :3])
    if raw.shape[1] <= 3:
        return first
    return torch.cat([first, normalize(raw[:, 3:] - first * (first * raw[:, 3:]).sum(1, keepdim=True))], 1)


def _spread_out(points: Tensor, count: int) -> Tensor:
    """`count` of the points (F, d), each the farthest from those before it."""
    candidates = points[:: 1 + len(points) // 12_000].numpy()
    lengths, distances, chosen = np.square(candidates).sum(1), np.full(len(candidates), np.inf, np.float32), [0]
    while len(chosen) < count:
        distances = np.minimum(distances, lengths - 2 * (candidates @ candidates[chosen[-1]]) + lengths[chosen[-1]])
        chosen.append(int(distances.argmax()))
    return torch.from_numpy(candidates[chosen])

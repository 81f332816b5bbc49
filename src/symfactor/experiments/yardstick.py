"""What the paper's recipe would cost on this machine: an extrapolation from a few bare autoencoder steps.

A real step also moves the latents and learns matrices. So ratios against this are understated, and do not depend on
how fast our own `paper` recipe is.
"""

import statistics
import time
from functools import cache

import torch
from torch import nn

from symfactor.recipes.paper_settings import preset
from symfactor.worlds.recording import SIDE

WIDTHS = {"flatland-cyclic": 64, "flatland-permutation": 64, "coil2": 128, "coil3": 192}
"""The width of the pictures of each world that has a published recipe."""
TIMED_STEPS = 25


@cache
def recipe_seconds(world: str) -> float:
    """The published number of steps times the median step. Measured once in a process."""
    settings = preset(world)
    batch = settings.walks * (settings.walk_length + 1)
    return (settings.avae_steps + settings.gma_steps) * step_seconds(batch, WIDTHS[world])


def step_seconds(batch: int, width: int) -> float:
    with torch.random.fork_rng(devices=[]):
        network, images = autoencoder(width), torch.rand(batch, 3, SIDE, width)
    optimiser, durations = torch.optim.Adam(network.parameters()), []
    for _ in range(TIMED_STEPS):
        start = time.perf_counter()
        optimiser.zero_grad()
        (network(images) - images).square().mean().backward()
        optimiser.step()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def autoencoder(width: int) -> nn.Sequential:
    """The paper's networks end to end, for pictures (N, 3, SIDE, width)."""
    grid = torch.Size([64, SIDE // 16, width // 16])
    window, latent_dim = (8, 4, 2), preset("flc").avae_dim
    encoder = [nn.Conv2d(3, 32, *window), nn.ReLU(), nn.Conv2d(32, 64, *window), nn.ReLU(), nn.Flatten()]
    encoder += [nn.Linear(grid.numel(), 256), nn.ReLU(), nn.Linear(256, latent_dim)]
    decoder = [nn.Linear(latent_dim, 256), nn.ReLU(), nn.Linear(256, grid.numel()), nn.ReLU(), nn.Unflatten(1, grid)]
    decoder += [nn.ConvTranspose2d(64, 32, *window), nn.ReLU(), nn.ConvTranspose2d(32, 3, *window), nn.Sigmoid()]
    return nn.Sequential(*encoder, *decoder)

"""A batch written out by hand."""

import torch

from symfactor.training import Batch


def batch_of_pairs(before, actions, after):
    sources = torch.arange(len(actions))
    return Batch(torch.cat([before, after]), sources, sources + len(actions), actions)

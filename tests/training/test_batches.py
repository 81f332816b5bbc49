import pytest
import torch

from symfactor.training import Batch, Batches, FitContext
from symfactor.training.device import seeded


def line(count, wraps):
    """Frames that hold their own number. Action 0 adds 1 and action 1 adds 2; without wrapping, the end is dead."""
    sources, actions = torch.arange(count).repeat(2), torch.arange(2).repeat_interleave(count)
    targets = sources + actions + 1
    kept = (targets < count) | wraps
    frames = torch.arange(count, dtype=torch.uint8)[:, None]
    return Batch(frames, sources[kept], targets[kept] % count, actions[kept])


@pytest.mark.parametrize("wraps", [True, False])
@pytest.mark.parametrize("share_frames", [True, False])
@pytest.mark.parametrize("length", [1, 4])
def test_walks_follow_the_graph_and_cover_it(wraps, share_frames, length):
    graph = line(9, wraps)
    with seeded(FitContext(), "walks"):
        batch = Batches(graph, 300, length, share_frames=share_frames)()
    numbers = batch.frames[:, 0].long()
    assert batch.frames.dtype == torch.uint8
    assert len(numbers) == (9 if share_frames else 300 * (length + 1 if wraps else 2 * length))
    assert torch.equal((numbers[batch.sources] + batch.actions + 1) % 9, numbers[batch.targets])
    assert len((2 * numbers[batch.sources] + batch.actions).unique()) == len(graph.actions)
    goes_on = torch.zeros(300, dtype=torch.bool)
    for _, _, targets, follows in batch.steps():
        assert torch.equal(follows, goes_on)
        goes_on = (numbers[targets] < 8) | wraps

"""Plain logs of many states, orbits or actions, and observations of any size."""

import numpy as np
import pytest
from continuous.mechanisms import world_of
from learnt.logs import bits

import symfactor
from symfactor import Transitions
from symfactor.worlds.joints import Dial


def dial(size, shifts, share=1.0):
    actions, states = np.nonzero(np.random.default_rng(0).random((len(shifts), size)) < share)
    return Transitions(states, np.array(shifts)[actions], (states + np.array(shifts)[actions]) % size)


@pytest.mark.parametrize(("size", "shifts", "share"), [(25_000, [1, -1], 1), (1009, range(1, 1001), 0.03)])
def test_a_large_dial(size, shifts, share):
    model = symfactor.fit(dial(size, shifts, share))
    assert (model.structure.verdict, [f.group for f in model.structure.factors]) == ("verified", [f"C{size}"])
    assert sum(model.plan(5, 8)) % size == 3 and model.predict([size - 1], [1]).item() == 0


def test_ten_thousand_orbits():
    states = np.column_stack(np.divmod(np.arange(20_000), 2))
    model = symfactor.fit(Transitions(states, ["flip"] * 20_000, states ^ [0, 1]))
    assert model.structure.summary() == "Verified: 1 action forms one factor, C2."
    with pytest.raises(symfactor.UnreachableGoalError):
        model.plan([9_998, 0], [9_999, 1])


def test_a_factor_past_the_limit_is_refused_at_the_first_attempt():
    shuffles, tasks = np.random.default_rng(0).permuted(np.tile(np.arange(6000), (2, 1)), axis=1), []
    data = Transitions(np.tile(np.arange(6000), 2), np.repeat([0, 1], 6000), shuffles.ravel())
    structure = symfactor.fit(data, progress=lambda task, *_: tasks.append(task)).structure
    assert (
        structure.verdict == "inconclusive"
        and "limit for exact matrices of such a group is 5,040" in structure.reasons[0]
    )
    assert not any(task.startswith("Attempt 2") for task in tasks)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "scale"), [("learnt", 1e200), ("learnt", 1e-200), ("continuous", 1e200)])
def test_the_scale_of_the_observations_does_not_matter(name, scale):
    data = Transitions(*bits()) if name == "learnt" else world_of([Dial()], count=600).transitions()
    before, after = (np.asarray(frames, float) for frames in (data.observations, data.next_observations))
    model = symfactor.fit(Transitions(before * scale, data.actions, after * scale))
    assert model.structure.verdict == "verified"
    assert model.predict(before[:20] * scale, data.actions[:20]) / scale == pytest.approx(after[:20], abs=0.1)

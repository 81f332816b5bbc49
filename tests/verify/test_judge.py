"""The judge, on models that no strategy made: right ones, and ones that are wrong in a known way."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from learnt.logs import bits
from scipy.linalg import block_diag, expm

from symfactor import Factor, Transitions
from symfactor.algebra.lie_partition import LieProduct
from symfactor.algebra.product import FactorTable, Product
from symfactor.candidate import Candidate, Claims
from symfactor.clock import time_limit
from symfactor.data.frames import frame_graph
from symfactor.discovery.action import GroupAction
from symfactor.dynamics import FiniteDynamics, LieDynamics
from symfactor.networks.codec import Codec
from symfactor.problem.prepared import prepare
from symfactor.record import Contradiction
from symfactor.training import FitContext
from symfactor.verify.findings import Findings
from symfactor.verify.judge import Assessment, assess, conclude
from symfactor.worlds.joints import Rover

SWITCHES = 24
TURN = np.array([[0.0, -1.0], [1.0, 0.0]])
in_any_order = pytest.mark.parametrize(
    "rows", [np.arange(4000), np.random.default_rng(0).permutation(4000)], ids=["a walk", "shuffled"]
)


class Functions(Codec, kind="functions"):
    def __init__(self, encode, decode):
        super().__init__()
        self.functions = encode, decode

    def encode(self, inputs):
        return torch.from_numpy(self.functions[0](inputs.double().numpy()))

    def decode(self, outputs):
        return torch.from_numpy(np.ascontiguousarray(self.functions[1](outputs.double().numpy())))


def judged(data, make, **options):
    problem = prepare(frame_graph(data), None, None, FitContext(), **options)
    return conclude([assess(make(problem), problem, "by hand")], problem, was_hurried=False)


def switchboard(problem, misread=(), seen=SWITCHES):
    """The true model of the first `seen` switches, except that it reads switch 0 wrongly in the `misread` frames."""

    def encode(frames):
        latents = 2 * frames[:, :seen] - 1
        for frame in misread:
            latents[(frames == frame).all(1), 0] *= -1
        return latents

    codec = Functions(encode, lambda latents: np.pad((latents + 1) / 2, ((0, 0), (0, SWITCHES - seen))))
    matrices = np.array([np.diag(1.0 - 2 * (np.arange(seen) == action)) for action in range(SWITCHES)])
    points = [([k], np.array([[-1.0], [1.0]])) for k in range(seen)]
    claims = Claims([Factor([k], [k], "C2", 2) for k in range(seen)], list(range(seen, SWITCHES)), points=points)
    coordinates = problem.train.frames(slice(None))[:, :seen].astype(int)
    tables = [FactorTable([k], np.array([[1, 0]])) for k in range(seen)]
    action = GroupAction(group=Product(tables, coordinates, np.zeros(len(coordinates), int)))
    return Candidate(codec, FiniteDynamics(problem.log.data.labels, matrices), claims, action)


def test_a_right_model_is_verified():
    structure = judged(Transitions(*bits()), switchboard).structure
    assert (structure.verdict, structure.explained, structure.notes) == ("verified", True, [])


@pytest.mark.parametrize(("count", "verdict"), [(1, "verified"), (60, "inconclusive")])
def test_a_few_misread_frames_are_noted_and_many_are_a_fault(count, verdict):
    before, actions, after = bits()
    structure = judged(
        Transitions(before, actions, after), lambda problem: switchboard(problem, before[:count])
    ).structure
    assert structure.verdict == verdict
    assert ("misreads a frame in 0.03%" in " ".join(structure.notes)) == (count == 1)


def test_misreading_the_test_rows_alone_is_found_though_the_assessment_passed():
    problem = prepare(frame_graph(Transitions(*bits())), None, None, FitContext())
    assessment = assess(switchboard(problem, problem.test.frames(problem.test.sources[:5])), problem, "by hand")
    assert assessment.findings.passed
    assert "transitions not predicted" in conclude([assessment], problem, was_hurried=False).structure.reasons[0]


def test_a_hurried_model_may_pass_but_an_unchecked_one_may_not():
    problem = prepare(frame_graph(Transitions(*bits())), None, None, FitContext())
    assessed = [assess(switchboard(problem), problem, "by hand")]
    assert conclude(assessed, problem, was_hurried=True).structure.verdict == "verified"
    with time_limit(-1):
        structure = conclude(assessed, problem, was_hurried=False).structure
    assert structure.verdict == "inconclusive" and "too short to check every transition" in structure.reasons[0]


@pytest.mark.parametrize("is_final", [True, False])
def test_only_a_final_refutation_outlives_a_cut_in_the_judge(is_final):
    problem = prepare(frame_graph(Transitions(*bits())), None, None, FitContext())
    findings = Findings(refutations=[Contradiction("Row 5 slips.", [5])], is_final=is_final)
    with time_limit(-1):
        structure = conclude([Assessment(switchboard(problem), "", findings)], problem, was_hurried=False).structure
    assert structure.verdict == ("not-a-group" if is_final else "inconclusive")
    assert structure.reasons[:-1] == ["Row 5 slips."] * is_final and "time limit" in structure.reasons[-1]


@pytest.mark.parametrize("row", [5, 1234, 2999])
def test_one_slip_is_no_misread_frame(row):
    before, actions, after = bits()
    after[row] = before[row]
    result = judged(Transitions(before, actions, after), switchboard)
    assert result.structure.verdict == "inconclusive"
    assert [found.rows for found in result.evidence.contradictions] == [[row]]


def test_a_dropped_factor_is_found_though_every_transition_fits():
    structure = judged(Transitions(*bits()), lambda problem: switchboard(problem, seen=SWITCHES - 1)).structure
    assert (structure.verdict, structure.identity_actions) == ("inconclusive", [])
    assert "unexplained variance" in structure.reasons[0]


def test_latents_that_differ_only_in_their_signs_are_different_states():
    before, actions, after = bits()
    # A sum of the floats' bits with random weights takes these two for one.
    before[:2], actions[:2] = np.array([[94564], [7412846]]) >> np.arange(SWITCHES) & 1, 1
    after[:2] = np.abs(before[:2] - np.eye(SWITCHES)[1])
    data = Transitions(before, actions, after)
    assert judged(data, lambda problem: replace(switchboard(problem), sorts_frames=True)).structure.reasons == []


@in_any_order
def test_a_slow_clock_is_not_static(rows):
    actions = np.random.default_rng(0).integers(SWITCHES, size=4000)
    switches = np.vstack([np.zeros(SWITCHES), np.eye(SWITCHES)[actions]]).cumsum(0) % 2
    frames = np.column_stack([switches, np.linspace(-1, 2, len(switches))])

    def with_clock(problem):
        model = switchboard(problem)
        return Candidate(
            Functions(lambda frames: 2 * frames - 1, lambda latents: (latents + 1) / 2),
            replace(model.dynamics, matrices=np.array([block_diag(matrix, 1) for matrix in model.dynamics.matrices])),
            replace(model.claims, static_dims=[SWITCHES]),
            replace(model.action, statics=problem.train.frames(slice(None))[:, SWITCHES:]),
        )

    data = Transitions(frames[rows], actions[rows], frames[rows + 1])
    (reason,) = judged(data, with_clock, whole=True).structure.reasons
    assert "drifts along the log" in reason


def rover(reach, episode, count=3000):
    """Forwards and round, seen as (x, y, cos, sin)."""
    rng = np.random.default_rng(0)
    actions, states = rng.uniform(-reach, reach, (episode, count // episode, 2)), [Rover().draw(count // episode, rng)]
    for step in actions:
        states.append(Rover().move(states[-1], np.insert(step, 1, 0, axis=1)))
    seen = np.stack([np.column_stack([s[:, :2], np.cos(s[:, 2]), np.sin(s[:, 2])]) for s in states], 1)
    return Transitions(seen[:, :-1].reshape(-1, 4), actions.swapaxes(0, 1).reshape(-1, 2), seen[:, 1:].reshape(-1, 4))


SE2 = np.array([np.eye(5, k=2) * [[1], [1], [0], [0], [0]], block_diag(np.zeros((2, 2)), TURN, 0)])


def pose(generators, claims=None):
    codec = Functions(
        lambda frames: np.pad(frames, ((0, 0), (0, 1)), constant_values=1), lambda latents: latents[:, :4]
    )
    claims = claims or Claims([Factor([0, 1], [0, 1, 2, 3], group_dimension=3)], static_dims=[4])
    return lambda problem: Candidate(codec, LieDynamics([0, 1], generators), claims, GroupAction(group=LieProduct([])))


@pytest.mark.parametrize("episode", [1, 30])
def test_the_true_generators_are_verified_in_small_steps(episode):
    assert judged(rover(0.05, episode), pose(SE2)).structure.reasons == []


def test_a_full_turn_must_come_back_however_well_one_step_fits():
    spiral = SE2.copy()
    spiral[1, 2:4, 2:4] += 0.05 * np.eye(2)
    assert np.abs(expm(0.05 * spiral[1]) - expm(0.05 * SE2[1])).max() < 0.003
    structure = judged(rover(0.05, 1), pose(spiral)).structure
    assert structure.verdict == "inconclusive" and "A full turn of column 1" in " ".join(structure.reasons)


def test_rough_generators_give_no_dimension_and_convict_nothing():
    rough = SE2 + np.pad(np.random.default_rng(0).normal(0, 0.06, (2, 4, 5)), ((0, 0), (0, 1), (0, 0)))
    structure = judged(rover(0.05, 1), pose(rough)).structure
    assert structure.verdict == "inconclusive" and "too rough" in " ".join(structure.reasons)


def test_what_moves_slowly_is_not_static():
    claims = Claims([Factor([1], [2, 3], "SO(2)")], identity_actions=[0], static_dims=[0, 1, 4])
    structure = judged(rover(0.05, 1), pose(SE2 * [[[0]], [[1]]], claims)).structure
    assert structure.verdict == "inconclusive" and "Column 0 does something" in " ".join(structure.reasons)


@in_any_order
def test_errors_that_add_up_show_over_many_steps(rows):
    actions = np.random.default_rng(0).uniform(-0.05, 0.05, (4000, 1))
    # A slow push, under the action noise that one step may have, and with no mean or pattern.
    push = np.repeat(np.tile([0.005, -0.005], 10), 200)[:, None]
    places = np.cumsum([[0.0], *(actions + push)], axis=0)
    codec = Functions(
        lambda frames: np.pad(frames, ((0, 0), (0, 1)), constant_values=1), lambda latents: latents[:, :1]
    )
    model = Candidate(codec, LieDynamics([0], np.eye(2, k=1)[None]), Claims([Factor([0], [0, 1], "R")]), GroupAction())
    model = replace(model, action=GroupAction(group=LieProduct([])))
    data = Transitions(places[rows], actions[rows], places[rows + 1])
    (reason,) = judged(data, lambda problem: model).structure.reasons
    assert reason.startswith("Over ") and "steps the model misses" in reason

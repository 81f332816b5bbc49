"""The judge, on models that no learner made: right ones, and ones that are wrong in a known way."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pytest
from learnt.logs import bits
from scipy.linalg import block_diag, expm
from scipy.spatial.transform import Rotation
from verify.by_hand import assessed, prepared, verdict_on

from symfactor import Factor, Transitions
from symfactor.algebra.product import FactorTable, Product
from symfactor.core.claims import Claims
from symfactor.core.clock import time_limit
from symfactor.core.codecs.codec import Codec
from symfactor.core.dynamics.labelled import FiniteDynamics
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.verdict import Assessment
from symfactor.core.record import Contradiction
from symfactor.kinds.continuous.blocks import AXES
from symfactor.kinds.continuous.candidate import LieCandidate
from symfactor.kinds.continuous.dynamics import LieDynamics
from symfactor.kinds.finite.checks import ProductCandidate
from symfactor.worlds.joints import Rover

SWITCHES = 24
TURN = np.array([[0.0, -1.0], [1.0, 0.0]])
in_any_order = pytest.mark.parametrize(
    "rows", [np.arange(4000), np.random.default_rng(0).permutation(4000)], ids=["a walk", "shuffled"]
)


@dataclass(frozen=True, eq=False)
class Functions(Codec, kind="functions"):
    forwards: object
    backwards: object

    def encode(self, inputs):
        return self.forwards(inputs.astype(float))

    def decode(self, outputs):
        return self.backwards(outputs.astype(float))


class Judged(NamedTuple):
    structure: object
    evidence: object


def judged(log, make, **options):
    parts = prepared(log, **options)
    return Judged(*verdict_on(assessed(make(parts.data), parts), parts))


def lie_model(codec, generators, claims):
    dynamics = LieDynamics(range(len(generators)), generators, step_range=np.outer([-1, 1], np.ones(len(generators))))
    return LieCandidate(codec, dynamics, claims, [])


def switchboard(training, misread=(), seen=SWITCHES):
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
    coordinates = training.train.frames(slice(None))[:, :seen].astype(int)
    tables = [FactorTable([k], np.array([[1, 0]])) for k in range(seen)]
    product = Product(tables, coordinates, np.zeros(len(coordinates), int))
    return ProductCandidate(codec, FiniteDynamics(training.labels, matrices), claims, product, product.labels)


def test_a_right_model_is_verified():
    structure = judged(Transitions(*bits()), switchboard).structure
    assert (structure.verdict, structure.explained, structure.notes) == ("verified", True, [])


@pytest.mark.parametrize(("count", "verdict"), [(1, "verified"), (60, "inconclusive")])
def test_a_few_misread_frames_are_noted_and_many_are_a_fault(count, verdict):
    before, actions, after = bits()
    structure = judged(
        Transitions(before, actions, after), lambda training: switchboard(training, before[:count])
    ).structure
    assert structure.verdict == verdict
    assert ("misreads a frame in 0.03%" in " ".join(structure.notes)) == (count == 1)


def test_misreading_the_test_rows_alone_is_found_though_the_assessment_passed():
    parts = prepared(Transitions(*bits()))
    assessment = assessed(switchboard(parts.data, parts.test.held.frames(parts.test.held.sources[:5])), parts)
    assert assessment.findings.passed
    assert "transitions not predicted" in verdict_on(assessment, parts)[0].reasons[0]


def test_a_hurried_model_may_pass_but_an_unchecked_one_may_not():
    parts = prepared(Transitions(*bits()))
    assessment = assessed(switchboard(parts.data), parts)
    assert verdict_on(assessment, parts, was_hurried=True)[0].verdict == "verified"
    with time_limit(-1):
        structure = verdict_on(assessment, parts)[0]
    assert structure.verdict == "inconclusive" and "too short to check every transition" in structure.reasons[0]


@pytest.mark.parametrize("is_final", [True, False])
def test_only_a_final_refutation_outlives_a_cut_in_the_judge(is_final):
    parts = prepared(Transitions(*bits()))
    findings = Findings(refutations=[Contradiction("Row 5 slips.", [5])], is_final=is_final)
    with time_limit(-1):
        structure = verdict_on(Assessment(switchboard(parts.data), "", findings), parts)[0]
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
    structure = judged(Transitions(*bits()), lambda training: switchboard(training, seen=SWITCHES - 1)).structure
    assert (structure.verdict, structure.identity_actions) == ("inconclusive", [])
    assert "unexplained variance" in structure.reasons[0]


def test_latents_that_differ_only_in_their_signs_are_different_states():
    before, actions, after = bits()
    # A sum of the floats' bits with random weights takes these two for one.
    before[:2], actions[:2] = np.array([[94564], [7412846]]) >> np.arange(SWITCHES) & 1, 1
    after[:2] = np.abs(before[:2] - np.eye(SWITCHES)[1])
    data = Transitions(before, actions, after)

    def sorting(data):
        model = switchboard(data)
        return replace(model, claims=replace(model.claims, sorts_frames=True))

    assert judged(data, sorting).structure.reasons == []


@in_any_order
def test_a_slow_clock_is_not_static(rows):
    actions = np.random.default_rng(0).integers(SWITCHES, size=4000)
    switches = np.vstack([np.zeros(SWITCHES), np.eye(SWITCHES)[actions]]).cumsum(0) % 2
    frames = np.column_stack([switches, np.linspace(-1, 2, len(switches))])

    def with_clock(training):
        model = switchboard(training)
        return ProductCandidate(
            Functions(lambda frames: 2 * frames - 1, lambda latents: (latents + 1) / 2),
            replace(model.dynamics, matrices=np.array([block_diag(matrix, 1) for matrix in model.dynamics.matrices])),
            replace(model.claims, static_dims=[SWITCHES]),
            model.product,
            model.labels,
        )

    data = Transitions(frames[rows], actions[rows], frames[rows + 1])
    (reason,) = judged(data, with_clock, masks=False).structure.reasons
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
    return lambda training: lie_model(codec, generators, claims)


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


@pytest.mark.parametrize("radius", [5, 8, 20])
def test_a_plane_is_no_cap_of_a_sphere_however_well_one_step_fits(radius):
    def encode(frames):
        tilts = Rotation.from_rotvec(np.column_stack([-frames[:, 1], frames[:, 0], 0 * frames[:, 0]]) / radius)
        turns = Rotation.from_rotvec(np.outer(np.arctan2(frames[:, 3], frames[:, 2]), [0, 0, 1]))
        return (tilts * turns).as_matrix()[:, :2].reshape(-1, 6)

    def decode(latents):
        rows = latents.reshape(-1, 2, 3)
        up, heading = rows[:, :, 2], rows[:, :, 0] + rows[:, ::-1, 1] * [1, -1]
        sines = np.linalg.norm(up, axis=1, keepdims=True)
        return np.hstack([radius * up * np.arcsin(sines) / sines, heading / np.linalg.norm(heading, axis=1)[:, None]])

    generators = np.kron(np.eye(2), -np.array([AXES[1] / radius, AXES[2]]))
    model = lie_model(Functions(encode, decode), generators, Claims([Factor([0, 1], [*range(6)], "SO(3)")]))
    (reason,) = judged(rover(0.05, 1), lambda training: model).structure.reasons
    assert "too little to tell rotations in space from moves in a plane" in reason


@pytest.mark.parametrize("turns_in_space", [True, False])
def test_small_tilts_of_a_body_are_no_sliders_beside_a_dial(turns_in_space):
    rng = np.random.default_rng(0)
    before, actions = rng.uniform(-1, 1, (3000, 3)) * [0.1, 0.1, np.pi], rng.uniform(-0.03, 0.03, (3000, 3))
    after = before + actions
    if turns_in_space:
        body = Rotation.from_rotvec(actions) * Rotation.from_euler("zyx", before[:, ::-1])
        after = body.as_euler("zyx")[:, ::-1]

    def see(angles):
        return np.column_stack([10 * angles[:, :2], np.cos(angles[:, 2]), np.sin(angles[:, 2])])

    codec = Functions(lambda frames: np.insert(frames, [1, 2], 1, axis=1), lambda latents: latents[:, [0, 2, 4, 5]])
    generators = np.zeros((3, 6, 6))
    generators[0, 0, 1], generators[1, 2, 3], generators[2, 4:, 4:] = 10, 10, TURN
    claims = Claims([Factor([0], [0, 1], "R"), Factor([1], [2, 3], "R"), Factor([2], [4, 5], "SO(2)")])
    log = Transitions(see(before), actions, see(after))
    structure = judged(log, lambda training: lie_model(codec, generators, claims)).structure
    assert structure.verdict == ("inconclusive" if turns_in_space else "verified")
    assert all("may not commute" in reason for reason in structure.reasons)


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
    model = lie_model(codec, np.eye(2, k=1)[None], Claims([Factor([0], [0, 1], "R")]))
    data = Transitions(places[rows], actions[rows], places[rows + 1])
    (reason,) = judged(data, lambda training: model).structure.reasons
    assert reason.startswith("Over ") and "steps the model misses" in reason

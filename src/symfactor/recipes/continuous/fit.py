"""Find the blocks, train networks for them, check the result, and try harder when a check fails."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from symfactor.algebra.lie_blocks import Block, Free, Still, joint_generators
from symfactor.algebra.lie_partition import Part, merged_shifts, parts, relative_brackets
from symfactor.data.frames import FrameGraph
from symfactor.discovery.lie.checks import Findings, examine
from symfactor.discovery.lie.patterns import moves_by_itself
from symfactor.discovery.lie.search import search
from symfactor.discovery.lie.space import kernel_features
from symfactor.dynamics import LieDynamics
from symfactor.errors import InputError
from symfactor.networks.codec import Chain, Codec, apply
from symfactor.networks.lie import LieCodec
from symfactor.recipes.continuous.stages import Problem, prepare, train_blocks, with_free_block
from symfactor.recipes.outcome import Outcome
from symfactor.record import Evidence
from symfactor.structure import Factor, Structure, Verdict, quoted
from symfactor.training import DivergedError, FitContext

MOST_COLUMNS = 32
LEAST_TRANSITIONS = 16
LEAST_ROWS_A_COLUMN = 100
MOST_LOST = 0.2
STEPS = 1_500
FREE_SIZES = (1, 2, 3, 4)


@dataclass(frozen=True)
class Attempt:
    """Trained networks with their blocks, what the checks found, and the blocks that training started from."""

    route: str
    found: list[Block]
    codec: LieCodec
    blocks: list[Block]
    findings: Findings


def fit_continuous(
    graph: FrameGraph, groups: list[list[int]] | None, context: FitContext, networks: Codec | None = None
) -> Outcome:
    """The decomposition of continuous actions, and a block-diagonal model of it. `groups` are sets of columns."""
    count, columns = graph.actions.shape
    if columns > MOST_COLUMNS:
        raise InputError(f"Continuous actions may have at most {MOST_COLUMNS} columns, and these have {columns}.")
    if count < LEAST_TRANSITIONS:
        raise InputError(f"Continuous actions need at least {LEAST_TRANSITIONS} different transitions, not {count}.")
    context.announce("Compressing the frames")
    problem = prepare(graph, context, networks)
    attempts = []
    for attempt in _attempts(problem):
        attempts.append(attempt)
        if attempt.findings.passed:
            break
    return _outcome(problem, min(attempts, key=lambda attempt: attempt.findings.badness), groups)


def _attempts(problem: Problem) -> Iterator[Attempt]:
    """Ever costlier attempts, for as long as the last leaves hope."""
    # A short log has little to teach, and more steps would only learn it by heart.
    steps = int(np.clip(len(problem.moves) // 2, STEPS // 5, STEPS))
    first = _searched(problem, "search", 400, None, steps)
    if first.findings.doubts and (drift := moves_by_itself(problem.features, problem.moves)):
        first.findings.contradictions.insert(0, drift)
        first.findings.is_refuted = True
    yield first
    if first.findings.is_refuted or len(problem.moves) < LEAST_ROWS_A_COLUMN * len(problem.units):
        return
    known = [block for block, sound in zip(first.blocks, first.findings.sound, strict=True) if sound and block.columns]
    if first.findings.doubts and not first.findings.contradictions:
        yield from islice(_freed(problem, known), 2)
    yield _searched(problem, "second search", 700, first, 2 * steps)


def _searched(problem: Problem, stage: str, functions: int, earlier: Attempt | None, steps: int) -> Attempt:
    context = problem.context
    context.announce(f"{stage}: looking for generators")
    rng = np.random.default_rng(context.seed_for(stage))
    features = kernel_features(problem.features, len(problem.fitted), functions, rng)
    if earlier:
        features = np.concatenate([features, apply(earlier.codec.encode, problem.features)], 1)
    found = search(features, problem.features, problem.moves, problem.fitted, problem.held)
    return _trained(problem, found, steps, stage, "eigenfunctions of the transitions, in a space of kernel features")


def _freed(problem: Problem, known: list[Block]) -> Iterator[Attempt]:
    """Attempts with the smallest free blocks that look promising."""
    for size in FREE_SIZES:
        with suppress(DivergedError):
            if blocks := with_free_block(problem, known, size, STEPS * 2 // 3):
                yield _trained(problem, blocks, STEPS, f"free block of {size}", "generators learnt by gradient")


def _trained(problem: Problem, found: list[Block], steps: int, stage: str, route: str) -> Attempt:
    if not found:
        # The leading components stand in, so that the checks can say whether anything changes at all.
        leading = problem.features[:, :2].astype(float)
        found = [Still(np.zeros((len(problem.units), 0)), leading / (leading.std(0) + 1e-12))]
    merged = merged_shifts(found)
    ordered = [*(block for part in parts(merged) for block in part.blocks), *(b for b in merged if not b.columns)]
    codec, fitted = train_blocks(problem, ordered, steps, stage)
    problem.context.announce(f"{stage}: checking")
    findings = examine(fitted, problem.moves, problem.held)
    for part in parts(fitted.blocks):
        if part.splits():
            findings.doubts.append(
                f"The columns {quoted(part.columns)} may split further, but no model of that fitted."
            )
    return Attempt(route, found, codec, fitted.blocks, findings)


def _outcome(problem: Problem, attempt: Attempt, groups: list[list[int]] | None) -> Outcome:
    blocks, findings, units = attempt.blocks, attempt.findings, problem.units
    _check_log(problem, findings)
    found = parts(blocks, groups)
    if groups is not None:
        _check_groups(found, groups, findings)
    starts = dict(zip(map(id, blocks), np.cumsum([0, *(block.size for block in blocks)]).tolist(), strict=False))

    def dims(some: list[Block]) -> list[int]:
        return sorted(starts[id(block)] + offset for block in some for offset in range(block.size))

    factors: list[Factor] = [part.factor(dims(part.blocks), units) for part in found]
    idle = [column for column in range(len(units)) if not any(column in part.columns for part in found)]
    verdict: Verdict = "not-a-group" if findings.contradictions else "inconclusive" if findings.doubts else "verified"
    reasons = [contradiction.message for contradiction in findings.contradictions] or findings.doubts
    if idle and not findings.passed and (findings.misses_state or not factors):
        reasons, idle = [*reasons, f"No group was found for the columns {quoted(idle)}."], []
    if any(isinstance(block, Free) for block in blocks):
        findings.notes.append(
            "The generators of a group with no name are learnt, and its block may not be the smallest."
        )
    static = dims([block for block in blocks if not block.columns])
    structure = Structure(verdict, reasons, len(dims(blocks)), factors, [*idle], static, notes=findings.notes)
    evidence = Evidence(
        route=attempt.route,
        checks=findings.checks,
        contradictions=findings.contradictions,
        distances=relative_brackets(attempt.found),
        entangled=joint_generators(attempt.found, len(units)) / units[:, None, None],
        entangled_basis="the functions that step 1 found, before networks were trained for them",
    )
    dynamics = LieDynamics(list(range(len(units))), joint_generators(blocks, len(units)) / units[:, None, None])
    return Outcome(structure, Chain([problem.front, attempt.codec]), dynamics, evidence)


def _check_log(problem: Problem, findings: Findings) -> None:
    """Whether the log could show what each column does, whatever the model."""
    steps = problem.moves.steps
    tries = np.count_nonzero(steps, 0)
    if unused := np.flatnonzero(tries == 0).tolist():
        findings.notes.append(f"The columns {quoted(unused)} are 0 in every row, so the log cannot show what they do.")
    if rare := np.flatnonzero((tries > 0) & (tries < LEAST_ROWS_A_COLUMN)).tolist():
        findings.doubts.append(f"The columns {quoted(rare)} move in fewer than {LEAST_ROWS_A_COLUMN} transitions.")
        # So few rows may be fitted wrongly, and then convict the rest.
        findings.contradictions.clear()
    # With the constant among them, a column that never varies counts as tied: it cannot be told from a drift.
    used = np.flatnonzero(tries)
    varied = (steps[:, used] - steps[:, used].mean(0)) / np.sqrt(tries[used])
    spreads, axes = np.linalg.eigh(varied.T @ varied)
    if tied := used[(np.abs(axes[:, spreads < 1e-4]) > 0.05).any(1)].tolist():
        findings.doubts.append(
            f"The columns {quoted(tied)} never vary on their own, so their effects cannot be told apart."
        )
    if findings.measure("variance that compression drops", problem.lost, MOST_LOST):
        findings.doubts.append(
            f"Compression drops {problem.lost:.0%} of the observations' variance, which went unchecked."
        )


def _check_groups(found: list[Part], groups: list[list[int]], findings: Findings) -> None:
    given = {frozenset(group) for group in groups}
    for part in found:
        if frozenset(part.columns) not in given:
            findings.doubts.append(
                f"The columns {quoted(part.columns)} form one factor, which is no group of those given."
            )

"""The `fast` recipe: the method's three steps, each solved in the cheapest way that the log allows."""

from dataclasses import replace

from symfactor.discovery.survey import survey
from symfactor.recipes.best_effort import best_effort
from symfactor.recipes.learnt import fit_learnt
from symfactor.recipes.outcome import Outcome
from symfactor.recipes.tabulated import fit_tabulated
from symfactor.recipes.task import Task
from symfactor.recipes.verdict import judged
from symfactor.structure import quoted

FEW_STATES = 300
"""A network learns so few states by heart, and then knows no more than their table."""


def fit_fast(task: Task) -> Outcome:
    outcome = _best_attempt(task)
    if task.groups is None or outcome.structure.verdict == "not-a-group":
        return outcome
    if outcome.structure.factors:
        return _with_given_groups(outcome)
    # Nothing could be built on the given groups, so see what the log says without them.
    free = _best_attempt(replace(task, groups=None, context=task.context.within("without the given groups")))
    if free.structure.verdict != "verified":
        return outcome
    parts = " and ".join(f"[{quoted(factor.actions)}]" for factor in free.structure.factors)
    return judged(free, [f"The given groups are not independent factors. The log gives {parts}, as shown here."])


def _best_attempt(task: Task) -> Outcome:
    """By the table of states where the log has one, and otherwise by learning a latent, until one is verified."""
    task.context.announce("Steps 1 and 2, sorting the frames into states")
    found = survey(task.graph, task.compressed.features, task.groups, task.rng("survey"))
    if found.clashes:
        return best_effort(task.graph, task.compressed, found, task.rng("best effort"))
    has_few_states = found.log.size <= min(FEW_STATES, len(found.log.rows))
    attempts, tries_table = [], found.settled or (found.discovery.product and has_few_states)
    if tries_table:
        attempts.append(fit_tabulated(task, found))
        if found.settled and task.graph is task.whole and not found.noisy:
            return attempts[0]
    if not attempts or attempts[0].structure.verdict != "verified":
        for outcome in fit_learnt(task, may_train=not has_few_states):
            attempts.append(outcome)
            if outcome.structure.verdict == "verified":
                break
    if found.discovery.product and not tries_table and not any(attempt.structure.factors for attempt in attempts):
        attempts.append(fit_tabulated(task, found))
    best = min(reversed(attempts), key=_shortfall, default=None)
    if best and (best.structure.factors or best.structure.verdict == "verified" or not has_few_states):
        return best
    reasons = found.discovery.doubts or (best.structure.reasons if best else [])
    return judged(best_effort(task.graph, task.compressed, found, task.rng("best effort")), reasons)


def _shortfall(outcome: Outcome) -> tuple[bool, bool, int]:
    structure = outcome.structure
    return structure.verdict != "verified", not structure.factors, len(structure.reasons)


def _with_given_groups(outcome: Outcome) -> Outcome:
    notes = [*outcome.structure.notes, "The groups were given. Where the log is silent, they are taken to commute."]
    return replace(outcome, structure=replace(outcome.structure, notes=notes))

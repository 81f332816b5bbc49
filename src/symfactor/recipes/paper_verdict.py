"""The `paper` recipe as a checked run. The published method has no verdict, so the log's table gives it one."""

import numpy as np

from symfactor.algebra.representation import smallest_gap
from symfactor.discovery.checks import measure
from symfactor.discovery.survey import survey
from symfactor.dynamics import FiniteDynamics
from symfactor.networks.projection import encode_frames
from symfactor.recipes.best_effort import best_effort
from symfactor.recipes.blocks import describe
from symfactor.recipes.outcome import Outcome
from symfactor.recipes.paper import train_paper
from symfactor.recipes.paper_settings import PaperSettings
from symfactor.recipes.tabulated import unexplained_variance
from symfactor.recipes.task import Task
from symfactor.recipes.verdict import contradicted, judged
from symfactor.record import Evidence
from symfactor.structure import Factor, Structure, quoted
from symfactor.training import DivergedError


def fit_paper(task: Task, settings: PaperSettings) -> Outcome:
    labels = task.graph.data.labels
    found = survey(task.graph, task.compressed.features, None, task.rng("survey"))
    try:
        learnt = train_paper(task.whole, task.groups, settings, task.context, task.networks)
    except DivergedError as error:
        fallback = best_effort(task.graph, task.compressed, found, task.rng("best effort"))
        return judged(fallback, [f"{error} This model is a least-squares one instead. Try another seed or rate."])

    product = found.discovery.product if found.settled else None
    exact = {tuple(factor.actions): factor for factor in product.factors} if product else {}
    factors = [
        describe(exact[tuple(part)], labels, dims) if tuple(part) in exact else Factor([labels[a] for a in part], dims)
        for part, dims in zip(map(sorted, learnt.parts), learnt.dims, strict=True)
    ]
    idle = [labels[action] for action in sorted(set(range(len(labels))).difference(*learnt.parts))]
    structure = Structure("verified", [], learnt.matrices.shape[1], factors, idle)
    dynamics = FiniteDynamics(labels, learnt.matrices.astype(np.float64))
    evidence = Evidence("the paper's A-VAE", [], [], learnt.distances, learnt.entangled, "the A-VAE's latent")
    outcome = Outcome(structure, learnt.codec, dynamics, evidence, found.states)
    if found.clashes:
        return contradicted(outcome, found.log, found.clashes, None)

    doubts = []
    if product is None:
        doubts = ["The log has no settled table of states, so nothing shows that this partition is the finest."]
    elif sorted(map(sorted, learnt.parts)) != product.parts:
        parts = " and ".join(f"[{quoted(labels[action] for action in part)}]" for part in product.parts)
        doubts = [f"This partition is not the one that the log's table of states gives, which is {parts}."]
    measured = measure(learnt.codec, dynamics, factors, task.whole, task.units, task.context)
    latents = encode_frames(learnt.codec, found.examples(task.graph))[:5000]
    checks = [unexplained_variance(task, found, learnt.codec, measured)]
    return judged(outcome, doubts, measured.checks(smallest_gap(latents) if len(latents) > 1 else 1.0) + checks)

"""The `fast` recipe's step 3 for a world whose table gave a product."""

from dataclasses import replace

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.data.frames import FrameGraph
from symfactor.discovery.checks import Measured, measure
from symfactor.discovery.coverage import not_finest
from symfactor.discovery.distance import table_distances
from symfactor.discovery.latent import fit_matrices
from symfactor.discovery.residuals import Residuals
from symfactor.discovery.survey import Survey
from symfactor.networks.codec import Chain, Codec
from symfactor.networks.projection import encode_frames
from symfactor.recipes.blocks import exact_blocks
from symfactor.recipes.coding import train_coder
from symfactor.recipes.lookup import MOST_STATES, lookup_codec
from symfactor.recipes.outcome import Outcome
from symfactor.recipes.task import Task
from symfactor.recipes.trunks import given_trunk, plain_trunk
from symfactor.recipes.verdict import judged, judged_on_rows
from symfactor.record import Check, Evidence

SHOWN_COMPONENTS = 20
MOST_UNEXPLAINED = 0.01


def fit_tabulated(task: Task, found: Survey) -> Outcome:
    product, graph = found.discovery.product, task.graph
    assert product is not None
    task.context.announce("Step 3, exact blocks")
    blocks = exact_blocks(product, graph.data.labels, found.looks)
    looks_up = task.networks is None and found.log.size <= MOST_STATES
    if looks_up and product.has_every_state():
        codec: Codec = lookup_codec(graph, task.compressed, found, blocks.latents(product.labels))
    else:
        trunk = given_trunk(task) if task.networks else plain_trunk(task)
        no_statics = np.zeros((graph.frame_count, 0), np.float32)
        coder, _ = train_coder(trunk, product, product.labels[found.states], no_statics, task.context, "Step 3")
        networks = Chain([coder, blocks.codebook()])
        codec = Chain([trunk.inputs.front, networks])
        if looks_up:
            codec = lookup_codec(graph, task.compressed, found, blocks.latents(product.labels), fallback=networks)
    outcome = Outcome(blocks.structure, codec, blocks.dynamics, _evidence(task, found), found.states)

    measured = measure(codec, blocks.dynamics, blocks.structure.factors, task.whole, task.units, task.context)
    checks = [*found.discovery.checks, unexplained_variance(task, found, codec, measured)]
    distinct = len(np.unique(encode_frames(codec, found.examples(graph)).round(6), axis=0))
    checks.append(Check("states that share a latent", max(0, 1 - distinct / found.log.size), 0))
    doubts = found.discovery.doubts + (not_finest(product, graph.data.labels) if task.groups else [])
    return judged_on_rows(judged(outcome, doubts, checks), measured, blocks.gap)


def unexplained_variance(task: Task, found: Survey, codec: Codec, measured: Measured) -> Check:
    """The share of variance that the decoder misses, noise aside."""
    share = float(measured.reconstruction.mean())
    if found.noisy:
        share = max(0, share - 1.5 * _noise_share(task, found))
        if task.compressed.dropped > MOST_UNEXPLAINED:
            # A fixed texture can look like white noise, and a flickering one unlike it. Only the first carries over.
            carried = Residuals(codec, task.whole, task.units).structured_share()
            share = carried if task.compressed.lost else max(share, carried)
    return Check("unexplained variance", share, MOST_UNEXPLAINED)


def _noise_share(task: Task, found: Survey) -> float:
    """The share of variance that tells frames of one state apart in the features, and the white noise beyond them."""
    spare = max(1, len(found.states) - found.log.size)
    within = float(np.square(task.compressed.features - found.looks[found.states]).sum()) / spare
    return within + task.compressed.dropped - task.compressed.lost


def _evidence(task: Task, found: Survey) -> Evidence:
    product, table = found.discovery.product, found.discovery.table
    assert product is not None and table is not None
    evidence = Evidence("a table of states" + (", after sorting out the noise" if found.noisy else ""))
    if (table == UNKNOWN).any():
        table = _side_by_side(task.graph, found)
    leading = found.looks[found.states, :SHOWN_COMPONENTS]
    return replace(
        evidence,
        distances=table_distances(table),
        entangled=fit_matrices(leading / leading.std(0).clip(1e-12), task.graph).astype(np.float32),
        entangled_basis="the frames' leading principal components, by least squares",
    )


def _side_by_side(graph: FrameGraph, found: Survey) -> np.ndarray:
    """A complete table on the factors' points one after another, for when the states' own table has gaps."""
    assert found.discovery.product is not None
    factors = found.discovery.product.factors
    table = np.tile(np.arange(max(1, sum(factor.points for factor in factors))), (len(graph.data.labels), 1))
    offset = 0
    for factor in factors:
        table[factor.actions, offset : offset + factor.points] = offset + factor.table
        offset += factor.points
    return table

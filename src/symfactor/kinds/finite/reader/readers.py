"""From frames to each factor's point: by a linear map where that is exact, and otherwise by networks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from symfactor.core.codecs.codec import Codec
from symfactor.core.compression import Compressed
from symfactor.core.training_data import TrainingData, reads_components
from symfactor.kinds.finite.reader.labels import voted
from symfactor.kinds.finite.reader.linear import ReadingTask, exact_linear_reader


def point_readers(
    task: ReadingTask, data: TrainingData, backbone: Any, compressed: Compressed, stage: str, prefers_components: bool
) -> Iterator[tuple[Codec, Codec, np.ndarray]]:
    """Ever better readers: a front for the observations, a codec from its output to scores, and the labels it gives.

    They go on from the `backbone` if there is one. Otherwise they are the user's networks, or read the `compressed`
    frames, or are convolutions if those lose too much of a picture and the caller does not prefer components.
    """
    if task.ignores_rest:
        task = replace(task, labels=voted(task.product, task.labels, data.train))
    on_components = backbone is None and data.networks is None
    on_components &= prefers_components or reads_components(data, compressed)
    if on_components and (linear := exact_linear_reader(task, compressed.features, data.train)):
        yield compressed.projection, linear, task.labels

    from symfactor.kinds.finite.reader.classifier import classifiers
    from symfactor.training.backbones import backbone_for, on_features

    backbone = backbone or (on_features if on_components else backbone_for)(data, compressed)
    for scorer, labels in classifiers(backbone, task, data.context, stage):
        yield backbone.inputs.front, scorer, labels

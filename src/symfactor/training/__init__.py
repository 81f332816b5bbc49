"""The one training loop, with its batches, schedules and checkpoints."""

from symfactor.core.context import FitContext
from symfactor.errors import DivergedError
from symfactor.training.batches import Batch, Batches, whole_graph
from symfactor.training.device import resolve_device
from symfactor.training.loop import train
from symfactor.training.schedule import Schedule

__all__ = ["Batch", "Batches", "DivergedError", "FitContext", "Schedule", "resolve_device", "train", "whole_graph"]

"""The one training loop, with its batches, schedules and checkpoints."""

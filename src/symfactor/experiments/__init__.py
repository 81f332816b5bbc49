"""Sweeps over methods, worlds and seeds: the work of `symfactor bench`."""

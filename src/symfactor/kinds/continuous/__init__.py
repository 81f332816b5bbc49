"""Lie groups, for actions that are displacements."""

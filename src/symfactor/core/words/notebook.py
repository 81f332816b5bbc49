"""A structure as a notebook displays it."""

from html import escape

from symfactor.core.words.advice import next_steps
from symfactor.core.words.overview import cells, legend
from symfactor.structure import Structure


def as_html(structure: Structure) -> str:
    table = "".join(_row(row, "td" if index else "th") for index, row in enumerate(cells(structure)))
    sentences = [*legend(structure), *structure.reasons, *(f"Next: {step}" for step in next_steps(structure))]
    paragraphs = "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences)
    content = f"<p><b>{escape(structure.summary())}</b></p>{table and f'<table>{table}</table>'}{paragraphs}"
    # Jupyter would typeset whatever stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def _row(row: list[str], tag: str) -> str:
    # Notebooks align cells to the right, and would drop the indent of a part.
    style = "text-align: left; white-space: pre-wrap"
    return "<tr>" + "".join(f'<{tag} style="{style}">{escape(cell)}</{tag}>' for cell in row) + "</tr>"

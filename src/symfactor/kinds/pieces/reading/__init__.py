"""Step 1 for worlds whose actions move or change pieces.

A site is a set of columns, or a region of a picture, that shows one of a few values. A mark is one value of one site.
An action takes each site to a site, and its values to that one's, so it permutes the marks.

`glimpse` turns other logs away. `reading` tries each guess of `units`: it finds the `sites` and their `values`, coarser
ones by `joining`, each action's `matching`, and what follows for `unseen` marks and their `looks`.
"""

"""Groups whose states cannot be listed, but which permute a few points.

A state is a colouring (n,) of the points. An element (n,) makes `colouring[element]` of it, so `first[second]` is the
element that does the first and then the second.
"""

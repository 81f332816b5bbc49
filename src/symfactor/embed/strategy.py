"""The one protocol of step 1, and the recipes that put strategies in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from symfactor.discovery.embedding import Embedding
from symfactor.problem.prepared import Problem

if TYPE_CHECKING:
    from symfactor.verify.judge import Assessment


class Strategy(Protocol):
    @property
    def title(self) -> str:
        """What it tries, in a few words. No two strategies of one fit share a title."""

    def embed(self, problem: Problem) -> Iterator[Embedding]:
        """Embeddings of the training frames, the cheapest first. Step 2 asks for another until one settles a group."""


Recipe = Callable[[Problem, Sequence["Assessment"]], Iterable[Strategy]]
"""The strategies to try. The sequence grows as they are tried: it holds the assessment of every model so far."""

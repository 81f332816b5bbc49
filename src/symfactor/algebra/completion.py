"""Fill the gaps of a sparse table from the relations that its cycles show.

A cycle of the log, such as up, left, down, left⁻¹, suggests a relation: a word that leads every state back to itself.
Wherever all of its steps but one are known, a relation gives the last, as in coset enumeration. A word may close at
some states only, so relations are tried best supported first, and one that leads to a clash is taken back.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations, islice

import numpy as np

from symfactor.algebra.abelian import as_torus
from symfactor.algebra.permutations import UNKNOWN, inverse_table, padded, path_to, spanning_tree
from symfactor.core.clock import check_time

Word = tuple[int, ...]
"""Letter 2g is action g, and letter 2g + 1 its inverse."""

SUPPORT_LEVELS = (8, 3, 2, 1)
CYCLES_A_ROOT = 120
LONGEST_RELATION = 2000
WORK = 1.5e9
"""Table look-ups after which the search stops with what it has."""
LARGE_TABLE = 20_000
"""Entries from which a table is first solved as shifts of a torus, whose relations are too long or rare to trace."""


class _ClashError(Exception):
    pass


def complete(table: np.ndarray, rng: np.random.Generator, given: Iterable[Word] = (), work: float = WORK) -> np.ndarray:
    """The one-to-one table (m, n) with every entry that its relations, and the `given` ones, imply."""
    if table.size >= LARGE_TABLE and (torus := as_torus(table)):
        return torus.table()
    search = _Search(table, work)
    search.adopt(list(given))
    level = 0
    while level < len(SUPPORT_LEVELS) and search.gaps() and search.work < work:
        before = search.gaps()
        # Finding words sorts the table, and walks it once from each root.
        search.work += search.letters.size * (40 + (32 << level))
        for words in (_short_words(search.letters), _cycles(search.letters, rng, roots=4 << level)):
            search.adopt(search.promising(words, SUPPORT_LEVELS[level]))
            if search.gaps() < before:
                break
        level = 0 if search.gaps() < before else level + 1
    return search.letters[::2, :-1].copy()


def commutator(first: int, second: int) -> Word:
    return (2 * first, 2 * second, 2 * first + 1, 2 * second + 1)


class _Search:
    def __init__(self, table: np.ndarray, most: float) -> None:
        self.letters = np.empty((2 * len(table), table.shape[1] + 1), np.int64)
        self.letters[::2], self.letters[1::2] = padded(table), padded(inverse_table(table))
        self.relations: list[Word] = []
        self.refuted: set[Word] = set()
        self.work, self.most = 0, most

    def gaps(self) -> int:
        return int((self.letters[::2, :-1] == UNKNOWN).sum())

    def promising(self, words: Iterable[Word], least_support: int) -> list[Word]:
        """The words that close often enough, never fail to, and would fill a gap; best supported first."""
        scored, tried = [], {*self.refuted, *self.relations}
        for word in words:
            if self.work > self.most:
                break
            self.work += len(word) * (len(word) + 50)
            if word in tried:
                continue
            tried.add(word)
            try:
                support, steps = self._trace(word)
            except _ClashError:
                self.refuted.add(word)
                continue
            if steps and support >= least_support * _symmetry(word):
                scored.append((-support / _symmetry(word), len(word), word))
        return [word for *_, word in sorted(scored)]

    def adopt(self, words: list[Word]) -> None:
        """Apply the words until nothing more follows. After a clash, try the better half of them."""
        while words and self.work < 2 * self.most:
            backup = self.letters.copy()
            self.work += backup.size
            try:
                useful = [word for word in words if self._apply(word)]
                while sum(self._apply(word) for word in [*self.relations, *useful]) and self.work < 2 * self.most:
                    pass
            except _ClashError:
                self.letters = backup
                if len(words) == 1:
                    self.refuted.add(words[0])
                    self.work += 10**6
                words = words[: len(words) // 2]
            else:
                self.relations += useful
                return

    def _apply(self, word: Word) -> bool:
        steps = self._trace(word)[1]
        for letter, sources, targets in steps:
            for row, keys, values in (
                (self.letters[letter], sources, targets),
                (self.letters[letter ^ 1], targets, sources),
            ):
                if ((row[keys] != UNKNOWN) & (row[keys] != values)).any():
                    raise _ClashError
                row[keys] = values
        return bool(steps)

    def _trace(self, word: Word) -> tuple[int, list[tuple[int, np.ndarray, np.ndarray]]]:
        """At how many states the word closes, and the steps (letter, sources, targets) that would close it at more."""
        check_time()
        starts = np.arange(self.letters.shape[1] - 1)
        self.work += len(word) * (len(starts) + 2000)
        forward = [starts]
        for letter in word:
            forward.append(self.letters[letter][forward[-1]])
        closed = forward[-1] == starts
        if (~closed & (forward[-1] != UNKNOWN)).any():
            raise _ClashError
        steps, open_starts = [], np.flatnonzero(~closed)
        targets = open_starts
        for position in reversed(range(len(word))):
            letter, sources = word[position], forward[position][open_starts]
            earlier = self.letters[letter ^ 1][targets]
            if (meet := (sources != UNKNOWN) & (targets != UNKNOWN)).any():
                if (earlier[meet] != UNKNOWN).any() or (self.letters[letter][sources[meet]] != UNKNOWN).any():
                    raise _ClashError
                steps.append((letter, sources[meet], targets[meet]))
            targets = earlier
        return int(closed.sum()), steps


def _symmetry(word: Word) -> int:
    """From how many of its states one cycle spells the word."""
    return sum(word == word[turn:] + word[:turn] for turn in range(len(word)))


def _distinct_letters(letters: np.ndarray) -> list[int]:
    """One letter for each different row."""
    return sorted({row.tobytes(): letter for letter, row in reversed(list(enumerate(letters)))}.values())


def _short_words(letters: np.ndarray) -> Iterator[Word]:
    """Every cycle of one or two steps, and the commutators."""
    which, sources = np.nonzero(letters != UNKNOWN)
    targets = letters[which, sources]
    yield from ((letter & ~1,) for letter in np.unique(which[sources == targets]).tolist())
    _, first, slot = np.unique(sources * letters.shape[1] + targets, return_index=True, return_inverse=True)
    earlier, later = np.divmod(np.unique(which[first][slot] * len(letters) + which), len(letters))
    for letter, row in enumerate(letters):
        check_time()
        # Among many actions, most pairs share a step by chance. Those that differ elsewhere are not worth tracing.
        twins = later[slice(*np.searchsorted(earlier, [letter, letter + 1]))]
        theirs = letters[twins]
        differs = ((theirs != row) & (theirs != UNKNOWN) & (row != UNKNOWN)).any(1)
        yield from (_canonical((letter, twin ^ 1)) for twin in twins[~differs].tolist() if twin != letter)
    actions = sorted({letter // 2 for letter in _distinct_letters(letters)})
    yield from (_canonical(commutator(*pair)) for pair in islice(combinations(actions, 2), 2000))


def _cycles(letters: np.ndarray, rng: np.random.Generator, roots: int) -> Iterator[Word]:
    """The shortest cycles round a few states, chosen where an action with gaps is known."""
    distinct = np.array(_distinct_letters(letters))
    table = letters[distinct, :-1]
    known = table != UNKNOWN
    wanting = np.flatnonzero(known.any(1) & ~known.all(1))
    for chosen in rng.choice(wanting, roots) if len(wanting) else ():
        order, parents, steps = spanning_tree(table, rng.choice(np.flatnonzero(known[chosen])))
        rank = np.zeros(table.shape[1], np.int64)
        rank[order] = np.arange(len(order))
        rows, columns = np.nonzero(known[:, order])
        sources, targets = order[columns], table[rows, order[columns]]
        closing = np.flatnonzero((parents[targets] != sources) & (parents[sources] != targets))
        # Half the cycles run through the chosen letter, so that a rare action is not crowded out.
        nearest = closing[np.argsort(np.maximum(rank[sources], rank[targets])[closing], kind="stable")]
        for edge in [*nearest[:CYCLES_A_ROOT], *nearest[rows[nearest] == chosen][:CYCLES_A_ROOT]]:
            there, back = (distinct[path_to(end[edge], parents, steps)].tolist() for end in (sources, targets))
            if len(there) + len(back) > LONGEST_RELATION:
                break
            if word := _canonical((*there, int(distinct[rows[edge]]), *(letter ^ 1 for letter in reversed(back)))):
                yield word


def _canonical(word: Word) -> Word:
    """One spelling for a cycle, whatever its start and direction."""
    while len(word) > 1 and word[0] == word[-1] ^ 1:
        word = word[1:-1]
    backward = tuple(letter ^ 1 for letter in reversed(word))
    return min((way[turn:] + way[:turn] for way in (word, backward) for turn in range(len(word))), default=())

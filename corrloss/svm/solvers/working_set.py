"""The variables that SMO works on, with the block of K among them."""

import math
from copy import copy

import numpy as np

from corrloss._jit import jit
from corrloss._linalg.arrays import ALL, Index, iterate_chunks
from corrloss._linalg.operators import Operator
from corrloss.svm.solvers.smo import MAX_VARIABLE_COUNT

MAX_UNSELECTED_COUNT = 800  # with no more variables than this, selecting costs more than it saves
INITIAL_CAPACITY = 4096  # a larger set makes each step of SMO slower
_ADMISSION_MARGIN = 0.05  # a variable this close to violating is likely to be needed soon
_EVICTION_MARGIN = 0.3  # and one this far from violating is not


class WorkingSet:
    """A set that admits the largest violators, and evicts inactive members where it can.

    It soon holds every variable that still moves, and then serves later MM steps unchanged.
    """

    def __init__(self, K: Operator, variable_count: int, block_bytes: float) -> None:
        self.K = K
        self.variable_count = variable_count
        self.holds_all_variables = variable_count <= MAX_UNSELECTED_COUNT
        self.members = np.empty(0, dtype=int)
        # Single precision halves a large block. It only guides SMO: the scores stay in double.
        self._block = np.empty((0, 0), np.float64 if variable_count <= 4000 else np.float32)
        max_block_size = math.isqrt(int(block_bytes) // self._block.itemsize)
        self.max_capacity = min(variable_count, max(64, max_block_size), MAX_VARIABLE_COUNT)
        self.capacity = min(self.max_capacity, INITIAL_CAPACITY)

    def copy(self) -> WorkingSet:
        """A set with the same members. A block that can change is recomputed, and not copied."""
        other = copy(self)
        if not self.holds_all_variables:
            other._block = np.empty((0, 0), self._block.dtype)
        return other

    def get_subproblem(self) -> tuple[Index, np.ndarray]:
        """The members, and a matrix whose top left corner is K among them."""
        if not self.holds_all_variables:
            return self.members, self._block
        if not self._block.size:
            side_count = self.variable_count // self.K.shape[0]
            K = self.K.to_dense()
            self._block = K if side_count == 1 else np.tile(K, (side_count, side_count))
        return ALL, self._block

    def reserve_capacity(self, free_count: int) -> None:
        """Grow, so that the free variables stay members while violators pass through."""
        if 2 * free_count > self.capacity:
            self.capacity = min(self.max_capacity, 3 * free_count)

    def admit_violators(
        self, rise_violation: np.ndarray, fall_violation: np.ndarray, slack: np.ndarray
    ) -> None:
        """Update the members, given each variable's KKT violation in each direction."""
        members = self.members
        admitted = self._select_violators(rise_violation, fall_violation)
        # The worst pair must stay, or SMO could stall. A large slack makes a member slow to move.
        priority = np.minimum(np.maximum(rise_violation, fall_violation), 0) - 0.01 * slack
        priority[[rise_violation.argmax(), fall_violation.argmax()]] = np.inf
        inactive_count = int((priority[members] < -_EVICTION_MARGIN).sum())
        overflow_count = len(members) + len(admitted) - self.capacity
        evicted_count = max(min(len(admitted), inactive_count), overflow_count)
        evicted_slots = np.sort(np.argsort(priority[members], kind="stable")[:evicted_count])
        self.members = np.concatenate([members, admitted[evicted_count:]])
        self.members[evicted_slots] = admitted[:evicted_count]
        appended_slots = np.arange(len(members), len(self.members))
        self._update_block(np.concatenate([evicted_slots, appended_slots]))

    def _select_violators(self, *violations: np.ndarray) -> np.ndarray:
        """The non-members with the largest violations in each direction."""
        is_candidate = np.ones(self.variable_count, bool)
        is_candidate[self.members] = False
        quota = min(max(128, len(self.members) // 2), self.capacity // 3)
        threshold = 0 if len(self.members) == self.capacity else -_ADMISSION_MARGIN
        selections = []
        for violation in violations:
            candidates = np.flatnonzero(is_candidate & (violation > threshold))
            selected = candidates[np.argsort(-violation[candidates])[:quota]]
            is_candidate[selected] = False
            selections.append(selected)
        return np.concatenate(selections)

    def _update_block(self, slots: np.ndarray) -> None:
        rows = self.members % self.K.shape[0]
        size = len(rows)
        if size > len(self._block):  # over-allocated, since memory counts only once it is written
            self._block = np.empty((min(3 * size, self.capacity),) * 2, self._block.dtype)
            slots = np.arange(size)
        for chunk in iterate_chunks(len(slots), size // 4, max(32, self.K.min_block_rows)):
            values = self.K.get_block(rows[slots[chunk]], rows)
            _write_rows(values, slots[chunk], self._block, len(slots) < size)


@jit
def _write_rows(values: np.ndarray, slots: np.ndarray, block: np.ndarray, mirror: bool) -> None:
    """Write `values` into these rows of `block`, and with `mirror` into these columns too."""
    for i in range(len(slots)):
        row = block[slots[i]]
        for j in range(values.shape[1]):
            row[j] = values[i, j]
    for j in range(values.shape[1] if mirror else 0):
        for i in range(len(slots)):
            block[j, np.uint64(slots[i])] = values[i, j]

"""The timer that the benchmarks share, and the format of their rows."""

import time
from collections.abc import Callable, Hashable, Mapping

import numpy as np
from threadpoolctl import threadpool_limits

type Job = Callable[[], object]


def time_implementations[Key: Hashable](
    jobs: Mapping[Key, Job], round_count: int, calls_per_round: int = 1
) -> dict[Key, float]:
    """Return each job's median CPU seconds per call, after one warm-up round.

    The jobs are interleaved, so that a change in the machine's load affects them equally.
    """
    seconds: dict[Key, list[float]] = {key: [] for key in jobs}
    with threadpool_limits(1):
        for _ in range(round_count + 1):
            for key, job in jobs.items():
                start_time = time.process_time()
                for _ in range(calls_per_round):
                    job()
                seconds[key].append((time.process_time() - start_time) / calls_per_round)
    return {key: float(np.median(times[1:])) for key, times in seconds.items()}


def make_row(
    case: str, size: int, our_seconds: float, peer: str, peer_seconds: float, **columns: object
) -> dict[str, object]:
    return {
        "case": case,
        "size": size,
        "ours_seconds": our_seconds,
        "peer": peer,
        "peer_seconds": peer_seconds,
        **columns,
    }

"""Running jobs on workers, so that their results do not depend on where they run."""

import sys
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from corrloss._base.estimator import CorrelatedEstimator

PROGRESS_DELAY_SECONDS = 2.0  # a shorter run shows no progress bar

_lock = threading.Lock()
_process_settings = ExitStack()
_warnings_by_thread: dict[int, list] = {}  # for each thread that is running a job


class JobResult(NamedTuple):
    job_index: int
    value: Any
    warning_counts: list[dict]  # for each category: {"category", "count", "example"}


@lru_cache(maxsize=1)
def _find_thread_pools(module_count: int) -> ThreadpoolController:
    """Slower than a small search, so cached. `module_count` is the key: an import changes it."""
    return ThreadpoolController()


@contextmanager
def isolate_job() -> Iterator[list[Warning]]:
    """Compute on one thread, with scikit-learn's default settings, and collect the warnings.

    Sums then come in one order, whatever n_jobs is, and thread_time sees all the work. Workers may
    be threads of one process, so the first changes its settings and the last restores them.
    """
    torch = sys.modules.get("torch")
    with _lock:
        if not _warnings_by_thread:
            if torch is not None:
                _process_settings.callback(torch.set_num_threads, torch.get_num_threads())
            _process_settings.enter_context(_find_thread_pools(len(sys.modules)).limit(limits=1))
            _process_settings.enter_context(warnings.catch_warnings(action="always"))
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.simplefilter("ignore", ResourceWarning)
            warnings.showwarning = _record_warning
        caught_warnings = _warnings_by_thread[threading.get_ident()] = []
    try:
        if torch is not None:
            torch.set_num_threads(1)
        with config_context(transform_output="default", enable_metadata_routing=False):
            yield caught_warnings
    finally:
        with _lock:
            del _warnings_by_thread[threading.get_ident()]
            if not _warnings_by_thread:
                _process_settings.close()


def _record_warning(message: Warning | str, *args: object, **kwargs: object) -> None:
    _warnings_by_thread.get(threading.get_ident(), []).append(message)


def _run_isolated_job(job_index: int, job: Callable[[], object]) -> JobResult:
    with isolate_job() as caught_warnings:
        value = job()
    examples = {type(warning).__name__: str(warning) for warning in caught_warnings}
    counts = Counter(type(warning).__name__ for warning in caught_warnings)
    warning_counts = [
        {"category": category, "count": count, "example": examples[category]}
        for category, count in counts.items()
    ]
    return JobResult(job_index, value, warning_counts)


def _show_progress(results: Iterator, finished_count: int, total_count: int) -> Iterator:
    """Yield the results, under a progress bar that does not wait for the first of them."""
    progress_bar = tqdm(
        initial=finished_count,
        total=total_count,
        unit="fold",
        delay=PROGRESS_DELAY_SECONDS,
        miniters=0,
        smoothing=0,
        file=sys.stdout if "ipykernel" in sys.modules else sys.stderr,  # Jupyter shows stderr red
    )
    stop_event = threading.Event()

    def refresh_progress_bar() -> None:
        while not stop_event.wait(PROGRESS_DELAY_SECONDS / 2):
            progress_bar.update(0)  # tqdm draws only when it is updated

    refresh_thread = threading.Thread(target=refresh_progress_bar, daemon=True)
    refresh_thread.start()
    try:
        for result in results:
            progress_bar.update()
            yield result
    finally:
        stop_event.set()
        refresh_thread.join()
        progress_bar.close()


def run_jobs(
    jobs: Sequence[Callable], n_jobs: int | None, progress: bool, finished_count: int = 0
) -> Iterator[JobResult]:
    """Yield each job's result as it finishes. The progress bar starts at `finished_count`."""
    # joblib's "multiprocessing" gives no result before the last one, and "loky" does.
    backend = None if get_active_backend()[0].supports_return_generator else "loky"
    pool = Parallel(n_jobs, backend, return_as="generator_unordered", batch_size=1)
    results = pool(delayed(_run_isolated_job)(index, job) for index, job in enumerate(jobs))
    if progress:
        results = _show_progress(results, finished_count, finished_count + len(jobs))
    yield from results


def reissue_warnings(model: str, warning_counts: list[dict]) -> None:
    """Warn once for each category, with an example."""
    examples = {entry["category"]: entry["example"] for entry in warning_counts}
    for category, example in examples.items():
        count = sum(entry["count"] for entry in warning_counts if entry["category"] == category)
        warning_class = ConvergenceWarning if category == "ConvergenceWarning" else UserWarning
        message = f"{model!r} gave {count} × {category}, such as: {example}"
        warnings.warn(message, warning_class, stacklevel=4)


@cache
def load_compiled_code(estimator_class: type) -> None:
    """Fit this package's estimators once in each process, so that no timing includes loading."""
    is_built_in = estimator_class.__module__.startswith("corrloss.")
    if is_built_in and issubclass(estimator_class, CorrelatedEstimator):
        X = np.random.default_rng(0).normal(size=(12, 2))
        y = np.arange(12) % 2
        for loss in ("coupled", "smooth"):
            estimator_class(loss=loss, random_state=0).fit(X, y).predict(X)

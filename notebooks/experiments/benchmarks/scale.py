"""Time and memory of large fits. Each runs in a new process, to measure its own peak memory."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from corrloss import CorrelatedSVC
from experiments.benchmarks.cases import Case

MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024
LARGE_CASES = [
    *(Case("very noisy", row_count, 10) for row_count in (2000, 6000, 20_000, 40_000, 100_000)),
    Case("magic"),
    Case("easy", 40_000, 10),
]
THREADED_CASE = Case("very noisy", 20_000, 10)  # also runs on two threads
LOSSES = ["standard", "coupled", "smooth"]


def measure_fit(case: Case, model_name: str, thread_count: int) -> dict[str, str | float]:
    """Fit scikit-learn's "SVC", or a CorrelatedSVC whose loss is `model_name`."""
    X, y = case.load_data()
    if model_name == "SVC":
        model = SVC()
    else:
        model = CorrelatedSVC(loss=model_name)
        model.fit(*Case("noisy", 1200, 5).load_data())  # loads the compiled code
    with threadpool_limits(thread_count):
        start_time = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start_time
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_UNIT_BYTES
    return {
        "case": case.name,
        "size": len(y),
        "model": model_name,
        "threads": thread_count,
        "seconds": seconds,
        "GB": peak_bytes / 1e9,
        "support": len(model.support_) / len(y),
        "objective": getattr(model, "objective_", float("nan")),
    }


def measure_large_fits(small: bool) -> pd.DataFrame:
    cases = LARGE_CASES[:1] if small else LARGE_CASES
    fits = [(case, model_name, 1) for case in cases for model_name in ["SVC", *LOSSES]]
    if not small:
        fits += [(THREADED_CASE, loss, 2) for loss in LOSSES]
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        futures = [pool.submit(measure_fit, *fit) for fit in fits]
        return pd.DataFrame([future.result() for future in futures])

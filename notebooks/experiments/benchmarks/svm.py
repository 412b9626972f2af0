"""Benchmarks of the SVMs and the study against their peers."""

import cProfile
import inspect
import subprocess
import sys
import time
import warnings
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pkgutil import resolve_name

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

from corrloss import CorrelatedSVC, CorrelatedSVR
from corrloss.losses import loss_names
from corrloss.study import nested_cv
from experiments.benchmarks.cases import HELD_OUT_CASES, PROFILED_CASES, Case
from experiments.benchmarks.timing import Job, make_row, time_implementations
from experiments.protocol import STUDY_DATASETS

GRID: dict[str, list] = {"C": [0.1, 1, 10, 100], "gamma": ["0.25/d", "1/d", "4/d"]}
# Each column of the profile, and the function whose cumulative time it reports.
PROFILED_FUNCTIONS = {
    "finding γ_F": "corrloss.similarity._width:solve_gamma_f",
    "products with F": "corrloss._coupling:Coupling.multiply_by_class",
    "SMO": "corrloss.svm.solvers.newton:run_smo_with_newton",
    "working set": "corrloss.svm.solvers.working_set:WorkingSet.admit_violators",
    "products with K": "corrloss.svm.solvers.dual:DualState._update_scores",
    "Newton steps": "corrloss.svm.solvers.dual:DualState._solve_with_newton",
}
# The fits that are furthest from their speed targets, as (loss, case).
PROFILED_FITS = [
    ("coupled", Case("heart")),
    ("coupled", Case("easy", 6000, 10)),
    ("smooth", Case("easy", 6000, 10)),
    ("smooth", Case("noisy", 8000, 10)),
    ("coupled", Case("regression", 4000, 10)),
]


def time_fit(model: BaseEstimator, X: np.ndarray, y: np.ndarray, round_count: int) -> float:
    return time_implementations({"fit": partial(model.fit, X, y)}, round_count)["fit"]


def compare_with_swarm(small: bool) -> pd.DataFrame:
    """Time MM against 300 steps of 40 particles, and record a default swarm's objective too."""
    rows = []
    for dataset in ["sonar"] if small else STUDY_DATASETS:
        X, y = Case(dataset).load_data()
        for loss in loss_names()[1:]:
            mm = CorrelatedSVC(loss=loss)
            build_swarm = partial(CorrelatedSVC, loss=loss, solver="pso", random_state=0)
            swarm = build_swarm(max_iter=300, solver_options={"n_particles": 40, "patience": 300})
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                mm_seconds = time_fit(mm, X, y, round_count=5)
                swarm_seconds = time_fit(swarm, X, y, round_count=1)
                with threadpool_limits(1):  # idle BLAS threads would busy-wait in the next timing
                    default_swarm = build_swarm().fit(X, y)
            row = make_row(dataset, len(y), mm_seconds, "PSO", swarm_seconds, loss=loss)
            row["start"] = swarm.objective_history_[0]
            row["ours_objective"] = mm.objective_
            row["peer_objective"] = swarm.objective_
            row["default_swarm_objective"] = default_swarm.objective_
            rows.append(row)
    return pd.DataFrame(rows)


def compare_with_cvxpy(small: bool) -> pd.DataFrame:
    cases = [Case("noisy", 100, 5), Case("heart"), Case("iono")]
    rows = []
    for case in cases[:1] if small else cases:
        X, y = case.load_data()
        for loss in ["smooth", "same_class_smooth"]:
            mm = CorrelatedSVC(loss=loss)
            conic = CorrelatedSVC(loss=loss, solver="conic")
            mm_seconds = time_fit(mm, X, y, round_count=9)
            conic_seconds = time_fit(conic, X, y, round_count=1)
            row = make_row(case.label, len(y), mm_seconds, "cvxpy", conic_seconds, loss=loss)
            row["ours_objective"] = mm.objective_
            row["peer_objective"] = conic.objective_
            rows.append(row)
    return pd.DataFrame(rows)


def compare_with_libsvm(small: bool) -> pd.DataFrame:
    """Time `fit` with every loss, and `predict` on 2,000 rows, against libsvm and sklearnex."""
    rows = []
    for case in PROFILED_CASES[:2] if small else PROFILED_CASES + HELD_OUT_CASES:
        X, y = case.load_data()
        is_classification = y.dtype.kind != "f"
        our_class = CorrelatedSVC if is_classification else CorrelatedSVR
        peer_class = SVC if is_classification else SVR
        models = {loss: our_class(loss=loss) for loss in loss_names(classes=is_classification)}
        models["libsvm"] = peer_class()
        if not small and find_spec("sklearnex"):  # it installs only on some processors
            intelex_class = getattr(import_module("sklearnex.svm"), peer_class.__name__)
            models["intelex"] = intelex_class(n_jobs=1)

        fit_jobs = {name: partial(model.fit, X, y) for name, model in models.items()}
        fit_seconds = time_implementations(fit_jobs, 9 if X.size < 3e4 and len(y) < 2000 else 3)
        X_test = np.resize(X, (2000, X.shape[1]))
        uncoupled_names = sorted(models.keys() - set(loss_names()[1:]))
        predict_jobs = {name: partial(models[name].predict, X_test) for name in uncoupled_names}
        predict_seconds = time_implementations(predict_jobs, 1 if X.size > 3e5 else 5)
        rows += [
            {
                "case": case.label,
                "size": len(y),
                "features": X.shape[1],
                "held_out": case in HELD_OUT_CASES,
                "support": len(models["libsvm"].support_) / len(y),
                "model": name,
                "fit": fit_seconds[name],
                "predict": predict_seconds.get(name),
            }
            for name in models
        ]
    return pd.DataFrame(rows)


def build_numeric_grid(feature_count: int) -> dict[str, list]:
    """Return GRID with each gamma, such as "4/d", as a number."""
    gammas = [float(gamma.removesuffix("/d")) / feature_count for gamma in GRID["gamma"]]
    return GRID | {"gamma": gammas}


def build_pipeline_search(feature_count: int, cv: object) -> GridSearchCV:
    """Return a search over GRID that standardises the features in each fold, as a study does."""
    grid = {f"svc__{name}": values for name, values in build_numeric_grid(feature_count).items()}
    return GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=cv)


def build_nested_search_jobs(X: np.ndarray, y: np.ndarray) -> dict[str, Job]:
    """Return `nested_cv` ("ours"), and GridSearchCV with ("pipeline") and without scaling ("bare")."""
    inner_cv = StratifiedKFold(3, shuffle=True, random_state=0)
    outer_cv = StratifiedKFold(5, shuffle=True, random_state=0)
    bare_search = GridSearchCV(SVC(), build_numeric_grid(X.shape[1]), cv=inner_cv)
    pipeline_search = build_pipeline_search(X.shape[1], inner_cv)
    return {
        "bare": partial(cross_val_score, bare_search, X, y, cv=outer_cv),
        "pipeline": partial(cross_val_score, pipeline_search, X, y, cv=outer_cv),
        "ours": partial(nested_cv, X, y, losses=["standard"], grid=GRID, progress=False),
    }


def compare_with_grid_search(small: bool) -> pd.DataFrame:
    cases = PROFILED_CASES[:3] + HELD_OUT_CASES[:3]
    rows = []
    for case in cases[:1] if small else cases:
        X, y = case.load_data()
        jobs = build_nested_search_jobs(X, y)
        seconds = time_implementations(jobs, round_count=1 if small else 3)
        row = make_row(case.label, len(y), seconds["ours"], "GridSearchCV", seconds["bare"])
        row["pipeline_seconds"] = seconds["pipeline"]
        row["held_out"] = case in HELD_OUT_CASES
        rows.append(row)
    return pd.DataFrame(rows)


def profile_job(job: Job, function_paths: Mapping[str, str]) -> dict[str, float]:
    """Return the fraction of the time of `job` that is spent in each function and its callees.

    A path has the form "module:qualified.name". One that does not resolve raises ImportError or
    AttributeError before `job` runs. A function that exists but is not called gets 0.
    """
    code_objects = {
        label: inspect.unwrap(resolve_name(path)).__code__ for label, path in function_paths.items()
    }
    with threadpool_limits(1):
        job()  # the warm-up
        with cProfile.Profile() as profile:
            job()
    entries = profile.getstats()
    total_seconds = sum(entry.inlinetime for entry in entries)
    return {
        label: sum(entry.totaltime for entry in entries if entry.code is code) / total_seconds
        for label, code in code_objects.items()
    }


def profile_fits(small: bool) -> pd.DataFrame:
    """Divide the time of a study, and of each of PROFILED_FITS, among PROFILED_FUNCTIONS."""
    jobs = {"nested_cv, heart": build_nested_search_jobs(*Case("heart").load_data())["ours"]}
    for loss, case in [] if small else PROFILED_FITS:
        X, y = case.load_data()
        model = (CorrelatedSVR if y.dtype.kind == "f" else CorrelatedSVC)(loss=loss)
        jobs[f"{loss}, {case.label}"] = partial(model.fit, X, y)
    rows = []
    for label, job in jobs.items():
        fractions = profile_job(job, PROFILED_FUNCTIONS)
        rows.append({"case": label, **fractions, "the rest": 1 - sum(fractions.values())})
    return pd.DataFrame(rows)


def _time_new_process(module: str, class_name: str) -> float:
    program = (
        f"import numpy as np; from {module} import {class_name} as Model\n"
        "X = np.random.default_rng(0).normal(size=(200, 5)); Model().fit(X, X[:, 0] * X[:, 1] > 0)"
    )
    start_time = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], check=True)
    return time.perf_counter() - start_time


def time_start_up(small: bool) -> pd.DataFrame:
    """Measure the wall time of a new process that imports the library and fits 200 rows."""
    seconds = [
        (_time_new_process("corrloss", "CorrelatedSVC"), _time_new_process("sklearn.svm", "SVC"))
        for _ in range(2 if small else 6)
    ]
    our_seconds, peer_seconds = np.median(seconds[1:], axis=0)  # the first round is a warm-up
    row = make_row("import and fit", 200, our_seconds, "scikit-learn", peer_seconds)
    return pd.DataFrame([row])

"""Nested cross-validation.

`nested_cv` makes a `Study`, which validates the data (`Dataset`), splits it (`FoldPlanner`) and
resolves the arms (`SearchPlan`). `run_studies` then runs `Search.run_fold` for each model and
fold, and saves each result in a `ResultStore`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from corrloss._validation import ArrayLike
from corrloss.study._search.workers import isolate_job, reissue_warnings, run_jobs
from corrloss.study._storage.store import (
    RecordKey,
    ResultStore,
    build_results_table,
    get_record_key,
)
from corrloss.study._study import Study


def nested_cv(
    X: ArrayLike, y: ArrayLike, *, n_jobs: int | None = None, progress: bool = True, **settings: Any
) -> pd.DataFrame:
    """Compare losses by nested cross-validation: inner folds tune, and outer folds score.

    All models and losses share the splits. Inside each training fold, missing numbers get the
    median, a column's outliers get a column of their own, text is one-hot encoded, and features
    and regression targets are standardised. A single outlying target does not set the scale.
    The chapter "Your own data" shows it at work.

    Parameters
    ----------
    X : array-like, or a pandas, polars or Arrow table, of shape (n, d)
        May have text columns and missing values. Empty columns are left out. Refused are dates,
        numbers stored as text, free text, spelling variants of a value, row numbers, and a sorted
        column where y is sorted too.
    y : array-like of shape (n,)
        Classes or numbers. Of two classes, the later in sorted order is positive. Rows are matched
        by position, so a pandas `X`, `y`, `groups` and `side_info` must have one index. Refused
        are labels that look misspelt or missing, such as "?"; a first or last row that is the sum
        of the others; and several outliers that all hold one value, such as −9999.
    models : list or dict, optional
        Any of "svm", "svm-pso", "mlp", "adaboost" and "svr", and your own as
        ``{name: (estimator, grid)}``. By default "svm", or "svr" in regression.
        Each gets an array of the numeric columns, and then the encoded ones.
        An estimator whose `loss` is one of ours is run with each of `losses`, unless its grid sets
        "loss"; any other has one arm, called "standard". "svm-pso" runs the first repeat only,
        with the standard SVM's C and gamma, and with the F that the default solver chooses.
    losses : list or dict, optional
        Names, and your own as ``{name: loss}``. "standard" is always run. "selected" lets
        the inner folds choose among the listed losses, or among all if no other is listed.
        By default, all that apply and "selected".
    grid : dict, optional
        Replaces parts of `GRIDS`, for every built-in model, ``{"C": [1, 10]}``, or for one,
        ``{"svm": {"C": [1, 10]}}``. Ties go to the first candidate, as in GridSearchCV.
    arms : list of Arm, optional
        Methods with a grid of their own, such as a rival, to run beside `models` or without any.
    outer_cv, inner_cv : int or scikit-learn splitter
        A number gives shuffled folds, stratified if there are classes. `outer_cv` may also be a
        list of pairs of training and test rows. If its folds each train only on earlier rows, as
        those of TimeSeriesSplit do, `inner_cv` must be a splitter too.
    repeats : int
        Each has new splits and seeds. Asking for more leaves the earlier ones as they were.
    groups : array-like of shape (n,), optional
        Rows of one group stay together, in the outer and the inner folds. By default the groups
        are the labels in `side_info`, if it is text or categorical. ``groups=range(n)`` asks for
        plain folds, as ``group_copies=False`` does.
    group_copies : bool
        Rows that are equal in X share a fold, so groups that share such a row are merged. A
        splitter is refused if over 10% of a fold's test rows equal a training row. Exempt is
        a table of low-cardinality columns: no column is continuous (has over 20 values, or
        fractions that differ in all distinct rows), and shuffling each column on its own leaves at
        least half as many copies. Pass False if equal rows are independent observations.
    side_info : array-like with n rows, optional
        Replaces X in F, as in ``CorrelatedSVC.fit``. It is never scaled, and never a feature.
        If it is text or categorical, or integers that are also the `groups`, the built-in models
        use ``similarity="same_group"``.
    scoring : str or callable, optional
        What the inner folds optimise: "accuracy" (the default), "balanced_accuracy", "f1" or
        "auc"; in regression "rmse" (the default), "mae" or "r2". Any other scikit-learn scorer
        works too, but is slower, because each candidate is then fitted alone. With more than two
        classes, "f1" and "auc" are means over the classes, each against the rest.
    class_weight : "balanced" or dict, optional
    task : "auto", "classification" or "regression"
        "auto" takes as classes text, any two values, and up to 20 integers that count from 0
        or 1. It takes fractions as regression, and refuses other integers.
    keep : list, optional
        Columns to use although they would be refused: numbers as they are, the rest as categories.
        The name "y" keeps the target as it is.
    dataset : str
        A name for the table's first column.
    n_jobs : int, optional
        joblib workers, each with one thread. The scores do not depend on it.
    out : str or path, optional
        A directory that keeps each finished fold. The same call resumes there, and more `repeats`
        extend it. One stored fold of each model is searched again, and the directory is refused
        if its data, settings or scores differ.
    random_state : int
        Seeds the splits, and each estimator whose own random_state is None.
    progress : bool
        Show a progress bar once the run has taken two seconds.

    Returns
    -------
    results : DataFrame
        One row for each outer fold of each model and loss: `dataset`, `model`, `loss`, `repeat`,
        `fold`, `n_train`, `n_test`, the scores, and

        - `n_groups`, `n_rarest`: the data's groups, and the rows of its rarest class;
        - `split`: a checksum of the fold's rows and labels;
        - `majority`: the `scoring` of always predicting the most frequent class;
        - `objective`, `seconds`: of the chosen model's refit, in CPU time;
        - `search_seconds`, `n_warnings`: of that fold's search, for all losses together;
        - `params`: the chosen settings, as JSON;
        - `scoring`, `inner_score`: what chose them, and its mean over the inner folds;
        - `mm_accuracy`, `mm_objective` and so on: for "svm-pso", the same fit by MM.
    """
    return run_studies([Study(X, y, **settings)], n_jobs=n_jobs, progress=progress)


def run_studies(
    studies: Sequence[Study], *, n_jobs: int | None = None, progress: bool = True
) -> pd.DataFrame:
    """Run several studies on one pool of workers: repeat 0 of them all, then repeat 1, and so on.

    Parameters
    ----------
    studies : sequence of Study
    n_jobs, progress
        As in :func:`nested_cv`.

    Returns
    -------
    results : DataFrame
        The tables that :func:`nested_cv` would give, one below the other.
    """
    runs = [_StudyRun(study) for study in studies]
    pending = [(run, key) for run in runs for key in run.jobs if key not in run.records]
    pending.sort(key=lambda item: item[1].repeat)
    jobs = [run.jobs[key] for run, key in pending]
    finished_count = sum(len(run.records) for run in runs)
    for result in run_jobs(jobs, n_jobs, progress, finished_count):
        run, key = pending[result.job_index]
        run.add_record(key, result.value, result.warning_counts)
    for model in dict.fromkeys(arm.model for study in studies for arm in study.arms):
        records = [run.records[key] for run in runs for key in run.records if key.model == model]
        reissue_warnings(model, [entry for record in records for entry in record["warnings"]])
    return pd.concat([run.build_table() for run in runs], ignore_index=True)


class _StudyRun:
    """The jobs of one study, and the records of those that have finished."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.jobs = study.build_jobs()
        self.records: dict[RecordKey, dict] = {}  # each is {"rows": [...], "warnings": [...]}
        self.store = None if study.out is None else ResultStore(study.out)
        if self.store:
            self._load_records(self.store)

    def _load_records(self, store: ResultStore) -> None:
        """Resume from the stored folds, after checking that this study would give the same."""
        store.validate_manifest(self.study.manifest)
        stored = {get_record_key(record): record for record in store.read_records()}
        self.records = {key: record for key, record in stored.items() if key in self.jobs}
        for model in self.study.plan.searches:
            key = min((key for key in self.records if key.model == model), default=None)
            if key and not self._is_reproduced(key):
                store.raise_mismatch(
                    f"other scores than {model!r} gives now: a loss, an estimator, a scorer or a "
                    "library has changed (see CHANGELOG.md), or draws random numbers without a seed"
                )

    def _is_reproduced(self, key: RecordKey) -> bool:
        """Whether the whole search of a stored fold still gives its scores and objectives.

        That detects an edit to a loss, a scorer or an estimator, wherever its code is.
        """
        scoring = self.study.plan.scoring
        columns = {*scoring.metrics, scoring.name, "objective", "inner_score"}
        expected = pd.DataFrame(self.records[key]["rows"]).filter(columns).astype(float)
        with isolate_job():
            actual = pd.DataFrame(self.jobs[key]())[expected.columns]
        return (np.isclose(actual, expected, rtol=1e-6, atol=0) | expected.isna()).all(axis=None)

    def add_record(self, key: RecordKey, rows: list[dict], warning_counts: list[dict]) -> None:
        warning_count = sum(entry["count"] for entry in warning_counts)
        rows = [{"dataset": self.study.dataset, **row, "n_warnings": warning_count} for row in rows]
        self.records[key] = {"rows": rows, "warnings": warning_counts}
        if self.store:
            self.store.write_record(self.records[key])

    def build_table(self) -> pd.DataFrame:
        return build_results_table(list(self.records.values()), list(self.study.plan.searches))

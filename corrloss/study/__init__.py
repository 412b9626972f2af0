"""Nested cross-validation of the losses on any table of data, and the statistics to judge it."""

from corrloss.study._benchmark import benchmark
from corrloss.study._nested import nested_cv, run_studies
from corrloss.study._reports.plots import plot_differences
from corrloss.study._reports.statistics import compare_datasets, summarize
from corrloss.study._reports.tables import results_table, to_latex, write_table
from corrloss.study._search.arms import Arm
from corrloss.study._search.search import select_best_candidates
from corrloss.study._storage.manifest import build_manifest
from corrloss.study._storage.reading import read_results
from corrloss.study._study import Study
from corrloss.study._tune import tune
from corrloss.study.grids import GRIDS

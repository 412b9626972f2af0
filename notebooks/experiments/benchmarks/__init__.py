"""The benchmarks, which need an idle machine. Each takes `small`, for a quick, reduced run."""

import os
import platform
import sys
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from experiments.storage import ExperimentResult

# The name of each stored table, and the function that computes it.
BENCHMARKS = {
    "against_libsvm": "svm:compare_with_libsvm",
    "against_swarm": "svm:compare_with_swarm",
    "against_cvxpy": "svm:compare_with_cvxpy",
    "custom_loss": "custom_loss:compare_custom_loss_solvers",
    "against_grid_search": "svm:compare_with_grid_search",
    "profiles": "svm:profile_fits",
    "start_up": "svm:time_start_up",
    "large_fits": "scale:measure_large_fits",
    "stacked_networks": "networks:time_stacked_networks",
    "training_step": "networks:time_training_steps",
    "cheap_similarity": "networks:time_approximate_similarities",
    "interfaces": "interfaces:time_interfaces",
}


def run_benchmark(name: str, small: bool) -> pd.DataFrame:
    return resolve_name(f"experiments.benchmarks.{BENCHMARKS[name]}")(small)


def get_processor_name() -> str:
    if sys.platform != "linux":
        return platform.processor()
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def run_experiment(name: str) -> ExperimentResult:
    table = run_benchmark(name.removeprefix("bench/"), small=False)
    print(f"{name}\n{table.to_string()}\n", flush=True)
    return table, {"processor": get_processor_name(), "cores": os.cpu_count()}

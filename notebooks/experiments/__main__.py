"""Recompute stored results. From notebooks/: python -m experiments NAME ..."""

import argparse
from pkgutil import resolve_name

from experiments import benchmarks, storage

# Each function takes the name of a result, and returns its table and its settings.
# The modules are imported on demand, so that PyTorch does not count towards an SVM's memory.
RUNS = {
    "study": "protocol:run_experiment",
    "regression": "protocol:run_experiment",
    "grouped": "protocol:run_experiment",
    "wide": "wide.run:run_experiment",
    "wide/equal": "wide.run:run_experiment",
    "controlled_mlp": "holdout_studies:run_experiment",
    "controlled_svm": "holdout_studies:run_experiment",
    "flipped_curves": "holdout_studies:run_experiment",
    "flipped_mlp": "holdout_studies:run_experiment",
    "confirmation": "holdout_studies:run_experiment",
    "metric": "metric:run_synthetic_experiment",
    "metric_padded": "metric:run_padded_experiment",
    "muon": "muon:run_experiment",
    "digits": "digits:run_experiment",
    "residuals": "residuals:run_experiment",
    "coverage": "coverage:run_experiment",
    "stress": "stress:run_experiment",
    "dirty": "corruption:run_experiment",
    "side_map": "side_info.run:run_experiment",
    "side_confirmation": "side_info.run:run_experiment",
    "side_real": "side_info.run:run_experiment",
    "side_stronger": "side_info.run:run_experiment",
} | {f"bench/{name}": "benchmarks:run_experiment" for name in benchmarks.BENCHMARKS}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*RUNS, "bench"], metavar="NAME")
    requested_names = parser.parse_args().names
    for name, function_path in RUNS.items():
        if name in requested_names or name.partition("/")[0] in requested_names:
            run_experiment = resolve_name(f"experiments.{function_path}")
            table, settings = run_experiment(name)
            storage.write_result(name, table, settings)

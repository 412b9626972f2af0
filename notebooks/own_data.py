# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Your own data
#
# Does a correlated loss help on *your* problem? This chapter goes from a CSV file to a verdict, a
# plot and a saved table, by the same code that runs [the study](study.ipynb), and then fits a model
# to deploy. The target may be two classes, more classes or a quantity, and the table may have text
# and gaps. The notebook needs only the installed package.
#
# ## Name your table
#
# Set `path`, `target` and `folder`, and run all the cells.

# %% tags=["parameters"]
path = None  # a CSV file with a header, such as "patients.csv"; None runs an example
target = "disease"  # the column to predict
folder = "my_results"  # where to save the tables and the plot

drop = []  # columns to leave out, such as ["name", "date"]
group = None  # a column, such as "patient", whose rows must stay in one fold
reading = {}  # for pandas.read_csv, such as {"decimal": ",", "encoding": "cp1252"}
options = {}  # for nested_cv, such as {"task": "regression", "n_jobs": -1}

# %% [markdown]
# The example is the [Heart data](../book/data.md), made to look like a table as it comes: three coded
# columns are turned into text, and some cells are blanked at random.

# %% tags=["hide-input"]
import numpy as np

from corrloss.datasets import load

heart = load("heart", as_frame=True)
words = {
    "sex": {0: "female", 1: "male"},
    "chest_pain": {1: "typical", 2: "atypical", 3: "non-anginal", 4: "none"},
    "thal": {3: "normal", 6: "fixed", 7: "reversible"},
}
patients = heart.data.assign(**{name: heart.data[name].map(words[name]) for name in words})
patients = patients.mask(np.random.default_rng(0).random(patients.shape) < 0.05)
patients["disease"] = heart.target.map({0: "absent", 1: "present"})

# %% [markdown]
# Leave your table as it is. Filling the gaps or scaling the columns beforehand would let the test
# rows leak into training. Only the rows without a target are left out. pandas guesses the
# separator, and spaces around names and text are removed. For decimal commas, another encoding or
# lines above the header, put the option of `read_csv` in `reading`. For a row of units below the
# header, that is `{"skiprows": [1]}`.

# %%
import csv
from pathlib import Path

import pandas as pd

# pandas would also take "None" for a gap.
gaps = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
defaults = {"sep": None, "engine": "python", "encoding": "utf-8-sig", "skipinitialspace": True}
defaults |= {"na_values": gaps, "keep_default_na": False}
remedy = 'Set `reading`, as in {"encoding": "cp1252"}, {"sep": ";"} or {"skiprows": 2}.'
if path and Path(path).is_file() and not Path(path).read_bytes().strip():
    raise ValueError(f"{path} is empty. Set `path` to a CSV file with a header and rows.")
try:
    table = pd.read_csv(path, **defaults | reading) if path else patients
except (ValueError, csv.Error) as error:
    raise ValueError(f"{path} cannot be read: {error}. {remedy}") from error
if table.empty:
    raise ValueError(f"{path} has no rows below its header. Check `path`.")
table = table.rename(columns=str.strip).map(lambda x: x.strip() if isinstance(x, str) else x)
name = Path(path).stem if path else "example"

drop = [drop] if isinstance(drop, str) else drop
if unknown := {target, group or target, *drop} - {*table}:
    raise ValueError(
        f"The table has no column {unknown}. Its columns are {[*table]}. "
        f"Correct the name, if those are right. Otherwise: {remedy}"
    )

rows = table.dropna(subset=target)
X = rows.drop(columns=[target, group or target, *drop])
y = rows[target]
settings = {"groups": rows[group] if group else None, "progress": bool(path), **options}

print(f"{len(rows)} of {len(table)} rows have a target.")
print(f"It has {y.nunique()} distinct values.")
print(f"{X.shape[1]} columns predict it, with {X.isna().sum().sum()} gaps.")

# %% [markdown]
# ## Run the comparison
#
# `nested_cv` splits the rows into five outer folds. For each one it takes the other four, tunes an
# SVM with every loss by three-fold cross-validation among them, refits the winners, and scores
# them on the fold that it held out. Inside every training fold it gives missing numbers the
# median, makes a column for each category (a missing text is one more) and for a column's
# outliers, if it has any, standardises the columns, and builds $F$. With more than two classes the SVM fits each
# pair, and lets them vote. For a quantity the model is the SVR, with the losses that need no classes.
#
# Each class needs at least five rows. A few hundred rows take under a minute, and the time grows
# with the square of the rows. If the cell stops with a
# message, it has found [a column that would mislead](#columns-that-are-refused), or cannot tell
# whether whole numbers are classes. Put the column in `drop`, or what the message asks for in
# `options` (or in `reading`, if it is an option of `read_csv`), and run all again.

# %% tags=["nbval-ignore-output"]
from corrloss.study import nested_cv, summarize

results = nested_cv(X, y, dataset=name, **settings)
summary = summarize(results)
compared = summary.dropna(subset="difference").set_index("loss")
pd.set_option("display.precision", 3)
compared[["mean", "difference", "low", "high", "p_holm", "p_equivalent"]]

# %% [markdown]
# <a id="tab-own-data-summary"></a>**Table 2.1** Each loss against the standard one. `mean` is its score
# over the outer folds: by default the accuracy, or for a quantity the root mean squared error
# (`rmse`), where lower is better. `difference` is that minus the standard loss's score, with a 95%
# interval from `low` to `high`. `p_holm` is its p-value, adjusted for the number of losses.
# `p_equivalent` is the probability that the true difference is too small to matter.

# %% mystnb={"image": {"alt": "A forest plot. Each loss has a dot at its difference from the standard loss, and a line for the interval. A grey band surrounds zero."}}
import matplotlib.pyplot as plt

from corrloss.study import plot_differences

figure, ax = plt.subplots(figsize=(4.8, 2.8), dpi=110, layout="constrained")
plot_differences(results, ax)
ax.locator_params(axis="x", nbins=4)
ax.xaxis.label.set_fontsize(8)
plt.show()

# %% [markdown]
# <a id="fig-own-data-forest"></a>**Figure 2.1** The differences of [Table 2.1](#tab-own-data-summary), with their
# intervals. An interval that crosses the vertical line allows both a gain and a loss. The grey band
# holds the differences that are too small to matter.

# %% [markdown]
# ## The verdict
#
# The row to act on is `selected`. There the inner folds chose the loss too, with `standard` among
# the choices, so it measures what you gain by trying them all. Picking the best of the other rows by
# eye is tuning on the test folds, and [promises too much](generalisation.ipynb).

# %% tags=["hide-input"]
from textwrap import fill

advice = {
    "better": "A correlated loss helps on this table.",
    "worse": "A correlated loss does harm on this table. Keep the standard one.",
    "equivalent": "The loss does not matter on this table. Keep the standard one.",
    "no difference found": "This table cannot tell whether a correlated loss helps. "
    "It gives no reason to leave the standard one.",
}
standard = summary.query("loss == 'standard'").iloc[0]
lines = [f"The standard loss's {standard['score']} is {standard['mean']:.4g}."]
if "majority" in standard["verdict"]:
    lines += ["Always naming the commonest class does as well, so a tie with it says little."]
for verdict, alike in compared.groupby("verdict"):
    lines += [f"{verdict.capitalize()}: {', '.join(alike.index)}."]
for verdict in compared.query("loss == 'selected'")["verdict"]:
    lines += [f"Verdict: {advice[verdict]}"]
print("\n\n".join(fill(line, 40) for line in lines))

# %% [markdown]
# All losses see the same folds, so each difference is a mean of paired differences. Its interval and
# p-value are [corrected for overlapping training sets, and for few rows or groups](verdicts.ipynb).
# "Too small to matter" means within ±1 point, or ±1% of the standard loss's error in regression;
# `summarize(results, rope=…)` changes it.
#
# | Verdict | When | What you may say |
# |---|---|---|
# | `equivalent` | `p_equivalent` is at least 0.95 | Any difference is too small to matter. |
# | `better`, `worse` | otherwise, if `p_holm` is below 0.05 | The loss makes a difference here. |
# | `no difference found` | neither | These data cannot tell. |
#
# `no difference found` is not a finding of equality: the interval shows how large a gain could
# still be hiding. `"repeats": 10` in `options` draws new splits ten times and narrows the intervals,
# but only so far, since every repeat reuses the same rows. Past that, only more rows help.
#
# Before you believe a gain, look at what the inner folds chose for the standard loss. If a setting
# keeps to an edge of its grid, widen the grid. That matters most for $C$. Several losses grow with
# the neighbour mass, which acts as a larger $C$, and so they can beat a standard SVM whose grid
# merely stops too soon, as [Regression](regression.ipynb) shows. In `gamma`, `d` is the number of
# columns after encoding.

# %%
import json

from corrloss.study import GRIDS

chosen = results.query(f"model == '{standard.model}' and loss == 'standard'")["params"]
for key, values in pd.DataFrame([*chosen.map(json.loads)], dtype=object).items():
    print(f"{key} in each fold:", *values)
    print("  default grid:", *GRIDS[standard.model][key])

# %% [markdown]
# ## Save the results
#
# `results` has one row for each fold of each loss, with other scores, times and the chosen
# settings. `write_table` saves any of these tables as CSV, or as LaTeX for the package `booktabs`.
# The files are named after yours. A second run replaces these four, and touches nothing else in that directory.

# %%
from corrloss.study import write_table

out = Path(folder).expanduser()
write_table(results, out / f"{name}-folds.csv")
write_table(summary, out / f"{name}-summary.csv")
write_table(compared[["mean", "difference", "low", "high", "verdict"]], out / f"{name}-summary.tex")
figure.savefig(out / f"{name}-differences.png", dpi=200)
print(f"Saved in {folder}.")

# %% [markdown]
# `read_results` opens the table of folds again, for `summarize` and `plot_differences`.
#
# ## A model to deploy
#
# `nested_cv` says how well a method does, and keeps no model. `tune` runs the same inner search on
# all the rows, and fits the winner. Deploy a method that was scored: here that of the row
# `selected`, which chooses among the same losses, or the standard loss if your `losses` has no such row.

# %% tags=["nbval-ignore-output"]
from corrloss.study import tune

study_only = {"losses", "models", "arms", "outer_cv", "repeats", "out"}
search = {key: settings[key] for key in settings.keys() - study_only}
scored = options.get("losses", "selected") if "selected" in compared.index else "standard"
model = tune(X, y, model=standard.model, loss=scored, **search)
model.best_params_

# %% [markdown]
# The result is a scikit-learn pipeline with the preprocessing in it. So it takes rows as they come,
# with their text and gaps, and answers in your labels or units. It can be pickled. Report the score
# that `nested_cv` gave, and not `model.best_score_`, which is the best of many tries.

# %%
import pickle

restored = pickle.loads(pickle.dumps(model))
restored.predict(X.head(2))

# %% [markdown]
# ## When your data differ
#
# | If | Put in `options` |
# |---|---|
# | One class is rare | `"scoring": "balanced_accuracy"` (or `"f1"`, `"auc"`) and `"class_weight": "balanced"`. Of two classes, the later in sorted order is positive. |
# | The target is a quantity in whole numbers | `"task": "regression"`. Up to 20 whole numbers that count from 0 or 1 are otherwise taken as classes. The scores are `"rmse"`, `"mae"` and `"r2"`. |
# | Several rows come from one patient, site or day | Nothing, but name that column in `group`. Its rows then stay together in the outer and the inner folds. |
# | Some rows are copies of others | Nothing. Rows with equal features stay in one fold, unless the table has only discrete columns, in which rows repeat by nature. If yours are independent observations, `"group_copies": False`. |
# | Rows are in order of time | scikit-learn's `TimeSeriesSplit` as both `"outer_cv"` and `"inner_cv"`. The intervals assume random splits, so read them with care. |
# | You want the network, not the SVM | `"models": ["mlp"]`, for classes only. It needs the extra `nn`. |
# | The run is slow | `"n_jobs": -1`, fewer losses, as in `"losses": ["coupled", "selected"]`, or a smaller grid, as in `"grid": {"similarity": ["gaussian"]}`. |
#
# In your own code, `X` may be a pandas, polars or Arrow table, or an array. With several data sets,
# join their results with `pandas.concat`; `compare_datasets` then gives Friedman's and Wilcoxon's
# tests across them.
#
# The rest of this chapter has small examples of its own, and does not use your table.
#
# ## Columns that are refused
#
# Some columns would give a wrong answer with no sign of it. A saved row number, for one, predicts
# the class in any file that is sorted by class. `nested_cv` and `tune` refuse such columns before
# they fit anything, and name them all.

# %%
numbers = range(len(patients))
untidy = patients.assign(row=numbers, weight=[f"{60 + i % 40} kg" for i in numbers])
try:
    nested_cv(untidy.drop(columns="disease"), untidy["disease"])
except ValueError as error:
    print(error)

# %% [markdown]
# They also refuse dates, free text, a value that is spelt in several ways, such as "Yes" and
# "yes", and a sorted column where the target is sorted too. If a column is right as it is, put
# `"keep": ["row"]` in `options`. A kept column of text becomes categories. Empty columns are left
# out, and spaces around a text are ignored.
#
# In the target they refuse labels that look misspelt or missing, a first or last row that is the
# sum of the others, and several outliers that all hold one value, such as −9999. Drop those rows,
# or use the target as it is with `"keep": ["y"]`.
#
# ## Similarity from side information
#
# So far $F$ came from the features. You may know better which rows have related errors: those of
# one patient, one batch or one day. Pass that as `side_info`. It takes the place of `X` in building
# $F$, is never a feature, and is not needed to predict. `similarity="same_group"` couples the rows
# that have the same label in it. Numbers, such as times or places, work with the other similarities.
#
# **The effect in this example is planted.** We simulate 30 batches of 10 rows, and shift all the
# targets of a batch by one random amount. That is [the kind of noise that the loss `smooth` suits](why.ipynb#coupling-is-a-change-of-kernel).
# Since we know the true function, we can measure how far each fit is from it.

# %%
from corrloss import CorrelatedSVR

rng = np.random.default_rng(0)
inputs, batch = rng.uniform(-2, 2, (300, 4)), np.arange(300) // 10
truth = np.sin(2 * inputs[:, 0]) + inputs[:, 1] * inputs[:, 2] / 2
measured = truth + rng.normal(size=30)[batch] + 0.1 * rng.normal(size=300)

for loss in ["standard", "smooth"]:
    svr = CorrelatedSVR(loss=loss, similarity="same_group", neighbor_mass=8)
    svr.fit(inputs, measured, side_info=batch)
    distance = np.sqrt(np.mean((svr.predict(inputs) - truth) ** 2))
    print(f"{loss}: {distance:.2f} from the true function")

# %% [markdown]
# Neither fit was tuned, so a study should decide. It takes `side_info` too. With `groups` each batch
# stays in one fold, so that the scores are for new batches. Since the same integers are both, the
# study takes them as labels, and uses `"same_group"`. Text or categories in `side_info` are always
# labels, and are then the default `groups`.

# %%
grid = {"neighbor_mass": [8], "gamma": ["1/d"]}
batches = nested_cv(
    inputs, measured, losses=["smooth"], side_info=batch, groups=batch, grid=grid, progress=False
)
for row in summarize(batches).itertuples():
    print(f"{row.loss}: rmse {row.mean:.2f}, {row.verdict}")

# %% [markdown]
# The study scores against the measured targets, and no model can predict a new batch's shift. That
# shift adds to every model's error, so even a real gain can need many batches to show.
# [The chapter on side information](side_info.ipynb) measures the gain, against rivals that know the batches too.
#
# ## Long runs
#
# With `out=`, each fold is saved as it finishes. After a crash the same call carries on where it
# stopped, and a call with more `repeats` computes only the new ones. The directory records the
# settings, a checksum of the data and the libraries' versions. It refuses other data or settings, and
# warns of other versions. Before it carries on, it repeats the whole search of one stored fold, and refuses if the
# scores differ. That is how it notices an edit to your loss, scorer or estimator, wherever the code is.
# It would miss only an edit that changes none of that fold's results.

# %%
from tempfile import TemporaryDirectory

from corrloss.study import read_results

small = {"losses": ["density"], "grid": {"C": [1], "gamma": ["1/d"], "neighbor_mass": [4]}}
with TemporaryDirectory() as folds:  # you would name a directory that lasts
    for repeats in (1, 2):
        nested_cv(inputs, measured, repeats=repeats, out=folds, progress=False, **small)
        print(len(read_results(folds)), "rows stored")

# %% [markdown]
# The folds go out through joblib, so a study also runs on a Dask cluster, and gives the same scores.
# Install `dask[distributed]`, and give `address` your scheduler's. Its workers need this package,
# but only your own machine needs to see the directory.
#
# ```python
# import joblib
# from dask.distributed import Client
#
# from corrloss.study import nested_cv
#
# with Client(address), joblib.parallel_config(backend="dask"):
#     results = nested_cv(X, y, out="folds", **settings)
# ```

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The study
#
# Does a correlated loss classify better than the standard one? [Portera (2026)](../book/references.bib#portera2026) asks this on
# seven small data sets, by nested cross-validation. This chapter sets out our version of that
# experiment and runs one of its ten repeats from start to finish: seven sets, four models and all
# six losses. It then checks the outcome against the stored folds, from which
# [the results](results.ipynb) draw their conclusions.
#
# One repeat takes a few minutes on two cores. Set `REPEATS` to 10 to compute and check them all.
# Nothing here overwrites the stored results.

# %%
REPEATS = 1

# %% tags=["hide-input"]
import time

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS, check, glue, show_table, text_says
from experiments import report, storage
from experiments.protocol import STUDY_DATASETS

from corrloss.datasets import load
from corrloss.study import GRIDS, benchmark, summarize

# %% [markdown]
# ## The data
#
# These are the seven UCI sets that the paper names; [the page on data](../book/data.md) credits
# them. Some names have several versions, and we cannot be sure of the paper's. Our Heart is the
# Statlog one, our German the numeric one, and our Breast the complete rows of the original
# Wisconsin set, with its duplicates left in.


# %% tags=["hide-input"]
def facts(name):
    X, y = load(name, return_X_y=True)
    return {
        "rows": len(X),
        "features": X.shape[1],
        "repeated rows": len(X) - len(np.unique(X, axis=0)),
        "larger class, %": 100 * np.bincount(y).max() / len(y),
        "one test row, in points": 100 / (len(y) / 5),
    }


show_table(
    report.apply_display_names(
        pd.DataFrame([facts(name) for name in STUDY_DATASETS], STUDY_DATASETS)
    ),
    ".1f",
)

# %% [markdown]
# <a id="tab-study-data"></a>**Table 14.1** The seven sets. A repeated row has the same features as an earlier one.
# A *point* is one percentage point of accuracy, and the last column is what a single row of a test fold is worth.

# %% [markdown]
# The last column of [Table 14.1](#tab-study-data) sets the scale of all that follows: a difference of one point amounts
# to two rows a fold at most, and on the smaller sets to less than one.
#
# ## The protocol
#
# 1. Split a set into 5 stratified outer folds, and hold one out.
# 2. Split the rest into 3 stratified inner folds. Score every candidate setting by its mean
#    accuracy on them.
# 3. For each loss, refit its best candidate on all four training folds, and score it once on the
#    fold that was held out.
# 4. Do so for each outer fold, and repeat the whole ten times.
#
# The test fold takes no part in any choice, for the reason given in
# [Generalisation](generalisation.ipynb). The scaling of the features, $F$ and $\gamma_F$ are all
# computed from the rows being trained on, in the inner folds too. All models and losses share the
# splits, so comparisons are paired.
#
# The 5 × 3 folds are the paper's. It repeats them ten times for the networks; we repeat them for
# the SVM and AdaBoost too, and each of our repeats draws new splits as well as new initial weights.
# We do not know the paper's grids, and [the six losses](losses.ipynb) are our reconstruction.
#
# ### Four models
#
# | Model | What it is | Losses | Repeats |
# |---|---|---|---|
# | SVM | An RBF SVM, solved by [majorising and minimising](fast_solver.ipynb) (MM) | all | 10 |
# | SVM by swarm | The same SVM, solved by the paper's method, [a particle swarm](swarm.ipynb) | all | 1 |
# | Network | [A network](pytorch.ipynb) of 1 to 4 hidden layers of 32 units | all | 10 |
# | AdaBoost | scikit-learn's AdaBoost [(Freund and Schapire, 1997)](../book/references.bib#freund1997) on decision stumps | its own | 10 |
#
# An *arm* is one model with one loss, tuned and scored by the steps above. "All" is eight arms:
# the standard loss, the six correlated ones, and *selected*, for which the
# inner folds choose the loss too, the standard one included. That last arm is what a user would
# get by treating the loss as one more setting to tune.
#
# A swarm is too slow to run for every candidate. So the SVM by swarm takes $C$ and $\gamma$ from the
# standard SVM's inner search, lets MM choose $F$ on the inner folds at those values, and runs the
# swarm for the final fit alone. Its standard arm is the standard SVM. The same final fit is also
# made by MM, so that the two solvers can be compared on equal problems.
#
# The network has batch normalisation, ReLU and a dropout of 0.3 in each hidden layer, and is
# trained by Adam with a learning rate of 0.01, batches of 64 and no weight decay. Within a fold,
# networks of one shape share their initial weights, batches and dropout masks.
#
# Two of the package's defaults are switched off, so that this is the paper's experiment. The network is not calibrated
# after training, which tests the losses as they are. And equal rows may fall into different folds.
#
# ### The grids

# %% tags=["hide-input"]
grids = {
    (model, setting): ", ".join(str(len(v) if isinstance(v, tuple) else v) for v in values)
    for model in ["svm", "mlp", "adaboost"]
    for setting, values in GRIDS[model].items()
}
show_table(report.apply_display_names(pd.Series(grids).str.replace("_", " ").to_frame("values")))

# %% [markdown]
# <a id="tab-study-grids"></a>**Table 14.2** The values among which the inner folds choose. Here $d$ is the number of features.
# The similarity and the neighbour mass set $F$, and so do not apply to the standard loss. In a tie the earlier value wins.

# %% tags=["remove-cell"]
for model in ["svm", "mlp"]:
    sizes = {setting: len(values) for setting, values in GRIDS[model].items()}
    each = np.prod([*sizes.values()])
    plain = each // (sizes["similarity"] * sizes["neighbor_mass"])
    glue(f"study-{model}-standard", plain)
    glue(f"study-{model}-each", each)
    glue(f"study-{model}-selected", plain + 6 * each, ",")

# %% [markdown]
# The [neighbour mass](similarity.ipynb) fixes $\gamma_F$; for a
# network it is counted within a batch. The number of epochs is chosen from checkpoints of one run,
# so every network, the baseline included, has early stopping.
#
# Four things about these choices bear on the result.
#
# - **The grids were widened after a trial run**, from its inner picks, although we had also seen
#   its outer scores for the network and AdaBoost.
#   Picks sat on the edges, so the epochs went from 3–40 to 1–80, AdaBoost up to 400 stumps, $\gamma$
#   down to $1/(16d)$ and $C$ down to 0.01. The SVM got the inverse quadratic similarity because
#   Gaussian and Laplacian $F$ miss Breast's sparse class. The masses stop at 8 to save time.
#   [The results](results.ipynb) show the picks that remain on an edge. One fold's inner rows are
#   another's test rows, so the widening may flatter every arm a little.
# - **The network's learning rate and dropout were chosen with the standard loss alone**, on parts
#   of these same sets. Any bias from that favours the baseline.
# - **A correlated loss has more candidates than the standard one**, since it tunes $F$ too:
#   <span title="study-svm-each">180</span> against <span title="study-svm-standard">20</span> for the SVM, and
#   <span title="study-mlp-each">168</span> against <span title="study-mlp-standard">28</span> for the network. The selected arm
#   has <span title="study-svm-selected">1,100</span> and <span title="study-mlp-selected">1,036</span>. Nesting keeps that from
#   inflating their scores. But more candidates also fill the gaps of a coarse grid, since a mass
#   can act as a larger $C$, and they give the inner folds more ways to choose badly.
# - **Times are CPU seconds on one thread**, with a worker on each of two cores. The search shares its work among losses, so a loss's time is that of refitting its
#   chosen model alone.
#
# ## One repeat, computed here
#
# `benchmark` plans a `nested_cv` for each set, and hands all the folds to two
# workers. It takes the four models by the names that the stored tables use. To do the same on other data, see [Your own data](own_data.ipynb), and for other losses [Your own loss](own_loss.ipynb).

# %% tags=["nbval-ignore-output"]
start = time.perf_counter()
models = ["svm", "svm-pso", "mlp", "adaboost"]
results = benchmark(models=models, repeats=REPEATS, n_jobs=2, progress=False)
minutes = (time.perf_counter() - start) / 60 / REPEATS
print(f"A repeat took {minutes:.1f} minutes.")

# %% tags=["hide-input", "nbval-ignore-output"]
summary = summarize(results)
means = 100 * report.pivot_by_dataset(summary, "mean")
show_table(report.apply_display_names(means), ".1f")

# %% [markdown]
# <a id="tab-study-repeat"></a>**Table 14.3** Mean accuracy over the outer folds of the run above, in per cent.

# %% mystnb={"image": {"alt": "Seven panels, one for each data set, each with a cluster of coloured dots for the SVM, the swarm and the network and one dot for AdaBoost. Most clusters are much shorter than the grey bar behind them."}} tags=["hide-input"]
standard = results.query("loss == 'standard'").groupby(["dataset", "model"])["accuracy"]
lowest, highest = 100 * standard.min(), 100 * standard.max()
fig, axes = plt.subplots(2, 4, figsize=(7.5, 4.8))
for ax, dataset in zip(axes.flat, STUDY_DATASETS, strict=False):
    for x, model in enumerate(models):
        ax.fill_between(
            [x - 0.42, x + 0.42], lowest[dataset, model], highest[dataset, model], color="0.9"
        )
        dots = means.loc[model, dataset]
        offsets = 0.09 * (np.arange(len(dots)) - (len(dots) - 1) / 2)
        ax.scatter(x + offsets, dots, 10, [COLORS[loss] for loss in dots.index])
    ax.set_xticks(
        range(len(models)), ["SVM", "swarm", "network", "AdaBoost"], rotation=35, ha="right"
    )
    ax.set_title(report.DISPLAY_NAMES[dataset])
for loss, colour in COLORS.items():
    axes[1, 3].scatter([], [], 16, colour, label=LABELS.get(loss, loss))
axes[1, 3].legend(loc="center", fontsize=8, handletextpad=0).set_in_layout(False)
axes[1, 3].axis("off")
fig.supylabel("accuracy, %", fontsize=9)
plt.show()

# %% [markdown]
# <a id="fig-study-repeat"></a>**Figure 14.1** Accuracy in the run above. Each dot is the mean for one
# loss, and the grey bar runs from the worst to the best outer fold of the standard loss. The losses
# differ by far less than the folds do.

# %% tags=["remove-cell", "nbval-ignore-output"]
by_model = means.drop("adaboost").groupby("model")
among_losses = (by_model.max() - by_model.min()).stack().median()
among_folds = (highest - lowest).drop("adaboost", level="model").median()
text_says("the losses differ by far less than the folds do", among_folds > 2 * among_losses)
glue("study-minutes", minutes, ".1f")
glue("study-among-losses", among_losses, ".1f")
glue("study-among-folds", among_folds, ".1f")

# %% [markdown]
# For a typical set and model, the best and the worst loss are <span title="study-among-losses">1.5</span>
# points apart, and the best and the worst fold <span title="study-among-folds">5.6</span> points. Some loss
# will top each column whether or not it is better, so [Table 14.3](#tab-study-repeat) alone decides nothing. That takes
# paired differences, with intervals, from all ten repeats.
#
# ## The audit
#
# The run above has the same splits and seeds as the stored study, so it should give the stored
# numbers. On the same processor and libraries it does. Elsewhere sums round differently, and that
# can matter in two ways. A near-tie in the inner search can flip, so that another candidate is
# refitted. And a network or a swarm amplifies a rounding error, step by step, into a slightly
# different model.

# %% tags=["hide-input", "nbval-ignore-output"]
stored = storage.read_result("study")
agreement = report.compute_agreement(results, stored)
heads = {
    "same score": "same accuracy",
    "shift": "change in accuracy",
    "inner gap": "change in inner score",
}
show_table(
    report.apply_display_names(agreement.groupby("model", sort=False).mean().rename(columns=heads)),
    ".1f",
)

# %% [markdown]
# <a id="tab-study-audit"></a>**Table 14.4** The run above against the stored one, in per cent. The first three columns are the shares of folds
# with the same chosen settings, the same accuracy, and the same objective (to 1%; only the SVMs record one, so the others show 100).
# The last two are the mean relative change in the test accuracy, and the mean size of that in the inner folds' accuracy.

# %% [markdown]
# To allow for other processors, we hold MM and AdaBoost to tight bounds, for each loss apart, and the networks and the
# swarm to looser ones. Accuracy alone would be a weak check, because the losses score so much
# alike. The objective and the chosen settings are what tell one loss from another.


# %% tags=["nbval-ignore-output"]
def bounds(agreement):
    """What is bounded, its values in per cent, and its bound."""
    steady = agreement.loc[["svm", "adaboost"]]
    swarm, network = agreement.loc["svm-pso"], agreement.loc["mlp"]
    same = ["same settings", "same score", "same objective"]
    return [
        ("MM and AdaBoost give the stored folds", steady[same], ">=", 80),
        ("their inner scores hardly move", steady["inner gap"], "<", 0.1),
        ("the swarm has the stored settings", swarm["same settings"], ">=", 75),
        ("it has the stored accuracies", swarm["same score"].mean(), ">=", 50),
        ("the network gives the stored folds", network[same[:2]].mean(), ">=", 50),
        ("its inner scores hardly move", network["inner gap"], "<", 0.6),
        ("no arm's accuracy moves far", agreement["shift"].abs(), "<", 1.5),
    ]


check("every stored fold was run", len(results), "==", (stored["repeat"] < REPEATS).sum())
for bound in bounds(agreement):
    check(*bound)

# %% [markdown]
# Bounds are of use only if a fault would break them. So we plant two, in each model that they can affect: the
# losses give one another's results, as they would after a slip in the table of losses; and the
# results come from other splits and seeds.


# %%
def broken(model, fault):
    """How many bounds the stored first repeat breaks, with a fault in one model."""
    sound = stored.query("repeat == 0 and model != @model")
    faulty = pd.concat([sound, fault(stored.query("model == @model"))])
    holds = {">=": np.greater_equal, "<": np.less}
    return sum(
        not np.all(holds[relation](values, limit))
        for _, values, relation, limit in bounds(report.compute_agreement(faulty, stored))
    )


def other_losses(rows):
    shifted = dict(zip(LABELS, np.roll([*LABELS], 1), strict=True))
    return rows.query("repeat == 0").replace({"loss": shifted})


def other_splits(rows):
    return rows.query("repeat == 1").assign(repeat=0)


swapped = [broken(model, other_losses) for model in ["svm", "svm-pso", "mlp"]]
check("swapped losses break a bound", swapped, ">=", 1)
resplit = [broken(model, other_splits) for model in ["svm", "mlp", "adaboost"]]
check("other splits break a bound", resplit, ">=", 1)

# %% [markdown]
# ## What is stored
#
# `make study` runs all ten repeats. It keeps each fold as it finishes, so a run that is stopped
# resumes where it was. It writes [study.csv](results/study.csv), with the scores, chosen
# settings and times of every outer fold, and [study.json](results/study.json), with the
# grids, seeds, checksums of the data and versions of the libraries.
# [Speed and scale](speed.ipynb) says how long it takes.

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Speed and scale
#
# A correlated loss looks at pairs of training rows, so it must cost more than the standard one, and
# [Portera (2026)](../book/references.bib#portera2026) reports that it trains much more slowly. This chapter measures how much
# more. The paper trains the SVM with a *particle swarm*, a random search. Our default solver is *majorise and minimise* (MM),
# which solves a short series of ordinary, reweighted SVMs. We time it beside the swarm, beside the exact solver cvxpy, and
# beside two libraries that can fit only the standard loss: libsvm, which is inside scikit-learn's `SVC` and `SVR`, and Intel's
# scikit-learn-intelex. Then we time the study and the networks. Every target was set before the code that aims at it.
#
# **Method.** Ours and its peer take turns in one process, on one thread each, on an otherwise idle machine. A time is the
# median CPU time of whole calls, such as `fit` with its input checks and the choice of $\gamma_F$, after one warm-up. Features are
# standardised and settings are the defaults. We profiled the solver on half of the cases. The other half were *held out*, and
# only timed. `make bench` computes the tables, which this page reads. Each has a manifest with its processor and libraries, and those of
# [Table 13.2](#tab-speed-cost) are printed below. Nothing was run on a GPU.

# %% tags=["hide-input"]
import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS, check, glue, show_table, text_says
from experiments import benchmarks, corruption, storage
from experiments.report import MODEL_LABELS, apply_display_names
from scipy.stats import gmean

stored = {name: storage.read_result(f"bench/{name}") for name in benchmarks.BENCHMARKS}
for table in stored.values():
    if "peer_seconds" in table:
        table["slower"] = table.ours_seconds / table.peer_seconds
        table["faster"] = 1 / table.slower

manifest = json.loads((storage.RESULTS_DIRECTORY / "bench" / "against_libsvm.json").read_text())
print("{processor}, {cores} cores".format(**manifest["protocol"]))
versions = [f"{name} {version}" for name, version in manifest["versions"].items()]
print(", ".join(versions[:4]), ", ".join(versions[4:]), sep="\n")

# %% [markdown]
# ## The targets

# %% tags=["hide-input"]
swarm, conic = stored["against_swarm"], stored["against_cvxpy"]
search, stack = stored["against_grid_search"], stored["stacked_networks"]
step, cheap, start_up = stored["training_step"], stored["cheap_similarity"], stored["start_up"]
cases = stored["against_libsvm"].drop_duplicates("case").set_index("case")
fit, predict = (
    stored["against_libsvm"].pivot(index="case", columns="model", values=call).loc[cases.index]
    for call in ("fit", "predict")
)
cost = fit[[*LABELS][1:]].div(fit["libsvm"], axis=0)  # of each correlated loss
lead = pd.DataFrame(
    {
        call: times.filter(["libsvm", "intelex"]).min(axis=1) / times["standard"]
        for call, times in [("fit", fit), ("predict", predict)]
    }
)
narrow, wide = cases["features"] <= 50, cases["features"] >= 100
large = stored["large_fits"].query("threads == 1").set_index(["case", "size", "model"]).sort_index()
large_cost = large.seconds.unstack("model").drop(columns="SVC")
large_cost = large_cost.div(large.seconds.xs("SVC", level="model"), axis=0)
noisy_cost, noisy_memory = large_cost.loc["very noisy"], large.GB["very noisy"].unstack("model")
threaded = stored["large_fits"].query("threads == 2").set_index(["case", "size", "model"])
thread_gain = (large.seconds / threaded.seconds).dropna()

study = storage.read_result("study")
searches = study.drop_duplicates(["dataset", "model", "repeat", "fold"])
refits = study.query("loss != 'selected'")
minutes = searches.groupby("model").search_seconds.sum() + refits.groupby("model").seconds.sum()
minutes /= 60


def values(table):
    return np.ravel(table)[np.isfinite(np.ravel(table))]


targets = [
    (
        "Correlated fit ÷ libsvm, profiled",
        "≤",
        1.5,
        gmean(values(cost[~cases.held_out])),
    ),
    ("The same, held out", "≤", 1.5, gmean(values(cost[cases.held_out]))),
    ("The same, each case and loss", "≤", 4, cost),
    (
        "20,000 and 40,000 very noisy rows: L₁ ÷ libsvm",
        "≤",
        1.5,
        noisy_cost.coupled.loc[20_000:40_000],
    ),
    ("The same, L₅", "≤", 3, noisy_cost.smooth.loc[20_000:40_000]),
    ("100,000 such rows: L₁ and L₅ ÷ libsvm", "≤", 4, noisy_cost.loc[100_000].drop("standard")),
    ("20,000 and more: standard ÷ libsvm", "≤", 0.35, noisy_cost.standard.loc[20_000:]),
    ("Peak memory there, GB", "≤", 1.5, noisy_memory.loc[20_000:].drop(columns="SVC")),
    ("20,000 rows: one thread ÷ two", "≥", 1.6, thread_gain),
    (
        "Faster library ÷ standard fit, d ≤ 50",
        "≥",
        2,
        lead["fit"][narrow],
    ),
    ("The same, predicting", "≥", 2, lead["predict"][narrow]),
    ("Faster library ÷ standard fit, d ≥ 100", "≥", 1, lead["fit"][wide]),
    ("The same, predicting", "≥", 1, lead["predict"][wide]),
    ("Swarm ÷ MM", "≥", 40, gmean(swarm.faster)),
    ("cvxpy ÷ MM", "≥", 200, conic.faster),
    ("GridSearchCV ÷ nested_cv", "≥", 10, search.faster),
    (
        "Plain loop ÷ stacked networks",
        "≥",
        30,
        stack[stack.peer.str.contains("plain")].faster,
    ),
    ("vmap ÷ stacked networks", "≥", 2, stack[stack.peer.str.contains("vmap")].faster),
    ("Large network's step ÷ BCE's", "≤", 1.25, step[step.network == "large"].slower),
    ("Small network's step ÷ BCE's", "≤", 1.25, step[step.network == "small"].slower),
    ("4,096 rows, cheap F ÷ BCE's", "≤", 1.5, cheap[cheap.F != "dense"].slower),
    (
        "Start-up, seconds more than SVC",
        "≤",
        1,
        start_up.ours_seconds - start_up.peer_seconds,
    ),
    ("The study, minutes on two cores", "≤", 15, minutes.sum() / 2),
]


def span(measured):
    ends = values(measured).min(), values(measured).max()
    return " to ".join(
        dict.fromkeys(
            f"{end:,.0f}" if end >= 10 else f"{end:.2g}" if end < 1 else f"{end:.1f}"
            for end in ends
        )
    )


def judged(work, side, target, measured):
    met = values(measured) >= target if side == "≥" else values(measured) <= target
    return work, f"{side} {target}", span(measured), f"{met.sum()} of {len(met)}"


verdicts = pd.DataFrame(
    [judged(*t) for t in targets], columns=["work", "target", "measured", "met"]
)
show_table(verdicts.set_index("work").rename_axis(None))

# %% [markdown]
# <a id="tab-speed-targets"></a>**Table 13.1** Each target, and what we measured. A ÷ B is A's time over B's, $d$ is the number of features, and BCE is the
# standard loss of a network, binary cross-entropy. A single ratio is a geometric mean over the cases, and the study's time is half
# its CPU minutes. "Met" counts the cases that reach the target.

# %% [markdown]
# A case that is close to its target can fall on either side from run to run. Start-up is
# timed in fresh processes, with numba's cache warm. The sections below give the cases, and the reasons for most misses.
#
# ## What a correlated loss costs

# %% tags=["hide-input"]
table = cost.set_axis([f"L{digit}" for digit in "₁₂₃₄₅₆"], axis=1)  # their names would not fit
table.insert(0, "libsvm, ms", (1e3 * fit["libsvm"]).map("{:,.1f}".format))
table.insert(0, "support", cases["support"].map("{:.0%}".format))
starred = {case: f"{case}*" for case in cases.index[cases["held_out"]]}
show_table(table.rename(starred).rename_axis(None), ".1f")

# %% [markdown]
# <a id="tab-speed-cost"></a>**Table 13.2** Each correlated fit's time as a multiple of libsvm's, for $L_1$ coupled, $L_2$ same_class,
# $L_3$ signed, $L_4$ density, $L_5$ smooth and $L_6$ same_class_smooth. *Support* is the share of the rows that are
# libsvm's support vectors: few in an easy problem, and many in a noisy one. Synthetic cases give their rows × features, and a star
# marks those that were held out. Digits has ten classes, and the three losses that compare classes do not apply to regression.

# %% tags=["hide-input"]
size_classes = pd.cut(
    cases["size"], [0, 999, 3000, np.inf], labels=["under 1,000", "1,000 to 3,000", "over 3,000"]
)
by_size = cost.stack().dropna().groupby(size_classes.to_dict(), level="case")
table = {
    "cases": size_classes.value_counts(),
    "geometric mean": by_size.agg(gmean),
    "worst": by_size.max(),
}
show_table(pd.DataFrame(table).loc[size_classes.cat.categories].rename_axis("rows"), ".1f")

# %% [markdown]
# <a id="tab-speed-by-size"></a>**Table 13.3** The same multiples of libsvm's time, by the number of rows. The middle class holds the cases with hundreds of
# features, where matrix products favour us. They lower the mean over all cases.

# %% tags=["hide-input"]
profiles = stored["profiles"].set_index("case").rename(columns={"finding γ_F": "finding F's width"})
profiles.index = profiles.index.str.split(", ", n=1, expand=True)
show_table(100 * profiles.rename_axis([None, None]), ".0f")

# %% [markdown]
# <a id="tab-speed-profiles"></a>**Table 13.4** Where the time goes, in per cent, in the kinds of case that miss their targets. $F$'s width is set by $\gamma_F$, and $K$ is the kernel
# matrix. Sequential minimal optimisation (SMO) solves each MM step, on a [working set](engineering.ipynb) of the rows, and Newton steps replace it when thousands of variables are free. The first row is a whole nested cross-validation.

# %% [markdown]
# There are three reasons for the misses.
#
# - **Easy problems.** libsvm computes only the rows of $K$ that belong to its few support vectors. A correlated fit must look at
#   every pair of rows twice, to find $\gamma_F$ and to sum the rows of $F$. Under $L_5$ and $L_6$ the slack also spreads to the
#   neighbours of each error, so each MM step needs many more rows of $F$.
# - **Noisy problems.** Each MM step is an SVM of its own, with weights that act as a larger $C$, and
#   SMO takes longer on those than libsvm does on its one problem.
# - **Small problems**, and so each pair of many classes. "The rest" is Python between short calls, and scikit-learn's input checks.
#   A fit takes only milliseconds. Compiling the whole loop would mean a second copy of the losses and of every form of $F$.
#
# ## The standard loss
#
# With `loss="standard"` all three solve the same problem.
# Above 64 features we compute distances by matrix products, so there the speed is that of the machine's
# BLAS, while intelex brings its own.

# %% tags=["hide-input"]
table = lead.assign(
    features=cases["features"], faster=fit.filter(["libsvm", "intelex"]).idxmin(axis=1)
)
table = table[["features", "faster", "fit", "predict"]].rename(
    columns={"faster": "faster library at fitting", "fit": "fitting", "predict": "predicting"}
)
show_table(table.rename(starred).rename_axis(None), ".1f")

# %% [markdown]
# <a id="tab-speed-standard"></a>**Table 13.5** How many times as fast as the faster of libsvm and intelex we fit the standard loss, and predict
# 2,000 rows. A star marks a case that was held out.

# %% [markdown]
# ## The other solvers
#
# [The swarm](swarm.ipynb) runs 40 particles for 300 steps, on the seven data sets with each of the six losses. Speed counts only at
# equal accuracy, so [Table 13.6](#tab-speed-swarm) also compares the objectives.

# %% tags=["hide-input"]
swarm["objective"] = swarm.ours_objective / swarm.peer_objective
by_loss = swarm.groupby("loss", sort=False)
table = {
    "MM, ms": 1e3 * by_loss.ours_seconds.agg(gmean),
    "swarm, ms": 1e3 * by_loss.peer_seconds.agg(gmean),
    "times as fast": by_loss.faster.agg(gmean),
    "objective ratio, median": by_loss.objective.median().map("{:.3f}".format),
    "objective ratio, worst": by_loss.objective.max().map("{:.4f}".format),
}
show_table(pd.DataFrame(table).rename_axis(None), ".1f")

# %% [markdown]
# <a id="tab-speed-swarm"></a>**Table 13.6** MM beside the swarm. Times are geometric means over the seven sets. The objective ratio is MM's
# objective over the swarm's, so below 1 MM found the better solution.

# %% tags=["remove-cell"]
best_swarm = np.minimum(swarm.peer_objective, swarm.default_swarm_objective)
text_says(
    "on all 42 problems MM ends at most 0.1% above the swarm",
    len(swarm) == 42 and (swarm.ours_objective <= 1.001 * best_swarm).all(),
)

# %% [markdown]
# On all 42 problems MM ends at most 0.1% above the swarm, also when the swarm runs until it stalls. These sets have 208 to 1,000
# rows, so the target for speed is missed for the reason given for small problems.
#
# The convex losses have an exact peer: cvxpy with Clarabel, on the [cone programme](svm_dual.ipynb). We help it by dropping the cones
# of pairs too weak to matter, and by loosening its tolerances. Its time grows far faster than MM's.

# %% tags=["hide-input"]
table = {
    "rows": conic["size"],
    "MM, ms": 1e3 * conic.ours_seconds,
    "cvxpy, s": conic.peer_seconds,
    "times as fast": conic.faster.map("{:,.0f}".format),
    "MM above the optimum, %": 100 * (conic.ours_objective / conic.peer_objective - 1),
}
show_table(pd.DataFrame(table).set_index([conic.case, conic.loss]).rename_axis([None, None]), ".3g")

# %% [markdown]
# <a id="tab-speed-cvxpy"></a>**Table 13.7** MM beside cvxpy, whose objective we take as the optimum. MM's time is in milliseconds, and cvxpy's in seconds.

# %% tags=["remove-cell"]
text_says(
    "MM reaches cvxpy's optimum", np.allclose(conic.ours_objective, conic.peer_objective, rtol=1e-3)
)

# %% [markdown]
# A `CustomLoss` has no matrix, so the default solver minimises it by [a quasi-Newton method](engineering.ipynb#any-formula-in-the-outputs).
# We time that beside a swarm with the default settings, for three convex losses and $C$ from 0.1 to 100.

# %% tags=["hide-input"]
custom = stored["custom_loss"]
custom["ours_excess"] = 100 * (custom.ours_objective / custom.optimum - 1)
custom["peer_excess"] = 100 * (custom.peer_objective / custom.optimum - 1)
by_problem = custom.groupby([custom.case.str.title(), "loss"], sort=False)
table = {
    "quasi-Newton, s": by_problem.ours_seconds.agg(gmean),
    "swarm, s": by_problem.peer_seconds.agg(gmean),
    "quasi-Newton, % above": by_problem.ours_excess.max(),
    "swarm, % above": by_problem.peer_excess.max(),
}
show_table(pd.DataFrame(table).rename_axis([None, None]), ".2f")

# %% [markdown]
# <a id="tab-speed-custom"></a>**Table 13.8** The two solvers of a `CustomLoss`, on the 270 rows of Heart and the 1,000 of German. Times are geometric means
# over four values of $C$. The last two columns say how far the objective ends above cvxpy's optimum, at the worst of those values.

# %% tags=["remove-cell"]
text_says("the quasi-Newton method ends within 0.5% of the optimum", custom.ours_excess.max() < 0.5)
text_says("the swarm can end far above it", custom.peer_excess.max() > 5)

# %% [markdown]
# The quasi-Newton method ends within 0.5% of the optimum, and the swarm can end far above it. A step calls the loss twice for each row,
# so its time grows with the square of the rows for a sum over rows, and with the cube for a loss that multiplies by $F$.
#
# ## Large problems

# %% mystnb={"image": {"alt": "Two plots against the number of rows, from 2,000 to 100,000. Time grows about with the square of the rows. The standard loss lies below SVC, and the two correlated losses above it. Memory grows slowly, to about 1 GB."}} tags=["hide-input"]
fig, axes = plt.subplots(1, 2, figsize=(4.9, 3.2))
for model, rows in stored["large_fits"].query("threads == 1").groupby("model", sort=False):
    color = COLORS.get(model, COLORS["standard"])
    style = "o--" if model == "SVC" else "o-"
    line = rows[rows.case == "very noisy"]
    for ax, column in zip(axes, ["seconds", "GB"], strict=True):
        ax.plot(
            line["size"], line[column], style, ms=3, color=color, label=LABELS.get(model, model)
        )
axes[0].set(xscale="log", yscale="log", xlabel="rows", ylabel="seconds")
axes[1].set(xscale="log", xlabel="rows", ylabel="peak memory, GB", ylim=0)
for ax in axes:
    ax.set_xticks([2000, 15_000, 100_000], ["2,000", "15,000", "100,000"])
    ax.minorticks_off()
fig.legend(
    *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, columnspacing=1
)
plt.show()

# %% [markdown]
# <a id="fig-speed-scale"></a>**Figure 13.1** Time and peak memory of one fit against the number of rows, on *very noisy* synthetic data: ten
# normal features, and the sign of $x_1x_2 + 0.5x_3$ plus noise of standard deviation 0.8.
# Each fit ran once, in a new process. Its time is wall time, and its memory that of the whole process.

# %% tags=["hide-input"]
libsvm = large.xs("SVC", level="model")
table = large_cost[["standard", "coupled", "smooth"]].copy()
table.insert(0, "libsvm, s", libsvm.seconds)
table.insert(0, "support", libsvm.support.map("{:.0%}".format))
table = table.rename(index="{:,}".format, level="size")
show_table(table.rename_axis(index=[None, None], columns=None), ".2f")

# %% [markdown]
# <a id="tab-speed-large"></a>**Table 13.9** Large fits on one thread, as multiples of libsvm's time, by data set and number of rows. *Support* is the share
# of the rows that are libsvm's support vectors.

# %% tags=["remove-cell"]
glue("speed-large", span(noisy_cost.loc[20_000:, ["coupled", "smooth"]]))
glue("speed-large-easy", span(large_cost.loc[["magic", "easy"], ["coupled", "smooth"]]))
glue("speed-large-memory", large["GB"].max(), ".1f")
glue("speed-threads", span(thread_gain))
glue("speed-swarm", gmean(swarm.faster), ".0f")
glue("speed-mean", gmean(values(cost)), ".1f")

# %% [markdown]
# On 20,000 very noisy rows and more, a correlated fit takes <span title="speed-large">1.1 to 3.2</span> times as long as `SVC`. With fewer support vectors libsvm
# is quick, while we must still visit every pair of rows, and the multiple is <span title="speed-large-easy">1.9 to 10</span>. No fit takes more than
# <span title="speed-large-memory">1.3</span> GB. On 20,000 rows, two threads are <span title="speed-threads">0.99 to 1.1</span> times as fast as one on this machine. They share the products, but not SMO.
# These figures are for $C = 1$ and the Gaussian $F$. A large $C$, distant rows or the Laplacian $F$ need double precision, and take longer.
# [The appendix](engineering.ipynb#large-problems) has the methods.
#
# With a built-in loss and similarity, MM's memory is bounded by `cache_size`, 800 MB for $K$ and as much for $F$, and by the 800 columns of its preconditioner. $A$ is never formed,
# and $K$ and $F$ are computed on demand. Above 1,024 rows, $F$ is kept in single precision. If 95% of
# $F$'s entries are below `tol`$/(10n)$, those are dropped and $F$ is sparse. No row sum or eigenvalue then moves by more than `tol`$/10$, so
# $I + F$ stays positive definite, as $L_3$ needs. Every $A$ gives $L(\xi) \ge \frac12\sum_i \xi_i$, so an unweighted loss changes by at most
# `tol`$/5$ of itself. With `similarity="same_group"`, $F$ takes memory only in proportion to $n$.
#
# Time still grows with $n^2$, so the SVMs refuse more than 100,000 rows. Whatever needs dense matrices is refused once they would pass
# 4 GiB: the swarm, a callable loss and a `CustomLoss` at about 10,000 rows, a callable similarity at about 23,000, and cvxpy with $L_5$ or $L_6$ at about
# 1,400. The refusal comes before any work, and names the size and the remedy.
#
# ## Studies
#
# The peer of `nested_cv` is a nested `GridSearchCV` with the same folds and the same grid of 12 candidates. With a scaler in a pipeline
# it does the same job. The target is judged against a bare `SVC` on data scaled beforehand, which does less.

# %% tags=["hide-input"]
table = {
    "ours, s": search.ours_seconds,
    "times as fast as the bare SVC": search.faster,
    "times as fast as the pipeline": search.pipeline_seconds / search.ours_seconds,
}
show_table(pd.DataFrame(table).set_index(search.case).rename(starred).rename_axis(None), ".2f")

# %% [markdown]
# <a id="tab-speed-search"></a>**Table 13.10** The time of `nested_cv`, and how many times as fast it is as `GridSearchCV` around each of the two peers.
# A star marks a case that was held out.

# %% tags=["remove-cell"]
glue(
    "speed-study",
    ", ".join(f"{MODEL_LABELS[model]} {value:.1f}" for model, value in minutes.items()),
)

# %% [markdown]
# The distances and each $K$ are shared among the candidates, and what is left is mostly the fixed cost of small fits, as
# [Table 13.4](#tab-speed-profiles) shows. Starting each $C$ from the solution of the last could cut SMO's share. We do without that, so that each candidate is the
# very model that `fit` returns.
#
# The ten repeats of [the study](study.ipynb) took these CPU minutes: <span title="speed-study">AdaBoost 8.9, network 21.9, SVM 23.1, SVM by swarm 0.4</span>. They ran on two workers beside other
# work. The target is missed because the SVM's fits are small ones, and the networks' time is mostly their matrix products and
# losses, below. One repeat on an idle machine took <span title="study-minutes">3.5</span> minutes from start to finish, the swarm included. Folds go out through
# joblib, so a Dask cluster needs [a few lines](own_data.ipynb#long-runs) and gives the same table. The tests check that on a local cluster.
#
# ## Networks
#
# The study trains 37 networks of one shape together, as [one stack](pytorch.ipynb). Ours is a whole `grid_outputs` call, with $\gamma_F$, $F$,
# every loss and the predictions. The peers only train, with plain binary cross-entropy (BCE) and fused Adam.

# %% tags=["hide-input"]
first = stack.drop_duplicates("case").set_index("case")
table = 1e3 * stack.pivot(index="case", columns="peer", values="peer_seconds")
table["stack"], table["its matrix products"] = 1e3 * first.ours_seconds, 1e3 * first.product_seconds
show_table(table.add_suffix(", ms").rename_axis(index=None, columns=None), ".1f")

# %% [markdown]
# <a id="tab-speed-stack"></a>**Table 13.11** The time to train one network on 304 rows, by its number of hidden layers: one by one in a plain loop,
# together under PyTorch's `vmap`, and in our stack. The last column is the part of the stack's time that goes on matrix products.

# %% [markdown]
# The stack's passes between products are already fused with numba. The last column is a floor on its time. The rest is those passes,
# the losses and $F$, the last two of which the peers are spared.
#
# In a loop of your own, what counts is the time of a whole training step over the same step with BCE. The small network has widths
# 30, 32, 32 and the large one 128, 512, 512.

# %% tags=["hide-input"]
table = step.groupby(["network", "size", "F"], sort=False).agg(
    bce=("peer_seconds", "first"), median=("slower", "median"), worst=("slower", "max")
)
heads = {"size": "batch", "bce": "BCE step, ms", "median": "median ratio", "worst": "worst ratio"}
table = table.assign(bce=1e3 * table.bce).reset_index().rename(columns=heads)
show_table(table.set_index("network").rename_axis(None), ".2f")

# %% [markdown]
# <a id="tab-speed-step"></a>**Table 13.12** A training step's time over that with BCE, for the small and the large network: the median and the worst
# of the six losses. $F$ is either computed for each batch, or precomputed for the training set.

# %% [markdown]
# The loss adds a fraction of a millisecond, which is little beside the large network and a lot beside the small one. It is spread over
# $F$, the checks of the input, the product with $A$ and one more node of autograd, and most of it goes on dispatching small
# operations. A fused kernel for each loss might meet the target, but would be a second copy of the table of losses.
#
# A dense $F$ grows with the square of the batch. The blocked and factored forms grow linearly; [the chapter on PyTorch](pytorch.ipynb) says
# what each keeps. They are other similarities, not close copies of the dense one, so neither is a default.

# %% tags=["hide-input"]
columns = {"slower": "over BCE's time", "reversed": "in reverse order"}
columns |= {f"error_mass_{m}": f"error, mass {m}" for m in (2, 8, 256)}
table = cheap.groupby(["network", "F"], sort=False)[[*columns]].max().rename(columns=columns)
show_table(table.reset_index().set_index("network").rename_axis(None), ".2f")

# %% [markdown]
# <a id="tab-speed-cheap"></a>**Table 13.13** A step on a batch of 4,096 rows with each form of $F$: its time over BCE's, the same with the
# forms timed in reverse order, and its error at three masses. The error is the relative change in $\partial L/\partial\xi$ from the dense $F$, at random $\xi$; the chapter on PyTorch
# measures it on the gradient that a network sees. Each entry is the worse of $L_1$ and $L_6$.

# %% tags=["remove-cell"]
glue("speed-order", (cheap["reversed"] / cheap["slower"] - 1).abs().max(), ".0%")

# %% [markdown]
# A step could gain or lose by the one that ran before it, so we timed the cheap forms again in the reverse order. No ratio moved by
# more than <span title="speed-order">5%</span>. Beside the small network, whose own step is so cheap, even the linear forms are near or over
# the target.
#
# ## Your own loss, groups and classes
#
# Each use of the package is timed on a small and on a large input, beside the nearest thing that a reader could use instead. The peers of the SVM
# and of the five-class network fit the standard loss, and ours a correlated one. The swarm and differential evolution make the same
# number of evaluations. `effective_weight_` is computed within every `fit`, so it is part of all the SVM's times.

# %% tags=["hide-input"]
rows = stored["interfaces"]
heads = {"size": "rows", "ms": "ours, ms", "slower": "over the peer's time"}
table = rows.assign(ms=1e3 * rows.ours_seconds, size=rows["size"].map("{:,}".format))
table = table.set_index(["case", "peer"])[[*heads]].rename(columns=heads)
show_table(table.rename_axis([None, None]), ".2f")

# %% [markdown]
# <a id="tab-speed-interfaces"></a>**Table 13.14** Our time, and its ratio to that of the peer named in the second column. Below 1 ours is the quicker.
# `batch_errors` is the method by which a subclass of the network defines a loss for a whole stack.

# %% [markdown]
# A stack calls each `CustomLoss` by itself, and one `batch_errors` for all its networks. That is why the book's robust rivals use the
# second.
#
# ## Extreme settings
#
# `make stress` fits SVMs and SVRs with random losses, kernels and similarities, $C$ from $10^{-4}$ to $10^6$ and masses from 0.01 to $n/2$, on
# random parts of eleven data sets with up to 300 rows. It runs the swarm on each problem too. That starts where MM does, so it
# would show a solver that stopped too soon.

# %% tags=["remove-cell"]
stress = storage.read_result("stress")
excess = stress.objective / stress.swarm.clip(lower=1e-300) - 1
convex = stress.loss.isin(["standard", "density", "smooth", "same_class_smooth"])
quiet = stress.warning.isna()
text_says("no fit gave NaN", stress.finite.all())
text_says("on a convex loss MM ends no higher than the swarm", excess[convex & quiet].max() < 2e-3)
text_says(
    "the swarm would show a solver that stopped too soon",
    (stress.start > 1.01 * stress.swarm).mean() > 0.2,
)
glue("speed-stress-fits", len(stress), ",")
glue("speed-stress-warn", stress.warning.count())
glue("speed-stress-slowest", stress.seconds.max(), ".0f")
glue("speed-stress-median", 1e3 * stress.seconds.median(), ".0f")
glue("speed-stress-convex", excess[convex & quiet].max(), ".2%")
glue("speed-stress-lost", (excess[~convex] > 0.01).mean(), ".1%")
glue("speed-stress-won", (excess[~convex] < -0.01).mean(), ".0%")
glue("speed-stress-worst", excess[~convex].max(), ".0%")

# %% [markdown]
# Of <span title="speed-stress-fits">2,000</span> fits, none gave NaN, and <span title="speed-stress-warn">7</span> warned that they had not converged. The median
# fit took <span title="speed-stress-median">3</span> ms and the slowest <span title="speed-stress-slowest">5</span> s. With a convex loss, and no warning, MM ended at
# most <span title="speed-stress-convex">0.07%</span> above the swarm. With the other losses it finds only a stationary point. It ended more than 1% below
# the swarm in <span title="speed-stress-won">23%</span> of those fits, and more than 1% above in <span title="speed-stress-lost">1.5%</span>, at worst by
# <span title="speed-stress-worst">12%</span>.
#
# ## Dirty data
#
# `make dirty` spoils the training rows of a real data set in one way, fits each estimator and its scikit-learn twin (`SVC`, `SVR` or
# `MLPClassifier`) with their defaults, and scores both on rows that were held out. The score is balanced accuracy, or $R^2$ for the SVR.

# %% tags=["hide-input"]
dirty = storage.read_result("dirty")
dirty["gain"] = 100 * (dirty.ours - dirty.peer)
table = dirty.pivot_table("gain", "dirt", "model", ["mean", "min"], sort=False).swaplevel(axis=1)
show_table(
    apply_display_names(table[dirty.model.unique()].rename(columns={"min": "worst"})), "+.1f"
)

# %% [markdown]
# <a id="tab-speed-dirty"></a>**Table 13.15** Our score minus the twin's, times 100, for each way of spoiling the data: the mean and the worst
# of <span title="speed-dirty-draws">50</span> draws.

# %% tags=["remove-cell"]
far = dirty[dirty.gain < -10]
glue("speed-dirty-draws", dirty.groupby(["model", "dirt"]).size().min())
glue("speed-dirty-all", len(dirty))
glue("speed-dirty-far", len(far))
glue("speed-dirty-better", (dirty.gain > 10).sum())

# %% [markdown]
# Of all <span title="speed-dirty-all">900</span> draws, ours is more than 10 ahead in <span title="speed-dirty-better">22</span>, and more than 10 behind in
# <span title="speed-dirty-far">10</span>. We fit each of the latter again with the standard loss.

# %% tags=["hide-input", "nbval-ignore-output"]
far = far.assign(
    standard=[corruption.compare_estimators(seed, loss="standard")["ours"] for seed in far.seed]
)
heads = {"ours": "default loss", "standard": "standard loss", "peer": "twin"}
table = far.sort_values(["model", "dirt"]).set_index(["model", "dirt", "dataset"])
show_table(
    apply_display_names(table[[*heads]].rename(columns=heads)).rename(str.capitalize, level=2),
    ".2f",
)

# %% [markdown]
# <a id="tab-speed-behind"></a>**Table 13.16** The draws in which we are more than 10 behind: our score with the default loss, $L_1$, and with the
# standard one, and the twin's score.

# %% tags=["hide-input"]
svms = far[far.model != "network"]
check("with the standard loss, the SVMs score as their twins", svms.standard, "==", svms.peer, 0.02)

# %% [markdown]
# For the SVM and the SVR the standard loss gives the twin's score, so the cause is the default loss, $L_1$, and not the solver.
#
# - **Copied rows.** Equal rows have $F_{ij} = 1$, so $L_1$ counts the error of $m$ copies $m^2$ times, and the model bends to them. That is
#   what the loss says. Remove copies that are mere accidents, or use $L_5$, which adds nothing for equal errors.
# - **Outliers, and unscaled or constant columns.** These spoil `gamma="scale"` for both, so that neither learns much. What is left is
#   nearly a constant, and a concave loss picks a more lopsided constant than the standard one does. `nested_cv` and `tune` scale the
#   columns and choose $\gamma$, which avoids this.
# - **The network** had only a handful of rows of the rare class, and scores the same under the standard loss. Draws with so few
#   rows vary widely, and on average the two networks are level there.
#
# ## On your machine
#
# Here we run reduced cases, whose ratios differ from those above. Times vary, so we check only that the answers agree.

# %% tags=["nbval-ignore-output"]
peers = {
    "against_swarm": "MM, beside the swarm",
    "against_cvxpy": "MM, beside cvxpy",
    "against_grid_search": "nested_cv, beside GridSearchCV",
    "stacked_networks": "a stack, beside plain PyTorch",
    "training_step": "a step, beside one with BCE",
}
small = {name: benchmarks.run_benchmark(name, small=True) for name in peers}
for name, peer in {"against_swarm": "the swarm", "against_cvxpy": "cvxpy"}.items():
    ratio = small[name].ours_objective / small[name].peer_objective
    check(f"MM's objective over {peer}'s is at most 1", ratio, "<=", 1, 1e-3)

# %% tags=["hide-input", "nbval-ignore-output"]
ratios = {peers[name]: gmean(rows.peer_seconds / rows.ours_seconds) for name, rows in small.items()}
show_table(pd.Series(ratios).to_frame("the peer's time over ours"), ".2f")

# %% [markdown]
# <a id="tab-speed-yours"></a>**Table 13.17** Reduced cases, timed when this page was run. Above 1 ours is the quicker.

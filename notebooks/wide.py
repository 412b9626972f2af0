# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Thirty-one more data sets
#
# [The study](results.ipynb) leaves two doubts. Seven small sets cannot tell a gain of half a point of
# accuracy from none. And its six losses are [our guess](losses.ipynb) at the paper's. So this chapter takes
# <span title="wide-sets">31</span> more sets, and then <span title="wide-formulas">104</span> more formulas. **It finds no gain, and rules out
# any but a small one on average.** $F$ comes from the features throughout.
#
# ## The plan
#
# We committed this plan, and the code that picks the sets, before we scored any loss on them. (Digits, with all
# ten classes, had served [another experiment](deep.ipynb).)

# %% tags=["hide-input"]
import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS, check, glue, glue_interval, show_plan, show_table, text_says
from experiments import report, storage
from experiments.contrasts import compute_score_distances
from experiments.plots import INTERVAL_HEADERS, draw_intervals
from experiments.report import COMPARED_MODELS
from experiments.rivals import CORRELATED_LOSSES, NEIGHBOR_MASSES
from experiments.wide import datasets, plan, run
from scipy import stats

from corrloss.study import compare_datasets

show_plan(plan)

# %%
results = storage.read_result("wide")
means = plan.compute_mean_accuracies(results)
gains = plan.compute_gains(means)
ARMS = [*CORRELATED_LOSSES, "selected"]
tests = plan.compute_verdicts(gains[ARMS])

# %% tags=["hide-cell"]
sizes = {
    name: {
        "rows": len(X),
        "features": X.shape[1],
        "smaller side, %": 100 * min(y.mean(), 1 - y.mean()),
    }
    for name, (X, y) in datasets.select_datasets().items()
}
baselines = 100 * means["standard"].unstack("model")[[*COMPARED_MODELS]].rename(
    columns=COMPARED_MODELS
)
show_table(pd.DataFrame.from_dict(sizes, orient="index").join(baselines), ".1f")

# %% [markdown]
# <a id="tab-wide-sets"></a>**Table 19.1** (folded above) The sets that the rule gives, before their rows are capped, and each model's
# accuracy under the standard loss, in per cent. [The page on data](../book/data.md) credits them.

# %% [markdown]
# ## The six losses
#
# Each set counts once, so an interval speaks of the mean gain on other sets like these. A *point* is one
# percentage point of accuracy, and in the arm *selected* the inner folds choose the loss too.

# %% mystnb={"image": {"alt": "Two forest plots, for the SVM and the network. All fourteen intervals cross zero, and none reaches a gain of half a point."}} tags=["hide-input"]
fig, axes = plt.subplots(2, 1, figsize=(4.9, 4.6), sharex=True)
for ax, (model, title) in zip(axes, COMPARED_MODELS.items(), strict=True):
    ax.axvspan(
        -100 * plan.EQUIVALENCE_MARGIN, 100 * plan.EQUIVALENCE_MARGIN, color="0.92", linewidth=0
    )
    draw_intervals(ax, dict(tests.loc[model, ["difference", "low", "high"]].iterrows()), title)
    ax.label_outer()
plt.show()

# %% [markdown]
# <a id="fig-wide-gains"></a>**Figure 19.1** Each arm's mean gain in accuracy over the standard loss, with its 95% interval
# across the sets. The grey band is ±0.5 points.

# %% tags=["hide-input"]
ranks = compare_datasets(results.query("loss != 'finer grid'")).set_index(["model", "loss"])
table = (100 * tests[["difference", "low", "high"]]).rename(columns=INTERVAL_HEADERS)
table["sets won"] = ranks["wins"]
table["sets lost"] = ranks["defeats"]
table["p, equivalence"] = tests["p_equivalent"].map("{:.4f}".format)
table["shown equivalent"] = np.where(tests["equivalent"], "yes", "no")
show_table(table.rename(index=COMPARED_MODELS).rename_axis([None, None]), "+.2f")

# %% [markdown]
# <a id="tab-wide-tests"></a>**Table 19.2** The mean gains of [Figure 19.1](#fig-wide-gains), in points, with their 95% intervals, and the sets on which an
# arm is ahead of the standard loss or behind it. The $p$-value tests whether the gain is within ±0.5 points, and is not
# adjusted. The last column says whether it survives Holm's correction.

# %% tags=["remove-cell"]
hard_sets = means["standard"] <= plan.MAX_HARD_ACCURACY
hard = plan.compute_verdicts(gains.loc[hard_sets, ARMS])
glue("wide-sets", len(datasets.select_datasets()))
glue("wide-formulas", len({loss for loss, _ in run.ALTERNATIVE_FORMULAS.values()}))
glue("wide-highest", 100 * tests["high"].max(), ".2f")
glue("wide-width", 50 * (tests["high"] - tests["low"]).max(), ".2f")
glue("wide-behind", (tests["difference"] < 0).sum())
glue("wide-equivalent", tests["equivalent"].sum())
glue("wide-unadjusted", (tests["p_equivalent"] < plan.ALPHA).sum())
glue("wide-hard-sets", hard_sets["svm"].sum())
glue("wide-hard-highest", 100 * hard["high"].max(), ".2f")
glue("wide-hard-lowest", 100 * hard["low"].min(), ".2f")
for model in COMPARED_MODELS:
    six = gains.loc[model, CORRELATED_LOSSES].mean(axis=1)
    glue(f"wide-{model}-gain", 100 * six.mean(), "z.2f")
    glue_interval(f"wide-{model}-six", report.compute_t_interval(six))
    glue(f"wide-{model}-friedman", ranks.loc[model, "p_friedman"].iloc[0], ".2f")
text_says("no arm is better or worse", not (tests["differs"].any() or hard["differs"].any()))
text_says("each interval covers zero", (tests["low"] * tests["high"] < 0).all())
text_says(
    "no interval reaches a gain of half a point", (tests["high"] < plan.EQUIVALENCE_MARGIN).all()
)
text_says("none is shown equivalent on the harder sets", not hard["equivalent"].any())
text_says("both models have as many harder sets", hard_sets["svm"].sum() == hard_sets["mlp"].sum())
text_says("nothing is learnt on kr-vs-k", means.xs("kr-vs-k", level=1).max(axis=None) < 0.55)

# %% [markdown]
# **No loss is shown to be better or worse, and a gain of half a point is excluded for each.** No interval in [Table 19.2](#tab-wide-tests) is wider
# than ±<span title="wide-width">0.33</span>, and none reaches above +<span title="wide-highest">0.35</span>. Averaged over the six losses, the gain is
# <span title="wide-svm-six">−0.07 [−0.26, 0.12]</span> for the SVM and <span title="wide-mlp-six">−0.15 [−0.36, 0.05]</span> for the network.
#
# The planned test shows <span title="wide-equivalent">10</span> of the 14 arms to be equivalent to the standard loss, and
# <span title="wide-unadjusted">13</span> would pass without Holm's correction. What the others leave open is a *fall* of half a point, not a
# gain: <span title="wide-behind">13</span> of the 14 means are below zero.
#
# Easy sets leave little to win, and so pull a mean towards zero. On the <span title="wide-hard-sets">20</span> sets where the standard loss errs by 5% or
# more, the intervals all lie between <span title="wide-hard-lowest">−0.86</span> and +<span title="wide-hard-highest">0.42</span>. Again none is better or worse, but they are too wide to
# show equivalence. One of those sets, kr-vs-k, says nothing either: the rule merged its 18 classes into two that no arm can tell apart.
#
# A mean can be swayed by a few sets, and a rank cannot. So we also rank the eight arms on each set, as
# [Demšar (2006)](../book/references.bib#demsar2006) advises.

# %% mystnb={"image": {"alt": "The mean ranks of eight arms, for the SVM and the network. All lie between about 4 and 5, and all their bars overlap."}} tags=["hide-input"]
k, n = len(ARMS) + 1, len(datasets.select_datasets())
critical = stats.studentized_range.isf(plan.ALPHA, k, np.inf) * np.sqrt(k * (k + 1) / (12 * n))
fig, axes = plt.subplots(2, 1, figsize=(4.9, 4.4), sharex=True)
for ax, (model, title) in zip(axes, COMPARED_MODELS.items(), strict=True):
    own = ranks.loc[model, "mean_rank"].sort_values()
    colors = [COLORS[arm] for arm in own.index]
    ax.hlines(range(k), own - critical / 2, own + critical / 2, colors)
    ax.scatter(own, range(k), 15, colors)
    ax.set_yticks(range(k), [LABELS.get(arm, arm) for arm in own.index])
    ax.set(title=title, xlim=(1, k), ylim=(k - 0.5, -0.5))
axes[-1].set_xlabel("mean rank (1 is the best)")
plt.show()

# %% [markdown]
# <a id="fig-wide-ranks"></a>**Figure 19.2** The arms' mean ranks. Each bar is as long as Nemenyi's critical difference, so two arms differ
# at the 5% level only if their bars do not overlap.

# %% [markdown]
# All the bars overlap. Friedman's test, of the hypothesis that the arms are all alike, gives $p$ = <span title="wide-svm-friedman">0.69</span> for the SVM and
# <span title="wide-mlp-friedman">0.51</span> for the network. So the difference among the SVM's arms that the seven sets suggested does not recur.
#
# ## The loss, or the tuning?
#
# A correlated arm also tunes $F$, so it chooses among nine times as many candidates as the standard SVM, and six times as many as the
# standard network. That could help it or harm it. Given as many, in a finer grid of $C$ and $\gamma$, the standard SVM gains
# <span title="wide-svm-finer">0.00 [−0.25, 0.25]</span>. Given as many, through its learning rate and weight decay, the standard network gains
# <span title="wide-mlp-finer">−0.26 [−0.59, 0.06]</span>. So a wider search buys nothing here, and may account for the networks' small deficit.
#
# To see a loss alone, we give every arm the same six candidates: six values of $C$ at $\gamma = 1/d$, for $d$ features, or six numbers of
# epochs with two hidden layers. The neighbour mass is then fixed, and not tuned. There are two controls. A *shuffled* $F$ has the same entries
# between the wrong rows. And $\sum_i\sqrt{\xi_i}$ has [the same target as $L_1$](why.ipynb) with no $F$ at all; its SVM is trained by
# reweighting, to a stationary point.

# %% mystnb={"image": {"alt": "Twelve panels of the gain against the neighbour mass, one for each loss and model. The curves stay near zero or fall, most steeply for L6. The shuffled curves lie close to the real ones."}} tags=["hide-input"]
equal = storage.read_result("wide/equal")
equal_means = (
    equal.drop(columns=["repeat", "fold"]).groupby(["model", "dataset"], sort=False).mean()
)
equal_gains = plan.compute_gains(equal_means)
shuffled = [f"{name} shuffled" for name in run.BUILT_IN_FORMULAS]
curves = 100 * plan.compute_intervals(
    equal_gains[["root", "any formula", *run.BUILT_IN_FORMULAS, *shuffled]]
)

fig, axes = plt.subplots(len(CORRELATED_LOSSES), 2, figsize=(4.9, 8), sharex=True, sharey="row")
for (row, column), ax in np.ndenumerate(axes):
    loss, model = CORRELATED_LOSSES[row], [*COMPARED_MODELS][column]
    real, control = (
        curves.loc[model].loc[[f"{loss} @ {mass}{kind}" for mass in NEIGHBOR_MASSES]]
        for kind in ("", " shuffled")
    )
    ax.axhline(0, color="0.4", linewidth=0.8)
    ax.fill_between(NEIGHBOR_MASSES, real["low"], real["high"], color=COLORS[loss], alpha=0.2, lw=0)
    ax.plot(NEIGHBOR_MASSES, real["difference"], "o-", color=COLORS[loss], markersize=3)
    ax.plot(NEIGHBOR_MASSES, control["difference"], "--", color=COLORS[loss])
    if loss == "coupled":
        ax.axhline(curves.loc[(model, "root"), "difference"], color="black", linestyle=":")
    ax.set(xscale="log", title=f"{COMPARED_MODELS[model]}, {LABELS[loss]}")
    ax.title.set_fontsize(9)
    ax.set_xticks(NEIGHBOR_MASSES, map(str, NEIGHBOR_MASSES))
    ax.minorticks_off()
fig.supxlabel("neighbour mass", size=9)
fig.supylabel("gain (points)", size=9)
plt.show()

# %% [markdown]
# <a id="fig-wide-mass"></a>**Figure 19.3** The mean gain over the standard loss at an equal budget, with its 95% band. Dashed lines have a shuffled $F$,
# and the dotted line is $\sum_i\sqrt{\xi_i}$. Each row has its own scale.

# %% tags=["remove-cell"]
finer = plan.compute_intervals(gains[["finer grid"]])
over_shuffled = equal_gains[[*run.BUILT_IN_FORMULAS]] - equal_gains[shuffled].to_numpy()
real = curves.query("loss in @run.BUILT_IN_FORMULAS")
for model in COMPARED_MODELS:
    glue_interval(f"wide-{model}-finer", finer.loc[model, "finer grid"])
    glue_interval(f"wide-{model}-root", curves.loc[model, "root"], scale=1)
    glue_interval(f"wide-{model}-any", curves.loc[model, "any formula"], scale=1)
    glue_interval(f"wide-{model}-harm", curves.loc[model, "same_class_smooth @ 32"], scale=1)
    glue_interval(
        f"wide-{model}-geometry", report.compute_t_interval(over_shuffled.loc[model].mean(axis=1))
    )
    shortfall = (means["standard"] - equal_means["standard"])[model].mean()
    glue(f"wide-{model}-shortfall", 100 * shortfall, ".1f")
glue("wide-points", len(real))
glue("wide-falls", (real["high"] < 0).sum())
text_says(
    "all the ranks' bars overlap", ranks["mean_rank"].groupby("model").agg(np.ptp).max() < critical
)
text_says("the arms' ranks are not shown to differ", (ranks["p_friedman"] > plan.ALPHA).all())
text_says("a wider search buys nothing", (finer["low"] < 0).all())
text_says("no mass gives a gain", (real["low"] < 0).all())
text_says(
    "the worst is L6 at a mass of 32", real["difference"].idxmin()[1] == "same_class_smooth @ 32"
)
text_says(
    "the real F is ahead of the shuffled one",
    (over_shuffled.groupby("model").mean().mean(axis=1) > 0).all(),
)

# %% [markdown]
# **At an equal budget, no mass is shown to give a gain.** Of the <span title="wide-points">48</span> intervals in [Figure 19.3](#fig-wide-mass), none lies above zero, and
# <span title="wide-falls">9</span> lie below. Strong coupling can do real harm: at a mass of 32, $L_6$ gains <span title="wide-svm-harm">−2.04 [−3.24, −0.83]</span> in the SVM and
# <span title="wide-mlp-harm">−3.12 [−4.58, −1.66]</span> in the network.
#
# The real $F$ may be slightly better than a shuffled one: over all losses and masses, by <span title="wide-svm-geometry">0.09 [−0.04, 0.23]</span> in the SVM and
# <span title="wide-mlp-geometry">0.13 [0.01, 0.25]</span> in the network. (That average was not planned.) But at most it wins back some of what coupling costs. Nor does the shape of
# the loss help without $F$: $\sum_i\sqrt{\xi_i}$ gains <span title="wide-svm-root">−0.19 [−0.45, 0.08]</span> and <span title="wide-mlp-root">−0.05 [−0.30, 0.21]</span>.
#
# ## Any formula of this kind
#
# The paper's formulas may not be ours. But our six are points in a family, which [`Terms`](own_loss.ipynb) spans. With $G$ the same-class part of
# $F$, and $H = F - G$, every member that the package accepts, scaled to equal the standard loss at $F = I$, has
#
# $$
# \begin{aligned}
# A = {}& a_1I + a_2G + a_3(G - H) + a_4\operatorname{diag}(G\mathbf 1) \\
# &+ b_1H + b_2\operatorname{diag}(H\mathbf 1) \\
# &+ b_3\operatorname{Lap}(G) + b_4\operatorname{Lap}(H),
# \end{aligned}
# $$
#
# with non-negative weights, and $\sum_k a_k = 1$. Each term is non-negative in every entry or positive semidefinite, so the loss $u^\top Au$ is never
# negative. We draw the $a_k$ from a Dirichlet distribution that favours the edges, where the six lie. Each $b_k$ is 0 or, as often, uniform up to 2.
# Four more losses lie outside the family, and each runs at two masses:
#
# | $A$ | The idea |
# |---|---|
# | $\operatorname{diag}(F\mathbf 1)^{-1}$ | Each neighbourhood counts once. |
# | $\operatorname{diag}(G\mathbf 1)\operatorname{diag}(F\mathbf 1)^{-1}$ | *Purity*: a row counts by the share of its neighbours that have its label. |
# | $\operatorname{diag}(F\mathbf 1)^{-1/2}F\operatorname{diag}(F\mathbf 1)^{-1/2}$ | $L_1$, without favouring dense regions. |
# | $2(I + F)^{-1}$ | Generalised least squares, if $F$ described the noise. |
#
# A formula that is truly good will be good on both halves of the sets.

# %% mystnb={"image": {"alt": "Two scatter plots of each formula's gain on one half of the sets against its gain on the other. The clouds lie mostly below and left of zero. The best formula on one half is near zero on the other."}} tags=["hide-input"]
formulas = {
    model: equal_gains.loc[model, [*run.ALTERNATIVE_FORMULAS]].sort_index()
    for model in COMPARED_MODELS
}
winners = pd.concat(
    {model: plan.validate_best_formulas(formulas[model]) for model in COMPARED_MODELS}
)

fig, axes = plt.subplots(1, 2, figsize=(4.9, 3), sharex=True, sharey=True)
for ax, (model, title) in zip(axes, COMPARED_MODELS.items(), strict=True):
    first, second = (100 * half.mean() for half in plan.split_datasets(formulas[model]))
    inside, best = first.index.isin([*run.FAMILY_MEMBERS]), winners.loc[model, "formula"]
    ax.axhline(0, color="0.4", linewidth=0.8)
    ax.axvline(0, color="0.4", linewidth=0.8)
    ax.scatter(first[inside], second[inside], 8, "#0072B2")
    ax.scatter(first[~inside], second[~inside], 16, "#D55E00", marker="^")
    ax.scatter(first[best], second[best], 70, "none", edgecolors="black")
    ax.set_title(title)
fig.supxlabel("gain on the first half (points)", size=9)
axes[0].set_ylabel("gain on the second half")
plt.show()

# %% [markdown]
# <a id="fig-wide-family"></a>**Figure 19.4** Each formula's mean gain on the two halves of the sets. Dots are members of the family, triangles lie outside it,
# and rings mark the best on each half.

# %% tags=["hide-input"]
table = winners[["formula", "lead", "difference", "low", "high"]].copy()
table[table.columns[1:]] *= 100
table["formula"] = table["formula"].str.replace(" @ ", ", mass ")
heads = INTERVAL_HEADERS | {"lead": "gain there", "difference": "gain on the other"}
show_table(
    table.rename(
        index=COMPARED_MODELS | {half: f"{half} half" for half in ("first", "second")},
        columns=heads,
    ),
    "+.2f",
)

# %% [markdown]
# <a id="tab-wide-winners"></a>**Table 19.3** The best formula on each half of the sets, its gain there, and its gain on the other half with a 95%
# interval, in points.

# %% tags=["remove-cell"]
bounds = {
    model: 100 * plan.compute_upper_bounds(formulas[model]).max() for model in COMPARED_MODELS
}
for model in COMPARED_MODELS:
    glue(f"wide-{model}-best", 100 * formulas[model].mean().max(), ".2f")
    glue(f"wide-{model}-bound", np.ceil(100 * bounds[model]) / 100, ".2f")
glue("wide-bound", np.ceil(10 * max(bounds.values())) / 10, ".1f")
glue("wide-below", np.mean([formulas[model].mean() < 0 for model in COMPARED_MODELS]), ".0%")
manifests = [
    json.loads((storage.RESULTS_DIRECTORY / f"{name}.json").read_text("utf-8"))["protocol"]
    for name in run.EXPERIMENTS
]
glue("wide-minutes", sum(manifest["cpu_minutes"] for manifest in manifests), ".0f")
glue(
    "wide-warnings",
    sum(m["warnings"] + m.get("folds_with_outliers", {}).get("warnings", 0) for m in manifests),
)
text_says(
    "the winners' leads vanish on average",
    winners["difference"].mean() < 0.001 < winners["lead"].mean(),
)
text_says("no winner is shown to gain on the other half", (winners["low"] < 0).all())

# %% [markdown]
# **No winner is shown to gain on the other half**, and on average their leads vanish there ([Table 19.3](#tab-wide-winners)). Over all the sets, <span title="wide-below">88%</span> of the formulas are behind the standard loss, and the best gains only
# <span title="wide-svm-best">0.20</span> points in the SVM and <span title="wide-mlp-best">0.15</span> in the network. Nor does it help to let the inner folds choose among
# them all: the gains are <span title="wide-svm-any">−0.03 [−0.36, 0.31]</span> and <span title="wide-mlp-any">0.04 [−0.24, 0.31]</span>.
#
# How much could any of them gain? With 95% confidence for all of a model's formulas at once, **none gains more than <span title="wide-svm-bound">0.65</span> points on average in the SVM, or
# <span title="wide-mlp-bound">0.79</span> in the network.** Most of that bound is the allowance for chance.
#
# ## What this settles
#
# On small classification sets, with $F$ from the features, coupling the errors does not raise accuracy on average by as much as a point. That holds for our six
# losses and for every other formula that we drew, so it is unlikely to be an accident of our reconstruction. It has limits.
#
# - A mean does not exclude a gain on some one set. [The next chapter](controlled.ipynb) looks for such a niche.
# - The bound covers the formulas that we drew, at their masses and with a Gaussian $F$. They sample the family, and do not exhaust it. The paper's may lie outside
#   it, and [you can test them](own_loss.ipynb).
# - The sets are public benchmarks, not a random sample of problems. We train on at most 200 rows, and merge classes into two.
# - Six candidates make a weaker model than the study's grids, by <span title="wide-svm-shortfall">0.4</span> points for the standard SVM and <span title="wide-mlp-shortfall">0.2</span> for the network. That may leave a formula more to win. But a large mass also enlarges most losses, which shifts their best $C$,
#   and the shared grid does not allow for that.
#
# ## An audit
#
# `make wide` writes [wide.csv](results/wide.csv), in the study's columns, and [equal.csv](results/wide/equal.csv), with each arm's accuracy at the equal budget.
# That took <span title="wide-minutes">86</span> CPU minutes, which two cores share. Of its millions of fits, at most <span title="wide-warnings">28</span> warned that they had not converged. Here we repeat one fold of each table. Rounding differs
# between processors, so we ask that the arms' new accuracies lie clearly nearer to their own stored ones than to the other arms'.

# %%
one_set = {"yeast1": datasets.select_datasets()["yeast1"]}
first_fold = "dataset == 'yeast1' and repeat == 0 and fold == 0"
for name, stored in [("wide", run.pivot_by_arm(results)), ("wide/equal", equal)]:
    fresh = run.pivot_by_arm(run.compute_table(name, one_set, max_folds=1))
    arms = fresh.columns[4:]
    pairs = zip(fresh[arms].to_numpy(), stored.query(first_fold)[arms].to_numpy(), strict=True)
    to_own, to_others = np.transpose([compute_score_distances(new, old) for new, old in pairs])
    check(f"{len(arms)} arms a model are nearer to their own scores", to_own, "<", 0.6 * to_others)

# %% [markdown]
# ## Exercise
#
# **How many sets?** The gains of a loss vary between sets with a standard deviation of 0.8 points. How many sets does a 95% interval of ±0.1 need? Would more repeats do instead?
#
# <details><summary>Solution</summary>
#
# We need $1.96 \times 0.8/\sqrt n \le 0.1$, so $n \ge 246$. Repeats remove only the part of the variation that comes from the splits and seeds. The luck of each set's own rows
# remains, and so does any true difference between sets.
#
# </details>

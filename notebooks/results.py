# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Results
#
# On these seven sets we find no gain in accuracy from a correlated loss. Of
# <span title="results-comparisons">98</span> comparisons with the standard loss, none is significantly better or
# worse. Only <span title="results-equivalent">12</span> are shown to be *equivalent*, because most of the sets are
# too small for that. But averaged over the sets, every loss is a fraction of a point *behind* the
# standard one, and no 95% interval for that mean reaches above a gain of
# <span title="results-highest-end">0.4</span> points.
#
# This chapter gives the evidence, and then asks what could have misled us: the choice of
# score, the luck of the best row, the edges of the grids, the solver, and duplicated rows.
#
# Every number on this page is computed from the stored folds of [the study](study.ipynb). They
# concern [this book's reconstruction](losses.ipynb) of the six losses, which need not be the paper's.

# %% tags=["hide-input"]
import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS, check, glue, glue_interval, show_table, text_says
from experiments import protocol, report, storage
from experiments.plots import draw_forest_plot
from experiments.protocol import STUDY_DATASETS
from experiments.report import COMPARED_MODELS, DISPLAY_NAMES, apply_display_names, format_intervals
from experiments.storage import RESULTS_DIRECTORY
from matplotlib.ticker import LogLocator
from scipy import stats

from corrloss.datasets import load
from corrloss.study import GRIDS, compare_datasets, summarize

LIMITS = ["difference", "low", "high"]

# %%
results = storage.read_result("study")
repeated = results.query("model != 'svm-pso'")  # the swarm has one repeat, and its own section

# %% [markdown]
# ## Accuracy
#
# Each model has eight *arms*: the standard loss, the six correlated ones, and *selected*, for which the inner folds
# choose the loss too. A *point* is one percentage point of accuracy.

# %% tags=["hide-input"]
accuracy = report.format_accuracy_table(repeated)
show_table(apply_display_names(accuracy.loc["svm"]))

# %% [markdown]
# <a id="tab-results-svm"></a>**Table 16.1** The SVM's mean accuracy over 50 outer folds, in per cent, with the standard deviation of
# one fold in brackets.

# %% tags=["hide-input"]
boost = accuracy.loc["adaboost"].set_axis(["adaboost"])
show_table(apply_display_names(pd.concat([accuracy.loc["mlp"], boost])))

# %% [markdown]
# <a id="tab-results-network"></a>**Table 16.2** The same for the network, with AdaBoost in the last row.

# %% tags=["remove-cell"]
means = 100 * report.pivot_by_dataset(summarize(repeated), "mean")
majority = 100 * (load("haberman").target == 0).mean()
glue("results-haberman-majority", majority, ".1f")
glue("results-haberman-best", means["haberman"].max(), ".1f")
glue("results-sonar-models", np.ptp(means.xs("standard", level="loss")["sonar"]), ".1f")
within = means.groupby("model").agg(np.ptp)
glue("results-within", within.max(axis=None), ".1f")
text_says(
    "each mean is over 50 outer folds", (repeated.groupby(report.ARM_COLUMNS).size() == 50).all()
)
text_says("on Haberman nothing learns much", means["haberman"].max() < majority + 2)
text_says("no fit gave a warning", not results["n_warnings"].any())

# %% [markdown]
# Within one model and set, the best and the worst arm are at most <span title="results-within">1.1</span> points
# apart. The choice of model can matter more: on Sonar the three baselines span
# <span title="results-sonar-models">3.7</span> points. On Haberman nothing learns much. Always answering "survived" scores
# <span title="results-haberman-majority">73.5</span>%, and the best entry is <span title="results-haberman-best">74.6</span>%. No fit in the study
# gave a warning that it had not converged.
#
# ## Paired differences
#
# The spread in brackets is mostly the luck of the split, which all losses share. So we subtract the
# standard loss's accuracy fold by fold, and study the $k = 50$ differences. They are not independent:
# training sets overlap, and every repeat reuses the same rows. With $s^2$ their variance, we give
# their mean the variance of [Nadeau and Bengio (2003)](../book/references.bib#nadeau2003),
#
# <a id="eq-results-corrected"></a>
#
# $$
# s^2\Bigl(\frac1k + \frac{n_\text{test}}{n_\text{train}}\Bigr) = s^2\Bigl(\frac1{50} + \frac14\Bigr),
# \tag{16.1}
# $$
#
# in a $t$ distribution with $k - 1$ degrees of freedom. The correction is an approximation, made
# so that an interval speaks of new samples from the same source, and not only of new splits of these rows.
# `summarize` adds a small term for folds that tie by luck. [The previous chapter](verdicts.ipynb) explains it, and measures how often the intervals are wrong.

# %%
tests = report.compare_with_standard(results)  # `summarize`, for the SVM and the network together


# %% mystnb={"image": {"alt": "A forest plot with a column for the SVM and one for the network, and seven losses for each of seven data sets. The intervals straddle zero. They are narrow on WDBC and Breast and wide on Sonar and Heart."}} tags=["hide-input"]
def panels(height):
    """For each model: its axes, its comparisons, and their heights, in a block for each set."""
    _, axes = plt.subplots(1, 2, figsize=(4.9, height), sharex=True, sharey=True)
    y = (9 * np.arange(7)[:, None] + np.arange(7)).ravel()
    axes[0].set_yticks(y[3::7], [DISPLAY_NAMES[name] for name in STUDY_DATASETS])
    axes[0].set_ylim(y[-1] + 1.5, -1.5)
    for ax, (model, title) in zip(axes, COMPARED_MODELS.items(), strict=True):
        ax.set_title(title)
        ax.tick_params(left=False)
        yield ax, tests[tests["model"] == model], y


for ax, rows, y in panels(7.5):
    draw_forest_plot(ax, y, 100 * rows[LIMITS], rows["loss"].map(COLORS), margin=1)
ax.figure.supxlabel("gain over the standard loss, in points", size=9)
for loss in tests["loss"].unique():
    ax.plot([], [], "o-", ms=3.5, color=COLORS[loss], label=LABELS.get(loss, loss))
ax.figure.legend(loc="outside upper center", ncols=3, columnspacing=1)
plt.show()

# %% [markdown]
# <a id="fig-results-forest"></a>**Figure 16.1** Accuracy minus that of the standard loss, with
# corrected 95% intervals that are not adjusted for their number. The grey band is ±1 point.
# Each block has $L_1$ to $L_6$ from the top, then selected.

# %% tags=["hide-input"]
marks = np.where(tests["verdict"] == "equivalent", "≈\N{NO-BREAK SPACE}", "")
cells = tests.assign(text=marks + format_intervals(tests, scale=100))
show_table(
    apply_display_names(
        cells.pivot_table("text", ["dataset", "loss"], "model", "first", sort=False)
    )
)

# %% [markdown]
# <a id="tab-results-intervals"></a>**Table 16.3** The <span title="results-comparisons">98</span> comparisons of [Figure 16.1](#fig-results-forest) in numbers: the gain over the
# standard loss, in points, and its 95% interval. The sign ≈ marks a loss that is shown to be equivalent, as the next section defines.

# %% tags=["remove-cell"]
best, worst = (tests.loc[tests["difference"].agg(end)] for end in ["idxmax", "idxmin"])
for name, row in [("best", best), ("worst", worst)]:
    glue(f"results-{name}", 100 * row["difference"], "+.1f")
    glue(
        f"results-{name}-arm",
        f"the {COMPARED_MODELS[row['model']]}’s {row['loss']} arm on {DISPLAY_NAMES[row['dataset']]}",
    )
glue("results-comparisons", len(tests))
glue("results-least-p", tests["p_value"].min(), ".2f")
text_says("every interval covers zero", (tests["p_value"] > 0.05).all())

# The plain paired t-test: independent folds, and a score that is not known to count rows.
naive = report.compare_with_standard(
    results.rename(columns={"accuracy": "plain"}), "plain", independent=True
)
glue("results-naive-gains", len(naive.query("p_value < 0.05 and difference > 0")))
glue("results-naive-losses", len(naive.query("p_value < 0.05 and difference < 0")))

# %% [markdown]
# Every interval covers zero. The largest gain is <span title="results-best">+0.6</span> points, for
# <span title="results-best-arm">the network’s coupled arm on Sonar</span>, and the largest fall is <span title="results-worst">−1.1</span>, for
# <span title="results-worst-arm">the SVM’s selected arm on Sonar</span>. The smallest $p$-value is <span title="results-least-p">0.47</span>, even before Holm's
# adjustment for the <span title="results-comparisons">98</span> comparisons.
#
# The correction matters. A plain paired $t$-test on the same folds would call
# <span title="results-naive-gains">1</span> of the gains and <span title="results-naive-losses">16</span> of the falls significant at the 5% level.
# Those may be real on these very rows, but that test ignores the luck of having drawn them.
#
# ## No difference found, or none there?
#
# An interval that covers zero may only mean that the data are too few. To claim that two losses are
# alike, we must say how small a difference does not matter, and show that the difference is that
# small. We take ±1 point. The Bayesian correlated $t$-test reads the $t$ distribution of
# [(16.1)](#eq-results-corrected) as a posterior, and its mass above, within and below that region gives the
# probabilities that a loss is better, equivalent or worse.

# %% mystnb={"image": {"alt": "Stacked horizontal bars for each loss, data set and model. Grey, for equivalent, fills nearly all of each bar on Breast, most of it on WDBC, and less on the other sets, where more of the rest goes to worse than to better."}} tags=["hide-input"]
shades = {"worse": "#8C510A", "equivalent": "0.85", "better": "#01665E"}
for ax, rows, y in panels(5.5):
    left = np.zeros(len(rows))
    for name, shade in shades.items():
        ax.barh(y, rows[f"p_{name}"], 0.85, left, color=shade, label=name)
        left = left + rows[f"p_{name}"].to_numpy()
    shown = y[rows["verdict"] == "equivalent"]
    ax.scatter(np.full(len(shown), 0.5), shown, 4, "black")
    ax.set(xlabel="probability", xlim=(0, 1))
ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
plt.show()

# %% [markdown]
# <a id="fig-results-posterior"></a>**Figure 16.2** The probabilities that a loss is worse than the
# standard one by more than a point, within a point of it, or better by more than a point. Each
# block has $L_1$ to $L_6$ from the top, then selected. A dot marks a probability of equivalence of 0.95
# or more.

# %% tags=["hide-input"]
counts = pd.DataFrame(
    {
        "shown equivalent": tests["verdict"] == "equivalent",
        "no difference found": tests["verdict"] == "no difference found",
        "gain of 1 ruled out": tests["p_better"] < 0.05,
        "gain of 2 ruled out": report.compare_with_standard(results, rope=0.02)["p_better"] < 0.05,
    }
)
verdicts = counts.groupby(tests["dataset"], sort=False).sum()
half_widths = 100 * (tests["high"] - tests["difference"])
verdicts["half-width"] = half_widths.groupby(tests["dataset"]).median()
show_table(apply_display_names(verdicts), ".1f")

# %% [markdown]
# <a id="tab-results-verdicts"></a>**Table 16.4** Counts among each set's 14 comparisons. A loss is shown equivalent if the probability of that is at
# least 0.95. A gain of more than one point, or two, is ruled out if its probability is below 0.05. The last column is
# the median half-width of the intervals, in points.

# %% tags=["remove-cell"]
glue("results-equivalent", counts["shown equivalent"].sum())
glue("results-undecided", counts["no difference found"].sum())
glue("results-two-ruled-out", counts["gain of 2 ruled out"].sum())
glue("results-sonar-width", verdicts.loc["sonar", "half-width"], ".1f")
glue("results-endless", 1 - np.sqrt(0.25 / (0.25 + 1 / 50)), ".0%")
text_says(
    "no comparison is significantly better or worse",
    counts[["shown equivalent", "no difference found"]].any(axis=1).all(),
)

# %% [markdown]
# So <span title="results-equivalent">12</span> comparisons are shown to be equivalent, and in the other
# <span title="results-undecided">86</span> we have only found no difference. A gain of two points is ruled out in
# <span title="results-two-ruled-out">74</span>. On Sonar a typical interval is ±<span title="results-sonar-width">4.4</span> points,
# so a real gain of a point or two could pass unseen there. More repeats would not help. The
# $\tfrac14$ in [(16.1)](#eq-results-corrected) does not shrink, and endless repeats would cut the standard
# error by only <span title="results-endless">4%</span>. Only more rows or more sets would narrow the intervals.
#
# ## Across the seven sets
#
# A small gain that recurs on every set could hide in each of those intervals. Here each set counts
# once, with its mean difference, and the interval is an ordinary $t$ interval over the seven.

# %% tags=["hide-input"]
across = compare_datasets(results.query("model in @COMPARED_MODELS")).set_index(["model", "loss"])
gains = 100 * report.pivot_by_dataset(tests, "difference")
overall = gains.apply(report.compute_t_interval, axis=1)[LIMITS]
table = across[["wins", "defeats", "mean_rank"]].rename(columns={"mean_rank": "mean rank"})
table["mean gain"] = format_intervals(overall, ".2f")
table["p"] = across["p_value"]
show_table(apply_display_names(table), ".2f")

# %% [markdown]
# <a id="tab-results-across"></a>**Table 16.5** Each arm against its model's standard loss. Wins and defeats count the sets on which its mean
# is higher and lower. Its rank is among the model's eight arms, with 1 the best. The mean gain is in points, with its 95% interval,
# and $p$ is from Wilcoxon's signed-rank test.

# %% tags=["remove-cell"]
for model in COMPARED_MODELS:
    glue(f"results-friedman-{model}", across.loc[model, "p_friedman"].iloc[0], ".2g")
glue("results-highest-end", overall["high"].max(), ".1f")
glue("results-wilcoxon-floor", stats.wilcoxon(np.arange(1, 8)).pvalue, ".3f")
glue("results-deficit-least", -overall["difference"].max(), ".2f")
glue("results-deficit-most", -overall["difference"].min(), ".2f")
text_says("all 14 arms are behind on average", (overall["difference"] < 0).all())
text_says("every interval of a mean gain lies within ±1 point", (overall.abs() < 1).all(axis=None))
text_says(
    "selected is the SVM's worst arm", overall.loc["svm", "difference"].idxmin() == "selected"
)
text_says(
    "the standard loss has the best mean rank in both models",
    all(across.loc[model, "mean_rank"].idxmin() == "standard" for model in COMPARED_MODELS),
)
friedman = across["p_friedman"].xs("standard", level="loss")
text_says("only the SVM's arms probably differ", friedman["svm"] < 0.05 < friedman["mlp"])

# %% [markdown]
# No such gain appears. The standard loss has the best mean rank in both models, and all 14 other arms are
# behind it on average, by <span title="results-deficit-least">0.06</span> to <span title="results-deficit-most">0.38</span> points. Every interval
# lies within ±1 point, so **on average the losses are equivalent in practice**, which most single sets
# could not show. That extends to other sets only as far as these seven are typical of them, which
# [Thirty-one more data sets](wide.ipynb) tests.
#
# Is the small deficit real? Friedman's test [(Demšar, 2006)](../book/references.bib#demsar2006), of the hypothesis that a model's eight arms are all alike, gives
# $p$ = <span title="results-friedman-svm">0.0051</span> for the SVM and <span title="results-friedman-mlp">0.23</span> for the network. So the
# SVM's arms probably do differ. It need not be a fault of the losses themselves: a wider search on small inner folds
# can cost that much, and the selected arm, with the widest, is the SVM's worst arm. We cannot single out one loss. The
# $p$-values and intervals in [Table 16.5](#tab-results-across) are unadjusted, and with seven sets Wilcoxon's $p$ is never below
# <span title="results-wilcoxon-floor">0.016</span>, so none could survive Holm's adjustment for 14. Nor are the 14 arms
# independent witnesses, since each model's seven share one baseline, and its luck.
#
# ### Other scores
#
# Accuracy can hide a gain on the smaller class, or in the ranking of the samples. The inner folds chose by accuracy
# throughout, so the other scores describe the same fitted models; tuning for another score might give other results.

# %% tags=["hide-input"]
others = {score: report.compare_with_standard(results, score) for score in report.SCORES}
by_score = {
    score: 100 * report.pivot_by_dataset(rows, "difference") for score, rows in others.items()
}
table = pd.DataFrame({score: table.mean(axis=1) for score, table in by_score.items()})
show_table(apply_display_names(table), "+.2f")

# %% [markdown]
# <a id="tab-results-scores"></a>**Table 16.6** The gain over the standard loss in each of four scores, in points, averaged over the seven sets.
# AUC is the area under the ROC curve.

# %% tags=["hide-cell"]
levels = {
    score: report.pivot_by_dataset(summarize(repeated, score), "mean")
    for score in report.SCORES[1:]
}
show_table(apply_display_names(100 * pd.concat(levels)), ".1f")

# %% [markdown]
# <a id="tab-results-scores-by-set"></a>**Table 16.7** (folded above) The means of the three other scores on each set, in per cent.

# %% tags=["remove-cell"]
rest = pd.concat([others[score] for score in report.SCORES[1:]])
glue("results-other-tests", len(rest))
text_says("no comparison of another score is significant", (rest["p_holm"] > 0.05).all())
for score, name in [("f1", "f1"), ("auc", "auc")]:
    elsewhere = by_score[score].drop(columns="haberman").mean(axis=1)
    glue(f"results-{name}-elsewhere", elsewhere.abs().max(), ".1f")
    text_says(
        f"the largest movement in {DISPLAY_NAMES[score]} is on Haberman",
        by_score[score].abs().max().idxmax() == "haberman",
    )

# %% [markdown]
# Of these <span title="results-other-tests">294</span> further comparisons, none is significant after Holm's adjustment.
# The largest movements in F1 and AUC are on Haberman. There a model that almost never predicts the
# smaller class is about as accurate as any, so tuning for accuracy hardly fixes the other scores. Without
# Haberman, no arm's mean moves by more than <span title="results-f1-elsewhere">1.1</span> points of F1 or
# <span title="results-auc-elsewhere">0.3</span> of AUC.
#
# ## The best of many rows
#
# The paper's most striking gain is on Sonar, where its best network with a new loss has 0.826
# and the baseline 0.800. But the best of many rows beats a baseline even if all are equally good.
# By how much?
#
# Suppose that the baseline and $M$ other rows have the same true accuracy, and that chance adds to
# each an independent normal error of standard deviation $\sigma$. Luck that all rows share drops
# out. Given the baseline's error $\sigma z$, the best row leads by less than $g$ only if all $M$ do, so
#
# <a id="eq-results-lead"></a>
#
# $$
# P(\text{lead} \ge g) = 1 - \int \varphi(z)\,\Phi(z + g/\sigma)^M\,dz ,
# \tag{16.2}
# $$
#
# with $\varphi$ and $\Phi$ the standard normal density and distribution function. We do not know
# the paper's $M$ or $\sigma$. Its row names suggest several variants of each loss, so we try 6 and
# 24 rows. For $\sigma$ our own networks on Sonar give three values, which answer three questions.
#
# - **One repeat.** How much does a row move against the others when splits and seeds are redrawn?
# - **All repeats.** The same for a mean of ten repeats, each with new splits: $\sqrt{10}$ times less.
# - **Corrected.** How much might it move on another sample of Sonar's size? This is
#   [(16.1)](#eq-results-corrected), halved because that is the variance of a difference of two rows.

# %% tags=["hide-input"]
noise = report.estimate_standard_errors(results, "sonar", "mlp")
reported = report.PAPER_LEAD
draws = np.random.default_rng(0).normal(size=(100_000, 49))
leads = np.maximum.accumulate(draws[:, 1:], axis=1) - draws[:, :1]  # column M − 1 has M rows
chance = pd.DataFrame({"σ, in points": 100 * pd.Series(noise)})
for M in [6, 24]:
    chance[f"mean lead, {M} rows"] = chance["σ, in points"] * leads[:, M - 1].mean()
for M in [6, 24]:
    chance[f"P(lead ≥ 2.6), {M} rows"] = [
        report.compute_lead_probability(reported, M, sigma) for sigma in noise.values()
    ]
show_table(chance, ".2f")

# %% [markdown]
# <a id="tab-results-chance"></a>**Table 16.8** For each level of noise σ: the mean lead of the best of 6 or 24 equally good rows, in points,
# and the probability that it reaches the paper's 2.6 points.

# %% tags=["hide-input"]
simulated = [(sigma * leads[:, [5, 23]] >= reported).mean(axis=0) for sigma in noise.values()]
check("the formula agrees with a simulation", chance.filter(like="P("), "==", simulated, 0.01)

# %% [markdown]
# The model can be checked without assuming normal errors. Within each repeat, shuffle the names of
# the seven losses. No name is then better than another, and the best one's lead is pure chance.

# %%
sonar = results.query("dataset == 'sonar' and model == 'mlp' and loss != 'selected'")
scores = report.compute_repeat_accuracies(sonar).unstack("repeat").to_numpy()  # losses × repeats
shuffled = np.random.default_rng(1).permuted(np.tile(scores, (5000, 1, 1)), axis=1)
by_chance = 100 * (shuffled[:, 1:].max(axis=1) - shuffled[:, 0]).mean()

# %% mystnb={"image": {"alt": "Three panels of a lead that rises with the number of rows. The paper's lead of 2.6 points is a dashed line, far above the band for all repeats and inside the bands for one repeat and for the corrected noise."}} tags=["hide-input"]
fig, axes = plt.subplots(1, 3, figsize=(7.2, 2.8), sharey=True)
sizes, band = np.arange(1, 49), np.quantile(leads, [0.1, 0.9], axis=0)
for ax, (name, sigma) in zip(axes, chance["σ, in points"].items(), strict=True):
    ax.fill_between(sizes, *sigma * band, color="0.88")
    ax.plot(sizes, sigma * leads.mean(axis=0), color="black")
    ax.axhline(100 * reported, color="black", ls="--", lw=0.8)
    ax.set(xscale="log", title=f"{name}, σ = {sigma:.1f}", xlabel="rows, M")
    ax.set_xticks([1, 3, 6, 12, 24, 48], [1, 3, 6, 12, 24, 48])
    ax.minorticks_off()
axes[0].text(1, 100 * reported + 0.15, "the paper's lead")
axes[0].set_ylabel("lead of the best row, in points")
plt.show()

# %% [markdown]
# <a id="fig-results-chance"></a>**Figure 16.3** The lead of the best of $M$ equally good rows over an
# equally good baseline, at the three levels of noise that our networks show on Sonar. Lines are
# means, and bands hold the middle 80%.

# %% tags=["remove-cell"]
glue("results-shuffled", by_chance, ".1f")
glue("results-sonar-lead", gains.loc["mlp", "sonar"].drop("selected").max(), "+.1f")
text_says(
    "shuffling gives about the lead that the model predicts",
    np.isclose(by_chance, chance.loc["one repeat", "mean lead, 6 rows"], rtol=0.25),
)
text_says(
    "with the noise of ten repeats the probability is below 1%",
    chance.loc["all repeats", "P(lead ≥ 2.6), 24 rows"] < 0.01,
)
for name, key in [("one repeat", "one"), ("corrected", "corrected")]:
    for M in [6, 24]:
        glue(f"results-chance-{key}-{M}", chance.loc[name, f"P(lead ≥ 2.6), {M} rows"], ".0%")
glue("results-lead-one", chance.loc["one repeat", "mean lead, 6 rows"], ".1f")

# %% [markdown]
# Shuffling gives a mean lead of <span title="results-shuffled">1.7</span> points for one repeat and six rows, and
# [(16.2)](#eq-results-lead) gives <span title="results-lead-one">1.9</span>. With the noise of one repeat, chance reaches the
# paper's 2.6 points with a probability of <span title="results-chance-one-6">34%</span> for 6 rows and
# <span title="results-chance-one-24">57%</span> for 24. With that of ten repeats on new splits, the probability
# is below 1%. As far as we know the paper keeps its splits from one repeat to the next,
# which should put its noise between those two. With the corrected noise, which
# is the one that bears on new data, the probabilities are <span title="results-chance-corrected-6">48%</span> and
# <span title="results-chance-corrected-24">71%</span>.
#
# So a lead of 2.6 points that held over many new splits would be a real fact about these 208 rows, and
# still weak evidence of a loss that is better on other data. This does not show that the paper's gain *is* chance: its formulas, its baseline and its
# noise may all differ from ours. The best of our own six losses leads by <span title="results-sonar-lead">+0.6</span> points.
#
# The same effect can be watched inside the study. On the inner folds the arm with the most
# candidates must look best, and the outer folds show how much of that is real.

# %% tags=["hide-input"]
paired = results.query("model in @COMPARED_MODELS").groupby(["model", "loss"])[
    ["inner_score", "accuracy"]
]
promise = 100 * (paired.mean().xs("selected", level=1) - paired.mean().xs("standard", level=1))
promise = promise.loc[[*COMPARED_MODELS]].set_axis(["inner folds", "outer folds"], axis=1)
show_table(apply_display_names(promise), "+.2f")

# %% [markdown]
# <a id="tab-results-promise"></a>**Table 16.9** The selected arm's mean gain over the standard loss, in points, on the inner folds that
# chose it and on the outer folds that test it.

# %% tags=["remove-cell"]
text_says("the selected arm gains on the inner folds", (promise["inner folds"] > 0.5).all())
text_says("none of the inner gain survives", (promise["outer folds"] < 0).all())

# %% [markdown]
# None of the inner gain survives. A cross-validation without nesting would have reported something
# like the first column.
#
# ## Accuracy against cost
#
# The time to refit the chosen model depends on what was chosen: a network that stops after 3 epochs is
# cheaper than one that runs for 80. Times so short
# are noisy. In the first repeat the SVM and the SVM by swarm make the very same standard fits, yet their
# medians differ by a factor of up to <span title="results-retimed">1.2</span>.
# [Speed and scale](speed.ipynb) has the controlled timings.

# %% tags=["hide-input"]
milliseconds = 1000 * report.compute_refit_seconds(results)
show_table(apply_display_names(milliseconds), ".1f")

# %% [markdown]
# <a id="tab-results-times"></a>**Table 16.10** The median time to refit the chosen model, in milliseconds of CPU time on one thread.
# It includes building $F$.

# %% mystnb={"image": {"alt": "A scatter plot with time on a logarithmic axis. The standard SVM is leftmost, the correlated SVMs and the networks lie to its right at about the same accuracy, and AdaBoost is rightmost and lowest."}} tags=["hide-input"]
fig, ax = plt.subplots(figsize=(4.9, 4))
cost = milliseconds.apply(stats.gmean, axis=1)
markers = {"svm": "o", "mlp": "^", "adaboost": "s"}
for (model, loss), mean in means.mean(axis=1).items():
    ax.scatter(
        cost[model, loss], mean, 36, marker=markers[model], fc="none", ec=COLORS[loss], lw=1.5
    )
for model, marker in markers.items():
    ax.plot([], [], marker, color="black", mfc="white", label=DISPLAY_NAMES[model])
for loss, colour in COLORS.items():
    ax.plot([], [], color=colour, lw=5, label=LABELS.get(loss, loss))
ax.set(xscale="log", xlabel="time of a refit, in ms", ylabel="mean accuracy, %")
ax.xaxis.set_major_locator(LogLocator(subs=[1, 2, 5]))
ax.minorticks_off()
ax.xaxis.set_major_formatter("{x:g}")
fig.legend(loc="outside upper center", ncols=3, columnspacing=1)
plt.show()

# %% [markdown]
# <a id="fig-results-cost"></a>**Figure 16.4** Accuracy against the time of a refit, averaged over the
# seven sets (the time geometrically). The swarm is left out, since it has only one repeat.

# %% tags=["remove-cell"]
slowdowns = report.compute_slowdowns(results).apply(stats.gmean, axis=1)
for model in COMPARED_MODELS:
    glue(f"results-slow-{model}-least", slowdowns[model].min(), ".1f")
    glue(f"results-slow-{model}-most", slowdowns[model].max(), ".1f")
text_says(
    "the standard SVM is both the cheapest arm and the most accurate",
    cost.drop("svm-pso").idxmin() == means.mean(axis=1).idxmax() == ("svm", "standard"),
)
twice = report.compute_refit_seconds(results.query("repeat == 0")).xs("standard", level="loss")
retimed = twice.loc["svm"] / twice.loc["svm-pso"]
glue("results-retimed", max(retimed.max(), 1 / retimed.min()), ".1f")

# %% [markdown]
# On average the standard SVM is both the cheapest arm and the most accurate. Averaged over the sets, a
# correlated loss multiplies the time of a refit by <span title="results-slow-svm-least">1.9</span> to
# <span title="results-slow-svm-most">3.3</span> for the SVM, and by <span title="results-slow-mlp-least">1.6</span> to
# <span title="results-slow-mlp-most">1.8</span> for the network. Tuning costs more again, since there are 9 or 6 choices of
# $F$ for each setting of the standard loss.
#
# ## What the inner folds picked
#
# A grid that stops too soon can hide a gain or invent one. [Figure 16.5](#fig-results-picks) shows how often each value
# was picked, for the standard loss and for the six correlated losses together.

# %% mystnb={"image": {"alt": "Heat maps with a row for each data set and a column for each value of C, gamma, mass, depth, epochs and the number of stumps. Picks are spread widely, and several first and last columns are well used."}} tags=["hide-input"]
picks = report.list_selected_params(repeated.query("loss != 'selected'"))
picks["value"] = [str(len(v) if isinstance(v, list) else v) for v in picks["value"]]
picks["correlated"] = picks["loss"] != "standard"


def shares(model, setting, correlated):
    """How often each value of the grid was picked on each set, in per cent."""
    rows = picks.query("model == @model and setting == @setting and correlated == @correlated")
    values = [str(len(v) if isinstance(v, tuple) else v) for v in GRIDS[model][setting]]
    table = 100 * pd.crosstab(rows["dataset"], rows["value"], normalize="index")
    return table.reindex(index=STUDY_DATASETS, columns=values, fill_value=0)


compared = [("svm", "C"), ("svm", "gamma"), ("mlp", "epochs"), ("mlp", "hidden_layer_sizes")]
layout = [(*key, correlated) for key in compared for correlated in [False, True]]
layout += [("svm", "neighbor_mass", True), ("svm", "similarity", True)]
layout += [("mlp", "neighbor_mass", True), ("adaboost", "n_estimators", False)]
fig, axes = plt.subplots(6, 2, figsize=(4.9, 11.5), sharey=True)
fig.get_layout_engine().set(hspace=0.08)
for ax, (model, setting, correlated) in zip(axes.flat, layout, strict=True):
    table = shares(model, setting, correlated)
    ax.imshow(table, cmap="Blues", vmin=0, vmax=160, aspect="auto")
    for (i, j), share in np.ndenumerate(table):
        ax.text(j, i, f"{share:.0f}" if share else "", ha="center", va="center", size=8)
    ticks = [value.removesuffix("/d").replace("_", "\n") for value in table]
    ax.set_xticks(range(len(ticks)), ticks, size=8)
    ax.set_yticks(range(7), [DISPLAY_NAMES[name] for name in STUDY_DATASETS], size=8)
    ax.set_xlabel("γ·d" if setting == "gamma" else DISPLAY_NAMES.get(setting, setting), labelpad=1)
    kind = "correlated" if correlated else "standard"
    ax.set_title(
        f"{COMPARED_MODELS[model]}, {kind}" if model in COMPARED_MODELS else "AdaBoost", size=9
    )
plt.show()

# %% [markdown]
# <a id="fig-results-picks"></a>**Figure 16.5** The share of outer folds, in per cent, in which the
# inner folds picked each value. In a tie the leftmost value wins.

# %% tags=["hide-input"]
edges = {}
for model, setting, correlated in sorted(layout, key=lambda key: key[:2], reverse=True):
    if setting != "similarity":
        table, row = shares(model, setting, correlated), {}
        for end, column in [("lowest", table.iloc[:, 0]), ("highest", table.iloc[:, -1])]:
            row[end] = f"{column.mean():.0f} ({DISPLAY_NAMES[column.idxmax()]} {column.max():.0f})"
        edges[model, setting, "correlated" if correlated else "standard"] = row
show_table(apply_display_names(pd.DataFrame.from_dict(edges, orient="index")))

# %% [markdown]
# <a id="tab-results-edges"></a>**Table 16.11** The share of picks, in per cent, at the lowest and at the highest value of each grid.
# In brackets is the set on which that share is largest, with its share there.

# %% [markdown]
# The grids of $C$ and of the epochs enclose most picks, though Haberman scatters over all of $C$. Where
# $C$ does stop too soon, that [favours the correlated losses](regression.ipynb). Other edges are in
# common use.
#
# - **The smallest $\gamma$** is common, above all on Heart and German. There the RBF kernel is already
#   nearly linear, and a smaller $\gamma$ would mostly trade against a larger $C$. Iono often takes the
#   largest. The standard and the correlated losses lean the same way.
# - **The smallest mass** is the commonest. Beyond that edge lies the standard loss itself, and ties
#   fall there too.
# - **The largest mass**, 8, takes about the share that picking at random would give it. We did not
#   search beyond it, so the study says nothing about stronger coupling.
# - **Depth** is bounded by the paper's four layers, and **AdaBoost** takes all 400 stumps in some folds,
#   so it may be a little short of its best.

# %% tags=["hide-input"]
chosen = report.list_selected_params(repeated.query("loss == 'selected'")).query(
    "setting == 'loss'"
)
chosen = 100 * pd.crosstab(chosen["model"], chosen["value"], normalize="index")
show_table(apply_display_names(chosen.loc[[*COMPARED_MODELS], [*LABELS]].T), ".0f")

# %% [markdown]
# <a id="tab-results-chosen"></a>**Table 16.12** The share of outer folds, in per cent, in which the selected arm picked each loss.

# %% [markdown]
# When the inner folds choose the loss too, they mostly pick a correlated one, although the standard loss wins ties. That is no evidence
# against it: it has fewer
# than 3% of the candidates, and [Table 16.9](#tab-results-promise) shows what the others' lead is worth.
#
# ## Does a lower objective classify better?
#
# Our solver, [MM](fast_solver.ipynb), and the swarm were given the same final problems: the same rows, $C$, $\gamma$, loss and $F$,
# for five folds of each set.

# %% tags=["hide-input"]
swarm = results.query("model == 'svm-pso'")
pairs = swarm.query("loss not in ['standard', 'selected']").assign(
    excess=lambda rows: 100 * (rows["objective"] / rows["mm_objective"] - 1),
    gain=lambda rows: 100 * (rows["mm_accuracy"] - rows["accuracy"]),
)
by_loss = pairs.groupby("loss", sort=False)
solver_gains = report.pivot_by_dataset(
    pairs.groupby(report.ARM_COLUMNS, sort=False)["gain"].mean().reset_index(), "gain", ["loss"]
)
swarm_tests = summarize(swarm).query("loss != 'standard'")
table = {
    "swarm's objective above MM's, %": by_loss["excess"].median(),
    "MM's gain over the swarm": format_intervals(
        solver_gains.apply(report.compute_t_interval, axis=1), ".2f"
    ),
    "swarm's gain over the standard SVM": 100 * swarm_tests.groupby("loss")["difference"].mean(),
}
show_table(apply_display_names(pd.DataFrame(table, solver_gains.index)), ".2f")

# %% [markdown]
# <a id="tab-results-solvers"></a>**Table 16.13** The two solvers on equal problems. The first column is a median. The gains are in points of
# accuracy, and the interval is a 95% $t$ interval over the seven sets.

# %% mystnb={"image": {"alt": "A scatter plot of MM's gain in accuracy against the swarm's excess objective. Most dots lie exactly on zero, and the others on both sides of it, at small and large excesses alike."}} tags=["hide-input"]
fig, ax = plt.subplots(figsize=(4.9, 3.6))
ax.axhline(0, color="0.6", lw=0.8, zorder=0)
for loss, rows in by_loss:
    ax.scatter(rows["excess"], rows["gain"], 12, COLORS[loss], alpha=0.8, label=LABELS[loss])
ax.set_xscale("symlog", linthresh=1)
ax.xaxis.set_major_formatter("{x:g}")
ax.set_xlabel("the swarm's objective above MM's, % (logarithmic beyond 1)")
ax.set_ylabel("MM's gain in accuracy, in points")
fig.legend(loc="outside upper center", ncols=3, columnspacing=1)
plt.show()

# %% [markdown]
# <a id="fig-results-solvers"></a>**Figure 16.6** Each dot is one problem, solved both ways. To the
# right, the swarm stopped further above MM's objective. Above zero, MM's model classified the test
# fold better.

# %% tags=["remove-cell"]
solver_gain = report.compute_t_interval(solver_gains.mean())
glue_interval("results-solver-gain", solver_gain, scale=1)
glue("results-solver-problems", len(pairs))
glue("results-solver-lower", (pairs["excess"] > 0.1).sum())
text_says("MM never ends more than 0.1% above the swarm", (pairs["excess"] > -0.1).all())
glue("results-solver-wins", (pairs["gain"] > 1e-9).sum())
glue("results-solver-defeats", (pairs["gain"] < -1e-9).sum())
text_says("the lower objective buys no accuracy", solver_gain["low"] < 0 < solver_gain["high"])
text_says("with the swarm no loss differs significantly", (swarm_tests["p_holm"] > 0.05).all())
text_says("the solvers tie on most folds", (pairs["gain"].abs() < 1e-9).mean() > 0.5)

# %% [markdown]
# MM is the better optimiser. Its objective is more than 0.1% lower on <span title="results-solver-lower">133</span> of the
# <span title="results-solver-problems">210</span> problems, and on none is it that much higher. **That buys no accuracy.** Its gain
# over the swarm is <span title="results-solver-gain">−0.01 [−0.19, 0.17]</span> points. It wins <span title="results-solver-wins">31</span> folds, loses
# <span title="results-solver-defeats">36</span> and ties the rest. This is what we should expect if the new objective is no
# better a guide than the standard one, from whose solution both solvers start. It also suggests that our null
# result does not come from replacing the paper's solver: with the swarm, too, no loss differs significantly
# from the standard SVM.
#
# ## Breast's duplicates
#
# Many rows of Breast have the same features as another. With ordinary folds, a test row may then
# have a twin among the training rows, and a model can score on it from memory. It could matter more
# for a correlated loss, since twins have $F_{ij} = 1$. So we ran Breast again, with the same grids,
# keeping equal rows together in the outer and the inner folds (`make grouped`).

# %%
X, y = load("breast", return_X_y=True)
row_id = np.unique(X, axis=0, return_inverse=True)[1]


def twinned(run):
    """The test rows of all outer folds that have a twin in their training rows."""
    (study,) = protocol.build_studies(run, datasets=["breast"], models=["svm"])
    splits = [fold.outer for fold in study.folds]
    return np.concatenate([test[np.isin(row_id[test], row_id[train])] for train, test in splits])


leaked = twinned("study")
check("with grouped folds no test row has a twin", len(twinned("grouped")), "==", 0)

# %% [markdown]
# The two runs have different folds, so they cannot be paired. But each repeat tests every row once,
# and repeats are independent draws of the splits. The intervals are two-sample $t$ intervals over
# repeats, and so speak of this data set only. The grouped run has <span title="results-grouped-repeats">10</span> repeats.

# %% tags=["hide-input"]
grouped = storage.read_result("grouped")
ordinary, apart = (
    100 * report.compute_repeat_accuracies(rows)["breast"].unstack("repeat")
    for rows in [repeated, grouped]
)
ordinary, apart = ordinary.loc[means.index], apart.loc[means.index]
leak = pd.DataFrame({"ordinary": ordinary.mean(axis=1), "grouped": apart.mean(axis=1)})
leak["inflation"] = leak["ordinary"] - leak["grouped"]
repeats = np.array([ordinary.shape[1], apart.shape[1]])
squares = repeats[0] * ordinary.var(axis=1, ddof=0) + repeats[1] * apart.var(axis=1, ddof=0)
error = np.sqrt(squares / (repeats.sum() - 2) * (1 / repeats).sum())
leak["low"], leak["high"] = stats.t.interval(0.95, repeats.sum() - 2, leak["inflation"], error)
inflation = format_intervals(leak.rename(columns={"inflation": "difference"}), ".2f")
show_table(apply_display_names(leak[["ordinary", "grouped"]].assign(inflation=inflation)), ".2f")

# %% [markdown]
# <a id="tab-results-twins"></a>**Table 16.14** Accuracy on Breast, in per cent, with ordinary folds and with equal rows grouped together.
# The inflation is the first minus the second, in points, with its 95% interval.

# %% tags=["remove-cell"]
glue("results-twinned", len(leaked) / (len(y) * 10), ".0%")
glue("results-twinned-benign", (y[leaked] == 0).mean(), ".0%")
glue("results-grouped-repeats", apart.shape[1])
glue("results-leak-mean", leak["inflation"].mean(), "+.2f")
glue("results-leak-most", leak["inflation"].abs().max(), ".2f")
glue("results-leak-below", f"{(leak['high'] < 0).sum()} of the {len(leak)}")
text_says("no interval of the inflation lies above zero", (leak["low"] < 0).all())
text_says(
    "with grouped folds no loss differs significantly",
    (report.compare_with_standard(grouped)["p_holm"] > 0.05).all(),
)

# %% [markdown]
# Under ordinary folds <span title="results-twinned">40%</span> of the test rows have a twin in training. Yet we find no
# inflation. It is <span title="results-leak-mean">−0.05</span> points on average, no arm moves by more than
# <span title="results-leak-most">0.34</span>, and no interval lies above zero. In <span title="results-leak-below">1 of the 17</span> it lies below zero, which is the
# opposite of a leak. The likely reason for the absence is that <span title="results-twinned-benign">98%</span> of those rows are benign,
# the dense class, which is easy to get right without a twin. With grouped folds, as before, no
# correlated loss differs significantly from the standard one.
#
# As a check on the stored run, we compute the standard SVM's first grouped repeat again, and one
# fold of a correlated loss.

# %%
part = {"models": ["svm"], "n_jobs": 1}
again = pd.concat(
    [
        protocol.compute_table("grouped", losses=["standard"], **part),
        protocol.compute_table("grouped", losses=["density"], max_folds=1, **part).query(
            "loss == 'density'"
        ),
    ]
)
agreement = report.compute_agreement(again, grouped)
same = agreement.loc[("svm", "standard"), "same objective"]
check("most folds have the stored objective, %", same, ">=", 60)
check("the inner scores hardly move, %", agreement["inner gap"], "<", 0.2)
check("the accuracies hardly move, %", agreement["shift"].abs(), "<", 1)

# %% [markdown]
# ## Limits
#
# - The losses are a reconstruction. Other formulas could do better, and
#   [Your own loss](own_loss.ipynb) shows how to put one through this same study.
# - Seven small sets, with no noise added to their labels, are a narrow sample of problems, and leave most
#   comparisons inconclusive. [Thirty-one more data sets](wide.ipynb) takes up the question that they leave open, and
#   [the controlled problems](controlled.ipynb) look for conditions that suit these losses better.
# - Here $F$ comes from the features, which the model sees too. [A later chapter](side_info.ipynb) tests an $F$ that comes
#   from side information.
# - The baselines are tuned, early stopping included. Against an untuned baseline, a loss that
#   merely regularises can look useful.
#
# ## Downloads
#
# | Table | Files |
# |---|---|
# | Mean accuracy and its spread | [CSV](results/tables/study_accuracy.csv), [LaTeX](results/tables/study_accuracy.tex) |
# | Time of a refit, in milliseconds | [CSV](results/tables/study_milliseconds.csv), [LaTeX](results/tables/study_milliseconds.tex) |
# | All four scores, with intervals, tests and verdicts | [CSV](results/tables/study_summary.csv) |
# | Every outer fold | [CSV](results/study.csv), [manifest](results/study.json) |
# | Grouped Breast: mean accuracy | [CSV](results/tables/grouped_accuracy.csv), [LaTeX](results/tables/grouped_accuracy.tex) |
# | Grouped Breast: tests, and every fold | [tests](results/tables/grouped_summary.csv), [folds](results/grouped.csv), [manifest](results/grouped.json) |
#
# The LaTeX tables need the package `booktabs`. The files call the network `mlp`, and the SVM by swarm, which has one repeat, `svm-pso`. See
# [Citing](../book/citing.md) for how to credit them.

# %% tags=["hide-input"]
current, described = [], []
for name, rows in [("study", results), ("grouped", grouped)]:
    files = report.render_downloads(name, rows)
    current += [
        (RESULTS_DIRECTORY / "tables" / file).read_text("utf-8") == files[file] for file in files
    ]
    manifest = json.loads((RESULTS_DIRECTORY / f"{name}.json").read_text("utf-8"))
    stored_grids = [study["models"][0]["grid"] for study in manifest["protocol"]["studies"]]
    planned = [
        study.manifest["protocol"]["models"][0]["grid"] for study in protocol.build_studies(name, 1)
    ]
    described.append(manifest["rows"] == len(rows) and stored_grids == planned)
check("every download matches the stored folds", sum(current), "==", len(current))
check("both manifests match the folds and the grids", sum(described), "==", len(described))

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can the verdicts be trusted?
#
# `summarize` calls a loss "better", "worse" or "equivalent", and gives a 95% interval for its
# difference from the standard loss. This chapter says how, and then counts how often that is wrong,
# on simulated studies in which the true difference is known.
#
# ## The method
#
# Both losses are scored on the same $k$ test folds, which gives $k$ differences with a mean $\bar d$ and
# a variance $s^2$. If they were independent, the variance of $\bar d$ would be $s^2/k$. They are not,
# and `summarize` makes four corrections.
#
# 1. **Training sets overlap.** So $s^2/k$ becomes $s^2(1/k + n_\text{test}/n_\text{train})$, following
#    [Nadeau and Bengio (2003)](../book/references.bib#nadeau2003). More repeats shrink only the first term.
# 2. **Two classifiers can tie by luck.** Then $s = 0$, and the interval would have no width. But if
#    they disagree on a share $p$ of all cases, they still agree on $m$ test rows with probability
#    $(1 - p)^m \approx e^{-pm}$, which is above 5% until $p \approx 3/m$. This is the *rule of three*. So we add
#    the variance that by itself gives an interval of $\pm 3/m$.
# 3. **Rows of one group are not independent.** With $g$ groups, the degrees of freedom are at most $g - 1$.
# 4. **Few groups allow few splits.** A split that several repeats draw counts once in $k$, with its mean score.
#
# Together they give the interval $\bar d \pm t\,\sigma$, where $t$ is the 97.5% point of Student's distribution with
# $\min(k, g) - 1$ degrees of freedom, and
#
# <a id="eq-verdicts-error"></a>
#
# $$
# \sigma^2 = s^2\Bigl(\frac1k + \frac{n_\text{test}}{n_\text{train}}\Bigr) + \Bigl(\frac{3}{1.96\,m}\Bigr)^2 .
# \tag{15.1}
# $$
#
# For accuracy, $m$ is the number of rows that are tested, each counted once. For balanced accuracy, F1 and AUC,
# a row of a rare class weighs more, so $m$ is at most twice the rows of the rarest class. Regression
# scores and log loss do not count rows, and have no second term.
#
# The same $t$ distribution, centred on $\bar d$, gives the probability that the true difference is within
# ±1 point, as in the Bayesian correlated $t$-test of [Corani and Benavoli (2015)](../book/references.bib#corani2015).
# The verdict is "equivalent" if that is at least 95%. Otherwise it is "better" or "worse" if the $t$-test's
# p-value, after Holm's correction for the number of comparisons, is below 5%.
#
# Here is [(15.1)](#eq-verdicts-error) by hand, on one simulated study with 200 rows in 8 groups, and ten repeats of five folds.

# %%
import numpy as np
from booktools import check
from experiments import coverage
from scipy import stats

from corrloss.study import summarize

rows = 200
study = coverage.simulate_study(coverage.DESIGNS["8 groups"], rows, seed=0)
splits = study.drop_duplicates(["loss", "split"])
scores = splits.pivot(index="split", columns="loss", values="accuracy")
d = scores["other feature"] - scores["standard"]
k, overlap = len(d), splits["n_test"].sum() / splits["n_train"].sum()
sigma = np.sqrt(d.var() * (1 / k + overlap) + (3 / (1.96 * rows)) ** 2)
by_hand = stats.t.interval(0.95, min(k, 8) - 1, d.mean(), sigma)
print(f"{k} distinct splits of 50, and the interval [{by_hand[0]:.3f}, {by_hand[1]:.3f}]")

theirs = summarize(study).set_index("loss").loc["other feature", ["low", "high"]]
check("summarize gives the same interval", theirs, "==", by_hand, 1e-9)

# %% [markdown]
# ## The simulation
#
# Each simulated study draws a fresh sample, of 50, 200 or 1,000 rows, with two features that are equally useful.
# The folds and the verdicts are the package's own. There are four designs:
#
# | Design | Data | Score |
# |---|---|---|
# | plain | two classes of equal size | accuracy |
# | rare class | one row in ten is positive | balanced accuracy |
# | 8 groups | eight groups, whose rows share a shift of the features | accuracy |
# | groups of 5 | the same, with many groups of five rows | accuracy |
#
# The baseline gives a row to the class whose mean is nearest in the first feature. It also fails on a few
# rows that are marked as hard. It meets three rivals, whose true gains we know:
#
# | Rival | True gain | False verdicts |
# |---|---|---|
# | The same rule on the other feature | 0 | "better", "worse" |
# | The baseline, but right on some hard rows | 1.1 points | "worse", "equivalent" |
# | The baseline, but right on all hard rows | 3 points | "worse", "equivalent" |
#
# The last two agree with the baseline on nearly every row, so ties are common. A gain of 1.1 points
# is just too large to be "equivalent", so it is the hardest case. Each setting has
# <span title="verdicts-draws">600</span> studies, and each study is judged after 1 repeat and after 10. Every comparison
# is judged alone, with no help from Holm's correction. For contrast we also judge it with the first of the four
# corrections alone, which we call *overlap only*.

# %% mystnb={"image": {"alt": "Twelve panels, with a column for each design and a row for coverage and for each kind of false verdict. The lines for summarize stay near or on the safe side of the promised levels. With overlap only, coverage is very low and false equivalence very common at 50 rows, and both improve with more rows."}} tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
from booktools import glue, show_table, text_says
from experiments import storage

counts = storage.read_result("coverage")
(draws,) = counts["draws"].unique()
errors = {
    "interval misses": draws - counts["covered"],
    'false "better" or "worse"': counts["worse"] + counts["better"] * (counts["gain"] == 0),
    'false "equivalent"': counts["equivalent"] * (counts["gain"] > 0.01),
}
MISSES, DIFFERENT, EQUIVALENT = errors
SETTING = ["method", "design", "rows", "repeats"]
worst = counts.assign(**errors).groupby(SETTING, sort=False)[[*errors]].max()  # of the rivals

fig, axes = plt.subplots(3, 4, figsize=(7.4, 6), sharex=True, sharey="row")
colours = {"summarize": "black", "overlap only": "#CC3377"}
for (method, design, repeats), own in worst.groupby(["method", "design", "repeats"], sort=False):
    column = axes[:, [*coverage.DESIGNS].index(design)]
    style = {"color": colours[method], "marker": "o" if method == "summarize" else "s", "ms": 3}
    style |= {
        "ls": "-" if repeats == 10 else ":",
        "label": f"{method}, {'ten repeats' if repeats == 10 else 'one repeat'}",
    }
    rates = 100 * own / draws
    for ax, values in zip(
        column, [100 - rates[MISSES], rates[DIFFERENT], rates[EQUIVALENT]], strict=True
    ):
        ax.semilogx(own.index.get_level_values("rows"), values, **style)
    column[0].set_title(design)
    column[-1].set_xticks(coverage.ROW_COUNTS, coverage.ROW_COUNTS)
    column[-1].set_xlabel("rows")
for row, name, level in zip(axes, ["coverage", DIFFERENT, EQUIVALENT], [95, 5, 5], strict=True):
    row[0].set_ylabel(f"{name} (%)".replace("false ", "false\n"))
    for ax in row:
        ax.axhline(level, color="0.6", lw=0.8, zorder=0)
        ax.minorticks_off()
fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
plt.show()

# %% [markdown]
# <a id="fig-verdicts-rates"></a>**Figure 15.1** How often the interval covers the true gain, and how often a
# verdict is false. Each point is the worst of the three rivals. The grey lines are the promised 95% and 5%.

# %% [markdown]
# A rate that is truly 5% would itself vary from run to run. So we call one *clearly* too high if a binomial
# count with a chance of 5% would exceed it less than once in a hundred.

# %%
limit = stats.binom.ppf(0.99, draws, 0.05)
highest = worst.groupby("method", sort=False).max()
show_table((100 * highest / draws).T.rename_axis(columns=None), ".1f")

# %% [markdown]
# <a id="tab-verdicts-rates"></a>**Table 15.1** The highest rate of each error in any setting, in per cent of the studies, for `summarize` and
# for the correction for overlap only. An interval misses if it does not cover the true gain.

# %% tags=["remove-cell"]
glue("verdicts-draws", draws)
glue("verdicts-limit", limit / draws, ".1%")
for method, name in {"summarize": "ours", "overlap only": "overlap"}.items():
    glue(f"verdicts-{name}-coverage", 1 - highest.loc[method, MISSES] / draws, ".1%")
    glue(f"verdicts-{name}-different", highest.loc[method, DIFFERENT] / draws, ".1%")
    glue(f"verdicts-{name}-equivalent", highest.loc[method, EQUIVALENT] / draws, ".1%")
where = worst.loc["overlap only"].idxmax()
text_says("no rate of summarize is clearly above 5%", (highest.loc["summarize"] <= limit).all())
text_says("correcting for overlap alone is not enough", (highest.loc["overlap only"] > limit).all())
text_says(
    "false equivalence is commonest with 50 rows and a rare class",
    where[EQUIVALENT][:2] == ("rare class", 50),
)
text_says(
    "false differences are commonest with 8 groups and ten repeats",
    where[DIFFERENT][::2] == ("8 groups", 10),
)

# %% [markdown]
# **No rate of `summarize` is clearly above 5%**, which here would mean above <span title="verdicts-limit">7.2%</span>. Its intervals cover
# the truth in at least <span title="verdicts-ours-coverage">94.8%</span> of the studies, in every setting. A false "better" or "worse"
# comes in at most <span title="verdicts-ours-different">4.7%</span>, and a false "equivalent" in at most
# <span title="verdicts-ours-equivalent">3.8%</span>.
#
# Correcting for overlap alone is not enough. With 50 rows and a rare class, the two models mostly tie on every fold, and a real gain is
# called "equivalent" in up to <span title="verdicts-overlap-equivalent">88.7%</span> of the studies. With 8 groups and ten repeats,
# it finds a difference that is not there in up to <span title="verdicts-overlap-different">7.8%</span>.
#
# ## What the caution costs
#
# Wider intervals miss more real gains. The *power* is how often a real gain is found.

# %% tags=["hide-input"]
real = counts.query("gain == 0.03").set_index(SETTING)["better"] * 100 / draws
power = real.xs(10, level="repeats").unstack(["rows", "method"], sort=False)
power = power.loc[[*coverage.DESIGNS], coverage.ROW_COUNTS]
table = power.rename(columns="{:,} rows".format, level="rows")
show_table(table.rename_axis(index=None, columns=[None, None]), ".0f")

# %% [markdown]
# <a id="tab-verdicts-power"></a>**Table 15.2** How often the gain of 3 points is called "better" after ten repeats, in per cent of the studies,
# for each design, size of sample and method.

# %% tags=["remove-cell"]
ours, overlap_only = (power.xs(method, axis=1, level="method") for method in colours)
text_says("the caution costs power, and never adds any", (ours <= overlap_only).all(axis=None))
text_says("with 50 rows such a gain is almost never found", (ours[50] < 1).all())
for name, design in {"plain": "plain", "groups": "8 groups"}.items():
    glue(f"verdicts-power-{name}", ours.loc[design, 200], ".0f")
    glue(f"verdicts-power-{name}-overlap", overlap_only.loc[design, 200], ".0f")
glue("verdicts-power-once", real["summarize", "plain", 200, 1], ".0f")

# %% [markdown]
# With 200 plain rows the power falls from <span title="verdicts-power-plain-overlap">72</span>% to
# <span title="verdicts-power-plain">48</span>%, and in 8 groups from <span title="verdicts-power-groups-overlap">55</span>% to
# <span title="verdicts-power-groups">17</span>%. With 50 rows such a gain is almost never found. Repeats are worth their time: with one,
# the power on 200 plain rows is only <span title="verdicts-power-once">10</span>%. And this is an easy gain to find,
# since the rival never loses a row that the baseline gets right.
#
# Equivalence is costly too. By [(15.1)](#eq-verdicts-error) an interval reaches at least $3/m$ to each side, so with fewer than 300 rows no two
# classifiers are "equivalent" within one point, even if they always agree. On small data, expect "no difference found", and read it as
# "these data cannot tell".
#
# ## What the simulation does not cover
#
# - **Other models.** Nearest-mean classifiers are stable, and are not tuned. A tuned SVM or a network depends more on its training rows,
#   and the correction for overlap is only an approximation.
# - **Time series.** All the corrections assume that rows, or groups, are independent and are split at random.
# - **Other scores**, such as AUC and those of regression, and more than two classes.
# - **Close ties with no true gain**, where two models differ on a few rows in both directions.
#
# ## Computing it again
#
# `make coverage` computes the stored table, with the code in `notebooks/experiments/coverage.py`. Here we
# redo the first 40 studies of one setting, and check that their counts could be a sample of the stored ones.

# %% tags=["nbval-ignore-output"]
KEYS, COUNTS = [*SETTING, "rival"], ["covered", "better", "worse", "equivalent"]
fresh = coverage.count_outcomes("plain", 50, draw_count=40).set_index(KEYS)[COUNTS]
stored = counts.set_index(KEYS).loc[fresh.index, COUNTS]
low, high = stats.hypergeom.interval(0.9999, draws, stored, 40)
check("no fresh count is too low", fresh, ">=", low)
check("no fresh count is too high", fresh, "<=", high)

# %% tags=["hide-input", "nbval-ignore-output"]
both = pd.concat({"fresh": fresh / 40, "stored": stored / draws}, axis=1)
shown = 100 * both.xs(("plain", 50, 10, "gains 3"), level=KEYS[1:]).stack(0)
shown = shown.rename(columns={"covered": "interval covers"})
show_table(shown.rename_axis(index=[None, None]), ".0f")

# %% [markdown]
# <a id="tab-verdicts-again"></a>**Table 15.3** The fresh studies beside the stored ones, for a true gain of 3 points, 50 plain rows and ten repeats:
# how often the interval covers the gain, and how often each verdict is given, in per cent.

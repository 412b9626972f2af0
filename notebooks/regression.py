# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Regression
#
# [Portera (2026)](../book/references.bib#portera2026) derives support vector regression with its losses, and the summary that we
# have reports no experiment with it. So this chapter tests no claim of the paper. It puts
# [`CorrelatedSVR`](svr_dual.ipynb) through [the study's protocol](study.ipynb) on four public sets.
# Regression has no classes, which leaves three correlated losses: $L_1$ coupled, $L_4$ density and
# $L_5$ smooth.
#
# We find no gain. But a large false one is easy to come by, so we begin with that.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS, check, glue, show_table, text_says
from experiments import protocol, report, storage
from experiments.plots import draw_forest_plot
from experiments.report import DISPLAY_NAMES, apply_display_names, format_intervals
from experiments.storage import RESULTS_DIRECTORY

from corrloss import CorrelatedSVR
from corrloss.datasets import load
from corrloss.study import Study, nested_cv

SETS = protocol.PROTOCOLS["regression"].datasets

# %% [markdown]
# ## A gain that is only a larger $C$
#
# Yacht's target is a smooth function with little noise, so it wants a very large $C$. Suppose that
# our grid stops at 100, as many do. Features and targets are standardised inside each fold, and
# errors are root mean squares (RMSE) in the target's own units.

# %%
X, y = load("yacht", return_X_y=True)
short = {"C": [10, 100], "gamma": ["0.25/d"], "epsilon": [0.03], "neighbor_mass": [4]}
trap = nested_cv(X, y, losses=["coupled", "density", "smooth"], grid=short, progress=False)

# %% tags=["hide-input", "nbval-ignore-output"]
found = report.summarize_regression(trap, "standard").set_index("loss")
change = format_intervals(found.drop("standard"))
table = {"RMSE": found["mean"], "change, %": change, "verdict": found["verdict"]}
show_table(apply_display_names(pd.DataFrame(table, found.index)), ".2f")

# %% [markdown]
# <a id="tab-regression-trap"></a>**Table 17.1** Yacht with the short grid: the mean error over the outer folds, and its change from the
# standard loss, in per cent, with a corrected 95% interval.

# %% [markdown]
# The folds are nested, the test is corrected, and the correlated losses win, `density` by far. The warning sign is that every
# arm picked the largest $C$. Under `density` a row with neighbour mass $m$ pays $C(1 + m)$ for each
# unit of slack. So does a row under `coupled` if its neighbours err as much as it does, and under
# `smooth` if they do not err at all. The correlated losses have simply stepped off the end of the
# grid. Follow $C$ further, on the same folds, and the curves are nearly shifted copies.

# %% mystnb={"image": {"alt": "Four falling curves of error against C on logarithmic axes. Those of the correlated losses lie to the left of the standard one, and all four end at about the same level."}} tags=["hide-input"]
Cs = np.logspace(1, 4, 7)
candidates = [{"loss": loss, "C": C} for C in Cs for loss in found.index]
svr = CorrelatedSVR(gamma=0.25 / X.shape[1], epsilon=0.03, neighbor_mass=4)
errors = []
for train, test in (fold.outer for fold in Study(X, y).folds):
    Z, t = ((v - v[train].mean(axis=0)) / v[train].std(axis=0) for v in (X, y))
    outputs = svr.grid_outputs(Z[train], t[train], Z[test], candidates)
    errors.append(y[train].std() * np.sqrt(((outputs - t[test]) ** 2).mean(axis=1)))
curves = pd.DataFrame(np.mean(errors, axis=0).reshape(len(Cs), -1), Cs, found.index)

fig, ax = plt.subplots(figsize=(4.9, 3))
for loss, curve in curves.items():
    ax.loglog(Cs, curve, "o-", ms=3, color=COLORS[loss], label=LABELS[loss])
ax.axvline(100, color="0.4", ls="--", lw=0.8)
ax.text(105, curves.max(axis=None), " end of the short grid", va="top")
ax.set_yticks([1, 2, 3, 5], [1, 2, 3, 5])
ax.minorticks_off()
ax.set(xlabel="C", ylabel="RMSE")
ax.legend()
plt.show()

# %% [markdown]
# <a id="fig-regression-trap"></a>**Figure 17.1** Test error on Yacht against $C$, at a neighbour mass of
# 4. Where the short grid ends, the correlated losses are ahead. With a larger $C$ the standard loss
# catches up. Nothing in the study below is chosen from these curves.

# %% tags=["remove-cell"]
text_says(
    "the correlated losses win on the short grid, density by far",
    found.loc["density", "verdict"] == "better" and (found["difference"].dropna() < 0).all(),
)
picked = report.list_selected_params(trap).query("setting == 'C'")["value"]
text_says("every arm picked the largest C, 100", (picked == 100).all())
text_says(
    "the curves continue the short grid's results",
    100 in curves.index and np.allclose(curves.loc[100], found["mean"], rtol=0.02),
)
text_says(
    "with a larger C the standard loss catches up",
    curves.iloc[-1].max() < min(1.15 * curves.iloc[-1].min(), 0.5 * found["mean"].min()),
)

# %% [markdown]
# ## A fair comparison
#
# The baseline must reach the *effective* $C$ that a typical row has under the correlated losses.
# Regression fits are
# dear, so each set has a small grid of its own, centred near where the *standard* SVR did best on inner
# folds. For Yacht and Airfoil that was a pilot search within one outer fold. For Concrete and
# Wine quality it was a first full run, in which the baseline mostly picked the smallest $\gamma$. That
# run, which is not stored, found no difference either. One fold's inner rows are another's test rows, so this placing may
# flatter every arm a little, the standard loss most.
#
# - In the *SVR*, every loss tunes $C$ over four values. The correlated ones also tune the mass of a
#   Gaussian $F$, 0.5 or 4. All keep $\gamma$ and $\varepsilon$ at the middle values below.
# - The *wide SVR* is **the baseline**: the standard loss alone, with a fifth $C$ that is $1 + 4$ times
#   the largest, and with $\gamma$ and $\varepsilon$ tuned too, a factor of 4 either way.
#
# Rows with equal features, which Concrete and Wine quality have, stay in one fold.

# %% tags=["hide-input"]
grids = {name: protocol.build_svr_settings(name, "svr-wide")["grid"] for name in SETS}
table = pd.DataFrame(grids).T[["C", "gamma", "epsilon"]]
table = table.map(lambda values: ", ".join(v if isinstance(v, str) else f"{v:g}" for v in values))
table.insert(0, "rows", [len(load(name).target) for name in SETS])
show_table(apply_display_names(table))

# %% [markdown]
# <a id="tab-regression-grids"></a>**Table 17.2** The four sets, and the wide SVR's grid on each. The SVR has the first four values of $C$, and the middle
# $\gamma$ and $\varepsilon$. Here $d$ is the number of features.

# %%
results = storage.read_result("regression")
summary = report.summarize_regression(results)

# %% tags=["remove-cell"]
glue("regression-repeats", results["repeat"].nunique())
glue("regression-folds", summary["folds"].min())
text_says("no fit gave a warning", not results["n_warnings"].any())

# %% [markdown]
# `make regression` runs <span title="regression-repeats">10</span> repeats of the 5 × 3 folds, so each
# mean below is over <span title="regression-folds">50</span> outer folds. No fit gave a warning.

# %% tags=["hide-input"]
show_table(apply_display_names(report.pivot_by_dataset(summary, "mean")))

# %% [markdown]
# <a id="tab-regression-errors"></a>**Table 17.3** The mean RMSE of each arm, in the target's own units.

# %% mystnb={"image": {"alt": "Four forest plots, one for each data set, with five arms each. The intervals are wide on yacht and narrow on wine quality."}} tags=["hide-input"]
tests = summary.query("model == 'svr'")
fig, axes = plt.subplots(2, 2, figsize=(4.9, 3.8), sharey=True)
for ax, (name, rows) in zip(axes.flat, tests.groupby("dataset", sort=False), strict=True):
    colours, names = rows["loss"].map(COLORS), [LABELS.get(loss, loss) for loss in rows["loss"]]
    draw_forest_plot(ax, names, rows, colours, margin=1)
    ax.set(title=DISPLAY_NAMES[name], ylim=(4.6, -0.6))
fig.supxlabel("change in RMSE, % of the baseline's", fontsize=9)
plt.show()

# %% [markdown]
# <a id="fig-regression-forest"></a>**Figure 17.2** The change in RMSE from the baseline, the wide SVR, with
# corrected 95% intervals. "Standard" is the standard loss on the SVR's small grid. Left is better, and the grey band is ±1%. Each panel has its own scale.

# %% [markdown]
# The verdicts are [those of the classification study](results.ipynb), with ±1% of the baseline's
# error as the region of equivalence.

# %% tags=["hide-input"]
indexed = tests.set_index(["dataset", "loss"])
table = {
    "change in RMSE, %": format_intervals(indexed),
    "adjusted p": indexed["p_holm"],
    "P(gain > 1%)": indexed["p_better"],
}
show_table(apply_display_names(pd.DataFrame(table)), ".2f")

# %% [markdown]
# <a id="tab-regression-tests"></a>**Table 17.4** The comparisons of [Figure 17.2](#fig-regression-forest) in numbers. The $p$-value has Holm's adjustment for the
# number of comparisons, and P is the posterior probability that the arm lowers the error by more than 1%.
# Every verdict is "no difference found".

# %% tags=["remove-cell"]
new = tests.query("loss != 'standard'")
glue("regression-comparisons", len(new))
glue("regression-best", new["difference"].min(), "+.1f")
glue("regression-worst", new["difference"].max(), "+.1f")
text_says(
    "no arm is better, worse or equivalent", (tests["verdict"] == "no difference found").all()
)
text_says("every interval covers zero", (new["p_value"] > 0.05).all())
half_widths = (new["high"] - new["difference"]).groupby(new["dataset"]).median()
glue("regression-yacht-width", half_widths["yacht"], ".0f")
glue("regression-wine-width", half_widths["wine_quality"], ".1f")

# %% [markdown]
# **With a baseline that reaches as far in $C$, no gain is found.** The <span title="regression-comparisons">16</span>
# new arms change the error by <span title="regression-best">−1.9</span>% to <span title="regression-worst">+3.9</span>%, and every
# interval covers zero. None is shown to be equivalent, either: a typical interval reaches
# ±<span title="regression-wine-width">1.5</span>% on Wine quality and ±<span title="regression-yacht-width">19</span>% on Yacht.
# So these data rule out a gain as large as `density`'s false one above, and leave open one of
# a few per cent, or on Yacht of much more.
#
# The first row of each panel in [Figure 17.2](#fig-regression-forest) is the standard loss with only the
# SVR's four $C$. It is a little ahead of the baseline on every set, so the wider search bought
# nothing, and this is the harder arm to beat. [Table 17.5](#tab-regression-matched) compares the losses with it.

# %% tags=["hide-input"]
matched = report.summarize_regression(results.query("model == 'svr'"), "standard")
show_table(
    apply_display_names(
        report.pivot_by_dataset(matched.query("loss != 'standard'"), "difference", ["loss"])
    ),
    "+.1f",
)

# %% [markdown]
# <a id="tab-regression-matched"></a>**Table 17.5** The change in RMSE, in per cent, from the standard loss with the same grid of $C$ and the same
# $\gamma$ and $\varepsilon$. Negative is better.

# %% tags=["remove-cell"]
text_says(
    "no loss differs significantly from the standard one on the same grid",
    "better" not in set(matched["verdict"]) and (matched["p_value"].dropna() > 0.05).all(),
)
text_says(
    "the standard loss on the small grid is ahead of the baseline on every set",
    (tests.query("loss == 'standard'")["difference"] < 0).all(),
)

# %% [markdown]
# None of these is significant either, even before any adjustment for their number.
#
# ## Picks and cost

# %% tags=["hide-input"]
picks = report.list_selected_params(
    results.query("model == 'svr-wide' or loss not in ['standard', 'selected']")
)
edges = {}
for (name, model, setting), rows in picks.groupby(["dataset", "model", "setting"], sort=False):
    values = protocol.build_svr_settings(name, model)["grid"].get(setting, [])
    who = "baseline" if model == "svr-wide" else "correlated"
    for end, value in zip(["lowest", "highest"], values[:1] + values[-1:], strict=False):
        if len(values) > 1:
            edges[name, who, setting, end] = 100 * (rows["value"] == value).mean()
edges = pd.Series(edges).unstack(0)[SETS].sort_index(ascending=[True, True, False])
show_table(apply_display_names(edges), ".0f")

# %% [markdown]
# <a id="tab-regression-edges"></a>**Table 17.6** The share of outer folds, in per cent, in which the baseline or a correlated loss picked the lowest or
# the highest value of a setting.

# %% [markdown]
# Some edges are still in use. On Yacht both sides often take their largest $C$, and the baseline
# its narrowest tube. By then the
# curves of [Figure 17.1](#fig-regression-trap) have met, and the baseline reaches as far as the others. The
# baseline often takes the widest tube on Airfoil, and on Wine quality its $\gamma$ falls on both
# edges, which suggests a flat optimum. With two masses, every mass is an edge. Airfoil mostly picks
# the larger, so it is the set on which to try more. The correlated losses might also prefer
# another $\gamma$ or $\varepsilon$, which this study does not let them choose.

# %% tags=["hide-input"]
show_table(apply_display_names(1000 * report.compute_refit_seconds(results)), ".0f")

# %% [markdown]
# <a id="tab-regression-times"></a>**Table 17.7** The median time to refit the chosen model, in milliseconds of CPU time, measured while
# other work shared the machine.

# %% [markdown]
# ## The audit
#
# We compute the first outer fold of Yacht again, for all arms, and compare it with the stored one.

# %%
again = protocol.compute_table("regression", datasets=["yacht"], max_folds=1, n_jobs=1)
agreement = report.compute_agreement(again, results, "rmse")
check("the inner errors hardly move, %", agreement["inner gap"], "<", 1)
check("the test errors hardly move, %", agreement["shift"].abs(), "<", 5)
check("most arms have the stored objective, %", agreement["same objective"].mean(), ">=", 50)

files = report.render_downloads("regression", results)
current = [
    (RESULTS_DIRECTORY / "tables" / file).read_text("utf-8") == files[file] for file in files
]
check("every download matches the stored folds", sum(current), "==", len(current))

# %% [markdown]
# ## Downloads
#
# The table of errors, intervals and times is available as
# [CSV](results/tables/regression_rmse.csv) and
# [LaTeX](results/tables/regression_rmse.tex). There are also
# [the tests](results/tables/regression_summary.csv),
# [every outer fold](results/regression.csv) and
# [the manifest](results/regression.json). They call the wide SVR `svr-wide`.

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # An anisotropic similarity
#
# If most features are irrelevant, an $F$ that weighs them alike couples samples with nothing
# in common. [Portera (2026)](../book/references.bib#portera2026) proposes anisotropic kernels as future work, so we learn a
# *metric*, a weight for each feature, for [our reconstructed losses](losses.ipynb). In $F$ it can gain a few points. Given
# to the model instead, it gains more.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import (
    COLORS,
    LABELS,
    check,
    format_axis_in_points,
    glue,
    glue_interval,
    show_table,
    text_says,
)
from experiments import metric, storage
from sklearn.ensemble import ExtraTreesClassifier

from corrloss import CorrelatedSVC, estimate_gamma_f, similarity_matrix
from corrloss.study import plot_differences, summarize

rng = np.random.default_rng(0)

# %% [markdown]
# ## What irrelevant features do to $F$
#
# <blockquote id="thm-anisotropic-noise">
#
# **Theorem 22.1** (Irrelevant features multiply $F$ by noise)
#
# Append $d'$ independent standard Gaussian features to every row. Then each off-diagonal entry
# of the Gaussian $F$ is multiplied by a random factor $Z$, independent of the original
# features and the labels, with
#
# $$
# \begin{aligned}
# \mathbb E\,Z &= (1 + 4\gamma_F)^{-d'/2}, \\
# \frac{\mathbb E\,Z^2}{(\mathbb E\,Z)^2} &= \Bigl(1 + \frac{16\gamma_F^2}{1 + 8\gamma_F}\Bigr)^{d'/2}.
# \end{aligned}
# $$
#
# </blockquote>
#
# **Proof.** The squared distance is a sum over features, so $Z = \prod_{k=1}^{d'} \exp(-\gamma_F D_k^2)$, where the
# differences $D_k$ are independent Gaussians of variance 2. The Gaussian integral gives
# $\mathbb E\exp(-tD_k^2) = (1 + 4t)^{-1/2}$. Put $t = \gamma_F$ for $\mathbb E\,Z$ and $t = 2\gamma_F$
# for $\mathbb E\,Z^2$, and use $(1 + 4\gamma_F)^2 = 1 + 8\gamma_F + 16\gamma_F^2$. ∎

# %%
extra, gamma = 6, 0.2
X, noise = rng.normal(size=(50, 2)), rng.normal(size=(50, extra))
Z = np.prod([similarity_matrix(column[:, None], gamma_f=gamma) for column in noise.T], axis=0)
before, after = (similarity_matrix(rows, gamma_f=gamma) for rows in [X, np.hstack([X, noise])])
check("each new feature multiplies F by a factor", after, "==", before * Z, 1e-9)

# The factors are independent, so we integrate one numerically and raise it to the power d'.
grid = np.linspace(-7, 7, 2001)
density = np.exp(-(grid**2) / 2) / np.exp(-(grid**2) / 2).sum()
factor = similarity_matrix(grid[:, None], gamma_f=gamma)
mean, mean_square = ((density @ factor**k @ density) ** extra for k in [1, 2])
spread = (1 + 16 * gamma**2 / (1 + 8 * gamma)) ** (extra / 2)
check("Z has the stated mean", mean, "==", (1 + 4 * gamma) ** (-extra / 2), 1e-6 * mean)
check("Z has the stated spread", mean_square / mean**2, "==", spread, 1e-6 * spread)

# %% [markdown]
# No single $\gamma_F$ escapes this. If it stays large, the neighbour mass falls exponentially, and what is
# left joins pairs that are close by chance. If it shrinks, $F$ cannot tell near from far in the features that matter.
#
# ## One width for each feature
#
# The package's `gamma_f` also takes one value for each feature:
#
# $$
# F_{ij} = \exp\Bigl(-\sum_{k=1}^d \gamma_k\,(x_{ik} - x_{jk})^2\Bigr).
# $$
#
# We stretch each feature by its importance to a forest, and let the neighbour mass set the overall scale.
# The forest sees the labels, so `metric.LearnedMetricClassifier` refits it inside every training fold.

# %%
X, y = metric.draw_dataset("plane", seed=0, row_count=200)
mass = 4

forest = ExtraTreesClassifier(50, max_features=0.5, min_samples_leaf=5, random_state=0)
stretch = forest.fit(X, y).feature_importances_
gamma_f = stretch**2 * estimate_gamma_f(X * stretch, neighbor_mass=mass)
model = CorrelatedSVC(loss="smooth", gamma_f=gamma_f).fit(X, y)

wrapped = metric.LearnedMetricClassifier(CorrelatedSVC(loss="smooth", neighbor_mass=mass)).fit(X, y)
check("WithMetric finds the same widths", wrapped.model_.gamma_f_, "==", model.gamma_f_, 1e-8)


# %% [markdown]
# Our three problems have 200 training rows and 20 standard Gaussian features, of which only $a$ and $c$
# matter. The label says whether $a + c > 0$ (*plane*), whether $a^2 + c^2$ is below its median (*disc*), or
# whether $ac > 0$ (*quadrants*). One label in ten is flipped.


# %% mystnb={"image": {"alt": "Three panels, one for each problem, of the same-class share against the number of irrelevant features. The true metric is level, equal weights fall quickly, and the learned metric lies near the true one for the plane and the disc, but falls for the quadrants."}} tags=["hide-input"]
def purities(problem, seed, irrelevant):
    X, y = metric.draw_dataset(problem, seed, row_count=400)
    (X, X_new), (y, y_new) = np.split(X[:, : 2 + irrelevant], 2), np.split(y, 2)
    metrics = {
        "true": metric.get_true_metric(X, y),
        "learned": metric.learn_forest_metric(X, y),
        "equal": 1,
    }
    row = {"problem": problem, "irrelevant": irrelevant}
    for name, weights in metrics.items():
        pairs = similarity_matrix(X_new * weights**0.5, neighbor_mass=4) - np.eye(200)
        row[name] = pairs[y_new[:, None] == y_new].sum() / pairs.sum()
    return row


rows = [
    purities(p, seed, m) for p in metric.LABEL_RULES for seed in range(4) for m in [0, 4, 10, 18]
]
purity = pd.DataFrame(rows).groupby(["problem", "irrelevant"]).mean()
fig, axes = plt.subplots(1, 3, figsize=(7.2, 2.7), sharey=True)
for ax, problem in zip(axes, metric.LABEL_RULES, strict=True):
    for name, style in zip(purity, [":", "o-", "s--"], strict=True):
        ax.plot(
            purity.loc[problem, name], style, color="black", ms=4, lw=1, label=f"{name} weights"
        )
    ax.set(title=problem, xlabel="irrelevant features", xticks=[0, 4, 10, 18], ylim=(0.5, 0.8))
axes[0].set_ylabel("share within a class")
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
plt.show()

# %% [markdown]
# <a id="fig-anisotropic-purity"></a>**Figure 22.1** The share of a neighbour mass of 4 that joins fresh rows of
# one class, averaged over four draws. With equal weights it falls towards chance. Learned weights restore
# most of the share, except on the quadrants, where neither feature says anything alone.

# %% tags=["remove-cell"]
at_18 = purity.xs(18, level="irrelevant")
restored = (at_18["learned"] - at_18["equal"]) / (at_18["true"] - at_18["equal"])
text_says(
    "learned weights restore most of the share, except on the quadrants",
    restored["plane"] > 0.5 and restored["disc"] > 0.5 > restored["quadrants"],
)

# %% [markdown]
# ## The experiment
#
# We use the metric in four ways, for an SVM and an uncalibrated network with two hidden layers.
#
# | Metric | The model sees | $F$ sees |
# |---|---|---|
# | none | the features | the features |
# | in $F$ | the features | the stretched features |
# | true, in $F$ | the features | only $a$ and $c$ |
# | in both | the stretched features | the stretched features |
#
# The last, under the standard loss, is the **fair rival**: it has the same knowledge, and no $F$.
# We try one loss of each curvature: $L_1$, $L_3$ and $L_5$. Three inner folds choose among 3 masses, and 12 pairs of $C$ and
# $\gamma$ or 5 numbers of epochs. Eight independent draws have 2,000 test rows each. Gains are in points, with
# paired 95% $t$ intervals that are not adjusted for their number.
#
# `make metric metric_padded` computes the stored results. Here we repeat one draw.

# %%
results = storage.read_result("metric")
again = metric.run_draw("plane", "svm", seed=0)
both = again.merge(results, on=["dataset", "family", "model", "loss", "repeat"])
check("every arm has a stored result", len(both), "==", len(again))
gap = (both["accuracy_x"] - both["accuracy_y"]).abs().mean()
check("the mean gap to the stored accuracies is small", gap, "<", 0.005)

# %% mystnb={"image": {"alt": "Six forest plots, for two models and three problems. On the plane and the disc, the rows with the metric in both lie far to the right of all others. Among the rest, L5 with a metric in F is furthest right. On the quadrants most intervals cross zero."}} tags=["hide-input"]
BASELINE, RIVAL = ("no metric", "standard"), ("metric in both", "standard")
FAMILIES = {"svm": "SVM", "mlp": "network"}
SHORT = dict(zip(metric.VARIANTS, ["none", "in F", "true, in F", "in both"], strict=True))
# Under the standard loss a metric in F changes nothing, so those rows repeat the baseline.
repeats_baseline = results["model"].str.endswith("in F") & (results["loss"] == "standard")
draws = results[~repeats_baseline]

fig, axes = plt.subplots(2, 3, figsize=(7.5, 6.2), sharey=True, sharex="col")
shown = draws[draws["loss"] != "selected"]
for ax, ((family, problem), own) in zip(
    axes.T.flat, shown.groupby(["family", "dataset"], sort=False), strict=True
):
    plot_differences(own, ax, colors=COLORS, baseline=BASELINE, independent=True)
    ax.set(title=f"{FAMILIES[family]}, {problem}", xlabel="")
    format_axis_in_points(ax)
arms = shown[["model", "loss"]].drop_duplicates().to_numpy()[1:]
names = [f"{SHORT[use]} · {LABELS[loss].split()[0]}" for use, loss in arms]
for ax in axes[:, 0]:
    ax.set_yticks(range(len(names)), names, parse_math=True)
fig.supxlabel("gain over the standard loss without a metric (points)", fontsize=9)
plt.show()


# %% [markdown]
# <a id="fig-anisotropic-forest"></a>**Figure 22.2** Each row pairs a use of the metric with a loss. The grey
# band is one point either way, and each column has its own scale.


# %% tags=["remove-cell"]
def against(baseline):
    named = draws.assign(dataset=draws["family"] + " " + draws["dataset"])
    tests = summarize(named, baseline=baseline, independent=True)
    return tests.set_index(["dataset", "model", "loss"]).sort_index()


gain, over_rival = against(BASELINE), against(RIVAL)
for name, row in {
    "smooth": gain.loc["svm plane", "metric in F", "smooth"],
    "plain": gain.loc["svm plane", "no metric", "smooth"],
    "true": gain.loc["svm plane", "true metric in F", "smooth"],
    "selected": gain.loc["svm plane", "metric in F", "selected"],
    "network": gain.loc["mlp plane", "metric in F", "selected"],
    "disc": gain.loc["svm disc", "true metric in F", "smooth"],
    "rival-plane": gain.loc["svm plane", *RIVAL],
    "rival-disc": gain.loc["svm disc", *RIVAL],
    "quadrants": gain.loc["mlp quadrants", "true metric in F", "smooth"],
}.items():
    glue_interval(f"anisotropic-{name}", row, "z.1f")
on_top = over_rival.xs("metric in both", level="model").dropna(subset="difference")
glue("anisotropic-on-top", 100 * on_top["difference"].max(), ".2f")
text_says(
    "the gain of L5 on the plane survives Holm's correction",
    gain.loc[("svm plane", "metric in F", "smooth"), "p_holm"] < 0.05,
)
text_says("once the model has the metric, no loss clearly adds to it", (on_top["low"] < 0).all())
text_says(
    "the rival always has a better mean than the chosen loss with the metric in F",
    (over_rival.xs(("metric in F", "selected"), level=["model", "loss"])["difference"] < 0).all(),
)
text_says(
    "L1 shows no clear gain",
    (gain.xs("coupled", level="loss").query("model != 'metric in both'")["low"] < 0).all(),
)

# %% [markdown]
# **A better $F$ can make a loss useful.** On the plane, the SVM under $L_5$ gains
# <span title="anisotropic-smooth">3.6 [2.9, 4.4]</span> with the learned metric in $F$, against
# <span title="anisotropic-plain">0.8 [0.0, 1.6]</span> without it. The first survives Holm's correction. If the inner folds choose the loss too, the gain is
# <span title="anisotropic-selected">2.5 [1.3, 3.7]</span> for the SVM and <span title="anisotropic-network">2.5 [1.2, 3.9]</span> for the network.
# The likely reason is that $L_5$ asks neighbours for like errors. If they agree only in $a$ and $c$, that is a
# request to ignore all else. $L_1$ makes no such request, and shows no clear gain.
#
# **A better learner would add little.** With the true metric, that SVM gains
# <span title="anisotropic-true">4.0 [2.9, 5.2]</span> on the plane, and only <span title="anisotropic-disc">0.9 [0.2, 1.6]</span> on the disc. A loss cannot repair a kernel that has
# lost sight of the two features. The exception, one row among many, is the network on the quadrants, at
# <span title="anisotropic-quadrants">6.4 [2.3, 10.5]</span>.
#
# **The rival wins wherever the forest finds the metric.** Its SVM gains
# <span title="anisotropic-rival-plane">7.1 [6.0, 8.1]</span> on the plane and <span title="anisotropic-rival-disc">25.2 [23.1, 27.3]</span> on the disc. Once the model has the metric,
# no correlated loss adds more than <span title="anisotropic-on-top">0.85</span>, and no interval lies above zero.
#
# ## Real data among noise
#
# We pad the four smallest of the seven sets with three noise columns for each real one.

# %% tags=["hide-input"]
COLUMNS = {
    BASELINE: "standard loss",
    ("no metric", "selected"): "no metric",
    ("metric in F", "selected"): "in F",
    ("metric in both", "selected"): "in both",
    RIVAL: "fair rival",
}
padded = storage.read_result("metric_padded")
means = 100 * padded.pivot_table("accuracy", "dataset", ["model", "loss"], sort=False)
means = means[[*COLUMNS]].set_axis([*COLUMNS.values()], axis=1)
show_table(means.rename_axis(index=None), ".1f")

# %% [markdown]
# <a id="tab-anisotropic-padded"></a>**Table 22.1** The SVM's accuracy in per cent, from one nested
# cross-validation. In the three middle columns, the inner folds choose the loss.

# %% tags=["remove-cell"]
tests = summarize(padded, baseline=BASELINE).set_index(["model", "loss", "dataset"]).sort_index()
in_F, rival = tests.loc["metric in F", "selected"], tests.loc[RIVAL]
glue("anisotropic-padded", 100 * in_F["difference"].max(), ".1f")
text_says("five folds establish no gain", (in_F["low"] < 0).all() and (rival["low"] < 0).all())
text_says(
    "the rival is well ahead only on Sonar and Iono",
    {*rival.index[rival["difference"] > 0.02]} == {"sonar", "iono"},
)
text_says("the metric in both leads on Haberman", means.loc["haberman"].idxmax() == "in both")

# %% [markdown]
# In [Table 22.1](#tab-anisotropic-padded) the metric in $F$ gains <span title="anisotropic-padded">0.3</span> points at best. The rival is well ahead
# on Sonar and Iono, and the metric in both leads on Haberman. Five folds are too few to establish any of this.
#
# ## Conclusion
#
# If you know which features matter, rescale the inputs: an anisotropic $F$ is a weak substitute. We tried
# one learner, and only a weight for each feature; a full metric would need a callable `similarity`. [A later chapter](side_info.ipynb) gives $F$ knowledge that the model
# cannot see.
#
# ## Exercise
#
# **Why $L_5$?** Let $f(x) = w^\top x$. Two samples of one class agree in the relevant features,
# and have independent standard Gaussian values in the others, on which $w$ has the part $v$. Their
# slacks $1 - yf(x)$ are both near some $\xi > 0$. What does the pair add to $L_5$ on
# average, if $F_{ij} = 1$?
#
# <details><summary>Solution</summary>
#
# It adds $(\sqrt{\xi_i} - \sqrt{\xi_j})^2 \approx (\xi_i - \xi_j)^2/(4\xi)$. The difference of the slacks has
# variance $2\|v\|^2$, so the mean is about $\|v\|^2/(2\xi)$. That is a ridge penalty on the irrelevant weights alone.
#
# </details>

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # When does a correlated loss help?
#
# An average over [many data sets](wide.ipynb) can hide a niche. So we look for a setting where one of
# [our six reconstructed losses](losses.ipynb), with $F$ made from the features, beats the best tuned alternative by
# **2 points**. Among hundreds of comparisons some will look good by luck, so
# [the next chapter](confirmation.ipynb) takes the best leads to fresh data.
#
# ## Ten problems with known answers
#
# The clean problem has 300 training rows from four Gaussians in the plane, with opposite corners in one
# class, and three more features of pure noise. The others each add one difficulty.
#
# | Problem | What changes |
# |---|---|
# | uniform noise | Training labels are flipped with probability 0.2. |
# | class noise | The probability is 0.35 for positives, 0.05 for negatives. |
# | clustered noise | It is 0.8 inside four small discs, 0 elsewhere. |
# | boundary noise | It is 0.5 on the Bayes boundary, fading with distance. |
# | imbalance | One row in ten is positive. |
# | balanced error | The same, but both classes count equally, in tuning too. |
# | rare subgroups | A tenth of the rows form four small clusters behind the other class. |
# | irrelevant features | 18 features are noise, in place of 3. |
# | small sample | There are 60 rows. |

# %% tags=["hide-input"]
from itertools import permutations

import matplotlib.pyplot as plt
import numpy as np
from booktools import COLORS, LABELS, check, glue, glue_interval, text_says
from experiments import holdout_studies, storage
from experiments.contrasts import (
    add_selection_arms,
    compare_across_datasets,
    compute_differences,
    summarize_draws,
)
from experiments.plots import ARM_LABELS, draw_gain_heatmap, draw_intervals
from experiments.problems import PROBLEMS, compute_bayes_error, flip_labels, get_uniform_rate
from experiments.protocol import STUDY_DATASETS
from experiments.report import compute_t_interval
from experiments.rivals import CORRELATED_LOSSES, EPOCHS, RIVAL_GRIDS, RivalMLP
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import scale

from corrloss import coupling_matrix, similarity_matrix
from corrloss.datasets import load

# %% mystnb={"image": {"alt": "Ten scatter plots of four overlapping clouds. Red points are spread evenly under uniform noise, lie mostly in two clouds under class noise, form four spots under clustered noise, and follow the axes under boundary noise."}} tags=["hide-input"]
axis = np.linspace(-5, 5, 150)
plane = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
fig, axes = plt.subplots(2, 5, figsize=(7.4, 3.7))
for ax, (name, problem) in zip(axes.flat, PROBLEMS.items(), strict=True):
    rng = np.random.default_rng(0)
    X, truth = problem.source.draw_rows(problem.train_count, rng)
    y = flip_labels(X, truth, problem.flip_rate, rng)
    ax.contourf(
        axis, axis, problem.target.compute_eta(plane).reshape(150, 150), [0.5, 2], colors="0.88"
    )
    edge = np.where(y == truth, "0.25", "#D00000")
    ax.scatter(*X.T, s=6, c=np.where(y == 1, edge, "white"), edgecolors=edge, linewidths=0.5)
    ax.set_title(f"{name}\n$R^*$ = {compute_bayes_error(problem.target):.3f}", fontsize=8)
    ax.set(xlim=(-5, 5), ylim=(-5, 5), xticks=[], yticks=[], aspect=1)
fig.supxlabel("$x_1$", fontsize=9)
fig.supylabel("$x_2$", fontsize=9)
plt.show()


# %% [markdown]
# <a id="fig-controlled-problems"></a>**Figure 20.1** One training sample of each problem. The Bayes
# classifier predicts the positive class (filled) in the shaded region. Red marks a flipped label.

# %% [markdown]
# We know $\eta(x) = P(y = 1 \mid x)$, so we can measure the *excess risk* over the Bayes classifier
# $h_{\mathrm B}$. By [Theorem 4.1](generalisation.ipynb#thm-generalisation-bayes), and since $\mathbb E\,|2\eta - 1| = 1 - 2R^*$,
#
# $$
# R(h) - R^* = (1 - 2R^*)\; Q\bigl(h(x) \ne h_{\mathrm B}(x)\bigr),
# $$
#
# where $Q$ reweights the density of $x$ in proportion to $|2\eta(x) - 1|$. So we draw 2,000 test rows
# from $Q$, and count disagreements with $h_{\mathrm B}$. Flips touch only the training labels: the risk is that
# of the clean problem.
#
# ## A fair contest
#
# We train an uncalibrated network with two hidden layers of 32 units, and a Gaussian $F$. A correlated loss has
# a setting to tune, so each of five rivals gets one too. We call each method an *arm*.
#
# | Arm | Values |
# |---|---|
# | $L_1$ to $L_6$ | neighbour mass within a batch: 0.5, 2, 8, 32 |
# | learning rate | 0.003, 0.01, 0.03, 0.1 |
# | weight decay | 0.3, 1, 3, 10 |
# | label smoothing | 0.1, 0.2, 0.4, 0.6 |
# | generalised cross-entropy (CE) | $q$ = 0.25, 0.5, 0.75, 1 |
# | class weights, positive to negative | 1, balanced, 2, ½ |
#
# - Three inner folds, which see the noisy labels, also choose among 3, 6, 12, 25 and 50 epochs (five
#   times as many for the small sample).
# - The baseline, *standard*, is binary cross-entropy (BCE) with only the epochs tuned. *Unstopped* is
#   BCE at the last epoch.
# - The generalised CE [(Zhang and Sabuncu, 2018)](../book/references.bib#zhang2018gce) is $(1 - p^q)/q$, where $p$ is the
#   label's predicted probability. It is bounded, which limits the harm of a wrong label.
# - *Any rival* lets the inner folds choose among the five rivals, and *any correlated* among the six
#   losses.
#
# All arms share their samples, folds and seeds. Each problem is drawn afresh <span title="controlled-draws">30</span> times. We give
# gains in points with paired 95% $t$ intervals, which are not adjusted for their number.
#
# ## The map


# %%
def excess_risks(table):
    # Minus the excess risk is the true accuracy, up to a constant that cancels in every difference.
    rows = zip(table["dataset"], table["accuracy"], strict=True)
    return table.assign(accuracy=[-PROBLEMS[key].compute_excess_risk(score) for key, score in rows])


networks = excess_risks(add_selection_arms(storage.read_result("controlled_mlp")))
arms = ["standard", *CORRELATED_LOSSES, "any correlated", "unstopped", *RIVAL_GRIDS, "any rival"]
network_map = summarize_draws(networks[networks["loss"].isin(arms)])

# %% mystnb={"image": {"alt": "A table of coloured cells, arms by problems. Most are pale. L1 and L2 are light blue under label noise and L5 is light red. The dark blue cells are generalised cross-entropy under clustered noise, class weights under balanced error, and any rival in both those columns."}} tags=["hide-input"]
draw_gain_heatmap(network_map, arms, separator_rows=[1, 8])
plt.show()

# %% [markdown]
# <a id="fig-controlled-networks"></a>**Figure 20.2** The baseline's excess risk (top row), and how much of
# it each arm removes, in points: blue is better. Boxed numbers are significant at 5% after Holm's
# correction over the whole map.

# %% tags=["remove-cell"]
cells = network_map.set_index(["dataset", "loss"])
ours = cells[cells.index.isin(CORRELATED_LOSSES, level="loss")]
clear = ours.query("p_holm < 0.05")
text_says(
    "only L2 under uniform noise and L1 under clustered noise gain significantly",
    [*clear.query("difference > 0").index]
    == [("uniform noise", "same_class"), ("clustered noise", "coupled")],
)
text_says(
    "every significant fall among the six losses belongs to L5 or L6",
    {*clear.query("difference < 0").index.unique("loss")} == {"smooth", "same_class_smooth"},
)
top = ours.loc[ours["difference"].idxmax()]
text_says("the best cell is L2 under class noise", top.name == ("class noise", "same_class"))
text_says("the best cell may be luck", top["p_holm"] > 0.05)
quiet = ours[~ours.index.get_level_values("dataset").str.contains("noise")]
text_says("no correlated loss is seen to help without label noise", quiet["low"].max() < 0)
glue("controlled-draws", networks["repeat"].nunique())
glue("controlled-cells", len(ours))
glue("controlled-quiet-high", 100 * quiet["high"].max(), ".1f")
glue_interval("controlled-top", top)
glue_interval("controlled-uniform-l2", cells.loc["uniform noise", "same_class"])
glue_interval("controlled-uniform-gce", cells.loc["uniform noise", "generalised_ce"])
glue_interval("controlled-clustered-l1", cells.loc["clustered noise", "coupled"])
glue_interval("controlled-clustered-gce", cells.loc["clustered noise", "generalised_ce"])
glue_interval("controlled-weights", cells.loc["balanced error", "class_weights"])
contest = networks[networks["loss"].isin([*CORRELATED_LOSSES, "any rival"])]
against_rivals = summarize_draws(contest, baseline="any rival").query("difference > 0")
text_says("no gain over any rival is significant", against_rivals["p_holm"].min() > 0.05)
text_says("no gain over any rival reaches 2 points", against_rivals["difference"].max() < 0.02)
glue("controlled-over-rivals", 100 * against_rivals["difference"].max(), ".1f")
last = networks.query("loss == 'standard'").assign(last=lambda t: t["chosen"] == "epochs=50")
last = last.groupby("dataset")["last"].mean()
text_says(
    "the baseline usually picks the last epoch in the three problems named",
    {*last[last > 0.5].index} == {"balanced error", "rare subgroups", "irrelevant features"},
)

# %% [markdown]
# **Without label noise, no correlated loss is seen to help**, even with a rare class or subgroup. No
# interval reaches above <span title="controlled-quiet-high">1.5</span>, whereas class weights gain
# <span title="controlled-weights">7.76 [6.56, 8.96]</span> for the balanced error.
#
# **With label noise, the concave losses help a little.** $L_2$ gains <span title="controlled-uniform-l2">1.03 [0.55, 1.50]</span> under
# uniform noise, and $L_1$ gains <span title="controlled-clustered-l1">1.25 [0.64, 1.87]</span> under clustered noise. But there the
# generalised CE gains <span title="controlled-uniform-gce">1.00 [0.47, 1.54]</span> and <span title="controlled-clustered-gce">4.16 [3.00, 5.31]</span>.
#
# **The convex losses can do harm.** Every significant fall among the six belongs to $L_5$ or $L_6$.
#
# **One correlated loss passes 2 points, perhaps by luck.** $L_2$ under class noise gains <span title="controlled-top">2.11 [0.02, 4.19]</span>, as the
# best of <span title="controlled-cells">60</span> cells. Against *any rival*, the best gain is <span title="controlled-over-rivals">1.5</span>, and none is
# significant.
#
# **More candidates can hurt.** *Learning rate* includes all the baseline's candidates, yet mostly does
# worse: small inner folds choose badly among many.
#
# The map has limits. The clean and imbalanced problems leave less than 2 points to gain. For the balanced error, rare
# subgroups and irrelevant features, the baseline usually picks the last epoch, so longer training might help.
#
# ### The SVM
#
# Each arm has 36 candidates. The standard loss spends them on a finer and wider grid of $C$ and
# $\gamma$, a correlated loss on three masses, and the one rival on three class weights.

# %% mystnb={"image": {"alt": "A grid of seven arms by ten problems. Most cells are within a point of zero. The only boxed cell is the gain of class weights for the balanced error."}} tags=["hide-input"]
svms = excess_risks(storage.read_result("controlled_svm"))
svm_map = summarize_draws(svms)
draw_gain_heatmap(svm_map, ["standard", *CORRELATED_LOSSES, "class_weights"], separator_rows=[1, 7])
plt.show()

# %% [markdown]
# <a id="fig-controlled-svm"></a>**Figure 20.3** The same map for the SVM, from only <span title="controlled-svm-draws">12</span> draws. It
# was computed after the confirmation, and did not shape its hypotheses.

# %% tags=["remove-cell"]
svm_ours = svm_map[svm_map["loss"].isin(CORRELATED_LOSSES)]
svm_top = svm_ours.loc[svm_ours["difference"].idxmax()]
text_says("no correlated SVM differs significantly", svm_ours["p_holm"].min() > 0.05)
text_says(
    "the best correlated SVM is L2 under class noise",
    (svm_top["dataset"], svm_top["loss"]) == ("class noise", "same_class"),
)
glue("controlled-svm-draws", svms["repeat"].nunique())
glue_interval("controlled-svm-top", svm_top)
weights = svm_map.query("dataset == 'class noise' and loss == 'class_weights'").iloc[0]
glue_interval("controlled-svm-weights", weights)

# %% [markdown]
# No correlated loss differs significantly from the standard one, and the networks' two gains do not
# recur. The best is again $L_2$ under class
# noise, at <span title="controlled-svm-top">2.41 [−0.37, 5.20]</span>, where class weights gain <span title="controlled-svm-weights">4.35 [0.58, 8.12]</span>. The rest of the chapter is about
# networks.
#
# ## Geometry, or the shape of the loss?
#
# Why should $L_1$, which charges *more* for clustered errors, resist clustered noise? As a control we
# *shuffle* $F$, permuting its rows and columns alike. That keeps its entries and its spectrum, but gives
# each sample strangers for neighbours.
#
# <blockquote id="thm-controlled-shuffled">
#
# **Proposition 20.1** (What a shuffled F leaves behind)
#
# Fix the errors $\xi$ of $n \ge 2$ samples, and let $\bar F$ be the mean off-diagonal entry of $F$.
# If one uniformly random permutation reorders its rows and columns, then
#
# $$
# \begin{aligned}
# \mathbb E\,L_1 &= (1 - \bar F)\sum_i \xi_i + \bar F\Bigl(\sum_i \sqrt{\xi_i}\Bigr)^2, \\
# \mathbb E\,L_5 &= (1 + n\bar F)\sum_i \xi_i - \bar F\Bigl(\sum_i \sqrt{\xi_i}\Bigr)^2 .
# \end{aligned}
# $$
#
# </blockquote>
#
# **Proof.** The diagonal stays 1, and every other place is equally likely to receive any off-diagonal
# entry. So the mean matrix is $(1 - \bar F)I + \bar F\,\mathbf{11}^\top$, whose Laplacian is
# $\bar F(nI - \mathbf{11}^\top)$. With $u_i = \sqrt{\xi_i}$, both $L_1 = u^\top Fu$ and
# $L_5 = u^\top(I + \operatorname{Lap}(F))\,u$ are affine in $F$, so their means are their values at that
# matrix. Now use $u^\top u = \sum_i \xi_i$ and $u^\top\mathbf{11}^\top u = (\sum_i \sqrt{\xi_i})^2$. ∎

# %%
n, rng = 5, np.random.default_rng(0)
F, u = similarity_matrix(rng.normal(size=(n, 2))), rng.uniform(0.2, 2, n)
mean_entry = (F.sum() - n) / (n * (n - 1))
expected = {
    "coupled": (1 - mean_entry) * u @ u + mean_entry * u.sum() ** 2,
    "smooth": (1 + n * mean_entry) * u @ u - mean_entry * u.sum() ** 2,
}
for name, value in expected.items():
    shuffles = [coupling_matrix(F[np.ix_(p, p)], None, name) for p in permutations(range(n))]
    mean = u @ np.mean(shuffles, axis=0) @ u
    check(f"{name}: the mean over all shuffles is as stated", mean, "==", value, 1e-9 * value)

# %% [markdown]
# By [Theorem 12.1](pytorch.ipynb#thm-pytorch-weights), the network follows a weighted BCE. A shuffled $L_1$ gives sample $i$ the
# mean weight $1 + \bar F\sum_{j \ne i} u_j/u_i$, which *falls* as its error grows, as does the generalised
# CE's weight $e^{-q\xi_i}$. Flipped labels tend to have large errors, so both losses discount them.
# $L_2$ does the same within a class, and $L_5$ does the opposite. If this is the mechanism, shuffling
# should change little.

# %% mystnb={"image": {"alt": "Three forest plots for the six losses. L1 and L2 gain about a point over the standard loss and most of that when shuffled. The real-minus-shuffled intervals exclude zero only for L3 and L6."}} tags=["hide-input"]
noisy = networks[networks["dataset"].str.contains("noise")]


def under_noise(arm, baseline):
    return compute_t_interval(compute_differences(noisy, arm, baseline).groupby("repeat").mean())


panels = {
    "real $F$ − standard": {k: under_noise(k, "standard") for k in CORRELATED_LOSSES},
    "shuffled $F$ − standard": {
        k: under_noise(f"{k} shuffled", "standard") for k in CORRELATED_LOSSES
    },
    "real $F$ − shuffled $F$": {k: under_noise(k, f"{k} shuffled") for k in CORRELATED_LOSSES},
}
fig, axes = plt.subplots(1, 3, figsize=(7.4, 2.3), sharex=True, sharey=True)
for ax, (title, rows) in zip(axes, panels.items(), strict=True):
    draw_intervals(ax, rows, title)
plt.show()

# %% [markdown]
# <a id="fig-controlled-shuffled"></a>**Figure 20.4** Gains averaged over the four kinds of label noise, with
# the real $F$ (left) and a shuffled one (middle). Their difference (right) is what the neighbours add.

# %% tags=["remove-cell"]
real, shuffled, geometry = panels.values()
text_says(
    "only L3 and L6 do better with the real F",
    [k for k in CORRELATED_LOSSES if geometry[k]["low"] > 0] == ["signed", "same_class_smooth"],
)
text_says("L5 keeps its harm", real["smooth"]["high"] < 0 and shuffled["smooth"]["difference"] < 0)
text_says(
    "L1 and L2 keep most of their gain when F is shuffled",
    all(shuffled[k]["difference"] > real[k]["difference"] / 2 for k in CORRELATED_LOSSES[:2]),
)
glue_interval("controlled-l2-real", real["same_class"])
glue_interval("controlled-l2-shuffled", shuffled["same_class"])

# %% [markdown]
# Indeed $L_1$ and $L_2$ keep most of their gain, and $L_5$ its harm: $L_2$ gains <span title="controlled-l2-real">1.11 [0.53, 1.69]</span> with
# the real $F$, and <span title="controlled-l2-shuffled">0.80 [0.15, 1.45]</span> shuffled. Only $L_3$ and $L_6$ do clearly better with the real $F$,
# mainly because the shuffled one does harm.
#
# ## Flipped labels on the seven sets
#
# There is a reason to expect more of $L_3$. It gives sample $i$ the weight
#
# $$
# 1 + \frac12 \sum_{j \ne i} F_{ij}\, y_i y_j\, \frac{u_j}{u_i} .
# $$
#
# A flipped label sits among neighbours of the other class. As the network fits it, its error falls and
# theirs rise, so its weight drops. Does $L_3$ therefore resist memorising noise? We flip 20% of the seven
# sets' training labels, and first fix the mass at 8 and $q$ at 0.75.

# %%
curves = storage.read_result("flipped_curves")
checkpoints = [1, *EPOCHS, 100]
settings = {
    name: [*ParameterGrid(grid | {"epochs": checkpoints})]
    for name, grid in holdout_studies.LEARNING_CURVE_GRIDS.items()
}


def memorised(dataset):
    """The share of the flipped labels that each network reproduces, at each checkpoint."""
    X, truth = load(dataset, return_X_y=True)
    X, y = scale(X), flip_labels(X, truth, get_uniform_rate, np.random.default_rng(0))
    candidates = [params for curve in settings.values() for params in curve]
    logits = RivalMLP(random_state=0).grid_outputs(X, y, X[y != truth], candidates)
    return ((logits > 0) == y[y != truth]).mean(axis=1).reshape(len(settings), -1)


shares = dict(zip(settings, np.mean([memorised(k) for k in STUDY_DATASETS], axis=0), strict=True))

# %% mystnb={"image": {"alt": "Left: five accuracy curves peak early, at about the same height, and then fall, BCE fastest and L3 without its identity slowest. Right: the share of memorised labels rises for all five, fastest for BCE."}} tags=["hide-input"]
styles = {
    "standard": ("BCE", COLORS["standard"], "-"),
    "signed": (LABELS["signed"], COLORS["signed"], "-"),
    "signed without I": ("$L_3$ without $I$", COLORS["signed"], "--"),
    "signed shuffled": ("$L_3$ shuffled", COLORS["signed"], ":"),
    "generalised_ce": (ARM_LABELS["generalised_ce"], "black", "-."),
}
means = 100 * curves.groupby("loss")["accuracy"].mean()
accuracy = {name: means[[f"{name} @ {epochs}" for epochs in checkpoints]] for name in styles}
fig, (left, right) = plt.subplots(1, 2, figsize=(7.4, 3.1), sharex=True)
for name, (label, color, line) in styles.items():
    left.plot(checkpoints, accuracy[name], line, color=color, label=label)
    right.plot(checkpoints, 100 * shares[name], line, color=color)
left.set(xscale="log", xlabel="epochs", ylabel="test accuracy (%)")
left.set_xticks(checkpoints, checkpoints)
left.minorticks_off()
right.set(xlabel="epochs", ylabel="flipped labels learnt (%)")
fig.legend(loc="outside lower center", ncols=5)
plt.show()

# %% [markdown]
# <a id="fig-controlled-curves"></a>**Figure 20.5** Means over the seven sets. Left: accuracy on clean test
# labels (three repeats of five folds). Right: flipped labels learnt (one run a set). "Without $I$" means
# $A = F \circ yy^\top$.

# %% tags=["remove-cell"]
glue_interval("controlled-late", compare_across_datasets(curves, "signed @ 50", "standard @ 50"))
glue_interval(
    "controlled-bare", compare_across_datasets(curves, "signed without I @ 50", "standard @ 50")
)
for name in ["standard", "signed", "signed without I"]:
    glue(f"controlled-peak-{name.replace(' ', '-')}", accuracy[name].max(), ".1f")
text_says(
    "BCE stopped early beats both forms of L3 at 50 epochs, of which that without I is better",
    means["standard @ 6"] > means["signed without I @ 50"] > means["signed @ 50"],
)
text_says(
    "L3 slows the memorising of noise, and more so without I",
    shares["signed without I"][-1] < shares["signed"][-1] < shares["standard"][-1],
)
text_says("L3 still memorises noise", shares["signed"][-1] > shares["signed"][2] + 0.1)

# %% [markdown]
# **$L_3$ slows the memorising of noise, but hardly raises the peak.** At 50 epochs it beats BCE by
# <span title="controlled-late">1.75 [0.43, 3.07]</span>, or <span title="controlled-bare">2.79 [1.34, 4.23]</span> without $I$, counting each set once. Yet BCE, after a few epochs, peaks at
# <span title="controlled-peak-standard">83.2</span>%, and the two forms of $L_3$ at <span title="controlled-peak-signed">83.1</span>% and <span title="controlled-peak-signed-without-I">83.3</span>%.
#
# A user must find that peak with noisy labels, and a flatter curve forgives a bad guess. So $L_3$ could
# still win the tuned contest.

# %% mystnb={"image": {"alt": "Two forest plots. Against the standard loss, all gains are below one point, with L3 and generalised cross-entropy highest. Against any rival, every interval of a correlated loss includes zero."}} tags=["hide-input"]
seven = add_selection_arms(storage.read_result("flipped_mlp"))
shown = [*CORRELATED_LOSSES, "any correlated", *RIVAL_GRIDS]
fig, axes = plt.subplots(1, 2, figsize=(7.4, 3.4), sharex=True, sharey=True)
for ax, baseline in zip(axes, ["standard", "any rival"], strict=True):
    rows = {arm: compare_across_datasets(seven, arm, baseline) for arm in shown}
    draw_intervals(ax, rows, f"against {baseline}")
plt.show()

# %% [markdown]
# <a id="fig-controlled-flipped"></a>**Figure 20.6** The tuned contest on the seven sets, from five repeats
# of five folds. The intervals count each set once.

# %% tags=["remove-cell"]
gains = {arm: compare_across_datasets(seven, arm, "standard") for arm in shown}
mean_gain = {arm: row["difference"] for arm, row in gains.items()}
text_says("L3 has the best mean", max(shown, key=mean_gain.get) == "signed")
text_says(
    "the generalised CE is the best rival", max(RIVAL_GRIDS, key=mean_gain.get) == "generalised_ce"
)
text_says(
    "only the generalised CE has an interval above zero",
    [arm for arm in shown if gains[arm]["low"] > 0] == ["generalised_ce"],
)
glue_interval("controlled-stopping", compare_across_datasets(seven, "standard", "unstopped"))
glue_interval("controlled-tuned", gains["signed"])
glue_interval("controlled-tuned-rival", compare_across_datasets(seven, "signed", "any rival"))
glue_interval(
    "controlled-tuned-shuffled", compare_across_datasets(seven, "signed", "signed shuffled")
)

# %% [markdown]
# Early stopping alone is worth <span title="controlled-stopping">3.27 [1.02, 5.51]</span>. $L_3$ has the best mean: on top of early stopping it adds <span title="controlled-tuned">0.71 [−0.31, 1.73]</span>, and leads *any rival* by <span title="controlled-tuned-rival">0.19 [−0.58, 0.96]</span> and its own shuffled control by
# <span title="controlled-tuned-shuffled">0.76 [−0.13, 1.66]</span>. But only the generalised CE has an interval above zero.
#
# That leaves two small leads under label noise: $L_2$ from the synthetic problems, and $L_3$ from the
# seven sets. Each was the best of its table, so its gain is probably overstated.
#
# ## An audit
#
# `make controlled_mlp controlled_svm flipped_curves flipped_mlp` recomputes the stored runs. Here we
# repeat one fold of each. Rounding differs between processors, so we ask only that the arms'
# new scores lie clearly nearer to their own stored scores than to those of other arms.

# %%
parts = {
    "controlled_mlp": "clustered noise",
    "controlled_svm": "small sample",
    "flipped_curves": "heart",
    "flipped_mlp": "sonar",
}
to_own, to_others = np.transpose(
    [holdout_studies.compare_first_fold(run, dataset) for run, dataset in parts.items()]
)
check("the arms are nearer to their own stored scores", to_own, "<", 0.6 * to_others)

# %% [markdown]
# ## Exercise
#
# **Tuning on noisy labels.** Positives are flipped with probability 0.35, and negatives with 0.05. Which
# class weight restores the Bayes boundary? Would the inner folds choose it?
#
# <details><summary>Solution</summary>
#
# A noisy label is positive with probability $0.05 + 0.6\eta$, which is 0.35 on the Bayes boundary. So
# positives need the weight $0.65/0.35 \approx 1.9$. But the inner folds score against noisy labels, so with
# enough rows they would reject it. The cure needs clean validation labels, or known flip rates.
#
# </details>

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Solving the primal with a swarm
#
# [The dual depends on $\xi$](svm_dual.ipynb), so a QP solver cannot train most of these SVMs.
# [Portera (2026)](../book/references.bib#portera2026) goes back to the primal, and minimises it over $\alpha$ and $b$ by particle
# swarm optimisation (PSO), starting from the standard SVM's solution. PSO asks only for values of
# the objective, so neither the square roots nor the lack of convexity can stop it.
#
# That outline is the paper's. We do not know its swarm's settings, so every detail below is this
# book's, and so is any weakness. We build a textbook swarm, see why it can fail to move, repair it, and
# measure how far it then gets. As before, $K$ is the kernel matrix, $P^*$ the primal's minimum, and
# $L(\xi) = u^\top Au$ the loss, with $u = \sqrt\xi$ and a coupling matrix $A$ built from the
# similarities $F$ (see [Notation](../book/notation.md)). We train on the first rows of Heart, with these
# settings, which you can change.

# %% tags=["parameters"]
n = 100  # rows of Heart, up to 270
C = 2.0
mass = 2.0  # the neighbour mass of F
seed = 0

# %% tags=["hide-input"]
import warnings
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS, check, glue, show_table, text_says
from experiments.theory import compute_loss
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from corrloss import CorrelatedSVC, CustomLoss, coupling_matrix, similarity_matrix
from corrloss.datasets import load


def problem(dataset, n, loss, C):
    """The first n rows of a data set, with K, A, the standard solution and MM's value."""
    X, y = load(dataset, return_X_y=True)
    X, y = scale(X)[:n], 2.0 * y[:n] - 1
    settings = {"loss": loss, "C": C, "gamma": 1 / X.shape[1], "neighbor_mass": mass}
    standard = CorrelatedSVC(**settings | {"loss": "standard"}).fit(X, y)
    start = np.append(np.zeros(n), standard.intercept_)
    start[standard.support_] = standard.dual_coef_[0]
    K = rbf_kernel(X, gamma=settings["gamma"])
    A = coupling_matrix(similarity_matrix(X, neighbor_mass=mass), y, loss)
    mm = CorrelatedSVC(**settings).fit(X, y)
    return SimpleNamespace(X=X, y=y, K=K, A=A, C=C, start=start, settings=settings, mm=mm)


def package(p, seed, steps=2000, **options):
    """The history of the package's swarm, cut off after `steps` if it has not stalled."""
    model = CorrelatedSVC(solver="pso", solver_options=options, max_iter=steps, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.set_params(**p.settings).fit(p.X, p.y).objective_history_


def progress(p, value):
    """The fall from the start to `value`, as a percentage of the fall that MM achieves."""
    first = p.mm.objective_history_[0]
    fall = max(first - p.mm.objective_, p.mm.tol * first)  # at a large C, no slack is left to save
    return 100 * (first - value) / fall


# %% [markdown]
# ## What a particle is
#
# A *particle* is a classifier $f = \sum_j \alpha_jy_jK(x_j, \cdot) + b$, stored as the vector
# $\theta = (\alpha \circ y,\, b)$ of $n + 1$ numbers. A swarm cannot easily keep constraints, so we
# remove them: set each slack to the hinge, $h_i = \max(0, 1 - y_if(x_i))$. The objective of
# [(7.1)](svm_dual.ipynb#eq-svm-primal) becomes
#
# <a id="eq-swarm-objective"></a>
#
# $$
# J(\theta) = \tfrac12\sum_{i,j}\alpha_i\alpha_jy_iy_jK_{ij} + C\,L(h) .
# \tag{10.1}
# $$
#
# Here $\alpha$ is only a list of coefficients. It need not lie in a box, or even be positive.
#
# <blockquote id="thm-swarm-hinge">
#
# **Theorem 10.1** (What the swarm can reach)
#
# $J(\theta) \ge P^*$ for every $\theta$. If $A$ has no negative entry, as for $L_1$, $L_2$ and $L_4$,
# then some $\theta$ has $J(\theta) = P^*$.
#
# </blockquote>
#
# **Proof.** The hinges are feasible slacks, so $J(\theta)$ is the primal objective at a feasible point. Now
# take a global minimum $(w, b, \xi)$. By [Theorem 7.1](svm_dual.ipynb#thm-svm-box), $w = \sum_i\alpha_iy_i\phi(x_i)$
# for some $\alpha$, so its classifier is a particle. Its hinges satisfy $h \le \xi$, and if $A$ has no
# negative entry then $L(h) \le L(\xi)$ by [Corollary 6.1](losses.ipynb#cor-losses-monotone). So $J(\theta) \le P^*$. ∎
#
# For $L_3$, $L_5$ and $L_6$ the best slacks can exceed the hinge, so even a perfect swarm can stop
# short of $P^*$ (exercise 3).
#
# With the particles as the rows of a matrix, a few matrix products evaluate them all.


# %%
def hinges(p, theta):
    return np.maximum(0, 1 - p.y * (theta[..., :-1] @ p.K + theta[..., -1:]))


def objective(p, theta):
    coef = theta[..., :-1]
    norm = (coef @ p.K * coef).sum(axis=-1) / 2
    return norm + p.C * compute_loss(p.A, hinges(p, theta))


# %% [markdown]
# As a yardstick we take the value that
# [the faster solver](fast_solver.ipynb), majorise and minimise (MM), reaches: the optimum for the
# convex losses, and for the others a stationary point, which need not be a minimum. A swarm's
# *progress* is its fall from the start as a percentage of MM's. At MM's classifier, $J$ should equal
# MM's value for the three monotone losses, and exceed it for $L_5$.

# %%
heart = {name: problem("heart", n, name, C) for name in list(LABELS)[1:]}
ratios = {}
for name, p in heart.items():
    theta = np.append(np.zeros(n), p.mm.intercept_)
    theta[p.mm.support_] = p.mm.dual_coef_[0]
    ratios[name] = objective(p, theta) / p.mm.objective_
monotone = [ratios[name] for name in ["coupled", "same_class", "density"]]
check("L1, L2, L4: J over MM's value is 1", monotone, "==", 1, tol=2e-3)
check("L5: J over MM's value is at least 1", ratios["smooth"], ">=", 1, tol=2e-3)

# %% tags=["remove-cell"]
text_says("J exceeds MM's value under L5", ratios["smooth"] > 1.02)

# %% [markdown]
# ## A textbook swarm
#
# Each particle has a velocity $v$, and remembers the best position $\theta_{\text{own}}$ that it
# has visited. The best of those is $\theta_{\text{lead}}$. At each step the particle keeps some of
# its velocity, and is pulled towards both:
#
# <a id="eq-swarm-step"></a>
#
# $$
# \begin{aligned}
# v \leftarrow \omega v &+ c_1\,\rho_1 \circ (\theta_{\text{own}} - \theta) \\
# &+ c_2\,\rho_2 \circ (\theta_{\text{lead}} - \theta), \\
# \theta \leftarrow \theta &+ v .
# \end{aligned}
# \tag{10.2}
# $$
#
# The constants are the *inertia* $\omega$, and the *cognitive* and *social* coefficients $c_1$ and
# $c_2$. The *factors* $\rho_1$ and $\rho_2$ are drawn afresh at each step, usually one for each
# coordinate, uniform on $[0, 1]$. A particle overshoots what pulls it, so it searches around the
# good positions, and ever more closely as those draw together. We use the package's constants
# throughout, and vary them at the end.
#
# <blockquote id="alg-swarm">
#
# **Algorithm 10.1** (Particle swarm)
#
# **Input:** the objective $J$, and the standard SVM's solution $\theta_0$.
#
# 1. Put one particle at $\theta_0$, and scatter the others around it.
# 2. For each particle, set $v \leftarrow 0$ and $\theta_{\text{own}} \leftarrow \theta$.
# 3. Repeat until $J(\theta_{\text{lead}})$ stops falling:
#    1. Let $\theta_{\text{lead}}$ be the $\theta_{\text{own}}$ with the least $J$.
#    2. Draw new factors, and move each particle by [(10.2)](#eq-swarm-step).
#    3. Where $J(\theta) < J(\theta_{\text{own}})$, set $\theta_{\text{own}} \leftarrow \theta$.
#
# **Output:** the best $\theta_{\text{own}}$.
#
# </blockquote>


# %%
def fly(p, scatter, factors, rng, steps=300, omega=0.7, c1=1.7, c2=1.1):
    """The best value so far, after each step of a swarm of 40."""
    theta = scatter(p, rng.standard_normal((40, len(p.start) + 1)))
    theta[0] = p.start
    v, own, own_value = np.zeros_like(theta), theta.copy(), objective(p, theta)
    history = []
    for _ in range(steps):
        v = omega * v + c1 * factors(rng, *v.shape) * (own - theta)
        v += c2 * factors(rng, *v.shape) * (own[own_value.argmin()] - theta)
        theta += v
        value = objective(p, theta)
        better = value < own_value
        own[better], own_value[better] = theta[better], value[better]
        history.append(own_value.min())
    return np.array(history)


# %% [markdown]
# The first particle is the standard solution itself, and no best position is ever forgotten, so the
# swarm cannot end above its start. It remains to scatter the others, from standard normal
# numbers `z`. The obvious way is to change each coefficient by about a tenth.


# %% tags=["nbval-ignore-output"]
def jitter(p, z):
    return p.start + z[:, 1:] * np.append(abs(p.start[:-1]), 1) / 10


def per_coordinate(rng, particles, size):
    return rng.random((particles, size), np.float32)


rng = np.random.default_rng(seed)
textbook = {k: progress(p, fly(p, jitter, per_coordinate, rng)[-1]) for k, p in heart.items()}
show_table(pd.DataFrame({"progress (%)": textbook}).clip(lower=0), ".0f")

# %% [markdown]
# <a id="tab-swarm-textbook"></a>**Table 10.1** The textbook swarm's progress after 300 steps. At 0 it is still at the standard
# solution, and at 100 it has matched MM.

# %% tags=["remove-cell"]
stuck = max(textbook["coupled"], textbook["same_class"], textbook["density"]) < 10
text_says("the textbook swarm gains almost nothing under L1, L2 and L4", stuck)

# %% [markdown]
# ## Why it can fail to move
#
# Under $L_1$, $L_2$ and $L_4$ the swarm has gained almost nothing ([Table 10.1](#tab-swarm-textbook)). The standard solution is a bad place from which to take a random step. Many samples lie exactly on
# its margin, where the hinge has a kink. A step that moves such a sample outwards saves no loss,
# and one that moves it inwards costs at once. Under $L_1$ and $L_2$, if a neighbour has slack, it
# costs in proportion to the
# *square root* of the step, by [(7.6)](svm_dual.ipynb#eq-svm-first-slack). A random step moves about half of them inwards.
#
# Two kinds of step avoid this. *Rescaling* $\theta$ by a factor above 1 moves all of them
# outwards together. Or we can take any step and *hold* them where they are: if $M$ is the set of
# samples on the margin and the step changes their scores by $\Delta f_M$, subtract
# $K_{MM}^{-1}\Delta f_M$ from their own coefficients.


# %%
def hold(p, steps):
    margins = p.y * (p.K @ p.start[:-1] + p.start[-1])
    M = np.flatnonzero(abs(margins - 1) < 1e-3)
    moved = steps[:, :-1] @ p.K[:, M] + steps[:, -1:]
    steps = steps.copy()
    steps[:, M] -= np.linalg.solve(p.K[np.ix_(M, M)], moved.T).T
    return steps


p = heart["coupled"]
steps = jitter(p, rng.standard_normal((2000, n + 2))) - p.start
directions = {"random steps": steps, "the same steps, with the margin held": hold(p, steps)}
lower = [np.mean(objective(p, p.start + d) < objective(p, p.start)) for d in directions.values()]

# %% mystnb={"image": {"alt": "Two panels of curves through one point. On the left all rise steeply on both sides, and on the right they cross the point at gentle slopes."}} tags=["hide-input"]
t = np.linspace(-1, 1, 201)
fig, axes = plt.subplots(1, 2, figsize=(7.2, 2.8))
for ax, (title, d) in zip(axes, directions.items(), strict=True):
    along = objective(p, p.start + t[:, None, None] * d[:15]) - objective(p, p.start)
    ax.plot(t, along, color=COLORS["coupled"], lw=0.9)
    ax.axhline(0, color="0.3", ls=":")
    ax.set(title=title, xlabel="length of the step", ylabel="change in $J$")
plt.show()

# %% [markdown]
# <a id="fig-swarm-kink"></a>**Figure 10.1** The objective under $L_1$ along 15 lines through the standard
# solution. Left: along random lines it sits at a sharp kink, and looks like a minimum. Right: with
# the scores on the margin held, the kink is gone. Note the two vertical scales.

# %% tags=["remove-cell", "nbval-ignore-output"]
text_says("hardly any random step goes downhill", lower[0] < 0.005)
text_says("many steps go downhill once the margin is held", lower[1] > 0.2)
glue("swarm-downhill-random", round(2000 * lower[0]))
glue("swarm-downhill-held", round(2000 * lower[1]))

# %% [markdown]
# Of 2,000 random steps, <span title="swarm-downhill-random">0</span> go downhill. With the margin held,
# <span title="swarm-downhill-held">584</span> do.
#
# ## A better scatter
#
# That gives two new scatters. The first rescales, with a little noise. The second can afford ten
# times the noise, because it holds the margin. Both also put noise on the samples that are not
# support vectors, for a coordinate on which all the particles agree never changes.


# %%
def noise(p, z):
    size = abs(p.start[:-1])
    return z[:, 1:] * np.append(size + size[size > 0].mean() / 5, 1)


def rescaled(p, z):
    return p.start * np.exp(z[:, :1] / 2) + noise(p, z) / 20


def held(p, z):
    along_alpha = z[:, :1] * np.append(p.start[:-1], 0)
    return p.start + hold(p, along_alpha + noise(p, z) / 2)


# %% [markdown]
# A factor for each coordinate would undo the holding at the first step. With one factor for the
# whole particle, every move is a combination of differences between particles, and the margin stays
# held. But the swarm can then never leave the span of its scatter (exercise 1). Such a
# swarm also collapses sooner, so we draw its factors from $[0, 1.3]$. The package uses both kinds
# in one swarm, with one leader: half rescaled, with factors for each coordinate, and half held,
# with one for each particle. Whenever the leader comes from the first half, it draws the second out
# of its span, and the margin is no longer held.


# %%
def per_particle(rng, particles, size):
    return 1.3 * rng.random((particles, 1), np.float32)


def both_scatters(p, z):
    return np.vstack([rescaled(p, z[:20]), held(p, z[20:])])


def both_factors(rng, particles, size):
    first, second = per_coordinate(rng, 20, size), per_particle(rng, 20, size)
    return np.vstack([first, second.repeat(size, axis=1)])


# %% [markdown]
# These lines are the whole of `solver="pso"`, but for its rule for stopping, its single precision
# and a tiny ridge on $K_{MM}$. Given the same random numbers, the two should agree over the first
# steps, before their rounding errors have grown.

# %%
ours, theirs = [], []
for p in heart.values():
    ours.append(fly(p, both_scatters, both_factors, np.random.default_rng(seed), steps=15))
    theirs.append(package(p, seed, steps=15)[1:])
check("Our values over the package's are 1", np.divide(ours, theirs), "==", 1, tol=2e-4)

# %% tags=["remove-cell"]
starts = np.array([objective(p, p.start) for p in heart.values()])
text_says("the mixed swarm moves, under every loss", (np.min(ours, axis=1) < 0.999 * starts).all())

# %% [markdown]
# Is each part needed? We try the scatters and the factors apart, on three training problems.

# %% tags=["hide-input", "nbval-ignore-output"]
problems = {
    "Heart, L1": heart["coupled"],
    "Sonar, L4": problem("sonar", 208, "density", C=1.0),
    "German, L5": problem("german", 200, "smooth", C=1.0),
}
designs = {
    ("jitter", "per coordinate"): (jitter, per_coordinate),
    ("jitter", "per particle"): (jitter, per_particle),
    ("rescaled", "per coordinate"): (rescaled, per_coordinate),
    ("held", "per coordinate"): (held, per_coordinate),
    ("held", "per particle"): (held, per_particle),
    ("both", "both"): (both_scatters, both_factors),
}
ablation = pd.DataFrame(index=pd.MultiIndex.from_tuples(designs, names=["scatter", "factors"]))
for name, p in problems.items():
    ends = [[fly(p, *design, rng)[-1] for _ in range(2)] for design in designs.values()]
    ablation[name] = progress(p, np.mean(ends, axis=1)).clip(0)
ablation["mean"] = ablation.mean(axis=1)
show_table(ablation, ".0f")

# %% [markdown]
# <a id="tab-swarm-ablation"></a>**Table 10.2** Progress in per cent after 300 steps, as a mean of two seeds, for each way to scatter the particles
# and to draw their factors. The problems are our rows of Heart under $L_1$ (coupled), Sonar under $L_4$ (density), and 200
# rows of German under $L_5$ (smooth). The last row is the package's mixture.

# %% tags=["remove-cell"]
on_heart, on_german = ablation["Heart, L1"], ablation["German, L5"]
text_says("neither half would do alone", ablation["mean"].idxmax() == ("both", "both"))
text_says(
    "on Heart only the held scatter with a factor for each particle, and the mixture, get away",
    on_heart.iloc[:4].max() < 15 < on_heart.iloc[4:].min(),
)
text_says("that design is the worst on German", on_german.idxmin() == ("held", "per particle"))

# %% [markdown]
# Neither half would do alone ([Table 10.2](#tab-swarm-ablation)). Of the unmixed designs, only the held scatter with a factor for each
# particle gets away from the start on Heart. On German it is the worst design, presumably because
# the samples on the margin have to move there. The mixture keeps most of the better half's progress.
#
# ## Convergence, and the spread over seeds
#
# The package stops when `patience` steps together have lowered the objective by less than `tol` of
# itself. That says that the swarm has stalled. It does not say that it has found a minimum.

# %%
runs = {k: [package(p, seed + i) for i in range(8)] for k, p in heart.items()}
ends = {k: progress(heart[k], np.array([h[-1] for h in runs[k]])) for k in heart}
changes = np.concatenate([np.diff(h) for k in runs for h in runs[k]])
check("No step raises the best value", changes, "<=", 0)

# %% mystnb={"image": {"alt": "Six panels, one for each loss. The curves fall from a common start and level off at different heights, above a dashed line."}} tags=["hide-input"]
fig, axes = plt.subplots(2, 3, figsize=(7.4, 4.5), sharex=True)
for ax, (name, histories) in zip(axes.flat, runs.items(), strict=True):
    for h in histories:
        ax.plot(h, ".-", color=COLORS[name], lw=0.8, markevery=[-1])
    ax.axhline(heart[name].mm.objective_, color="0.2", ls="--", lw=1)
    ax.set_xscale("symlog", linthresh=1, linscale=0.4)
    ax.set(title=LABELS[name], xlim=(0, 2500))
fig.supxlabel("step", fontsize=9)
fig.supylabel("objective", fontsize=9)
plt.show()

# %% [markdown]
# <a id="fig-swarm-convergence"></a>**Figure 10.2** The best objective so far, for eight seeds of the
# package's swarm on our rows of Heart. A dot marks where each run stopped, and the dashed line is
# the value that MM reaches.

# %% tags=["remove-cell", "nbval-ignore-output"]
medians = [np.median(end) for end in ends.values()]
text_says("under every loss the swarm moves, but stops short", all(10 < m < 95 for m in medians))
glue("swarm-median-low", min(medians), ".0f")
glue("swarm-median-high", max(medians), ".0f")
glue("swarm-coupled-low", ends["coupled"].min(), ".0f")
glue("swarm-coupled-high", ends["coupled"].max(), ".0f")
glue("swarm-density", np.median(ends["density"]), ".0f")

# %% [markdown]
# The median progress is between <span title="swarm-median-low">61</span>% and <span title="swarm-median-high">79</span>%,
# depending on the loss. The seed matters too: under $L_1$ the runs end between
# <span title="swarm-coupled-low">55</span>% and <span title="swarm-coupled-high">74</span>%. The shortfall is clearest under $L_4$. It is
# convex, and by [Theorem 10.1](#thm-swarm-hinge) its optimum is a particle, yet the median run stops at
# <span title="swarm-density">61</span>%. No local minimum is to blame, since $J$ is then convex. Among so many
# kinks, the swarm has presumably stopped finding the few directions that lead down.
#
# ## Sensitivity to the settings
#
# `solver_options` changes six settings; `spread` multiplies the numbers `z` of the scatter. We vary
# one at a time, on the three problems of [Table 10.2](#tab-swarm-ablation), and let each swarm run until it stalls, or for 500 steps.

# %%
grids = {
    "spread": [0.01, 0.1, 1.0, 10.0],
    "inertia": [0.3, 0.55, 0.7, 0.8, 0.95],
    "cognitive": [0.0, 1.0, 1.7, 2.5],
    "social": [0.3, 1.1, 1.7, 2.5],
    "n_particles": [10, 20, 40, 80],
    "patience": [10, 30, 100, 200],
}
defaults = dict(zip(grids, [1.0, 0.7, 1.7, 1.1, 40, 100], strict=True))
check("These are the package's defaults", package(p, seed), "==", package(p, seed, **defaults))


# %% mystnb={"image": {"alt": "Six panels of progress against a setting, each with a line for each of three problems. No line reaches 100 per cent, and progress falls at high inertia and at a high social coefficient."}} tags=["hide-input"]
def mean_progress(**options):
    return [
        np.mean([progress(p, package(p, seed + i, 500, **options)[-1]) for i in range(2)])
        for p in problems.values()
    ]


at_defaults = mean_progress()
sweeps = {
    key: np.array([at_defaults if x == defaults[key] else mean_progress(**{key: x}) for x in grid])
    for key, grid in grids.items()
}
means = {key: sweep.mean(axis=1) for key, sweep in sweeps.items()}

fig, axes = plt.subplots(2, 3, figsize=(7.4, 4.6), sharey=True)
for ax, (key, grid) in zip(axes.flat, grids.items(), strict=True):
    for (name, p), values, mark in zip(problems.items(), sweeps[key].T, "os^", strict=True):
        ax.plot(grid, values, marker=mark, ms=4, color=COLORS[p.settings["loss"]], label=name)
    ax.axvline(defaults[key], color="0.3", ls=":")
    if key in ("spread", "n_particles", "patience"):
        ax.set_xscale("log")
        ax.minorticks_off()
    ax.set_xticks(grid, [f"{x:g}" for x in grid])
    ax.set(xlabel=key, ylim=(-3, 100))
fig.supylabel("progress (%)", fontsize=9)
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
plt.show()

# %% [markdown]
# <a id="fig-swarm-sensitivity"></a>**Figure 10.3** Progress as one setting varies and the others keep
# their defaults, which the dotted lines mark. Each point is a mean of two seeds, so small
# differences are noise.

# %% tags=["remove-cell", "nbval-ignore-output"]
usual, best = np.mean(at_defaults), max(mean.max() for mean in means.values())
text_says("no one setting catches up with MM", best < min(usual + 20, 95))
text_says("much inertia does harm", means["inertia"][-1] < usual)
text_says("a strong social pull does harm", means["social"][-1] < usual)
glue("swarm-defaults", usual, ".0f")
glue("swarm-best-setting", best, ".0f")

# %% [markdown]
# Averaged over the three problems, the defaults reach <span title="swarm-defaults">70</span>%, and the best setting
# <span title="swarm-best-setting">72</span>%. So no one setting catches up with MM. Fewer particles or less
# patience lose ground, but more of either adds little. Much inertia or a strong social pull does
# harm, presumably by keeping the particles from settling (exercise 2). We chose the defaults by
# such sweeps, on training objectives from the same data sets, so they may do worse elsewhere.
#
# ## What the swarm achieves
#
# The paper says that PSO solves the primal. For our losses and our swarm, it *improves on the
# standard solution*, usually by a good part of what is possible, and it never ends above it. Its answer depends on its seed, and in these runs it does not
# reach a minimum. (With fewer samples than particles it often matches the best known value, as the
# next chapter shows.) It also gives up the sparsity of an SVM, since
# every coefficient gets some noise. Whether a lower objective means a better classifier is a
# separate question, for [the results](results.ipynb).
#
# The swarm's merit is that it works on *any formula*, and needs only its values. (For a convex one,
# [the default solver](engineering.ipynb#any-formula-in-the-outputs) is more accurate.)
# `CustomLoss` takes a function of the scores, the labels $\pm 1$ and $F$. This one is $L_1$ with each
# error capped at 1, which limits the pull of an outlier.


# %% tags=["nbval-ignore-output"]
def capped(outputs, y, F):
    u = np.sqrt(np.clip(1 - y * outputs, 0, 1))
    return u @ F @ u


p = heart["coupled"]
model = CorrelatedSVC(solver="pso", random_state=seed, **p.settings | {"loss": CustomLoss(capped)})
first, *_, last = model.fit(p.X, p.y).objective_history_
f, F = model.decision_function(p.X), similarity_matrix(p.X, neighbor_mass=mass)
norm = model.dual_coef_[0] @ (f - model.intercept_)[model.support_] / 2
print(f"The objective falls from {first:.1f} to {last:.1f}.")
check("That objective is our formula's", last, "==", norm + C * capped(f, p.y, F), tol=1e-5 * last)

# %% tags=["remove-cell"]
text_says("the swarm lowers the capped objective", last < first)

# %% [markdown]
# ## Notes
#
# [Kennedy and Eberhart (1995)](../book/references.bib#kennedy1995) introduced particle swarms, and [Shi and Eberhart (1998)](../book/references.bib#shi1998) added
# the inertia. The rescaled and held scatters are this book's. A capped hinge, without coupling, is the
# robust loss of [Wu and Liu (2007)](../book/references.bib#wu2007).
#
# ## Exercises
#
# **1. The span of the scatter.** Show that if every particle has one factor for all its
# coordinates, and the velocities start at zero, then the swarm never leaves the affine span of its
# first positions. What does that mean for 40 particles and 1,000 samples?
#
# <details><summary>Solution</summary>
#
# Let $S$ be the affine span, and $V$ the space of differences of its points. Suppose that all
# positions so far lie in $S$, and all velocities in $V$. Then both pulls in [(10.2)](#eq-swarm-step) are
# multiples of vectors in $V$, so the new velocity is in $V$ and the new position in $S$. The swarm
# searches at most 39 of the 1,001 dimensions, fixed by its seed. A factor for each coordinate turns
# a vector as well as stretching it, and so escapes.
#
# </details>
#
# **2. When does a particle settle?** Replace each factor by its mean, so that the two pulls have a
# total strength $c > 0$, and let both best positions stay at 0. For which $\omega \ge 0$ and $c$ does
# the particle converge from every start?
#
# <details><summary>Solution</summary>
#
# As $v_t = \theta_t - \theta_{t-1}$, the step is
# $\theta_{t+1} = (1 + \omega - c)\theta_t - \omega\theta_{t-1}$. It converges from every start when
# both roots of $q(\lambda) = \lambda^2 - (1 + \omega - c)\lambda + \omega$ lie inside the unit circle.
# For a real quadratic that means $|q(0)| < 1$, $q(1) > 0$ and $q(-1) > 0$, which is $\omega < 1$ and
# $0 < c < 2(1 + \omega)$. This describes only the mean position. Random factors add variance, and a
# real swarm can fly apart well inside these limits.
#
# </details>

# %% tags=["hide-cell"]
# A check of exercise 2.
disagree = 0
for omega, c in rng.uniform(0, [1.3, 5], (500, 2)):
    radius = abs(np.linalg.eigvals([[1 + omega - c, -omega], [1, 0]])).max()
    disagree += (radius < 1) != (omega < 1 and c < 2 * (1 + omega))
check("The rule is wrong in none of 500 cases", disagree, "==", 0)

# %% [markdown]
# **3. Out of reach.** Take $L_5$, and an $F$ with no zero entry. Suppose that the optimum has some
# slack, and that it gives a positive and a negative sample scores that differ by 2 or more, the
# right way round. Show that no particle has $J = P^*$.
#
# <details><summary>Solution</summary>
#
# Such a particle, with its hinges as slacks, would be a global minimum. The problem is convex, and
# strictly so in $w$, so all its minima share one $w$, and therefore one value of the loss. So the
# particle has some slack. A sample without any would then have $(Au)_i < 0$, which
# [Theorem 7.1](svm_dual.ipynb#thm-svm-box) forbids, so every hinge is positive. That
# puts each positive sample's score below 1 and each negative one's above $-1$. But differences of
# scores depend only on $w$, and we supposed one of 2 or more. The suppositions hold
# for our rows of Heart, as the cell below finds with cvxpy.
#
# </details>

# %% tags=["hide-cell"]
# A check of exercise 3.
p = heart["smooth"]
exact = CorrelatedSVC(solver="conic", **p.settings).fit(p.X, p.y)
f = exact.decision_function(p.X)
spread = f[p.y > 0].max() - f[p.y < 0].min()
print(f"largest slack: {exact.slack_.max():.1f}")
print(f"largest difference of scores: {spread:.1f}")

# %% tags=["remove-cell"]
text_says("in exercise 3 the optimum has some slack", exact.slack_.max() > 0.1)
text_says("in exercise 3 two scores differ by 2 or more", spread > 2.1)
text_says("in exercise 3 F has no zero entry", p.A[np.triu_indices(n, 1)].max() < 0)

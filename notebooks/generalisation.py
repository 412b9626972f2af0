# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Generalisation
#
# A loss is judged by how well the model that it selects does on new data. Before we change the loss, we should know how much
# there is to win, and how to measure a win. This chapter splits a classifier's error into three parts, on a problem where each
# can be computed. The theory is standard, and the symbols are collected in [Notation](../book/notation.md).

# %% tags=["hide-input"]
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, check, glue, show_table, text_says
from scipy.stats import sem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold

from corrloss import CorrelatedSVC
from corrloss.losses import loss_names

BLUE, ORANGE, GREEN, GREY = (COLORS[k] for k in ["smooth", "coupled", "signed", "standard"])

# %% [markdown]
# The text describes the settings below. If you change them, every check (✓) should still hold, and a note will say where the
# text no longer applies.

# %% tags=["parameters"]
seed = 0
width = 0.25  # labels are noisy this near the boundary; above 0, at most 0.25
delta = 0.05  # the probability with which a bound may fail
gamma = 10  # of the SVMs' Gaussian kernel
n_train, n_validation, choice_repeats = 100, 100, 60  # for choosing a loss
n_nested, nested_repeats = 80, 100  # for nested cross-validation

# %% [markdown]
# ## Noise and the Bayes error
#
# Pairs $(x, y)$ with $y = \pm 1$ are drawn independently from an unknown distribution $\mathcal D$. A classifier $h$ has a
# *risk*, or *generalisation error*, and on a sample of $n$ pairs an *empirical risk*:
#
# $$
# \begin{aligned}
# R(h) &= P\bigl(h(x) \ne y\bigr), \\
# \hat R(h) &= \frac1n \sum_{i=1}^n \bigl[h(x_i) \ne y_i\bigr].
# \end{aligned}
# $$
#
# The brackets are 1 if their content is true and 0 if not. Write $\eta(x) = P(y = 1 \mid x)$. The labels are *deterministic* if
# $\eta$ is always 0 or 1. Otherwise they are *stochastic*: two patients with the same measurements can have different outcomes.
#
# <blockquote id="def-generalisation-bayes">
#
# **Definition 4.1** (Bayes error and noise)
#
# The *Bayes error* $R^*$ is the infimum of $R(h)$ over all measurable $h$. The *Bayes classifier* $h_{\mathrm B}$ predicts $+1$
# where $\eta(x) > \frac12$, and $-1$ elsewhere. The *noise* at $x$ is $\operatorname{noise}(x) = \min(\eta(x), 1 - \eta(x))$, and
# $x$ is a *noisy point* if that is near $\frac12$.
#
# </blockquote>
#
# <blockquote id="thm-generalisation-bayes">
#
# **Theorem 4.1** (The Bayes error is the mean noise)
#
# For every classifier $h$,
#
# $$
# \begin{aligned}
# R(h) = {}& \mathbb E \operatorname{noise}(x) \\
# &+ \mathbb E\, |2\eta(x) - 1| \, \bigl[h(x) \ne h_{\mathrm B}(x)\bigr].
# \end{aligned}
# $$
#
# Hence $R^* = R(h_{\mathrm B}) = \mathbb E \operatorname{noise}(x)$.
#
# </blockquote>
#
# **Proof.** Fix $x$. Predicting $+1$ is wrong with probability $1 - \eta$, and predicting $-1$ with probability $\eta$. The Bayes
# classifier takes the smaller, which is $\operatorname{noise}(x)$, and the other exceeds it by $|2\eta - 1|$. Now average over
# $x$. ∎
#
# So $R^* = 0$ exactly when the labels are deterministic almost everywhere, and mistakes at noisy points add little to the risk.
#
# For an example, let $x$ be uniform on the unit square. A sine wave divides the classes, and $\eta$ rises linearly from 0 to 1
# between `width` below the wave and `width` above it. Along any vertical line the noise is a triangle of height $\frac12$ on a
# base of twice the width. So $R^*$ is half the width, here $\frac18$.

# %%
BAYES_ERROR = width / 2


def wave(x1):
    return 0.5 + 0.25 * np.sin(2 * np.pi * x1)


def eta(X):
    return np.clip(0.5 + (X[:, 1] - wave(X[:, 0])) / (2 * width), 0, 1)


def draw(n, rng):
    X = rng.random((n, 2))
    return X, np.where(rng.random(n) < eta(X), 1, -1)


def centres(side):
    """The centres of a side × side grid of cells on the unit square."""
    ticks = (np.arange(side) + 0.5) / side
    return np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)


FINE = centres(512)  # a mean over these points is an integral over the square
noise = np.minimum(eta(FINE), 1 - eta(FINE))

# %% mystnb={"image": {"alt": "Left: points of two classes in the unit square, mixed along a sine wave. Right: a heat map of the noise, one half on the wave and falling to zero on either side."}} tags=["hide-input"]
X, y = draw(300, np.random.default_rng(seed))
ticks = np.linspace(0, 1, 200)
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.1), sharey=True)
left.scatter(*X[y > 0].T, s=12, color=BLUE, marker="^", label="$y = +1$")
left.scatter(*X[y < 0].T, s=12, color=ORANGE, label="$y = -1$")
left.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=True)
image = right.imshow(noise.reshape(512, 512), origin="lower", extent=(0, 1, 0, 1), cmap="Purples")
fig.colorbar(image, label="noise$(x)$")
for ax, colour in [(left, "black"), (right, "white")]:
    ax.plot(ticks, wave(ticks), color=colour)
    ax.set(xlabel="$x_1$", xlim=(0, 1), ylim=(0, 1), aspect="equal")
left.set_ylabel("$x_2$")
plt.show()

# %% [markdown]
# <a id="fig-generalisation-noise"></a>**Figure 4.1** A sample of 300 points, and the map of the noise. On the Bayes classifier's
# boundary (the line) the label is a fair coin.

# %% [markdown]
# We check the theorem by counting errors on a million drawn points, for the Bayes classifier and for a horizontal line.

# %%
X, y = draw(1_000_000, np.random.default_rng(seed + 1))
check("the mean noise is half the width", noise.mean(), "==", BAYES_ERROR, 1e-5)

for name, h in {"Bayes": lambda X: eta(X) > 0.5, "line": lambda X: X[:, 1] > 0.5}.items():
    differs = h(FINE) != (eta(FINE) > 0.5)
    formula = noise.mean() + np.mean(abs(2 * eta(FINE) - 1) * differs)
    counted = np.mean(h(X) != (y > 0))
    check(f"{name}: the formula gives the count", formula, "==", counted, 2 / len(y) ** 0.5)

# %% [markdown]
# ## Estimation and approximation
#
# A learner searches only a class $\mathcal H$ of classifiers, for now a finite one. Let $h^*$ be the *best in class*, its member
# with the least risk. The *excess risk* of any $h \in \mathcal H$ splits in two:
#
# $$
# \begin{aligned}
# R(h) - R^* = {}& \underbrace{R(h) - R(h^*)}_{\text{estimation}} \\
# &+ \underbrace{R(h^*) - R^*}_{\text{approximation}}.
# \end{aligned}
# $$
#
# The approximation error belongs to the class, and no amount of data reduces it. In practice it cannot be computed, because $R^*$
# depends on the unknown $\mathcal D$. The estimation error comes from having only a sample. The simplest learner, *empirical risk
# minimisation* (ERM), returns an $h_{\mathrm{ERM}} \in \mathcal H$ with the least $\hat R$.
#
# To see both errors, halve the square $j$ times, horizontally and vertically in turn. Let $\mathcal H_j$ hold the $2^{2^j}$
# classifiers that are constant on each of the $2^j$ cells. These classes are nested. ERM is a majority vote in each cell, and the
# risk depends only on each cell's mean $\eta$.

# %%
LEVELS = range(1, 13)


def cell(X, j):
    rows, columns = 2 ** ((j + 1) // 2), 2 ** (j // 2)
    return (X[:, 1] * rows).astype(int) * columns + (X[:, 0] * columns).astype(int)


MEAN_ETA = {j: np.bincount(cell(FINE, j), eta(FINE)) * 2**j / len(FINE) for j in LEVELS}


def erm(X, y, j):
    """A classifier in H_j, as one label for each cell. Ties and empty cells get −1."""
    return np.where(np.bincount(cell(X, j), y, minlength=2**j) > 0, 1, -1)


def level(h):
    return h.shape[-1].bit_length() - 1


def risk(h):
    mean_eta = MEAN_ETA[level(h)]
    return np.where(h > 0, 1 - mean_eta, mean_eta).mean(axis=-1)


def empirical_risk(h, X, y):
    return np.mean(h[..., cell(X, level(h))] != y, axis=-1)


best_risk = np.array([risk(np.where(MEAN_ETA[j] > 0.5, 1, -1)) for j in LEVELS])

# %% mystnb={"image": {"alt": "Three grids of cells coloured by predicted class, with 4, 64 and 1,024 cells. The first is too coarse for the sine wave, the second follows it, and the third is speckled."}} tags=["hide-input"]
X, y = draw(1000, np.random.default_rng(seed + 2))
two_colours = plt.matplotlib.colors.ListedColormap([ORANGE, BLUE])
fig, axes = plt.subplots(1, 3, figsize=(7, 2.7), sharey=True)
for ax, j in zip(axes, [2, 6, 10], strict=True):
    h = erm(X, y, j)
    square = h.reshape(2 ** (j // 2), -1)
    ax.imshow(square, origin="lower", extent=(0, 1, 0, 1), cmap=two_colours, alpha=0.6)
    ax.plot(ticks, wave(ticks), color="black")
    scores = rf"$\hat R$ = {empirical_risk(h, X, y):.2f}, $R$ = {risk(h):.2f}"
    ax.set(title=f"{2**j:,} cells\n{scores}", xlabel="$x_1$")
axes[0].set_ylabel("$x_2$")
plt.show()

# %% [markdown]
# <a id="fig-generalisation-erm"></a>**Figure 4.2** ERM in three classes, on one sample of 1,000 points. Too few cells cannot
# follow the wave, and too many leave each vote to a point or two.

# %%
rng = np.random.default_rng(seed + 3)
approximation, estimation = best_risk - BAYES_ERROR, {}
for n in [100, 1000, 10_000]:
    samples = [draw(n, rng) for _ in range(50)]
    risks = [[risk(erm(X, y, j)) for j in LEVELS] for X, y in samples]
    estimation[n] = np.mean(risks, axis=0) - best_risk

check("a larger class approximates no worse", approximation[1:], "<=", approximation[:-1], 1e-12)

# %% mystnb={"image": {"alt": "Three panels for 100, 1,000 and 10,000 samples, each with a falling approximation error, a rising estimation error and their U-shaped sum, against the number of cells."}} tags=["hide-input"]
cells = 2 ** np.array(LEVELS)
fig, axes = plt.subplots(1, 3, figsize=(7, 2.7), sharey=True)
for ax, (n, errors) in zip(axes, estimation.items(), strict=True):
    total = approximation + errors
    ax.plot(cells, approximation, "--", color=BLUE, label="approximation")
    ax.plot(cells, errors, ":", color=ORANGE, lw=2, label="estimation")
    ax.plot(cells, total, "o-", color="black", markevery=[total.argmin()], label="$R - R^*$")
    ax.set(xscale="log", xlabel="cells", ylim=(-0.005, 0.15), title=f"$n$ = {n:,}")
axes[0].set_ylabel("error")
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper left", ncols=3)
plt.show()

# %% [markdown]
# <a id="fig-generalisation-tradeoff"></a>**Figure 4.3** As the class grows, the approximation error falls and the estimation
# error (a mean over 50 samples) rises. More data lower only the latter, and so move the best class (the dot) to the right.

# %% tags=["remove-cell"]
best = [np.argmin(approximation + errors) for errors in estimation.values()]
text_says("more data move the best class to the right", best[0] < best[1] < best[2])

# %% [markdown]
# ## How large can the estimation error be?
#
# ERM is misled only as far as $\hat R$ differs from $R$. The largest difference in the class is the *uniform deviation*,
# $\Delta = \sup_{h \in \mathcal H} |R(h) - \hat R(h)|$.
#
# <blockquote id="thm-generalisation-erm">
#
# **Theorem 4.2** (ERM loses at most twice the uniform deviation)
#
# On every sample, $R(h_{\mathrm{ERM}}) - R(h^*) \le 2\Delta$.
#
# </blockquote>
#
# **Proof.** By the definition of $\Delta$, $R(h_{\mathrm{ERM}}) \le \hat R(h_{\mathrm{ERM}}) + \Delta$ and
# $\hat R(h^*) \le R(h^*) + \Delta$. By that of ERM, $\hat R(h_{\mathrm{ERM}}) \le \hat R(h^*)$. Chain the three. ∎
#
# It remains to bound $\Delta$. For one classifier, fixed before the sample is drawn, $\hat R$ is the mean of $n$ coin tosses.
#
# <blockquote id="thm-generalisation-hoeffding">
#
# **Lemma 4.1** (Hoeffding's inequality for a coin)
#
# For a fixed $h$ and any $\epsilon > 0$, the probability that $|\hat R(h) - R(h)| \ge \epsilon$ is at most $2 e^{-2n\epsilon^2}$.
#
# </blockquote>
#
# **Proof.** Let $Z$ be 1 with probability $p = R(h)$ and otherwise 0, and put $\psi(s) = \log \mathbb E\, e^{s(Z - p)}$. With
# $q = p e^s / (1 - p + p e^s)$, we have $\psi' = q - p$ and $\psi'' = q(1 - q) \le \frac14$. Since $\psi(0) = \psi'(0) = 0$,
# Taylor's theorem gives $\psi(s) \le s^2/8$. Now $n \hat R$ is a sum of $n$ independent copies of $Z$. So for $s > 0$, by
# Markov's inequality,
#
# $$
# \begin{aligned}
# P(\hat R - p \ge \epsilon) &\le e^{-sn\epsilon}\, \mathbb E\, e^{sn(\hat R - p)} \\
# &\le e^{-sn\epsilon + ns^2/8}.
# \end{aligned}
# $$
#
# At $s = 4\epsilon$ this is $e^{-2n\epsilon^2}$. The same argument for $1 - Z$ bounds the other tail. ∎
#
# The lemma does not apply to $h_{\mathrm{ERM}}$, which depends on the sample. So we make it hold for all of $\mathcal H$ at once.
#
# <blockquote id="thm-generalisation-finite">
#
# **Theorem 4.3** (The uniform deviation of a finite class)
#
# For any $\mathcal D$ and any $\delta \in (0, 1)$, with probability at least $1 - \delta$,
#
# $$
# \Delta \le \sqrt{\frac{\log |\mathcal H| + \log(2/\delta)}{2n}}.
# $$
#
# </blockquote>
#
# **Proof.** If $\Delta \ge \epsilon$, some member of $\mathcal H$ is off by $\epsilon$ or more. The probability of a union is at
# most the sum of the probabilities, here $2|\mathcal H| e^{-2n\epsilon^2}$. Set this equal to $\delta$ and solve for $\epsilon$. ∎
#
# Such a guarantee is called *probably* ($\delta$) *approximately* ($\epsilon$) *correct*, or PAC.
#
# <blockquote id="def-generalisation-pac">
#
# **Definition 4.2** (PAC learning)
#
# An algorithm is an *agnostic PAC learner* for $\mathcal H$ if, for every $\epsilon, \delta > 0$ and every $\mathcal D$, it
# returns an $h$ with
#
# $$
# P\bigl(R(h) - R(h^*) \le \epsilon\bigr) \ge 1 - \delta
# $$
#
# from a number of samples that is polynomial in $1/\epsilon$, $1/\delta$, the number of features, and the length of the
# description of a member of $\mathcal H$. It is *efficient* if its running time is polynomial too. An ordinary *PAC learner* need
# only succeed when some member of $\mathcal H$ has risk 0.
#
# </blockquote>
#
# So *agnostic* allows stochastic labels, and a Bayes classifier outside $\mathcal H$. By the two theorems, ERM in a finite class
# needs only $n \ge 2\log(2|\mathcal H|/\delta)/\epsilon^2$ samples, and $\log|\mathcal H|$ is at most proportional to the
# description's length. On our grids it is also efficient, with one bit for each cell and one pass over the sample.
#
# Here we can compute $\Delta$ exactly. $R(h) - \hat R(h)$ is a sum over the cells, so give each cell the label that makes it
# largest. Flipping every label changes its sign, so this also maximises its absolute value. We compare that shortcut with a
# search of a small class.


# %%
def deviation(X, y, j):
    true_lead = (2 * MEAN_ETA[j] - 1) / 2**j  # P(cell, y = +1) − P(cell, y = −1)
    seen_lead = np.bincount(cell(X, j), y, minlength=2**j) / len(y)
    worst = np.where(seen_lead > true_lead, 1, -1)
    return risk(worst) - empirical_risk(worst, X, y)


X, y = draw(50, np.random.default_rng(seed + 4))
everyone = np.array(list(product([-1, 1], repeat=2**3)))  # all 256 members of H_3
seen = empirical_risk(everyone, X, y)
largest = abs(risk(everyone) - seen).max()
check("the shortcut finds Δ", deviation(X, y, 3), "==", largest, 1e-12)
check("voting is ERM", empirical_risk(erm(X, y, 3), X, y), "==", seen.min(), 1e-12)

# %% [markdown]
# Now we check the two theorems and the lemma in the class with 64 cells, on 200 samples of each of five sizes.


# %%
def bound(n, j, delta=delta):
    return np.sqrt((2**j * np.log(2) + np.log(2 / delta)) / (2 * n))


rng, j = np.random.default_rng(seed + 5), 6
sizes = np.array([100, 300, 1000, 3000, 10_000])
fixed = np.where(MEAN_ETA[j] > 0.5, 1, -1)  # h*
deviations, losses, far, above = [], [], [], []
for n in sizes:
    samples = [draw(n, rng) for _ in range(200)]
    deviations.append(np.array([deviation(X, y, j) for X, y in samples]))
    losses.append([risk(erm(X, y, j)) - risk(fixed) for X, y in samples])
    off = [abs(empirical_risk(fixed, X, y) - risk(fixed)) for X, y in samples]
    far.append(np.mean(off >= 1 / np.sqrt(n)))
    above.append(np.mean(deviations[-1] > bound(n, j)))

check("ERM loses at most 2Δ", losses, "<=", 2 * np.array(deviations))
check("h* is off by 1/√n in at most 2/e² of the samples", far, "<=", 2 * np.exp(-2))
check("Δ exceeds its bound in at most δ of the samples", above, "<=", delta)

# %% mystnb={"image": {"alt": "A log-log plot against the sample size. The bound and the uniform deviation are close, parallel lines. The estimation error lies below them and falls faster."}} tags=["hide-input"]
fig, ax = plt.subplots(figsize=(4.8, 3))
ax.loglog(sizes, bound(sizes, j), "--", color="black", label=r"bound on $\Delta$")
for values, colour, label in [(deviations, BLUE, r"$\Delta$"), (losses, ORANGE, "estimation")]:
    ax.plot(sizes, np.quantile(values, 1 - delta, axis=1), "o-", color=colour, ms=3, label=label)
ax.set(xlabel="$n$", ylabel="error", ylim=(1e-3, 1))
ax.legend(loc="lower left")
plt.show()

# %% [markdown]
# <a id="fig-generalisation-bound"></a>**Figure 4.4** The bound at $\delta = 0.05$, and the 95th percentiles over 200 samples of
# $\Delta$ and of ERM's estimation error.

# %% tags=["remove-cell"]
glue("generalisation-tight", bound(1000, j) / np.quantile(deviations[2], 1 - delta), ".1f")
glue("generalisation-promise", 2 * bound(1000, j), ".2f")
glue("generalisation-observed", np.quantile(losses[2], 1 - delta), ".3f")

# %% [markdown]
# At $n = 1000$ the bound is only <span title="generalisation-tight">1.4</span> times the observed $\Delta$. But the theorems
# promise an estimation error below <span title="generalisation-promise">0.31</span>, and we observe
# <span title="generalisation-observed">0.018</span>, because votes go wrong mostly at noisy points, where it matters little. Such
# bounds show that $\log|\mathcal H| / n$ governs the error. They are too coarse to rank two good methods.
#
# ## Choosing the class
#
# ERM cannot choose its own class, because $\hat R$ never rises as the class grows. There are three common remedies. **Structural
# risk minimisation** (SRM) adds each class's bound to its empirical risk.
#
# <blockquote id="alg-generalisation-srm">
#
# **Algorithm 4.1** (Structural risk minimisation)
#
# Given finite classes $\mathcal H_1 \subset \mathcal H_2 \subset \cdots$, for $j = 1, 2, \dots$:
#
# 1. Find $h_j$ by ERM in $\mathcal H_j$.
# 2. Score it by $\hat R(h_j) + \epsilon_j$, where $\epsilon_j$ is the bound of [Theorem 4.3](#thm-generalisation-finite) at
#    $\delta / 2^j$.
# 3. If $\hat R(h_j) = 0$, or no class is left, return the $h_k$ with the least score so far.
#
# </blockquote>
#
# <blockquote id="thm-generalisation-srm">
#
# **Theorem 4.4** (SRM does nearly as well as the best class)
#
# Let $h_j^*$ be the best in $\mathcal H_j$. With probability at least $1 - \delta$, SRM's risk is at most
# $\min_j (R(h_j^*) + 2\epsilon_j)$.
#
# </blockquote>
#
# **Proof.** Stopping early loses nothing: $\epsilon_j$ grows with $j$, so no later class can beat a score of $0 + \epsilon_j$.
# The $\delta / 2^j$ sum to $\delta$, so with probability at least $1 - \delta$ every class has $\Delta \le \epsilon_j$. Then, by
# SRM's choice of $k$ and ERM's of $h_j$,
#
# $$
# \begin{aligned}
# R(h_k) &\le \hat R(h_k) + \epsilon_k \le \hat R(h_j) + \epsilon_j \\
# &\le \hat R(h_j^*) + \epsilon_j \le R(h_j^*) + 2\epsilon_j
# \end{aligned}
# $$
#
# for every $j$. ∎
#
# SRM is costly: it solves one ERM problem for each class, and for many classes even one is intractable. On our grids it is easy.
# We check the theorem on samples of 100,000 points, where its promise rules out the two coarsest classes.


# %%
def penalty(n, j):
    return bound(n, j, delta / 2**j)


def srm(X, y):
    scored = []
    for j in LEVELS:
        h = erm(X, y, j)
        error = empirical_risk(h, X, y)
        scored.append((error + penalty(len(y), j), j, h))
        if error == 0:
            break
    return min(scored)[-1]


rng = np.random.default_rng(seed + 6)
promise = min(best_risk + 2 * penalty(100_000, np.array(LEVELS)))
broken = [risk(srm(*draw(100_000, rng))) > promise for _ in range(20)]
check("SRM breaks its promise in at most δ of the samples", np.mean(broken), "<=", delta)

X = rng.random((500, 2))
y = np.where((X[:, 0] > 0.5) == (X[:, 1] > 0.5), 1, -1)  # a chequerboard, which H_2 fits exactly
scores = [empirical_risk(erm(X, y, j), X, y) + penalty(500, j) for j in LEVELS]
stopped, searched = level(srm(X, y)), LEVELS[np.argmin(scores)]
check("with or without stopping early, SRM picks j = 2", [stopped, searched], "==", 2)

# %% [markdown]
# **Validation** measures the risk where SRM bounds it. Train each candidate on part of the sample, count its errors on the rest,
# and refit the winner on everything.
#
# **Regularisation** takes one large class and minimises $\hat R(h) + \lambda \lVert h \rVert^2$. A minimiser has the least
# $\hat R$ among classifiers of no greater norm, so this is ERM in a ball, with the radius set by $\lambda$. But a count of errors
# is hard to minimise, and is unchanged when the score $f(x) = \langle w, \phi(x) \rangle + b$, with features $\phi$, is scaled
# down, which defeats the penalty. The SVM replaces the count by the hinge, a convex *loss* that is at least 1 on every error:
#
# $$
# \min_{w, b}\; \frac1n \sum_{i=1}^n \max\bigl(0,\, 1 - y_i f(x_i)\bigr) + \lambda \lVert w \rVert^2.
# $$
#
# This is the usual form with $C = 1 / (2\lambda n)$. We choose $\lambda$ by validation, and get an SVM's risk from its
# predictions at the centres of the 4,096 finest cells.

# %%
CENTRES = centres(64)


def svm(X, y, lam):
    model = CorrelatedSVC(loss="standard", C=1 / (2 * lam * len(y)), gamma=gamma)
    return model.fit(X, y).predict(CENTRES)


def validated(learn, settings, X, y):
    k = 2 * len(y) // 3
    errors = [empirical_risk(learn(X[:k], y[:k], s), X[k:], y[k:]) for s in settings]
    return learn(X, y, settings[np.argmin(errors)])


learners = {
    "ERM in the largest class": lambda X, y: erm(X, y, LEVELS[-1]),
    "SRM": srm,
    "ERM, class by validation": lambda X, y: validated(erm, LEVELS, X, y),
    "regularisation (SVM)": lambda X, y: validated(svm, [1e-1, 1e-2, 1e-3, 1e-4], X, y),
}
rng, excess = np.random.default_rng(seed + 7), {}
for n in [100, 300, 1000, 2000]:
    samples = [draw(n, rng) for _ in range(10)]
    risks = {name: [risk(learn(*s)) for s in samples] for name, learn in learners.items()}
    excess[n] = pd.DataFrame(risks).mean() - BAYES_ERROR
excess = pd.DataFrame(excess).T

# %% mystnb={"image": {"alt": "A log-log plot of excess risk against the sample size. From worst to best: ERM in the largest class, SRM, ERM with the class chosen by validation, and the regularised SVM."}} tags=["hide-input"]
fig, ax = plt.subplots(figsize=(4.8, 3.4))
for name, colour, marker in zip(learners, [GREY, ORANGE, GREEN, BLUE], "s^vo", strict=True):
    ax.loglog(excess[name], color=colour, marker=marker, ms=4, label=name)
ax.set(xlabel="$n$", ylabel="$R - R^*$")
fig.legend(loc="outside upper center", ncols=2)
plt.show()

# %% [markdown]
# <a id="fig-generalisation-selection"></a>**Figure 4.5** The excess risk of ERM in the largest class and of the three remedies,
# each a mean over the same 10 samples.

# %% tags=["remove-cell"]
text_says("SRM's promise rules out the two coarsest classes", promise < best_risk[1])
text_says(
    "the order from worst to best is the largest class, SRM, validation and the SVM",
    excess.loc[2000].is_monotonic_decreasing,
)

# %% [markdown]
# ERM in the largest class memorises the sample. SRM picks too small a class, since its penalty is a worst case, and validation
# does better with the same classes. The SVM does best, partly because its smooth functions suit a smooth boundary.
#
# ## Infinite classes
#
# For SVMs and networks $|\mathcal H|$ is infinite, and we need another measure of size. The *VC dimension* is the largest number
# of points that $\mathcal H$ can label in every possible way. It can replace $\log|\mathcal H|$, up to constants and a logarithm,
# but for a Gaussian kernel it is infinite too. The *Rademacher complexity* measures how well a class of scores can fit
# independent fair signs $\sigma_i$, on average over signs and samples:
#
# $$
# \mathfrak R = \mathbb E \sup_f \frac1n \sum_i \sigma_i f(x_i).
# $$
#
# <blockquote id="thm-generalisation-rademacher">
#
# **Theorem 4.5** (A risk bound for SVMs)
#
# Let $\lVert\phi(x)\rVert \le 1$, as for a Gaussian kernel. With probability at least $1 - \delta$, for all $w$ and $b$ at once,
# and with $B = \lfloor \lVert w \rVert \rfloor + 1$,
#
# $$
# \begin{aligned}
# R(f) \le {}& \frac1n \sum_i \max\bigl(0,\, 1 - y_i f(x_i)\bigr) \\
# &+ \frac{4B + 2}{\sqrt n} + \sqrt{\frac{\log(B(B + 1)/\delta)}{2n}}.
# \end{aligned}
# $$
#
# </blockquote>
#
# **Proof.** We start from the margin bound of [Mohri et al. (2018)](../book/references.bib#mohri2018), their Theorem 5.8. In a
# fixed class, with probability at least $1 - \delta$, every $R(f)$ is at most the mean of the hinges, each capped at 1, plus
# $2\mathfrak R + \sqrt{\log(1/\delta)/(2n)}$.
#
# Fix $B$, and take the class with $\lVert w \rVert \le B$ and $|b| \le B + 1$. A larger $|b|$ adds nothing: clipping it changes
# neither a prediction nor a capped hinge. By the Cauchy–Schwarz inequality,
#
# $$
# n\mathfrak R = B\, \mathbb E \Bigl\lVert \sum_i \sigma_i \phi(x_i) \Bigr\rVert + (B + 1)\, \mathbb E \Bigl| \sum_i \sigma_i \Bigr|.
# $$
#
# The signs are independent, so both sums have a mean square of at most $n$, and $\mathfrak R \le (2B + 1)/\sqrt n$. Now apply the
# margin bound to each $B = 1, 2, \dots$ with the failure probability $\delta/(B(B + 1))$. These sum to $\delta$. ∎
#
# We check the two means over all signs on 12 points, and then the bound on two SVMs.

# %% tags=["nbval-ignore-output"]
rng, rows = np.random.default_rng(seed + 10), {}
K = rbf_kernel(rng.random((12, 2)), gamma=gamma)
signs = np.array(list(product([-1, 1], repeat=12)))
squares = [(signs @ K * signs).sum(axis=1), signs.sum(axis=1) ** 2]
check("both means are at most √n", np.sqrt(squares).mean(axis=1), "<=", np.sqrt(12), 1e-12)

for n in [1000, 10_000]:
    X, y = draw(n, rng)
    model = CorrelatedSVC(loss="standard", C=100 / n, gamma=gamma).fit(X, y)
    f = model.decision_function(X)
    B = np.sqrt(model.dual_coef_[0] @ (f[model.support_] - model.intercept_)) // 1 + 1
    rest = (4 * B + 2 + np.sqrt(np.log(B * (B + 1) / delta) / 2)) / np.sqrt(n)
    true, hinge = risk(model.predict(CENTRES)), np.maximum(0, 1 - y * f).mean()
    rows[f"n = {n:,}"] = {"risk": true, "mean hinge": hinge, "bound": hinge + rest}
table = pd.DataFrame(rows).T
check("the risk is below its bound", table["risk"], "<=", table["bound"])
show_table(table, ".2f")

# %% [markdown]
# <a id="tab-generalisation-bound"></a>**Table 4.1** The true risk of a standard SVM trained on $n$ points, its mean hinge on those
# points, and the bound of [Theorem 4.5](#thm-generalisation-rademacher).

# %% [markdown]
# The bound is loose, but it names what to keep small: the hinges and $\lVert w \rVert$.
#
# ## What a change of loss can alter
#
# This book replaces the sum of hinges, or of cross-entropies, by a loss that couples the errors of similar samples. That cannot
# change the Bayes error, nor the approximation error of a given class. It changes only which member is picked, and so can win at
# most the old loss's estimation error.
#
# With a Gaussian kernel this limit says little: the class approximates every classifier, so all the excess risk is estimation
# error. The class that matters is then the ball that holds $w$, and a new loss can change its radius, as $C$ does. A loss can
# also do harm however large the sample, if its minimiser disagrees with the Bayes classifier.
# [Theorem 9.1](why.ipynb#thm-why-consistent) says which of ours can.
#
# [Portera (2026)](../book/references.bib#portera2026) argues that, since the new losses include the standard one, they can in
# theory do as well or better. That is true of the best candidate, but we have to find that candidate from data.
#
# <blockquote id="thm-generalisation-candidates">
#
# **Corollary 4.1** (Choosing among more candidates)
#
# Hold out a validation sample of size $n_v$. Let $h_1, \dots, h_M$ be trained without it, and let $\hat h$ have the fewest errors
# on it. With probability at least $1 - \delta$,
#
# $$
# R(\hat h) \le \min_k R(h_k) + \sqrt{\frac{2 \log(2M/\delta)}{n_v}}.
# $$
#
# </blockquote>
#
# **Proof.** Given the training data, $\hat h$ is ERM in a fixed class of $M$ members. Apply
# [Theorem 4.2](#thm-generalisation-erm) and [Theorem 4.3](#thm-generalisation-finite). ∎
#
# More candidates can only lower the first term, and they raise the second. We train SVMs on 100 points with four values of $C$,
# first with the standard loss and then with [our six](losses.ipynb) as well. An oracle picks one by its true risk, and validation
# picks one by 100 more points.

# %%
candidates = [{"loss": loss, "C": C} for loss in loss_names() for C in [1, 3, 10, 30]]
rng, rows, deviations = np.random.default_rng(seed + 8), [], []


def train_candidates():
    X, y = draw(n_train, rng)
    return np.sign(CorrelatedSVC(gamma=gamma).grid_outputs(X, y, CENTRES, candidates))


for _ in range(choice_repeats):
    h = train_candidates()
    true, seen = risk(h) - BAYES_ERROR, empirical_risk(h, *draw(n_validation, rng))
    rows.append([[true[:M].min(), true[seen[:M].argmin()]] for M in [4, 28]])
    deviations.append(abs(risk(h) - seen).max())
picked = np.array(rows)  # sample, set of candidates, way of picking

regret = picked[:, 1, 1] - picked[:, 1, 0]
limit = np.sqrt(np.log(2 * 28 / delta) / (2 * n_validation))
check("validation loses at most 2Δ", regret, "<=", 2 * np.array(deviations))
check("Δ's 1 − δ quantile is below its bound", np.quantile(deviations, 1 - delta), "<=", limit)

# %% tags=["hide-input", "nbval-ignore-output"]
gain = 100 * (picked[:, 0] - picked[:, 1])
table = pd.DataFrame(
    [*100 * picked.mean(axis=0), gain.mean(axis=0), sem(gain)],
    index=["standard loss", "all seven losses", "gain", "its standard error"],
    columns=["picked by an oracle", "picked by validation"],
)
show_table(table, ".2f")

# %% [markdown]
# <a id="tab-generalisation-candidates"></a>**Table 4.2** The excess risk $R - R^*$ of the SVM that is picked, in percentage
# points, averaged over 60 samples. The gain is the first row minus the second.

# %% tags=["remove-cell"]
oracle, validation = gain.T
extra = oracle - validation
text_says("the oracle gains from the wider choice", oracle.mean() > 2 * sem(oracle))
text_says("validation gains less than the oracle", extra.mean() > 2 * sem(extra))
text_says(
    "validation gains too little to tell from zero", abs(validation.mean()) <= 2 * sem(validation)
)

# %% [markdown]
# The oracle gains from the wider choice ([Table 4.2](#tab-generalisation-candidates)). Validation gains less: here too little to tell
# from zero, and nothing guarantees a gain.
#
# ## Why the study needs nested folds
#
# Whether the new losses help is therefore a question for experiment. It is tempting to report the winner's validation error as
# its risk.
#
# <blockquote id="thm-generalisation-optimism">
#
# **Theorem 4.6** (The winner's score is optimistic)
#
# In the setting of [Corollary 4.1](#thm-generalisation-candidates), with the training data fixed and $\hat R$ the validation
# error,
#
# $$
# \mathbb E\, \hat R(\hat h) \le \min_k R(h_k) \le \mathbb E\, R(\hat h).
# $$
#
# The error of $\hat h$ on a third, independent sample has the mean $\mathbb E\, R(\hat h)$ exactly.
#
# </blockquote>
#
# **Proof.** For every $k$, $\hat R(\hat h) \le \hat R(h_k)$, whose mean is $R(h_k)$ because $h_k$ does not depend on the
# validation sample. The second inequality holds because $\hat h$ is one of the $h_k$. Given $\hat h$, each point of a third
# sample is misclassified with probability $R(\hat h)$. ∎
#
# We train the 28 candidates once, and average over 3,000 validation samples. The checks allow four standard errors for chance.

# %%
h = train_candidates()
seen = np.array([empirical_risk(h, *draw(n_validation, rng)) for _ in range(3000)])
winners, scores, true = seen.argmin(axis=1), seen.min(axis=1), risk(h)
third = np.array([empirical_risk(h[k], *draw(n_validation, rng)) for k in winners])
earned, chance = true[winners].mean(), 4 * sem(third - true[winners])

check("the winner's score is below the least risk", scores.mean(), "<", true.min(), 4 * sem(scores))
check("the winner's risk is above it", earned, ">=", true.min(), 1e-12)
check("a third sample gives the winner's risk", third.mean(), "==", earned, chance)

# %% tags=["remove-cell"]
text_says("the winner's score is optimistic", scores.mean() < true.min() < earned)

# %% [markdown]
# *Flat* cross-validation, which scores every candidate on the same folds and reports the best score, has the same flaw. *Nested*
# cross-validation supplies the third sample.
#
# <blockquote id="alg-generalisation-nested">
#
# **Algorithm 4.2** (Nested cross-validation)
#
# Split the sample into 5 outer folds. For each:
#
# 1. Set that fold aside.
# 2. Score every candidate by 3-fold cross-validation on the rest.
# 3. Refit the winner on all of the rest, and test it on the fold set aside.
#
# Return the mean of the 5 test errors.
#
# </blockquote>
#
# We run both on 100 samples of 80 points, with 16 standard SVMs as candidates, and compare each estimate with the true risk of
# the flat search's winner.

# %%
grid = [{"C": C, "gamma": gamma * k} for C in [0.3, 1, 3, 10] for k in [0.3, 1, 3, 10]]
outputs = CorrelatedSVC(loss="standard").grid_outputs


def search(X, y, folds):
    """The best candidate by cross-validation, and its score."""
    splits = KFold(folds).split(X)
    wrong = np.hstack([outputs(X[a], y[a], X[b], grid) * y[b] <= 0 for a, b in splits])
    return grid[wrong.mean(axis=1).argmin()], wrong.mean(axis=1).min()


def nested(X, y):
    wrong = []
    for train, test in KFold(5).split(X):
        best, _ = search(X[train], y[train], folds=3)
        wrong.append(outputs(X[train], y[train], X[test], [best]) * y[test] <= 0)
    return np.hstack(wrong).mean()


rng, rows = np.random.default_rng(seed + 9), []
for _ in range(nested_repeats):
    X, y = draw(n_nested, rng)
    best, flat = search(X, y, folds=5)
    true = risk(outputs(X, y, CENTRES, [best])[0])
    rows.append({"flat": flat - true, "nested": nested(X, y) - true})
bias = 100 * pd.DataFrame(rows)

# %% mystnb={"image": {"alt": "Two histograms of the error of the estimate. That of flat cross-validation is centred below zero, and that of nested cross-validation near zero."}} tags=["hide-input"]
fig, axes = plt.subplots(2, figsize=(4.8, 3), sharex=True, sharey=True)
for ax, name, colour in zip(axes, bias, [ORANGE, BLUE], strict=True):
    ax.hist(bias[name], bins=np.histogram_bin_edges(bias, 20), color=colour, alpha=0.7)
    ax.axvline(0, color="black", lw=1)
    ax.axvline(bias[name].mean(), color="black", ls="--", lw=1)
    ax.text(0.02, 0.8, name, transform=ax.transAxes)
    ax.set_ylabel("samples")
axes[1].set_xlabel("estimated minus true risk, in points")
plt.show()

# %% [markdown]
# <a id="fig-generalisation-optimism"></a>**Figure 4.6** The estimated minus the true risk, on 100 samples. Dashed lines are the
# means. Flat cross-validation reports too little error.

# %% tags=["remove-cell", "nbval-ignore-output"]
glue("generalisation-flat", -bias["flat"].mean(), ".1f")
glue("generalisation-nested", bias["nested"].mean(), "+.1f")
glue("generalisation-sem", bias.sem().max(), ".1f")
glue("generalisation-spread", bias["nested"].std(), ".0f")
flat_bias, nested_bias = bias.mean()
text_says("flat cross-validation understates the error", flat_bias < -3 * bias["flat"].sem())
text_says("the nested estimate is nearer the true risk", abs(nested_bias) < abs(flat_bias))

# %% [markdown]
# Flat cross-validation understates the error by <span title="generalisation-flat">2.6</span> percentage points, and the nested
# estimate is off by <span title="generalisation-nested">+0.3</span>. Both means have a standard error of at most
# <span title="generalisation-sem">0.5</span>. Nesting trains on four fifths of the data, so if anything it is cautious.
#
# The optimism favours the method with more candidates, and a correlated loss adds the settings of $F$ to the standard ones. So
# [the study](study.ipynb) uses nested folds, as the paper does. A single nested estimate still has a standard deviation of
# <span title="generalisation-spread">5</span> points here, which is why [the results](results.ipynb) compare losses on the same
# folds, with intervals.
#
# ## Notes
#
# [Mohri et al. (2018)](../book/references.bib#mohri2018) is a textbook on this theory. Uniform convergence is due to
# [Vapnik and Chervonenkis (1971)](../book/references.bib#vapnik1971), PAC learning to
# [Valiant (1984)](../book/references.bib#valiant1984), and the SVM with slacks to
# [Cortes and Vapnik (1995)](../book/references.bib#cortes1995).
# [Bartlett and Mendelson (2002)](../book/references.bib#bartlett2002) give Rademacher bounds for networks as well as SVMs.
#
# ## Exercises
#
# **1. Flipped labels.** Each label is flipped independently with probability $\rho < \frac12$. What happens to the Bayes
# classifier, the Bayes error and the excess risk of a given $h$?
#
# <details><summary>Solution</summary>
#
# The new $\eta'$ has $2\eta' - 1 = (1 - 2\rho)(2\eta - 1)$, so the Bayes classifier is unchanged. Since
# $\operatorname{noise} = \frac12 - \frac12|2\eta - 1|$, the Bayes error becomes $\rho + (1 - 2\rho)R^*$. By
# [Theorem 4.1](#thm-generalisation-bayes), every excess risk is multiplied by $1 - 2\rho$: classifiers keep their ranking, but
# are harder to tell apart.
#
# </details>
#
# **2. Ordinary PAC learning.** Some member of a finite $\mathcal H$ has risk 0. Show that, with probability at least
# $1 - \delta$, ERM's risk is at most $\epsilon = \log(|\mathcal H|/\delta) / n$.
#
# <details><summary>Solution</summary>
#
# ERM makes no training error. A classifier with risk above $\epsilon$ manages that with probability at most
# $(1 - \epsilon)^n \le e^{-n\epsilon}$, so the probability that any does is at most $|\mathcal H| e^{-n\epsilon} = \delta$. The
# rate is $1/n$, against the agnostic $1/\sqrt n$, because one error now rules a classifier out.
#
# </details>
#
# **3. The best of many.** $M = 64$ classifiers guess independently on $n = 200$ validation points. What accuracy should you
# expect of the best?
#
# <details><summary>Solution</summary>
#
# Let $Z_k$ be the $k$-th accuracy minus $\frac12$. By Jensen's inequality and the proof of
# [Lemma 4.1](#thm-generalisation-hoeffding), $e^{s\, \mathbb E \max_k Z_k} \le \sum_k \mathbb E\, e^{sZ_k} \le M e^{s^2/(8n)}$.
# At $s = \sqrt{8n \log M}$ this bounds the mean accuracy by 0.602. Each $Z_k$ is nearly normal with standard deviation
# $1/(2\sqrt n)$, and the largest of 64 standard normals averages about 2.3, so expect 0.58. Real candidates mostly agree, which
# lessens the effect.
#
# </details>

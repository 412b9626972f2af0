# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A faster solver
#
# [The swarm](swarm.ipynb) treats the objective as a black box. But we know a great deal about it. By
# [Theorem 7.1](svm_dual.ipynb#thm-svm-box), a solution is an ordinary SVM whose box is set by its own slacks. That
# suggests an iteration: compute the box from the current slacks, solve that SVM, and repeat.
#
# This chapter turns that idea into the package's default solver. It is an instance of *majorise and
# minimise* (MM): replace a hard function by an easy one that lies above it and touches it at the
# current point, and minimise that instead. The principle is standard. Its use for these losses is
# this book's and not the paper's. We write it for the SVM; the SVR is [the same problem with every
# sample twice](svr_dual.ipynb).
#
# As before, $K$ is the kernel matrix, $\xi$ holds the slacks, and the loss is
# $L(\xi) = \sqrt\xi^{\,\top}A\sqrt\xi$, for a coupling matrix $A$ built from the similarities $F$
# (see [Notation](../book/notation.md)). The objective is $P = \tfrac12\|w\|^2 + C\,L(\xi)$, and $\alpha$ holds the
# multipliers of the margin constraints. We check the theorems on the first rows of Heart, with these
# settings, which you can change.

# %% tags=["parameters"]
n = 50  # rows of Heart, from 30 to 270
C, gamma = 2.0, 0.1
mass = 2.0  # the neighbour mass of F
delta = 1e-3  # the smoothing, introduced below
seed = 0

# %% tags=["hide-input"]
import time
import warnings
from itertools import pairwise, product
from types import SimpleNamespace

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS, check, glue, show_table, text_says
from experiments.protocol import STUDY_DATASETS
from experiments.theory import (
    compute_error_weights,
    compute_loss,
    factor_kernel,
    find_local_minimum,
)
from scipy.optimize import brentq
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils import resample

from corrloss import CorrelatedSVC, coupling_matrix, similarity_matrix
from corrloss.datasets import load


def dataset(name):
    X, y = load(name, return_X_y=True)
    return scale(X), 2.0 * y - 1


# %%
X, y = (part[:n] for part in dataset("heart"))
K, F = rbf_kernel(X, gamma=gamma), similarity_matrix(X, neighbor_mass=mass)
Phi = factor_kernel(K)  # K = ΦΦᵀ
couplings = {name: coupling_matrix(F, y, name) for name in list(LABELS)[1:]}

# %% [markdown]
# ## From the box to an algorithm
#
# The box [(7.5)](svm_dual.ipynb#eq-svm-box) is $C$ times the effective weight $(Au)_i/u_i$, with $u = \sqrt\xi$. But most
# slacks are zero, and under $L_1$ such a sample has an infinite weight, so it would never be given
# slack. We cure that by *smoothing*: add a small $\delta$ to every slack, and minimise
#
# <a id="eq-mm-smoothed"></a>
#
# $$
# P_\delta(w, \xi) = \tfrac12\|w\|^2 + C\,L(\xi + \delta\mathbf 1)
# \tag{11.1}
# $$
#
# under the constraints of [(7.1)](svm_dual.ipynb#eq-svm-primal). In this chapter $u = \sqrt{\xi + \delta}$.
#
# An SVM with its own bound on each $\alpha_i$ is an SVM with sample weights. So for $L_1$ the whole
# method is a loop around scikit-learn.


# %%
weight, reweighted = np.ones(n), []
for _ in range(10):
    svc = SVC(C=C, gamma=gamma, tol=1e-9).fit(X, y, sample_weight=weight)
    reweighted.append(np.maximum(0, 1 - y * svc.decision_function(X)))
    weight = compute_error_weights(couplings["coupled"], reweighted[-1] + delta)

# %% [markdown]
# This works because $L_1$ is concave. The effective weights are its gradient, so the weighted SVM
# minimises its tangent plane, and a concave function lies below its tangent planes. For $L_3$, $L_5$
# and $L_6$ the tangent plane is no upper bound, and a weight can be negative, which leaves the box
# empty. We need a bound that works for both signs of coupling.
#
# ## An upper bound for every loss
#
# Split the matrix by sign, as $A = \operatorname{diag}(a) + A^+ - A^-$, where $A^+$ and $A^-$ are
# non-negative, with zero diagonals and no entry in common. As in [the chapter on the dual](svm_dual.ipynb), we assume that
# $L(\xi) \ge c\sum_i\xi_i$ for some $c > 0$, which also makes $a > 0$. A bar marks the current point, so $\bar u = \sqrt{\bar\xi + \delta}$.
#
# <blockquote id="thm-mm-bound">
#
# **Theorem 11.1** (Majorisation)
#
# Let $\bar\xi \ge 0$, and let $\delta > 0$, or else $\delta = 0$ and $A^+ = 0$. Put
#
# <a id="eq-mm-coefficients"></a>
#
# $$
# \begin{aligned}
# U_i &= C\bigl(a_i + (A^+\bar u)_i/\bar u_i + (A^-\mathbf 1)_i\bigr), \\
# r_i &= C\bigl((A^-\mathbf 1)_i\,\bar u_i + (A^-\bar u)_i\bigr),
# \end{aligned}
# \tag{11.2}
# $$
#
# leaving out the term in $A^+$ if $A^+ = 0$, and
#
# $$
# Q(\xi) = \sum_i\Bigl(U_i(\xi_i + \delta) - 2r_i\sqrt{\xi_i + \delta} + r_i\bar u_i\Bigr).
# $$
#
# Then $Q$ is convex, and $Q(\xi) \ge C\,L(\xi + \delta\mathbf 1)$ for all $\xi \ge 0$, with equality
# at $\bar\xi$. Where $\bar u_i > 0$, its slope there in $\xi_i$ is $C(A\bar u)_i/\bar u_i$.
#
# </blockquote>
#
# **Proof.** We bound each pair's term in [(6.1)](losses.ipynb#eq-losses-form) by adding a square that vanishes at
# $u = \bar u$, and that cancels the product $u_iu_j$. For a positive $A_{ij}$,
#
# $$
# 2u_iu_j + \frac{(\bar u_ju_i - \bar u_iu_j)^2}{\bar u_i\bar u_j}
# = \frac{\bar u_j}{\bar u_i}u_i^2 + \frac{\bar u_i}{\bar u_j}u_j^2 .
# $$
#
# For a negative one, with $s = \bar u_i + \bar u_j$,
#
# $$
# \begin{aligned}
# -2u_iu_j &+ (u_i + u_j - s)^2 \\
# &= u_i^2 + u_j^2 - 2s(u_i + u_j) + s(\bar u_i + \bar u_j) .
# \end{aligned}
# $$
#
# Multiply the first by $CA^+_{ij}$ and the second by $CA^-_{ij}$, sum over $i < j$, and add
# $C\sum_ia_iu_i^2$. The left sides give $C\,u^\top Au$ plus the squares. On the right, $u_i^2$ collects
# the factor $U_i$, and $\bar u_i - 2u_i$ collects $C\sum_jA^-_{ij}(\bar u_i + \bar u_j) = r_i$. That is
# $Q$. It is convex because $r \ge 0$ and the square root is concave. Its slope at $\bar\xi$ is
# $U_i - r_i/\bar u_i$, in which the two terms in $A^-\mathbf 1$ cancel. ∎
#
# So $Q$ has no pairs left, and its slope is the box. If $A^- = 0$ then $r = 0$, and $Q$ is the
# tangent plane that we used above. Negative couplings add the curved term $-2r_i\sqrt{\xi_i + \delta}$,
# which draws a slack towards its neighbours'. We check the theorem near $\bar\xi$ and far from it.


# %%
def majorise(A, C, xi, delta):
    """The coefficients U and r of the bound that touches the loss at xi."""
    u, a = np.sqrt(xi + delta), np.diag(A)
    plus, minus = np.maximum(A - np.diag(a), 0), np.maximum(np.diag(a) - A, 0)
    U = a + minus.sum(axis=1) + (plus @ u / u if plus.any() else 0)
    return C * U, C * (minus.sum(axis=1) * u + minus @ u)


def Q(A, C, xi_bar, xi):
    U, r = majorise(A, C, xi_bar, delta)
    return (xi + delta) @ U + (np.sqrt(xi_bar + delta) - 2 * np.sqrt(xi + delta)) @ r


rng = np.random.default_rng(seed)
xi_bar = rng.normal(size=n).clip(0)  # half of them are 0
trials = (xi_bar + np.logspace(-5, 1, 3000)[:, None] * rng.normal(size=(3000, n))).clip(0)
points = np.vstack([xi_bar, trials])
ratios = np.array(
    [Q(A, C, xi_bar, points) / (C * compute_loss(A, points + delta)) for A in couplings.values()]
)
check("Q over the loss is at least 1", ratios[:, 1:], ">=", 1, tol=1e-10)
check("At the current point it is 1", ratios[:, 0], "==", 1, tol=1e-10)

# %% mystnb={"image": {"alt": "Left, a concave curve with a tangent line above it. Right, a convex curve with a more sharply bent one above it. In each panel the two curves touch at one point."}} tags=["hide-input"]
line = np.linspace([0, 0.5], [1.5, 0.5], 201)
fig, axes = plt.subplots(1, 2, figsize=(7, 2.7))
for ax, name in zip(axes, ["coupled", "smooth"], strict=True):
    A = coupling_matrix([[1, 0.8], [0.8, 1]], [1, 1], name)
    bound = Q(A, 1, line[24], line)
    ax.plot(line[:, 0], compute_loss(A, line + delta), color=COLORS[name], lw=2, label="loss")
    ax.plot(line[:, 0], bound, "--o", color="0.2", lw=1, ms=4, markevery=[24], label="bound $Q$")
    ax.set(title=LABELS[name], xlabel=r"$\xi_1$", ylabel="cost")
    ax.legend(loc="upper left")
plt.show()

# %% [markdown]
# <a id="fig-mm-bound"></a>**Figure 11.1** The loss and its upper bound $Q$, for two samples with
# similarity 0.8, when the second has a slack of 0.5. The dot is the current point. The bound is
# straight for a positive coupling and curved for a negative one.

# %% [markdown]
# ## The algorithm
#
# An *MM step* builds $Q$ at the current slacks, and then solves
#
# <a id="eq-mm-step"></a>
#
# $$
# \begin{aligned}
# \text{minimise}\quad & \tfrac12\|w\|^2 + Q(\xi) \\
# \text{subject to}\quad & y_if(x_i) \ge 1 - \xi_i, \quad \xi_i \ge 0 .
# \end{aligned}
# \tag{11.3}
# $$
#
# This problem is convex. It has a solution for the same reason as the primal, since
# $Q \ge C\,L(\xi + \delta\mathbf 1) \ge Cc\sum_i\xi_i$.
#
# <blockquote id="alg-mm">
#
# **Algorithm 11.1** (Majorise and minimise)
#
# **Input:** $K$, $y$, $A$, $C$, and a falling sequence of values of $\delta$.
#
# 1. Solve the standard SVM, to get $(w, b, \xi)$.
# 2. For each $\delta$, repeat until $P_\delta$ stops falling:
#    1. Set $\bar\xi \leftarrow \xi$, and compute $U$ and $r$ by [(11.2)](#eq-mm-coefficients).
#    2. Solve [(11.3)](#eq-mm-step) for the new $(w, b, \xi)$.
#
# **Output:** $(w, b, \xi)$.
#
# </blockquote>
#
# Here it is for any $A$, with cvxpy solving the step. The standard SVM is the step with $U_i = C$
# and $r = 0$. We run it at our $\delta$, and then at a smaller one.


# %% tags=["nbval-ignore-output"]
def solve_step(Phi, y, U, r, delta):
    w, b, xi = cp.Variable(Phi.shape[1]), cp.Variable(), cp.Variable(len(y), nonneg=True)
    margins = cp.multiply(y, Phi @ w + b) >= 1 - xi
    cost = cp.sum_squares(w) / 2 + U @ xi - (2 * r @ cp.sqrt(xi + delta) if r.any() else 0)
    value = cp.Problem(cp.Minimize(cost), [margins]).solve(cp.CLARABEL)
    return SimpleNamespace(w=w.value, xi=xi.value, alpha=margins.dual_value, value=value)


def objective(A, point, delta=0):
    return point.w @ point.w / 2 + C * compute_loss(A, point.xi + delta)


def mm(A, start, delta, tol, max_steps=500):
    """The points that MM visits at one δ."""
    path = [start]
    for _ in range(max_steps):
        path.append(solve_step(Phi, y, *majorise(A, C, path[-1].xi, delta), delta))
        if objective(A, path[-1], delta) > (1 - tol) * objective(A, path[-2], delta):
            break
    return path


start = solve_step(Phi, y, np.full(n, C), np.zeros(n), 0)
paths = {name: mm(A, start, delta, tol=1e-7) for name, A in couplings.items()}
settings = {"C": C, "gamma": gamma, "neighbor_mass": mass}
table = pd.DataFrame(columns=["standard SVM", "our MM", "package"], dtype=float)
for name, A in couplings.items():
    end = mm(A, paths[name][-1], min(delta, 1e-4), tol=1e-6)[-1]
    model = CorrelatedSVC(loss=name, **settings).fit(X, y)
    table.loc[name] = objective(A, start), objective(A, end), model.objective_
show_table(table, ".2f")

# %% [markdown]
# <a id="tab-mm-objectives"></a>**Table 11.1** The objective $P$, without smoothing, at the standard SVM's solution, after the MM
# of the cell above, and after the package's.

# %% [markdown]
# For the convex losses the two must agree. For the others they could reach different stationary
# points, although here they do not. We also check what we said at the outset. Under $L_1$ each step
# is a weighted SVM, and under every loss the solution is the ordinary SVM with the sample
# weights `effective_weight_`.


# %%
def weighted_svm(weight):
    """Its scores without the intercept, which need not be unique."""
    svc = SVC(C=C, gamma=gamma, tol=1e-9).fit(X, y, sample_weight=weight)
    return svc.decision_function(X) - svc.intercept_


agreement = table["our MM"] / table["package"]
convex = ["density", "smooth", "same_class_smooth"]
check("L4 to L6: our P over the package's is 1", agreement[convex], "==", 1, tol=3e-3)

gaps = [
    weighted_svm(compute_error_weights(couplings["coupled"], old.xi + delta)) - Phi @ new.w
    for old, new in pairwise(paths["coupled"])
]
check("L1: each step is a weighted SVM", gaps, "==", 0, tol=1e-2)

models = [CorrelatedSVC(loss=name, tol=1e-6, **settings).fit(X, y) for name in couplings]
gaps = [weighted_svm(m.effective_weight_) + m.intercept_ - m.decision_function(X) for m in models]
check("Each solution is a weighted SVM", gaps, "==", 0, tol=1e-2)

# %% tags=["remove-cell"]
text_says("our MM and the package agree for L1 to L3 too", np.allclose(agreement, 1, atol=3e-3))
same = [
    np.allclose(p.xi, xi, atol=1e-2) for p, xi in zip(paths["coupled"], reweighted, strict=False)
]
text_says("for L1 the loop around scikit-learn is the whole method", all(same))

# %% [markdown]
# ## What MM converges to
#
# <blockquote id="thm-mm-descent">
#
# **Theorem 11.2** (Descent)
#
# Fix $\delta$ as in [Theorem 11.1](#thm-mm-bound). Let an exact MM step lead from the feasible point
# $(\bar w, \bar b, \bar\xi)$ to $(w, b, \xi)$.
#
# 1. $P_\delta$ falls by at least $\tfrac12\|w - \bar w\|^2$. So over repeated
#    steps the values converge, and the changes in $w$ tend to zero.
# 2. If $\bar u > 0$, which always holds for $\delta > 0$, and the step does not lower $P_\delta$, then
#    the old point meets the KKT conditions for minimising $P_\delta$. If also $A^+ = 0$, it is a
#    global minimum.
#
# </blockquote>
#
# **Proof.** Write $S$ and $\bar S$ for the objective of [(11.3)](#eq-mm-step) at the new and the old point. Go a
# fraction $t$ of the way from the new point back to the old. That point is feasible. Since $Q$ is
# convex and $\tfrac12\|w\|^2$ is quadratic, its objective is at most
#
# $$
# (1 - t)S + t\bar S - \tfrac12t(1 - t)\|w - \bar w\|^2,
# $$
#
# and it is at least the minimum, $S$. Subtract $S$, divide by $t$, and let $t \to 0$, to get
# $S \le \bar S - \tfrac12\|w - \bar w\|^2$. By [Theorem 11.1](#thm-mm-bound), $P_\delta(w, \xi) \le S$ and
# $\bar S = P_\delta(\bar w, \bar\xi)$, which gives the fall. As $P_\delta \ge 0$, the falling
# values converge, and the squared changes in $w$ have a finite sum.
#
# If $P_\delta$ does not fall, then $\bar S \le P_\delta(w, \xi) \le S$, so the old point also solves
# [(11.3)](#eq-mm-step). That objective is smooth there, as $\bar u > 0$, and the constraints are linear, so
# the KKT conditions hold. $P_\delta$ has the same constraints and the same gradient there, and so the
# same conditions. If $A^+ = 0$ it is convex by [Theorem 6.2](losses.ipynb#thm-losses-convexity), and they suffice. ∎
#
# MM may go on descending for ever, so we also need to know what happens in the limit.
#
# <blockquote id="thm-mm-limit">
#
# **Theorem 11.3** (Limit points are KKT points)
#
# Fix $\delta > 0$, and take exact MM steps for ever from a feasible point. The iterates
# $z_k = (w, b, \xi)$ have a limit point, and every limit point meets the KKT conditions for
# minimising $P_\delta$. If $A^+ = 0$, the values $P_\delta(z_k)$ tend to the global minimum of $P_\delta$.
#
# </blockquote>
#
# **Proof.** After the first step, $w$ lies in the span of the $\phi(x_i)$, since any other part only adds to
# the cost. As $P_\delta$ never rises, $w$ and $\xi$ are bounded, and one constraint from each class
# bounds $b$. So the iterates lie in a compact set, and have a limit point. Let $z^*$ be any one. It is
# feasible, and by continuity the values $P_\delta(z_k)$ fall to $P_\delta(z^*)$.
#
# Write $S(z \mid \bar z)$ for the objective of [(11.3)](#eq-mm-step) at $z$, when $Q$ is built at $\bar z$. For every
# feasible $z$,
#
# $$
# \begin{aligned}
# P_\delta(z^*) \le P_\delta(z_{k+1}) &\le S(z_{k+1} \mid z_k) \\
# &\le S(z \mid z_k) .
# \end{aligned}
# $$
#
# Because $\bar u \ge \sqrt\delta > 0$, $U$ and $r$ are continuous in $\bar\xi$. So along a subsequence that
# tends to $z^*$, the right side tends to $S(z \mid z^*)$, while the left side equals $S(z^* \mid z^*)$.
# Hence an exact step can lead from $z^*$ to itself, and part 2 of [Theorem 11.2](#thm-mm-descent) applies. ∎
#
# We check both theorems on the runs above. Each step's multipliers already meet every KKT condition
# for $P_\delta$ except the box, so we measure the largest violation of that. It need vanish only
# in the limit, so a run goes on, for up to 1,000 steps, until it is below 0.01.


# %% tags=["nbval-ignore-output"]
def violation(A, point):
    """The room left in the box must be at least 0, and exactly 0 where there is slack."""
    room = compute_error_weights(A, point.xi + delta) - point.alpha / C
    return abs(np.minimum(room, point.xi)).max()


table, spare = pd.DataFrame(columns=["first step", "last step"], dtype=float), []
for name, A in couplings.items():
    path = paths[name].copy()
    while violation(A, path[-1]) > 1e-2 and len(path) <= 1000:
        path.append(solve_step(Phi, y, *majorise(A, C, path[-1].xi, delta), delta))
    values = np.array([objective(A, point, delta) for point in path])
    promised = (np.diff([point.w for point in path], axis=0) ** 2).sum(axis=1) / 2
    spare.extend((-np.diff(values) - promised) / values[0])
    table.loc[name] = violation(A, path[1]), violation(A, path[-1])
show_table(table, ".4f")

# %% [markdown]
# <a id="tab-mm-kkt"></a>**Table 11.2** The largest violation of the box, after the first and the last MM step. It is
# in units of $C$, and is 0 at a KKT point.

# %%
noise = 3e-8 / min(delta, 1e-3) ** 0.5  # cvxpy's error in ξ, times the slope of √(ξ + δ)
check("Each step falls as far as promised", spare, ">=", 0, tol=noise)
check("The violation falls below 0.01", table["last step"], "<=", 1e-2)

# %% [markdown]
# ### A KKT point need not be a minimum
#
# For $L_1$, $L_2$ and $L_3$, MM thus finds a KKT point, or *stationary point*, of the smoothed problem. It need not
# be even a local minimum. Put two samples of each class at one point, under $L_1$. Only their common
# score $f$ matters, and for $|f| \le 1$ the loss is $4(\sqrt{1 - f + \delta} + \sqrt{1 + f + \delta})^2$.
# That is *greatest* at $f = 0$. Yet there all the $U_i$ are equal, so the step costs the same for every
# such $f$, and MM may stay where it is.

# %%
A, labels, ones = np.ones((4, 4)), np.array([1, 1, -1, -1]), np.ones(4)
U, r = majorise(A, C, ones, delta)  # at f = 0, every slack is 1
best = solve_step(ones[:, None], labels, U, r, delta).value
check("No step does better than staying", best, "==", U @ ones, tol=1e-5 * best)
left, middle, right = (compute_loss(A, 1 - labels * f + delta) for f in (-0.01, 0, 0.01))
check("Yet the loss is lower on either side", [left, right], "<", middle)

# %% [markdown]
# The package tries to leave such symmetric points ([the appendix](engineering.ipynb) says how), but
# it promises no minimum either. We measure how well it does at the end of the chapter.
#
# ## The dual of a step
#
# A step is nearly an SVM, and we solve it as one. In the Lagrangian [(7.2)](svm_dual.ipynb#eq-svm-lagrangian) only the
# part in $\xi$ changes, and it now splits into one problem for each sample. Leaving out the
# constant $\sum_i(U_i\delta + r_i\bar u_i)$, that problem is
#
# $$
# g_i(\alpha_i) = \inf_{\xi_i \ge 0}\Bigl((U_i - \alpha_i)\,\xi_i - 2r_i\sqrt{\xi_i + \delta}\Bigr).
# $$
#
# <blockquote id="thm-mm-dual">
#
# **Theorem 11.4** (The dual of a step)
#
# Up to that constant, the minimum of [(11.3)](#eq-mm-step) is the maximum of
# $D(\alpha) + \sum_ig_i(\alpha_i)$, with $D$ the standard SVM's dual objective, subject to $y^\top\alpha = 0$ and $0 \le \alpha_i \le U_i$, with
# $\alpha_i < U_i$ wherever $r_i > 0$. If $r_i = 0$ then $g_i = 0$. If $r_i > 0$ then the infimum is attained
# only at
#
# <a id="eq-mm-slack"></a>
#
# $$
# \xi_i(\alpha_i) = \max\Bigl(0,\ \Bigl(\frac{r_i}{U_i - \alpha_i}\Bigr)^2 - \delta\Bigr),
# \tag{11.4}
# $$
#
# which at the optimum is the step's slack, and $g_i'(\alpha_i) = -\xi_i(\alpha_i)$.
#
# </blockquote>
#
# **Proof.** If $\alpha_i > U_i$, or if $\alpha_i = U_i$ and $r_i > 0$, the infimum is $-\infty$. Otherwise, for
# $r_i = 0$, it is 0. For $r_i > 0$, write $q = U_i - \alpha_i > 0$. In terms of $u_i \ge \sqrt\delta$ we
# are minimising the parabola $q(u_i^2 - \delta) - 2r_iu_i$, which is least at
# $u_i = \max(\sqrt\delta,\ r_i/q)$. This is [(11.4)](#eq-mm-slack). Substituting, $g_i$ is the constant
# $-2r_i\sqrt\delta$ while $\xi_i(\alpha_i) = 0$, and $-r_i^2/q - \delta q$ after that. On both pieces its
# derivative is $-\xi_i(\alpha_i)$, which is continuous where they meet.
#
# The parts in $w$ and $b$ give $D(\alpha)$ and $y^\top\alpha = 0$, as in [(7.3)](svm_dual.ipynb#eq-svm-split). The step is
# convex, and $w = 0$, $b = 0$, $\xi_i = 2$ is strictly feasible, so there is no duality gap and the maximum is
# attained. The step's solution then minimises the Lagrangian, so its slack is [(11.4)](#eq-mm-slack). ∎
#
# A standard SVM's sample has no slack until $\alpha_i$ reaches its bound. Where $r_i > 0$, the slack
# instead grows smoothly, without limit, as $\alpha_i$ nears $U_i$.
#
# *Sequential minimal optimisation* (SMO) solves this dual two variables at a time. The dual's
# derivative in the coefficient $\beta_i = y_i\alpha_i$ is
#
# $$
# v_i = y_i\bigl(1 - \xi_i(\alpha_i)\bigr) - (K\beta)_i ,
# $$
#
# where $\xi_i(\alpha_i)$ is read as 0 if $r_i = 0$. Raising $\beta_i$ and lowering $\beta_j$ by the same
# amount keeps $y^\top\alpha = 0$, and improves the dual at the rate $v_i - v_j$. So $\alpha$ is optimal
# exactly when no pair that is free to move has $v_i > v_j$.
#
# <blockquote id="alg-smo">
#
# **Algorithm 11.2** (One step of SMO)
#
# **Input:** a feasible $\beta$, the coefficients $U$ and $r$, and a tolerance $\tau$.
#
# 1. Among the $\beta_i$ that can rise within $0 \le \alpha \le U$, take the one with the largest $v_i$.
# 2. Among the $\beta_j$ that can fall, take the one with the smallest $v_j$.
# 3. If $v_i - v_j < \tau$, stop. The dual is solved, and the intercept is about $v_i$.
# 4. Raise $\beta_i$ and lower $\beta_j$ equally, until $v_i = v_j$ or one reaches its bound.
#
# </blockquote>
#
# We run it on a step for $L_3$, which has couplings of both signs, and compare with cvxpy's solution
# of that step's primal.


# %%
def slack(alpha):
    return np.maximum(0, (r / np.maximum(U - alpha, 1e-12)) ** 2 - delta)


def slopes(beta):
    return y * (1 - slack(y * beta)) - K @ beta


U, r = majorise(couplings["signed"], C, start.xi, delta)
beta, low, high = np.zeros(n), np.minimum(0, y * U), np.maximum(0, y * U)
for _ in range(10_000):
    v = slopes(beta)
    i, j = np.where(beta < high, v, -np.inf).argmax(), np.where(beta > low, v, np.inf).argmin()
    if v[i] - v[j] < 1e-6:
        break
    d, t = np.eye(n)[i] - np.eye(n)[j], min(high[i] - beta[i], beta[j] - low[j])
    if slopes(beta + t * d) @ d < 0:
        t = brentq(lambda t, beta, d: slopes(beta + t * d) @ d, 0, t, args=(beta, d))
    beta = beta + t * d

alpha, step = y * beta, solve_step(Phi, y, U, r, delta)
g = (U - alpha) * slack(alpha) - 2 * r * np.sqrt(slack(alpha) + delta)
dual = alpha.sum() - beta @ K @ beta / 2 + g.sum()
check("The dual has the primal's value", dual, "==", step.value, tol=1e-5 * abs(step.value))
check("It gives the primal's slacks", slack(alpha), "==", step.xi, tol=1e-2)

# %% [markdown]
# scikit-learn's `SVC` also uses SMO, but has no term $\xi_i(\alpha_i)$, and always starts from zero.
# The package compiles its own, which starts from the last step's $\alpha$. It also speeds up MM with
# momentum and inexact steps, which our theorems do not cover. What it guarantees is simpler: it
# returns the best true objective $P$ that it has seen, so it never ends above the standard SVM's
# solution. [The appendix](engineering.ipynb) has the details.
#
# ## Objective against time
#
# We fit 200 rows of Heart with each solver, cut off after more and more steps, and time each whole call
# to `fit`. Each time for MM and the swarm is the least of three. cvxpy applies only to the convex loss,
# and runs once.


# %% mystnb={"image": {"alt": "Two panels with a logarithmic time axis. MM drops to the lowest value within milliseconds. The swarm falls slowly and stays above it. For L5, cvxpy's single point is at MM's level, far to the right."}} tags=["hide-input", "nbval-ignore-output"]
def timed_fit(data, **settings):
    began = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # we cut the runs short
        model = CorrelatedSVC(random_state=seed, **settings).fit(*data)
    return time.process_time() - began, model.objective_


data, curves = [part[:200] for part in dataset("heart")], {}
for loss in ["coupled", "smooth"]:
    by_mm = [{"max_iter": k} for k in [1, 2, 4, 8, 2000]]
    by_pso = [
        {"solver": "pso", "max_iter": k, "solver_options": {"patience": k}}
        for k in [1, 10, 30, 100, 300, 1000]
    ]
    curves[loss] = {
        label: [min(timed_fit(data, loss=loss, **cut) for _ in range(3)) for cut in cuts]
        for label, cuts in [("MM", by_mm), ("PSO", by_pso)]
    }
curves["smooth"]["cvxpy"] = [exact := timed_fit(data, loss="smooth", solver="conic")]

fig, axes = plt.subplots(1, 2, figsize=(7.2, 3), sharex=True)
for ax, (loss, solvers) in zip(axes, curves.items(), strict=True):
    styles = {"MM": ("o-", COLORS[loss]), "PSO": ("s--", "0.5"), "cvxpy": ("D", "k")}
    for label, points in solvers.items():
        marks, color = styles[label]
        ax.semilogx(*np.transpose(points), marks, color=color, ms=4, label=label)
    ax.axhline(CorrelatedSVC(loss=loss).fit(*data).objective_history_[0], color="0.3", ls=":")
    ax.set(title=LABELS[loss], xlabel="seconds", ylabel="objective")
    ax.legend(loc="upper right", bbox_to_anchor=(1, 0.93))
plt.show()

# %% [markdown]
# <a id="fig-mm-time"></a>**Figure 11.2** The objective against processor time on 200 rows of Heart,
# with default settings, except that the swarm never stops early. MM's points are after 1, 2, 4 and 8 steps and at its own stop, and the
# swarm's after 1 to 1,000 steps. The dotted line is the objective at the standard SVM's solution.

# %%
reached, optimum = curves["smooth"]["MM"][-1][1], exact[1]
check("L5: MM ends where cvxpy does", reached, "==", optimum, tol=1e-3 * optimum)

# %% tags=["remove-cell"]
lower = [ends["MM"][-1][1] < 0.97 * ends["PSO"][-1][1] for ends in curves.values()]
text_says("MM ends below anything that the swarm finds", all(lower))

# %% [markdown]
# Here MM ends below anything that the swarm finds.
# [Speed and scale](speed.ipynb) has the ratios of times, and compares the solvers on all seven data
# sets under all six losses.
#
# ## How near the global optimum?
#
# For $L_1$, $L_2$ and $L_3$, [the dual's bound is too loose](svm_dual.ipynb) to judge MM's stationary
# point by. So we search harder, on samples of 20 and of 100 rows from each
# of the seven data sets, with $C = 2$ and a neighbour mass of 4. We restart MM from 20 SVMs with random sample
# weights. In case all those runs miss the same minima, on the samples of 20 we also run SciPy's SLSQP from
# 5 random points. The reference is the lowest value that any method finds.


# %% tags=["hide-input", "nbval-ignore-output"]
def restart_mm(X, y, A):
    """Sample weights s change the start, and multiply A by √(sᵢsⱼ), which this loss undoes."""
    s = np.exp(rng.normal(rng.normal(), 2, len(y)))
    model = CorrelatedSVC(loss=lambda F, y: A / np.sqrt(np.outer(s, s)), C=2.0, gamma_f=0.01)
    return model.fit(X, y, sample_weight=s).objective_


def restart_slsqp(X, y, A):
    Phi = factor_kernel(rbf_kernel(X, gamma=1 / (X.shape[1] * X.var())))  # the default kernel
    z = np.r_[rng.normal(size=Phi.shape[1] + 1), rng.uniform(0, 2, len(y))]
    return find_local_minimum(A, Phi, y, 2.0, z, 1e-6)[-1]


rng, found = np.random.default_rng(seed), {}
for name, size in product(STUDY_DATASETS, [20, 100]):
    data = dataset(name)
    data = resample(*data, n_samples=size, replace=False, stratify=data[1], random_state=seed)
    for loss in ["coupled", "same_class", "signed"]:
        settings = {"loss": loss, "C": 2.0, "neighbor_mass": 4}
        model = CorrelatedSVC(**settings).fit(*data)
        A = coupling_matrix(similarity_matrix(data[0], gamma_f=model.gamma_f_), data[1], loss)
        found[size, loss, name] = {
            "start": model.objective_history_[0],
            "PSO": timed_fit(data, solver="pso", **settings)[1],
            "MM": model.objective_,
            "restarts": min(restart_mm(*data, A) for _ in range(20)),
            "SLSQP": min(restart_slsqp(*data, A) for _ in range(5)) if size == 20 else np.nan,
        }
found = pd.DataFrame(found).T.rename_axis(["rows", "loss", "data"])
excess = 100 * (found.div(found.min(axis=1), axis=0) - 1)
methods = excess[["MM", "PSO", "start"]].set_axis(["MM", "swarm", "standard SVM"], axis=1)
summary = methods.groupby(["rows", "loss"]).agg(["median", "max"])
show_table(summary.rename(columns={"max": "worst"}), ".2f")

# %% [markdown]
# <a id="tab-mm-global"></a>**Table 11.3** How far the objective lies above the lowest known value, in per cent, after one run of MM,
# after one swarm, and at their start, the standard SVM's solution. Each row has the median and the
# worst of the seven data sets.

# %% tags=["remove-cell", "nbval-ignore-output"]
text_says("MM usually ends near the best value", excess[["MM", "restarts"]].median().max() < 0.3)
text_says("the swarm falls behind MM", excess["MM"].mean() < excess["PSO"].mean())
text_says("MM is a local method, which sometimes ends high", excess["MM"].max() > 0.5)
glue("mm-global-cases", len(excess))
glue("mm-global-mm", (excess["MM"] < 0.1).sum())
glue("mm-global-pso", (excess["PSO"] < 0.1).sum())
glue("mm-global-worst", excess["MM"].max(), ".1f")
glue("mm-global-pso-wins", (found["PSO"] < 0.999 * found["MM"]).sum())
glue("mm-global-slsqp", (found["SLSQP"] < 0.999 * found[["MM", "restarts"]].min(axis=1)).sum())

# %% [markdown]
# Of the <span title="mm-global-cases">42</span> problems in [Table 11.3](#tab-mm-global),
# one run of MM comes within 0.1% of the best known value on <span title="mm-global-mm">32</span>, and the swarm
# on <span title="mm-global-pso">16</span>. On 20 rows, under $L_1$ and $L_2$, their medians are alike, and on
# 100 the swarm has fallen behind. But MM is a local method. At worst it ends
# <span title="mm-global-worst">3.0</span>% high, and the swarm beats it by more than 0.1% on
# <span title="mm-global-pso-wins">4</span>. SLSQP beats all the runs of MM by that much on
# <span title="mm-global-slsqp">5</span> of the small problems, so restarts of MM do not find everything. A search proves nothing about what it did not find, so the
# true distances from the global optimum are at least these, and the search is weaker at 100 rows.
#
# ## Notes
#
# [Hunter and Lange (2004)](../book/references.bib#hunter2004) give a tutorial on MM, and [Razaviyayn et al. (2012)](../book/references.bib#razaviyayn2012) analyse the
# convergence of such methods in general. [Nguyen and McLachlan (2017)](../book/references.bib#nguyen2017) fit ordinary SVMs by MM, with
# weighted least squares as the step. The truncated hinge of [Wu and Liu (2007)](../book/references.bib#wu2007) is another non-convex
# loss for the SVM. SMO is due to [Platt (1998)](../book/references.bib#platt1998). The package chooses the second variable of each
# pair by second-order information, as in [Fan et al. (2005)](../book/references.bib#fan2005).
#
# ## Exercises
#
# **1. Too much smoothing.** For $L_1$ and fixed slacks, find the limit of $U_i$ as
# $\delta \to \infty$. Which loss is the step then minimising? What is the limit for $L_2$?
#
# <details><summary>Solution</summary>
#
# Every ratio $\bar u_j/\bar u_i$ tends to 1, so $U_i = C(F\bar u)_i/\bar u_i \to C(F\mathbf 1)_i$, whatever
# the slacks are. Those are the weights of $L_4$. For $L_2$ the limit is $C(G\mathbf 1)_i$, where $G$ is $F$
# with only the pairs of the same class kept.
#
# </details>

# %% tags=["hide-cell"]
# A check of exercise 1.
U, _ = majorise(couplings["coupled"], C, xi_bar, 1e6)
check("U over L4's weights is C", U / np.diag(couplings["density"]), "==", C, tol=1e-4 * C)

# %% [markdown]
# **2. The cost of smoothing.** For an $A$ with no negative entry, show that smoothing raises
# the loss by at most $2\sqrt\delta\,\mathbf 1^\top A\sqrt\xi + \delta\,\mathbf 1^\top A\mathbf 1$, and that
# the order $\sqrt\delta$ is attained.
#
# <details><summary>Solution</summary>
#
# We have $\sqrt{\xi_i + \delta} \le \sqrt{\xi_i} + \sqrt\delta$, and $u^\top Au$ increases with each
# $u_i \ge 0$. Expanding the form at $\sqrt\xi + \sqrt\delta\,\mathbf 1$ gives the bound. If $\xi_i = 0$
# and $\xi_j = 1$, their pair's term goes from 0 to more than $2A_{ij}\sqrt\delta$. So even at
# $\delta = 10^{-4}$ the smoothed value can be a per cent or more too high, which is why the package
# reports $P$ and never $P_\delta$.
#
# </details>
#
# **3. Why the steps are short.** Take $L_5$ and $\delta = 0$, and add the same amount $t$ to every
# $\bar u_i$. Compare the coefficients of $t^2$ in $C\,L$ and in $Q$. What does that predict as the
# neighbour mass grows?
#
# <details><summary>Solution</summary>
#
# The Laplacian ignores a common shift, so in $C\,L$ the coefficient is $Cn$. In $Q$ it is
# $\sum_iU_i = C\sum_i(1 + 2m_i)$, where $m_i = \sum_{j \ne i}F_{ij}$. So along this direction a
# step that nothing else restrains covers only $1/(1 + 2m)$ of the distance to the minimum, for a
# mean mass $m$. The number of plain steps should grow about in proportion to the mass.
#
# </details>

# %% tags=["hide-cell", "nbval-ignore-output"]
# A check of exercise 3, and its effect at a mass of 20.
F_wide = similarity_matrix(X, neighbor_mass=20)
A = coupling_matrix(F_wide, y, "smooth")
U, _ = majorise(A, C, xi_bar, 0)
check("The coefficient in C·L is Cn", C * A.sum(), "==", C * n, tol=1e-9 * C * n)
check("In Q it is CΣ(1 + 2m)", U.sum(), "==", C * (2 * F_wide.sum() - n), tol=1e-9 * U.sum())

wide = {"loss": "smooth", "C": C, "gamma": gamma, "neighbor_mass": 20}
optimum = CorrelatedSVC(solver="conic", tol=1e-6, **wide).fit(X, y).objective_
model = CorrelatedSVC(**wide).fit(X, y)
plain = objective(A, mm(A, start, 0, tol=-1, max_steps=model.n_iter_)[-1])
check("With momentum it reaches the optimum", model.objective_, "<=", optimum, tol=1e-3 * optimum)
print(f"As many plain steps end {plain / optimum - 1:.1%} above it.")

# %% tags=["remove-cell", "nbval-ignore-output"]
text_says("plain steps are too short at a mass of 20", plain > 1.001 * optimum)
glue("mm-steps-package", model.n_iter_)
glue("mm-plain-excess", 100 * (plain / optimum - 1), ".1f")

# %% [markdown]
# **4. Why $\bar u > 0$ is needed.** Put two positive samples at $x = 1$ and two negative ones at
# $x = -1$. Take the linear kernel, $L_6$, $C = 1/6$ and $\delta = 0$. Show that MM, started at $w = 1$,
# $\xi = 0$, stays there, although the problem is convex and that point is not optimal.
#
# <details><summary>Solution</summary>
#
# Each class has $A_{ii} = 2$ and $A_{ij} = -1$. At $\bar u = 0$ we get $r = 0$ and $U_i = 3C$. For
# $w \le 1$ the slacks sum to at least $4(1 - w)$, so the step minimises $w^2/2 + 2(1 - w)$, and
# stays at $w = 1$. But equal slacks cost only $C$ each, so the true objective is
# $w^2/2 + \tfrac23(1 - w)$, which is least at $w = \tfrac23$.
#
# </details>

# %% tags=["hide-cell"]
# A check of exercise 4.
A = coupling_matrix(np.ones((4, 4)), labels, "same_class_smooth")
step = solve_step(labels[:, None], labels, *majorise(A, 1 / 6, np.zeros(4), 0), 0)
check("The step stays at w = 1", step.w[0], "==", 1, tol=1e-5)
check("Yet w = 2/3 is better", 2 / 9 + compute_loss(A, ones / 3) / 6, "<", step.value)

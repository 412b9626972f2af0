# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The SVM dual
#
# The standard SVM is solved through its dual, a quadratic programme (QP) from which the slacks
# have vanished. [Portera (2026)](../book/references.bib#portera2026) reports that with a correlated loss they do not vanish: the
# dual still depends on $\xi$, so a QP solver cannot be used. This chapter derives that dependence
# for [the book's six losses](losses.ipynb), and finds that it sits in one place, the upper bound on
# $\alpha$. It then goes past the paper to a second dual, which has no $\xi$ at all. We have not seen
# the paper's derivation, so the formulas and proofs here are this book's.
#
# We check the theorems on a small problem, two noisy half-moons. You can change its settings, and
# the checks must still hold.

# %% tags=["hide-input"]
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS, check, glue, show_table, text_says
from experiments import moving
from experiments.theory import (
    compute_error_weights,
    compute_loss,
    draw_boundary,
    draw_samples,
    factor_kernel,
    find_local_minimum,
    make_noisy_moons,
)
from scipy.linalg import eigh
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from corrloss import CorrelatedSVC, coupling_matrix, similarity_matrix

# %% tags=["parameters"]
n = 30  # samples
seed = 0
mass = 3.0
C = 2.0
gamma = 1.0

# %%
X, y = make_noisy_moons(n, seed)
K = rbf_kernel(X, gamma=gamma)
Phi = factor_kernel(K)  # K = ΦΦᵀ, so row i can stand for φ(xᵢ)
F = similarity_matrix(X, neighbor_mass=mass)
couplings = {name: coupling_matrix(F, y, name) for name in LABELS}

# %% [markdown]
# ## The primal problem
#
# We have $n$ samples $x_i$ with labels $y_i = \pm 1$. The model is
# $f(x) = \langle w, \phi(x)\rangle + b$, with the kernel $K_{ij} = \langle\phi(x_i), \phi(x_j)\rangle$,
# here a Gaussian of inverse width $\gamma$. The *similarity matrix* $F$ says how alike two samples
# are, and `mass` is a typical sample's total similarity to the others. Each loss builds a symmetric
# *coupling matrix* $A$ from $F$ and $y$, and is $L(\xi) = u^\top Au$, where $u = \sqrt\xi$ holds
# the roots of the slacks. The standard loss has $A = I$. ([Notation](../book/notation.md) lists all
# the symbols.) The problem is
#
# <a id="eq-svm-primal"></a>
#
# $$
# \begin{aligned}
# \text{minimise}\quad & P(w, \xi) = \tfrac12\|w\|^2 + C\,L(\xi) \\
# \text{subject to}\quad & y_if(x_i) \ge 1 - \xi_i, \quad \xi_i \ge 0 .
# \end{aligned}
# \tag{7.1}
# $$
#
# The slacks are variables in their own right. They must be at least the hinge
# $\max(0, 1 - y_if(x_i))$, and for a loss that is not monotone it can pay to make them larger.
#
# We assume throughout that $C > 0$, that both classes occur, and that $L(\xi) \ge c\sum_i\xi_i$
# for some $c > 0$, as [Theorem 6.1](losses.ipynb#thm-losses-reduction) shows for all six losses. Then **the
# minimum $P^*$ is attained**. A part of $w$ orthogonal to every $\phi(x_i)$ only adds to the cost,
# so $w$ lies in a space of finite dimension. A bound on $P$ bounds $w$ and $\xi$, and then one
# constraint from each class bounds $b$. So we are minimising a continuous function on a compact set.
#
# ## The standard dual
#
# Give the $i$th margin constraint a multiplier $\alpha_i \ge 0$. The Lagrangian splits into one
# part for each variable:
#
# <a id="eq-svm-lagrangian"></a>
#
# $$
# \begin{aligned}
# \mathcal L &= P(w, \xi) + \sum_i \alpha_i\bigl(1 - \xi_i - y_if(x_i)\bigr) \\
# &= \sum_i\alpha_i
# + \underbrace{\tfrac12\|w\|^2 - \Bigl\langle w, \sum_i\alpha_iy_i\phi(x_i)\Bigr\rangle}_{w} \\
# &\qquad \underbrace{-\; b\sum_i\alpha_iy_i}_{b}
# \;+\; \underbrace{C\,L(\xi) - \alpha^\top\xi}_{\xi} .
# \end{aligned}
# \tag{7.2}
# $$
#
# At a feasible point no added term is positive, so $\mathcal L \le P$. The infimum of $\mathcal L$ over all
# $w$, $b$ and $\xi \ge 0$ is therefore a lower bound on $P^*$, for any $\alpha \ge 0$ and any loss.
# This is *weak duality*, and the dual problem asks for the best such bound. Take the parts in turn.
#
# - The part in $w$ is a quadratic, least at $w = \sum_i\alpha_iy_i\phi(x_i)$.
# - The part in $b$ is linear, so its infimum is $-\infty$ unless $y^\top\alpha = 0$.
#
# Neither involves the loss. Substituting them, for every loss,
#
# <a id="eq-svm-split"></a>
#
# $$
# \inf_{w,\,b,\,\xi \ge 0}\mathcal L
# = D(\alpha) + \inf_{\xi \ge 0}\bigl(C\,L(\xi) - \alpha^\top\xi\bigr),
# \tag{7.3}
# $$
#
# where $y^\top\alpha = 0$ and
#
# $$
# D(\alpha) = \sum_i\alpha_i - \tfrac12\sum_{i,j}\alpha_i\alpha_jy_iy_jK_{ij} .
# $$
#
# For the standard loss the last part is $\sum_i(C - \alpha_i)\xi_i$. If some $\alpha_i > C$, a growing
# $\xi_i$ sends it to $-\infty$; otherwise its infimum is 0. So the dual is
#
# <a id="eq-svm-standard"></a>
#
# $$
# \begin{aligned}
# \text{maximise}\quad & D(\alpha) \\
# \text{subject to}\quad & y^\top\alpha = 0, \quad 0 \le \alpha_i \le C .
# \end{aligned}
# \tag{7.4}
# $$
#
# The bounds on $\alpha$ are called the *box*. In cvxpy, with the upper bound left open for later use:

# %%
alpha = cp.Variable(n, nonneg=True)
D = cp.sum(alpha) - cp.sum_squares(Phi.T @ cp.multiply(y, alpha)) / 2
balance = y @ alpha == 0


def dual(*constraints):
    return cp.Problem(cp.Maximize(D), [balance, *constraints])


standard_value = dual(alpha <= C).solve(cp.CLARABEL)

reference = SVC(C=C, gamma=gamma, tol=1e-8).fit(X, y)
scores = reference.decision_function(X)
ours = K @ (alpha.value * y) + reference.intercept_
check("the dual gives scikit-learn's scores", ours, "==", scores, 1e-2)

# %% [markdown]
# ## The box that depends on ξ
#
# Give the constraint $\xi_i \ge 0$ a multiplier $\nu_i$ too. If $L$ is differentiable at a local
# minimum, the Karush–Kuhn–Tucker (KKT) conditions hold there:
#
# - **Feasibility.** The constraints of [(7.1)](#eq-svm-primal) hold, $\alpha \ge 0$ and $\nu \ge 0$.
# - **Stationarity.** The derivatives of $\mathcal L - \nu^\top\xi$ vanish, so
#   $w = \sum_i\alpha_iy_i\phi(x_i)$, $y^\top\alpha = 0$ and $\alpha_i + \nu_i = C\,\partial L/\partial\xi_i$.
# - **Complementary slackness.** $\alpha_i(y_if(x_i) - 1 + \xi_i) = 0$ and $\nu_i\xi_i = 0$.
#
# The loss enters only through $p_i = \partial L/\partial\xi_i = (Au)_i/u_i$, the *effective weight*
# of error $i$. It is 1 for the standard loss, and in general depends on the neighbours' slacks.
# Since $\nu_i \ge 0$, the box becomes
#
# <a id="eq-svm-box"></a>
#
# $$
# 0 \le \alpha_i \le C\,\frac{(Au)_i}{u_i} .
# \tag{7.5}
# $$
#
# But this divides by $u_i$, and in a standard SVM most slacks are zero. The square root has no
# derivative there, so that case needs its own argument. Let $e_i$ be the $i$th unit vector. Giving
# a slack $t$ to a sample $i$ that has none changes the loss by exactly
#
# <a id="eq-svm-first-slack"></a>
#
# $$
# L(\xi + te_i) - L(\xi) = 2(Au)_i\sqrt t + A_{ii}\,t .
# \tag{7.6}
# $$
#
# For small $t$ the root outweighs anything linear, so the slope at zero is $+\infty$ if
# $(Au)_i > 0$, and $-\infty$ if $(Au)_i < 0$.

# %% mystnb={"image": {"alt": "Three curves from the origin. The standard loss is a straight line, L1 starts vertically upwards, and L5 starts vertically downwards before it turns and rises."}} tags=["hide-input"]
t = np.linspace(0, 1, 200) ** 2
fig, ax = plt.subplots(figsize=(4.9, 2.8))
for name in ["standard", "coupled", "smooth"]:
    A = coupling_matrix([[1, 0.8], [0.8, 1]], [1, 1], name)
    cost = compute_loss(A, np.column_stack([t, np.ones_like(t)]))
    ax.plot(t, cost - cost[0], color=COLORS[name], label=LABELS[name])
ax.axhline(0, color="0.8", lw=0.8, zorder=0)
ax.set(xlabel="slack $t$", ylabel=r"$L(\xi + te_i) - L(\xi)$")
ax.legend()
plt.show()

# %% [markdown]
# <a id="fig-svm-first-slack"></a>**Figure 7.1** The cost of giving slack to a sample whose neighbour
# (similarity 0.8) has slack 1. The slope is the effective weight. At zero it is 1 for the standard
# loss, +∞ for $L_1$ and −∞ for $L_5$.

# %% [markdown]
# <blockquote id="thm-svm-box">
#
# **Theorem 7.1** (The box that depends on ξ)
#
# Let $(w, b, \xi)$ be a local minimum of [(7.1)](#eq-svm-primal), and $u = \sqrt\xi$. Then there is an
# $\alpha \ge 0$ with
#
# $$
# \begin{gathered}
# w = \sum_i\alpha_iy_i\phi(x_i), \qquad y^\top\alpha = 0, \\
# \alpha_i\bigl(y_if(x_i) - 1 + \xi_i\bigr) = 0 \quad\text{for all } i,
# \end{gathered}
# $$
#
# and each sample is in one of three states.
#
# 1. $\xi_i > 0$, and $\alpha_i = C(Au)_i/u_i$.
# 2. $\xi_i = 0$ and $(Au)_i > 0$. The loss puts no upper bound on $\alpha_i$.
# 3. $\xi_i = 0$ and $(Au)_i = 0$. For any one such $i$, $\alpha$ can be chosen with
#    $\alpha_i \le CA_{ii}$. If $K$ is non-singular, $\alpha$ is unique and meets all these bounds.
#
# Moreover $P(w, \xi) = D(\alpha)$, and $\alpha$ solves the standard dual [(7.4)](#eq-svm-standard) with
# the bound $C$ replaced by $C(Au)_i/u_i$ where $\xi_i > 0$, and by $\infty$ elsewhere.
#
# </blockquote>
#
# **Proof.** *No fourth state.* Raising a slack keeps every constraint. If $\xi_i = 0$ and $(Au)_i < 0$, then by
# [(7.6)](#eq-svm-first-slack) it also lowers the loss, so the point is not a local minimum.
#
# *The multipliers.* Let $S$ be the set of samples with $\xi_i > 0$, and freeze all other slacks at
# zero. The point is still a local minimum of this smaller problem, whose objective is smooth near
# it. The constraints are linear, which is a constraint qualification, so the KKT conditions hold.
# They give the displayed equations and, as $\nu_i = 0$ on $S$, state 1.
#
# *State 3.* Unfreeze one such $\xi_i$. The loss gains $A_{ii}\xi_i + 2\sqrt{\xi_i}\sum_{j \in S}A_{ij}u_j$.
# The sum is smooth and vanishes at our point, so at a distance $h$ from it the second term is
# $O(h^{3/2})$. The objective is therefore still differentiable at the point, with the slope
# $CA_{ii}$ in $\xi_i$. Under linear constraints the KKT conditions need no more than that, and they now
# include $\alpha_i \le CA_{ii}$. If $K$ is non-singular
# the $\phi(x_i)$ are linearly independent, so $w$ determines $\alpha$.
#
# *The value.* By state 1, the part of the Lagrangian in $\xi$ cancels:
#
# $$
# \alpha^\top\xi = C\sum_{i \in S}\frac{(Au)_i}{u_i}\,u_i^2 = C\,u^\top Au = C\,L(\xi).
# $$
#
# (This is Euler's identity for a function with $L(t\xi) = tL(\xi)$.) So $\mathcal L = D(\alpha)$. And
# $\mathcal L = P$, because each constraint is tight or has $\alpha_i = 0$.
#
# *The QP.* Let $\alpha'$ be feasible for it. On $S$ we have $\alpha'_i \le \alpha_i$, so
# $\alpha'^\top\xi \le C\,L(\xi)$. Evaluating the Lagrangian with $\alpha'$ at our point gives
#
# $$
# \begin{aligned}
# D(\alpha') &\le D(\alpha') + C\,L(\xi) - \alpha'^\top\xi \\
# &\le \mathcal L(w, b, \xi, \alpha') \le P(w, \xi) = D(\alpha).
# \end{aligned}
# $$
#
# ∎
#
# So the dual objective is the usual one, and **$\xi$ survives only in the box**. For a diagonal
# $A$, only states 1 and 3 occur. The objective is then smooth, so all the slacks can be unfrozen at
# once, and we are back at the textbook conditions whatever $K$ is. Otherwise the sign
# of the coupling decides what happens at zero. Suppose that $F$ has no zero entries, like the
# Gaussian, and that at least one slack is positive.
#
# - Under $L_1$, every sample without slack has $(Au)_i > 0$, and is in state 2. It acts as a
#   *hard-margin* constraint: no small step that gives it slack can pay, however large its
#   $\alpha_i$. That is one way for a minimum to be only local.
# - Under $L_5$, a sample without slack would have $(Au)_i < 0$. So *every* sample has slack, even
#   those far on the right side of the margin.
#
# To test the theorem we need local minima that were found without it. SciPy's general-purpose
# optimiser SLSQP finds them from the primal, and we solve the theorem's QP at their slacks.


# %%
def descend(A, z):
    """SLSQP works in u, where a zero slack can be a saddle point. A nudge moves it off one."""
    w, xi, P = found = find_local_minimum(A, Phi, y, C, z, 1e-13)
    nudged = np.r_[w, 0, np.sqrt(xi) + 0.1]
    improves = find_local_minimum(A, Phi, y, C, nudged, 1e-13)[-1] < (1 - 1e-5) * P
    return descend(A, nudged) if improves else found


start = np.r_[np.zeros(Phi.shape[1] + 1), np.ones(n)]
minima = {name: descend(A, start) for name, A in couplings.items()}
w, xi, P = map(np.array, zip(*minima.values(), strict=True))  # a row for each loss

u = np.sqrt(xi) * (xi > 1e-10)
matrices = np.array([*couplings.values()])
Au, diagonals = np.einsum("kij,kj->ki", matrices, u), matrices.diagonal(axis1=1, axis2=2)
one, two, three = u > 0, (u == 0) & (Au > 0), (u == 0) & (Au <= 0)

# Dividing by a tiny u magnifies SLSQP's error in Au, so there the bound allows for that error.
allowance = 1e-4 * (u < 1e-2)
values, a = np.zeros_like(P), np.zeros_like(u)
for k, erring in enumerate(one):
    bounds = C * (Au + allowance)[k, erring].clip(0) / u[k, erring]
    values[k] = dual(alpha[erring] <= bounds).solve(cp.CLARABEL)
    a[k] = alpha.value

check("no fourth state: Au ≥ 0", Au, ">=", 0, 1e-3)
check("state 1: αu/C = Au", (a * u / C)[one], "==", Au[one], 1e-3)
check("state 3: α/C ≤ Aᵢᵢ", a[three] / C, "<=", diagonals[three], 1e-3)
check("the QP's value is P", values / P, "==", 1, 1e-3)
check("the QP's α gives w", (a * y) @ Phi, "==", w, 2e-2)

# %% tags=["hide-input", "nbval-ignore-output"]
counts = {f"state {k}": state.sum(axis=1) for k, state in enumerate([one, two, three], 1)}
show_table(pd.DataFrame(counts | {"P": P, "D": values}, index=[*couplings]))

# %% [markdown]
# <a id="tab-svm-states"></a>**Table 7.1** The number of samples in each state of [Theorem 7.1](#thm-svm-box) at
# the local minimum that SLSQP found, with slacks below $10^{-10}$ taken as zero. $P$ is the primal's
# value there, and $D$ is the value of the theorem's QP.

# %% [markdown]
# To watch the box change shape, we let the package fit each loss at several masses.

# %%
fits = {
    (loss, m): CorrelatedSVC(loss=loss, neighbor_mass=m, C=C, gamma=gamma, tol=1e-8).fit(X, y)
    for loss in couplings
    for m in [0.1, 0.5, 1, 2, 3, 4]
}

# %% mystnb={"image": {"alt": "A bar for each sample's upper bound, and a dot for its multiplier. Under L1 most samples have no bound. The few with slack have bounds above the standard one, and their dots sit on top of their bars."}} tags=["hide-input"]
box_figure = moving.build_box_figure(fits, X, y, initial_mass=2)
moving.show_moving(box_figure)

# %% [markdown]
# <a id="fig-svm-box"></a>**Figure 7.2** The box on $\alpha$ at a solution, with the samples in order
# of their margin under the standard SVM. A sample with slack has its multiplier (dot) on its bound
# (bar), and a grey column marks state 2. On the book's site you can choose the loss and the mass. In
# JupyterLab, run `box_figure.show()` for that.

# %% [markdown]
# ### Why a QP solver cannot finish the job
#
# The theorem is circular: to write down the QP we need the $\xi$ that we are looking for. Could a
# solver treat $\xi$ as one more variable? Not a convex solver.
#
# <blockquote id="thm-svm-nonconvex">
#
# **Lemma 7.1** (The box is not a convex constraint)
#
# The pairs $(\alpha, \xi)$ with $\xi > 0$ and $\alpha \le Cp(\xi)$ form a convex set if and only if $A$ is diagonal.
#
# </blockquote>
#
# **Proof.** Write $p_i = A_{ii} + \sum_{j \ne i}A_{ij}\sqrt{\xi_j/\xi_i}$. It is constant exactly when those
# $A_{ij}$ are zero, and a constant $p$ gives a convex set. Conversely, if the set is convex then
# each $p_i$ is concave. Take $\xi, \xi' > 0$ and $t > 0$. Scaling its argument leaves $p$ unchanged, so
# concavity at the midpoint of $\xi$ and $t\xi'$ gives
#
# $$
# p(\xi + t\xi') \ge \tfrac12p(\xi) + \tfrac12p(\xi') .
# $$
#
# Letting $t \to 0$ gives $p(\xi) \ge p(\xi')$. Swapping the two shows that $p$ is constant. ∎
#
# Adding $\alpha \ge 0$ does not help: the same argument applies on the cone where $p > 0$.
#
# cvxpy accepts only what its rules of disciplined convex programming (DCP) can prove convex. So a
# rejection may only reflect the syntax: it would reject even the standard box, written as
# $C\sqrt{\xi_i}/\sqrt{\xi_i}$. We therefore write $p_i$ as in the proof, with only its non-zero terms.
# The standard loss and $L_4$ are *controls*: they go through the same code, and must pass.


# %%
def box(A, xi):
    for i in range(n):
        j = np.setdiff1d(np.flatnonzero(A[i]), i)
        yield alpha[i] <= C * (A[i, i] + A[i, j] @ cp.sqrt(xi[j] / xi[i]))


def ask_cvxpy(A):
    try:
        dual(*box(A, cp.Variable(n, pos=True))).solve(cp.CLARABEL)
    except cp.DCPError:
        return "DCPError"
    return "solved"


xi, other = np.random.default_rng(seed).uniform(0.1, 1, (2, n))
p, p_other, between = (
    np.array([compute_error_weights(A, z) for A in matrices]) for z in (xi, other, xi + other / 100)
)
shortfall = ((p + p_other) / 2 - between).max(axis=1)  # positive if the proof's inequality fails
diagonal = ~np.triu(matrices, 1).any(axis=(1, 2))
replies = np.array([ask_cvxpy(A) for A in matrices])
check("a diagonal A meets the inequality", shortfall[diagonal], "<=", 0, 1e-12)
check("any other A breaks it", shortfall[~diagonal], ">", 1e-12)
check("cvxpy accepts only a diagonal A", replies == "solved", "==", diagonal)

# %% tags=["hide-input"]
columns = {"A diagonal": np.where(diagonal, "yes", "no"), "cvxpy": replies, "shortfall": shortfall}
show_table(pd.DataFrame(columns, index=[*couplings]), ".2f")

# %% [markdown]
# <a id="tab-svm-convexity"></a>**Table 7.2** What cvxpy says to the dual with $\xi$ as a variable.
# `DCPError` is its refusal. The shortfall is the most by which $p$ misses the proof's inequality at one
# random pair $\xi, \xi'$, so a positive one shows that the set is not convex.

# %% [markdown]
# The controls pass, and the five coupled losses fail. Declare $\xi$ a `Parameter`, a constant to be
# supplied later, and the same box gives an ordinary QP. We supply three guesses, under $L_1$ and
# under the standard loss. Then we *feed back* each answer's own slacks, its hinges, and solve again.
# A true solution must survive that, so a fourth run supplies the slacks that SLSQP found for $L_1$.

# %%
guesses = {
    "equal slacks": np.ones(n),
    "large on class +1": np.where(y > 0, 1, 0.01),
    "large on class −1": np.where(y < 0, 1, 0.01),
    "local minimum": minima["coupled"][1],
}
guess, answers, values = cp.Parameter(n, pos=True), {}, {}
for name in ["standard", "coupled"]:
    qp = dual(*box(couplings[name], guess))
    for label, xi in guesses.items():
        for turn in ["supplied", "fed back"]:
            guess.value = xi + 1e-8
            values[label, name, turn] = qp.solve(cp.CLARABEL, ignore_dpp=True)
            a, b = alpha.value, balance.dual_value  # b is the multiplier of yᵀα = 0
            answers[label, name, turn] = a, b
            xi = np.maximum(0, 1 - y * (K @ (a * y) + b))

table = pd.Series(values).unstack([1, 2], sort=False)
moves = abs(table["coupled", "fed back"] / table["coupled", "supplied"] - 1)
check("the standard dual ignores ξ", table["standard"] / standard_value, "==", 1, 1e-5)
check("feedback leaves the local minimum's value", moves["local minimum"], "<=", 0, 5e-3)

# %% tags=["hide-input", "nbval-ignore-output"]
show_table(table, ".2f")

# %% [markdown]
# <a id="tab-svm-feedback"></a>**Table 7.3** The QP's value $D(\alpha)$ for each guess at $\xi$, as
# supplied, and after its answer's own slacks are fed back.

# %% tags=["remove-cell"]
text_says("under L₁ the answer depends on the guess", moves.max() > 1e-2)
text_says("only the local minimum reproduces itself", moves.drop("local minimum").min() > 5e-3)


# %% mystnb={"image": {"alt": "Three panels of the same samples. The standard boundary is the same in all. That of L1 differs from panel to panel, and moves again after feedback."}} tags=["hide-input"]
def draw(ax, a, b, **style):
    draw_boundary(ax, lambda Z: rbf_kernel(Z, X, gamma=gamma) @ (a * y) + b, X, **style)


fig, axes = plt.subplots(1, 3, figsize=(7.4, 2.6))
for ax, label in zip(axes, guesses, strict=False):
    draw_samples(ax, X, y)
    draw(ax, *answers[label, "standard", "supplied"], colors="0.3", linestyles=":")
    for turn, dashes in [("supplied", "-"), ("fed back", "--")]:
        draw(ax, *answers[label, "coupled", turn], colors=COLORS["coupled"], linestyles=dashes)
    ax.set_title(label)
    ax.label_outer()
plt.show()

# %% [markdown]
# <a id="fig-svm-parameter"></a>**Figure 7.3** Three guesses at $\xi$ give one classifier under the
# standard loss (dotted), and three under $L_1$ (solid), which move again when their slacks are fed
# back (dashed). Solid dots are the class +1.

# %% [markdown]
# Under the standard loss the answer never changes. Under $L_1$ it
# depends on the guess, and only the local minimum reproduces itself.
#
# This confirms the paper's claim for our losses, $L_4$ aside. A solution is a *fixed point*: $\xi$
# sets the box, the box sets the classifier, and the best slacks for that classifier must be $\xi$
# again. The paper turns to the primal, and solves it [with a swarm](swarm.ipynb).
# [A faster solver](fast_solver.ipynb) seeks the fixed point instead.
#
# ### The convex losses are cone programmes
#
# For $L_5$ and $L_6$ the primal is convex ([Theorem 6.2](losses.ipynb#thm-losses-convexity)), and cvxpy can solve it
# exactly once we rewrite it. Replace each $\sqrt{\xi_i\xi_j}$ in the loss by a new variable
# $g_{ij}$, with the constraint
#
# $$
# \bigl\|(2g_{ij},\ \xi_i - \xi_j)\bigr\|_2 \le \xi_i + \xi_j .
# $$
#
# Squaring shows that this says $g_{ij}^2 \le \xi_i\xi_j$. The coefficient $2A_{ij}$ of $g_{ij}$ is
# negative, so the minimiser pushes $g_{ij}$ up to $\sqrt{\xi_i\xi_j}$, and nothing is lost. The result
# is a second-order cone programme (SOCP), with one cone for each pair. The package's
# `solver="conic"` must reach the same value. And although cvxpy knows nothing of our box, the
# multipliers that it reports must lie on it.


# %%
def conic_loss(A, xi):
    """L(ξ) and the cones that it needs, for an A with no positive entry off its diagonal."""
    i, j = np.nonzero(np.triu(A, 1))
    if not len(i):
        return np.diag(A) @ xi, []
    g = cp.Variable(len(i))
    cones = cp.SOC(xi[i] + xi[j], cp.vstack([2 * g, xi[i] - xi[j]]))
    return np.diag(A) @ xi + 2 * A[i, j] @ g, [cones]


def solve_primal(A):
    w, b, xi = cp.Variable(Phi.shape[1]), cp.Variable(), cp.Variable(n, nonneg=True)
    loss, cones = conic_loss(A, xi)
    margins = cp.multiply(y, Phi @ w + b) >= 1 - xi
    cost = cp.Minimize(cp.sum_squares(w) / 2 + C * loss)
    P = cp.Problem(cost, [margins, *cones]).solve(cp.CLARABEL)
    hinge = np.maximum(0, 1 - y * (Phi @ w.value + b.value))
    return {"P": P, "alpha": margins.dual_value, "xi": xi.value, "hinge": hinge}


settings = {"C": C, "gamma": gamma, "neighbor_mass": mass, "tol": 1e-6}
exact = {name: solve_primal(couplings[name]) for name in ["density", "smooth", "same_class_smooth"]}
P, a, xi = (
    np.array([solution[key] for solution in exact.values()]) for key in ["P", "alpha", "xi"]
)
u = np.sqrt(xi)
Au = np.einsum("kij,kj->ki", [couplings[name] for name in exact], u)
models = [CorrelatedSVC(loss=name, solver="conic", **settings).fit(X, y) for name in exact]
check("the package reaches the same value", [m.objective_ for m in models] / P, "==", 1, 1e-3)
check("cvxpy's multipliers have αu/C = Au", a * u / C, "==", Au, 2e-3)

# %% mystnb={"image": {"alt": "Left, dots for the multipliers sit on top of bars for the bounds, some above the line at C. Right, bars for the slacks equal dots for the hinge on the right-hand samples, and exceed them on the left-hand ones."}} tags=["hide-input"]
solution = exact["smooth"]
order = np.lexsort((solution["xi"], solution["alpha"].round(3)))
bars = {"color": COLORS["smooth"], "alpha": 0.4}
fig, (left, right) = plt.subplots(1, 2, figsize=(7.2, 2.8))
bound = C * compute_error_weights(couplings["smooth"], solution["xi"])
left.bar(range(n), bound[order], label="bound $C(Au)_i/u_i$", **bars)
left.plot(solution["alpha"][order], "k.", label=r"multiplier $\alpha_i$", clip_on=False)
left.axhline(C, color="0.3", ls=":", label="$C$")
right.bar(range(n), solution["xi"][order], label=r"slack $\xi_i$", **bars)
right.plot(solution["hinge"][order], "k.", label="hinge", clip_on=False)
for ax, label in [(left, "multiplier"), (right, "slack")]:
    ax.set(xlabel="sample", ylabel=label, ylim=0)
    ax.legend(loc="upper left")
plt.show()

# %% [markdown]
# <a id="fig-svm-multipliers"></a>**Figure 7.4** The exact solution for $L_5$, with the samples sorted by
# their multipliers. Left: each multiplier that cvxpy reports equals the bound computed from the
# slacks, and many exceed $C$. Right: every sample has slack, in a few cases too little to see. Where
# $\alpha$ is zero the slack is above the hinge, and has risen until its effective weight is zero.

# %% tags=["remove-cell"]
text_says("many multipliers of L₅ exceed C", (exact["smooth"]["alpha"] > C).sum() >= 5)

# %% [markdown]
# ## A dual without ξ
#
# The box came from setting a derivative to zero, which leaves $\xi$ in the answer. The
# Lagrangian dual takes an *infimum* over $\xi$, which removes it. Go back to [(7.3)](#eq-svm-split).
# Since $\xi_i = u_i^2$, the term $\alpha^\top\xi$ is a quadratic form in $u$, just as the loss is:
#
# $$
# C\,L(\xi) - \alpha^\top\xi = u^\top\bigl(CA - \operatorname{diag}(\alpha)\bigr)u .
# $$
#
# A symmetric matrix $M$ is called *copositive* if $u^\top Mu \ge 0$ for every $u \ge 0$. The standard
# box ensured that no single slack can make this part negative. Copositivity of
# $CA - \operatorname{diag}(\alpha)$ ensures that no *combination* of slacks can.
#
# <blockquote id="thm-svm-copositive">
#
# **Theorem 7.2** (The copositive dual)
#
# The Lagrangian dual of [(7.1)](#eq-svm-primal) is
#
# $$
# \begin{aligned}
# \text{maximise}\quad & D(\alpha) \\
# \text{subject to}\quad & \alpha \ge 0, \quad y^\top\alpha = 0, \\
# & CA - \operatorname{diag}(\alpha) \text{ is copositive.}
# \end{aligned}
# $$
#
# Its maximum $D^*$ is attained, and the *duality gap* $P^* - D^*$ is not negative.
#
# 1. **If $A_{ij} \ge 0$ for all $i \ne j$**, the last constraint is $\alpha_i \le CA_{ii}$. So the dual
#    of $L_4$ is that of a weighted SVM, and the dual of $L_1$ and $L_2$ is that of the standard SVM.
#    Here $D^* = P^*$ if and only if some solution of the SVM with the weights $A_{ii}$ has
#    $A_{ij}\xi_i\xi_j = 0$ for all $i \ne j$.
# 2. **If $A_{ij} \le 0$ for all $i \ne j$**, as for $L_5$ and $L_6$, the last constraint is that
#    $CA - \operatorname{diag}(\alpha)$ be positive semidefinite. The dual is a semidefinite programme
#    (SDP), and $D^* = P^*$.
# 3. **If $A$ is positive semidefinite**, as for $L_3$, that SDP is feasible, and its value is a lower
#    bound: $D_{\text{SDP}} \le D^* \le P^*$.
#
# </blockquote>
#
# **Proof.** Put $M = CA - \operatorname{diag}(\alpha)$. If $M$ is copositive, the infimum of $u^\top Mu$ over
# $u \ge 0$ is 0, at $u = 0$. If not, some $u \ge 0$ gives a negative value, and scaling it up gives
# $-\infty$. With [(7.3)](#eq-svm-split) this is the dual, and $D^* \le P^*$ is weak duality. Taking $u = e_i$
# shows that copositivity implies $\alpha_i \le CA_{ii}$. So the feasible set is bounded. It is also
# closed and contains 0, so the maximum is attained.
#
# *Case 1.* Conversely, if $\alpha_i \le CA_{ii}$ then $M$ has no negative entry, and is copositive. So
# $D^*$ is the dual value of the weighted SVM, which as a convex QP has no gap. Our objective is that
# SVM's objective, which is at least $D^*$, plus the terms $2CA_{ij}\sqrt{\xi_i\xi_j} \ge 0$. As $P^*$ is
# attained, it equals $D^*$ exactly when one point makes the first least and all the others zero.
#
# *Case 2.* A positive semidefinite matrix is copositive. Conversely let $M$ be copositive, take any
# vector $v$, and let $|v|$ hold its absolute values. Passing from $v$ to $|v|$ keeps the diagonal terms
# of $v^\top Mv$ and, since $M_{ij} \le 0$, cannot raise the others. So
# $v^\top Mv \ge |v|^\top M|v| \ge 0$. The primal is convex by [Theorem 6.2](losses.ipynb#thm-losses-convexity), and
# $w = 0$, $b = 0$, $\xi_i = 2$ meets every constraint strictly. That is Slater's condition, which gives
# $D^* = P^*$.
#
# *Case 3.* The point $\alpha = 0$ is feasible for the SDP. A positive semidefinite matrix is
# copositive, so the SDP maximises $D$ over a subset of the dual's feasible set. ∎

# %% mystnb={"image": {"alt": "Three panels in the plane of two multipliers. L1 has a unit square with crosses on a curve outside it, L4 a larger square with a cross at its corner, and L5 a region with a curved edge along which the crosses lie."}} tags=["hide-input"]
angles = np.linspace(0, np.pi / 2, 400)
patterns = np.column_stack([np.cos(angles), np.sin(angles)]) ** 2
first = np.linspace(0, 3, 600)
fig, axes = plt.subplots(1, 3, figsize=(7.2, 2.7), sharey=True)
for ax, name in zip(axes, ["coupled", "density", "smooth"], strict=True):
    A = coupling_matrix([[1, 0.8], [0.8, 1]], [1, 1], name)
    # The largest α₂ for which no pattern of slacks has αᵀξ > L(ξ).
    room = (compute_loss(A, patterns) - first[:, None] * patterns[:, 0])[:, 1:] / patterns[1:, 1]
    top = room.min(axis=1)
    ax.fill_between(first, top, where=top >= 0, color=COLORS[name], alpha=0.45, lw=0)
    corners = np.array(
        [compute_error_weights(A, np.array([z, 1])) for z in 2.0 ** np.arange(-2, 3)]
    )
    ax.plot(*corners.T, "kx", ms=5)
    ax.plot([0, 1, 1], [1, 1, 0], ":", color="0.3")
    ax.set(title=LABELS[name], xlim=(0, 3), ylim=(0, 3), aspect="equal")
    ax.set(xlabel=r"$\alpha_1 / C$", ylabel=r"$\alpha_2 / C$")
    ax.label_outer()
plt.show()

# %% [markdown]
# <a id="fig-svm-copositive"></a>**Figure 7.5** The multipliers that the copositive constraint allows,
# for two samples of one class with similarity 0.8. For $L_1$ the set is the standard box, which is dotted in every panel. For $L_4$ it is
# a larger box. For $L_5$ it is curved: either multiplier can exceed $C$, but only if the other is
# smaller. Crosses mark the corner of the $\xi$-dependent box for several ratios $\xi_1/\xi_2$. For $L_5$ they trace
# the edge of the set, and for $L_1$ they lie outside it.

# %% [markdown]
# The picture joins the two duals. The effective weights at any $\xi > 0$ define a tangent plane of $L$ through
# the origin. A convex loss lies above its tangent planes, so its boxes all fit inside one curved set,
# and the dual searches that set without being told $\xi$. For a concave loss
# the boxes stick out of the set. So the value $D(\alpha)$ that the box gives at a local minimum
# need *not* be a lower bound on $P^*$: it is just that minimum's own objective.
#
# ### No gap for the convex losses
#
# The SOCP minimises over $(w, b, \xi)$, and the SDP maximises over $\alpha$. They share no variable,
# and by case 2 they must agree.


# %%
def semidefinite(A):
    return dual(C * A - cp.diag(alpha) >> 0).solve(cp.CLARABEL)


sdp = [semidefinite(couplings[name]) for name in exact]
check("there is no gap: D*/P* = 1", sdp / P, "==", 1, 1e-4)

# %% tags=["hide-input"]
show_table(pd.DataFrame({"primal (SOCP)": P, "dual (SDP)": sdp}, index=[*exact]))

# %% [markdown]
# <a id="tab-svm-no-gap"></a>**Table 7.4** The optimal values of the primal and of the dual without
# $\xi$, for the three convex losses.

# %% [markdown]
# So for $L_5$ and $L_6$ the dependence on $\xi$ can be removed. The cost is an $n \times n$ matrix
# inequality in place of a box, which is no way to train on thousands of samples. It is useful as a
# certificate, and the first exercise gets one from a single eigenvalue.
#
# ### The gap for the others
#
# For $L_1$ and $L_2$, case 1 says that the dual cannot see the coupling at all, and that there is a
# gap whenever the standard SVM has to give slack to two coupled samples. $L_3$ can have a gap too
# (exercise 3). We know no easy way to compute its $D^*$, but we can do better than case 3. A
# positive semidefinite matrix plus an entrywise non-negative one is still copositive, and asking
# for such a sum is again an SDP.
#
# Nor do we know $P^*$ for these three. Any feasible point bounds it from above, so we take the
# best of the package's and SLSQP's from 20 random starts.

# %%
N = cp.Variable((n, n), symmetric=True)
M = C * couplings["signed"] - cp.diag(alpha)
lower = {
    ("coupled", "standard dual"): standard_value,
    ("same_class", "standard dual"): standard_value,
    ("signed", "SDP"): semidefinite(couplings["signed"]),
    ("signed", "SDP + non-negative"): dual(M - N >> 0, N >= 0).solve(cp.CLARABEL),
}
gaps = pd.Series(lower).to_frame("lower bound")
starts = np.random.default_rng(seed).uniform(0, 2, (20, len(start)))
for name in ["coupled", "same_class", "signed"]:
    model = CorrelatedSVC(loss=name, **settings).fit(X, y)
    found = [find_local_minimum(couplings[name], Phi, y, C, z, 1e-9)[-1] for z in starts]
    gaps.loc[name, "best primal"] = min(model.objective_, *found)
gaps["gap (%)"] = 100 * (1 - gaps["lower bound"] / gaps["best primal"])
coupled, same_class, plain, tighter = gaps["gap (%)"]
check("no gap is negative", gaps["gap (%)"], ">=", 0, 1e-2)
check("the second SDP is at least as tight", tighter, "<=", plain, 1e-2)

# By case 1, L₁ has a gap if the standard SVM gives slack to a coupled pair.
erring = y * scores < 0.99
has_pair = np.triu(F, 1)[np.ix_(erring, erring)].max(initial=0) > 0.1
check("slack on a coupled pair leaves L₁ a gap", [coupled] if has_pair else [], ">", 1e-2)

# %% tags=["hide-input", "nbval-ignore-output"]
show_table(gaps, ".2f")

# %% [markdown]
# <a id="tab-svm-gaps"></a>**Table 7.5** For the losses that are not convex: a lower bound on $P^*$ from
# the dual that is named, the best primal value found, and their difference as a percentage of the
# latter. That is an *upper bound* on the true duality gap.

# %% tags=["remove-cell", "nbval-ignore-output"]
glue("svm-gap-coupled", coupled, ".0f")
glue("svm-gap-signed", plain, ".0f")
glue("svm-gap-signed-tighter", tighter, ".1f")
text_says("the dual of L₁ falls well short", coupled > 5)
text_says("the tighter SDP leaves a remainder", 0.1 < tighter < plain)

# %% [markdown]
# On this problem the dual of $L_1$ falls <span title="svm-gap-coupled">15</span>% short of the best primal
# value, so it cannot tell us whether a solver has done well. For $L_3$ the plain SDP falls
# <span title="svm-gap-signed">13</span>% short, and the tighter one <span title="svm-gap-signed-tighter">4.9</span>%. That
# remainder may be a true gap, a loose bound or a local minimum; the table cannot say which.
# [A later chapter](fast_solver.ipynb) searches for the global minimum.
#
# ## Summary
#
# | Loss | Primal | Bound on $\alpha_i$ at a solution | Dual without $\xi$ | Gap |
# |---|---|---|---|---|
# | standard | QP | $C$ | QP | none |
# | $L_1$, $L_2$ | not convex | depends on $\xi$; at least $C$ | the standard QP | usually |
# | $L_3$ | not convex | depends on $\xi$ | copositive | possible |
# | $L_4$ | QP | $C(F\mathbf 1)_i$ | weighted QP | none |
# | $L_5$, $L_6$ | SOCP | depends on $\xi$ | SDP | none |
#
# ## Notes
#
# The SVM with slacks is due to [Cortes and Vapnik (1995)](../book/references.bib#cortes1995), and [Boyd and Vandenberghe (2004)](../book/references.bib#boyd2004)
# cover duality and the KKT conditions. [Grant et al. (2006)](../book/references.bib#grant2006) set out DCP, and
# [Diamond and Boyd (2016)](../book/references.bib#diamond2016) describe cvxpy. A weighted SVM, such as $L_4$'s, can
# also reproduce any solution of SVM+, which learns from information available only in training
# [(Lapin et al., 2013)](../book/references.bib#lapin2013).
#
# Deciding that a general matrix is not copositive is NP-complete [(Murty and Kabadi, 1987)](../book/references.bib#murty1987).
# That does not show that the special matrices of $L_3$ are hard. [Nie et al. (2017)](../book/references.bib#nie2017copositive)
# decide copositivity by a sequence of SDPs.
#
# ## Exercises
#
# **1. A certificate from one eigenvalue.** Let $A$ be positive definite, and let a solver return
# some $\alpha \ge 0$, not zero, with $y^\top\alpha = 0$. Turn it into a lower bound on $P^*$ without
# solving an SDP. When is the bound exact for $L_5$?
#
# <details><summary>Solution</summary>
#
# Let $\lambda > 0$ be the largest eigenvalue of the generalised problem
# $\operatorname{diag}(\alpha)v = \lambda CAv$. Then $v^\top\operatorname{diag}(\alpha)v \le \lambda Cv^\top Av$
# for all $v$, so $CA - \operatorname{diag}(\alpha/\lambda)$ is positive semidefinite. Scaling keeps the
# other constraints, so $D(\alpha/\lambda) \le P^*$.
#
# If $\alpha$ solves the dual of $L_5$, then $M = CA - \operatorname{diag}(\alpha)$ is positive
# semidefinite, so $\lambda \le 1$. As there is no gap, the optimal slacks have $u^\top Mu = 0$, and so
# $Mu = 0$, which is the box again. So if there is any slack, $u$ is an eigenvector, $\lambda = 1$, and
# the bound is exact.
#
# </details>


# %% tags=["hide-cell"]
# A check of exercise 1.
def certificate(A, a):
    alpha.value = a / eigh(np.diag(a), C * A, eigvals_only=True)[-1]
    return D.value


A, P = couplings["smooth"], exact["smooth"]["P"]
has_slack = exact["smooth"]["xi"].max() > 1e-3
at_optimum = [certificate(A, exact["smooth"]["alpha"]) / P] if has_slack else []
check("the optimal α certifies P* itself", at_optimum, "==", 1, 1e-3)
check("any other α gives less", [certificate(A, a) / P for a, _ in answers.values()], "<=", 1, 1e-4)

# %% [markdown]
# **2. A gap by hand.** Two samples of opposite classes lie at the same point, so no $w$ can
# separate them and $F = \mathbf{11}^\top$. Find $P^*$ and $D^*$ for $L_1$. Then repeat with two samples of
# each class.
#
# <details><summary>Solution</summary>
#
# Only the score $f$ at that point matters, and $b$ can supply it, so $w = 0$. With $m$ samples of each
# class and $|f| \le 1$, the loss is $m^2(\sqrt{1 - f} + \sqrt{1 + f})^2$, which is least at $f = \pm 1$.
# So $P^* = 2Cm^2$. In the dual, $y^\top\alpha = 0$ removes the quadratic term, so every $\alpha_i = C$ and
# $D^* = 2Cm$.
#
# For $m = 1$ there is no gap, because the standard SVM has a solution, $f = 1$, in which only one
# sample has slack. For $m = 2$ the dual gives half the primal, and its share falls to zero as $m$ grows.
#
# </details>

# %% tags=["hide-cell"]
# A check of exercise 2.
for m, share in [(1, 1.0), (2, 0.5)]:
    labels = np.repeat([1, -1], m)
    hinges = np.maximum(0, 1 - labels * np.linspace(-2, 2, 401)[:, None])
    primal = C * compute_loss(np.ones((2 * m, 2 * m)), hinges).min()
    same_point = SVC(C=C).fit(np.zeros((2 * m, 1)), labels)
    check(f"D*/P* for m = {m}", abs(same_point.dual_coef_).sum() / primal, "==", share, 1e-5)

# %% [markdown]
# **3. Twins.** Put two positive samples at $x = 1$ and two negative ones at $x = -1$, with the linear
# kernel and $C = 1/6$. Under $L_2$ (so $A$ is 1 within a class and 0 across), show that $w = 1$, $b = 0$,
# $\xi = 0$ is optimal, and that no $\alpha$ has all $\alpha_i \le CA_{ii}$. Under $L_3$, show that there
# is a gap if the similarity $s$ of the two points is below $\tfrac12$.
#
# <details><summary>Solution</summary>
#
# The two samples of a class have the same hinge, so the loss is $4(\xi_+ + \xi_-)$, and the constraints
# give $\xi_+ + \xi_- \ge 2(1 - w)$. For $w \le 1$ the objective is at least $w^2/2 + \tfrac43(1 - w)$,
# which falls all the way to $w = 1$. So the point is optimal, and every sample is in state 3. But
# $w = \sum_i\alpha_i = 1$, while $\sum_iCA_{ii} = 2/3$.
#
# Any one sample can have $\alpha_i \le C$, if its twin's multiplier is larger. They cannot all do so at
# once, which [Theorem 7.1](#thm-svm-box) allows because $K$ is singular.
#
# $L_3$ is convex in $u$, so twins may share a slack, and it is $3(\xi_+ + \xi_-) - 4s\sqrt{\xi_+\xi_-}$.
# For a given sum of slacks that is least when they are equal. So $P^*$ is the minimum of
# $w^2/2 + k\max(0, 1 - w)$ with $k = 1 - 2s/3$. The standard SVM has $k = \tfrac23$, and so a lower
# minimum if $s < \tfrac12$. Its value bounds $D^*$, since copositivity implies $\alpha_i \le CA_{ii} = C$.
#
# </details>

# %% tags=["hide-cell"]
# A check of exercise 3, with a Gaussian F.
twins = np.array([[1.0], [1], [-1], [-1]])
for s in [0.1, 0.4]:
    model = CorrelatedSVC(loss="signed", kernel="linear", C=1 / 6, gamma_f=-np.log(s) / 4, tol=1e-6)
    k = 1 - 2 * s / 3
    P = model.fit(twins, twins[:, 0]).objective_
    check(f"P* = k − k²/2 for s = {s}", P, "==", k - k**2 / 2, 4e-4)
    plain = SVC(kernel="linear", C=1 / 6).fit(twins, twins[:, 0])
    bound = abs(plain.dual_coef_).sum() - plain.coef_.item() ** 2 / 2
    check("the standard SVM's value is lower", bound, "<", P)

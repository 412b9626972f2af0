# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The SVR dual
#
# Support vector regression (SVR) fits a tube of half-width $\varepsilon$ around the data, and penalises
# each target outside it. A target can lie above or below, so there are two sets of
# slacks. [Portera (2026)](../book/references.bib#portera2026) reports that with a correlated loss the SVR's dual, too, depends on the
# slacks. We derive it for the book's losses, and find that it is [the SVM's dual](svm_dual.ipynb)
# applied to two copies of each sample. As there, the formulas and proofs are this book's.
#
# Our example is a sine curve with two kinds of trouble: a run of four neighbouring targets that
# are too high, and one lone target that is too low.

# %% tags=["hide-input"]
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS, check, glue, show_table, text_says
from experiments.theory import compute_error_weights, factor_kernel
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from corrloss import CorrelatedSVR, coupling_matrix, similarity_matrix

# %% [markdown]
# The text describes the settings below. If you change them, every check (✓) should still hold, and a note will say where the
# text no longer applies.

# %% tags=["parameters"]
seed = 0
n = 30  # at least 12
C = 0.3
gamma = 1.0  # of the Gaussian kernel
epsilon = 0.15  # the tube's half-width
mass = 4.0  # the neighbour mass of F, below n − 1

# %%
rng = np.random.default_rng(seed)
X = np.linspace(-3, 3, n)[:, None]
t = np.sin(X[:, 0]) + 0.12 * rng.standard_normal(n)
run, lone = 2 * n // 3 + np.arange(4), n // 4
t[run] += 1.0
t[lone] -= 1.0

K = rbf_kernel(X, gamma=gamma)
Phi = factor_kernel(K)  # K = ΦΦᵀ
F = similarity_matrix(X, neighbor_mass=mass)
names = ["standard", "coupled", "density", "smooth"]
couplings = {name: coupling_matrix(F, None, name) for name in names}

# %% [markdown]
# ## The primal problem
#
# The samples $x_i$ have targets $t_i$, and the model is $f(x) = \langle w, \phi(x)\rangle + b$, with
# the kernel matrix $K$. The slack $\xi_i$ covers a target above the tube, and $\xi_i^*$ one below it.
# The loss is $L(\xi) = u^\top Au$, where $u = \sqrt\xi$ and the coupling matrix $A$ is built from the
# similarities $F$ (see [Notation](../book/notation.md)). With $C > 0$ and $\varepsilon \ge 0$,
#
# <a id="eq-svr-primal"></a>
#
# $$
# \begin{aligned}
# \text{minimise}\quad & P = \tfrac12\|w\|^2 + C\bigl(L(\xi) + L(\xi^*)\bigr) \\
# \text{subject to}\quad & t_i - f(x_i) \le \varepsilon + \xi_i, \quad \xi_i \ge 0, \\
# & f(x_i) - t_i \le \varepsilon + \xi_i^*, \quad \xi_i^* \ge 0 .
# \end{aligned}
# \tag{8.1}
# $$
#
# The two sides are coupled separately, and that is this book's choice. Neighbours that all lie above the
# tube show that the fit is too low there. One above and one below show only noise, so that pair
# adds nothing.
#
# Regression has no classes, so of [the six losses](losses.ipynb) three remain: $L_1$ with $A = F$,
# $L_4$ with $A = \operatorname{diag}(F\mathbf 1)$, and $L_5$ with $A = I + \operatorname{diag}(F\mathbf 1) - F$.
# A star marks the lower side, as in $u^* = \sqrt{\xi^*}$.
#
# ## The Lagrangian
#
# Give the two tube constraints the multipliers $\alpha_i \ge 0$ and $\alpha_i^* \ge 0$, and put
# $\beta = \alpha - \alpha^*$. Collecting the terms in each variable,
#
# <a id="eq-svr-lagrangian"></a>
#
# $$
# \begin{aligned}
# \mathcal L = P &+ \sum_i\alpha_i\bigl(t_i - f(x_i) - \varepsilon - \xi_i\bigr) \\
# &+ \sum_i\alpha_i^*\bigl(f(x_i) - t_i - \varepsilon - \xi_i^*\bigr) \\
# = t^\top\beta &- \varepsilon\mathbf 1^\top(\alpha + \alpha^*) - b\,\mathbf 1^\top\beta \\
# &+ \tfrac12\|w\|^2 - \Bigl\langle w, \sum_i\beta_i\phi(x_i)\Bigr\rangle \\
# &+ \bigl(C\,L(\xi) - \alpha^\top\xi\bigr) \\
# &+ \bigl(C\,L(\xi^*) - \alpha^{*\top}\xi^*\bigr).
# \end{aligned}
# \tag{8.2}
# $$
#
# The part in $w$ is least at $w = \sum_i\beta_i\phi(x_i)$, and the part in $b$ is unbounded unless
# $\mathbf 1^\top\beta = 0$. Substituting leaves the two brackets of the last two lines, and
#
# $$
# D(\alpha, \alpha^*) = t^\top\beta - \varepsilon\mathbf 1^\top(\alpha + \alpha^*)
# - \tfrac12\beta^\top K\beta .
# $$
#
# For the standard loss the brackets are bounded below only if $\alpha_i \le C$ and $\alpha_i^* \le C$,
# and then their infimum is 0. That is the usual dual.

# %%
alpha, alpha_star = cp.Variable(n, nonneg=True), cp.Variable(n, nonneg=True)
beta = alpha - alpha_star
linear = t @ beta - epsilon * cp.sum(alpha + alpha_star)
D = linear - cp.sum_squares(Phi.T @ beta) / 2
balance = cp.sum(beta) == 0


def dual(*constraints):
    return cp.Problem(cp.Maximize(D), [balance, *constraints])


standard_value = dual(alpha <= C, alpha_star <= C).solve(cp.CLARABEL)

reference = SVR(C=C, gamma=gamma, epsilon=epsilon, tol=1e-8).fit(X, t)
fitted = K @ beta.value + reference.intercept_
check("the dual gives scikit-learn's fit", fitted, "==", reference.predict(X), 1e-2)

# %% [markdown]
# ## Regression is classification with every sample twice
#
# Each bracket in [(8.2)](#eq-svr-lagrangian) is the one that we met for the SVM. To see why, make two
# copies of each sample. The first, labelled $+1$, asks $f$ to be high enough, and the second,
# labelled $-1$, asks it to be low enough:
#
# $$
# \tilde y = \begin{pmatrix}\mathbf 1 \\ -\mathbf 1\end{pmatrix}, \quad
# \tilde\xi = \begin{pmatrix}\xi \\ \xi^*\end{pmatrix}, \quad
# \tilde A = \begin{pmatrix}A & 0 \\ 0 & A\end{pmatrix}.
# $$
#
# The $2n$ constraints now read $\tilde y_kf(x_k) \ge (\tilde y_kt_k - \varepsilon) - \tilde\xi_k$, and the loss is
# $\tilde u^\top\tilde A\tilde u$. This is the SVM [(7.1)](svm_dual.ipynb#eq-svm-primal) with the margin $\tilde y_kt_k - \varepsilon$ in place of 1.
# The last chapter used that 1 in only two places. It gave the term $\sum_k\alpha_k$
# of $D$, which becomes $t^\top\beta - \varepsilon\mathbf 1^\top(\alpha + \alpha^*)$.
# And it fixed the strictly feasible point, for which any large slacks will do. So the
# minimum is attained, the theorems carry over, and one solver serves both problems.
#
# ## The two boxes
#
# <blockquote id="thm-svr-box">
#
# **Theorem 8.1** (The boxes that depend on ξ and ξ*)
#
# At a local minimum of [(8.1)](#eq-svr-primal) there are $\alpha, \alpha^* \ge 0$, each zero where its
# constraint is not tight, with $w = \sum_i\beta_i\phi(x_i)$, $\mathbf 1^\top\beta = 0$ and
# $P = D(\alpha, \alpha^*)$. They maximise $D$ subject to $\mathbf 1^\top\beta = 0$ and
#
# $$
# 0 \le \alpha_i \le C\,\frac{(Au)_i}{u_i}, \qquad
# 0 \le \alpha_i^* \le C\,\frac{(Au^*)_i}{u_i^*} .
# $$
#
# Where a slack is positive, its upper bound holds with equality. Where it is zero, read the bound
# as $\infty$; the numerator is then at least 0, and states 2 and 3 of [Theorem 7.1](svm_dual.ipynb#thm-svm-box) apply.
# If $\varepsilon > 0$, then $\alpha_i\alpha_i^* = 0$ for every $i$.
#
# </blockquote>
#
# **Proof.** Apply [Theorem 7.1](svm_dual.ipynb#thm-svm-box) to the $2n$ copies. As $\tilde A$ is block diagonal, $\tilde A\tilde u$
# consists of $Au$ and $Au^*$, so each box involves the slacks of its own side only.
#
# If $\alpha_i$ and $\alpha_i^*$ were both positive, both constraints of sample $i$ would be tight.
# Adding them gives $0 = 2\varepsilon + \xi_i + \xi_i^*$, which is impossible for $\varepsilon > 0$. ∎
#
# The kernel matrix of the copies is always singular, but the uniqueness in state 3 survives: if $K$
# is non-singular then $w$ determines $\beta$, and for $\varepsilon > 0$ its positive and negative parts
# are $\alpha$ and $\alpha^*$.
#
# In the standard SVR we also have $\xi_i\xi_i^* = 0$, since a target cannot be both above and below
# the tube. That holds for $L_1$ and $L_4$, whose slacks are as small as the constraints allow.
# **It fails for $L_5$.** If $F$ has no zero entries and one $\xi_j$ is positive, a sample with
# $\xi_i = 0$ would have $(Au)_i < 0$, which the theorem forbids. So one target above the tube gives
# *every* sample an upper slack, one below gives every sample a lower slack, and each has both.
#
# We check this on the exact solution for $L_5$. The package's `solver="conic"` finds it by the last
# chapter's cone programme, which knows nothing of the boxes. Slacks fade with the distance from an error (exercise 2), so
# a few are tiny.

# %% tags=["nbval-ignore-output"]
settings = {"C": C, "gamma": gamma, "epsilon": epsilon, "neighbor_mass": mass, "tol": 1e-6}
exact = CorrelatedSVR(loss="smooth", solver="conic", **settings).fit(X, t)
A, u, coef = couplings["smooth"], np.sqrt(exact.slack_), np.zeros(n)
coef[exact.support_] = exact.dual_coef_[0]  # β
alpha.value, alpha_star.value = multipliers = np.array([coef, -coef]).clip(0)
check("the boxes hold, as αu/C = Au", multipliers * u / C, "==", u @ A, 2e-3)
check("P = D, with αα* = 0", exact.objective_, "==", D.value, 1e-3 * exact.objective_)
print(f"{(exact.slack_.min(axis=0) > 1e-5).sum()} of {n} samples have both slacks above 0.00001.")

# %% mystnb={"image": {"alt": "Bars above and below zero along the x axis, each with a dot at its tip. Several reach beyond the dotted lines at plus and minus C, the lone low target furthest."}} tags=["hide-input"]
fig, ax = plt.subplots(figsize=(4.8, 3.2))
for sign, side, multiplier in zip([1, -1], exact.slack_, multipliers, strict=True):
    bound = C * compute_error_weights(A, side + 1e-30) * (side > 1e-8)
    bars = ax.bar(X[:, 0], sign * bound, width=4.5 / n, color=COLORS["smooth"], alpha=0.4)
    (dots,) = ax.plot(X[:, 0], sign * multiplier, "k.")
    line = ax.axhline(sign * C, color="0.3", ls=":")
ax.set(xlabel="$x$", ylabel=r"$\alpha_i$ (up) and $\alpha_i^*$ (down)")
fig.legend(
    [bars, dots, line], ["bound", "multiplier", r"$\pm C$"], loc="outside upper center", ncols=3
)
plt.show()

# %% [markdown]
# <a id="fig-svr-boxes"></a>**Figure 8.1** The two boxes at the exact solution for $L_5$, with the lower
# side drawn downwards. The multipliers that cvxpy reports (dots) meet the bounds computed from the
# slacks (bars), which are left out where a slack is too small to tell from zero. The standard SVR would
# keep all the multipliers between the dotted lines.

# %% [markdown]
# ### The dependence in cvxpy
#
# We write the boxes as for [Lemma 7.1](svm_dual.ipynb#thm-svm-nonconvex), and first make the slacks
# variables. The standard loss and $L_4$, whose $A$ is diagonal, are the controls that cvxpy must accept.


# %%
def boxes(A, slacks):
    for a, xi in [(alpha, slacks[0]), (alpha_star, slacks[1])]:
        for i in range(n):
            j = np.setdiff1d(np.flatnonzero(A[i]), i)
            yield a[i] <= C * (A[i, i] + A[i, j] @ cp.sqrt(xi[j] / xi[i]))


for name, A in couplings.items():
    accepted = dual(*boxes(A, cp.Variable((2, n), pos=True))).is_dcp()
    verdict = "accepted" if accepted else "rejected"
    check(f"{name} is {verdict}: only a diagonal A passes", accepted, "==", not np.triu(A, 1).any())

# %% [markdown]
# As parameters, the slacks give a QP. Again we supply three guesses, and feed back each answer's own
# slacks. A fourth run supplies those of the package's solution for $L_1$.

# %% tags=["nbval-ignore-output"]
models = {name: CorrelatedSVR(loss=name, **settings).fit(X, t) for name in names}
ones, index = np.ones(n), np.arange(n)
guesses = {
    "equal slacks": [ones, ones],
    "ξ small on the run": [np.where(np.isin(index, run), 0.01, 1), ones],
    "ξ* small at the lone target": [ones, np.where(index == lone, 0.001, 1)],
    "solution": models["coupled"].slack_,
}
guess, answers, values = cp.Parameter((2, n), pos=True), {}, {}
for name in ["standard", "coupled"]:
    qp = dual(*boxes(couplings[name], guess))
    for label, slacks in guesses.items():
        for turn in ["supplied", "fed back"]:
            guess.value = np.add(slacks, 1e-8)
            values[label, name, turn] = qp.solve(cp.CLARABEL, ignore_dpp=True)
            answers[label, name, turn] = beta.value, balance.dual_value
            miss = t - K @ beta.value - balance.dual_value
            slacks = np.maximum(0, [miss - epsilon, -miss - epsilon])


# %% tags=["nbval-ignore-output"]
def change(value, base):  # relative, unless a tube that holds every target makes both 0
    return (value - base) / np.maximum(base, 1e-3)


table = pd.Series(values).unstack([1, 2], sort=False)
moves = abs(change(table["coupled", "fed back"], table["coupled", "supplied"]))
control = change(table["standard"], standard_value)
check("the standard QP ignores the slacks", control, "==", 0, 1e-5)
check("feeding back a solution changes nothing", moves["solution"], "==", 0, 5e-3)
show_table(table)

# %% [markdown]
# <a id="tab-svr-guesses"></a>**Table 8.1** The QP's greatest $D$ under the standard loss and under $L_1$, when its boxes come from
# the slacks that the row names ("supplied"), and then from the slacks of that answer ("fed back").

# %% tags=["remove-cell"]
text_says("the guesses move again when their slacks are fed back", moves.max() > 1e-2)

# %% mystnb={"image": {"alt": "Three panels of one noisy sine curve. The standard fit never changes. That of L1 rises towards the high targets in the second, and dips towards the low one in the third."}} tags=["hide-input"]
Z = np.linspace(-3, 3, 300)[:, None]
curves = {key: rbf_kernel(Z, X, gamma=gamma) @ a + b for key, (a, b) in answers.items()}
fig, axes = plt.subplots(1, 3, figsize=(7.4, 2.5), sharey=True)
for ax, label in zip(axes, guesses, strict=False):
    ax.plot(Z, curves[label, "standard", "supplied"], ":", color="0.3")
    for turn, dashes in [("supplied", "-"), ("fed back", "--")]:
        ax.plot(Z, curves[label, "coupled", turn], dashes, color=COLORS["coupled"])
    ax.plot(X, t, "k.", ms=4)
    ax.set(title=label, xlabel="$x$")
axes[0].set_ylabel("target")
plt.show()

# %% [markdown]
# <a id="fig-svr-parameter"></a>**Figure 8.2** Three guesses give one fit under the standard loss
# (dotted), and three under $L_1$ (solid), which move a little more when their slacks are fed back (dashed).
# A target that is assumed to have less slack than its neighbours gets a high bound, and attracts the fit.

# %% [markdown]
# ## The dual without slacks
#
# Taking the infimum of the two brackets in [(8.2)](#eq-svr-lagrangian), instead of differentiating them,
# removes the slacks.
#
# <blockquote id="thm-svr-copositive">
#
# **Theorem 8.2** (The copositive dual of the SVR)
#
# The Lagrangian dual of [(8.1)](#eq-svr-primal) is to maximise $D(\alpha, \alpha^*)$ over
# $\alpha, \alpha^* \ge 0$ with $\mathbf 1^\top\beta = 0$, such that both
#
# $$
# CA - \operatorname{diag}(\alpha) \quad\text{and}\quad CA - \operatorname{diag}(\alpha^*)
# $$
#
# are copositive.
#
# - For $L_4$ this means $\alpha_i, \alpha_i^* \le C(F\mathbf 1)_i$, and there is no duality gap.
# - For $L_5$ it means that both matrices are positive semidefinite, and there is no gap.
# - For $L_1$ it is the dual of the standard SVR. There is no gap if and only if some solution of the
#   standard SVR has no two samples with $F_{ij} > 0$ outside the tube on the same side.
#
# </blockquote>
#
# **Proof.** Apply [Theorem 7.2](svm_dual.ipynb#thm-svm-copositive) to the $2n$ copies. The matrix
# $C\tilde A - \operatorname{diag}(\tilde\alpha)$ is block diagonal, so its quadratic form is the sum of
# those of its blocks. If both blocks are copositive, so is the whole. If the whole is, setting
# $u^* = 0$ or $u = 0$ shows that each block is. The off-diagonal entries of $\tilde A$ are those of
# $A$ and zeros, so $L_1$ and $L_4$ fall under case 1, and $L_5$ under case 2. ∎
#
# We solve each dual, and compare it with the primal.

# %% tags=["nbval-ignore-output"]
weights, sides = F.sum(axis=1), [alpha, alpha_star]
duals = {
    "standard": standard_value,
    "coupled": standard_value,
    "density": dual(*[a <= C * weights for a in sides]).solve(cp.CLARABEL),
    "smooth": dual(*[C * couplings["smooth"] - cp.diag(a) >> 0 for a in sides]).solve(cp.CLARABEL),
}
gaps = pd.DataFrame({"dual": duals, "primal": {k: models[k].objective_ for k in names}})
gaps["gap (%)"] = gap = -100 * change(gaps["dual"], gaps["primal"])
check("the gap is 0 but for L1, in %", gap.drop("coupled"), "==", 0, 0.1)
outside = models["standard"].slack_ > 0.01
if any(np.triu(F, 1)[np.ix_(side, side)].sum() > 0.1 for side in outside):
    check("coupled errors leave L1 a gap, in %", gap["coupled"], ">", 1e-2)
show_table(gaps, ".2f")

# %% [markdown]
# <a id="tab-svr-gaps"></a>**Table 8.2** The value of each loss's copositive dual, the primal objective that the package's
# `CorrelatedSVR` reaches, and the gap between them as a percentage of the primal.

# %% [markdown]
# Three of the gaps in [Table 8.2](#tab-svr-gaps) vanish, to the solver's accuracy. For $L_1$ the primal value need not be the least,
# so its figure is an upper bound on the true gap.
#
# ## The tube under each loss

# %% mystnb={"image": {"alt": "Four panels with the same noisy sine curve. The standard tube passes below a run of four high targets, and the tubes of L1 and L4 rise towards them. All four ignore a lone low target. In the L5 panel, slack lines also appear at neighbouring samples."}} tags=["hide-input"]
fig, axes = plt.subplots(2, 2, figsize=(7.4, 4.8), sharex=True, sharey=True)
for ax, (name, model) in zip(axes.flat, models.items(), strict=True):
    curve, fitted, color = model.predict(Z), model.predict(X), COLORS[name]
    upper, lower = np.reshape(model.slack_, (2, n))
    ax.fill_between(Z[:, 0], curve - epsilon, curve + epsilon, color=color, alpha=0.25, lw=0)
    ax.plot(Z, curve, color=color)
    ax.plot(Z, models["standard"].predict(Z), ":", color="0.3")
    ax.vlines(X[:, 0], fitted + epsilon, fitted + epsilon + upper, color=color, lw=1.2)
    ax.vlines(X[:, 0], fitted - epsilon - lower, fitted - epsilon, color=color, lw=1.2)
    ax.plot(X, t, "k.", ms=4)
    ax.set(title=LABELS[name], xlabel="$x$", ylabel="target")
    ax.label_outer()
plt.show()

# %% [markdown]
# <a id="fig-svr-tubes"></a>**Figure 8.3** The fit and its tube under each loss. The dotted curve is
# the standard fit, and vertical lines are slacks. Under $L_5$ small slacks also stand at samples that
# are inside the tube, or outside it on the other side.

# %% tags=["remove-cell", "nbval-ignore-output"]
misses = {name: t - model.predict(X) for name, model in models.items()}
run_miss = {name: miss[run].mean() for name, miss in misses.items()}
for name in ["standard", "coupled", "density"]:
    glue(f"svr-run-{name}", run_miss[name], ".2f")
text_says("under L1 the miss on the run falls", run_miss["coupled"] < 0.7 * run_miss["standard"])
text_says("L4 gets the miss down too", run_miss["density"] < 0.7 * run_miss["standard"])
text_says("L1 ignores the lone target", misses["coupled"][lone] < -0.7)
text_says("L5 gives the largest multiplier to the lone target", abs(coef).argmax() == lone)

# %% [markdown]
# The standard fit passes <span title="svr-run-standard">0.93</span> below the run of high targets, on average.
# Under $L_1$ those four errors raise one another's effective weight, and the miss falls to
# <span title="svr-run-coupled">0.32</span>, while the lone target is ignored as before. That is what
# one would hope for from this loss. It is right if the run is signal and wrong if it is a burst of
# noise. (We chose the example to show this. With other settings or another place for the run, the
# effect can vanish.)
#
# Coupling is not the only way to get there. $L_4$ gets the miss down to <span title="svr-run-density">0.28</span>, although on
# evenly spaced inputs it is little more than the standard loss with a larger $C$. $L_5$ instead gives
# the largest multiplier to the lone target ([Figure 8.1](#fig-svr-boxes)).
# [The regression study](regression.ipynb) asks whether any of this helps once $C$ is tuned, and
# [a later chapter](side_info.ipynb) whether it does when $F$ knows which targets share their noise.
#
# ## Notes
#
# [Smola and Schölkopf (2004)](../book/references.bib#smola2004) give a tutorial on the standard SVR and its QP. Statistics
# usually couples regression errors through their covariance, by generalised least squares
# [(Montgomery et al., 2012)](../book/references.bib#montgomery2012). [The next chapter](why.ipynb) compares the two.
#
# ## Exercises
#
# **1. Units.** The targets are converted from metres to millimetres. How must $C$ and $\varepsilon$
# change for the fit to stay the same? Would the answer be the same for the loss $\xi^\top A\xi$?
#
# <details><summary>Solution</summary>
#
# Multiply $t$, $\varepsilon$, $w$, $b$ and the slacks by $s = 1000$, and the constraints still hold. The
# term $\tfrac12\|w\|^2$ grows by $s^2$ and the loss by $s$, so $C$ must be multiplied by $s$ too, as in the
# standard SVR. The ratios $(Au)_i/u_i$ have no units, so the boxes and the multipliers grow by $s$.
# The loss $\xi^\top A\xi$ grows by $s^2$, so there $C$ would stay as it is.
#
# </details>

# %% tags=["hide-cell"]
# A check of exercise 1.
scaled = settings | {"C": 1000 * C, "epsilon": 1000 * epsilon}
millimetres = CorrelatedSVR(loss="smooth", **scaled).fit(X, 1000 * t).predict(X)
check(
    "the solution keeps the fit the same",
    millimetres / 1000,
    "==",
    models["smooth"].predict(X),
    1e-3,
)

# %% [markdown]
# **2. Slack without an error.** Under $L_5$, sample $i$ lies strictly inside the tube. Find its
# slack $\xi_i$ from those of the others.
#
# <details><summary>Solution</summary>
#
# Its constraint is not tight, so $\alpha_i = 0$. If $\xi_i > 0$, the box is an equality and $(Au)_i = 0$. If
# $\xi_i = 0$, then $(Au)_i$ is at least 0 by the theorem and at most 0 by the signs of $A$. Either way
# $(Au)_i = u_i + \sum_{j \ne i}F_{ij}(u_i - u_j) = 0$, so
#
# $$
# u_i = \frac{\sum_{j \ne i}F_{ij}u_j}{1 + \sum_{j \ne i}F_{ij}} .
# $$
#
# It is a weighted average of the neighbours' $u_j$ and of zero. So slack spreads out from each real
# error and fades with distance, as in the last panel of [Figure 8.3](#fig-svr-tubes).
#
# </details>

# %% tags=["hide-cell"]
# A check of exercise 2.
inside = abs(t - exact.predict(X)) < epsilon - 0.01
averages = u @ (F - np.eye(n)) / weights
check("the solution's formula holds", u[:, inside], "==", averages[:, inside], 2e-3)

# %% [markdown]
# **3. The best constant.** Let $\varepsilon = 0$ and $w = 0$, so that only $b$ is fitted. The standard SVR
# then returns a median of the targets. What does $L_4$ return? And show that under $L_1$ some target
# is itself a best $b$.
#
# <details><summary>Solution</summary>
#
# $L_4$ minimises $\sum_i(F\mathbf 1)_i\,|t_i - b|$, so it returns a weighted median, in which samples
# from dense regions count for more. For $L_1$, as $b$ moves between two consecutive targets each slack
# is an affine function of $b$, so the loss is concave there ([Theorem 6.2](losses.ipynb#thm-losses-convexity)) and is
# least at one end. Beyond the extreme targets it only grows. So it is enough to try the $n$ targets.
# Several of them can be local minima, since a new slack starts with an infinite effective weight.
#
# </details>

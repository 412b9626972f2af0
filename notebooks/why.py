# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Why F matters so little
#
# [Portera (2026)](../book/references.bib#portera2026) reports that, overall, coupling the errors leaves generalisation as it was,
# and [our study](results.ipynb) agrees. This chapter gives reasons, which are this book's and concern
# [our six losses](losses.ipynb). The standard loss already aims at the best classifier. In a network, coupling mostly rescales
# the scores. And for squared error, with a suitable kernel, it pays only when the *noise* of different samples is correlated,
# which similar inputs alone do not imply.
#
# As in [Notation](../book/notation.md), $\xi_i$ is the error on sample $i$, $u = \sqrt\xi$, and a loss is $L = u^\top Au$, with
# $A$ built from the similarities $F$. The standard loss is $L_0 = \sum_i \xi_i$.

# %% tags=["hide-input"]
from itertools import combinations, product

import numpy as np
import pandas as pd
from booktools import check, glue, show_table, text_says
from experiments.theory import compute_loss, factor_kernel, make_noisy_moons
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit
from sklearn.metrics.pairwise import rbf_kernel

from corrloss import CorrelatedSVC, CorrelatedSVR, coupling_matrix, similarity_matrix
from corrloss.losses import loss_names
from corrloss.nn import CorrelatedMLPClassifier

NAMES = loss_names()  # "standard", then L1 to L6

# %% [markdown]
# The text describes the settings below. If you change them, every check (✓) should still hold, and a note will say where the
# text no longer applies.

# %% tags=["parameters"]
seed = 0
problems = 40  # random problems with two sites
network_mass = 8  # the neighbour mass of the networks' F
n, C, gamma, svm_mass = 80, 1, 1, 2  # for the SVMs
batches, batch_size, draws = 12, 10, 40  # for the regression
noise, shared = 0.25, 0.5  # its noise's variance, and the part that a batch shares, below 1

# %% [markdown]
# ## No loss has a better target
#
# Remove every limit on the model. Put the samples at a few *sites*, each with both classes and a strict majority, and give each
# site $s$ a free score $f_s$. Two samples at one site have similarity 1. The Bayes classifier of these data follows each site's
# majority. We call a loss *Bayes-consistent* if all its minimisers do so too, for every $F$ and all such data, however few.
#
# <blockquote id="thm-why-consistent">
#
# **Theorem 9.1** (Which losses are Bayes-consistent)
#
# For SVM slacks, which may exceed the hinge, and for the binary cross-entropy (BCE):
#
# | Loss | Consistent? | Does $F$ move the best scores? |
# |---|---|---|
# | $L_0$, $L_4$ | yes | no |
# | $L_1$ | yes | no: they minimise $\sum_i\sqrt{\xi_i}$ |
# | $L_5$ | yes | yes |
# | $L_2$, $L_3$, $L_6$ | no | yes |
#
# </blockquote>
#
# **Proof.** $L_0$ and $L_4$ are sums over the sites, and $L_4$ only multiplies each site's term by a positive number. So
# [Theorem 6.4](losses.ipynb#thm-losses-pointwise), on an isolated site, applies.
#
# *$L_1$.* Let $V_s$ be the sum of the $u_i$ at site $s$, so that $L_1 = \sum_{s,t} F_{st}V_sV_t$. This rises strictly with each
# $V_s \ge 0$, and $f_s$ affects only $V_s$. So $L_1$ is least exactly when every $V_s$ is, that is, when $\sum_i u_i$ is. As
# $V_s^2$ is the loss of an isolated site, the same theorem gives the sign.
#
# *$L_5$.* Let $u_0$ be the root error of a zero score: 1 for the hinge, $\sqrt{\log 2}$ for BCE. Let the $n_s$ values of $u$ at
# site $s$ have mean $\bar u_s$ and variance $v_s$, and put $d_s = 1 + \sum_t F_{st}n_t$. Summing
# [(6.2)](losses.ipynb#eq-losses-laplacian) site by site,
#
# $$
# \begin{aligned}
# L_5 = {}& \sum_s n_s(\bar u_s^2 + d_sv_s) \\
# &+ \sum_{s<t} n_sn_tF_{st}(\bar u_s - \bar u_t)^2 .
# \end{aligned}
# $$
#
# At a minimum, no $\bar u_s$ exceeds $u_0$. Otherwise, give all such sites the score 0 and $u_i = u_0$. That lowers the first
# sum, and capping the means moves no two of them apart.
#
# Now suppose that, at a minimum, site $s$ has a positive majority and $f_s \le 0$. No $u_i$ there is 0, or raising it would lower
# $L_5$. By [(6.4)](losses.ipynb#eq-losses-weight), a sample there has the effective weight $p_i = d_s - W/u_i$, where
# $W = \sum_t F_{st}n_t\bar u_t$ lies strictly between 0 and $d_su_0$. So $p_i$ rises with $u_i$, and at $u_0$ it is some
# $p_0 > 0$. Each positive sample has $u_i \ge u_0$, so $p_i \ge p_0$. Each negative one has $p_i \le p_0$: either $u_i \le u_0$,
# or its slack is above the hinge and $p_i = 0$.
#
# Raise $f_s$ a little, and move every error at the site with it. The positives' errors fall at least as fast as the negatives'
# rise, weigh at least as much, and are more numerous, so $L_5$ falls: a contradiction. A negative majority is symmetric.
#
# *$L_2$, $L_3$ and $L_6$* fail on the two-site examples below. Exercise 1 does the first by hand. The search
# after them shows $F$ moving the scores of $L_5$. ∎


# %% tags=["hide-input"]
def best_scores(loss, error, counts, similarity):
    """The best scores at two sites, given the positive and negative counts of each."""
    group = np.repeat(range(4), counts)
    F = np.where(group[:, None] // 2 == group // 2, 1, similarity)
    members = np.eye(4)[group]
    A = members.T @ coupling_matrix(F, 1 - 2 * (group % 2), loss) @ members

    def scores(angles):
        return np.sin(angles) if error == "hinge" else 5 * angles

    def value(v):  # each site has an angle, and a factor that raises its slacks above the hinge
        margins = scores(v[..., :2]).repeat(2, -1) * [1, -1, 1, -1]
        slacks = (1 - margins) * v[..., 2:].repeat(2, -1)
        return compute_loss(A, slacks if error == "hinge" else np.logaddexp(0, -margins))

    grid = np.array([(*angles, 1, 1) for angles in product(np.linspace(-1.5, 1.5, 31), repeat=2)])
    bounds = 2 * [(-np.pi / 2, np.pi / 2)] + 2 * [(1, None)]
    return scores(minimize(value, grid[value(grid).argmin()], bounds=bounds, tol=1e-12).x[:2])


# %% [markdown]
# The folded function above finds the best scores at two sites, by searching a grid and refining its best point. In each
# example the first site has a positive majority and gets a negative score.

# %% tags=["nbval-ignore-output"]
examples = [
    ("same_class", "hinge", (3, 2, 10, 5), 0.5),
    ("same_class", "BCE", (5, 4, 20, 5), 0.9),
    ("signed", "hinge", (10, 9, 40, 10), 0.99),
    ("signed", "BCE", (10, 9, 5, 40), 0.99),
    ("same_class_smooth", "hinge", (3, 2, 2, 10), 0.5),
    ("same_class_smooth", "BCE", (3, 2, 2, 10), 0.5),
]
table = pd.DataFrame(examples, columns=["loss", "error", "counts", "similarity"])
for column, k in {"score": 1, "score with 20 × the data": 20}.items():
    table[column] = [best_scores(L, e, k * np.array(c), s)[0] for L, e, c, s in examples]
table = table.set_index("loss").rename_axis(None)
larger = table["score with 20 × the data"]
check("each example overrules a majority", table["score"], "<", -0.05)
check("with more data L2 and L6 still do", larger.drop("signed"), "<", 0)
check("but L3 does not", larger["signed"], ">", 0)
show_table(table, ".2f")

# %% [markdown]
# <a id="tab-why-examples"></a>**Table 9.1** The best score at the first of two sites, which should be positive. The counts are the
# positives and negatives at the first site, then at the second, and the similarity is that between the sites.

# %% [markdown]
# With twenty times the data, $L_2$ and $L_6$ still fail. $L_3$ recovers: its term in $F$, a square, then dominates, and vanishes
# when each site's errors cancel, which gives the right signs. Next we search random problems for more failures.

# %% tags=["nbval-ignore-output"]
rng, rows = np.random.default_rng(seed), []
for _ in range(problems):
    counts, similarity = 1 + rng.choice(12, 4, replace=False), rng.random()
    for error, loss in product(["hinge", "BCE"], NAMES):
        f, apart = (best_scores(loss, error, counts, s) for s in [similarity, 0])
        wrong = any(f * (counts[::2] - counts[1::2]) <= 0)
        rows.append((loss, error, wrong, abs(f - apart).max() > 0.01))
found = pd.DataFrame(rows, columns=["loss", "error", "wrong sign", "moved by F"])
found = found.pivot_table(index="loss", columns="error", aggfunc="sum", sort=False)
unmoved = found.loc[["standard", "coupled", "density"]]
check("L0, L1 and L4 are never wrong or moved", unmoved, "==", 0)
check("L5 is never wrong", found.loc["smooth", "wrong sign"], "==", 0)
show_table(found.rename_axis(index=None, columns=[None, None]))

# %% [markdown]
# <a id="tab-why-search"></a>**Table 9.2** In how many of 40 random two-site problems a best score has the wrong sign, and in how
# many one differs by over 0.01 from its value at a similarity of 0.

# %% tags=["remove-cell"]
text_says("the search shows F moving the scores of L5", found.loc["smooth", "moved by F"].all())
text_says("the search misses the failures of L3", not found.loc["signed", "wrong sign"].any())

# %% [markdown]
# The search finds nothing against the theorem, though it misses the rare failures of $L_3$.
#
# Since the standard loss is consistent, the others can at best tie with it. And $L_1$ aims where
# $\sum_i\sqrt{\xi_i}$ does, a loss that discounts large errors and needs no $F$. That makes $\sum_i\sqrt{\xi_i}$ the control for
# any gain by $L_1$.
#
# ## The scale of the scores can be predicted
#
# Real samples rarely share a site, and a smooth model cannot follow their individual labels. It gives neighbours nearly the same
# score, and so minimises something closer to the *expected* loss, whose best score does depend on $F$, through the neighbour
# mass. Write $\eta = P(y = 1 \mid x)$ and $\bar\eta = 1 - \eta$.
#
# <blockquote id="thm-why-temperature">
#
# **Theorem 9.2** (The expected loss of a neighbourhood)
#
# Let $m$ samples share $\eta$ and a score $f$, with independent labels, and let $F$'s off-diagonal row sums average $\mu$. Then
# the expected BCE loss has the form $a_+\xi_+ + a_-\xi_- + 2c\sqrt{\xi_+\xi_-}$ per sample, as in
# [(6.5)](losses.ipynb#eq-losses-site), where $\xi_\pm$ are the two classes' errors. Swapping $\eta$ and $\bar\eta$ turns $a_+$
# into $a_-$. As $\eta \to \frac12$, the best score over the true log-odds tends to $T$. Here $\kappa = 1/(2\log 2)$.
#
# | Loss | $a_+$ | $c$ | $T$ |
# |---|---|---|---|
# | $L_0$, $L_6$ | $\eta$ | $0$ | $1$ |
# | $L_1$ | $\eta + \mu\eta^2$ | $\mu\eta\bar\eta$ | $\frac{1 + \mu}{1 + (1 - \kappa)\mu}$ |
# | $L_2$ | $\eta + \mu\eta^2$ | $0$ | $\frac{2 + 2\mu}{2 + \mu}$ |
# | $L_3$ | $\eta + \mu\eta^2/2$ | $-\mu\eta\bar\eta/2$ | $\frac{2 + \mu}{2 + \kappa\mu}$ |
# | $L_4$ | $\eta + \mu\eta$ | $0$ | $1$ |
# | $L_5$ | $\eta + \mu\eta\bar\eta$ | $-\mu\eta\bar\eta$ | $\frac{1}{1 + \kappa\mu}$ |
#
# </blockquote>
#
# **Proof.** By [(6.3)](losses.ipynb#eq-losses-pairs), $\mathbb E L/m = \eta\xi_+ + \bar\eta\xi_- + \frac\mu2\mathbb E h_{ij}$. A
# pair is positive, mixed or negative with probabilities $\eta^2$, $2\eta\bar\eta$ and $\bar\eta^2$, and averaging $h_{ij}$ over
# these cases gives $a_+$ and $c$.
#
# At $\eta = \frac12$ we have $a_+ = a_- = a$, and the loss is a positive combination of $(\sqrt{\xi_+} \pm \sqrt{\xi_-})^2$, both
# least only at $f = 0$ (the sum because $\log(1 + x)/x$ falls as $x$ grows). As the loss is at least $L_0/2$, the best score
# stays bounded, and so tends to 0. Put $e^f \approx 1 + f$ and $\rho = \sqrt{\xi_-/\xi_+} \approx 1 + \kappa f$ in the equation of
# [Theorem 6.4](losses.ipynb#thm-losses-pointwise). To first order, $(a + c - 2\kappa c)f = a_+ - a_-$. Dividing $f$ by the
# log-odds, which are about $4\eta - 2$, gives $T$. ∎
#
# The cell checks the coefficients against all 16 labellings of four samples, and $T$ against a numerical minimum.


# %%
def expected_form(loss, eta, mu):
    """The matrix [[a₊, c], [c, a₋]] of the table."""
    p = np.array([eta, 1 - eta])
    pairs, signs = np.outer(p, p), np.array([[1, -1], [-1, 1]])
    extra = [0, pairs, np.diag(p**2), signs * pairs / 2, np.diag(p), signs * p.prod(), 0]
    return np.diag(p) + mu * extra[NAMES.index(loss)]


def best_logit(loss, eta):
    form = expected_form(loss, eta, network_mass)
    return minimize_scalar(lambda f: compute_loss(form, np.logaddexp(0, [-f, f]))).x


F, eta, f = similarity_matrix(rng.normal(size=(4, 2))), 0.7, 1
labellings = np.array(list(product([1, -1], repeat=4)))
chances = np.where(labellings > 0, eta, 1 - eta).prod(axis=1)
means, forms = [], []
for loss in NAMES:
    values = [
        compute_loss(coupling_matrix(F, y, loss), np.logaddexp(0, -y * f)) for y in labellings
    ]
    means.append(chances @ values / 4)
    forms.append(compute_loss(expected_form(loss, eta, F.sum() / 4 - 1), np.logaddexp(0, [-f, f])))
check("the coefficients give the expected loss", forms, "==", means, 1e-10)

mu, kappa = network_mass, 1 / (2 * np.log(2))
slopes = dict.fromkeys(NAMES, 1) | {
    "coupled": (1 + mu) / (1 + (1 - kappa) * mu),
    "same_class": (2 + 2 * mu) / (2 + mu),
    "signed": (2 + mu) / (2 + kappa * mu),
    "smooth": 1 / (1 + kappa * mu),
}
for loss, T in slopes.items():
    check(f"{loss} has its T", best_logit(loss, expit(0.01)) / 0.01, "==", T, 1e-3 * T)

# %% [markdown]
# $T$ is a *temperature*: the factor by which the logits must be divided to be calibrated. We train networks at a mass of 8,
# without recalibration, on five draws of one problem, and fit one temperature over all $\eta$. To predict it, we fit one
# likewise to the theorem's best scores, with nothing tuned.


# %% tags=["hide-input", "nbval-ignore-output"]
def true_eta(X):
    return expit(2 * X[:, 1] - 2 * np.sin(2 * X[:, 0]))


def temperature(f, eta):  # the expected BCE of s·f is convex in s = 1/T
    return 1 / minimize_scalar(lambda s: np.mean(np.logaddexp(0, s * f) - eta * s * f)).x


X_new, losses, runs = rng.normal(size=(10_000, 2)), [{"loss": loss} for loss in NAMES], []
network = CorrelatedMLPClassifier(
    neighbor_mass=network_mass, epochs=40, calibrate=False, random_state=seed
)
for X in rng.normal(size=(5, 1000, 2)):
    outputs = network.grid_outputs(X, rng.random(1000) < true_eta(X), X_new, losses)
    runs.append([temperature(f, true_eta(X_new)) for f in outputs])
eta = np.quantile(true_eta(X_new), (np.arange(200) + 0.5) / 200)
predicted = [temperature(np.array([best_logit(loss, p) for p in eta]), eta) for loss in NAMES]
table = pd.DataFrame({"predicted": predicted, "measured": np.mean(runs, axis=0)}, NAMES)
show_table(table, ".2f")

# %% [markdown]
# <a id="tab-why-temperature"></a>**Table 9.3** Each loss's temperature, as predicted from [Theorem 9.2](#thm-why-temperature) and as measured
# on networks (the mean of five). At 1 the logits are calibrated, and above 1 they are overconfident.

# %% tags=["remove-cell"]
near = abs(table["measured"] / table["predicted"] - 1) <= 0.25
text_says("only L6 is far off", list(near.index[~near]) == ["same_class_smooth"])

# %% [markdown]
# In [Table 9.3](#tab-why-temperature) only $L_6$ is far off, since it acts only on differences between neighbours' scores, which we assumed away. For the others, the
# mass accounts for most of a change of scale, which accuracy does not see. (On other draws, [the PyTorch chapter](pytorch.ipynb)
# measures <span title="pytorch-temperature-coupled">2.32</span> for $L_1$ and
# <span title="pytorch-temperature-same_class">1.92</span> for $L_2$.)
#
# ## A small mass cannot move the SVM far
#
# The SVM minimises $P = \frac12\|w\|^2 + CL(\xi)$ over the weights $w$, the intercept $b$ and the slacks, as in
# [(7.1)](svm_dual.ipynb#eq-svm-primal). Let $\mu$ now be the largest off-diagonal row sum of $F$.
#
# <blockquote id="thm-why-stability">
#
# **Theorem 9.3** (Stability)
#
# Let $(w_0, b_0, \xi_0)$ solve the standard SVM. Under any loss but $L_3$, every feasible point with $P \le P(w_0, \xi_0)$ has
#
# $$
# \begin{aligned}
# \tfrac12\|w - w_0\|^2 &\le C\bigl(L(\xi_0) - L_0(\xi_0)\bigr) \\
# &\le C\mu L_0(\xi_0).
# \end{aligned}
# $$
#
# Under $L_3$, add $2\mu P(w_0, \xi_0)$ to both bounds.
#
# </blockquote>
#
# **Proof.** Let $P_0$ be the standard objective, and $P_0^*$ its minimum. Step a fraction $\tau$ of the way from the standard
# solution to our point. The step stays feasible, and expanding the square shows that $P_0$ changes by
#
# $$
# \tau(P_0 - P_0^*) - \tfrac12\tau(1 - \tau)\|w - w_0\|^2 ,
# $$
#
# with $P_0$ taken at our point. This cannot be negative, so $\tau \to 0$ gives $\frac12\|w - w_0\|^2 \le P_0 - P_0^*$. By
# [Theorem 6.1](losses.ipynb#thm-losses-reduction), $P_0 \le P$, and by assumption $P \le P_0^* + C(L(\xi_0) - L_0(\xi_0))$. The
# same theorem gives the second inequality, and for $L_3$ it gives $L_0 \le L + \mu L_0 \le (1 + 2\mu)L$, so $P_0 \le P + 2\mu P$. ∎
#
# The package's solvers never end above the standard solution, so this covers their results even when $L$ is not convex.

# %% tags=["nbval-ignore-output"]
X, y = make_noisy_moons(n, seed)
Phi = factor_kernel(rbf_kernel(X, gamma=gamma))


def fit(loss, **settings):
    model = CorrelatedSVC(loss=loss, C=C, gamma=gamma, tol=1e-7, **settings).fit(X, y)
    return model, model.dual_coef_[0] @ Phi[model.support_]


standard, w0 = fit("standard")
moved, allowed = {}, {}  # ‖w − w₀‖² and its bound
for mass, loss in product([0.001, 0.1, svm_mass], NAMES[1:]):
    settings = {"similarity": "inverse_quadratic", "neighbor_mass": mass}
    F = similarity_matrix(X, **settings)
    at_start = C * compute_loss(coupling_matrix(F, y, loss), standard.slack_)
    extra = (loss == "signed") * 2 * (F.sum(axis=1).max() - 1) * (w0 @ w0 / 2 + at_start)
    moved[loss, f"mass {mass}"] = np.sum((fit(loss, **settings)[1] - w0) ** 2)
    allowed[loss, f"mass {mass}"] = 2 * (at_start - C * standard.slack_.sum() + extra)
moved, allowed = pd.Series(moved), pd.Series(allowed)
check("‖w − w₀‖² is within its bound", moved, "<=", allowed, 1e-6 * standard.objective_)

# %% tags=["hide-input", "nbval-ignore-output"]
moved, allowed = (np.sqrt(squares.clip(0) / (w0 @ w0)) for squares in [moved, allowed])
show_table(moved.combine(allowed, "{:.2f} ≤ {:.2f}".format).unstack(sort=False))

# %% [markdown]
# <a id="tab-why-stability"></a>**Table 9.4** How far each loss moves the SVM's weights, $\|w - w_0\|$, and how far the first bound
# of [Theorem 9.3](#thm-why-stability) allows, both divided by $\|w_0\|$. The data are 80 points on two noisy half-moons.

# %% tags=["remove-cell"]
loosest = allowed.xs(f"mass {svm_mass}", level=1)
text_says("at the study's mass the bound allows almost anything", loosest.min() > 1)

# %% [markdown]
# So [an $F$ near the identity](similarity.ipynb) must return nearly the standard weights. At a mass of 2, which the study uses,
# the bound allows almost anything ([Table 9.4](#tab-why-stability)), and explains nothing.
#
# ## The risk bound does not improve
#
# <blockquote id="cor-why-bound">
#
# **Corollary 9.1** (A bound for the coupled SVMs)
#
# [Theorem 4.5](generalisation.ipynb#thm-generalisation-rademacher) still holds if its sum of hinges is replaced by $L(\xi)$, or
# by $2L(\xi)$ for $L_3$, for any feasible slacks and any $F$, even one made from the sample. The replacement never lowers the
# bound.
#
# </blockquote>
#
# **Proof.** That theorem holds for all models at once, however they were chosen. Each slack is at least its hinge, and
# [Theorem 6.1](losses.ipynb#thm-losses-reduction) gives $L \ge L_0$, or $2L_3 \ge L_0$, for every $F$. ∎

# %% tags=["nbval-ignore-output"]
F, rows = similarity_matrix(X, neighbor_mass=svm_mass), {}
for loss in NAMES:
    model, w = fit(loss, neighbor_mass=svm_mass)
    hinge = np.maximum(0, 1 - y * model.decision_function(X)).mean()
    coupled = compute_loss(coupling_matrix(F, y, loss), model.slack_) * (1 + (loss == "signed"))
    rows[loss] = {"mean hinge": hinge, "its replacement": coupled / n, "‖w‖": (w @ w) ** 0.5}
table = pd.DataFrame(rows).T
check("no replacement is lower", table["its replacement"], ">=", table["mean hinge"], 1e-6)
show_table(table, ".2f")

# %% [markdown]
# <a id="tab-why-bound"></a>**Table 9.5** What enters the risk bound of an SVM trained with each loss, on the same half-moons: its
# mean hinge, the replacement $L(\xi)/n$ (doubled for $L_3$), and the norm of its weights.

# %% [markdown]
# So a coupled SVM has the usual guarantee, but the guarantee rewards only a small mean hinge and a small $\|w\|$. The standard
# SVM already has the least mean hinge for its norm. This does not exclude a sharper bound, under assumptions on the noise.
#
# ## Coupling is a change of kernel
#
# For squared error we can say exactly which noise makes coupling useful. Take regression targets $t$, a kernel matrix
# $K = \Phi\Phi^\top$ with the feature vectors in the rows of $\Phi$, no intercept, and the signed residuals $z = t - \Phi w$.
# Minimising $\frac12\|w\|^2 + Cz^\top Az$ is penalised *generalised least squares*.
#
# <blockquote id="thm-why-gls">
#
# **Theorem 9.4** (The best coupling is the noise's inverse covariance)
#
# For a positive definite $A$, the minimiser predicts $f(x) = k^\top\beta$, where $k_i = K(x_i, x)$ and
#
# $$
# \beta = \bigl(K + A^{-1}/(2C)\bigr)^{-1}t .
# $$
#
# Let $t_i = g(x_i) + \zeta_i$, where the function $g$ and the noise $\zeta$ are random and uncorrelated, with zero means and
# covariances $K$ and $\Sigma \succ 0$. Then, at every $x$, the choice $2CA = \Sigma^{-1}$ minimises $\mathbb E(f(x) - g(x))^2$.
#
# </blockquote>
#
# **Proof.** The objective is convex, and its gradient vanishes when $w = \Phi^\top\beta$ with $\beta = 2CAz = 2CA(t - K\beta)$.
# Solving for $\beta$ gives the formula. So $f(x) = v^\top t$, with $v = (K + A^{-1}/(2C))^{-1}k$. For any $v$, the mean squared
# error is
#
# $$
# K(x, x) - 2v^\top k + v^\top(K + \Sigma)v ,
# $$
#
# which is least at $v = (K + \Sigma)^{-1}k$. ∎
#
# Thus $A$ enters only as a term added to the training kernel. If $A$ and $K$ share their eigenvectors, it merely changes how much
# each is shrunk, as another kernel would. Two predictions follow, provided that $K$ suits the signal.
#
# - **Independent noise, of equal variance: no gain.** The best $A$ is a multiple of $I$. Similar inputs have similar *targets*,
#   but $K$ has already used that.
# - **Correlated noise: a gain, if $F$ knows the correlation.** Suppose that the $m$ rows of a batch share a random offset, so
#   that their $\Sigma$ is proportional to $I + \lambda\mathbf{11}^\top$. Its inverse is proportional to
#   $(1 + m\lambda)I - \lambda\mathbf{11}^\top$, as multiplying out shows. That is the matrix of $L_5$, with a similarity of
#   $\lambda \le 1$ within a batch.
#
# We draw $g$ from a Gaussian process, and 12 batches of 10 rows, assigned without regard to $x$. The noise is independent, or
# half of its variance is shared within a batch. $A$ is the matrix of $L_5$, with $F$ from $x$ or from the batches.

# %%
rng, n_train = np.random.default_rng(seed + 1), batches * batch_size
points = rng.uniform(-2, 2, (n_train + 200, 2))
train, test = slice(n_train), slice(n_train, None)
K = rbf_kernel(points, gamma=0.5)
Phi, K_train, K_test = factor_kernel(K), K[train, train], K[test, train]
batch = np.arange(n_train) // batch_size
B, eye = 1.0 * (batch[:, None] == batch), np.eye(n_train)
covariances = {"independent": noise * eye, "shared": noise * ((1 - shared) * eye + shared * B)}
similarities = {
    "standard": eye,
    "F from x": similarity_matrix(points[train], neighbor_mass=batch_size - 1),
    "F from batch": B,
}

# %% [markdown]
# For squared error the theorem gives the expected error exactly. We check both of its parts, over a grid of $C$.


# %%
def predictor(M):  # M stands for 2CA, and each row is one test point's v
    return np.linalg.solve(K_train + np.linalg.inv(M), K_test.T).T


def mean_square(M, Sigma):
    V = predictor(M)
    return np.mean(1 + (V * (V @ (K_train + Sigma) - 2 * K_test)).sum(axis=1))


def least_squares(M):  # the same predictor, from the normal equations in w
    weighted = Phi[train].T @ M
    return Phi[test] @ np.linalg.solve(np.eye(len(weighted)) + weighted @ Phi[train], weighted)


Cs = 2.0 ** np.arange(-4, 1.1, 0.5) / noise
grids = {
    name: [2 * C * coupling_matrix(F, None, "smooth") for C in Cs]
    for name, F in similarities.items()
}
misses = [abs(predictor(M) - least_squares(M)).max() for Ms in grids.values() for M in Ms]
check("the formula gives the minimiser", misses, "==", 0, 1e-6)

exact = {}
for kind, Sigma in covariances.items():
    least = {name: min(mean_square(M, Sigma) for M in Ms) for name, Ms in grids.items()}
    ideal = mean_square(np.linalg.inv(Sigma), Sigma)
    check(f"{kind} noise: no A beats the inverse of Σ", min(least.values()), ">=", ideal, 1e-9)
    exact[kind] = {("squared error", name): value**0.5 for name, value in least.items()}

# %% [markdown]
# The support vector regressor (SVR) with $L_5$ couples roots of slacks, not signed residuals, so for it the theorem is only an
# analogy. We try it on 40 draws.
#
# We also try a more direct model. Give each batch its own offset $o$, added to $f$ inside the error, and penalise it by
# $o^2/(2\lambda)$. Minimising over the offsets leaves a loss that is convex and coupled, is not of the form $u^\top Au$, and
# tends to the standard loss as $\lambda \to 0$. An offset is just one more feature, so this is the standard SVR or SVM with the
# training kernel $K + \lambda F$, where $F$ is 1 within a batch. Its dual is the usual one, free of $\xi$.

# %% tags=["hide-input", "nbval-ignore-output"]
for kind, Sigma in covariances.items():
    g = rng.normal(size=(draws, len(K))) @ np.linalg.cholesky(K + 1e-9 * np.eye(len(K))).T
    targets = g[:, train] + rng.normal(size=(draws, n_train)) @ np.linalg.cholesky(Sigma).T
    grid, inputs = [{"C": C} for C in Cs], (points[train], points[test])
    fits = {
        name: (CorrelatedSVR(loss="smooth", gamma=0.5, similarity=lambda _, F=F: F), *inputs)
        for name, F in similarities.items()
    }
    offsets = CorrelatedSVR(loss="standard", kernel="precomputed")
    fits["offsets"] = offsets, K_train + noise * shared * B, K_test
    for name, (model, seen, unseen) in fits.items():
        outputs = np.array([model.grid_outputs(seen, t, unseen, grid) for t in targets])
        squares = ((outputs - g[:, None, test]) ** 2).mean(axis=(0, 2))
        exact[kind]["SVR", name] = squares.min() ** 0.5
rmse = pd.DataFrame(exact)
show_table(rmse.add_suffix(" noise"))

# %% [markdown]
# <a id="tab-why-noise"></a>**Table 9.6** The root mean squared distance from $g$ on 200 test rows, each method at its best $C$. For
# squared error it is an exact expectation, and for the SVR a mean over the draws. The rows with an $F$ use the matrix of $L_5$,
# and "offsets" has the kernel $K + \lambda F$.

# %% tags=["remove-cell", "nbval-ignore-output"]
gain = 1 - rmse / rmse.xs("standard", level=1).reindex(rmse.index, level=0)
glue("why-gain-squared", gain.loc[("squared error", "F from batch"), "shared"], ".0%")
glue("why-gain-svr", gain.loc[("SVR", "F from batch"), "shared"], ".0%")
glue("why-gain-offsets", gain.loc[("SVR", "offsets"), "shared"], ".0%")
glue("why-gain-independent", gain.loc[("SVR", "F from x"), "independent"], ".0%")
squared, svr = gain.loc["squared error"], gain.loc["SVR"]
text_says("coupling hurts under independent noise", (squared["independent"].iloc[1:] < 0).all())
text_says(
    "under shared noise both models gain if F comes from the batches",
    (gain.xs("F from batch", level=1)["shared"] > 0.05).all(),
)
text_says("the offsets gain more than that F", svr["shared"].idxmax() == "offsets")
text_says("the SVR gains under independent noise with F from x", svr["independent"]["F from x"] > 0)
text_says(
    "the SVR still trails plain squared error",
    rmse["independent"]["SVR", "F from x"] > rmse["independent"]["squared error", "standard"],
)

# %% [markdown]
# For squared error, both predictions hold in [Table 9.6](#tab-why-noise): coupling hurts under independent noise, and under shared noise it gains
# <span title="why-gain-squared">15%</span>, provided that $F$ comes from the batches.
#
# Under shared noise the SVR gains <span title="why-gain-svr">10%</span> from that $F$, and
# <span title="why-gain-offsets">14%</span> from the offsets. Against the analogy, it also gains
# <span title="why-gain-independent">3%</span> under independent noise with $F$ from $x$. The SVR's error is not the best one for
# Gaussian noise, which leaves room to gain, and it still trails plain squared error.
#
# The study's $F$ comes from $x$ alone, so this argument predicts no gain unless similar rows share their noise.
# And it concerns regression: with [clustered label noise](controlled.ipynb), no coupled SVM classifier was shown
# to gain. Two later chapters test the predictions more widely: one takes $F$ from $x$ on
# [thirty-one more data sets](wide.ipynb), and the other takes [$F$ from side information](side_info.ipynb), such as the batch.
#
# ## Could a better solver do more?
#
# For $L_1$, $L_2$ and $L_3$ our solvers can miss the global minimum. For $L_2$, so must any fast solver, unless P = NP.
#
# <blockquote id="thm-why-hard">
#
# **Theorem 9.5** (Training with $L_2$ is NP-hard)
#
# Given samples, their Gaussian $F$ and $C$, all as exact fractions, it is NP-hard to decide whether the minimum of $P$, under
# $L_2$ with the linear kernel, is below a given number.
#
# </blockquote>
#
# **Proof.** We reduce from MAX-CUT, which is NP-hard [(Garey et al., 1974)](../book/references.bib#garey1974): split a graph's
# $N \ge 2$ vertices in two, leaving the fewest edges uncut, $k$ say. Let $D$ be the largest degree.
#
# *The data.* Give each edge a binary feature that is 1 at its two ends. Give each vertex private features until it has $D + 1$
# ones. Put one sample of each class at every vertex. The squared distance between vertices is $2D$ along an edge and $2D + 2$
# otherwise. With $\gamma_F = \log N$, their similarity is $\epsilon = N^{-2D}$ or $\epsilon/N^2$. Take $C = N/\epsilon$. All
# these numbers, $\gamma_F$ aside, are fractions with $O(N\log N)$ digits.
#
# *Scores of ±1.* Each vertex then has one slack of 2, on the sample whose class it does not predict. Two such slacks are coupled
# exactly when their vertices have the same score, so
#
# $$
# L_2 = 2N + 4\epsilon\,(\text{uncut edges} + \theta),
# $$
#
# where $0 \le \theta < \frac12$ comes from the fewer than $N^2/2$ pairs that are not edges.
#
# *No model does better.* $L_2$ is non-decreasing, so it does not rise if we lower the slacks to the hinge and clip the scores to
# $[-1, 1]$. On that cube the slacks are affine in the scores, so $L_2$ is concave, by
# [Theorem 6.2](losses.ipynb#thm-losses-convexity), and least at a corner. Hence $P/C \ge 2N + 4\epsilon k$.
#
# *The best cut is cheap to fit.* Give the weight $\pm 1$ to one private feature of each vertex, and 0 to the rest and to $b$.
# This produces any scores $\pm 1$, with $\frac12\|w\|^2 = N/2 = C\epsilon/2$. So the least $P/C$ is below
# $2N + 4\epsilon(k + \frac58)$. For an integer $j$, it is thus below $2N + 4\epsilon j$ exactly when $k < j$. ∎
#
# For four random graphs, the cell reads $k$ from the least objective over all cuts and many other models, as
# $(P/C - 2N)/(4\epsilon)$, and checks it by counting.

# %%
rng, N, cuts = np.random.default_rng(seed + 2), 6, np.array(list(product([-1, 1], repeat=6)))
found, k = [], []
for size in [5, 7, 9, 11]:
    edges = rng.permutation(list(combinations(range(N), 2)))[:size]
    ends = np.eye(N)[edges].sum(axis=1).T  # vertices × edges
    D = int(ends.sum(axis=1).max())
    padding = np.eye(N).repeat(D - ends.sum(axis=1).astype(int), axis=1)
    X, y = np.tile(np.hstack([np.eye(N), ends, padding]), (2, 1)), np.repeat([1, -1], N)
    A = coupling_matrix(rbf_kernel(X, gamma=np.log(N)), y, "same_class")
    w = np.pad(cuts, [(0, 0), (0, X.shape[1] - N)])
    w = np.vstack([w, *(w + 10.0**-e * rng.normal(size=w.shape) for e in range(12))])
    eps = float(N) ** (-2 * D)
    P_over_C = (w**2).sum(axis=1) * eps / (2 * N) + compute_loss(
        A, np.maximum(0, 1 - y * (w @ X.T))
    )
    found.append((P_over_C.min() - 2 * N) / (4 * eps))
    k.append((cuts[:, edges].prod(axis=-1) > 0).sum(axis=-1).min())
check("the objective gives at least k", found, ">=", k)
check("and less than k + 5/8", found, "<", np.add(k, 5 / 8))

# %% [markdown]
# The proof rests on a huge $C$ and on tiny relative differences in $P$. It leaves open how hard a good approximation is, and
# whether $L_1$ and $L_3$ are hard. A perfect solver would not escape the theorems above.
#
# ## Notes
#
# For ordinary losses, pointwise consistency is *classification calibration*, which
# [Bartlett et al. (2006)](../book/references.bib#bartlett2006) turn into a bound on the excess risk.
# [Guo et al. (2017)](../book/references.bib#guo2017) calibrate networks by a temperature. Our stability is to a change of loss,
# where that of [Bousquet and Elisseeff (2002)](../book/references.bib#bousquet2002) is to a change of sample.
#
# Generalised least squares is textbook material [(Montgomery et al., 2012)](../book/references.bib#montgomery2012).
# [Sigrist (2022)](../book/references.bib#sigrist2022) models errors that are correlated by group or place in boosting, and
# [Simchoni and Rosset (2023)](../book/references.bib#simchoni2023) do so in networks. SVM+ is another way to use information that
# exists only in training [(Lapin et al., 2013)](../book/references.bib#lapin2013).
#
# ## Exercises
#
# **1. Two sites.** One site holds 3 positive and 2 negative samples, another 10 and 5, and their similarity is $s$. For which $s$
# does $L_2$ on the hinge overrule a majority?
#
# <details><summary>Solution</summary>
#
# As in the last proof, the best scores are $\pm 1$, and each wrong sample has a slack of 2. Saying $+1$ at both sites gives
# $L_2/2 = 2^2 + 5^2 + 2s \cdot 2 \cdot 5 = 29 + 20s$. Saying $-1$ at the first gives $3^2 + 5^2 = 34$, since the two groups of
# errors are now of different classes. Saying $-1$ at the second costs over 100. So the first majority is overruled when
# $s > \frac14$.
#
# </details>
#
# **2. Unequal noise.** The noise is independent, with variances $\sigma_i^2$. What is the best $A$ for squared error, and which
# of the six losses has that shape?
#
# <details><summary>Solution</summary>
#
# By [Theorem 9.4](#thm-why-gls) it is diagonal, with entries proportional to $1/\sigma_i^2$: weighted least squares. $L_4$ is
# diagonal, and has the right weights if the noise's variance is inversely proportional to the density.
#
# </details>

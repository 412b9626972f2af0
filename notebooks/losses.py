# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Six losses
#
# [The similarity matrix](similarity.ipynb) $F$ says which samples are alike. To use it, a loss must look at *pairs* of errors.
# This chapter builds six such losses from one formula, and asks three questions of each. Does it contain the standard loss? Is it
# convex? And which score does it prefer? The symbols are collected in [Notation](../book/notation.md).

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
    make_noisy_moons,
)
from matplotlib.colors import SymLogNorm
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, logit
from sklearn.metrics.pairwise import rbf_kernel

from corrloss import CorrelatedSVC, CustomLoss, coupling_matrix, similarity_matrix

NAMES = list(LABELS)  # "standard", then L1 to L6

# %% [markdown]
# We check each theorem on a small problem, two noisy half-moons. You can change its settings, and the checks must still hold.

# %% tags=["parameters"]
n = 24  # samples
seed = 0
mass = 2.0  # a typical sample's total similarity to the others
C = 1.0  # this and the kernel's gamma are for the SVMs
gamma = 1.0

# %% [markdown]
# ## One form
#
# Let $\xi_i \ge 0$ be the error on sample $i$: the slack of an SVM, or the binary cross-entropy (BCE) of a network. With
# $u_i = \sqrt{\xi_i}$, the standard loss $\sum_i \xi_i$ is a squared length, $u^\top u$. To bring in pairs, measure that length
# with a matrix other than the identity.
#
# <blockquote id="def-losses-form">
#
# **Definition 6.1** (Correlated loss)
#
# For a symmetric *coupling matrix* $A$ and $u = \sqrt\xi$,
#
# <a id="eq-losses-form"></a>
#
# $$
# \begin{aligned}
# &L(\xi) = u^\top A u \\
# &\;= \sum_i A_{ii}\,\xi_i + 2\sum_{i<j} A_{ij}\sqrt{\xi_i \xi_j}.
# \end{aligned}
# \tag{6.1}
# $$
#
# </blockquote>
#
# The square root makes the loss *homogeneous*, like the sum: $L(t\xi) = tL(\xi)$ for $t \ge 0$. (The form $\xi^\top A\xi$ would
# generalise the *squared* hinge.) A positive $A_{ij}$ raises the loss when both $i$ and $j$ have errors, and a negative one
# lowers it.
#
# We build $A$ from the labels $y_i = \pm 1$ and from $F$, which is symmetric, with a unit diagonal and entries in $[0, 1]$. We
# assume throughout that it is positive semidefinite, as our five similarities are
# ([Theorem 5.1](similarity.ipynb#thm-similarity-psd)). Let $G$ be $F$ with the pairs of opposite classes set to zero, and $\circ$
# the entrywise product. The graph Laplacian $\operatorname{Lap}(F) = \operatorname{diag}(F\mathbf 1) - F$ measures how much
# neighbours disagree:
#
# <a id="eq-losses-laplacian"></a>
#
# $$
# u^\top \operatorname{Lap}(F)\, u = \sum_{i<j} F_{ij}\,(u_i - u_j)^2 .
# \tag{6.2}
# $$
#
# | | `loss=` | $A$ | In $\xi$ |
# |---|---|---|---|
# | | `"standard"` | $I$ | linear |
# | $L_1$ | `"coupled"` | $F$ | concave |
# | $L_2$ | `"same_class"` | $G$ | concave |
# | $L_3$ | `"signed"` | $\tfrac12(I + F \circ yy^\top)$ | neither |
# | $L_4$ | `"density"` | $\operatorname{diag}(F\mathbf 1)$ | linear |
# | $L_5$ | `"smooth"` | $I + \operatorname{Lap}(F)$ | convex |
# | $L_6$ | `"same_class_smooth"` | $I + \operatorname{Lap}(G)$ | convex |
#
# <blockquote class="important">
#
# **These six losses are this book's reconstruction.** [Portera (2026)](../book/references.bib#portera2026) proposes six losses,
# calls them convex, and builds them from $\sqrt\xi$ and a matrix $F$. We had that paper's abstract and a summary, but none of its
# formulas, so ours may differ in form and in numbering. Every theorem here is this book's, and is about the losses in this table.
# The notes at the end credit the author's earlier work.
#
# </blockquote>
#
# - **$L_1$ and $L_2$ penalise errors that cluster**: any errors for $L_1$, and errors within a class for $L_2$.
# - **$L_3$ lets opposite errors cancel.** Errors on neighbours of one class add up. Where the classes overlap no classifier can
#   satisfy both, so those pairs lower the loss. The first exercise shows why it needs the $I$.
# - **$L_4$ weighs each error by the density around it**, and has no pairs.
# - **$L_5$ and $L_6$ ask neighbours to have similar errors.** We added them because only couplings of this sign are convex in
#   $\xi$.

# %%
X, y = make_noisy_moons(n, seed)
F = similarity_matrix(X, neighbor_mass=mass)
G, eye = F * (y[:, None] == y), np.eye(n)
table = {
    "standard": eye,
    "coupled": F,
    "same_class": G,
    "signed": (eye + F * np.outer(y, y)) / 2,
    "density": np.diag(F.sum(axis=1)),
    "smooth": eye + np.diag(F.sum(axis=1)) - F,
    "same_class_smooth": eye + np.diag(G.sum(axis=1)) - G,
}
packaged = [coupling_matrix(F, y, name) for name in table]
check("the package builds these matrices", packaged, "==", [*table.values()], 1e-10)

# %% mystnb={"image": {"alt": "Six heat maps. L1 and L2 have red entries off the diagonal, L5 and L6 blue ones, L3 both, and L4 none."}} tags=["hide-input"]
order = np.lexsort((X[:, 0], y))
top = max(A.max() for A in table.values())
colour_scale = SymLogNorm(0.5, vmin=-top, vmax=top)
edge = (y < 0).sum() - 0.5  # between the classes
middles = [edge / 2, (edge + n) / 2]
fig, axes = plt.subplots(2, 3, figsize=(7, 4.3), sharex=True, sharey=True)
for ax, name in zip(axes.flat, NAMES[1:], strict=True):
    image = ax.imshow(table[name][np.ix_(order, order)], cmap="RdBu_r", norm=colour_scale)
    ax.axhline(edge, color="0.5", lw=0.6)
    ax.axvline(edge, color="0.5", lw=0.6)
    ax.set_xticks(middles, ["$y_j=-1$", "$y_j=+1$"])
    ax.set_yticks(middles, ["$y_i=-1$", "$y_i=+1$"])
    ax.set_title(LABELS[name])
fig.colorbar(image, ax=axes, label="$A_{ij}$", shrink=0.7, ticks=[-3, -1, 0, 1, 3], format="%g")
plt.show()

# %% [markdown]
# <a id="fig-losses-matrices"></a>**Figure 6.1** The six coupling matrices, with the samples sorted by class and then from left to
# right. Red entries are positive and blue ones negative. The colour scale is logarithmic beyond $\pm\tfrac12$.

# %% [markdown]
# ## They contain the standard loss
#
# The paper says that its losses generalise the standard one. Ours do, and the fewer neighbours the samples have, the nearer to it
# they stay.
#
# <blockquote id="thm-losses-reduction">
#
# **Theorem 6.1** (Reduction to the standard loss)
#
# Write $L_0(\xi) = \sum_i \xi_i$. Let $\mu_i = \sum_{j \ne i} F_{ij}$, which for distinct rows is the neighbour mass, and
# $\mu = \max_i \mu_i$. For every $\xi \ge 0$:
#
# 1. If $F = I$, all six losses equal $L_0$.
# 2. In general $|L_k - L_0| \le \sum_i \mu_i\xi_i \le \mu L_0$, and $L_4$ attains the first bound.
# 3. $L_0 \le L_2 \le L_1 \le L_4$, and $L_0 \le L_6 \le L_5$, and $L_3 \ge \tfrac12 L_0$.
#
# </blockquote>
#
# **Proof.** As $F_{ii} = 1$, each loss is the standard one plus a term for each pair:
#
# <a id="eq-losses-pairs"></a>
#
# $$
# L_k = L_0 + \sum_{i<j} F_{ij}\,h_{ij} .
# \tag{6.3}
# $$
#
# Here $h_{ij}$ is $2u_iu_j$ for $L_1$, $y_iy_ju_iu_j$ for $L_3$, $\xi_i + \xi_j$ for $L_4$ and $(u_i - u_j)^2$ for $L_5$. $L_2$
# and $L_6$ are $L_1$ and $L_5$ with $h_{ij} = 0$ across classes. Since $0 \le 2u_iu_j \le \xi_i + \xi_j$, every
# $|h_{ij}| \le \xi_i + \xi_j$. Summing gives 2, of which 1 is the case $\mu = 0$. Comparing the $h_{ij}$ gives the two chains in 3.
# Finally $2L_3 - L_0 = (y \circ u)^\top F (y \circ u) \ge 0$, because $F$ is positive semidefinite. ∎
#
# So **every loss is at least $\tfrac12 L_0$**, which later proofs rely on. And when $\mu$ is tiny, all the losses have nearly the
# same values. That alone does not make their minimisers close. For the SVM, [Theorem 9.3](why.ipynb#thm-why-stability) takes that
# further step.

# %%
rng = np.random.default_rng(seed)
errors = rng.normal(size=(10_000, n)).clip(-1, None) + 1  # some are 0
Fs = [similarity_matrix(X, neighbor_mass=m) for m in [1e-4, 0.1, mass, 10]]
L = np.array([[compute_loss(coupling_matrix(S, y, name), errors) for S in Fs] for name in NAMES])
bound = [errors @ (S.sum(axis=1) - 1) for S in Fs]
rounding = 1e-12 * L.max()

check("1. F = I gives A = I", [coupling_matrix(eye, y, name) for name in NAMES], "==", eye)
check("2. the largest |Lₖ − L₀| is the bound", abs(L - L[0]).max(axis=0), "==", bound, rounding)
check("3. L₀ ≤ L₂ ≤ L₁ ≤ L₄", L[[0, 2, 1]], "<=", L[[2, 1, 4]], rounding)
check("3. L₀ ≤ L₆ ≤ L₅", L[[0, 6]], "<=", L[[6, 5]], rounding)
check("3. L₃ ≥ L₀/2", L[3], ">=", L[0] / 2, rounding)

# %% [markdown]
# ## Convexity
#
# All six matrices are positive semidefinite: $G$ is made of diagonal blocks of $F$; $F \circ yy^\top$ has the eigenvalues of $F$;
# and [(6.2)](#eq-losses-laplacian) is a sum of squares. So all six losses are convex *as functions of $u$*. But an SVM's
# constraints are linear in $\xi$, and in $\xi$ the pair term $\sqrt{\xi_i\xi_j}$ is concave. What matters is therefore the signs
# of $A$'s entries, not its eigenvalues.
#
# <blockquote id="thm-losses-convexity">
#
# **Theorem 6.2** (Convexity)
#
# Let $A$ be symmetric. On $\xi \ge 0$, the loss $L(\xi) = \sqrt\xi^{\,\top} A \sqrt\xi$ is
#
# - convex if and only if $A_{ij} \le 0$ for all $i \ne j$;
# - concave if and only if $A_{ij} \ge 0$ for all $i \ne j$.
#
# So $L_5$ and $L_6$ are convex, $L_1$ and $L_2$ are concave, and $L_4$ is linear. $L_3$ is neither convex nor concave as soon as
# $F$ links one pair of the same class and one of opposite classes.
#
# </blockquote>
#
# **Proof.** By the inequality of the arithmetic and geometric means, $2\sqrt{\xi_i\xi_j} = \inf_{t > 0}(t\xi_i + \xi_j/t)$. An
# infimum of linear functions is concave. So if every $A_{ij} \le 0$ off the diagonal, [(6.1)](#eq-losses-form) is a linear
# function plus convex ones.
#
# Conversely, let $L$ be convex, and let $e_i$ be an error of 1 on sample $i$ alone. Then $L(e_i) = A_{ii}$, $L(e_j) = A_{jj}$,
# and at their midpoint
#
# $$
# L\Bigl(\frac{e_i + e_j}{2}\Bigr) = \frac{A_{ii} + A_{jj}}{2} + A_{ij}.
# $$
#
# Convexity makes this at most $(A_{ii} + A_{jj})/2$, so $A_{ij} \le 0$. For concavity, apply all this to $-A$. ∎
#
# For example, take $L_1$ and two samples with similarity $0.8$. An error of 1 on either costs 1. An error of $\tfrac12$ on each
# costs $1.8$, where a convex loss would cost at most 1.

# %%
pair = np.array([[1, 0.8], [0.8, 1]])
costs = compute_loss(pair, [[1, 0], [0, 1], [0.5, 0.5]])
check("the example's costs are 1, 1 and 1.8", costs, "==", [1, 1, 1.8], 1e-12)

# %% mystnb={"image": {"alt": "Six contour plots over the two errors. L1 and L2 sag towards the origin, L4 is straight, L5 and L6 bulge outwards, and L3 sags for the same class and bulges for opposite classes."}} tags=["hide-input"]
grid = np.stack(np.meshgrid(*2 * [np.linspace(0, 1.3**0.5, 120) ** 2]), axis=-1)
fig, axes = plt.subplots(2, 3, figsize=(7, 4.9), sharex=True, sharey=True)
for ax, name in zip(axes.flat, NAMES[1:], strict=True):
    curves = [(np.eye(2), "0.6", ":", 0.9)]
    curves += [(coupling_matrix(pair, [1, 1], name), COLORS[name], "-", 1.6)]
    if not np.allclose(opposite := coupling_matrix(pair, [1, -1], name), curves[1][0]):
        curves += [(opposite, COLORS[name], "--", 1.2)]
    for A, color, dashes, width in curves:
        style = {"colors": color, "linestyles": dashes, "linewidths": width}
        ax.contour(grid[..., 0], grid[..., 1], compute_loss(A, grid), [1], **style)
    ax.set(title=LABELS[name], xlabel=r"$\xi_1$", ylabel=r"$\xi_2$", aspect="equal")
    ax.label_outer()
plt.show()

# %% [markdown]
# <a id="fig-losses-contours"></a>**Figure 6.2** The contour $L = 1$ for two samples with similarity 0.8, of the same class
# (solid) and, where that differs, of opposite classes (dashed). The dotted line is the standard loss's. Convex losses bulge away
# from the origin, and concave ones sag towards it.

# %% [markdown]
# To test the theorem on all the samples, we draw pairs of error vectors. The *bulge* is the loss at their midpoint, less the mean
# of the losses at the two. A convex loss never has a positive bulge, and a concave one never has a negative bulge.


# %%
def bulge(A, left, right):
    return (
        compute_loss(A, (left + right) / 2) - (compute_loss(A, left) + compute_loss(A, right)) / 2
    )


left, right = rng.normal(-1, size=(2, 5000, n)).clip(0)
bulges = {name: bulge(A, left, right) for name, A in table.items()}
negative = [bulges[name] for name, A in table.items() if np.triu(A, 1).max() <= 0]
positive = [bulges[name] for name, A in table.items() if np.triu(A, 1).min() >= 0]
check("with no positive pair, L is convex", negative, "<=", 0, 1e-9)
check("with no negative pair, L is concave", positive, ">=", 0, 1e-9)

i, j = np.triu_indices(n, 1)
matrices = np.array([*table.values()])
of_pairs = [bulge(A, eye[i], eye[j]) for A in matrices]
check("the bulge between eᵢ and eⱼ is Aᵢⱼ", of_pairs, "==", matrices[:, i, j], 1e-9)
check("no A has a negative eigenvalue", np.linalg.eigvalsh(matrices), ">=", 0, 1e-9)

# %% tags=["hide-input"]
found = (
    pd.DataFrame(bulges).agg(["min", "max"]).T.set_axis(["least bulge", "greatest bulge"], axis=1)
)
shapes = np.array([["linear", "concave"], ["convex", "neither"]])
found["shape in ξ"] = [shapes[int(low < -1e-9), int(high > 1e-9)] for low, high in found.values]
show_table(found, ".2f")

# %% [markdown]
# <a id="tab-losses-shapes"></a>**Table 6.1** The least and the greatest bulge of each loss, over 5,000 random pairs of error
# vectors, and the shape that their signs show.

# %% tags=["remove-cell"]
predicted = ["linear", "concave", "concave", "neither", "linear", "convex", "convex"]
text_says("the random pairs show each loss's shape", [*found["shape in ξ"]] == predicted)

# %% [markdown]
# The paper calls its losses convex, which we cannot test without its formulas. For our six it is true in $\sqrt\xi$, and true in
# $\xi$ only for $L_4$, $L_5$ and $L_6$.
#
# ### The effective weight of an error
#
# For small changes in the errors, $L$ acts like a weighted sum of them. The *effective weight* of error $i$, for $\xi_i > 0$, is
#
# <a id="eq-losses-weight"></a>
#
# $$
# p_i = \frac{\partial L}{\partial \xi_i} = \frac{(Au)_i}{u_i}
# = A_{ii} + \sum_{j \ne i} A_{ij} \sqrt{\frac{\xi_j}{\xi_i}} .
# \tag{6.4}
# $$
#
# Under the standard loss it is always 1. Here it depends on the neighbours' errors, and can be negative. It will set the upper
# bounds in [the SVM dual](svm_dual.ipynb), and each sample's weight in [a network's gradient](pytorch.ipynb).
#
# To see the weights, we fit SVMs to samples laid out for the purpose. Five of them have strayed towards the other class, four
# together and one alone.

# %%
strays = moving.make_outlier_dataset()
fits = {
    (loss, m): CorrelatedSVC(loss=loss, neighbor_mass=m, C=0.5, gamma=0.06, tol=1e-8).fit(*strays)
    for loss in NAMES
    for m in [0.001, 0.01, 0.1, 0.25, 0.5, 1, 2, 4]
}

# %% mystnb={"image": {"alt": "Two classes of samples, and five strays on the wrong side of the standard boundary. Under L1 the four that lie together have large weights and pull the boundary towards them. The one that lies alone keeps a weight near 1."}} tags=["hide-input"]
weights_figure = moving.build_weights_figure(fits, *strays, initial_mass=0.25)
moving.show_moving(weights_figure)

# %% [markdown]
# <a id="fig-losses-weights"></a>**Figure 6.3** What a loss does to each error. Solid and hollow dots are the two classes. A sample
# has an error if it is on the wrong side of the boundary or inside the margin, and its disc then has an area in proportion to its
# effective weight. On the book's site you can choose the loss and the mass. In JupyterLab, run `weights_figure.show()` for that.

# %% tags=["remove-cell", "nbval-ignore-output"]
for loss, m in [("coupled", 0.25), ("smooth", 2)]:
    together, alone = moving.get_outlier_weights(fits[loss, m], *strays)
    glue(f"losses-together-{loss}", together, ".1f")
    glue(f"losses-alone-{loss}", alone, ".1f")
    text_says(
        "L₁ weighs the group more, and L₅ the loner", (together > alone) == (loss == "coupled")
    )
group = {key: model.decision_function(strays[0][:4]).mean() for key, model in fits.items()}
text_says(
    "L₁ moves the boundary towards the group", group["coupled", 0.25] < group["standard", 0.25]
)
text_says("all four in the group err", (fits["coupled", 0.25].slack_[:4] > 0.01).all())
text_says("the boundary falls back at a mass of 4", group["coupled", 4] > group["coupled", 1])

# %% [markdown]
# Under $L_1$ with a mass of 0.25, the four errors together weigh <span title="losses-together-coupled">2.6</span> on average and the
# lone one <span title="losses-alone-coupled">1.1</span>, so the boundary moves towards the four. At a mass of 4 it falls back: $F$ then
# also links them to the other class, whose errors become dear too. $L_5$ does the reverse. With a mass of 2 it gives the four
# <span title="losses-together-smooth">1.2</span> and the lone error <span title="losses-alone-smooth">1.9</span>, because that one stands
# out from its neighbours.
#
# ### A loss can fall when an error grows
#
# <blockquote id="cor-losses-monotone">
#
# **Corollary 6.1** (In this form, a convex and monotone loss has no pairs)
#
# $L = u^\top Au$ is non-decreasing in every $\xi_i$ if and only if $A$ has no negative entry. So if it is also convex, $A$ is
# diagonal.
#
# </blockquote>
#
# **Proof.** If no entry is negative, each term of [(6.1)](#eq-losses-form) is non-decreasing. If $A_{ii} < 0$ then
# $L(e_i) < L(0)$. If $A_{ij} < 0$ for $i \ne j$, then $L(e_j + te_i) - L(e_j) = A_{ii}t + 2A_{ij}\sqrt t$, which is negative for
# small $t > 0$. Now apply [Theorem 6.2](#thm-losses-convexity). ∎
#
# So $L_3$, $L_5$ and $L_6$ are not monotone. An SVM's slacks need only be at least the hinge, so it may raise some
# above it, and its problem stays convex for $L_5$ and $L_6$. A network's $\xi_i$ must equal the BCE, and **no loss of this form
# with a pair term is convex in the logits**.
#
# To see why, vary only $z = -y_if(x_i)$, where $f$ is the logit, so that $\xi_i = \log(1 + e^z)$. Up to a constant the loss is
# $A_{ii}\xi_i + 2su_i$, with $s = \sum_{j \ne i}A_{ij}u_j$, and we can choose the other logits so that $s \ne 0$. As
# $z \to -\infty$ the term $2su_i \approx 2se^{z/2}$ dominates, and is concave if $s < 0$. As $z \to \infty$ the first term
# straightens exponentially fast, and $2su_i \approx 2s\sqrt z$ is concave if $s > 0$.

# %%
xi, step = rng.uniform(0.1, 1, n), 1e-6 * eye
slopes = [(compute_loss(A, xi + step) - compute_loss(A, xi - step)) / 2e-6 for A in matrices]
check("p is the slope of L", [compute_error_weights(A, xi) for A in matrices], "==", slopes, 1e-5)


def least_change(A):
    """The least L(eⱼ + t·eᵢ) − L(eⱼ), over all pairs and some small t."""
    steps = np.logspace(-12, -2, 6)[:, None, None] * eye
    return min((compute_loss(A, e + steps) - compute_loss(A, e)).min() for e in eye)


changes, least_entries = np.array([*map(least_change, matrices)]), matrices.min(axis=(1, 2))
check("with no negative entry, L rises", changes[least_entries >= 0], ">", 0)
check("with one, L can fall", changes[least_entries < -1e-4], "<", 0)

bce = np.column_stack([np.logaddexp(0, np.linspace(-10, 10, 201)), np.ones(201)])
curves = [compute_loss(coupling_matrix(pair, [1, 1], name), bce) for name in NAMES]
least_curvature = np.diff(curves, 2).min(axis=1)
check("L₀ and L₄ are convex in the logit", least_curvature[[0, 4]], ">", 0)
check("the other five are not", least_curvature[[1, 2, 3, 5, 6]], "<", 0)

# %% [markdown]
# ### Convex losses of other forms
#
# Outside the form $u^\top Au$, a loss can be convex, non-decreasing and coupled at once. An example is
#
# $$
# L_{\max}(\xi) = \sum_i \xi_i + \sum_{i<j} F_{ij} \max(\xi_i, \xi_j).
# $$
#
# Each term is convex and non-decreasing, so $L_{\max}$ is convex in the scores too. It is homogeneous, and equals $L_0$ at
# $F = I$. But it counts two errors on neighbours for *less* than the two taken separately, and that cannot be avoided.
#
# <blockquote id="thm-losses-subadditive">
#
# **Theorem 6.3** (A convex, homogeneous loss is subadditive)
#
# If $L$ is convex and homogeneous, of whatever form, then $L(\xi + \xi') \le L(\xi) + L(\xi')$.
#
# </blockquote>
#
# **Proof.** By homogeneity, $L(\xi + \xi') = 2L(\frac12\xi + \frac12\xi')$. By convexity, that is at most $L(\xi) + L(\xi')$. ∎
#
# To make errors cost more together than one at a time, a loss must give up convexity, as $L_1$ does, or homogeneity, as
# $\xi^\top F\xi$ does. We check the theorem, and then train an SVM with $L_{\max}$ twice: exactly, with cvxpy, and with
# `CustomLoss`, which takes any formula in the scores, here with [the particle swarm](swarm.ipynb).


# %%
def max_loss(xi, F):
    return xi.sum(axis=-1) + np.maximum(xi[..., i], xi[..., j]) @ F[i, j]


trio = np.array([left + right, left, right])
both, one, other = np.stack([max_loss(trio, F), compute_loss(table["smooth"], trio)], axis=1)
check("Lmax and L₅ are subadditive", both, "<=", one + other, 1e-9)
both, one, other = compute_loss(table["coupled"], trio)
check("L₁ is not", (both - one - other).max(), ">", 1e-9)

# %% tags=["nbval-ignore-output"]
Phi = factor_kernel(rbf_kernel(X, gamma=gamma))
w, b, xi = cp.Variable(Phi.shape[1]), cp.Variable(), cp.Variable(n, nonneg=True)
objective = cp.sum_squares(w) / 2 + C * (cp.sum(xi) + F[i, j] @ cp.maximum(xi[i], xi[j]))
margins = [cp.multiply(y, Phi @ w + b) >= 1 - xi]
exact = cp.Problem(cp.Minimize(objective), margins).solve("CLARABEL")

custom = CustomLoss(lambda f, y, F: max_loss(np.maximum(0, 1 - y * f), F))
settings = {"C": C, "gamma": gamma, "neighbor_mass": mass}
swarm = CorrelatedSVC(loss=custom, solver="pso", random_state=seed, **settings).fit(X, y)
start, end = swarm.objective_history_[0], swarm.objective_
check("the swarm's objective is at least cvxpy's", end, ">=", exact, 1e-6 * exact)

# %% tags=["remove-cell", "nbval-ignore-output"]
for name, value in {"start": start, "end": end, "exact": exact}.items():
    glue(f"losses-max-{name}", value, ".2f")
text_says("the swarm improves on its start", end < (3 * start + exact) / 4)
text_says("the swarm stops short of the optimum", end > exact + 0.005)

# %% [markdown]
# The swarm starts from the standard SVM, and lowers the objective from <span title="losses-max-start">34.58</span> to
# <span title="losses-max-end">33.21</span>. It stops short of the optimum, which is <span title="losses-max-exact">32.79</span>.
#
# ## Which score does each loss prefer?
#
# Suppose that the model may give any score $f$ at a point $x$, where $\eta = P(y = 1 \mid x)$. The best score should have the
# sign of $2\eta - 1$, as [the Bayes classifier](generalisation.ipynb) does.
#
# A single sample has no pairs, so put $m$ samples at $x$, far from all others. Let exactly a fraction $\eta$ be positive, and
# write $\bar\eta = 1 - \eta$. Their block of $F$ is all ones. If each positive sample has the error $\xi_+$ and each negative one
# $\xi_-$, counting the pairs of each kind reduces [(6.1)](#eq-losses-form) to
#
# <a id="eq-losses-site"></a>
#
# $$
# \frac{L}{m} = a_+\,\xi_+ + a_-\,\xi_- + 2c\sqrt{\xi_+\xi_-}.
# \tag{6.5}
# $$
#
# For example, $L_1 = (\sum_i u_i)^2 = m^2(\eta\sqrt{\xi_+} + \bar\eta\sqrt{\xi_-})^2$. And in $L_5$ only the $m^2\eta\bar\eta$
# pairs of opposite classes disagree, each by $(\sqrt{\xi_+} - \sqrt{\xi_-})^2$. In the table, $a_-$ is $a_+$ with $\eta$ and
# $\bar\eta$ swapped.
#
# | Loss | $a_+$ | $c$ | $\Delta = a_+ - a_-$ |
# |---|---|---|---|
# | standard, $L_6$ | $\eta$ | $0$ | $2\eta - 1$ |
# | $L_1$ | $m\eta^2$ | $m\eta\bar\eta$ | $m(2\eta - 1)$ |
# | $L_2$ | $m\eta^2$ | $0$ | $m(2\eta - 1)$ |
# | $L_3$ | $\tfrac12(\eta + m\eta^2)$ | $-\tfrac12 m\eta\bar\eta$ | $\tfrac12(m + 1)(2\eta - 1)$ |
# | $L_4$ | $m\eta$ | $0$ | $m(2\eta - 1)$ |
# | $L_5$ | $\eta + m\eta\bar\eta$ | $-m\eta\bar\eta$ | $2\eta - 1$ |
#
# Swapping $f$ for $-f$ swaps the two errors and leaves the pair term alone. So only $\Delta$ can decide the sign of $f$, and
# $\Delta$ always has the sign of $2\eta - 1$.
#
# <blockquote id="thm-losses-pointwise">
#
# **Theorem 6.4** (The best score at an isolated point)
#
# Let $0 < \eta < 1$ and $\eta \ne \tfrac12$.
#
# 1. **Hinge, with free slacks** $\xi_i \ge \max(0, 1 - y_if)$. The best score is
#
#    $$
#    f^* = \frac{\Delta}{\sqrt{\Delta^2 + 4\min(c, 0)^2}} .
#    $$
#
# 2. **BCE**, $\xi_\pm = \log(1 + e^{\mp f})$. A best score exists, and with $\rho = \sqrt{\xi_-/\xi_+}$ each one satisfies
#
#    $$
#    e^{f}\,(a_- + c/\rho) = a_+ + c\rho .
#    $$
#
# In both cases, and for all six losses, every best score has the sign of $2\eta - 1$.
#
# </blockquote>
#
# **Proof.** *Hinge.* We may give all the samples of a class one slack. Indeed $L$ is convex in $u$ and is unchanged by reordering
# a class, so averaging $u$ within each class cannot raise it, and keeps the constraints. These are now $\xi_+ \ge 1 - f$,
# $\xi_- \ge 1 + f$ and $\xi_\pm \ge 0$, and some $f$ meets them exactly when $\xi_+ + \xi_- \ge 2$. As $L$ is positive and
# $L(t\xi) = tL(\xi)$, the minimum has $\xi_+ + \xi_- = 2$. That forces $\xi_\pm = 1 \mp f$ with $|f| \le 1$, and
#
# $$
# L/m = a_+ + a_- - \Delta f + 2c\sqrt{1 - f^2} .
# $$
#
# If $c \ge 0$, both terms in $f$ are least at $f = \operatorname{sign}\Delta$. If $c < 0$, they are minus the inner product of
# $(\Delta, 2|c|)$ with the unit vector $(f, \sqrt{1 - f^2})$, which is least when the two are parallel. The formula covers both
# cases.
#
# *BCE.* Write $\ell(f)$ for [(6.5)](#eq-losses-site). It is at least half the standard loss, which grows without bound as
# $f \to \pm\infty$, so it has a minimum. With $\sigma(f) = 1/(1 + e^{-f})$ we have $\xi_+' = -\sigma(-f)$ and
# $\xi_-' = \sigma(f)$, so
#
# $$
# \ell'(f) = \sigma(f)\,(a_- + c/\rho) - \sigma(-f)\,(a_+ + c\rho).
# $$
#
# Setting this to zero, with $\sigma(f)/\sigma(-f) = e^f$, gives the equation. For the sign, suppose that $\Delta > 0$. For
# $f > 0$ the difference $\ell(f) - \ell(-f)$ is $\Delta(\xi_+ - \xi_-) = -\Delta f < 0$, so no negative score is best. Nor is
# zero, because $\ell'(0) = -\Delta/2 \ne 0$. The case $\Delta < 0$ is its mirror image. ∎
#
# Reading off each loss, with $\lambda = \log(\eta/\bar\eta)$ for the true log-odds:
#
# | Loss | Hinge: $f^*$ | BCE: $f^*$ | BCE: $f^*/\lambda$ near $\eta = \tfrac12$ |
# |---|---|---|---|
# | standard, $L_4$, $L_6$ | $\operatorname{sign}\lambda$ | $\lambda$ | $1$ |
# | $L_1$ | $\operatorname{sign}\lambda$ | solves $f - \log\rho = \lambda$ | $1/(1 - \kappa)$ |
# | $L_2$ | $\operatorname{sign}\lambda$ | $2\lambda$ | $2$ |
# | $L_3$, as $m \to \infty$ | $\tanh\lambda$ | solves $\log\rho = \lambda$ | $1/\kappa$ |
# | $L_5$, as $m \to \infty$ | $0$ | $0$ | $0$ |
#
# Here $\kappa = 1/(2\log 2) \approx 0.72$ is the slope of $\log\rho$ at $f = 0$. For $L_1$ the equation factors, as
# $a_+ + c\rho = m\eta(\eta + \bar\eta\rho)$ and $a_- + c/\rho = m\bar\eta(\eta + \bar\eta\rho)/\rho$. For large $m$, $L_3$ is
# dominated by the square $(\eta\sqrt{\xi_+} - \bar\eta\sqrt{\xi_-})^2$ and $L_5$ by $(\sqrt{\xi_+} - \sqrt{\xi_-})^2$, and the
# limits are the scores at which those vanish.


# %% tags=["hide-input"]
def site(name, eta, m):
    """The coefficients a₊, a₋ and c of the table."""
    p, q = eta, 1 - eta
    return {
        "standard": (p, q, 0),
        "coupled": (m * p**2, m * q**2, m * p * q),
        "same_class": (m * p**2, m * q**2, 0),
        "signed": ((p + m * p**2) / 2, (q + m * q**2) / 2, -m * p * q / 2),
        "density": (m * p, m * q, 0),
        "smooth": (p + m * p * q, q + m * p * q, -m * p * q),
        "same_class_smooth": (p, q, 0),
    }[name]


def hinge_score(name, eta, m):
    plus, minus, c = site(name, eta, m)
    return (plus - minus) / np.hypot(plus - minus, 2 * min(c, 0))


def bce_score(name, eta, m):
    plus, minus, c = site(name, eta, m)
    return least_bce(np.array([[plus, c], [c, minus]]), np.array([1, -1]))


def least_bce(A, labels):
    def loss(f):
        return compute_loss(A, np.logaddexp(0, -labels * f))

    return minimize_scalar(loss, bounds=(-30, 30), options={"xatol": 1e-9}).x


def least_hinge(A, labels):
    """Try each score on a grid, with the best slacks at or above the hinge."""

    def loss(f):
        floor = np.sqrt(np.maximum(0, 1 - labels * f))
        bounds = [(low, None) for low in floor]
        return minimize(lambda u: (u @ A @ u, 2 * A @ u), floor, jac=True, bounds=bounds).fun

    return min(np.linspace(-1.5, 1.5, 61), key=loss)


# %% [markdown]
# The folded cell holds the theorem's formulas, and brute-force searches that use the full matrix $A$ and a slack for each sample.
# We compare the two.

# %%
cases = []
for positives in [2, 4, 7]:
    labels, eta = np.where(np.arange(10) < positives, 1, -1), positives / 10
    for name in NAMES:
        A = coupling_matrix(np.ones((10, 10)), labels, name)
        searched = least_hinge(A, labels), least_bce(A, labels)
        cases.append([eta, *site(name, eta, 10), hinge_score(name, eta, 10), *searched])
eta, plus, minus, c, formula, hinge, f = np.transpose(cases)
rho = np.sqrt(np.logaddexp(0, f) / np.logaddexp(0, -f))
check("1. the best score on the grid is the formula's", hinge, "==", formula, 0.03)
ratio = np.exp(f) * (minus + c / rho) / (plus + c * rho)
check("2. the two sides have a ratio of 1", ratio, "==", 1, 1e-4)
check("each best score has the sign of 2η − 1", np.sign(2 * eta - 1) * [hinge, f], ">", 0)

kappa = 1 / (2 * np.log(2))
slopes = [bce_score(name, 0.501, 1e5) / logit(0.501) for name in NAMES]
check("the slopes are the table's", slopes, "==", [1, 1 / (1 - kappa), 2, 1 / kappa, 1, 0, 1], 5e-3)
limit = hinge_score("signed", 0.7, 1e6)
check("L₃'s score tends to tanh λ", limit, "==", np.tanh(logit(0.7)), 5e-6)

# %% mystnb={"image": {"alt": "Two panels of the best output against eta. For the hinge the standard loss is a step, L3 a smooth S and L5 a flat curve. For BCE the standard loss is the diagonal, L1, L2 and L3 are steeper, and L5 is flatter."}} tags=["hide-input"]
etas = np.linspace(0.005, 0.995, 200)
fig, (ax_hinge, ax_bce) = plt.subplots(1, 2, figsize=(7.2, 3.2))
for name in ["standard", "signed", "smooth"]:
    ax_hinge.plot(etas, [hinge_score(name, eta, 10) for eta in etas], color=COLORS[name])
for name in ["standard", "coupled", "same_class", "signed", "smooth"]:
    scores = [bce_score(name, eta, 10) for eta in etas]
    ax_bce.plot(etas, expit(scores), color=COLORS[name], label=LABELS[name])
ax_hinge.set(title="Hinge", xlabel=r"$\eta$", ylabel="best score $f^*$")
ax_bce.set(title="BCE", xlabel=r"$\eta$", ylabel=r"best probability $\sigma(f^*)$")
fig.legend(loc="outside lower center", ncols=5)
plt.show()

# %% [markdown]
# <a id="fig-losses-pointwise"></a>**Figure 6.4** The best output at an isolated point with $m$ = 10. Every curve crosses over at
# $\eta$ = ½, but with BCE only the standard loss, $L_4$ and $L_6$ return the true probability there. Losses that are not drawn
# coincide with the standard one.

# %% tags=["remove-cell"]
for name in ["coupled", "same_class", "signed", "smooth"]:
    glue(f"losses-probability-{name}", expit(bce_score(name, 0.7, 10)), ".2f")

# %% [markdown]
# So at an isolated point all six pick the right class, and four get the probability wrong. Where seven samples in ten are
# positive, BCE reports 0.70, but $L_1$ reports <span title="losses-probability-coupled">0.94</span>, $L_2$
# <span title="losses-probability-same_class">0.84</span> and $L_3$ <span title="losses-probability-signed">0.76</span>. $L_5$
# reports <span title="losses-probability-smooth">0.53</span>: to make the two classes' errors alike it moves the score towards
# zero, where regularisation can easily overturn it.
#
# <blockquote class="warning">
#
# This holds for *one isolated point*. When errors at different points interact, $L_2$, $L_3$ and $L_6$ can prefer the wrong class
# ([Theorem 9.1](why.ipynb#thm-why-consistent)), and $L_6$ distorts the probabilities of [a trained network](pytorch.ipynb) too.
#
# </blockquote>
#
# ## The boundaries that they learn
#
# We go back to the half-moons, with more samples, and with three times the mass so that the losses differ more.

# %%
X, y = make_noisy_moons(80, seed)
settings = {"C": C, "gamma": gamma, "neighbor_mass": 3 * mass}
models = {k: CorrelatedSVC(loss=k, **settings).fit(X, y) for k in NAMES}

# %% mystnb={"image": {"alt": "Six panels of two noisy half-moons, each with a decision boundary near the standard one. Under L1 and L2 few samples have slack, and under L5 and L6 many have a little."}} tags=["hide-input"]
fig, axes = plt.subplots(2, 3, figsize=(7.4, 4.7))
for ax, name in zip(axes.flat, NAMES[1:], strict=True):
    ax.scatter(*X.T, s=90 * models[name].slack_, color=COLORS[name], alpha=0.4, lw=0)
    draw_samples(ax, X, y, size=8)
    draw_boundary(ax, models["standard"].decision_function, X, colors="0.3", linestyles=":")
    draw_boundary(ax, models[name].decision_function, X, colors=COLORS[name], linewidths=1.8)
    ax.set_title(LABELS[name])
    ax.label_outer()
plt.show()

# %% [markdown]
# <a id="fig-losses-boundaries"></a>**Figure 6.5** The boundary under each loss (colour) and under the standard loss (dotted).
# Solid and hollow dots are the two classes. A coloured disc has an area in proportion
# to the sample's slack.

# %% tags=["hide-input", "nbval-ignore-output"]
with_slack = {k: (models[k].slack_ > 0.01).sum() for k in NAMES}
show_table(pd.DataFrame({"samples with slack": with_slack}))

# %% [markdown]
# <a id="tab-losses-slack"></a>**Table 6.2** How many of the 80 samples in [Figure 6.5](#fig-losses-boundaries) have a slack above 0.01.

# %% tags=["remove-cell"]
text_says("L₁ gathers the error on few samples", with_slack["coupled"] < with_slack["standard"])
text_says("L₅ spreads the error over many samples", with_slack["smooth"] > with_slack["standard"])

# %% [markdown]
# The boundaries are much alike, but the slacks are not. The concave $L_1$ gathers the error on few samples, and the convex $L_5$
# spreads it over many. All but $L_3$ are at least the standard loss, so at a fixed $C$ part of the change is just weaker
# regularisation. A fair comparison tunes $C$ for each loss, as [the study](study.ipynb) does.
#
# ## Weights, more classes, and your own loss
#
# **Weights.** With sample or class weights $s_i \ge 0$, the package uses $\sqrt{s_is_j}\,F_{ij}$ for $F_{ij}$, and
# $\operatorname{diag}(s)$ for $I$. Then $F = I$ gives $\sum_i s_i\xi_i$, equal weights act as $C$ does, and a sample of weight 0
# drops out. No sign changes, so neither does convexity. But under $L_1$ a lone error counts twice with a weight of 2, and four
# times if its row is repeated.
#
# **More than two classes.** Only $L_3$ needs a change. With $k$ classes, replace $y_iy_j$ by 1 within a class and $-1/(k - 1)$
# across classes. These are the inner products of a regular simplex's corners, and an entrywise product of semidefinite matrices
# is semidefinite, so $L_3 \ge \tfrac12 L_0$ still holds. With $-1$ across classes it can fail.
#
# **Your own matrix.** In place of a loss's name, the package takes a function `(F, y) -> A`, so a reader who has the paper can
# try any of its formulas that has our form. The matrix must be entrywise non-negative or positive semidefinite. Either keeps
# $L \ge 0$, though some errors may then cost nothing (exercise 1). [Your own loss](own_loss.ipynb) puts such a loss through the
# study.

# %%
three_classes = np.repeat([0, 1, 2], 4)
A = coupling_matrix(np.ones((12, 12)), three_classes, "signed")
check("with three classes, L₃/L₀ is at least ½", np.linalg.eigvalsh(A)[0], "==", 0.5, 1e-9)
minus_one = np.where(three_classes[:, None] == three_classes, 1, -1)
A = (np.eye(12) + minus_one) / 2
check("with −1 across classes, L₃ can be negative", compute_loss(A, np.ones(12)), "<", 0)

# %% [markdown]
# ## Notes
#
# $L_1$ and $L_2$ appear, on BCE errors, in Portera's Sloss code [(Portera, 2026c)](../book/references.bib#portera2026sloss), and
# $L_4$ is one of the weightings in the GWL code [(Portera, 2023)](../book/references.bib#portera2023gwl). Going by their
# abstracts, [Portera and Sperduti (2004)](../book/references.bib#portera2004) weight pairs by similarity and by labels, the idea
# behind our $L_3$; [Portera (2020)](../book/references.bib#portera2020) first applies such a loss to networks; and
# [Portera (2026b)](../book/references.bib#portera2026precursor) is a precursor of the paper, with a single loss.
#
# Like $L_4$, the fuzzy SVM of [Lin and Wang (2002)](../book/references.bib#lin2002) lets samples count unequally. Like $L_1$, the
# truncated hinge of [Wu and Liu (2007)](../book/references.bib#wu2007) gives up convexity and discounts large errors. Other
# convex losses that do not split over samples are the mean of the $k$ largest errors
# [(Fan et al., 2017)](../book/references.bib#fan2017) and the Lovász hinge
# [(Yu and Blaschko, 2015)](../book/references.bib#yu2015).
#
# ## Exercises
#
# **1. Why $L_3$ has an identity term.** Drop it, so that $A = F \circ yy^\top$, and let $F = \mathbf{11}^\top$. Show that the SVM
# then has the solution $w = 0$ whenever both classes occur.
#
# <details><summary>Solution</summary>
#
# The loss is $(\sum_i y_iu_i)^2$. With $w = 0$ and $b = 0$, the constraints ask only for $\xi_i \ge 1$. If there are $n_+$
# positive and $n_-$ negative samples, give each positive one $u_i = n_-$ and each negative one $u_i = n_+$. The sum cancels, so
# the objective is 0. With the identity term, $L_3 \ge \tfrac12 L_0$ rules this out.
#
# </details>
#
# **2. Clustered or scattered?** Compare $m$ isolated errors of size 1 with the same errors on $m$ samples of one class at one
# isolated point. What does each loss give?
#
# <details><summary>Solution</summary>
#
# Scattered, every loss is $m$. Clustered, $L_1$, $L_2$ and $L_4$ are $m^2$, and $L_3$ is $(m + m^2)/2$. $L_5$ and $L_6$ are still
# $m$, because the neighbours agree. They penalise a lone error among correct neighbours: if only one clustered sample is wrong,
# they are $m$ where $L_1$ is 1.
#
# </details>

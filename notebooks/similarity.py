# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The similarity matrix
#
# The standard loss adds up errors one sample at a time. It cannot tell ten errors scattered over the data, which look like noise,
# from ten in one corner, which look like a region that the model has got wrong. To do that, a loss must know which of the $n$
# samples are alike. That knowledge is an $n \times n$ matrix $F$. (All symbols are listed in [Notation](../book/notation.md).)
#
# [Portera (2026)](../book/references.bib#portera2026) calls $F$ the pattern-correlation matrix, and builds it from radial basis
# functions of the Euclidean or Manhattan distance, with a parameter $\gamma_F$. We do not know which functions, nor which values
# of $\gamma_F$. The five below, and our way of choosing $\gamma_F$, are this book's.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, check, glue, show_table, text_says
from experiments.protocol import STUDY_DATASETS
from scipy import stats
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import cdist
from sklearn.preprocessing import scale

from corrloss import estimate_gamma_f, similarity_matrix
from corrloss.datasets import load

PALETTE = list(COLORS.values())[:7]

# %% [markdown]
# The text describes the settings below. If you change them, every check (✓) should still hold, and a note will say where the
# text no longer applies.

# %% tags=["parameters"]
dataset = "heart"  # for the checks: any of the study's seven sets
gamma_f = 0.3  # at which the formulas are checked
mass = 2  # the neighbour mass to solve for, defined below
class_masses = [0.5, 2, 8, 32]  # at which two classes are compared, in rising order

# %% [markdown]
# ## Five similarities and two distances
#
# Write $\ell_2$ for the Euclidean distance between the samples $x_i$ and $x_j$, and $\ell_1 = \sum_k |x_{ik} - x_{jk}|$ for the
# Manhattan distance. Each similarity is 1 at distance 0 and falls towards 0. The parameter $\gamma_F > 0$ is an *inverse width*:
# the larger it is, the faster the fall.
#
# | `similarity` | $F_{ij}$ | Tail |
# |---|---|---|
# | `gaussian` | $\exp(-\gamma_F \ell_2^2)$ | very light |
# | `laplacian` | $\exp(-\gamma_F \ell_1)$ | light |
# | `exponential` | $\exp(-\gamma_F \ell_2)$ | light |
# | `inverse_quadratic` | $1 / (1 + \gamma_F \ell_2^2)$ | heavy |
# | `inverse_multiquadric` | $1 / \sqrt{1 + \gamma_F \ell_2^2}$ | very heavy |
#
# So $F$ is symmetric, with a unit diagonal and entries in $[0, 1]$. Distances depend on the features' units, so we standardise
# those first. Unlike the SVM's kernel $K$, $F$ involves only the training rows, and plays no part in prediction. The cell checks
# the package against the table, on the Heart data.

# %%
FORMULAS = {
    "gaussian": lambda l2, l1, g: np.exp(-g * l2**2),
    "laplacian": lambda l2, l1, g: np.exp(-g * l1),
    "exponential": lambda l2, l1, g: np.exp(-g * l2),
    "inverse_quadratic": lambda l2, l1, g: 1 / (1 + g * l2**2),
    "inverse_multiquadric": lambda l2, l1, g: 1 / np.sqrt(1 + g * l2**2),
}
data = {name: scale(load(name).data) for name in STUDY_DATASETS}
distances = {name: (cdist(X, X), cdist(X, X, "cityblock")) for name, X in data.items()}

X, (l2, l1) = data[dataset], distances[dataset]
package = [similarity_matrix(X, similarity=name, gamma_f=gamma_f) for name in FORMULAS]
ours = [formula(l2, l1, gamma_f) for formula in FORMULAS.values()]
check("the package has the table's formulas", package, "==", ours, 1e-8)

# %% mystnb={"image": {"alt": "Five contour maps of similarity in the plane, circular except for the diamond-shaped Laplacian. Below, five curves of similarity against distance: the Gaussian falls fastest and the inverse multiquadric slowest."}} tags=["hide-input"]
fig, axes = plt.subplot_mosaic(
    [list(FORMULAS), ["tail"] * 5], figsize=(7.4, 4.3), height_ratios=[1, 1.5]
)
x1, x2 = np.meshgrid(*2 * [np.linspace(-2.5, 2.5, 101)])
distance = np.linspace(0, 6, 200)
styles = ["-", "--", "-.", ":", (0, (5, 1))]
for (name, formula), style in zip(FORMULAS.items(), styles, strict=True):
    values = formula(np.hypot(x1, x2), abs(x1) + abs(x2), 1)
    image = axes[name].contourf(x1, x2, values, levels=np.linspace(0, 1, 11), cmap="Purples")
    axes[name].set(aspect="equal", xlabel="$x_1$", xticks=[-2, 0, 2], yticks=[])
    axes[name].set_title(name.replace("_", "\n"), fontsize=9)
    tail = formula(distance, np.sqrt(2) * distance, 1)
    axes["tail"].semilogy(distance, tail, ls=style, color="black", lw=1.2)
    end = np.flatnonzero(tail > 1.5e-5)[-1]
    axes["tail"].text(distance[end] + 0.08, tail[end], name, va="center")
axes["gaussian"].set(ylabel="$x_2$", yticks=[-2, 0, 2])
axes["tail"].set(xlabel=r"distance $\ell_2$", ylabel="$F_{ij}$", xlim=(0, 7.8), ylim=(1e-5, 1.3))
fig.colorbar(image, ax=axes["inverse_multiquadric"], ticks=[0, 0.5, 1], label="$F_{ij}$")
plt.show()

# %% [markdown]
# <a id="fig-similarity-kernels"></a>**Figure 5.1** The five similarities to a sample at the origin, at $\gamma_F$ = 1. Below:
# along the diagonal, on a log scale. The Manhattan distance gives diamonds where the Euclidean gives circles, and the two inverse
# forms keep distant samples coupled.

# %% [markdown]
# [The losses](losses.ipynb) will be quadratic forms built from $F$. Most stay above zero because its entries do, but $L_3$ needs
# $F$ to be semidefinite.
#
# <blockquote id="thm-similarity-psd">
#
# **Theorem 5.1** (All five are positive semidefinite)
#
# For any points and any $\gamma_F > 0$, each of the five matrices has $v^\top F v \ge 0$ for all real $v$.
#
# </blockquote>
#
# **Proof.** We write $F$ as an average of semidefinite matrices.
#
# *Gaussian and Laplacian.* Suppose that $F_{jk} = \mathbb E\, e^{\mathrm i\, \omega^\top (x_j - x_k)}$ for some random vector
# $\omega$. Then
#
# $$
# v^\top F v = \mathbb E\, \Bigl| \sum_j v_j e^{\mathrm i\, \omega^\top x_j} \Bigr|^2 \ge 0.
# $$
#
# A normal variable with variance $2\gamma_F$ has the characteristic function $e^{-\gamma_F z^2}$, and a Cauchy variable with
# scale $\gamma_F$ has $e^{-\gamma_F |z|}$. Give $\omega$ independent coordinates of one kind or the other. The characteristic
# functions multiply, which gives the Gaussian and the Laplacian.
#
# *The other three* are averages of Gaussians of different widths. For a standard normal $Z$, a unit exponential $S$, and
# $t \ge 0$,
#
# $$
# \begin{aligned}
# \mathbb E\, e^{-tS} &= 1/(1 + t), \\
# \mathbb E\, e^{-tZ^2/2} &= 1/\sqrt{1 + t}, \\
# \mathbb E\, e^{-t/(2Z^2)} &= e^{-\sqrt t}.
# \end{aligned}
# $$
#
# The first two are elementary integrals. For the third, call its left side $I(a)$, with $a = \sqrt t > 0$. Substitute $z \to a/z$
# in
#
# $$
# I'(a) = -\sqrt{\tfrac2\pi} \int_0^\infty \frac{a}{z^2}\, e^{-(z^2 + a^2/z^2)/2}\, dz,
# $$
#
# which becomes $-I(a)$. As $I$ is continuous with $I(0) = 1$, it is $e^{-a}$. Now put $t = \gamma_F \ell_2^2$ in the first two
# identities and $t = \gamma_F^2 \ell_2^2$ in the third. For each value of $S$ or $Z$, the matrix under the expectation is a
# Gaussian one. ∎

# %%
integrals, closed_forms = [], []
for t in [0.1, 1, 5]:
    integrals += [
        stats.expon.expect(lambda s, t=t: np.exp(-t * s)),
        stats.norm.expect(lambda z, t=t: np.exp(-t * z**2 / 2)),
        stats.norm.expect(lambda z, t=t: np.exp(-t / (2 * z**2))),
    ]
    closed_forms += [1 / (1 + t), (1 + t) ** -0.5, np.exp(-(t**0.5))]
check("the three identities hold", integrals, "==", closed_forms, 1e-7)

matrices = (f(l2, l1, g) for f in FORMULAS.values() for g in [1e-3, 1e-2, 0.1, 1, gamma_f])
check("no eigenvalue is negative", [np.linalg.eigvalsh(F)[0] for F in matrices], ">=", 0, 1e-10)

least = np.linalg.eigvalsh(np.exp(-0.01 * l1**2))[0]
print(f"A Gaussian of the Manhattan distance has the least eigenvalue {least:.2f}.")

# %% tags=["remove-cell"]
text_says("a Gaussian of the Manhattan distance fails here", least < -1e-10)

# %% [markdown]
# Not every pairing of a function with a distance works. A Gaussian of the *Manhattan* distance fails here, on the Heart data, so
# it is not among the five.
#
# ## From $I$ to $\mathbf{1}\mathbf{1}^\top$

# %% mystnb={"image": {"alt": "Three heat maps of a 569 by 569 matrix. The first is blank but for its diagonal, the second has two blocks that match the benign and malignant classes, and the third is near 1 almost everywhere."}} tags=["hide-input"]
wdbc, labels = data["wdbc"], load("wdbc").target
blocks = [wdbc[labels == k] for k in (0, 1)]
ordered = np.vstack([B[leaves_list(linkage(B, "average", optimal_ordering=True))] for B in blocks])
split, middles = len(blocks[0]), [len(blocks[0]) / 2, len(wdbc) - len(blocks[1]) / 2]
fig, axes = plt.subplots(1, 3, figsize=(7.4, 2.6), sharey=True)
for ax, g in zip(axes, [1, 0.05, 0.002], strict=True):
    image = ax.imshow(similarity_matrix(ordered, gamma_f=g), vmin=0, vmax=1, cmap="Purples")
    ax.axhline(split, color="black", lw=0.5)
    ax.axvline(split, color="black", lw=0.5)
    ax.set_xticks(middles, ["benign", "malignant"])
    ax.set_title(rf"$\gamma_F$ = {g}")
axes[0].set_yticks(middles, ["benign", "malignant"], rotation=90, va="center")
fig.colorbar(image, ax=axes, label="$F_{ij}$", shrink=0.85)
plt.show()

# %% [markdown]
# <a id="fig-similarity-heat"></a>**Figure 5.2** The Gaussian $F$ on WDBC, with rows sorted by class and then by similarity. A
# large $\gamma_F$ leaves only the diagonal, and a small one couples everything. In between, $F$ shows the classes, though it uses
# no label.

# %% [markdown]
# To say where a matrix lies between those ends, count each row's neighbours, weighted by their similarity.
#
# <blockquote id="def-similarity-mass">
#
# **Definition 5.1** (Neighbour mass)
#
# The *neighbour mass* of row $i$ is $m_i = \sum_{j:\, x_j \ne x_i} F_{ij}$. That of a data set is the median of the $m_i$.
#
# </blockquote>
#
# A mass of 2 may be two very near neighbours or twenty at a similarity of 0.1. Exact duplicates are left out, because their
# similarity is 1 whatever $\gamma_F$ is. The mass limits how much $F$ can matter: if the rows are distinct and none has a mass
# above 0.01, each of our losses is within 1% of the standard one ([Theorem 6.1](losses.ipynb#thm-losses-reduction)).
#
# <blockquote id="thm-similarity-limits">
#
# **Theorem 5.2** (The two limits)
#
# Let the rows be distinct, with $n \ge 2$. For each of the five similarities:
#
# 1. $F \to \mathbf 1 \mathbf 1^\top$ as $\gamma_F \to 0$, and $F \to I$ as $\gamma_F \to \infty$.
# 2. Every neighbour mass strictly between 0 and $n - 1$ is reached at exactly one $\gamma_F$.
#
# </blockquote>
#
# **Proof.** Off the diagonal the distance is positive, so each formula falls continuously and strictly from 1 to 0 as $\gamma_F$
# grows. Hence each $m_i$ falls in the same way from $n - 1$ to 0. So does the $k$-th smallest of them for every $k$, and so does
# the median, which therefore takes each value in between exactly once. ∎
#
# With duplicates, the second limit keeps a block of ones for each group of equal rows.
#
# ### Solving for $\gamma_F$
#
# The theorem lets us ask for a mass and find $\gamma_F$ by bisection. We work with $s = \log\gamma_F$, since the answer may have
# any order of magnitude.
#
# <blockquote id="alg-similarity-root">
#
# **Algorithm 5.1** (The $\gamma_F$ for a given mass)
#
# Let $m(s)$ be the neighbour mass at $\gamma_F = e^s$, and $m^*$ a target that it can reach.
#
# 1. Start with the interval $[-1, 1]$, and double it until $m$ is above $m^*$ at its left end and below at its right.
# 2. If $m > m^*$ at the midpoint, keep the right half. Otherwise keep the left.
# 3. Repeat step 2 until the interval is short, and return $e^s$ for its midpoint.
#
# </blockquote>


# %% tags=["nbval-ignore-output"]
def masses(dataset, similarity, gamma_f):
    l2, l1 = distances[dataset]
    return FORMULAS[similarity](l2, l1, gamma_f).sum(axis=1, where=l2 > 0)


def solve_gamma_f(dataset, similarity, target):
    def too_wide(s):
        return np.median(masses(dataset, similarity, np.exp(s))) > target

    most = np.median(masses(dataset, similarity, 0))
    if not 0 < target < most:
        raise ValueError(f"On {dataset} the mass must be between 0 and {most:g}.")
    low, high = -1, 1
    while too_wide(high) or not too_wide(low):
        low, high = 2 * low, 2 * high
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (middle, high) if too_wide(middle) else (low, middle)
    return np.exp((low + high) / 2)


wide, narrow = ([f(l2, l1, g) for f in FORMULAS.values()] for g in [1e-14, 1e24])
check("a tiny gamma_f gives all ones", wide, "==", 1, 1e-8)
check("a huge gamma_f leaves only equal rows coupled", narrow, "==", l2 == 0, 1e-8)

rows = {
    (target, name): {
        "bisection": solve_gamma_f(dataset, name, target),
        "package": estimate_gamma_f(X, similarity=name, neighbor_mass=target),
    }
    for target in [0.01, mass, 200]
    for name in FORMULAS
}
table = pd.DataFrame(rows).T
ratios = table["package"] / table["bisection"]
check("the package agrees with bisection, as a ratio", ratios, "==", 1, 0.01)
show_table(table.loc[mass], ".4g")

# %% [markdown]
# <a id="tab-similarity-root"></a>**Table 5.1** The $\gamma_F$ that gives the Heart data a neighbour mass of 2 under each
# similarity, from [Algorithm 5.1](#alg-similarity-root) and from the package.

# %% [markdown]
# Each step costs a pass over $F$. The package's `estimate_gamma_f` solves the same equation in fewer passes, and clamps a mass
# that the data cannot reach. Above 1,024 rows it may miss by a few per cent.
#
# ## Where $F$ does nothing
#
# On standardised data with $d$ features, none of them constant, the mean of $\ell_2^2$ over all pairs is $2d$. So a typical entry
# of the Gaussian $F$ is about $e^{-2d\gamma_F}$, and a $\gamma_F$ that suits 3 features leaves only the diagonal at 60.

# %% mystnb={"image": {"alt": "A log-log plot of neighbour mass against gamma F. Seven curves start at several hundred and fall steeply, Sonar first and Haberman last. All but Haberman's are below 0.01 before the shaded range from 32 to 4,096 begins."}} tags=["hide-input"]
fig, ax = plt.subplots(figsize=(4.8, 4))
gammas = 2.0 ** np.arange(-10, 12.1, 0.5)
for name, colour, marker in zip(STUDY_DATASETS, PALETTE, "osv^D<>", strict=True):
    curve = [np.median(masses(name, "gaussian", g)) for g in gammas]
    label = f"{name}, $d$ = {data[name].shape[1]}"
    ax.loglog(gammas, np.maximum(curve, 1e-30), color=colour, marker=marker, ms=3, label=label)
ax.axhspan(0.5, 8, color="0.92", zorder=0)
ax.axvspan(2**5, 2**12, color="0.8", alpha=0.5, lw=0, zorder=0)
ax.set(xlabel=r"$\gamma_F$", ylabel="neighbour mass", ylim=(1e-4, 2e3), xlim=(2**-10, 2**12))
fig.legend(loc="outside upper center", ncols=3)
plt.show()

# %% [markdown]
# <a id="fig-similarity-mass"></a>**Figure 5.3** The neighbour mass of the Gaussian $F$ on the seven data sets, standardised. The
# horizontal band is the range that the study searches for the SVM. The vertical band is the range of $\gamma_F$ in the author's
# earlier code.

# %% [markdown]
# No one $\gamma_F$ suits all the sets. The author's earlier code searches from $2^5$ to $2^{12}$ on standardised features
# [(Portera, 2026c)](../book/references.bib#portera2026sloss). [Table 5.2](#tab-similarity-sets) takes $2^5$, where $F$ is farthest
# from $I$.

# %% tags=["hide-input"]
rows, coupled_share = {}, {}
for name in STUDY_DATASETS:
    sums = np.exp(-32 * distances[name][0] ** 2).sum(axis=1) - 1
    coupled_share[name] = np.mean(sums > 0.01)
    rows[name] = {
        f"inverse width for mass {mass}": solve_gamma_f(name, "gaussian", mass),
        "row sum": sums.mean(),
        "without duplicates": masses(name, "gaussian", 32).mean(),
    }
table = pd.DataFrame(rows).T
show_table(table)

# %% [markdown]
# <a id="tab-similarity-sets"></a>**Table 5.2** The Gaussian $F$ on the seven sets, standardised: the inverse width $\gamma_F$ that gives a mass
# of 2, and the mean off-diagonal row sum at $\gamma_F = 2^5$. The sum is given first with duplicate rows, since a loss counts
# them, and then without.

# %% tags=["remove-cell"]
nearly_identity, breast = table["row sum"].drop(["haberman", "breast"]), table.loc["breast"]
text_says("on five sets a correlated loss is nearly the standard one", nearly_identity.max() < 0.02)
text_says(
    "on Breast nearly all of the sum comes from duplicates",
    breast["without duplicates"] < breast["row sum"] / 10,
)
glue("similarity-row-sum", nearly_identity.max(), ".3f")
glue("similarity-coupled", max(coupled_share[name] for name in nearly_identity.index), ".1%")
glue("similarity-range", table.iloc[:, 0].max() / table.iloc[:, 0].min(), ".0f")

# %% [markdown]
# On Sonar, Heart, Iono, WDBC and German the mean row sum is at most <span title="similarity-row-sum">0.012</span>, and at most
# <span title="similarity-coupled">4.3%</span> of the rows have a sum above 0.01. Unless the errors fall on those rows, a
# correlated loss is nearly the standard one. On Breast, nearly all of the sum comes from duplicates. Only on Haberman, with three
# features, is the typical row still coupled to distinct rows. We do not know the paper's own grid, so this says nothing of its
# results. It shows that "no difference from the standard loss" means little until the mass is known.
#
# The $\gamma_F$ for a mass of 2 varies by a factor of <span title="similarity-range">183</span> over these sets. So the package
# asks for `neighbor_mass`, and by default solves for `gamma_f`. If you set a `gamma_f` that leaves $F$ at the identity, you get a
# warning.
#
# ## One similarity for two classes
#
# If one class is tight and the other diffuse, as in Breast and Iono, a single $\gamma_F$ can couple the first and miss the
# second. Here are their rows' masses at the three settings that the study searches for the SVM, and at a higher one.


# %% mystnb={"image": {"alt": "Strip plots for Breast and Iono at masses 0.5, 2, 8 and 32. Benign and good rows have masses of 1 to 100. Malignant and bad rows lie many orders of magnitude lower, and only Iono's bad rows catch up, at mass 32."}} tags=["hide-input"]
def masses_by_class(name, similarity, mass):
    m, bunch = masses(name, similarity, solve_gamma_f(name, similarity, mass)), load(name)
    return {label: m[bunch.target == k] for k, label in enumerate(bunch.target_names)}


rng = np.random.default_rng(1)
fig, axes = plt.subplots(1, 2, figsize=(7.2, 3.3), sharey=True)
for ax, name in zip(axes, ["breast", "iono"], strict=True):
    for place, target in enumerate(class_masses):
        for k, (label, m) in enumerate(masses_by_class(name, "gaussian", target).items()):
            x, m = place + 0.4 * k - 0.2, np.maximum(m, 1e-8)
            style = {"color": PALETTE[[5, 1][k]], "marker": "o^"[k], "s": 7, "alpha": 0.5, "lw": 0}
            jitter = rng.uniform(-0.13, 0.13, len(m))
            ax.scatter(x + jitter, m, label=None if place else label, **style)
            ax.hlines(np.median(m), x - 0.18, x + 0.18, color="black")
    ax.axhline(0.01, color="black", ls="--", lw=0.8)
    ax.set(yscale="log", xlabel="neighbour mass of the data set", title=name)
    ax.set_xticks(range(len(class_masses)), class_masses)
    ax.legend(loc="upper left", ncols=2, markerscale=2.5)
axes[0].set(ylabel="mass of the row, $m_i$", ylim=(3e-9, 1e4))
plt.show()

# %% [markdown]
# <a id="fig-similarity-classes"></a>**Figure 5.4** The neighbour mass of every row under the Gaussian $F$, by class. Bars are the
# medians, and masses below $10^{-8}$ are drawn at $10^{-8}$. Below the dashed line a row is, in effect, not coupled at all.

# %% tags=["hide-input"]
sparse = pd.DataFrame(
    {
        (name, similarity): {
            f"mass {target}": np.median(masses_by_class(name, similarity, target)[label])
            for target in class_masses
        }
        for name, label in [("breast", "malignant"), ("iono", "bad")]
        for similarity in ["gaussian", "laplacian", "inverse_quadratic"]
    }
).T
show_table(sparse.map(lambda m: f"{m:.2g}" if m >= 1e-4 else "<0.0001"))

# %% [markdown]
# <a id="tab-similarity-sparse"></a>**Table 5.3** The median neighbour mass in the diffuse class: the malignant rows of Breast, and
# the bad returns of Iono. Each column is for one mass of the whole data set.

# %% tags=["remove-cell"]
quoted = sparse.reindex(columns=["mass 8", "mass 32"])
heavy = quoted.xs("inverse_quadratic", level=1)
text_says("on Iono a mass of 32 couples both classes", (quoted.loc["iono", "mass 32"] > 1).all())
text_says(
    "at a mass of 32 the typical malignant row of Breast is still almost alone",
    (quoted.loc["breast", "mass 32"][["gaussian", "laplacian"]] < 0.1).all(),
)
text_says("the heavy tail reaches both classes at a mass of 8", (heavy["mass 8"] > 0.5).all())

# %% [markdown]
# On Iono, a mass of 32 couples both classes ([Table 5.3](#tab-similarity-sparse)). On Breast, with the Gaussian or the Laplacian, the typical malignant row is still
# almost alone. A loss that adds the neighbours' errors then acts mainly on the benign class, partly as a class weight. The heavy
# tail of `inverse_quadratic` reaches both classes of both sets at a mass of 8, which is why the study's SVM tries it.
#
# So when the classes differ in spread, look at the mass of each, and try a heavy tail. You can also pass your own similarity, as
# a callable `X -> F`, or give each feature [its own $\gamma_F$](anisotropic.ipynb). A network sees only a batch's block of $F$,
# which lowers the mass; [the PyTorch chapter](pytorch.ipynb) corrects for that.
#
# ## Notes
#
# The geometry of the training inputs also enters the V-matrix of
# [Vapnik and Izmailov (2015)](../book/references.bib#vapnik2015vmatrix), and the regulariser of
# [Belkin et al. (2006)](../book/references.bib#belkin2006). Since prediction never needs $F$, it can instead be built from facts
# known only for the training rows, such as their batch. Those are called *privileged information*
# [(Lopez-Paz et al., 2016)](../book/references.bib#lopezpaz2016), and the package takes them as `side_info`.
# [F from side information](side_info.ipynb) tests whether that helps.
#
# ## Exercises
#
# **1. A Gaussian of the Manhattan distance.** Show, with the corners of a unit square, that $\exp(-\gamma_F \ell_1^2)$ need not
# be positive semidefinite.
#
# <details><summary>Solution</summary>
#
# Put $q = e^{-\gamma_F}$. Each corner has the similarities $q$, $q$ and $q^4$ to the others. If $v$ alternates between $+1$ and
# $-1$ round the square, then $Fv = (1 - 2q + q^4)\, v$. At $q = 0.8$ this eigenvalue is $-0.1904$. With the Euclidean distance,
# $q^4$ becomes $q^2$ and the eigenvalue is $(1 - q)^2$.
#
# </details>
#
# **2. Units.** Every feature is multiplied by 1,000. What happens to the automatic $\gamma_F$, and to $F$? What if only one
# feature is?
#
# <details><summary>Solution</summary>
#
# Dividing $\gamma_F$ by $10^6$, or by $10^3$ for the exponential and the Laplacian, restores every entry of $F$ and so the mass.
# Only one $\gamma_F$ has that mass, so the automatic $F$ is unchanged. If only one feature is scaled, it dominates the distance,
# and $F$ finds neighbours in that feature alone. The mass is still as requested, so nothing warns you. Standardise first.
#
# </details>

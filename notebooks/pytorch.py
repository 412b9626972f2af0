# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The losses in PyTorch
#
# The SVM needed a new solver before it could use our losses. A network seems to need nothing. Let
# $\xi_i$ be the binary cross-entropy (BCE) of sample $i$, and $A$ the coupling matrix built from the
# similarities $F$ (see [Notation](../book/notation.md)). Write down $L = u^\top Au$ with $u = \sqrt{\xi}$, and
# call `backward`. That one line has two traps. Its gradient turns to NaN once the
# network is sure of a sample, and a mini-batch weakens the coupling. This chapter removes both,
# shows what the loss costs, and measures what it does to a network's probabilities.
#
# [Portera (2026)](../book/references.bib#portera2026) trains networks of up to four layers, and computes $F$ beforehand. The six
# losses are [our reconstruction](losses.ipynb), and the results and methods below are this book's.
# You can change these settings.

# %% tags=["parameters"]
loss, mass, batch_size = "signed", 2.0, 64  # of the training loop; the mass is within a batch
calibration_mass = 8.0  # of the last experiment
seed = 0

# %% tags=["hide-input"]
from functools import partial
from itertools import combinations, product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS, check, glue, show_table, text_says
from scipy.special import expit
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from corrloss import coupling_matrix, similarity_matrix
from corrloss.nn import (
    CorrelatedMLPClassifier,
    blocked_similarity,
    correlated_loss,
    factored_similarity,
)
from corrloss.similarity import SIMILARITIES

NAMES = list(LABELS)  # "standard", then L1 to L6
rng = np.random.default_rng(seed)


def bce(logits, target):
    return binary_cross_entropy_with_logits(logits, target, reduction="none")


def gradient(function, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(function(x), x)[0]


# %% [markdown]
# ## A training loop to paste
#
# Two things change from an ordinary loop. The similarity's inverse width $\gamma_F$ is chosen once,
# from the training rows, and the criterion takes the batch's features as a third argument. Paste it with
# the settings above.

# %% tags=["nbval-ignore-output"]
import torch
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from torch import nn

from corrloss import estimate_gamma_f
from corrloss.datasets import load
from corrloss.nn import CorrelatedBCEWithLogitsLoss

X, y = load("wdbc", return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed)
scaler = StandardScaler().fit(X_train)
X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)

gamma_f = estimate_gamma_f(X_train, neighbor_mass=mass, batch_size=batch_size)
criterion = CorrelatedBCEWithLogitsLoss(loss=loss, gamma_f=gamma_f)

torch.manual_seed(seed)
network = nn.Sequential(nn.Linear(30, 32), nn.ReLU(), nn.Linear(32, 1))
optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
data = torch.utils.data.TensorDataset(torch.tensor(X_train).float(), torch.tensor(y_train))
for _ in range(20):
    for x, target in torch.utils.data.DataLoader(data, batch_size=batch_size, shuffle=True):
        optimizer.zero_grad()
        criterion(network(x), target, x).backward()
        optimizer.step()

predicted = network(torch.tensor(X_test).float())[:, 0] > 0
accuracy = (predicted.numpy() == y_test).mean()
print(f"test accuracy: {accuracy:.3f}")

# %% tags=["remove-cell"]
text_says("the loop trains the network, to an accuracy above 0.93", accuracy > 0.93)

# %% [markdown]
# With more than two classes, use `CorrelatedCrossEntropyLoss` in the same way. At $F = I$ it
# must be PyTorch's own cross-entropy.

# %%
from corrloss.nn import CorrelatedCrossEntropyLoss

logits, classes, x = torch.randn(64, 3), torch.randint(3, (64,)), torch.randn(64, 30)
coupled = CorrelatedCrossEntropyLoss(loss="coupled", gamma_f=0.05)(logits, classes, x)
at_identity = CorrelatedCrossEntropyLoss(similarity="precomputed")(logits, classes, torch.eye(64))
check(
    "At F = I it is the cross-entropy",
    at_identity,
    "==",
    nn.CrossEntropyLoss()(logits, classes),
    tol=1e-5,
)
check("L1 adds terms for the pairs", coupled, ">", at_identity)

# %% [markdown]
# For other errors, such as squared residuals, call `correlated_loss(errors, F, target)`. For
# scikit-learn's interface, use `CorrelatedMLPClassifier`. The criteria take these options of PyTorch's own.
#
# | Option | In a correlated loss |
# |---|---|
# | `weight`, `pos_weight` | They give each row a weight $s_i$, and each pair $\sqrt{s_is_j}$. Both are buffers. |
# | `ignore_index` | An ignored row has no error, and is coupled to no other row. |
# | `label_smoothing` | It changes each row's error. $L_2$, $L_3$ and $L_6$ still compare the unsmoothed classes. |
# | Labels or errors of shape $(b, m)$ | Each of the $m$ columns is coupled separately, through the same $F$, and the loss is their mean. |
# | `reduction` | `"mean"` or `"sum"`. A loss over pairs has no value for a single row, so there is no `"none"`. |
#
# If rows come in known groups, use `similarity="same_group"`, and pass each row's integer label as the
# third argument. Here one row is ignored, which must be the same as leaving it out.

# %%
groups, padded = torch.arange(64) // 4, classes.clone()
padded[0] = -100
grouped = CorrelatedCrossEntropyLoss(loss="smooth", similarity="same_group", label_smoothing=0.1)
ignored, removed = grouped(logits, padded, groups), grouped(logits[1:], classes[1:], groups[1:])
check("An ignored row is as if removed", ignored, "==", removed, tol=1e-5)

# %% [markdown]
# The criteria compile with `torch.compile(fullgraph=True)`, and work with `torch.func`, forward-mode
# differentiation and second derivatives. They always check shapes. They check values, such as a target's range
# or the symmetry of $F$, only in eager mode on the CPU, because reading a value would break a graph or make the
# CPU wait for a device. So run one batch that way first.
#
# ## The gradient is a weight on each sample
#
# On a batch of $b$ rows the criterion is $L/b$. The network's parameters $\theta$ reach it only
# through the errors, because $F$ is held fixed even when it is made from the network's own embeddings.
#
# <blockquote id="thm-pytorch-weights">
#
# **Theorem 12.1** (A correlated loss is a reweighted BCE)
#
# Let every $\xi_i > 0$, with the effective weights $p_i = (Au)_i/u_i$. Then
#
# $$
# L = \sum_i p_i\,\xi_i
# \qquad\text{and}\qquad
# \nabla_\theta L = \sum_i p_i\,\nabla_\theta\,\xi_i .
# $$
#
# </blockquote>
#
# **Proof.** Since $\xi_i = u_i^2$, the first sum is $\sum_i u_i(Au)_i = L$. Since $A$ is symmetric,
# $\partial L/\partial u_i = 2(Au)_i$, and $\partial u_i/\partial\xi_i = 1/(2u_i)$. Their product is
# $p_i$, and the chain rule gives the second sum. ∎
#
# So one weighted sum, with the weights *treated as constants*, has both the right value and the
# right gradient. (Its second derivative lacks a term, which the package adds.) We check it against automatic differentiation.


# %%
def naive(errors, A):
    u = errors.sqrt()
    return u @ A @ u / len(u)


F, u = similarity_matrix(rng.normal(size=(8, 2))), torch.tensor(rng.uniform(0.1, 2, 8))
matrices = [torch.tensor(coupling_matrix(F, np.arange(8) % 2, name)) for name in NAMES]
slopes = torch.stack([8 * gradient(partial(naive, A=A), u**2) for A in matrices])
check("The slopes are the weights", slopes, "==", torch.stack(matrices) @ u / u, tol=1e-8)

# %% [markdown]
# The weights show what each loss asks of a network. We train one with plain BCE on two noisy
# moons, and see how each loss would weigh its errors.

# %% mystnb={"image": {"alt": "Six scatter plots of weight against error. For L1 and L2 the weights are above 1 and peak at moderate errors. For L4 they form a band above 1. For L3 a few are negative. For L5 and L6 they dip below zero at small errors, and for L5 they rise well above 1 at the largest."}} tags=["hide-input"]
X, y = make_moons(150, noise=0.3, random_state=seed)
model = CorrelatedMLPClassifier(loss="standard", calibrate=False, random_state=seed).fit(X, y)
xi = np.logaddexp(0, (1 - 2 * y) * model.decision_function(X))
F, weights = similarity_matrix(X, neighbor_mass=4), {}
fig, axes = plt.subplots(2, 3, figsize=(7.2, 4.2), sharex=True, sharey=True)
for ax, name in zip(axes.flat, NAMES[1:], strict=True):
    weights[name] = coupling_matrix(F, y, name) @ np.sqrt(xi) / np.sqrt(xi)
    ax.scatter(xi, weights[name], s=7, color=COLORS[name])
    ax.axhline(1, color=COLORS["standard"], linestyle="--", linewidth=0.8)
    ax.set(title=LABELS[name], xscale="log")
    ax.set_yscale("symlog", linthresh=1)
fig.supxlabel(r"error $\xi_i$", fontsize=9)
fig.supylabel("weight $p_i$", fontsize=9)
plt.show()

# %% [markdown]
# <a id="fig-pytorch-weights"></a>**Figure 12.1** The weight of each sample against its error, for one
# trained network and a neighbour mass of 4. Plain BCE is the dashed line at 1. $L_1$ and $L_2$ stress
# samples that are nearly right but have wrong neighbours. $L_4$ looks only at density. $L_3$, $L_5$ and $L_6$
# give some samples a negative weight, which pushes their error up.

# %%
monotone = [weights[name] for name in ["coupled", "same_class", "density"]]
check("L1, L2, L4: no weight is below 1", monotone, ">=", 1, tol=1e-9)

# %% tags=["remove-cell"]
negative = [weights[name].min() < 0 for name in ["signed", "smooth", "same_class_smooth"]]
text_says("L3, L5 and L6 give some samples a negative weight", all(negative))

# %% [markdown]
# The weights of $L_1$, $L_2$ and $L_4$ are never below 1, so those losses are larger than BCE. That
# alone changes little, since Adam divides each gradient by its running size. What matters is how
# the weights differ from sample to sample.
#
# ## The square root at zero
#
# The weight $p_i$ divides by $u_i$, so it can grow without bound as an error vanishes. In exact
# arithmetic that is harmless, because the BCE's own slope vanishes faster.
#
# <blockquote id="thm-pytorch-bounded">
#
# **Theorem 12.2** (The gradient in the logit stays bounded)
#
# Let $\xi_i = \log(1 + e^{-y_if_i})$ for the logit $f_i$. Then
#
# $$
# \Bigl|\frac{\partial L}{\partial f_i}\Bigr| \le |(Au)_i|\,\min(u_i, 1/u_i).
# $$
#
# </blockquote>
#
# **Proof.** The slope $|\partial\xi_i/\partial f_i|$ is $1 - 1/(1 + e^{-y_if_i}) = 1 - e^{-\xi_i}$, which is at most
# $\xi_i = u_i^2$ and at most 1. Multiply by $|p_i| = |(Au)_i|/u_i$. ∎
#
# Split $(Au)_i$ into $A_{ii}u_i$ and the neighbours' part, $s_i = \sum_{j \ne i}A_{ij}u_j$. The bound is then
# at most $A_{ii} + |s_i|$, whatever $f_i$ is. The theorem's bound is nearly attained by very small and very large errors.

# %%
F, signs = torch.tensor(similarity_matrix(rng.normal(size=(200, 2)))), torch.arange(200) % 2 * 2 - 1
logits = torch.tensor(rng.normal(scale=5, size=200))
u, ratios = softplus(-signs * logits).sqrt(), []
for name in NAMES:
    A = coupling_matrix(F, signs, name)
    slopes = 200 * gradient(lambda f, A=A: naive(softplus(-signs * f), A), logits)
    ratios.append(slopes.abs() / ((A @ u).abs() * torch.minimum(u, 1 / u)))
check("The slope over its bound is at most 1", torch.stack(ratios), "<=", 1, tol=1e-6)

# %% tags=["remove-cell"]
attained = [(ratio[rows] > 0.999).any() for ratio in ratios for rows in (u < 1, u > 1)]
text_says("the bound is nearly attained by very small and very large errors", all(attained))

# %% [markdown]
# In floating point, a small error is rounded to exactly 0. Automatic differentiation then multiplies
# the root's infinite slope by a tiny or zero one, and the weight $p_i$ divides by zero. The usual cure,
# $\sqrt{\xi + \delta}$, works if $\delta$ suits the precision. Too large a $\delta$ changes the loss, and too
# small a one multiplies a rounding error by $1/\sqrt\delta$. We need no such constant: where an
# error is exactly 0, we use the weight $A_{ii}$. That is the true derivative when $s_i = 0$. Otherwise it
# drops from the gradient in $f_i$ a term of at most $u_i|s_i|$, for the tiny true $u_i$.
#
# <blockquote id="alg-pytorch">
#
# **Algorithm 12.1** (One step of training with a correlated loss)
#
# **Input:** a batch of $b$ rows, their labels, and $\gamma_F$.
#
# 1. Compute the logits and their errors $\xi$.
# 2. Build the batch's $F$, and $A$ from that.
# 3. Without gradients, set $u \leftarrow \sqrt\xi$, and $p_i \leftarrow (Au)_i/u_i$, or $A_{ii}$ where $u_i = 0$.
# 4. Back-propagate $\frac1b\sum_ip_i\xi_i$, and take the optimiser's step.
#
# </blockquote>
#
# Here it is as a module. Its value and gradient must be those of $u^\top Au/b$ at moderate logits, and
# the package's at any.


# %%
class CorrelatedBCE(nn.Module):
    def __init__(self, loss, gamma_f):
        super().__init__()
        self.loss, self.gamma_f = loss, gamma_f

    def forward(self, logits, target, x):
        errors = binary_cross_entropy_with_logits(logits, target, reduction="none")
        with torch.no_grad():
            F = torch.exp(-self.gamma_f * (x[:, None] - x).square().sum(-1))
            A, u = coupling_matrix(F, target, self.loss), errors.sqrt()
            weights = torch.where(u > 0, A @ u / u, A.diagonal())
        return (weights * errors).mean()


x, target, moderate = torch.randn(8, 2), torch.arange(8.0) % 2, torch.linspace(-3, 3, 8)
extreme = torch.tensor([-17.0, 17, -200, 200, 200, -200, 0, 1])
ratios, gaps = [], []
for name in NAMES:
    ours = partial(CorrelatedBCE(name, 0.5), target=target, x=x)
    theirs = partial(CorrelatedBCEWithLogitsLoss(loss=name, gamma_f=0.5), target=target, features=x)
    A = coupling_matrix(torch.exp(-0.5 * torch.cdist(x, x) ** 2), target, name)
    for other, f in [(lambda f, A=A: naive(bce(f, target), A), moderate), (theirs, extreme)]:
        ratios.append(ours(f) / other(f))
        gaps.append(gradient(ours, f) - gradient(other, f))
check("The ratio of the values is 1", torch.stack(ratios), "==", 1, tol=1e-4)
check("The gradients' difference is 0", torch.stack(gaps), "==", 0, tol=1e-4)

# %% [markdown]
# To compare the cures, take $L_1$ on two neighbours of the negative class. One has a logit of 0, and
# the network grows ever surer of the other.

# %% tags=["nbval-ignore-output"]
F, target = torch.tensor([[1, 0.5], [0.5, 1]]), torch.zeros(2)
ways = {
    "exact": lambda f: naive(softplus(f.double()), F.double()),
    "√ξ": lambda f: naive(bce(f, target), F),
    "√(ξ + 1e-30)": lambda f: naive(bce(f, target) + 1e-30, F),
    "√(ξ + 1e-7)": lambda f: naive(bce(f, target) + 1e-7, F),
    "corrloss": lambda f: correlated_loss(bce(f, target), F),
}
table = pd.DataFrame(
    {
        name: {f: gradient(way, torch.tensor([f, 0.0]))[0].item() for f in (-5, -10, -17, -100)}
        for name, way in ways.items()
    }
)
show_table(table.T.rename_axis(columns="logit").map("{:.1e}".format))

# %% [markdown]
# <a id="tab-pytorch-cures"></a>**Table 12.1** The gradient in the sure sample's logit, by each way to take the root. The exact
# row is computed in `float64`, and the others in `float32`. `inf` and `nan` are what PyTorch returns, and either would ruin the network's weights.

# %%
off = table.sub(table["exact"], axis=0).abs()
u = np.sqrt(np.logaddexp(0, table.index))
dropped = u * 0.5 * np.sqrt(np.log(2)) / 2  # uᵢsᵢ, divided by b = 2
check("The package's error over uᵢsᵢ/b is at most 1", off["corrloss"] / dropped, "<=", 1, tol=1e-3)

# %% tags=["remove-cell"]
text_says("the bare root fails", not np.isfinite(table["√ξ"]).all())
text_says("a tiny δ fails", off["√(ξ + 1e-30)"].max() > 1)
near = off[["corrloss", "√(ξ + 1e-7)"]].max(axis=None) < 1e-4
text_says("a well-chosen δ and the package are within 0.0001 of the exact gradient", near)

# %% [markdown]
# In [Table 12.1](#tab-pytorch-cures) the bare root fails, and so does a tiny $\delta$. A well-chosen $\delta$ and the package are both within
# $10^{-4}$ of the exact gradient. Once the error has been rounded to 0, neither has its digits right.
# Half-precision inputs are promoted to `float32` first, also under autocast.
#
# ## What a mini-batch does to $F$
#
# The mean of the BCE over a random batch is an unbiased estimate of its mean over the training set.
# That fails for a loss over pairs: a batch holds a fraction $b/n$ of the $n$ rows, but only about
# $(b/n)^2$ of the pairs.
#
# <blockquote id="thm-pytorch-batch">
#
# **Theorem 12.3** (A batch dilutes the coupling)
#
# Fix the errors. Draw $b$ of the $n$ rows uniformly without replacement, and let $L_B$ be one of the
# six losses, built from that batch's block of $F$. With $q = (b - 1)/(n - 1)$,
#
# $$
# \mathbb E\,\frac{L_B}{b} = (1 - q)\,\frac1n\sum_i \xi_i + q\,\frac Ln .
# $$
#
# </blockquote>
#
# **Proof.** By [(6.3)](losses.ipynb#eq-losses-pairs), each of the six has the form $\sum_i\xi_i + \sum_{i<j}F_{ij}\,h_{ij}$, where
# $h_{ij}$ depends on rows $i$ and $j$ alone. A row is in the batch with probability $b/n$, and a pair with
# probability $qb/n$. So $\mathbb E\,L_B = (b/n)\bigl(\sum_i\xi_i + q\,(L - \sum_i\xi_i)\bigr)$. ∎
#
# The check averages over all the batches of 3 rows out of 8.

# %%
F, y, u = similarity_matrix(rng.normal(size=(8, 2))), np.arange(8) % 2, rng.uniform(0.3, 1.5, 8)
batches, q = [list(rows) for rows in combinations(range(8), 3)], 2 / 7
expected, built, sliced = [], [], []
for name in NAMES:
    A = coupling_matrix(F, y, name)
    expected.append((1 - q) * (u @ u) / 8 + q * (u @ A @ u) / 8)
    built.append([u[B] @ coupling_matrix(F[B][:, B], y[B], name) @ u[B] / 3 for B in batches])
    sliced.append([u[B] @ A[B][:, B] @ u[B] / 3 for B in batches])
check("The batches have the theorem's mean", np.mean(built, axis=1), "==", expected, tol=1e-9)
check("Up to L3, a block of A is right", sliced[:4], "==", built[:4], tol=1e-9)
check(
    "From L4 on, it gives too much",
    np.mean(sliced[4:], axis=1),
    ">",
    1.001 * np.array(expected[4:]),
)

# %% [markdown]
# This has two consequences.
#
# **Choose $\gamma_F$ for the batch.** With $n = 10{,}000$ and $b = 64$, $q$ is under 1%, and a loss
# tuned on the whole set is all but plain BCE. So for a network the package counts the
# [neighbour mass](similarity.ipynb) within a batch: `estimate_gamma_f(X, batch_size=b)` solves for a
# mass $1/q$ times as large on the training set. The similarity becomes wider, so a network couples
# errors over a greater distance than an SVM with the same `neighbor_mass`.
#
# **Slice $F$, never $A$.** The last line of the check shows that a block of the full $A$ is the
# wrong matrix for $L_4$ to $L_6$. Its diagonal still counts neighbours that are not in the batch.
#
# ## The cost of $F$
#
# The criterion needs only a few products of $F$ with a vector, so the work is in getting $F$.
#
# | $F$ | Time for a step | Memory |
# |---|---|---|
# | Computed for each batch | $O(b^2d)$ | $O(b^2)$ |
# | Precomputed, then sliced | $O(b^2)$, after $O(n^2d)$ once | $O(n^2)$ |
# | In blocks of $k$ rows | $O\bigl(bd\,(k + \log b)\bigr)$ | $O(bk)$ |
# | Factored, with rank $k$ | $O(bdk)$ | $O(bk)$ |
#
# Here $d$ is the number of features, and all but the second can come from embeddings.
# The first line is the cost that the paper gives for its criterion. For scale, a first layer of
# width $h$ costs $O(bdh)$, so $F$ is like one more layer of width $b$, with no backward pass. An
# epoch computes $nb$ similarities, so precomputing all $n^2$ can pay only after $n/b$ epochs, and
# only if $d$ is large, since cutting out a block is not free either. [Speed and scale](speed.ipynb) has the measured times. To use a precomputed $F$,
# have the loader return row numbers, so that $F$ is shuffled with the rows:

# %%
F = torch.tensor(similarity_matrix(X_train, gamma_f=gamma_f))
precomputed = CorrelatedBCEWithLogitsLoss(loss=loss, similarity="precomputed")

rows = torch.randperm(len(data))[:batch_size]
x, target = data[rows]
value = precomputed(network(x), target, F[rows][:, rows]).item()
direct = criterion(network(x), target, x).item()
check("The loss is the same either way", value, "==", direct, tol=1e-4 * direct)

# %% [markdown]
# ### Two cheap forms
#
# For batches of thousands, $b^2$ is too much, and the paper names a cheaper $F$ as future work. The
# obvious shortcuts are unsafe. Dropping all but the large entries can make $F$ indefinite, and then
# nothing keeps
# $L_3$ above zero. A truncated eigendecomposition can have negative entries, and then nothing keeps
# $L_4$ to $L_6$ above zero. We want forms that keep both properties.
#
# - `blocked_similarity` halves the batch along random directions until each group has at most $k$
#   rows. It keeps $F$ within the groups and puts 0 between them.
# - `factored_similarity` takes $k$ rows as landmarks. Let $S$ be the $b \times k$ similarities of all
#   rows to them, $W$ the $k \times k$ similarities among them, and $D = \operatorname{diag}(W\mathbf 1)$.
#   It uses $\Phi\Phi^\top$ with $\Phi = SD^{-1/2}$, plus the diagonal matrix that restores $F_{ii} = 1$.
#   Unlike the blocks, this does not become exact at $k = b$, where $\Phi\Phi^\top = FD^{-1}F$.
#
# <blockquote id="thm-pytorch-cheap">
#
# **Theorem 12.4** (Both forms are valid similarities)
#
# For each of the five similarities, both forms are symmetric and positive semidefinite, with a unit
# diagonal and entries in $[0, 1]$.
#
# </blockquote>
#
# **Proof.** $F$ is semidefinite, by [Theorem 5.1](similarity.ipynb#thm-similarity-psd). So is each block on its diagonal, and so is a
# matrix made of such blocks. That settles the first form.
#
# For the second, $\Phi\Phi^\top$ is semidefinite and non-negative. It remains to show that its
# diagonal is at most 1, for then the added diagonal is non-negative, and the other entries are at
# most 1 by the Cauchy–Schwarz inequality. Let $s$ be a row of $S$. The similarities among that
# sample and the landmarks form a semidefinite matrix, so $1 - 2v^\top s + v^\top Wv \ge 0$ for every
# $v$. Also $v^\top Wv \le v^\top Dv$, because $D - W$ is the Laplacian of $W$. Put $v = D^{-1}s$ to get
# $1 - s^\top D^{-1}s \ge 0$, and $s^\top D^{-1}s$ is the diagonal entry. ∎

# %%
X, eye = torch.tensor(rng.normal(size=(200, 2))), torch.eye(200, dtype=torch.float64)
cheap = product([blocked_similarity, factored_similarity], SIMILARITIES)
F = torch.stack([form(X, similarity=name, gamma_f=0.5) @ eye for form, name in cheap])
check("Both forms are symmetric", F, "==", F.mT, tol=1e-9)
check("Their diagonals are 1", F.diagonal(dim1=1, dim2=2), "==", 1, tol=1e-9)
check("No entry is below 0", F, ">=", 0)
check("No entry is above 1", F, "<=", 1, tol=1e-12)
check("No eigenvalue is below 0", torch.linalg.eigvalsh(F), ">=", 0, tol=1e-9)

# %% [markdown]
# On the same rows, both of the obvious shortcuts fail.

# %%
F = similarity_matrix(X.numpy(), gamma_f=0.5)
values, vectors = np.linalg.eigh(F)
least_eigenvalue = np.linalg.eigvalsh(F * (F > 0.1))[0]
least_entry = (vectors[:, -8:] * values[-8:] @ vectors[:, -8:].T).min()
print(f"entries over 0.1: an eigenvalue of {least_eigenvalue:.2f}")
print(f"rank 8: an entry of {least_entry:.2f}")

# %% tags=["remove-cell"]
text_says("dropping the small entries makes F indefinite", least_eigenvalue < -0.1)
text_says("a truncated eigendecomposition has negative entries", least_entry < -0.01)

# %% [markdown]
# Valid does not mean close. Training sees $F$ only through the gradient in the logits, so we measure
# how far each form moves that, beside the choice of ignoring $F$ altogether.

# %% mystnb={"image": {"alt": "Relative error against neighbour mass, in 2 and in 16 dimensions. The error of blocks rises with the mass and that of factors, past a small mass, falls. In 16 dimensions both are large at small masses."}} tags=["hide-input"]
masses, logits = [0.5, 2, 8, 32, 128, 512], torch.tensor(rng.normal(scale=2, size=1024))
forms = {
    "blocked": blocked_similarity,
    "factored": factored_similarity,
    "$F = I$": lambda X, gamma_f: torch.eye(len(X)),
}


def pull(F):
    return gradient(lambda f: correlated_loss(softplus(f), F), logits)


def form_errors(X, mass):
    gamma = estimate_gamma_f(X, neighbor_mass=mass)
    exact = pull(similarity_matrix(X, gamma_f=gamma))
    cheap = {name: pull(form(X, gamma_f=gamma)) for name, form in forms.items()}
    return {name: float((p - exact).norm() / exact.norm()) for name, p in cheap.items()}


fig, axes = plt.subplots(1, 2, figsize=(7.2, 2.9), sharey=True)
moved = {}
for ax, d in zip(axes, [2, 16], strict=True):
    X = rng.normal(size=(1024, d))
    moved[d] = pd.DataFrame([form_errors(X, mass) for mass in masses], index=masses)
    for name, style in zip(forms, ["o-", "s--", ":"], strict=True):
        ax.plot(moved[d][name], style, color="black", markersize=4, linewidth=1, label=name)
    ax.set(title=f"{d} dimensions", xscale="log", xlabel="neighbour mass", ylim=(0, 1.05))
axes[0].set_ylabel("relative error of the gradient")
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
plt.show()

# %% [markdown]
# <a id="fig-pytorch-cheap"></a>**Figure 12.2** The relative error in the gradient of $L_1$ in the logits,
# for 1,024 Gaussian rows with random logits, blocks of 64 rows and a rank of 32. Blocks suit a
# narrow similarity in few dimensions, and factors suit a wide one. For a narrow similarity in many
# dimensions, neither is much nearer to $F$ than the identity is.

# %% tags=["remove-cell"]
glue("pytorch-blocked-low", moved[2].loc[2, "blocked"], ".0%")
glue("pytorch-blocked-high", moved[16].loc[2, "blocked"], ".0%")
glue("pytorch-factored-narrow", moved[16].loc[2, "factored"], ".0%")
glue("pytorch-factored-wide", moved[16].loc[512, "factored"], ".0%")
text_says(
    "for a narrow similarity in many dimensions, neither form is much nearer to F than the identity",
    moved[16].loc[2].min() > 0.75 * moved[16].loc[2, "$F = I$"],
)

# %% [markdown]
# At a mass of 2, blocks move the gradient by <span title="pytorch-blocked-low">18%</span> in 2 dimensions and by
# <span title="pytorch-blocked-high">69%</span> in 16. In 16 dimensions, factors move it by
# <span title="pytorch-factored-narrow">61%</span> at that mass and by <span title="pytorch-factored-wide">6%</span> at a
# mass of 512. So treat a cheap $F$ as a different similarity, to be tuned as such. The package never
# switches to one by itself, and refuses one for a loss of your own, which needs the dense matrix.
# [The chapter on deep networks](deep.ipynb) trains with them.
#
# ## Many networks as one
#
# [The study](study.ipynb) trains a small network for every loss, similarity and mass, on every fold.
# For a network so small, PyTorch spends most of a step on dispatching operations and little on
# arithmetic. So `CorrelatedMLPClassifier.grid_outputs` trains all the networks of one shape together,
# as what we call a *stack*.
#
# - Each weight matrix gains a leading axis, with one slice for each network, and a layer is one
#   batched product. Batch normalisation and Adam work on each unit or entry alone, so no network
#   can affect another.
# - The networks share their initial weights, batches and dropout masks, so two networks differ only
#   through their losses, that is, through the $p_i$ of [Theorem 12.1](#thm-pytorch-weights).
# - Runs that differ only in their number of epochs are checkpoints of one run.
#
# On a CPU the backward pass is written by hand, and compiled by numba. On any other `device` it uses
# autograd. The CPU then only prepares each batch's rows, dropout masks and block of $F$, and a step reads nothing
# back from the device. Nothing here has been run on a GPU.
#
# Two details differ from a usual loop. An epoch's last batch is filled up with rows of the one
# before it, so that $q$ stays the same. And batch normalisation takes its final means and variances
# from the training rows, because after a few epochs on a small set its running averages would still
# remember their starting values.

# %%
model = CorrelatedMLPClassifier(neighbor_mass=mass, calibrate=False, random_state=seed)
candidates = [{"loss": name, "epochs": epochs} for name in NAMES for epochs in (2, 5)]
stacked = model.grid_outputs(X_train, y_train, X_test, candidates)

alone = [model.set_params(**c).fit(X_train, y_train).decision_function(X_test) for c in candidates]
check("Each network is as if trained alone", stacked, "==", alone, tol=1e-3)

# %% [markdown]
# ## Are the probabilities calibrated?
#
# BCE is least when the network reports the true $\eta(x) = P(y = 1 \mid x)$.
# [Theorem 6.4](losses.ipynb#thm-losses-pointwise), on the best score at an isolated point, showed that there $L_4$ and $L_6$ share that virtue,
# that $L_1$, $L_2$ and $L_3$ overstate the odds, and that $L_5$ understates them. Does that carry
# over to a trained network, whose points are not isolated?
#
# We draw 1,000 training rows from a problem whose log-odds we know, and train with each loss at the
# `calibration_mass`. We pass `calibrate=False`, to see what the loss itself does. Then we fit a *temperature* on 1,000 fresh rows: the factor by which the logits must be
# divided to fit those labels best. A temperature above 1 means overconfidence. We repeat this five times.


# %%
def sample(n):
    X = rng.normal(size=(n, 2))
    eta = expit(2 * X[:, 1] - 2 * np.sin(2 * X[:, 0]))
    return X, rng.random(n) < eta, eta


def temperature(logits, y):
    return (
        1 / LogisticRegression(alpha=1e-6, fit_intercept=False).fit(logits[:, None], y).coef_.item()
    )


runs = []
for state in range(seed, seed + 5):
    (X, y, _), (X_held, y_held, _), (X_new, _, eta) = sample(1000), sample(1000), sample(4000)
    model = CorrelatedMLPClassifier(
        neighbor_mass=calibration_mass, epochs=40, calibrate=False, random_state=state
    )
    outputs = model.grid_outputs(X, y, np.r_[X_held, X_new], [{"loss": name} for name in NAMES])
    for name, held, f in zip(NAMES, outputs[:, :1000], outputs[:, 1000:], strict=True):
        run = {"loss": name, "temperature": temperature(held, y_held), "f": f, "eta": eta}
        runs.append(pd.DataFrame(run))
runs = pd.concat(runs, ignore_index=True)

# %% mystnb={"image": {"alt": "Two reliability diagrams. As trained, the curves of L1, L2 and L3 are flatter than the diagonal and that of L5 is much steeper. After rescaling, all lie near the diagonal."}} tags=["hide-input"]
runs["as trained"], runs["rescaled"] = expit(runs["f"]), expit(runs["f"] / runs["temperature"])
fig, axes = plt.subplots(1, 2, figsize=(7.2, 3.8), sharey=True)
for ax, column in zip(axes, ["as trained", "rescaled"], strict=True):
    ax.plot([0, 1], [0, 1], color="black", linestyle=":", linewidth=0.8)
    for name, run in runs.groupby("loss", sort=False):
        bins = run.groupby(pd.qcut(run[column].rank(), 10), observed=True)[[column, "eta"]].mean()
        ax.plot(bins[column], bins["eta"], ".-", color=COLORS[name], label=LABELS[name], lw=1)
    ax.set(title=column.capitalize(), xlabel="reported probability")
axes[0].set_ylabel(r"true probability $\eta$")
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
plt.show()

# %% [markdown]
# <a id="fig-pytorch-calibration"></a>**Figure 12.3** The true probability against the reported one, in
# ten bins, pooled over five runs. A calibrated network lies on the diagonal. Left: as trained,
# where a flatter curve is overconfident. Right: after dividing the logits by one temperature, fitted on
# held-out rows.

# %% tags=["hide-input", "nbval-ignore-output"]
eta, wrong_side = runs["eta"], (runs["f"] > 0) != (runs["eta"] > 0.5)
scores = {
    "temperature": runs["temperature"],
    "error as trained": abs(runs["as trained"] - eta),
    "error rescaled": abs(runs["rescaled"] - eta),
    "excess risk": wrong_side * abs(2 * eta - 1),
}
table = pd.DataFrame(scores).groupby(runs["loss"], sort=False).mean()
show_table(table.rename_axis(None))

# %% [markdown]
# <a id="tab-pytorch-calibration"></a>**Table 12.2** Means over five runs. An *error* is the mean distance from the reported
# probability to $\eta$, before and after dividing the logits by the temperature. The excess risk is the error rate above the
# Bayes error. Both are measured on 4,000 more rows.

# %% tags=["remove-cell", "nbval-ignore-output"]
temperatures = table["temperature"]
near_one = (abs(temperatures[["standard", "density"]] - 1) < 0.2).all()
text_says("BCE and L4 are close to calibrated", near_one)
text_says("L1 and L2 are overconfident", temperatures[["coupled", "same_class"]].min() > 1.25)
text_says("L3 is overconfident", temperatures["signed"] > temperatures["standard"])
text_says("L5 and L6 are underconfident", temperatures[["smooth", "same_class_smooth"]].max() < 0.7)
text_says("the decisions suffer less", table["excess risk"].max() < 0.02)
text_says("one temperature removes much of the extra error", table["error rescaled"].max() < 0.1)
for name in NAMES:
    glue(f"pytorch-temperature-{name}", temperatures[name], ".2f")
glue("pytorch-excess-standard", 100 * table["excess risk"]["standard"], ".1f")
glue("pytorch-excess", 100 * table["excess risk"].max(), ".1f")

# %% [markdown]
# The isolated point gets the direction right for all but one loss ([Table 12.2](#tab-pytorch-calibration)). BCE and $L_4$ are close to calibrated,
# with temperatures of <span title="pytorch-temperature-standard">1.02</span> and <span title="pytorch-temperature-density">1.04</span>. $L_1$,
# $L_2$ and $L_3$ are overconfident, at <span title="pytorch-temperature-coupled">2.32</span>,
# <span title="pytorch-temperature-same_class">1.92</span> and <span title="pytorch-temperature-signed">1.35</span>, and $L_5$ is
# underconfident, at <span title="pytorch-temperature-smooth">0.24</span>. The exception is $L_6$, at
# <span title="pytorch-temperature-same_class_smooth">0.52</span>. At an isolated point the samples of a class have equal
# errors, so its pair terms vanish. Here, neighbours of one class lie at different distances from the
# boundary, and the network can make their errors alike by flattening its logits.
# [Theorem 9.2](why.ipynb#thm-why-temperature) predicts the size of the other temperatures from the mass.
#
# The decisions suffer less. On average the worst loss is <span title="pytorch-excess">1.4</span> points above the Bayes
# error, and BCE <span title="pytorch-excess-standard">0.7</span>. But do not read a raw output as a probability under any
# of the six but $L_4$. One temperature removes much of the extra error, so by default
# (`calibrate="auto"`) the classifier refits its output's scale and bias to the training rows, by plain cross-entropy.
# It does so only for the built-in losses and `Terms`, since a function of your own may be meant to favour a class.
#
# ## Notes
#
# The classifier uses Adam [(Kingma and Ba, 2015)](../book/references.bib#kingma2015), dropout [(Srivastava et al., 2014)](../book/references.bib#srivastava2014) and batch
# normalisation [(Ioffe and Szegedy, 2015)](../book/references.bib#ioffe2015), as the paper's networks do. The focal loss [(Lin et al., 2017)](../book/references.bib#lin2017) also
# reweights the cross-entropy, but by each sample's own output alone. [Simchoni and Rosset (2023)](../book/references.bib#simchoni2023) also train
# with a loss that does not split over samples. [Guo et al. (2017)](../book/references.bib#guo2017) calibrate networks by a temperature.
#
# ## Exercises
#
# **1. The mean weight.** Show that under $L_5$ the weights always satisfy
# $\sum_i p_iu_i = \sum_i u_i$. What does that say about the samples whose weight is above 1?
#
# <details><summary>Solution</summary>
#
# The sum is $\mathbf 1^\top Au = \mathbf 1^\top u + \mathbf 1^\top\operatorname{Lap}(F)\,u$, and the
# columns of a Laplacian sum to zero. So the mean of the weights, with each counted in proportion to
# $u_i$, is 1. $L_5$ only moves weight about. Since $p_i = 1 + \sum_j F_{ij}(1 - u_j/u_i)$, it moves
# weight to the samples that are worse than their neighbours. A mislabelled sample is one of those.
#
# </details>
#
# **2. Accumulated gradients.** To save memory, you split a batch of 256 rows into four of 64 and
# average their gradients. With BCE, and no batch normalisation, nothing changes. What changes with a
# correlated loss?
#
# <details><summary>Solution</summary>
#
# Pairs in different parts are lost, so $F$ becomes block diagonal, with random blocks. By
# [Theorem 12.3](#thm-pytorch-batch) with $n = 256$, the pair terms shrink on average by the factor
# $63/255$. Give `estimate_gamma_f` the size of a part. The same holds when a batch is split among
# several devices.
#
# </details>
#
# **3. An unbiased batch.** [Theorem 12.3](#thm-pytorch-batch) suggests another cure for dilution: keep
# $\gamma_F$, and divide the off-diagonal entries of the batch's $F$ by $q$. Show that this is unbiased
# for $L/n$. Why does the package not do it?
#
# <details><summary>Solution</summary>
#
# The pair terms are linear in $F_{ij}$, so the factor $1/q$ cancels the $q$ in the proof. But the
# entries now reach $1/q$, and the matrix need not be semidefinite. For two neighbours of opposite
# classes with $F_{12} = 1$ and equal errors $\xi$, $L_3$ becomes $(2 - 1/q)\,\xi$. That is negative
# when $q < \tfrac12$, so this batch rewards ever larger errors. The estimate is also noisy: most
# rows meet no neighbour, and a few meet one that counts $1/q$ times.
#
# </details>

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The Muon optimiser
#
# [Portera (2026)](../book/references.bib#portera2026) trains networks with Adam, and names Muon as future work. Is Muon better on the
# seven sets? And do [our reconstructed losses](losses.ipynb) help more under it? We find no sign of either,
# and Muon's steps cost more.

# %% tags=["hide-input"]
import json
from time import process_time

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from booktools import check, glue, show_table, text_says
from experiments import muon, storage
from experiments.plots import INTERVAL_HEADERS
from experiments.report import compute_t_interval
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from torch import nn

from corrloss import estimate_gamma_f
from corrloss.datasets import load
from corrloss.nn import CorrelatedBCEWithLogitsLoss
from corrloss.study import run_studies, summarize

torch.set_num_threads(1)
torch.manual_seed(0)

X, y = load("german", return_X_y=True)
X, X_held, y, y_held = train_test_split(X, y, random_state=0, stratify=y)
scaler = StandardScaler().fit(X)
X, X_held = scaler.transform(X), scaler.transform(X_held)

# %% [markdown]
# ## What Muon does
#
# Adam gives each entry of a weight matrix a step of about the same size. Muon
# [(Jordan et al., 2024)](../book/references.bib#jordan2024muon) does so for each *singular direction*. If $M = U\Sigma V^\top$ is the
# gradient, averaged over recent steps, Muon moves the matrix along $-UV^\top$.
#
# <blockquote id="thm-muon-steepest">
#
# **Theorem 23.1** (Steepest descent in the spectral norm)
#
# Let $M = U\Sigma V^\top$ be a singular value decomposition. Among the matrices $\Delta$ whose
# largest singular value is at most 1, $\Delta = UV^\top$ maximises
# $\langle M, \Delta\rangle = \sum_{jk} M_{jk}\Delta_{jk}$.
#
# </blockquote>
#
# **Proof.** Write $M = \sum_k \sigma_k\,a_kc_k^\top$, where $a_k$ and $c_k$ are the columns of $U$ and $V$. Then
# $\langle M, \Delta\rangle = \sum_k \sigma_k\,a_k^\top\Delta\,c_k$. Each $a_k^\top\Delta\,c_k$ is at most 1,
# because $\Delta$ stretches no vector, and each is exactly 1 for $\Delta = UV^\top$. ∎

# %%
M = torch.randn(4, 3, dtype=torch.float64)
U, sigma, Vt = torch.linalg.svd(M, full_matrices=False)
others = U @ Vt + torch.randn(2000, *M.shape) * torch.logspace(-1, 1, 2000)[:, None, None]
others /= torch.linalg.matrix_norm(others, ord=2, keepdim=True)
best, tol = (M * (U @ Vt)).sum(), 1e-9 * sigma.sum().item()
check("UVᵀ reaches the sum of the singular values", best, "==", sigma.sum(), tol)
check("no other matrix does better", (M * others).sum((1, 2)), "<=", best, tol)


# %% [markdown]
# `torch.optim.Muon` approximates $UV^\top$ by a matrix polynomial, in half precision. As its authors
# advise, we give it the matrices between hidden layers, and leave the rest to Adam.


# %%
def make_network(width):
    layers = []
    for fan_in in [X.shape[1], width, width]:
        layers += [nn.Linear(fan_in, width, bias=False), nn.BatchNorm1d(width)]
        layers += [nn.ReLU(), nn.Dropout(0.3)]
    return nn.Sequential(*layers, nn.Linear(width, 1))


def with_muon(network, lr=0.02):
    hidden = [p for p in network.parameters() if p.ndim == 2][1:-1]
    rest = [p for p in network.parameters() if all(p is not h for h in hidden)]
    # By default Muon decays the weights, and scales its steps unlike Adam.
    options = {"weight_decay": 0, "adjust_lr_fn": "match_rms_adamw"}
    return [torch.optim.Muon(hidden, lr, **options), torch.optim.Adam(rest, lr)]


def step(network, optimisers, criterion, x, target):
    network.zero_grad()
    criterion(network(x), target, x).backward()
    for optimiser in optimisers:
        optimiser.step()


gamma_f = estimate_gamma_f(X, batch_size=64)
batch = torch.tensor(X[:64]).float(), torch.tensor(y[:64])
network = make_network(32)
before = network[4].weight.detach().clone()
step(network, with_muon(network), CorrelatedBCEWithLogitsLoss(gamma_f=gamma_f), *batch)

# %% mystnb={"image": {"alt": "Singular values in falling order, on a logarithmic axis. Those of the gradient fall steadily, and those of Muon's step stay nearly level."}} tags=["hide-input"]
matrices = {"gradient": network[4].weight.grad, "Muon's step": network[4].weight.detach() - before}
spectra = {name: torch.linalg.svdvals(M) / M.svd().S[0] for name, M in matrices.items()}
fig, ax = plt.subplots(figsize=(4.6, 2.6))
for (name, values), style in zip(spectra.items(), ["o--", "s-"], strict=True):
    ax.semilogy(range(1, 33), values, style, color="black", markersize=3, linewidth=1, label=name)
ax.set(xlabel="rank of the singular value", ylabel="size, relative to the largest")
ax.legend()
plt.show()

# %% [markdown]
# <a id="fig-muon-spectrum"></a>**Figure 23.1** One step under $L_1$ on German. A few directions
# dominate the gradient. Muon's step makes nearly all directions about equally long.

# %% tags=["remove-cell"]
text_says("a few directions dominate the gradient", spectra["gradient"][20] < 0.2)
text_says(
    "Muon's step makes nearly all directions about equally long", spectra["Muon's step"][20] > 0.5
)

# %% [markdown]
# ## The experiment
#
# We use two repeats of [the study](study.ipynb), and an uncalibrated network with three hidden layers of 32
# units. Both optimisers get the same seeds, and the grid printed below. Beside binary cross-entropy (BCE)
# we try one loss of each curvature ($L_1$, $L_3$ and $L_5$), with a Gaussian $F$ of mass 2.
#
# `make muon` computes the stored results. Here we repeat a part.

# %%
results = storage.read_result("muon")
print(muon.GRID)

again = run_studies([muon.build_study("heart", repeats=1, losses=["coupled"])], progress=False)
both = again.merge(results, on=["dataset", "model", "loss", "repeat", "fold"])
check("every fold has a stored result", len(both), "==", len(again))
for score, limit in [("inner_score", 0.01), ("accuracy", 0.03)]:
    gap = (both[f"{score}_x"] - both[f"{score}_y"]).abs().mean()
    check(f"the mean gap to the stored {score.replace('_', ' ')} is small", gap, "<", limit)


# %% tags=["hide-input"]
def pooled(differences):
    return differences.apply(compute_t_interval).T.drop(columns="p_value").rename_axis(None)


means = 100 * results.pivot_table("accuracy", "dataset", ["model", "loss"])
gains = pooled(means["muon"] - means["adam"]).loc[muon.LOSSES]
accuracy = pd.DataFrame({"Adam": means["adam"].mean(), "Muon": means["muon"].mean()})
show_table(
    accuracy.join(gains, how="right").rename(columns=INTERVAL_HEADERS).rename_axis(None), ".2f"
)

# %% [markdown]
# <a id="tab-muon-accuracy"></a>**Table 23.1** Mean accuracy in per cent, and Muon's gain in points. Its 95% $t$
# interval counts each set once.

# %% tags=["remove-cell"]
swapped = results.assign(model=results["loss"], loss=results["model"])
tests = summarize(swapped, baseline="adam").dropna(subset="difference")
glue("muon-tests", len(tests))
glue("muon-equivalent", (tests["verdict"] == "equivalent").sum())
text_says("no comparison is significant", not tests["verdict"].isin(["better", "worse"]).any())
text_says("every interval of Muon's gain holds zero", (gains["low"] * gains["high"] < 0).all())

# %% [markdown]
# **Muon is not shown to beat Adam.** Every interval in [Table 23.1](#tab-muon-accuracy) holds zero. Set by set, none of
# the <span title="muon-tests">28</span> comparisons is significant after Holm's correction. But only <span title="muon-equivalent">1</span> is shown to be
# equivalent within a point, so on any one set a small gain could hide.

# %% tags=["hide-input"]
over_bce = {
    name.title(): means[name][muon.LOSSES[1:]].sub(means[name]["standard"], axis=0)
    for name in muon.ESTIMATOR_CLASSES
}
over_bce["Muon − Adam"] = over_bce["Muon"] - over_bce["Adam"]
interaction = pd.concat({name: pooled(table) for name, table in over_bce.items()})
show_table(interaction.rename(columns=INTERVAL_HEADERS), ".2f")

# %% [markdown]
# <a id="tab-muon-interaction"></a>**Table 23.2** Each loss's gain over BCE under each optimiser, and the
# difference between those gains, in points with 95% intervals.

# %% tags=["remove-cell"]
glue("muon-interaction-high", interaction.loc["Muon − Adam", "high"].max(), ".1f")
text_says(
    "every interval of a gain over BCE holds zero",
    (interaction["low"] * interaction["high"] < 0).all(),
)

# %% [markdown]
# **Nor does it bring out a hidden gain.** Every interval in [Table 23.2](#tab-muon-interaction) holds zero, and none
# lets Muon add more than <span title="muon-interaction-high">1.5</span> points to the gain of a loss.
#
# ## Why a faster descent would not help
#
# On small sets, the training loss is seldom what holds accuracy back.

# %% mystnb={"image": {"alt": "Two panels of BCE against epochs. On the training rows all curves fall. On the held-out rows they reach about the same minimum within a few epochs, and then rise."}} tags=["hide-input"]
epochs, rates = [1, 2, 3, 5, 7, 10, 14, 20, 28, 40], muon.GRID["learning_rate"]
candidates = [{"learning_rate": rate, "epochs": e} for rate in rates for e in epochs]
signs, curves = 2 * np.append(y, y_held) - 1, {}
fig, axes = plt.subplots(1, 2, figsize=(7.2, 3), sharex=True)
for (name, kind), color in zip(muon.ESTIMATOR_CLASSES.items(), ["0.6", "black"], strict=True):
    model = kind(
        loss="standard", hidden_layer_sizes=muon.HIDDEN_LAYER_SIZES, calibrate=False, random_state=0
    )
    errors = np.logaddexp(0, -signs * model.grid_outputs(X, y, np.vstack([X, X_held]), candidates))
    curves[name] = [part.mean(1).reshape(3, -1) for part in np.hsplit(errors, [len(y)])]
    for ax, part in zip(axes, curves[name], strict=True):
        for rate, curve, style in zip(rates, part, [":", "--", "-"], strict=True):
            ax.semilogx(epochs, curve, style, color=color, label=f"{name.title()}, {rate}")
for ax, title in zip(axes, ["training rows", "held-out rows"], strict=True):
    ax.set(title=title, xlabel="epochs", ylabel="BCE")
    ax.set_xticks([1, 2, 5, 10, 20, 40], [1, 2, 5, 10, 20, 40])
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
plt.show()

# %% [markdown]
# <a id="fig-muon-curves"></a>**Figure 23.2** BCE on one split of German, at each learning rate. Muon descends
# no faster. Both optimisers keep lowering the training loss long after the held-out loss has turned upwards.

# %% tags=["remove-cell"]
for training, held in curves.values():
    text_says("the training loss keeps falling", (training[:, -1] < training[:, 5]).all())
    text_says("the held-out loss turns upwards", (held[:, -1] > held.min(axis=1)).all())
text_says(
    "both optimisers reach about the same held-out minimum",
    abs(curves["adam"][1].min() - curves["muon"][1].min()) < 0.03,
)
picked = results.join(pd.json_normalize(results["params"].map(json.loads)))
for name, own in picked.groupby("model"):
    glue(f"muon-early-{name}", (own["epochs"] < max(muon.GRID["epochs"])).mean(), ".0%")
    glue(f"muon-top-rate-{name}", (own["learning_rate"] == max(rates)).mean(), ".0%")


# %% [markdown]
# Both reach about the same held-out minimum, and a faster descent would only overfit sooner. The inner
# folds stop short of the longest run in <span title="muon-early-adam">65%</span> of their choices for Adam, and
# <span title="muon-early-muon">64%</span> for Muon. In the others, longer training might have helped either.
#
# ## What it costs


# %% tags=["hide-input", "nbval-ignore-output"]
def seconds_per_step(width, optimiser):
    network = make_network(width)
    adam = [torch.optim.Adam(network.parameters(), 0.02)]
    optimisers = with_muon(network) if optimiser == "Muon" else adam
    criterion, times = CorrelatedBCEWithLogitsLoss(loss="standard", gamma_f=gamma_f), []
    for _ in range(40):
        start = process_time()
        step(network, optimisers, criterion, *batch)
        times.append(process_time() - start)
    return np.median(times)


for width in [32, 128]:
    ratio = seconds_per_step(width, "Muon") / seconds_per_step(width, "Adam")
    glue(f"muon-step-{width}", ratio, ".1f")
for name, seconds in results.groupby("model")["seconds"].mean().items():
    glue(f"muon-refit-{name}", 1000 * seconds, ".0f")

# %% [markdown]
# With BCE, 64 rows and one thread, a step of Muon takes <span title="muon-step-32">2.2</span> times as long as Adam's at our width, and
# <span title="muon-step-128">2.0</span> times at a width of 128. That depends on the processor's speed in half precision. In the
# stored run a refit took <span title="muon-refit-muon">59</span> ms with Muon, and <span title="muon-refit-adam">12</span> ms with Adam, whose step has the advantage of
# [being compiled](pytorch.ipynb).
#
# ## Conclusion
#
# For networks of this size, keep Adam. That says nothing against Muon on the large networks that it is
# meant for. Our grid is also coarse: one rate serves Muon and its companion Adam, $F$ is not tuned, and the
# inner folds chose the largest rate in <span title="muon-top-rate-muon">43%</span> of the cases for Muon, against <span title="muon-top-rate-adam">30%</span> for Adam.
#
# ## Exercise
#
# **Muon can erase the samples' weights.** By [Theorem 12.1](pytorch.ipynb#thm-pytorch-weights), a layer's gradient is
# $M = \sum_i p_i\,g_ih_i^\top$, where $p_i$ is the weight of sample $i$, $h_i$ the layer's input, and $g_i$ the gradient
# of $\xi_i$ at its output. Suppose that the $h_i$ are non-zero and orthogonal, and so
# are the $g_i$. Without momentum, how does Muon's step depend on the loss?
#
# <details><summary>Solution</summary>
#
# The sum is then a singular value decomposition, with values $|p_i|\,\|g_i\|\,\|h_i\|$. Muon replaces each
# by 1, so only the signs of the $p_i$ remain. Under $L_1$, $L_2$ and $L_4$ all are positive, and the step is that
# of BCE. Real batches are not orthogonal, but this gives no reason to expect Muon to amplify a loss.
#
# </details>

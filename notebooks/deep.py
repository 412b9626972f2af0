# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Deeper networks
#
# [Portera (2026)](../book/references.bib#portera2026) leaves deep networks, with a cheaper $F$, to future work. We try
# [our reconstructed losses](losses.ipynb) on a small convolutional network, and then on regression. None is shown to beat a well-chosen ordinary loss.

# %% tags=["hide-input"]
from time import process_time

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from booktools import (
    COLORS,
    LABELS,
    check,
    format_axis_in_points,
    glue,
    glue_interval,
    show_table,
    text_says,
)
from experiments import digits, residuals, storage
from experiments.networks import SIMILARITY_FORMS, ConvNet, compute_outputs
from experiments.plots import INTERVAL_HEADERS
from torch.nn.functional import cross_entropy

from corrloss import estimate_gamma_f, similarity_matrix
from corrloss.nn import blocked_similarity, correlated_loss, factored_similarity
from corrloss.study import plot_differences, summarize

torch.set_num_threads(1)
KEYS = ["dataset", "model", "loss", "repeat", "fold"]

# %% [markdown]
# ## Ten classes, and $F$ from embeddings
#
# `correlated_loss` takes any non-negative errors, such as the multi-class cross-entropy. Only $L_3$ changes
# with the number of classes $k$: a pair from different classes counts $-1/(k - 1)$. With ten classes, $L_3$ is close
# to the mean of the standard loss and $L_2$.
#
# Our data are scikit-learn's $8 \times 8$ digits. The network has three convolutions, a dense layer whose 32
# outputs are the *embedding*, and a linear head. We make 30% of the training labels wrong, train, and
# compute one batch's loss with a dense $F$ and its two [cheap forms](pytorch.ipynb).

# %%
X, y, X_test, y_test = digits.load_fold("noisy", repeat=0, fold=0)
model = ConvNet(errors="cross_entropy", learning_rate=0.002, random_state=0).fit(X, y)
body, head = model.network_
b = 128
x, target = torch.tensor(X[:b]).float(), torch.tensor(y[:b])

z = body(x)
errors = cross_entropy(head(z), target, reduction="none")
gamma_f = estimate_gamma_f(z.detach(), neighbor_mass=8)
dense = torch.tensor(similarity_matrix(z.detach(), gamma_f=gamma_f)).float()
blocked = blocked_similarity(z, gamma_f=gamma_f, block_size=32)
factored = factored_similarity(z, gamma_f=gamma_f, rank=32)

signs, u = torch.where(target[:, None] == target, 1, -1 / 9), errors.sqrt()
for name, F in {"dense": dense, "blocked": blocked, "factored": factored}.items():
    value = correlated_loss(errors, F, target, loss="signed", num_classes=10)
    A = (torch.eye(b) + (F @ torch.eye(b)) * signs) / 2
    by_hand = (u @ A @ u).item() / b
    check(f"with the {name} F, the loss is uᵀAu / b", value.item(), "==", by_hand, 1e-4 * by_hand)

# %% [markdown]
# The package lets no gradient through $F$; the exercise shows why. The embeddings' scale drifts, so we
# solve for $\gamma_F$ again in every epoch.

# %% mystnb={"image": {"alt": "Four heat maps. All show ten squares on the diagonal. With inputs there is more similarity outside the squares than with embeddings, the blocked form has holes in the squares, and the factored form is paler."}} tags=["hide-input"]
digit, z = y_test[:128], compute_outputs(body, X_test[:128])
gamma_f, order = estimate_gamma_f(z, neighbor_mass=8), np.argsort(digit, kind="stable")
matrices = {"inputs": similarity_matrix(X_test[:128], neighbor_mass=8)}
for name, form in SIMILARITY_FORMS.items():
    title = "embeddings" if name == "dense" else name
    matrices[title] = (form(z, gamma_f=gamma_f) @ torch.eye(128)).numpy()
centres = np.cumsum(np.bincount(digit)) - np.bincount(digit) / 2
fig, axes = plt.subplots(1, 4, figsize=(7.4, 2.2), sharey=True)
for ax, (title, F) in zip(axes, matrices.items(), strict=True):
    image = ax.imshow(F[order][:, order], cmap="Greys", vmin=0, vmax=1)
    ax.set(title=title, xlabel="digit")
    ax.set_xticks(centres, range(10))
axes[0].set_yticks(centres, range(10))
axes[0].set_ylabel("digit")
fig.colorbar(image, ax=axes, shrink=0.7, label="$F_{ij}$")
plt.show()

# %% [markdown]
# <a id="fig-deep-similarity"></a>**Figure 24.1** $F$ among 128 test images, sorted by digit, at a
# neighbour mass of 8. Made from the embeddings, the blocked form keeps <span title="deep-kept-blocked">42%</span> of the mass, and the factored form <span title="deep-kept-factored">89%</span>.

# %% tags=["remove-cell", "nbval-ignore-output"]
pairs = {name: F - np.eye(128) for name, F in matrices.items()}
purity = {name: F[digit[:, None] == digit].sum() / F.sum() for name, F in pairs.items()}
for name in ["inputs", "embeddings"]:
    glue(f"deep-purity-{name}", purity[name], ".0%")
for name in ["blocked", "factored"]:
    glue(f"deep-kept-{name}", pairs[name].sum() / pairs["embeddings"].sum(), ".0%")
text_says("embeddings give better neighbours than pixels", purity["embeddings"] > purity["inputs"])

# %% [markdown]
# In this batch embeddings give better neighbours, despite the noisy labels: <span title="deep-purity-embeddings">52%</span> of the mass
# joins images of the same digit, against <span title="deep-purity-inputs">37%</span> with the input pixels.
#
# ## Accuracy on digits
#
# We run two repeats of five folds, with clean or noisy training labels, and clean test labels. Each network
# trains for 20 epochs in batches of 128, and a held-out fifth of its training rows chooses the epoch to keep.
#
# - The **baseline** is the cross-entropy, with the best of three learning rates.
# - The **rival**, tuned alike, is the generalised cross-entropy [(Zhang and Sabuncu, 2018)](../book/references.bib#zhang2018gce) with $q = 0.7$.
# - The **correlated losses** get less tuning: the baseline's rate and seed, and a mass fixed beforehand at 8.
# - The **control** shuffles the rows and columns of $F$.
#
# Gains are in points, with 95% intervals that are corrected for overlapping folds, but not for their number.
# `make digits` computes the stored results. Here we repeat a part.

# %%
results = storage.read_result("digits")
again = digits.run_fold("noisy", 0, 0, arms=[("embeddings blocked", "signed")])
both = again.merge(results, on=KEYS)
check("every arm has a stored result", len(both), "==", len(again))
for score, limit in [("inner_score", 0.02), ("accuracy", 0.03)]:
    gap = (both[f"{score}_x"] - both[f"{score}_y"]).abs().mean()
    check(f"the mean gap to the stored {score.replace('_', ' ')} is small", gap, "<", limit)

# %% mystnb={"image": {"alt": "Three forest plots with a row for each loss and form of F. With clean labels all points are near zero. With noisy labels and early stopping most are a little above zero, with intervals that cross it, and L5 is below. At the last epoch L1, L2 and L3 are well above zero, as are the shuffled controls. The generalised cross-entropy is highest in both noisy panels."}} tags=["hide-input"]
PANELS = {
    "clean labels": ("clean", "accuracy"),
    "noisy, stopped early": ("noisy", "accuracy"),
    "noisy, last epoch": ("noisy", "last_accuracy"),
}
fig, axes = plt.subplots(1, 3, figsize=(7.5, 5.6), sharey=True)
tables, colors = {}, COLORS | {"standard": "black"}
for ax, (title, (dataset, score)) in zip(axes, PANELS.items(), strict=True):
    own = results[results["dataset"] == dataset]
    plot_differences(own, ax, colors=colors, score=score, baseline=digits.BASELINE)
    tables[title] = summarize(own, score, baseline=digits.BASELINE).set_index(["model", "loss"])
    ax.set(title=title, xlabel="")
    format_axis_in_points(ax)
names = [f"{F} · {LABELS[loss].split()[0]}" for F, loss in digits.CORRELATED_ARMS]
axes[0].set_yticks(range(len(names) + 1), ["generalised cross-entropy", *names], parse_math=True)
fig.supxlabel("gain over the cross-entropy (points)", fontsize=9)
plt.show()


# %% [markdown]
# <a id="fig-deep-forest"></a>**Figure 24.2** The gain for each source and form of $F$, and each
# loss. The grey band is one point either way, and each panel has its own scale.


# %% tags=["remove-cell"]
def contrast(arm, baseline, score):
    table = summarize(results[results["dataset"] == "noisy"], score, baseline=baseline)
    return table.set_index(["model", "loss"]).loc[arm]


clean, stopped, last = (table.loc[[*digits.CORRELATED_ARMS]] for table in tables.values())
best, rival = ("embeddings dense", "same_class"), ("generalised", "standard")
early = tables["noisy, stopped early"]["mean"]
glue("deep-arms", len(clean))
rates = results.query("dataset == 'noisy' and model == 'cross_entropy'")["learning_rate"]
glue("deep-lowest-rate", (rates == min(digits.LEARNING_RATES)).mean(), ".0%")
glue("deep-clean-baseline", tables["clean labels"].loc[digits.BASELINE, "mean"], ".1%")
glue("deep-clean-equivalent", (clean["verdict"] == "equivalent").sum())
glue("deep-clean-largest", 100 * clean["difference"].abs().max(), ".2f")
glue_interval("deep-last", last.loc[best], "z.1f")
glue_interval("deep-stopped", stopped.loc[best], "z.1f")
glue_interval("deep-smooth", stopped.loc["inputs dense", "smooth"], "z.1f")
glue_interval("deep-rival", contrast(best, rival, "accuracy"), "z.1f")
glue_interval("deep-source", contrast(best, ("inputs dense", "same_class"), "accuracy"), "z.1f")
geometry = {
    name: contrast(("embeddings dense", loss), ("shuffled dense", loss), "last_accuracy")
    for name, loss in [("L1", "coupled"), ("L2", "same_class")]
}
for name, row in geometry.items():
    glue_interval(f"deep-geometry-{name}", row, "z.1f")
text_says(
    "the real F beats a shuffled one for L2, and not for L1",
    geometry["L1"]["low"] <= 0 < geometry["L2"]["low"],
)
text_says(
    "L2 on embeddings is level with the best variant",
    all(table["mean"].max() - table.loc[best, "mean"] < 0.003 for table in (stopped, last)),
)
text_says("early stopping leaves no clear gain", (stopped["low"] < 0).all())
text_says("with clean labels nothing changes", (clean["low"] * clean["high"] < 0).all())
text_says("the rival has the best mean when all stop early", early.idxmax() == rival)
text_says(
    "the baseline, stopped early, beats every correlated loss at the last epoch",
    last["mean"].max() < early[digits.BASELINE],
)

variants = pd.DataFrame(
    contrast((F, loss), (f"{F.split()[0]} dense", loss), "accuracy")
    for F, loss in digits.CORRELATED_ARMS
    if not F.endswith("dense")
)
glue("deep-cheap-least", 100 * variants["difference"].min(), "+.1f")
glue("deep-cheap-most", 100 * variants["difference"].max(), "+.1f")
text_says("we find no effect of the form of F", (variants["low"] * variants["high"] < 0).all())


# %% [markdown]
# **With clean labels nothing changes.** No variant moves by more than <span title="deep-clean-largest">0.42</span>, and
# <span title="deep-clean-equivalent">17</span> of the <span title="deep-arms">22</span> are shown to be equivalent within a point. But the baseline's
# <span title="deep-clean-baseline">98.4%</span> leaves little room.
#
# **With noisy labels, $L_1$ to $L_3$ slow the learning of wrong labels.** At the last epoch
# $L_2$ on embeddings, which is level with the best variant, gains <span title="deep-last">8.8 [5.7, 11.8]</span>. These losses discount large errors, which needs no geometry
# ([Proposition 20.1](controlled.ipynb#thm-controlled-shuffled)). For $L_1$ the real $F$ adds <span title="deep-geometry-L1">−1.5 [−5.2, 2.2]</span> to a shuffled one. For $L_2$
# it seems to add <span title="deep-geometry-L2">3.8 [0.4, 7.2]</span>, perhaps because a mislabelled image has few neighbours that share its label.
#
# **Early stopping takes nearly all of that gain away.** The baseline, stopped early, beats every
# correlated loss at the last epoch. When all stop early, $L_2$ leads it by <span title="deep-stopped">0.9 [−0.5, 2.4]</span>, as one of the best of many, and
# stands at <span title="deep-rival">−1.1 [−4.2, 2.1]</span> against the rival.
#
# **With noisy labels, $L_5$ does harm**, because it emphasises samples that do worse than their neighbours: the mislabelled
# ones. On inputs, stopped early, it scores <span title="deep-smooth">−4.1 [−5.6, −2.6]</span>.
#
# **We find no effect of the source or the form of $F$.** With noisy labels and early stopping, embeddings
# add <span title="deep-source">0.1 [−1.6, 1.8]</span> to pixels under $L_2$. The cheap forms add between <span title="deep-cheap-least">−0.8</span> and <span title="deep-cheap-most">+0.1</span> to the dense
# one, and each interval holds zero. But the dense $F$ has little to lose.
#
# ## When is a cheap $F$ cheap?
#
# The cost of a dense $F$ grows with the square of the batch size, and all other costs linearly. But even
# this small network hides it at first, so use the dense form until batches reach the thousands.


# %% tags=["hide-input", "nbval-ignore-output"]
def seconds(x, target, **settings):
    trainer = ConvNet(errors="cross_entropy", source="embeddings", **settings)
    trainer.gamma_f_, start = gamma_f, process_time()
    trainer.compute_batch_loss(model.network_.train(), x, target, update_gamma_f=False).backward()
    return process_time() - start


rng, cost = np.random.default_rng(0), {}
for b, rounds in [(128, 25), (1024, 15), (4096, 11)]:
    rows = rng.integers(len(y), size=b)
    batch = torch.tensor(rng.normal(X[rows], 0.05)).float(), torch.tensor(y[rows])
    # Each ratio comes from two passes in a row, so that a change of load affects both.
    # The forms do not take turns, so that the memory a dense F frees cannot slow another's pass.
    ratios = {
        form: [seconds(*batch, loss="coupled", form=form) / seconds(*batch) for _ in range(rounds)]
        for form in SIMILARITY_FORMS
    }
    cost[b] = pd.DataFrame(ratios).median()
show_table(pd.DataFrame(cost).T.rename_axis(columns="batch size"), ".2f")

# %% [markdown]
# <a id="tab-deep-cost"></a>**Table 24.1** CPU time of a forward and backward pass under $L_1$, with $F$ from
# embeddings, as a multiple of the cross-entropy's. Larger batches repeat the images.
# These are medians of a few passes, so small differences mean nothing.

# %% [markdown]
# ## Regression errors
#
# $L_1$, $L_4$ and $L_5$ need no classes. With squared residuals $\xi_i = r_i^2$, $L_1$ is
# $\sum_{ij} F_{ij}\,|r_i|\,|r_j|$. So as the mass grows, it moves from least squares to
# $(\sum_i |r_i|)^2$, which has the minimisers of the absolute error.

# %%
r = torch.tensor(rng.normal(size=50))
F = torch.tensor(similarity_matrix(rng.normal(size=(50, 3))))
value, by_hand = correlated_loss(r**2, F, loss="coupled"), r.abs() @ F @ r.abs() / len(r)
check("L1 couples the absolute residuals", value, "==", by_hand, 1e-6 * by_hand.item())

# %% [markdown]
# We fit a network with two hidden layers to 320 points of Friedman's first function. The noise is
# standard Gaussian, or heavy-tailed (Student's $t_2$). Held-out rows choose the epoch and learning rate, and $F$
# comes from the inputs, with a mass of 8. `make residuals` computes the ten independent draws, and we repeat one.

# %%
fits = storage.read_result("residuals")
both = residuals.run_draw("heavy tails", seed=0).merge(fits, on=KEYS)
check("every arm has a stored result", len(both), "==", len(residuals.ARMS))
gap = (both["rmse_x"] / both["rmse_y"] - 1).abs().median()
check("the median relative gap to the stored RMSE is small", gap, "<", 0.1)

# %% tags=["hide-input"]
table = summarize(fits, "rmse", independent=True, baseline=("squared", "standard"))
ordinary = table["loss"] == "standard"
table["loss"] = table["loss"].mask(ordinary, table["model"] + " error")
table = table.set_index(["dataset", "loss"]).rename_axis([None, None])
heads = {"mean": "RMSE"} | INTERVAL_HEADERS | {"difference": "change", "p_holm": "Holm's p"}
show_table(table[[*heads]].rename(columns=heads))

# %% [markdown]
# <a id="tab-deep-regression"></a>**Table 24.2** RMSE against the true function, and its change from the squared
# error, with a paired 95% $t$ interval and Holm's corrected $p$-value.

# %% tags=["remove-cell"]
gaussian, tails = table.xs("Gaussian"), table.xs("heavy tails")
text_says(
    "least squares is best under Gaussian noise", gaussian["mean"].idxmin() == "squared error"
)
text_says(
    "the absolute error gains most under heavy tails", tails["mean"].idxmin() == "absolute error"
)
text_says("L5 does worst under heavy tails", tails["mean"].idxmax() == "smooth")
text_says(
    "the gain of L1 under heavy tails is not significant", tails.loc["coupled", "p_holm"] > 0.05
)
text_says(
    "L1 is mildly robust",
    tails.loc["coupled", "difference"] < 0 < gaussian.loc["coupled", "difference"],
)

# %% [markdown]
# In [Table 24.2](#tab-deep-regression), $L_1$ is mildly robust. It loses under Gaussian noise, where least squares is
# best. It gains under heavy tails, though not significantly, and less than the absolute error. $L_5$ chases the outliers.
#
# ## Conclusion
#
# With $F$ made from inputs or embeddings, the losses that help seem to do so by discounting outliers, and a
# simpler loss had the better mean each time. The evidence is one small network, one easy set of images and
# one mass. With noisy labels the baseline chose the smallest learning rate in <span title="deep-lowest-rate">80%</span> of the folds,
# so a wider grid might strengthen it.
#
# ## Exercise
#
# **Why detach?** Let gradients flow through a Gaussian $F$ of distinct embeddings, with $\gamma_F$ fixed.
# Show that the network can bring $L_1$ down to the standard loss without changing any prediction.
#
# <details><summary>Solution</summary>
#
# Multiply the embedding layer's weights and biases by $c > 0$, and divide the head's weights by $c$. ReLU
# commutes with $c$, so the logits stay. But every distance grows by the factor $c$, so $F \to I$ as $c \to \infty$.
#
# </details>

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Your own loss
#
# Any loss that you can write as a function can be trained, and compared with the standard one by
# the code of [the study](study.ipynb). There are three ways to write it.
#
# | Your loss | Write | Trained by |
# |---|---|---|
# | mixes the ingredients of the book's six | five numbers, as `Terms` | the fast solver, the swarm, the network |
# | has the form $u^\top Au$, with $u = \sqrt\xi$ the roots of the errors | a function `(F, y) -> A` | the fast solver, the swarm, the network |
# | is any other formula | `CustomLoss(fn)`, with `fn(outputs, y, F)` the sum over the rows | a quasi-Newton method, the swarm, the network |
#
# ## Five numbers
#
# The [six losses](losses.ipynb) belong to one family. Let $G$ hold the similarities $F$ of the pairs of the
# same class, with the diagonal, and let $H = F - G$ hold those of opposite classes. Each loss is
# $u^\top Au$, where $u$ holds the roots of the errors, and $A$ is a weighted sum of five matrices:
#
# | Weight | Multiplies |
# |---|---|
# | `identity` | $I$ |
# | `same`, `opposite` | $G$ and $H$ |
# | `same_degree`, `opposite_degree` | the diagonal matrices of the row sums of $G$ and of $H$ |
#
# `Terms` takes those weights, with 0 for any that you leave out. So `Terms(same=1, opposite=1)` is
# $L_1$. Here is a member that is none of the six: errors cost more where the other class is near.

# %%
import numpy as np
from booktools import LABELS, check, glue, show_table, text_says

from corrloss import Terms, coupling_matrix

contested = Terms(identity=1, opposite_degree=0.5)

F = np.array([[1, 0.8, 0.4], [0.8, 1, 0.2], [0.4, 0.2, 1]])
coupling_matrix(F, [1, 1, -1], contested)

# %% [markdown]
# It can stand wherever a loss's name can, and runs as fast: `CorrelatedSVC(loss=contested)`, or
# `nested_cv(X, y, losses={"contested": contested})`. The package refuses weights for which the loss could be
# negative; [the API reference](../book/api.md) has the rule. In regression, the weights for the same and for
# opposite classes must be equal. [The wide study](wide.ipynb) searches this family.
#
# ## A matrix
#
# For any other $A$, write a function of the similarities $F$ and the labels $y = \pm 1$.
# This one couples errors as $L_1$ does, but divides by the row sums of $F$, so that dense regions do
# not outweigh sparse ones.


# %%
def normalised(F, y):
    scale = F.sum(1) ** -0.5
    return scale[:, None] * F * scale


# %% [markdown]
# Check first that it becomes the standard loss, $A = I$, when no two rows are alike. $A$ must also
# be entrywise non-negative or positive semidefinite. The package refuses any other matrix, since
# larger errors could then lower the loss without end. It also refuses a formula in the model's outputs, such as
# `lambda f, y: np.maximum(0, 1 - y * f)`, which belongs in a `CustomLoss`.

# %%
A = coupling_matrix(np.eye(3), [1, 1, -1], normalised)
check("At F = I it is the standard loss", A, "==", np.eye(3))

# %% [markdown]
# It too can stand wherever a loss's name can, as in `CorrelatedSVC(loss=normalised)`.
#
# ## Any formula
#
# The function in a `CustomLoss` gets the model's outputs $f(x)$, the labels and $F$, and returns one number. The
# network passes a batch's tensors, and the SVMs pass NumPy arrays. Here is the focal loss of
# [Lin et al. (2017)](../book/references.bib#lin2017) for the network. It multiplies each cross-entropy by
# $(1 - p)^2$, where $p$ is the probability given to the true class, and has no use for $F$.

# %%
from torch.nn.functional import softplus


def focal(outputs, y, F):
    margin = y * outputs
    return ((-margin).sigmoid() ** 2 * softplus(-margin)).sum()


# %% [markdown]
# With a built-in loss or `Terms`, the network is *calibrated* by default: its output starts at the
# classes' shares, and after training the output's scale and bias are fitted again by plain
# cross-entropy. That would undo a loss that is meant to favour one class, so a function of your own
# is not calibrated. To treat all the losses of a comparison alike, set `calibrate`, as the grid below does.
#
# ## Compare it with a rival
#
# A study tunes and scores a list of methods, called *arms*, on the same folds. Each named loss is
# an arm in each of `models`. A rival is an `Arm` that you make yourself, from two names, any
# scikit-learn estimator and its grid. We use the Heart data, and a small grid to save time.

# %% tags=["nbval-ignore-output"]
from sklearn.linear_model import LogisticRegression

from corrloss import CustomLoss
from corrloss.datasets import load
from corrloss.study import Arm, nested_cv, summarize

X, y = load("heart", return_X_y=True)
one_F = {"similarity": ["gaussian"], "neighbor_mass": [2]}
results = nested_cv(
    X,
    y,
    models=["mlp"],
    losses={"normalised": normalised, "focal": CustomLoss(focal)},
    arms=[Arm("linear", "logistic", LogisticRegression(), {"alpha": [100, 10, 1]})],
    grid=one_F | {"hidden_layer_sizes": [(32,)], "epochs": [3, 10, 20], "calibrate": [False]},
    progress=False,
)
summary = summarize(results, baseline=("mlp", "standard"))
show_table(summary.set_index(["model", "loss"])[["mean", "difference", "low", "high", "verdict"]])

# %% [markdown]
# <a id="tab-own-loss-rivals"></a>**Table 3.1** Two losses of our own and a rival, on Heart. `mean` is the accuracy over five outer
# folds, and `difference` is that minus the standard network's (`mlp`), with a 95% interval from `low` to `high`.

# %% tags=["remove-cell"]
text_says("every method learns Heart, to an accuracy above 0.75", (summary["mean"] > 0.75).all())
differs = summary["verdict"].isin(["better", "worse"])
text_says("no method is shown to differ from the standard network", not differs.any())

# %% [markdown]
# Neither loss, nor logistic regression, is shown to differ from the standard network. Without
# `baseline=`, each arm is compared with the one named `standard` in its own model.
#
# ## I have the paper's formulas
#
# We do not, so the book's six losses are a reconstruction. If you do, you can put each formula through
# our study. **The stand-in below is ours, and not the paper's.** It multiplies the hinge errors themselves,
# $\sum_{i,j} F_{ij}\,\xi_i\xi_j$, and so is not of the form $u^\top Au$.


# %%
def stand_in(outputs, y, F):
    xi = (1 - y * outputs).clip(min=0)
    return xi @ F @ xi


# %% [markdown]
# It uses only operations that NumPy and PyTorch share, so it serves the SVM and the network alike.
# Five lines lead from there to a table of all seven data sets:
#
# ```python
# from corrloss import CustomLoss
# from corrloss.study import benchmark, results_table, to_latex
#
# results = benchmark({"stand-in": CustomLoss(stand_in)}, n_jobs=-1, out="folds")
# table = results_table(results)
# print(to_latex(table))
# ```
#
# `benchmark` has the folds, seeds and grids of our study, and like the study it does not calibrate the
# network. It runs only your losses and the standard one, shows its progress, and resumes from `out` if
# it is stopped. Both models get ten repeats of five folds, and the whole grid. The SVM minimises a `CustomLoss` by
# [a quasi-Newton method](engineering.ipynb#any-formula-in-the-outputs), which is far slower than the solver for matrices.
# So if a formula has the form $u^\top Au$, write it as a matrix. If it ignores $F$, give the grid one similarity and one mass.
#
# That call takes many hours. To keep this page quick, we run two sets, one repeat and a smaller grid.

# %% tags=["nbval-ignore-output"]
from corrloss.study import benchmark, results_table, to_latex

results = benchmark(
    {"stand-in": CustomLoss(stand_in)},
    datasets=["sonar", "heart"],
    repeats=1,
    grid=one_F
    | {"C": [0.1, 1], "gamma": ["1/d"], "hidden_layer_sizes": [(32,)], "epochs": [10, 20]},
    progress=False,
)
table = results_table(results)
show_table(table)

# %% [markdown]
# <a id="tab-own-loss-benchmark"></a>**Table 3.2** Mean accuracy in per cent, for the SVM (`svm`) and the
# network (`mlp`). In brackets is the 95% interval of the *difference* from the standard loss in the same
# model. The last row ranks the columns, with 1 the best.

# %% tags=["remove-cell"]
text_says(
    "the table has two sets and the ranks, for two losses in two models", table.shape == (3, 4)
)
text_says("every method learns, to an accuracy above 0.7", (summarize(results)["mean"] > 0.7).all())

# %% [markdown]
# To put these results to the paper's claims, one by one, see [the scorecard](scorecard.ipynb), whose
# rules apply to any table of results. The LaTeX of [Table 3.2](#tab-own-loss-benchmark) needs the package `booktabs`.

# %% tags=["nbval-ignore-output"]
print(to_latex(table))

# %% [markdown]
# ## What did the loss do?
#
# An SVM that was fitted with a loss $u^\top Au$ is also a *standard* SVM with a weight on each training
# row. The attribute `effective_weight_` holds those weights, which are $\partial L/\partial\xi_i$ for
# the rows that have an error. So they show which errors the loss cared about. We give them
# to scikit-learn's `SVC`, check that it finds the same model, and draw them.

# %%
from sklearn.datasets import make_moons
from sklearn.svm import SVC

from corrloss import CorrelatedSVC

points, labels = make_moons(150, noise=0.3, random_state=0)
fits, gaps = {}, []
for name, loss in {"coupled": "coupled", "normalised": normalised}.items():
    svm = fits[name] = CorrelatedSVC(loss=loss, gamma=2, neighbor_mass=8, tol=1e-6)
    svm.fit(points, labels)
    weighted = SVC(gamma=2, tol=1e-6).fit(points, labels, sample_weight=svm.effective_weight_)
    gaps.append(weighted.decision_function(points) - svm.decision_function(points))
check("The weighted SVC's scores differ by 0", gaps, "==", 0, tol=0.02)

# %% mystnb={"image": {"alt": "Two panels of the same two half-moons, with a decision boundary. The rows that have an error lie near the boundary, and are coloured by their weight. Under the coupled loss most weigh more than 1, and under the normalised loss most weigh less."}} tags=["hide-input"]
import matplotlib.pyplot as plt
from matplotlib.colors import LogNorm
from sklearn.inspection import DecisionBoundaryDisplay

fig, axes = plt.subplots(1, 2, figsize=(7.2, 2.9), sharex=True, sharey=True)
colours = {"cmap": "RdBu_r", "norm": LogNorm(1 / 8, 8), "edgecolors": "0.2", "linewidths": 0.4}
for ax, (name, svm) in zip(axes, fits.items(), strict=True):
    DecisionBoundaryDisplay.from_estimator(
        svm, points, eps=0.3, plot_method="contour", levels=[0], colors="0.3", ax=ax
    )
    for label, marker in enumerate("o^"):
        own, erring = labels == label, svm.slack_ > 0.01
        ax.scatter(*points[own & ~erring].T, s=5, color="0.7", marker=marker)
        weight = svm.effective_weight_[own & erring]
        dots = ax.scatter(*points[own & erring].T, s=40, c=weight, marker=marker, **colours)
    ax.set(title=LABELS.get(name, name), xlabel="$x_1$")
axes[0].set_ylabel("$x_2$")
bar = fig.colorbar(dots, ax=axes, label="effective weight", extend="both")
bar.set_ticks([1 / 4, 1, 4], labels=["¼", "1", "4"])
bar.minorticks_off()
plt.show()

# %% [markdown]
# <a id="fig-own-loss-weights"></a>**Figure 3.1** The effective weights of the rows with a slack above
# 0.01. The other rows are grey, and the shapes are the classes. The standard loss would give every row a
# weight of 1, the middle of the colour scale.

# %% tags=["remove-cell", "nbval-ignore-output"]
medians = {name: np.median(svm.effective_weight_[svm.slack_ > 0.01]) for name, svm in fits.items()}
text_says("the median error weighs more than 1 under L1", medians["coupled"] > 1)
text_says("the median error weighs less than 1 under our loss", medians["normalised"] < 1)
for name, median in medians.items():
    glue(f"own-loss-weight-{name}", median, ".1f")

# %% [markdown]
# Under $L_1$ the median error weighs <span title="own-loss-weight-coupled">2.5</span>, so much of what that loss does
# is to raise $C$. Under ours it weighs <span title="own-loss-weight-normalised">0.5</span>. This is why a fair
# comparison tunes $C$ for each loss. A `CustomLoss` has no such weights.

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Appendix: inside the solver
#
# [Algorithm 11.1](fast_solver.ipynb#alg-mm), majorise and minimise (MM), is slow as it stands, and leaves open how to choose the
# smoothing $\delta$ and when to stop. Here is what `solver="mm"` adds. The symbols are those of
# [A faster solver](fast_solver.ipynb) and of [Notation](../book/notation.md).

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from booktools import check, show_table, text_says
from experiments.theory import compute_error_weights, compute_loss
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from corrloss import CorrelatedSVC, CorrelatedSVR, coupling_matrix, similarity_matrix
from corrloss.datasets import load


def dataset(name, rows=None):
    X, y = load(name, return_X_y=True)
    X = scale(X)[:rows]
    return X, 2.0 * y[:rows] - 1, rbf_kernel(X)


def fit_svc(K, y, weight=None, **settings):
    """The hinges and ‖w‖²/2 of scikit-learn's SVM."""
    svc = SVC(kernel="precomputed", **settings).fit(K, y, sample_weight=weight)
    coef, support = svc.dual_coef_[0], svc.support_
    scores = K[:, support] @ coef
    return np.maximum(0, 1 - y * (scores + svc.intercept_)), coef @ scores[support] / 2


# %% [markdown]
# ## The choice of δ
#
# For the non-convex losses, $\delta$ starts at $10^{-3}$ and falls by tens, until it is below `tol`/5 and
# the last value has gained little. A larger start would let more samples take slack. But as $\delta$
# grows $L_1$ drifts towards $L_4$, and smaller values need not find their way back from that solution.
# [Table 1](#tab-engineering-delta) tries other starts.


# %% tags=["hide-input", "nbval-ignore-output"]
def plain_mm(K, y, A, first):
    xi, norm = fit_svc(K, y, tol=1e-8)
    for delta in 10.0 ** np.arange(first, -6, -1):
        last = np.inf
        while (value := norm + compute_loss(A, xi + delta)) < (1 - 1e-4) * last:
            xi, norm = fit_svc(K, y, compute_error_weights(A, xi + delta), tol=1e-8)
            last = value
    return norm + compute_loss(A, xi)


ends = {}
for name in ["sonar", "haberman", "heart", "iono"]:
    X, y, K = dataset(name)
    for loss in ["coupled", "same_class"]:
        A = coupling_matrix(similarity_matrix(X), y, loss)
        ends[name, loss] = {f"δ = {10**k:g}": plain_mm(K, y, A, k) for k in (-4, -3, -1, 0)}
ends = pd.DataFrame(ends)
rise = 100 * (ends / ends.loc["δ = 0.001"] - 1).drop("δ = 0.001").T.agg(["min", "mean", "max"])
show_table(rise.T.set_axis(["least", "mean", "most"], axis=1), ".1f")

# %% [markdown]
# <a id="tab-engineering-delta"></a>**Table 1** How far above the default start's objective plain MM ends from other starts, in per cent.
# Each row covers $L_1$ and $L_2$ on Sonar, Haberman, Heart and Iono.

# %% tags=["remove-cell"]
text_says("a large δ can end at a worse solution", rise["δ = 1"]["max"] > 2 > -rise.min(axis=None))

# %% [markdown]
# The convex losses need no
# smoothing, since their bound divides by nothing, so for them the package takes $\delta = 0$.
#
# ## Two ways to stall
#
# **At a symmetric point.** Symmetric data give equal slacks, and MM can keep them equal even at a
# saddle or a maximum. So if a non-convex loss ends with many equal slacks, the package multiplies
# each by a different factor and descends again, for as long as that pays.
#
# **At a group without slack.** With $\delta = 0$, coupled samples that all have no slack get $r_i = 0$.
# A unit of slack on sample $i$ then adds $U_i$ to the bound, although it would add only $C(A\mathbf 1)_i$
# to the loss if the whole group took the same. Such a move pays if $u^\top(CA - \operatorname{diag}\alpha)u < 0$ for some $u$ on the
# samples with almost no slack. The package looks for that $u$ by four steps of the power method. If it finds one, it adds
# 0.01 to those slacks, descends again, and keeps the lower result. The cell has a problem of each kind.

# %%
symmetric = CorrelatedSVC(gamma_f=1.0).fit(np.zeros((4, 1)), [1, 1, -1, -1])
minimum = 8 * symmetric.C  # equal slacks give the maximum, which is twice this
check("MM leaves the symmetric point", symmetric.objective_, "==", minimum, 0.01 * minimum)

X, y = make_moons((12, 5), noise=0.3, random_state=37)
group = {"loss": "same_class_smooth", "C": 30.0, "gamma": 1.0, "neighbor_mass": 4}
mm, exact = (CorrelatedSVC(solver=s, **group).fit(X, y).objective_ for s in ["mm", "conic"])
check("MM reaches cvxpy's optimum", mm, "==", exact, 1e-3 * exact)

# %% [markdown]
# ## Momentum, and inexact steps
#
# The more neighbours a sample has, the more the bound overstates the curvature of the loss, and the
# shorter the steps become. So the package extrapolates $U$ and $r$ along their last change, by the
# fraction $k/(k + 3)$ of Nesterov's momentum, where $k$ counts the steps since $P_\delta$ last failed
# to fall. It also solves the early steps only roughly. On 50 rows of Heart, under $L_5$ at a
# neighbour mass of 20, it stops within 0.1% of the optimum after <span title="mm-steps-package">30</span> steps,
# when plain MM is still <span title="mm-plain-excess">0.6</span>% above it. Such steps can go uphill, so the package keeps the
# best point so far, and `objective_history_` never rises.
#
# ## When to stop
#
# A small gain in one step proves little when the steps are short. So the package asks instead how
# far it is from the box. The *KKT residual* $s_i = C(Au)_i - \alpha_iu_i$ should be zero where
# $\xi_i > 0$, and not negative elsewhere. It is half the Lagrangian's slope in $u_i$. If the loss has a
# curvature of about $2C\kappa_i$ in $u_i$, then removing a violation would gain about $s_i^2/(C\kappa_i)$.
# The package takes $\kappa_i$ from the loss's flattest direction, roughly, and moves on when these
# gains sum to less than a twentieth of `tol` times the objective (or of $\delta$ times it, if that is
# larger). This is an estimate and not a certificate. If `max_iter` comes first, it warns.
#
# Negative couplings tie neighbours' slacks together, and many equal rows tie them so tightly that
# SMO's own errors would swamp the residual. So when the mean of $(A^-\mathbf 1)_i/\kappa_i$ exceeds 10, the
# package tightens SMO's tolerance in proportion. Under $L_5$, without sample weights, that mean is
# $F$'s mean off-diagonal row sum.
#
# ## Margins raised by half the tolerance
#
# [SMO](fast_solver.ipynb) stops at a tolerance $\tau$, which leaves samples up to $\tau/2$ on either
# side of the margin. Those inside have tiny hinges, which a large $C$ multiplies and a square root
# magnifies. So the package asks SMO for margins of $1 + \tau/2$, and measures the slacks from 1. That
# costs about $\tau$ of the objective, whatever $C$ is. The first 100 rows of Heart are separable, so at
# $C = 10^5$ the loss should be zero. Here is the objective of $L_1$ with and without that care.

# %% tags=["nbval-ignore-output"]
X, y, K = dataset("heart", rows=100)
hinge, norm = fit_svc(K, y, C=1e5)
rough = norm + 1e5 * compute_loss(similarity_matrix(X), hinge)
careful = CorrelatedSVC(C=1e5, gamma="auto").fit(X, y).objective_
print(f"SVC's solution: {rough:.0f}. The package's: {careful:.0f}.")

# %% tags=["remove-cell"]
text_says("the package's loss is zero on these rows", np.isclose(careful, norm, rtol=2e-3))
text_says("without that care tiny hinges raise the objective", rough > 1.5 * careful)

# %% [markdown]
# ## The SVR's unit, and distant targets
#
# The values of $\delta$ and the tolerances suit a target with a standard deviation of 1, so the SVR
# solves its problem in that unit. It measures the standard deviation with outliers clipped to three
# times the range of the others. Outliers are a minority of the targets that lie over ten times as far from the median as
# all the rest. The problem keeps the targets themselves, so this choice of unit hides no real minority from the model.
#
# Through $\sqrt\xi$, one distant target would still dominate its neighbours' effective weights. So with
# a correlated loss, a target that lies more than ten units outside the standard SVR's tube is clipped
# to that distance. A target that the standard SVR can fit is left as it is. This holds for every solver, but not for a `CustomLoss`. Then `slack_` and
# `objective_` refer to the clipped target, and its original distance no longer matters.

# %% tags=["nbval-ignore-output"]
X, fits = np.linspace(-3, 3, 100)[:, None], []
for outlier in [1e3, 1e6]:
    t = np.where(np.arange(100) == 50, outlier, np.sin(X[:, 0]))
    fits.append(CorrelatedSVR(loss="smooth", tol=1e-6).fit(X, t))
check("both distant targets give one fit", fits[0].predict(X), "==", fits[1].predict(X), 1e-3)

distances = abs(t - np.median(t))
unit = t.clip(max=np.median(t) + 3 * np.sort(distances)[-2]).std()
largest = fits[1].slack_.max() / unit
print(f"A target of {outlier:,.0f} is left with a slack of {largest:.1f} units.")

# %% tags=["remove-cell"]
text_says("a distant target is clipped to ten units", abs(largest - 10) < 0.5)

# %% [markdown]
# ## A working set, and Newton steps
#
# - Most $\alpha_i$ soon stop moving, so on larger problems SMO sees only a *working set*. The package
#   then recomputes every slope $v_i$, admits the worst violators, and repeats until there are none.
#   The set carries over to the next MM step, and rows of $K$ are computed only when needed. It holds up to 4,096 variables,
#   and grows to three times the number inside their box whenever those fill half of it.
# - When SMO is slow, it goes on among the variables that are in some violating pair, and checks the
#   others afterwards. This is *shrinking*.
# - With a large $C$, the block of $K$ among the variables strictly inside their box is ill-conditioned,
#   and SMO zigzags. Whenever it has spent about what a linear solve would cost, the package tries a
#   *Newton step* in those variables together.
#
# ## Large problems
#
# **Products.** Above 4,000 rows, products with $K$ and $F$ are recomputed in tiles, on as many threads as BLAS may use. One
# single-precision matrix product gives a tile's squared distances, to within about $2^{-21}$ times the largest $\lVert x - \bar x\rVert^2$. That
# bounds the error of each entry. Single precision is used if the bound is below `tol`$/10$ for $F$, and below
# `tol`$/(C\sqrt n)$ for $K$. So a large $C$ or a distant row means double precision, which is about three times slower.
#
# **Many free variables.** Under $L_3$, $L_5$ and $L_6$ the slack spreads to the neighbours of each error, and most $\alpha_i$ lie inside their box.
# A working set would need $K$ among them all, and small sets converge very slowly. So once 5,000 support vectors have $r_i > 0$, the package changes its method.
#
# 1. It adds $-\frac12\sum_i (\alpha_i - \bar\alpha_i)^2/U_i$ to the step's dual, where $\bar\alpha$ is the current point. This *proximal term*
#    vanishes at the solution. It makes $\alpha_i$ a continuous function of the violation $t_i = 1 - y_if(x_i)$, so the primal becomes smooth and unconstrained.
# 2. Newton's step for that primal solves a linear system in $K + \operatorname{diag}(1/\alpha_i'(t_i))$. Conjugate gradients solve it with
#    products alone. The preconditioner is Nyström's approximation of $K$ from at most 800 random rows, plus the remaining diagonal.
#    They stop when their error is half the size of the step, which guarantees a descent direction.
# 3. A line search follows. If it takes at least half of the step, MM moves on to its next bound, and otherwise the step is repeated.
#    The gain that Newton's method predicted is added to the KKT residual, so MM cannot stop on a step that is unfinished.
#
# ## Any formula in the outputs
#
# A `CustomLoss` is a function $L(f)$ of the outputs $f = K\beta + b$ on the training rows, with no matrix to bound and no
# gradient. The default solver minimises $\frac12\beta^\top K\beta + C\,L(f)$ by the quasi-Newton method L-BFGS, from the standard SVM's solution.
#
# - Moving each output by $\pm h$ gives the gradient of $L$ and the diagonal of its Hessian, for $2n$ calls. L-BFGS starts
#   each step from the Hessian that this diagonal implies, so for a sum over rows the step is nearly Newton's.
# - A wide $h$ smooths a kink such as the hinge's. So $h$ starts at 0.3, and is divided by three whenever the steps stop
#   gaining, until it nears `tol`/10. A line search on the true objective accepts only steps that lower it.
# - A maximum over rows has kinks that involve several outputs, which moving one at a time misjudges. The solver detects that by
#   moving them all at once. It then runs plain BFGS, without smoothing, from a point off the kinks.
#
# For a convex loss this reaches the minimum in our tests ([Table 13.8](speed.ipynb#tab-speed-custom)), though it gives no certificate. For any other loss it finds a local minimum.

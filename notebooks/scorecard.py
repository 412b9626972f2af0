# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The scorecard
#
# This page takes twelve claims of [Portera (2026)](../book/references.bib#portera2026), in our words, and gives each a
# verdict. Three are mathematical. The other nine are judged by one rule, stated below, which you can
# also [apply to losses of your own](#a-scorecard-for-your-own-loss).
#
# We have the paper's abstract and a technical summary, not its formulas, grids or code. So every
# verdict is about [our reconstruction](losses.ipynb) under [our protocol](study.ipynb), and
# "contradicted" does not mean that the paper is wrong. A dagger (†) marks a claim that depends on the
# paper's exact formulas, and so cannot be tested as stated. A *point* is one percentage point of accuracy, and an *arm*
# is one model with one loss.

# %% tags=["hide-input"]
import numpy as np
from booktools import LABELS, check, glue, glue_interval, show_table, text_says
from experiments import claims, report, storage
from scipy.stats import gmean
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from corrloss import CorrelatedSVC, coupling_matrix, similarity_matrix
from corrloss.datasets import load
from corrloss.study import benchmark, summarize

SIX = [*LABELS][1:]

# %% [markdown]
# | The paper says | We find |
# |---|---|
# | 1. The new losses generalise the standard one. | **Proved.** All six equal it at $F = I$. |
# | 2.† They are convex. | **Proved in $\sqrt\xi$.** In $\xi$, only three of our six are. |
# | 3. The SVM and SVR duals depend on $\xi$. | **Proved** for all but the linear loss, $L_4$. |
# | 4. A particle swarm solves the primal. | **<span title="scorecard-verdict-4-svm-pso">Undecided</span>.** On average it ends <span title="scorecard-pso-mean">2.1%</span> above our best solver: a median of <span title="scorecard-pso-excess">0.4%</span>, but at worst <span title="scorecard-pso-worst">42%</span>. |
# | 5. Overall, generalisation is the same. | **<span title="scorecard-verdict-5-svm">Supported</span>** for the SVM, whose accuracy changes by <span title="scorecard-svm-gain">−0.19</span> points. **<span title="scorecard-verdict-5-mlp">Supported</span>** for the network, at <span title="scorecard-mlp-gain">−0.25</span>. |
# | 6.† Sonar: the best new network has 0.826, against 0.800. | **<span title="scorecard-verdict-6-mlp">Undecided</span>** for our losses: <span title="scorecard-sonar-best">0.845</span> against <span title="scorecard-sonar-standard">0.839</span>. |
# | 7.† WDBC: about 0.977, against 0.975. | **<span title="scorecard-verdict-7-mlp">Undecided</span>** for our losses: <span title="scorecard-wdbc-best">0.975</span> against <span title="scorecard-wdbc-standard">0.971</span>. |
# | 8. Iono: the standard network is best. | **<span title="scorecard-verdict-8-mlp">Undecided</span>.** It has <span title="scorecard-iono-standard">0.942</span>, and the best new one <span title="scorecard-iono-best">0.943</span>. |
# | 9. The standard SVM beats the networks on three of seven sets, in less time. | **<span title="scorecard-verdict-9-accuracy">Undecided</span>** on accuracy: it leads on <span title="scorecard-svm-ahead">2</span> sets, by less than the noise. **<span title="scorecard-verdict-9-time">Supported</span>** on time. |
# | 10. AdaBoost is best on Breast, in negligible time. | **<span title="scorecard-verdict-10-accuracy">Undecided</span>** on accuracy: it is last, by less than the noise. **<span title="scorecard-verdict-10-time">Supported</span>** on time. |
# | 11. The new losses train much more slowly. | **<span title="scorecard-verdict-11-svm-pso">Supported</span>** with the paper's solver (<span title="scorecard-slowdown-svm-pso">24</span> times as long). **<span title="scorecard-verdict-11-svm">Contradicted</span>** with ours (<span title="scorecard-slowdown-svm">2.7</span> times). **<span title="scorecard-verdict-11-mlp">Contradicted</span>** for our networks (<span title="scorecard-slowdown-mlp">1.7</span> times). |
# | 12. In theory they can do as well as the standard loss, or better. | **<span title="scorecard-verdict-12-svm">Supported</span>** for the SVM, to within a point. **<span title="scorecard-verdict-12-mlp">Supported</span>** for the network. Choosing the loss from data changes accuracy by <span title="scorecard-svm-selected">−0.38</span> and <span title="scorecard-mlp-selected">−0.19</span> points. |
#
# ## The rule
#
# We read each empirical claim as saying that some quantity lies in a range, and compute a 95% interval
# for that quantity from the outer folds. The claim is
#
# - **supported** if the whole interval lies inside the range;
# - **contradicted** if the whole interval lies outside it;
# - **undecided** otherwise, since the data then allow it to be true or false;
# - **not tested** if the results lack the models, losses or data sets that it speaks of.
#
# A claim about several models, or about both accuracy and time, gets a verdict for each part.

# %%
results = storage.read_result("study")
card = claims.build_scorecard(results)
show_table(claims.format_scorecard(card))

# %% [markdown]
# <a id="tab-scorecard-rule"></a>**Table 18.1** The rule applied to the stored study: each claim's quantity, the range that it claims,
# and our estimate with its 95% interval. Gains and leads are in points, and the first row is a mean. A *lead* is over the best of the
# rivals: the other networks in claim 8, all networks in 9, and all other arms in 10. In 6 and 7 it is over the standard
# network. Times are those of refitting the chosen model. The SVM is solved by
# [majorising and minimising](fast_solver.ipynb) (MM), unless the row names the swarm.

# %% [markdown]
# There are two kinds of interval.
#
# - **A mean over the data sets** has a $t$ interval, in which each set counts once. Times are averaged on a
#   logarithmic scale, and AdaBoost's, which is on one set, over its folds.
# - **A lead on one set** has [the corrected interval](verdicts.ipynb). Which arm is best is known only after
#   testing, so the intervals of all the candidates are widened to hold at once, by Bonferroni's correction. For
#   claim 9 they hold on all seven sets at once, and the count runs from the sets on which the SVM surely leads to those on which it may.
#
# Where the paper has only words, we had to choose numbers. "Solves" is within 1% of MM's objective, "the same" and
# "as well" are within one point, "negligible" is under a second, and "much more slowly" is ten times as long. We chose these
# with the study's means already known, so [Table 18.1](#tab-scorecard-rule) gives the intervals for any other reading. Claims 6 and 7
# need only that the best new network is ahead, by any margin.

# %% tags=["remove-cell"]
for (number, part), verdict in card["verdict"].items():
    glue(f"scorecard-verdict-{number}-{part}", verdict.capitalize())
found = card.rename(columns={"estimate": "difference"})
means = report.pivot_by_dataset(summarize(results.query("model != 'svm-pso'")), "mean")
tests = report.compare_with_standard(results)

# %% [markdown]
# ## The mathematics: claims 1 to 3
#
# The theory chapters settle these for our losses. Here is one check of each, on 100 rows of Heart.

# %%
X, y = load("heart", return_X_y=True)
X, y = scale(X)[:100], y[:100]
F, eye = similarity_matrix(X), np.eye(len(X))
settings = {"C": 2.0, "gamma": 0.1, "tol": 1e-6}

plain = SVC(**settings).fit(X, y).decision_function(X)
fits = [CorrelatedSVC(loss=loss, similarity=lambda X: eye, **settings).fit(X, y) for loss in SIX]
outputs = [model.decision_function(X) for model in fits]
check("1. With F = I, each loss gives SVC's outputs", outputs, "==", plain, 1e-3)

# Convex in √ξ if A is semidefinite, but in ξ only if nothing off its diagonal is positive.
A = {loss: coupling_matrix(F, y, loss) for loss in SIX}
eigenvalues = [np.linalg.eigvalsh(A[loss]) for loss in SIX]
check("2. No A has a negative eigenvalue", eigenvalues, ">=", 0, 1e-9)
largest = [A[loss][eye == 0].max() for loss in SIX]
check("2. L1 to L3 have a positive coupling", largest[:3], ">", 0)
check("2. L4 to L6 have none", largest[3:], "<=", 0)

model = CorrelatedSVC(loss="smooth", **settings).fit(X, y)
alpha, u = np.bincount(model.support_, abs(model.dual_coef_[0]), len(X)), np.sqrt(model.slack_)
slack = u > 0.1
bound = model.C * (A["smooth"] @ u)[slack] / u[slack]
check("3. With slack, α is on the bound C(Au)/u", alpha[slack], "==", bound, 0.01 * model.C)

# %% tags=["remove-cell"]
text_says("the bound on α is far from the constant C", (bound > 1.5 * model.C).any())

# %% [markdown]
# **1. The new losses generalise the standard one.** All six equal it at $F = I$
# ([Theorem 6.1](losses.ipynb#thm-losses-reduction)). We built them to, so this says little about the paper's own.
#
# **2. They are convex.** That depends on the formulas, and on the variable, so what follows says
# nothing against the paper's losses. All six of ours are
# convex in $\sqrt\xi$. In the slacks $\xi$, in which the SVM's constraints are linear, $L_5$ and $L_6$
# are convex, $L_4$ is linear, $L_1$ and $L_2$ are concave and $L_3$ is neither
# ([Theorem 6.2](losses.ipynb#thm-losses-convexity)).
#
# **3. The duals depend on $\xi$.** The KKT conditions bound $\alpha_i$ by $C(Au)_i/u_i$, with
# $u = \sqrt\xi$, and not by the constant $C$, in the SVM ([Theorem 7.1](svm_dual.ipynb#thm-svm-box)) and in SVR ([Theorem 8.1](svr_dual.ipynb#thm-svr-box)). $L_4$ is
# the exception, since its bound is a constant. There is also a dual without $\xi$, though it may
# have a duality gap or be hard to solve ([Theorem 7.2](svm_dual.ipynb#thm-svm-copositive)).

# %% tags=["remove-cell"]
pairs = results.query("model == 'svm-pso' and loss in @SIX")
excess = pairs["objective"] / pairs["mm_objective"] - 1
glue("scorecard-pso-problems", len(pairs))
glue("scorecard-pso-excess", excess.median(), ".1%")
glue("scorecard-pso-mean", excess.mean(), ".1%")
glue("scorecard-pso-solved", (excess < 0.01).mean(), ".0%")
glue("scorecard-pso-worst", excess.max(), ".0%")
glue("scorecard-pso-accuracy", 100 * (pairs["mm_accuracy"] - pairs["accuracy"]).mean(), "+.2f")

# %% [markdown]
# ## The swarm: claim 4
#
# On the study's <span title="scorecard-pso-problems">210</span> final fits, the swarm comes within 1% of MM's objective in
# <span title="scorecard-pso-solved">63%</span>. But at worst it stops <span title="scorecard-pso-worst">42%</span> above, and such failures raise the mean to <span title="scorecard-pso-mean">2.1%</span>. Many of
# those problems are easy, since a small mass leaves the optimum near the standard SVM from
# which the swarm starts; [its own chapter](swarm.ipynb) tests it further. For classifying it is good enough:
# MM's lower objective changes accuracy by <span title="scorecard-pso-accuracy">−0.01</span> points.
#
# ## Accuracy: claims 5 to 8, and 12

# %% tags=["remove-cell"]
for model in ["svm", "mlp"]:
    for number, name in [(5, "gain"), (12, "selected")]:
        gain = found.loc[number, model]
        glue(f"scorecard-{model}-{name}", gain["difference"], "+z.2f")
        glue_interval(f"scorecard-{model}-{name}-interval", gain, scale=1)
        text_says("the mean gains lie within ±1 point", gain["low"] > -1 and gain["high"] < 1)
text_says("what difference there is favours the standard loss", (card["estimate"][5] < 0).all())
text_says("choosing the loss costs the SVM a little", card["high"][12, "svm"] < 0)
text_says("choosing the loss is not shown to do better", (card["low"][12] < 0).all())
glue("scorecard-comparisons", len(tests))
for verdict in ["equivalent", "no difference found"]:
    glue(f"scorecard-{verdict.replace(' ', '-')}", (tests["verdict"] == verdict).sum())
text_says("no comparison is better or worse", not tests["verdict"].isin(["better", "worse"]).any())
glue("scorecard-selected-behind", len(tests.query("loss == 'selected' and difference < 0")))
inner = results.query("model in ['svm', 'mlp']").set_index(report.KEY_COLUMNS)["inner_score"]
inner = inner.unstack("loss")
text_says(
    "on the inner folds the arm that chooses its loss is never worse",
    (inner["selected"] >= inner["standard"] - 1e-9).all(),
)

regression = report.summarize_regression(storage.read_result("regression"))
regression = regression.query("loss != 'standard'")
glue("scorecard-regression-comparisons", len(regression))
glue("scorecard-regression-better", (regression["verdict"] == "better").sum())

networks = means.loc["mlp"]
for name in ["sonar", "wdbc", "iono"]:
    glue(f"scorecard-{name}-standard", networks.loc["standard", name], ".3f")
    glue(f"scorecard-{name}-best", networks.loc[SIX, name].max(), ".3f")
glue("scorecard-sonar-lead", card["estimate"][6, "mlp"], "+.1f")
glue("scorecard-wdbc-lead", card["estimate"][7, "mlp"], "+.1f")
glue("scorecard-iono-lead", -card["estimate"][8, "mlp"], ".1f")
text_says("claims 6 to 8 are undecided", (card["verdict"][[6, 7, 8]] == "undecided").all())
text_says(
    "on Sonar our baseline is above the paper's best row", networks.loc["standard", "sonar"] > 0.826
)
text_says(
    "on Iono the standard loss is behind only one of the six",
    (networks.loc[SIX, "iono"] > networks.loc["standard", "iono"]).sum() == 1,
)
noise = report.estimate_standard_errors(results, "sonar", "mlp")["corrected"]
glue("scorecard-sonar-chance", report.compute_lead_probability(report.PAPER_LEAD, 6, noise), ".0%")

# %% [markdown]
# **5. Generalisation is the same.** This is the paper's main conclusion, and ours. Averaged over the six
# losses and the seven sets, accuracy changes by <span title="scorecard-svm-gain-interval">−0.19 [−0.32, −0.06]</span> points for the SVM, and by
# <span title="scorecard-mlp-gain-interval">−0.25 [−0.50, 0.00]</span> for the network. What difference there is favours the standard loss. Set by set, none of
# <span title="scorecard-comparisons">98</span> comparisons is better or worse, and <span title="scorecard-equivalent">12</span> are shown to be equivalent; in the other
# <span title="scorecard-no-difference-found">86</span> [the data cannot tell](results.ipynb). In [regression](regression.ipynb),
# <span title="scorecard-regression-better">0</span> of <span title="scorecard-regression-comparisons">16</span> are better.
#
# **12. They can do as well, or better.** The best of a wider set of candidates cannot be worse, and on the
# inner folds the arm that chooses its loss never is. That much is theory. But the choice has to be made from data, at a cost
# ([Corollary 4.1](generalisation.ipynb#thm-generalisation-candidates)), so we test the claim on the outer folds. There that arm is behind the standard loss in
# <span title="scorecard-selected-behind">12</span> of the 14 pairs of model and set. Its mean gain is
# <span title="scorecard-svm-selected-interval">−0.38 [−0.71, −0.06]</span> points for the SVM and <span title="scorecard-mlp-selected-interval">−0.19 [−0.52, 0.15]</span> for the network. So it does as well to within a point,
# but not better, and for the SVM a little worse.
#
# **6 and 7. Sonar and WDBC.** These name particular rows of the paper's tables, whose losses and options we
# cannot identify. The best of our six losses leads by <span title="scorecard-sonar-lead">+0.6</span> and <span title="scorecard-wdbc-lead">+0.4</span> points,
# and both intervals cover zero. On Sonar our tuned baseline is already above the paper's best row, so
# the two sets of networks are not alike. At the noise that we measure for a sample of Sonar's size, the best of six
# equally good rows [would lead by the paper's 2.6 points](results.ipynb) with a probability of
# <span title="scorecard-sonar-chance">48%</span>.
#
# **8. Iono.** The standard loss is ahead of five of our six, and behind the other by <span title="scorecard-iono-lead">0.1</span> points. A gap so
# far inside the noise is no evidence for the claim or against it.
#
# ## Models and time: claims 9 to 11

# %% tags=["hide-input"]
baselines = {"svm": "standard SVM", "mlp": "standard network"}
accuracy = 100 * means.xs("standard", level="loss").rename(baselines)
accuracy.loc["best network"] = 100 * networks.max()
show_table(report.apply_display_names(accuracy), ".1f")

# %% [markdown]
# <a id="tab-scorecard-models"></a>**Table 18.2** Mean accuracy of the three baselines, in per cent. "Best network" is the
# best of the network's eight arms on that set.

# %% tags=["remove-cell"]
ahead = accuracy.columns[accuracy.loc["standard SVM"] > accuracy.loc["best network"]]
glue("scorecard-svm-ahead", card["estimate"][9, "accuracy"], ".0f")
glue("scorecard-svm-ahead-sets", " and ".join(report.DISPLAY_NAMES[name] for name in ahead))
glue("scorecard-svm-quicker", card["estimate"][9, "time"], ".1f")
plain = claims.build_scorecard(results.query("loss == 'standard'")).loc[9, "accuracy"]
glue("scorecard-svm-ahead-plain", plain["estimate"], ".0f")
for count in [card.loc[9, "accuracy"], plain]:
    text_says("no lead of the SVM is beyond the noise", count["low"] == 0)
    text_says("the data allow three, and most other counts", count["high"] >= 5)
seconds = report.compute_refit_seconds(results).xs("standard", level="loss")
text_says("the SVM is quicker on every set", (seconds.loc["svm"] < seconds.loc["mlp"]).all())

glue("scorecard-adaboost-breast", means.loc[("adaboost", "standard"), "breast"], ".3f")
glue("scorecard-svm-breast", means.loc[("svm", "standard"), "breast"], ".3f")
glue("scorecard-adaboost-high", card["high"][10, "accuracy"], ".1f")
glue("scorecard-adaboost-ms", 1000 * seconds.loc["adaboost", "breast"], ".0f")
glue("scorecard-svm-ms", 1000 * seconds.loc["svm", "breast"], ".0f")
text_says("AdaBoost is last on Breast", means["breast"].idxmin() == ("adaboost", "standard"))
text_says("AdaBoost could still lead there", card["high"][10, "accuracy"] > 0)

slowdowns = card.loc[11]
for model, spec in [("svm-pso", ".0f"), ("svm", ".1f"), ("mlp", ".1f")]:
    glue(f"scorecard-slowdown-{model}", slowdowns["estimate"][model], spec)
swarm = results.query("model == 'svm-pso'")
by_mm = swarm.assign(seconds=swarm["mm_seconds"].fillna(swarm["seconds"]))
glue("scorecard-slowdown-mm-matched", gmean(report.compute_slowdowns(by_mm), axis=None), ".1f")
for model in ["svm", "mlp"]:
    times = claims.Interval(*slowdowns.loc[model, ["estimate", "low", "high"]])
    glue(f"scorecard-twice-{model}", claims.get_verdict(times, minimum=2))
text_says("the new losses are slower in every model", (slowdowns["low"] > 1).all())
text_says(
    "only the swarm makes them ten times slower",
    slowdowns["low"]["svm-pso"] > 10 > slowdowns["high"].drop("svm-pso").max(),
)

# %% [markdown]
# **9. The standard SVM.** In [Table 18.2](#tab-scorecard-models) it is above every network on <span title="scorecard-svm-ahead">2</span> sets
# (<span title="scorecard-svm-ahead-sets">Sonar and Heart</span>), and above the standard network on <span title="scorecard-svm-ahead-plain">4</span>. None of those leads is beyond the noise,
# so on either reading the data allow three, and most other counts too. The time is clear: the SVM's refit is quicker
# than the standard network's on every set, and <span title="scorecard-svm-quicker">5.5</span> times as quick on average.
#
# **10. AdaBoost on Breast.** It has the lowest mean of all arms there, <span title="scorecard-adaboost-breast">0.958</span>
# against the standard SVM's <span title="scorecard-svm-breast">0.969</span>. Yet the interval still allows it a lead of up to <span title="scorecard-adaboost-high">1.0</span> points. (Its other
# end is far out because the swarm's arms have only five folds.) Its refit, with a median of <span title="scorecard-adaboost-ms">137</span> ms (the table has the geometric mean), is negligible to a person, but
# the SVM takes <span title="scorecard-svm-ms">2</span> ms. We do not know the paper's base learner, or whether it
# removed Breast's duplicates.
#
# **11. Training time.** The new losses are slower in every model. With the paper's solver, a correlated SVM takes
# <span title="scorecard-slowdown-svm-pso">24</span> times as long as the standard one. Most of that belongs to the solver and not to the loss: with MM the factor is
# <span title="scorecard-slowdown-mm-matched">2.9</span> on those same problems, and <span title="scorecard-slowdown-svm">2.7</span> over the whole study. For the networks it is <span title="scorecard-slowdown-mlp">1.7</span>, which includes building
# $F$, at whatever depth and number of epochs each loss chose. If "much" meant only twice, the claim would be
# <span title="scorecard-twice-svm">supported</span> for MM and <span title="scorecard-twice-mlp">undecided</span> for the networks. These factors are [rough](results.ipynb), and
# [Speed and scale](speed.ipynb) has the controlled timings.
#
# ## A scorecard for your own loss
#
# `claims.build_scorecard` takes any table from `benchmark` or `nested_cv`, and in each model counts every loss but the standard and the
# selected one as new. It is in `notebooks/experiments/claims.py`. [Your own loss](own_loss.ipynb) shows how to
# write a loss. This one is $L_1$ with its couplings halved, and to keep the page quick it gets three sets, one repeat and a small grid.


# %% tags=["nbval-ignore-output"]
def halved(F, y):
    return (F + np.eye(len(y))) / 2


small = {"C": [1, 10], "gamma": ["1/d"], "hidden_layer_sizes": [(32,)], "epochs": [5, 20]}
small |= {"similarity": ["gaussian"], "neighbor_mass": [2]}
sets = ["sonar", "heart", "iono"]
mine = benchmark({"halved": halved}, datasets=sets, repeats=1, grid=small, progress=False)
show_table(claims.format_scorecard(claims.build_scorecard(mine)))

# %% [markdown]
# <a id="tab-scorecard-own"></a>**Table 18.3** The same rule on a small run of one new loss, with the columns of [Table 18.1](#tab-scorecard-rule).
# What needs the swarm, AdaBoost, the selected arm or a missing set is not tested.

# %% [markdown]
# To test every claim, drop `datasets`, `repeats` and `grid`, add `"selected": "selected"` to the losses, and pass
# `models=["svm", "svm-pso", "mlp", "adaboost"]`. If the losses are the paper's own, claims 6 and 7 are then tested too.
#
# ## What remains open
#
# Every claim about a ranking on one set is undecided, because a few hundred rows cannot separate such close arms.
# More repeats would not help, but more data sets can settle whether a loss gains on average. That is the work of
# [Thirty-one more data sets](wide.ipynb), which also varies the formulas. And in all these claims $F$ comes from the features.
# [A later chapter](side_info.ipynb) tests an $F$ that comes from side information.

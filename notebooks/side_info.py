# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # F from side information
#
# In the study, $F$ came from the inputs, and gained next to nothing. [Theorem 9.4](why.ipynb#thm-why-gls) suggests why, and
# where to look instead: coupling should pay when errors share a cause that $F$ knows and the model
# cannot see. Such *side information* might be the batch in which a row was measured, who labelled it,
# or when. The estimators take it as `fit(X, y, side_info=...)`, and do not need it to predict.
#
# But whoever knows the batches has other ways to use them. So this chapter asks two questions. Does a
# coupled loss beat the standard one? And does it beat the usual ways of using the same information? The
# idea and the experiments are this book's, not the paper's.
#
# ## Four kinds of shared noise
#
# A synthetic problem has four inputs and a smooth random signal of variance 1. Each of its 240 training
# rows has noise of its own, with a standard deviation of 0.3. To that we add shared noise, whose
# standard deviation we call its *size*. **All of it is planted**, and is independent of the inputs.
#
# | Kind | Side information | What is added to the target |
# |---|---|---|
# | offsets | the batch | One random number for each batch. |
# | annotators | the annotator | Each leans up or down, and pushes up to half of their rows that way. |
# | drift | the time | A smooth random function of time. |
# | privileged | two features known only in training | A smooth random function of those features. |
#
# The last two have no groups. There, "15 groups" means that each row's noise is correlated with as many
# others as it would be in 15 equal groups. For classification, a label is the sign of the noisy target.
#
# ## The rivals
#
# Each method that we tune is called an *arm*. Besides [the coupled losses](losses.ipynb), there are a
# control and four rivals, which all get the side information in training and none in testing.
#
# - **Shuffled** is the control: $L_5$, with the side information dealt to the rows at random.
# - **$K + \lambda F$** trains the standard loss with $F$ added to the kernel, and predicts with $K$
#   alone. For groups, that fits a penalised offset to each. The network, which has no kernel, gets the
#   side information as more inputs, and we set them to their mean to predict.
# - **Centring** takes each group's mean from the targets and from the kernel's features, and then fits
#   the standard SVR.
# - **The mixed model**, from statsmodels, has a random intercept for each group. Its mean is as flexible
#   as the SVM's, since it is linear in the features of the same kernel. It is logistic for classes. For
#   drift, it and centring use equal windows of time, and are told how many.
# - **Distillation** [(Lopez-Paz et al., 2016)](../book/references.bib#lopezpaz2016) is for privileged features. A kernel ridge
#   regression that sees them teaches the standard loss, which does not. The teacher's outputs may first
#   be averaged over those features. A classifier learns only their signs.
#
# Inner folds choose among 36 candidates for a coupled SVM or SVR, and 20 for a network. The standard
# loss gets at least as many: its $C$ reaches 1,000, and it also tunes the SVR's $\varepsilon$ or the
# network's weight decay. The mixed model is tuned by its likelihood. We leave out $L_4$, which in equal
# groups only rescales the standard loss.
#
# ## The map
#
# We committed this plan before the run. By then we had seen the simulation in
# [the theory chapter](why.ipynb), and a rough trial with offsets planted in synthetic data, Concrete and
# Airfoil. In both, $L_5$ helped the SVR, and $K + \lambda F$ helped more. That trial found nothing
# clear for classes or for real groups. We had also run 14 single contests on other seeds, to time
# and debug the code.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS, check, glue, glue_interval, show_plan, show_table, text_says
from experiments import storage
from experiments.plots import INTERVAL_HEADERS, draw_forest_plot
from experiments.report import COMPARED_MODELS
from experiments.side_info import confirmation_plan, map_plan, real_plan, stronger_plan
from experiments.side_info.evaluation import compute_gain
from experiments.side_info.samples import NOISE_KINDS
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR
from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec
from threadpoolctl import threadpool_limits

NAMES = LABELS | {"smooth shuffled": "$L_5$ shuffled", "kernel": "K + λF"}
STYLES = {name: {"color": color, "marker": "o"} for name, color in COLORS.items()} | {
    "smooth shuffled": {"color": COLORS["smooth"], "marker": "x", "linestyle": ":"},
    "kernel": {"color": "black", "marker": "s", "linestyle": "--"},
    "centring": {"color": "0.6", "marker": "v", "linestyle": "--"},
    "mixed model": {"color": "#882255", "marker": "^", "linestyle": "--"},
    "distillation": {"color": "#999933", "marker": "D", "linestyle": "--"},
}


def draw_gains(panels, height):
    """A row of plots for each part of the map: against the size, and against the groups."""
    fig, axes = plt.subplots(len(panels), 2, figsize=(4.9, height), sharex="col", sharey="row")
    cuts = {"size": f"groups == {map_plan.DEFAULT_GROUP_COUNT}", "groups": "size == 1"}
    lines = {}
    for (title, part), row in zip(panels.items(), axes, strict=True):
        row[0].set_ylabel(f"{title}: gain (%)")
        for ax, (column, cut) in zip(row, cuts.items(), strict=True):
            ax.axhline(0, color="0.4", linewidth=0.8)
            for arm in part["arm"].unique()[1:]:
                found = 100 * part.query(cut).groupby(column).apply(compute_gain, arm)
                (lines[arm],) = ax.plot(found["difference"], ms=3.5, lw=1.2, **STYLES[arm])
                if arm == "smooth":
                    band = found.index, found["low"], found["high"]
                    ax.fill_between(*band, color=COLORS[arm], alpha=0.15, linewidth=0)
    left, right = axes[-1]
    left.set(xlabel="size (15 groups)", xticks=map_plan.NOISE_SIZES)
    right.set(xlabel="groups (size 1)", xscale="log")
    right.set_xticks(map_plan.GROUP_COUNTS, map_plan.GROUP_COUNTS)
    right.minorticks_off()
    labels = [NAMES.get(arm, arm) for arm in lines]
    fig.legend(lines.values(), labels, loc="outside upper center", ncols=3, fontsize=8)
    plt.show()


results = storage.read_result("side_map")
show_plan(map_plan)

# %% [markdown]
# ### Regression

# %% mystnb={"image": {"alt": "Eight line plots of the SVR's gain. Under offsets, drift and privileged features, L5 gains up to about a quarter at the largest size, and some rival gains more. Its shuffled control stays near zero there, and L1 loses. Under annotators' noise of size 1, L5 gains nothing, and centring and the mixed model lose."}} tags=["hide-input"]
svr = results.query("model == 'svr'")
draw_gains({kind: svr.query("kind == @kind") for kind in NOISE_KINDS}, height=7.6)

# %% [markdown]
# <a id="fig-side-svr"></a>**Figure 25.1** By how much each arm lowers the SVR's error, for each kind of planted noise. Dashed lines are rivals. The band is the 95% interval of $L_5$, and the other arms are about as uncertain.

# %% tags=["remove-cell"]
gains = map_plan.compute_gains(results)
lead = map_plan.select_lead(gains)
smooth_noise = svr.query("size == 1 and kind != 'annotators'")
for name, (part, arm) in {
    "map-smooth": (smooth_noise, "smooth"),
    "map-shuffled": (smooth_noise, "smooth shuffled"),
    "map-kernel": (smooth_noise, "kernel"),
    "map-coupled": (smooth_noise, "coupled"),
    "zero-smooth": (svr.query("size == 0"), "smooth"),
    "zero-shuffled": (svr.query("size == 0"), "smooth shuffled"),
    "annotators-smooth": (svr.query("size == 1 and kind == 'annotators'"), "smooth"),
    "annotators-mixed": (svr.query("size == 1 and kind == 'annotators'"), "mixed model"),
}.items():
    glue_interval(f"side-{name}", compute_gain(part, arm), "z.0f")
glue_interval("side-lead", gains.loc[lead], "z.0f")
strong = gains["difference"]["svr"].xs(1, level="size").unstack()
rivals = strong[["kernel", "centring", "mixed model", "distillation"]].max(axis=1)
text_says("the lead is L5 in the SVR, with 60 offsets", lead == ("svr", "offsets", 1, 60, "smooth"))
text_says("L5 gains from large, smooth noise", compute_gain(smooth_noise, "smooth")["low"] > 0)
text_says(
    "it needs the right F", compute_gain(smooth_noise, "smooth", "smooth shuffled")["low"] > 0
)
text_says("L1 does harm", compute_gain(smooth_noise, "coupled")["high"] < 0)
text_says("a rival is ahead of L5 there", (rivals > strong["smooth"]).drop("annotators").all())
text_says("nothing is clear at size 0", compute_gain(svr.query("size == 0"), "smooth")["low"] < 0)

# %% [markdown]
# Gains are in per cent, with 95% intervals in brackets. Over offsets, drift and privileged features of
# size 1, **$L_5$ lowers the SVR's error, as predicted**, by <span title="side-map-smooth">15 [11, 19]</span>. The
# side information does that: the shuffled control gains <span title="side-map-shuffled">1 [−4, 6]</span>. But in
# each of those settings some rival is ahead, and $K + \lambda F$ averages
# <span title="side-map-kernel">25 [22, 28]</span>.
#
# Not any coupling will do. $L_5$ charges for the *differences* between a group's errors, and so makes
# light of what they share. $L_1$ charges extra for shared errors, and so chases the noise: its gain is
# <span title="side-map-coupled">−16 [−22, −11]</span>.
#
# With no shared noise, $L_5$ gains an uncertain <span title="side-zero-smooth">7 [−6, 18]</span>, and its control
# <span title="side-zero-shuffled">8 [−5, 19]</span>, so whatever is gained there is not due to the side
# information. And the annotators defeat $L_5$, which gains <span title="side-annotators-smooth">0 [−10, 9]</span>
# at size 1. Only a third of that noise's variance is shared within an annotator, and it probably acts more as
# outliers than as offsets. The standard SVR already resists outliers, and
# the mixed model, with its squared error, does not: its gain is
# <span title="side-annotators-mixed">−14 [−23, −5]</span>.
#
# ### Classification

# %% mystnb={"image": {"alt": "Four line plots, for the SVM and the network. L5 and its shuffled control stay near zero. The other coupled losses lie mostly below zero for the SVM and near zero for the network. Adding F to the kernel gains up to 10% for the SVM at size 1."}} tags=["hide-input"]
classes = results.query("model in @COMPARED_MODELS and arm not in ['mixed model', 'distillation']")
draw_gains(
    {name: classes.query("model == @key") for key, name in COMPARED_MODELS.items()}, height=4.8
)

# %% [markdown]
# <a id="fig-side-classes"></a>**Figure 25.2** By how much each arm lowers the share of wrong signs, averaged over the four kinds of noise. The band is the 95% interval of $L_5$.

# %% tags=["hide-input"]
PLAIN = {"smooth shuffled": "L₅ shuffled", "kernel": "K + λF"}
large, cells = (
    results.query("model in @COMPARED_MODELS and size == 1"),
    {kind: {} for kind in NOISE_KINDS},
)
for (model, kind), part in large.groupby(["model", "kind"], sort=False):
    for arm in part["arm"].unique()[1:]:
        mean, low, high = 100 * compute_gain(part, arm)
        star = "*" if low > 0 or high < 0 else ""
        cells[kind][COMPARED_MODELS[model], arm] = f"{mean:+z.0f}{star}".replace("-", "−")
show_table(pd.DataFrame(cells).fillna("–").loc[[*COMPARED_MODELS.values()]].rename(PLAIN))

# %% [markdown]
# <a id="tab-side-classes"></a>**Table 25.1** The classifiers' gains at size 1, in per cent, averaged over the numbers of groups. A star marks a 95% interval that excludes 0, with no allowance for the number of entries. The mixed model is listed once, with the SVM. A dash means that an arm does not apply.

# %% tags=["remove-cell"]
for model in COMPARED_MODELS:
    part = large.query("model == @model")
    glue_interval(f"side-{model}-smooth", compute_gain(part, "smooth"), "z.0f")
    glue_interval(f"side-{model}-kernel", compute_gain(part, "kernel"), "z.0f")
    coupled = pd.DataFrame(
        [compute_gain(part, loss) for loss in part["arm"].unique() if loss in LABELS][1:]
    )
    text_says(f"no coupled loss helps the {COMPARED_MODELS[model]}", (coupled["low"] < 0).all())
    text_says(
        "K + λF helps only the SVM", (compute_gain(part, "kernel")["low"] > 0) == (model == "svm")
    )

# %% [markdown]
# **No coupled loss is shown to help a classifier**, over the four kinds at size 1. $L_5$ gains
# <span title="side-svm-smooth">1 [−4, 5]</span> for the SVM and <span title="side-mlp-smooth">−1 [−4, 3]</span> for the
# network. Yet there is something to gain: $K + \lambda F$ lowers the SVM's error by
# <span title="side-svm-kernel">7 [2, 13]</span>.
#
# ## The confirmation
#
# The map's lead is $L_5$ in the SVR, with offsets of size 1 in 60 groups of four rows. It gained
# <span title="side-lead">24 [18, 30]</span>, but as the best of many it owes some of that to luck. The next test has
# **real inputs and targets, with planted offsets**.

# %% tags=["hide-input"]
show_plan(confirmation_plan)

# %%
confirmed = storage.read_result("side_confirmation")
tests = confirmation_plan.compute_intervals(confirmed, "smooth")
print("The aim is", confirmation_plan.get_verdict(tests.loc["standard"]))

# %% tags=["hide-input"]
show_table(100 * tests.rename(index=PLAIN, columns=INTERVAL_HEADERS), ".1f")

# %% [markdown]
# <a id="tab-side-confirmation"></a>**Table 25.2** The planned tests: by how much $L_5$ lowers the error of each other arm, in per cent. The intervals hold together with 95% confidence.


# %% mystnb={"image": {"alt": "A forest plot of ten sets. L5 gains between 1% and 40%, and K plus lambda F and the mixed model usually gain more. All three gain little on plastic, the toxicity sets and white wine. Across sets, all three intervals lie above zero."}} tags=["hide-input"]
def draw_sets(table):
    """Three arms' gains on each set, and then across the sets."""
    names = table["dataset"].unique()
    fig, ax = plt.subplots(figsize=(4.9, 1.1 + 0.36 * len(names)))
    for shift, arm in zip([-0.25, 0, 0.25], ["smooth", "kernel", "mixed model"], strict=True):
        rows = [compute_gain(part, arm) for _, part in table.groupby("dataset", sort=False)]
        rows = 100 * pd.DataFrame([*rows, compute_gain(table, arm, unit="dataset")])
        color = STYLES[arm]["color"]
        draw_forest_plot(ax, np.arange(len(rows)) + shift, rows, [color] * len(rows))
        ax.plot([], [], "o-", ms=3.5, color=color, label=NAMES.get(arm, arm))
    ax.axhline(len(names) - 0.5, color="0.7", linewidth=0.8)
    ax.set_yticks(range(len(names) + 1), [*(n.replace("_", " ") for n in names), "across sets"])
    ax.set(ylim=(len(names) + 0.5, -0.5), xlabel="gain (%)")
    fig.legend(loc="outside upper center", ncols=3)
    plt.show()


draw_sets(confirmed)

# %% [markdown]
# <a id="fig-side-confirmation"></a>**Figure 25.3** The gain over the standard SVR on ten real sets with planted offsets, with 95% intervals over the draws. The last row counts each set once, and so allows for the choice of sets too.

# %% tags=["remove-cell"]
glue_interval("side-confirmed", tests.loc["standard"], "z.0f")
glue("side-confirmed-smooth", tests.loc["standard", "difference"], ".0%")
glue_interval("side-confirmed-across", compute_gain(confirmed, "smooth", unit="dataset"), "z.0f")
for arm in ["kernel", "centring", "mixed model"]:
    glue(f"side-confirmed-{arm.split()[0]}", compute_gain(confirmed, arm)["difference"], ".0%")
    text_says(f"the rival {arm} wins", tests.loc[arm, "high"] < 0)
by_set = confirmed.groupby("dataset").apply(compute_gain, "smooth")["difference"]
hard = confirmed.query("arm == 'standard'").groupby("dataset")["error"].mean().nlargest(3).index
chosen = confirmed.query("arm == 'standard'")["chosen"]
glue("side-confirmed-edge", chosen.str.contains("gamma=0.1").mean(), ".0%")
glue("side-confirmed-least", by_set.min(), ".0%")
glue("side-confirmed-most", by_set.max(), ".0%")
text_says("the aim is met", confirmation_plan.get_verdict(tests.loc["standard"]) == "met")
text_says("L5 beats its control", tests.loc["smooth shuffled", "low"] > 0)
text_says("the hardest sets gain least", set(hard) == set(by_set.nsmallest(3).index))
text_says(
    "the interval across sets has 10%", compute_gain(confirmed, "smooth", unit="dataset").low < 0.1
)
text_says(
    "L5 has over half of the gain",
    compute_gain(confirmed, "mixed model").difference < 2 * tests.difference["standard"],
)
text_says("every fit gave a result", confirmed["error"].notna().all())

# %% [markdown]
# **The aim is met, and all three rivals win.** $L_5$ lowers the error of the tuned standard SVR by
# <span title="side-confirmed">18 [15, 22]</span> per cent, and beats its shuffled control by as much. But
# $K + \lambda F$ lowers it by <span title="side-confirmed-kernel">23%</span>, centring by
# <span title="side-confirmed-centring">24%</span>, and the mixed model by
# <span title="side-confirmed-mixed">29%</span>.
#
# The gain of $L_5$ runs from <span title="side-confirmed-least">1%</span> to
# <span title="side-confirmed-most">40%</span>. It is least on the sets that are hardest to predict, where
# the offsets cause little of the error. If we take the ten as a sample of data sets, it is
# <span title="side-confirmed-across">18 [8, 28]</span>: still a gain, but not surely one of 10%.
#
# All arms share three values of $\gamma$, and the standard loss chose the smallest in
# <span title="side-confirmed-edge">66%</span> of the draws, so a wider grid might serve it, and the others, better.
# We made one change after the run. In one draw the mixed model's optimiser returned no result, so we gave
# it a second one to fall back on, and repeated that draw.
#
# ### Stronger coupling
#
# The contest held $L_5$ back in one way. A similarity cannot exceed 1, and by [the theory](why.ipynb) the best coupling is the
# shared variance over the rows' own, which here is larger. `Terms` lifts that cap, with $A = I + w\operatorname{Lap}(F)$. So we ran one
# more arm on the same draws, with $w$ = 1, 4, 16 or 64 in place of the four masses. **It was not planned**, and its intervals are not adjusted.

# %% tags=["remove-cell"]
uncapped = storage.read_result("side_stronger")
both = pd.concat([confirmed, uncapped], ignore_index=True)
over = {arm: compute_gain(both, "stronger", arm) for arm in confirmed["arm"].unique()}
for arm in ["standard", "kernel", "centring", "mixed model"]:
    glue_interval(f"side-stronger-{arm.split()[0]}", over[arm], "z.0f")
glue("side-stronger-gain", over["standard"]["difference"], ".0%")
masses = confirmed.query("arm == 'smooth'")["chosen"].str.extract(r"mass=([\d.]+)")[0].astype(float)
glue("side-capped", (masses >= 3).mean(), ".0%")  # a row has three neighbours
text_says("the cap cost L5 something", over["smooth"]["low"] > 0)
text_says(
    "it is level with two rivals",
    all(over[arm].low < 0 < over[arm].high for arm in ["kernel", "centring"]),
)
text_says("the mixed model stays ahead", over["mixed model"]["high"] < 0)

# %% [markdown]
# The cap mattered: $L_5$ had chosen a similarity of 1 in <span title="side-capped">74%</span> of the draws. Without it, the gain over the standard SVR rises to
# <span title="side-stronger-standard">24 [19, 28]</span> per cent. That is level with $K + \lambda F$ and with centring, over which it gains <span title="side-stronger-kernel">1 [−3, 5]</span> and
# <span title="side-stronger-centring">−1 [−8, 5]</span>. **The mixed model is still ahead**: against it, the gain is <span title="side-stronger-mixed">−8 [−14, −1]</span>.

# %% [markdown]
# ## Real groups, with nothing planted
#
# Planted offsets are just what the theory assumes. Real groups need not be: their effects may be small,
# or go together with the inputs.

# %% tags=["hide-input"]
show_plan(real_plan)

# %% mystnb={"image": {"alt": "A forest plot of seven grouped sets. Most intervals include zero, and so do all three across sets. The mixed model loses clearly on the vowels."}} tags=["hide-input"]
real = storage.read_result("side_real")
draw_sets(real)

# %% [markdown]
# <a id="fig-side-real"></a>**Figure 25.4** The gain over the standard loss on new groups of real data. The vowels are classified by the SVM, and the rest are regressions. A set's draws reuse its groups, so its own interval is too narrow to speak for other groups. The last row is the planned test.

# %% tags=["remove-cell"]
for arm in ["smooth", "smooth shuffled", "kernel", "centring", "mixed model"]:
    sets = real.loc[real["arm"] == arm, "dataset"]
    across = compute_gain(real[real["dataset"].isin(sets)], arm, unit="dataset")
    glue_interval(f"side-real-{arm.replace(' ', '-')}", across, "z.1f")
    text_says(f"{arm} is not shown to help on real groups", across["low"] < 0)
text_says("a gain of 10% is excluded", compute_gain(real, "smooth", unit="dataset")["high"] < 0.1)

# %% [markdown]
# **Here nothing is shown to help.** Across the sets, $L_5$ gains <span title="side-real-smooth">0.8 [−2.6, 4.0]</span>
# per cent, and its shuffled control <span title="side-real-smooth-shuffled">1.5 [−0.7, 3.7]</span>. $K + \lambda F$
# gains <span title="side-real-kernel">0.7 [−3.3, 4.6]</span>, the mixed model
# <span title="side-real-mixed-model">−2.2 [−13.5, 8.0]</span>, and centring, on the six regressions,
# <span title="side-real-centring">2.1 [−2.7, 6.7]</span>. Part of the reason may be the test: a new group brings an offset
# that no method can predict, and that dilutes any gain, as Exercise 1 shows.

# %% [markdown]
# ## The rivals' recipes
#
# In both, `members` has a column for each group, which is 1 in that group's rows and 0 elsewhere. The
# mixed model has two blocks of random effects: the weights of the kernel's features, and the groups'
# offsets. It estimates the variance of each, and predicts from the first block alone. Standardise `X`, and with
# $d$ features choose `gamma` by `fit.llf` among $0.1/d$, $0.4/d$ and $1.6/d$.


# %%
def mixed_model(X, y, members, X_test, gamma=0.025, k=50):
    Phi = Nystroem(gamma=gamma, n_components=k, random_state=0).fit(X).transform
    columns, ones = [[range(k)], [range(members.shape[1])]], np.ones(len(y))
    blocks = VCSpec(["kernel", "groups"], columns, [[Phi(X)], [members]])
    fit = MixedLM(y, ones, groups=ones, exog_vc=blocks).fit(method="nm")
    return fit.fe_params[0] + Phi(X_test) @ fit.random_effects[1].iloc[:k]


# %% [markdown]
# $K + \lambda F$ needs only scikit-learn, and works in the same way with `SVC`. Tune `C`, `gamma` and
# `weight`, which is $\lambda$, on folds of whole groups.


# %%
def in_kernel(X, y, members, X_test, C=3, gamma=0.025, weight=0.1):
    K = rbf_kernel(X, gamma=gamma) + weight * members @ members.T
    machine = SVR(kernel="precomputed", C=C).fit(K, y)
    return machine.predict(rbf_kernel(X_test, X, gamma=gamma))


# %% tags=["hide-input", "nbval-ignore-output"]
tuned = confirmed.query("dataset == 'ccpp'").groupby("arm")["error"].agg(list)
errors = {"standard, tuned": tuned["standard"], "L₅, tuned": tuned["smooth"]}
for draw in range(confirmation_plan.DRAW_COUNT):
    (X, y, _, group), X_test, y_test = confirmation_plan.draw_sample("ccpp", draw)
    for name, recipe in {"mixed model": mixed_model, "K + λF": in_kernel}.items():
        with threadpool_limits(1):  # threads only slow down matrices this small
            misses = recipe(X, y, np.eye(group.max() + 1)[group], X_test) - y_test
        errors.setdefault(f"{name}, as above", []).append(np.sqrt(np.mean(misses**2)))
show_table(pd.DataFrame(errors).mean().to_frame("test error"))

# %% [markdown]
# <a id="tab-side-recipes"></a>**Table 25.3** The two recipes, untuned, on the confirmation's draws from the power plant's data, `ccpp`. The entries are root mean squared errors in standard deviations of the target, averaged over the draws.

# %% [markdown]
# ## Conclusion
#
# **With side information, we found one setting in which coupling beats the standard loss:** regression with $L_5$, where the
# training targets share large offsets or drifts, and $F$ comes from their cause. We confirmed it for
# planted offsets. For drift and privileged features we have only the map.
#
# **For offsets, a mixed model is better still**, unless the errors are outliers. For regression with times or privileged features, or to
# keep an SVM, train with $K + \lambda F$. Distillation also suits regression with privileged features.
#
# For offsets, coupling gives over half of the mixed model's gain, and is easy to try: fit
# `CorrelatedSVR(loss="smooth", similarity="same_group")` with `side_info=groups`, and tune $C$, $\gamma$ and the mass. If the largest mass wins,
# try `loss=Terms(1, -w, -w, w, w)` with a $w$ above 1.
#
# For classifiers, for biased annotators and for seven real sets of groups, we found no reason to couple.
# All of this is for at most 240 training rows, and for our reconstruction of the losses.

# %% [markdown]
# ## An audit of the stored runs
#
# `make side_map side_confirmation side_real side_stronger` recomputes the four tables. This cell repeats one contest
# of each, with its tuning. It takes the median over the arms, since on another processor a near tie in
# the inner folds can go the other way.

# %%
for name, plan, table, case in [
    ("map", map_plan, results, dict(model="svr", kind="offsets", size=1.0, groups=60, draw=0)),
    ("confirmation", confirmation_plan, confirmed, dict(dataset="ccpp", draw=0)),
    ("stronger coupling", stronger_plan, uncapped, dict(dataset="ccpp", draw=0)),
    ("real groups", real_plan, real, dict(dataset="cars by year", draw=0)),
]:
    stored = table.merge(pd.DataFrame([case]))["error"]
    gap = np.median(abs(plan.run_case(**case)["error"] / stored - 1))
    check(f"{name}: the errors are the stored ones, to 0.2%", gap, "<=", 0.002)

# %% [markdown]
# ## The data
#
# The data belong to their creators. The book holds no copy, and reads them from installed packages. We
# credit them as those packages and others do, and did not read the original papers.
#
# - **From the UCI Machine Learning Repository:** the power plant, `ccpp` (Tüfekci, Kaya and Gürgen); the
#   synchronous machine's excitation current; the two toxicity sets (Cassotti, Ballabio, Consonni,
#   Todeschini and others); white wine (Cortez and others); computers (Ein-Dor and Feldmesser); crime
#   (Redmond); and houses (Yeh and Hsu).
# - **From KEEL** [(Alcalá-Fdez et al., 2011)](../book/references.bib#alcala2011): compactiv, laser, mortgage,
#   plastic, wizmir, cars (autoMPG6), and vowels (Deterding, Niranjan and Robinson).
# - **Bicycle rentals** are from Fanaee-T and Gama (2013), and **investment** from Grunfeld's thesis, as
#   recreated by Kleiber and Zeileis (2008).
#
# ## Exercises
#
# **1. A test that has offsets too.** Our test targets had no planted offsets. Suppose that a method
# lowers the error from 0.50 to 0.40, and that each test row comes from a new batch, with an offset of
# size 1. What gain would you measure?
#
# <details><summary>Solution</summary>
#
# No model can predict a new batch's offset, so its variance adds to both mean squared errors. They become
# $1.25$ and $1.16$, and the gain falls from 20% to $1 - \sqrt{1.16/1.25} \approx 3.7\%$. The model is as
# much better as before, but the test hides it. Real groups can only be tested in this way.
#
# </details>
#
# **2. What no method can remove.** There are $G$ equal groups, with offsets of size $s$. However many
# rows they have, how small can the error on noise-free targets be?
#
# <details><summary>Solution</summary>
#
# Adding a constant to every offset and taking it from the signal leaves the data as they were. So, if
# nothing is known of the signal's level, the mean of the offsets stays in the predictions. Its standard
# deviation is $s/\sqrt G$, which is $0.58$ for $G = 3$ and $s = 1$. Only more groups help.
#
# </details>

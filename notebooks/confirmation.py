# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A confirmation on fresh data
#
# [The last chapter](controlled.ipynb) left two leads: with noisy labels, networks did a little better
# under $L_2$ and $L_3$. But the best row of a large table owes part of its lead to luck. So we committed
# the plan below to the repository, and then ran it once on other data.
#
# ## The plan

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from booktools import COLORS, LABELS, check, glue, glue_interval, show_plan, show_table, text_says
from experiments import holdout_studies, hypotheses, storage
from experiments.contrasts import add_selection_arms, compare_across_datasets, compute_differences
from experiments.plots import RIVAL_LABELS, draw_intervals
from experiments.report import compute_t_interval

show_plan(hypotheses)

# %% [markdown]
# The arms and their grids are those of the last chapter. Of [the six sets](../book/data.md), Spambase,
# Magic and Phoneme are real, and the others synthetic. Some had served to time the solvers,
# but none to compare the losses' accuracy.
# Draws from one set overlap but are made independently, so the $t$ intervals hold for random samples
# *from these six sets*.
#
# ## The result

# %%
results = storage.read_result("confirmation")
tests = hypotheses.compute_intervals(results)
for loss in hypotheses.LOSSES:
    print(f"A gain of 2 points by {loss}: {hypotheses.get_verdict(tests, loss)}")

# %% mystnb={"image": {"alt": "Two forest plots, for L3 and L2. All eight intervals end far short of the line at 2 points. Only that of L3 against its shuffled control lies above zero. Both intervals against generalised cross-entropy lie below zero."}} tags=["hide-input"]
against = ["standard", "own shuffled control", "generalised_ce", "any rival"]
fig, axes = plt.subplots(1, 2, figsize=(7.4, 2.2), sharex=True, sharey=True)
for ax, loss in zip(axes, hypotheses.LOSSES, strict=True):
    rows = dict(zip(against, tests.loc[loss].to_dict("records"), strict=True))
    draw_intervals(ax, rows, LABELS[loss], color=COLORS[loss])
    ax.axvline(100 * hypotheses.TARGET_GAIN, color="0.4", linestyle="--", linewidth=0.8)
plt.show()

# %% [markdown]
# <a id="fig-confirmation-tests"></a>**Figure 21.1** The gain of each loss over the arm on the left. The
# eight intervals hold together with 95% confidence. The dashed line is the aim.

# %% tags=["remove-cell"]
text_says(
    "only the gain of L3 over its shuffled control is confirmed",
    [*tests.index[tests["confirmed"]]] == [("signed", "signed shuffled")],
)
text_says(
    "both losses lose to the generalised cross-entropy",
    (tests.xs("generalised_ce", level="against")["high"] < 0).all(),
)
for (loss, other), row in tests.iterrows():
    glue_interval(f"confirmation-{loss}-{other.split()[-1]}", row)

# %% [markdown]
# **The aim is ruled out for both losses, and one hypothesis of the eight is confirmed.** The brackets hold
# the planned intervals.
#
# - Both leads shrank. Neither loss is shown to beat early-stopped binary cross-entropy (BCE):
#   $L_3$ gains
#   <span title="confirmation-signed-standard">0.08 [−0.28, 0.45]</span> points, and $L_2$ gains <span title="confirmation-same_class-standard">−0.15 [−0.51, 0.20]</span>.
# - Neither is shown to beat *any rival*, at <span title="confirmation-signed-rival">0.00 [−0.44, 0.45]</span> and <span title="confirmation-same_class-rival">−0.23 [−0.69, 0.22]</span>.
# - Both *lose* to the generalised cross-entropy, which needs no $F$. Their gains over it are
#   <span title="confirmation-signed-generalised_ce">−0.43 [−0.73, −0.13]</span> and <span title="confirmation-same_class-generalised_ce">−0.67 [−1.00, −0.33]</span>.
# - $L_3$ beats its shuffled control by <span title="confirmation-signed-shuffled">0.58 [0.21, 0.95]</span>, so it does use its neighbours.
#   $L_2$ shows no sign of that, at <span title="confirmation-same_class-shuffled">−0.15 [−0.53, 0.23]</span>.
#
# ## What else the run shows
#
# Nothing from here on was planned, and the 95% intervals are not adjusted for their number.

# %% tags=["hide-input"]
table = add_selection_arms(results)
accuracy = table.pivot_table("accuracy", "loss", "dataset", sort=False).drop("any correlated")
accuracy = 100 * accuracy.assign(mean=accuracy.mean(axis=1)).rename_axis(index=None, columns=None)
names = RIVAL_LABELS | {"same_class shuffled": "L₂ shuffled", "signed shuffled": "L₃ shuffled"}
show_table(accuracy.sort_values("mean", ascending=False).rename(names), ".1f")

# %% [markdown]
# <a id="tab-confirmation-accuracy"></a>**Table 21.1** Each arm's mean test accuracy, in per cent. *Standard* is
# early-stopped BCE, and *unstopped* is BCE after 50 epochs.

# %% tags=["remove-cell"]
text_says(
    "the generalised cross-entropy has the best mean", accuracy["mean"].idxmax() == "generalised_ce"
)
for loss in hypotheses.LOSSES:
    gains = compute_differences(table, loss, "standard")
    text_says(
        f"{loss} gains clearly only on Twonorm",
        [name for name in hypotheses.DATASETS if compute_t_interval(gains[name])["low"] > 0]
        == ["twonorm"],
    )
text_says(
    "the unstopped network is best on Phoneme and Banana",
    (accuracy[["phoneme", "banana"]].idxmax() == "unstopped").all(),
)
control = compute_differences(table, "signed shuffled", "standard").groupby("repeat").mean()
glue_interval("confirmation-control", compute_t_interval(control))
for name, other in [("twonorm", "standard"), ("twonorm-gce", "generalised_ce")]:
    glue_interval(
        f"confirmation-{name}",
        compute_t_interval(compute_differences(table, "signed", other)["twonorm"]),
    )
glue_interval("confirmation-across", compare_across_datasets(table, "signed", "standard"))
glue_interval("confirmation-stopping", compare_across_datasets(table, "standard", "unstopped"))
earliest = table.query("loss == 'standard' and dataset == 'twonorm'")["chosen"] == "epochs=3"
glue("confirmation-earliest", earliest.mean(), ".0%")

# %% [markdown]
# **The confirmed gain is mostly harm avoided.** Against BCE, the shuffled $L_3$ scores
# <span title="confirmation-control">−0.50 [−0.75, −0.24]</span>, and the real $F$ wins back little more than that.
#
# **The two losses gain clearly only on Twonorm**, where $L_3$ beats BCE by <span title="confirmation-twonorm">1.48 [1.10, 1.85]</span>. But
# its gain over the generalised cross-entropy there is <span title="confirmation-twonorm-gce">0.19 [−0.13, 0.51]</span>. And BCE picked the earliest
# checkpoint in <span title="confirmation-earliest">90%</span> of the draws, so a finer grid might have served it better.
#
# **Other sets could differ.** If we treat the six as a sample of data sets, $L_3$ gains
# <span title="confirmation-across">0.08 [−0.72, 0.89]</span> over BCE, still far from 2 points. Early stopping gains <span title="confirmation-stopping">3.45 [−2.07, 8.96]</span>:
# it matters greatly on Spambase and Twonorm, but hurts on Phoneme and Banana ([Table 21.1](#tab-confirmation-accuracy)).
#
# ## Conclusion
#
# With $F$ made from the features, even our most promising setting gives no gain of 2 points over the
# best tuned alternative.
#
# That claim covers our reconstruction of the losses, one small network, 300 training rows, 20% of uniform
# noise and a Gaussian $F$. It does not cover the SVM, $L_3$ without its identity term, or $L_2$ under class
# noise, the largest but uncertain gain of a correlated loss in [Figure 20.2](controlled.ipynb#fig-controlled-networks). The next chapters try the
# paper's own proposals, and then [an $F$ from side information](side_info.ipynb).
#
# ## An audit
#
# `make confirmation` recomputes the stored run, with the same plan and seeds. Here we check two of its draws, as in the last chapter.

# %%
to_own, to_others = np.transpose(
    [holdout_studies.compare_first_fold("confirmation", k) for k in ["phoneme", "ring"]]
)
check("the arms are nearer to their own stored scores", to_own, "<", 0.6 * to_others)

# %% [markdown]
# ## Exercise
#
# **More choice, worse results.** *Any rival* may always choose the generalised cross-entropy, which has
# the best mean in [Table 21.1](#tab-confirmation-accuracy). Why does it score lower?
#
# <details><summary>Solution</summary>
#
# It chooses among 100 candidates by their accuracy on 300 noisy labels. The errors of those scores exceed
# most differences between the arms, so it often picks a worse arm that was lucky. That is why the plan
# asked a loss to beat both rivals.
#
# </details>

# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Who met whom, and which events went unrecorded
#
# Davis, Gardner and Gardner (1941) recorded which of 14 events each of 18 women attended.
# An event that none of them attended leaves no trace in the table.

# %%
import pandas as pd

import bnp_models as bnp

attendance = bnp.datasets.southern_women()
fit = bnp.traits.fit(attendance, seed=0)
print(fit.summary())

# %% [markdown]
# The partition with the least expected variation of information, and each cluster's attendance:

# %%
print(attendance.groupby(fit.labels).mean().round(1))

# %% [markdown]
# The clusters, how sure they are, and how many events none of these women attended:

# %%
figure = bnp.traits.plots.overview(fit)

# %% [markdown]
# The naive model takes the 14 events to be all there are. Compare the numbers of clusters:

# %%
naive = bnp.traits.fit(attendance, unseen=False, seed=0)
fits = {"with unseen traits": fit, "naive": naive}
print(pd.Series({name: float(f.posterior["num_clusters"].mean()) for name, f in fits.items()}))

"""Tiny pandas calls: hundreds of Python functions, none of which runs for long."""

import time

import numpy as np
import pandas as pd

table = pd.DataFrame({"a": np.arange(200), "b": np.linspace(0, 1, 200), "k": np.arange(200) % 7})
while time.process_time() < 5:
    means = table[table.a > 10].groupby("k").b.mean()
    table.merge(means.rename("mean"), on="k").sort_values("b").head(3).to_dict()

"""The web console."""

import gc

# A large cluster is millions of objects with next to no cycles. At the default of 700, the collector spends a third of
# a load or a run in walking them.
gc.set_threshold(200_000)

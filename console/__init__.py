"""The web console."""

import atexit
import gc
import os

# A large cluster is millions of objects with almost no cycles. At the default threshold of 700, the garbage collector
# takes a third of the time of a load or a run.
gc.set_threshold(200_000)
# Nothing here multiplies matrices, and NumPy would otherwise start a thread for each core as it is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A process that ends need not look for cycles among all its objects.
atexit.register(gc.freeze)

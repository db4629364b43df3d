"""One colour for each scorer, on every page.

The colours are Okabe and Ito's and Paul Tol's, which stay apart under colour blindness. Scorers that do the same job in
two schedulers share one.
"""

from zlib import crc32

SCORERS = {
    "binpack": "#e69f00",
    "leastrequested": "#0072b2",
    "NodeResourcesFit": "#0072b2",
    "mostrequested": "#d55e00",
    "balancedresource": "#009e73",
    "NodeResourcesBalancedAllocation": "#009e73",
    "nodeaffinity": "#cc79a7",
    "NodeAffinity": "#cc79a7",
    "podaffinity": "#aa3377",
    "InterPodAffinity": "#aa3377",
    "tainttoleration": "#a0a8b4",
    "TaintToleration": "#a0a8b4",
    "imagelocality": "#ddcc77",
    "ImageLocality": "#ddcc77",
    "podtopologyspread": "#56b4e9",
    "PodTopologySpread": "#56b4e9",
    "selectorspread": "#6f63c4",
    "usage": "#ee6677",
    "numa-aware": "#999933",
    "nodepoolaffinity": "#44bbaa",
}
SPARE = ("#8c6d31", "#bbcc33", "#77aadd", "#ee8866", "#117733", "#ffaabb", "#aa4499")


def scorer_colour(scorer: str) -> str:
    return SCORERS.get(scorer) or SPARE[crc32(scorer.encode()) % len(SPARE)]

"""One colour for each scorer, on every page.

The colours are Okabe and Ito's and Paul Tol's, which stay apart under colour blindness. Scorers that do the same job in
two schedulers share one.
"""

from zlib import crc32

_SCORERS_BY_COLOUR = {
    "#e69f00": ["binpack"],
    "#0072b2": ["leastrequested", "NodeResourcesFit"],
    "#d55e00": ["mostrequested"],
    "#009e73": ["balancedresource", "NodeResourcesBalancedAllocation"],
    "#cc79a7": ["nodeaffinity", "NodeAffinity"],
    "#aa3377": ["podaffinity", "InterPodAffinity"],
    "#a0a8b4": ["tainttoleration", "TaintToleration"],
    "#ddcc77": ["imagelocality", "ImageLocality"],
    "#56b4e9": ["podtopologyspread", "PodTopologySpread"],
    "#6f63c4": ["selectorspread"],
    "#ee6677": ["usage"],
    "#999933": ["numa-aware"],
    "#44bbaa": ["nodepoolaffinity"],
}
SCORER_COLOURS = {scorer: colour for colour, scorers in _SCORERS_BY_COLOUR.items() for scorer in scorers}
FALLBACK_COLOURS = ("#8c6d31", "#bbcc33", "#77aadd", "#ee8866", "#117733", "#ffaabb", "#aa4499")


def scorer_colour(scorer: str) -> str:
    return SCORER_COLOURS.get(scorer) or FALLBACK_COLOURS[crc32(scorer.encode()) % len(FALLBACK_COLOURS)]

"""Queue safety on the ImPP dataflow processor: flow graphs, a model, bounds and repair."""

from bittrue.flow._analysis import Analysis, Bound, analyze
from bittrue.flow._files import load, save
from bittrue.flow._graph import Graph
from bittrue.flow._model import RingError, Run, run
from bittrue.flow._nodes import Node
from bittrue.flow._repair import Repair, RepairError, repair

__all__ = [
    "Analysis",
    "Bound",
    "Graph",
    "Node",
    "Repair",
    "RepairError",
    "RingError",
    "Run",
    "analyze",
    "load",
    "repair",
    "run",
    "save",
]

"""What can be told of each Func from its definition alone."""

import networkx as nx

from bittrue.halide.syntax import Expr, Pipeline, RefusalError

_CALLS = ("Func", "Input")


class Facts:
    def __init__(self, pipeline: Pipeline) -> None:
        graph = nx.DiGraph()
        kinds: dict[str, set[str]] = {}
        for name, func in pipeline.funcs.items():
            nodes = list(func.nodes())
            graph.add_node(name)
            graph.add_edges_from(
                (name, n.name) for n in nodes if n.kind == "Func" and n.name != name
            )
            kinds[name] = {_kind(node, pipeline) for node in nodes}
            if not func.definitions or "Extern" in kinds[name]:
                raise RefusalError(name, "it calls an extern function, or prints")
        if not nx.is_directed_acyclic_graph(graph):
            raise RefusalError(nx.find_cycle(graph)[0][0], "it calls itself through another Func")
        for name in reversed(list(nx.topological_sort(graph))):
            kinds[name] = kinds[name].union(*(kinds[callee] for callee in graph[name]))
        #: These three sets of names take in all that a Func calls, directly or not.
        self.reads_input = {name for name, found in kinds.items() if "Input" in found}
        self.has_floats = {name for name, found in kinds.items() if "float" in found}
        self.is_constant = {n for n, found in kinds.items() if not found & {"Input", "Param"}}
        #: The Funcs that only pass on values from other coordinates, as a boundary condition does.
        self.is_view = {
            name
            for name, func in pipeline.funcs.items()
            if len(func.definitions) == 1 and all(map(_is_view, func.definitions[0].values))
        }


def _kind(node: Expr, pipeline: Pipeline) -> str:
    if node.kind == "Bound" and node.name.rsplit(".", 2)[0] not in pipeline.buffers:
        return "Param"
    is_float = node.type.code == "float" and node.kind not in ("Input", "Param", "Extern")
    return "float" if is_float else node.kind


def _has_call(expr: Expr) -> bool:
    return any(node.kind in _CALLS for node in expr.nodes())


def _is_view(expr: Expr) -> bool:
    if expr.kind in _CALLS:
        return not any(map(_has_call, expr.operands))
    if expr.kind in ("Select", "Let"):
        return not _has_call(expr.operands[0]) and all(map(_is_view, expr.operands[1:]))
    if expr.kind == "Cast" or (expr.kind == "Intrinsic" and expr.name.startswith("likely")):
        return _is_view(expr.operands[0])
    return not _has_call(expr)

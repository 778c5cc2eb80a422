"""Expressions as ONNX nodes. Each value is a (rows, columns) tensor of doubles or of booleans."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from nearkin._runtime import checkpoint
from nearkin.symbolic import GAP_KEY, BinaryTrees, Expression, in_order

ML = "ai.onnx.ml"
_OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "negative": "Neg"},
    **{"abs": "Abs", "floor": "Floor", "exp": "Exp", "log": "Log", "sqrt": "Sqrt"},
    **{"maximum": "Max", "minimum": "Min", "where": "Where", "is_gap": "IsNaN", "equal": "Equal"},
    **{"greater": "Greater", "greater_equal": "GreaterOrEqual", "less": "Less", "less_equal": "LessOrEqual"},
    **{"and": "And", "or": "Or", "not": "Not", "per_stored_row": "Identity"},
}


class Nodes:
    """The nodes and constants of one graph. `names` gives a new name for each value."""

    def __init__(self, names: Iterator[str]) -> None:
        self.names = names
        self.nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._scalars: dict[tuple, str] = {}

    def add(self, operator: str, *inputs: str, named: str | None = None, **attributes: Any) -> str:
        output = named or next(self.names)
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def add_pair(self, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        """For an operator that has two outputs."""
        outputs = [next(self.names), next(self.names)]
        self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.int64) -> str:
        array = np.asarray(values, dtype)
        key = (array.dtype, array.shape, array.tobytes()) if array.size == 1 and dtype is not object else None
        if key in self._scalars:
            return self._scalars[key]
        self._constants.append(numpy_helper.from_array(array, name := next(self.names)))
        if key is not None:
            self._scalars[key] = name
        return name

    def graph(self, name: str, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> GraphProto:
        used = {each for node in self.nodes for each in node.input}
        constants = [each for each in self._constants if each.name in used]
        return helper.make_graph(self.nodes, name, inputs, outputs, constants)

    def doubles(self, values: str) -> str:
        return self.add("Cast", values, to=TensorProto.DOUBLE)

    def integers(self, values: str) -> str:
        return self.add("Cast", values, to=TensorProto.INT64)

    def column(self, matrix: str, place: int, named: str | None = None) -> str:
        return self.add("Gather", matrix, self.constant(place), axis=1, named=named)


class Translation:
    """Adds the nodes that compute expressions from the matrix of `cells`."""

    def __init__(self, nodes: Nodes, cells: str) -> None:
        self._nodes, self._cells = nodes, cells
        self._values: dict[Expression, str] = {}
        self._keys: dict[Expression, str] = {}
        # The others are the same for all rows, and have only one.
        self._has_rows: set[Expression] = set()

    def of(self, result: Expression) -> str:
        for each in in_order([result]):
            checkpoint()
            self._values[each] = self._translated(each)
            if each.operation in ("input", "join", "trees") or self._has_rows.intersection(each.operands):
                self._has_rows.add(each)
        return self._for_each_row(result)

    def _for_each_row(self, expression: Expression) -> str:
        nodes, value = self._nodes, self._values[expression]
        if expression in self._has_rows:
            return value
        shape = nodes.add("Concat", nodes.add("Shape", self._cells, end=1), nodes.constant([1]), axis=0)
        return nodes.add("Expand", value, shape)

    def _translated(self, expression: Expression) -> str:
        nodes, details = self._nodes, expression.details
        operands = [self._values[each] for each in expression.operands]
        match expression.operation:
            case "input":
                return self._cells
            case "constant":
                return nodes.constant(details[None], np.float64)
            case "take":
                return nodes.add("Gather", *operands, nodes.constant(details), axis=1)
            case "join":
                if not operands:
                    return nodes.add("Gather", self._cells, nodes.constant([]), axis=1)
                return nodes.add("Concat", *map(self._for_each_row, expression.operands), axis=1)
            case "multiply" | "divide" if _is_nearly_one(expression.operands[1]):
                operator, factor = _OPERATORS[expression.operation], expression.operands[1].details
                doubled = nodes.add(operator, operands[0], nodes.constant(2 * factor, np.float64))
                return nodes.add(operator, doubled, nodes.constant(0.5, np.float64))
            case "fill":
                return nodes.add("Where", nodes.add("IsNaN", operands[0]), operands[1], operands[0])
            case "as_number":
                return nodes.doubles(*operands)
            case "sum" | "max":
                return nodes.add(f"Reduce{expression.operation.title()}", *operands, nodes.constant([1]))
            case "argmax":
                return nodes.doubles(nodes.add("ArgMax", *operands, axis=1))
            case "argsmallest":
                count = nodes.constant([expression.width])
                _, places = nodes.add_pair("TopK", *operands, count, axis=1, largest=0)
                return nodes.doubles(places)
            case "at":
                return nodes.add("GatherElements", operands[0], nodes.integers(operands[1]), axis=1)
            case "matmul":
                return nodes.add("MatMul", *operands, nodes.constant(details, np.float64))
            case "lookup":
                keys, values = details
                places = self._places(expression.operands[0], keys)
                return nodes.add("Gather", nodes.constant(values, np.float64), places, axis=0)
            case "is_in":
                is_listed = nodes.constant((np.arange(len(details) + 1) < len(details))[:, None], np.bool_)
                return nodes.add("Gather", is_listed, self._places(expression.operands[0], details), axis=0)
            case "trees":
                attributes = _tree_attributes(details)
                attributes["n_targets"] = expression.width
                return nodes.add(
                    "TreeEnsemble", self._for_each_row(*expression.operands), domain=ML, **attributes
                )
        return nodes.add(_OPERATORS[expression.operation], *operands)

    def _places(self, key: Expression, keys: np.ndarray) -> str:
        """A vector with each row's place among the keys, or the place after them."""
        nodes, count = self._nodes, len(keys)
        if key not in self._keys:
            cells, gap = nodes.column(self._values[key], 0), nodes.constant(GAP_KEY, np.float64)
            self._keys[key] = nodes.integers(nodes.add("Where", nodes.add("IsNaN", cells), gap, cells))
        # Where keys count from 0, that of a gap is the index of the last row, as it should be.
        if not count or (keys[0] in (0, GAP_KEY) and keys[-1] - keys[0] == count - 1):
            places = nodes.add("Sub", self._keys[key], nodes.constant(keys[0] if count else 0))
            return nodes.add("Min", places, nodes.constant(count))
        table = {"keys_int64s": keys.tolist(), "values_int64s": [*range(count)], "default_int64": count}
        return nodes.add("LabelEncoder", self._keys[key], domain=ML, **table)


def _is_nearly_one(factor: Expression) -> bool:
    """ONNX Runtime drops a factor that is 1 in single precision. Doubling and halving it is exact."""
    return factor.operation == "constant" and factor.width == 1 and 0 < abs(factor.details[0] - 1) < 1e-6


def _tree_attributes(trees: BinaryTrees) -> dict[str, Any]:
    """Unlike the older operators for trees, `TreeEnsemble` has doubles for thresholds, leaves and results.

    Its sets of categories are not used, since ONNX Runtime copies the subtree for each member.
    """
    outputs, level = np.zeros(len(trees.values), np.int64), trees.roots
    own = trees.outputs
    while len(level):
        level, own = trees.children[level].ravel(), own.repeat(2)
        outputs[~level[level < 0]] = own[level < 0]
        level, own = level[level >= 0], own[level >= 0]
    is_leaf = trees.children < 0
    children, unused = np.where(is_leaf, ~trees.children, trees.children), 0
    # ONNX Runtime 1.22 takes a root for a leaf if its children have one number, though only one is a leaf.
    while (children[trees.roots, 0] == children[trees.roots, 1]).any():
        children, unused = children + is_leaf, unused + 1
    lists = {
        "tree_roots": trees.roots,
        "nodes_featureids": trees.features,
        "nodes_missing_value_tracks_true": ~trees.gap_goes_right,
        "nodes_truenodeids": children[:, 0],
        "nodes_trueleafs": is_leaf[:, 0],
        "nodes_falsenodeids": children[:, 1],
        "nodes_falseleafs": is_leaf[:, 1],
        "leaf_targetids": np.pad(outputs, (unused, 0)),
    }
    # Mode 0 is "at most".
    tensors = {
        "nodes_modes": np.zeros(len(children), np.uint8),
        "nodes_splits": trees.thresholds,
        "leaf_weights": np.pad(trees.values, (unused, 0)),
    }
    attributes: dict[str, Any] = {name: each.astype(np.int64).tolist() for name, each in lists.items()}
    return attributes | {name: numpy_helper.from_array(each) for name, each in tensors.items()}

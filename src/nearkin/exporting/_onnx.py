"""A model as an ONNX file, from its raw columns to its classes."""

import itertools
import json

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from nearkin._runtime import NearkinError, __version__, notify, quoted
from nearkin.data import Kind, Params, other_spellings, to_jsonable
from nearkin.exporting._description import Column, Description
from nearkin.exporting._onnx_operators import ML, Nodes, Translation
from nearkin.symbolic import MOST_CONSTANTS, Expression, in_order, join

# The first versions that have `TreeEnsemble`.
_OPSETS, _IR_VERSION = {"": 21, ML: 5}, 10
# A graph whose values are wider than this works on blocks of about so many cells, so memory stays bounded.
_MOST_WIDTH, _CELLS_IN_BLOCK = 256, 1 << 18


def input_names(description: Description) -> list[str]:
    """Each value in a graph needs a name of its own, so a column that is named like an output is renamed."""
    names = [column.name for column in description.columns]
    for place, name in enumerate(names):
        if not name or name in description.outputs:
            renamed = f"{name} (input)".lstrip()
            while renamed in names:
                renamed += "*"
            names[place] = renamed
            notify(f"the input for the column {quoted(name)} is called {quoted(renamed)}")
    return names


def onnx_bytes(description: Description, names: list[str]) -> bytes:
    columns, outputs, result = description.columns, description.outputs, join(description.outputs.values())
    expressions = in_order([result])
    if sum(map(_size, expressions)) > MOST_CONSTANTS:
        raise NearkinError("the model is too large for an ONNX file, which holds 2 GB; train a smaller one")
    prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in names))
    nodes = Nodes(f"{prefix}{number}" for number in itertools.count())
    cells = nodes.add("Concat", *(_cells(nodes, *pair) for pair in zip(names, columns)), axis=1)
    widest = max(each.width for each in expressions)
    if widest > _MOST_WIDTH:
        matrix = _in_blocks(nodes, cells, len(columns), result, max(_CELLS_IN_BLOCK // widest, 1))
    else:
        matrix = Translation(nodes, cells).of(result)
    starts = itertools.accumulate((each.width for each in outputs.values()), initial=0)
    results = [_output(nodes, matrix, description, name, start) for name, start in zip(outputs, starts)]
    types = [TensorProto.STRING if column.kind is Kind.CATEGORY else TensorProto.DOUBLE for column in columns]
    inputs = [helper.make_tensor_value_info(name, own, ["rows"]) for name, own in zip(names, types)]
    model = helper.make_model(
        nodes.graph("nearkin", inputs, results),
        opset_imports=[*itertools.starmap(helper.make_opsetid, _OPSETS.items())],
        ir_version=_IR_VERSION,
        producer_name="nearkin",
        producer_version=__version__,
    )
    facts: dict[str, object] = {"kinds": {name: column.kind.value for name, column in zip(names, columns)}}
    if description.classes is not None:
        facts["classes"] = to_jsonable(description.classes)
    helper.set_model_props(model, {name: json.dumps(value) for name, value in facts.items()})
    return model.SerializeToString()


def _size(expression: Expression) -> int:
    """In doubles."""
    details = expression.details
    if expression.operation == "trees":
        return 5 * len(details.values)
    return details[1].size if expression.operation == "lookup" else np.size(details)


def _cells(nodes: Nodes, name: str, column: Column) -> str:
    """As a table holds them."""
    if column.kind is Kind.CATEGORY:
        if "" in column.categories:
            notify(
                f"'' is a category of the column {quoted(column.name)}, so there it means no missing value"
            )
        codes = other_spellings(column.categories) | dict.fromkeys(column.marks, -1)
        found = _looked_up(nodes, _trimmed(nodes, name), codes, len(column.categories))
        if padded := {text: code for text, code in codes.items() if text != text.strip()}:
            exact = _looked_up(nodes, name, padded, -1)
            found = nodes.add("Where", nodes.add("Less", exact, nodes.constant(0)), found, exact)
        is_gap = nodes.add("Less", found, nodes.constant(0))
        name = nodes.add("Where", is_gap, nodes.constant(np.nan, np.float64), nodes.doubles(found))
    return nodes.add("Unsqueeze", name, nodes.constant([1]))


def _looked_up(nodes: Nodes, texts: str, codes: dict[str, int], default: int) -> str:
    table: Params = {"keys_strings": [*codes], "values_int64s": [*codes.values()]}
    return nodes.add("LabelEncoder", texts, domain=ML, default_int64=default, **table)


def _trimmed(nodes: Nodes, texts: str) -> str:
    """ONNX has no trim, but `StringSplit` drops the spaces at both ends, even where it splits nothing.

    One more text keeps the result a column wide where all others are blank.
    """
    longer = nodes.add("Concat", texts, nodes.constant(["x"], object), axis=0)
    parts, _ = nodes.add_pair("StringSplit", longer, maxsplit=0)
    return nodes.add("Slice", nodes.column(parts, 0), nodes.constant([0]), nodes.constant([-1]))


def _in_blocks(nodes: Nodes, cells: str, width: int, result: Expression, most_rows: int) -> str:
    """Pads the rows to a whole number of blocks, and at least one."""
    body = Nodes(nodes.names)
    block = next(body.names)
    given, found = (
        helper.make_tensor_value_info(name, TensorProto.DOUBLE, [None, columns])
        for name, columns in ((block, width), (Translation(body, block).of(result), result.width))
    )
    graph = body.graph("block", [given], [found])

    add, constant = nodes.add, nodes.constant
    rows = add("Shape", cells, end=1)
    least = add("Max", rows, constant([1]))
    size = add("Min", least, constant([most_rows]))
    blocks = add("Add", add("Div", add("Sub", least, constant([1])), size), constant([1]))
    padding = add(
        "Concat", constant([0, 0]), add("Sub", add("Mul", blocks, size), rows), constant([0]), axis=0
    )
    stacked = add(
        "Reshape", add("Pad", cells, padding), add("Concat", blocks, size, constant([width]), axis=0)
    )
    scanned = add(
        "Reshape", add("Scan", stacked, body=graph, num_scan_inputs=1), constant([-1, result.width])
    )
    return add("Slice", scanned, constant([0]), rows, constant([0]))


def _output(nodes: Nodes, matrix: str, description: Description, name: str, start: int) -> ValueInfoProto:
    classes = description.classes
    if classes is None:
        return helper.make_tensor_value_info(nodes.column(matrix, start, name), TensorProto.DOUBLE, ["rows"])
    if name == "probabilities":
        nodes.add("Gather", matrix, nodes.constant(start + np.arange(len(classes))), axis=1, named=name)
        return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", len(classes)])
    labels = np.array(classes)
    labels = labels if labels.dtype.kind in "biuf" else np.array([*map(str, classes)], object)
    listed = nodes.constant(labels, object if labels.dtype == object else labels.dtype)
    nodes.add("Gather", listed, nodes.integers(nodes.column(matrix, start)), axis=0, named=name)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"])

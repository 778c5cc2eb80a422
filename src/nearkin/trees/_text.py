"""A tree as indented text, and in Graphviz's DOT language."""

from collections.abc import Iterable

from nearkin._runtime import printable
from nearkin.trees._conditions import estimate_text, rows_text, weight_text
from nearkin.trees._nodes import TreeNode

# Past this depth a line gives its depth as a number, or a long chain's text would grow with its square.
_MAX_INDENT = 24


def leaves_text(count: int) -> str:
    return "1 leaf" if count == 1 else f"{count:,} leaves"


def prediction_text(node: TreeNode) -> str:
    values = node.prediction if isinstance(node.prediction, list) else [node.prediction]
    return ", ".join(map(estimate_text if node.counts is None else printable, values))


def evidence_text(node: TreeNode) -> str:
    if node.counts is None:
        is_exact = node.error <= 1e-14 * abs(node.prediction if isinstance(node.prediction, float) else 0)
        return rows_text(node.weight) + ("" if is_exact else f", RMSE {estimate_text(node.error, 3)}")
    return rows_text(node.weight) + (f", {weight_text(node.error)} wrong" if node.error else "")


def text_lines(nodes: Iterable[TreeNode], max_depth: int | None) -> list[str]:
    lines = []
    for node in nodes:
        level = max(node.depth - 1, 0)
        line = "|   " * min(level, _MAX_INDENT) + (f"[{node.depth}] " if level > _MAX_INDENT else "")
        line += str(node.condition or "every row")
        if node.is_leaf:
            lines.append(f"{line}: {prediction_text(node)} ({evidence_text(node)})")
        elif node.depth == max_depth:
            lines.append(f"{line}: ... {leaves_text(node.leaves)} ({rows_text(node.weight)})")
        elif node.condition:
            lines.append(line)
    return lines


def _label(*lines: str) -> str:
    # Graphviz reads backslash escapes and HTML entities even inside quotes.
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return 'label="' + "\\n".join(escaped) + '"'


def graphviz_text(nodes: Iterable[TreeNode], max_depth: int | None) -> str:
    lines = ["digraph tree {", "  node [shape=box];"]
    for node in nodes:
        hidden = [f"... {leaves_text(node.leaves)}"] if node.depth == max_depth and not node.is_leaf else []
        style = ', style="rounded,bold"' if node.is_leaf else ""
        lines.append(
            f"  {node.number} [{_label(prediction_text(node), evidence_text(node), *hidden)}{style}];"
        )
        if node.condition:
            lines.append(f"  {node.parent} -> {node.number} [{_label(str(node.condition))}];")
    return "\n".join([*lines, "}"])

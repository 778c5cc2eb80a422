"""A TUDataset folder: all graphs' edges in NAME_A.txt, and their nodes and labels in files beside it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, counted, listing, notify, quoted
from nearkin.data import Graph, object_column
from nearkin.readers._codes import label_column
from nearkin.readers._source import Contents, ReadOptions, errors_at, open_text


def read_tudataset(path: Path, options: ReadOptions, rows: int | None) -> Iterator[Contents]:
    folder = _Folder(path, options)
    owners = folder.numbers("graph_indicator", 1, pl.Int64)[:, 0] - 1
    edges = folder.numbers("A", 2, pl.Int64) - 1
    folder.require("graph_indicator", (owners >= 0) & (owners < len(owners)), "graphs are numbered from 1")
    folder.require(
        "A", ((edges >= 0) & (edges < len(owners))).all(axis=1), f"nodes run from 1 to {len(owners)}"
    )
    folder.require("A", owners[edges[:, 0]] == owners[edges[:, 1]], "an edge must stay within one graph")
    count = int(owners.max(initial=-1)) + 1
    graphs = _graphs(folder, count, owners, edges)
    if unread := [
        folder.file(part).name for part in ("node_attributes", "edge_attributes") if folder.has(part)
    ]:
        notify(f"left out {listing(unread)}: graphs have labels, not measurements")
    frame = pl.DataFrame([object_column(graphs, "graph"), *_targets(folder, count)])
    has_classes = "label" in frame.columns and frame["label"].dtype.is_integer()
    yield Contents(frame, target="label" if "label" in frame.columns else None, has_classes=has_classes)


class _Folder:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        # PyTorch Geometric keeps the files in raw/.
        found = sorted(path.glob("[!.]*_A.txt")) or sorted(path.glob("raw/[!.]*_A.txt"))
        if len(found) != 1:
            raise NearkinError(
                "name a data file, a folder of Parquet files, or a TUDataset folder with one file NAME_A.txt"
            )
        self._edges_file, self._options = found[0], options

    def file(self, part: str) -> Path:
        return self._edges_file.with_name(self._edges_file.name.removesuffix("A.txt") + f"{part}.txt")

    def has(self, part: str) -> bool:
        return self.file(part).is_file()

    def lines(self, part: str, expected: int | None = None) -> pl.Series:
        if not self.has(part):
            raise NearkinError(f"{self.file(part).name} is missing; copy the whole folder")
        with open_text(self.file(part), self._options) as text:
            content = text.read().rstrip()
        lines = pl.Series([content]).str.split("\n")[0] if content else pl.Series([], dtype=pl.String)
        if expected not in (None, len(lines)):
            raise NearkinError(
                f"{self.file(part).name} has {counted(len(lines), 'line')} and should have {expected:,}; "
                "copy the folder again"
            )
        return lines.str.strip_chars()

    def labels(self, part: str, expected: int) -> np.ndarray:
        return self.lines(part, expected).to_numpy() if self.has(part) else np.full(expected, "", object)

    def numbers(
        self, part: str, width: int, dtype: type[pl.DataType], expected: int | None = None
    ) -> np.ndarray:
        fields = self.lines(part, expected).str.splitn(",", width).struct.unnest()
        values = fields.select(pl.all().str.strip_chars().cast(dtype, strict=False))
        is_read = values.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()
        self.require(part, is_read, f"each line is {counted(width, 'number')}")
        return values.to_numpy()

    def require(self, part: str, holds: np.ndarray, rule: str) -> None:
        for row in np.flatnonzero(~holds)[:1].tolist():
            line = quoted(self.lines(part)[row])
            raise NearkinError(f"{self.file(part).name}, line {row + 1} has {line}, but {rule}; correct it")


def _groups(owners: np.ndarray, count: int) -> list[np.ndarray]:
    sizes = np.bincount(owners, minlength=count)
    return np.split(np.argsort(owners, kind="stable"), np.cumsum(sizes))[:count]


def _graphs(folder: _Folder, count: int, owners: np.ndarray, edges: np.ndarray) -> list[Graph]:
    node_labels = folder.labels("node_labels", len(owners))
    edge_labels = folder.labels("edge_labels", len(edges))
    graphs: list[Graph] = []
    place_in_graph = np.empty(len(owners), np.int64)
    for nodes, links in zip(_groups(owners, count), _groups(owners[edges[:, 0]], count)):
        place_in_graph[nodes] = np.arange(len(nodes))
        with errors_at(f"graph {len(graphs) + 1}"):
            graphs.append(Graph(place_in_graph[edges[links]], node_labels[nodes], edge_labels[links]))
    return graphs


def _targets(folder: _Folder, count: int) -> list[pl.Series]:
    """The classes, else the values for regression, else nothing."""
    if folder.has("graph_labels"):
        return [label_column(folder.numbers("graph_labels", 1, pl.Float64, count)[:, 0])]
    if folder.has("graph_attributes"):
        if folder.lines("graph_attributes").str.contains(",", literal=True).any():
            notify(f"left out {folder.file('graph_attributes').name}, which has several values a graph")
            return []
        return [pl.Series("label", folder.numbers("graph_attributes", 1, pl.Float64, count)[:, 0])]
    return []

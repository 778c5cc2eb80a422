"""Containment between boxes and rows. `_boxes.py` describes a box."""

import numpy as np

from nearkin._runtime import Bools, Floats2D, Floats3D, jit


@jit(inline=True)
def _holds(box: np.ndarray, row: np.ndarray) -> bool:
    for column in range(len(row)):
        if not (box[0, column] <= row[column] <= box[1, column] or box[0, column] == -np.inf):
            return False
    return True


@jit()
def mark_occupied(boxes: Floats3D, rows: Floats2D, occupied: Bools) -> None:
    """Whether each box holds any of the rows."""
    for index in range(len(boxes)):
        occupied[index] = False
        for row in range(len(rows)):
            if _holds(boxes[index], rows[row]):
                occupied[index] = True
                break


@jit(inline=True)
def _encloses(outer: np.ndarray, inner: np.ndarray) -> bool:
    for column in range(outer.shape[1]):
        if outer[0, column] > inner[0, column] or outer[1, column] < inner[1, column]:
            return False
    return True


@jit()
def mark_enclosed(boxes: Floats3D, start: int, stop: int, enclosed: Bools) -> None:
    """Whether each box from `start` to `stop` lies in another of the boxes, which all differ."""
    for index in range(start, stop):
        enclosed[index] = False
        for other in range(len(boxes)):
            if other != index and _encloses(boxes[other], boxes[index]):
                enclosed[index] = True
                break

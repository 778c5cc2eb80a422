"""Tables and paragraphs in plain text."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from nearkin._runtime import one_line


def aligned(rows: Sequence[Sequence[object]], sides: str) -> str:
    """A table. `sides` has "<" or ">" for each column; the last serves the rest."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells)]
    sides = sides.ljust(len(widths), sides[-1])

    def padded(cell: str, width: int, side: str) -> str:
        space = " " * (width - cell_len(cell))
        return cell + space if side == "<" else space + cell

    return "\n".join("  ".join(map(padded, row, widths, sides)).rstrip() for row in cells)


def paragraphs(*parts: str | Iterable[str]) -> str:
    """Texts, or lists of lines, with a blank line between them. Empty ones are left out."""
    texts = (part if isinstance(part, str) else "\n".join(map(one_line, part)) for part in parts)
    return "\n\n".join(filter(None, texts))

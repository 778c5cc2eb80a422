"""Colours that colour-blind readers can tell apart: Okabe and Ito's, then three of Paul Tol's."""

COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#332288",
    "#999933",
    "#882255",
    "#666666",
)
BLUE, RED = COLOURS[0], COLOURS[5]
INK, GREY, FAINT = "#1f2933", "#5f6b76", "#d9dee3"


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]

"""A recommender's lists, reasons and scores as terminal text."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from nearkin._runtime import counted, quoted
from nearkin.data import Explanation
from nearkin.report import _words as words
from nearkin.report._terminal import aligned, paragraphs

if TYPE_CHECKING:
    from nearkin.recommend import Recommendation
    from nearkin.workflow import RatingsEvaluation

_MAX_NEIGHBORS = 15


def _rating(value: float) -> str:
    return f"{value:.2f}" if value == 0 or 0.1 <= abs(value) < 1000 else words.number(value)


def list_text(user: object, found: Sequence[Recommendation]) -> str:
    if not found:
        return f"User {quoted(user)} has rated every item."
    rows = [[place, item, _rating(rating), f"{n:,}"] for place, (item, rating, n) in enumerate(found, 1)]
    table = aligned([["", "item", "predicted", "neighbours"], *rows], "><>")
    notes = []
    if any(earlier.rating < later.rating for earlier, later in pairwise(found)):
        notes.append("Items with few ratings or neighbours come last, whatever their prediction.")
    if not all(each.n_neighbors for each in found):
        notes.append("With 0 neighbours, the prediction is only the baseline.")
    return paragraphs([f"For user {quoted(user)}"], table, notes)


def rating_explanation_text(user: object, item: object, why: Explanation) -> str:
    heading = f"User {quoted(user)}, item {quoted(item)}: {_rating(why.prediction)}"
    if not why.parts:
        return paragraphs([f"{heading}, a {why.meaning}"])
    rows = [
        ["neighbour", "weight", "rating", "deviation", "adds"],
        ["baseline", "", "", "", f"{why.base:.4f}"],
    ]
    for label, part in [*why.parts.items()][:_MAX_NEIGHBORS]:
        facts = why.details[label]
        numbers = f"{facts['weight']:.4f}", _rating(facts["rating"]), f"{facts['deviation']:+.2f}"
        rows.append([words.shortened(label, 50), *numbers, f"{part:+.4f}"])
    if rest := [*why.parts.values()][_MAX_NEIGHBORS:]:
        rows.append([f"{len(rest):,} more", "", "", "", f"{sum(rest):+.4f}"])
    rows.append(
        ["total" if why.score == why.prediction else "before clipping", "", "", "", f"{why.score:.4f}"]
    )
    return paragraphs([heading], aligned(rows, "<>"))


def ratings_evaluation_text(result: RatingsEvaluation) -> str:
    size = f"{counted(result.n_ratings, 'rating')} by {counted(result.n_users, 'user')}"
    source = "Tuned on training ratings only" if result.tuned else "Settings"
    heading = [
        f"{size} of {counted(result.n_items, 'item')}, {result.method}",
        f"{source}: {words.settings(result.params)}",
    ]
    errors = [
        ["", "recommender", "biases alone"],
        ["RMSE", words.number(result.rmse), words.number(result.baseline_rmse)],
        ["MAE", words.number(result.mae), words.number(result.baseline_mae)],
    ]
    others = ", ".join(f"{reason} {count:,}" for reason, count in result.fallbacks.items())
    answer = [
        f"Expect RMSE {words.with_error('rmse', result.rmse, result.std_error)} on new ratings "
        "(± one standard error).",
        f"Coverage: neighbours predicted {result.coverage:.1%} of them{f' ({others})' if others else ''}.",
    ]
    return paragraphs(heading, aligned(errors, "<>"), answer, *_lists(result))


def _lists(result: RatingsEvaluation) -> list[str]:
    liked = f"a held-out rating of {words.number(result.liked)} or more"
    if not result.n_lists:
        return [f"No lists were scored, as nobody has {liked}."]
    rows = [
        ["", "recommender", "most rated"],
        [f"precision at {result.top}", f"{result.precision:.1%}", f"{result.popular_precision:.1%}"],
        [f"recall at {result.top}", f"{result.recall:.1%}", f"{result.popular_recall:.1%}"],
    ]
    return [
        aligned(rows, "<>"),
        f"Over {counted(result.n_lists, 'list')}, which hold {result.item_coverage:.1%} of the items. "
        f"A hit is {liked}.",
    ]

"""nearkin recommend"""

import sys
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import nearkin as nk
from nearkin import data, readers, report, workflow
from nearkin._runtime import NearkinError, quoted
from nearkin.cli._arguments import parse_settings
from nearkin.cli._options import Json, Seed, flag, option
from nearkin.cli._output import check_output, print_answer, print_notice

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

_NEW_USER = "(new user)"

Ratings = tuple["pl.DataFrame", "np.ndarray"]
# A part of the output, as JSON fields and as text.
Answer = tuple[Mapping[str, object], str]


@dataclass(frozen=True)
class QueryOptions:
    user: str | None = option("U", "List items for this user.", "--user", "-u")
    top: int = option("N", "The length of a list.", "--top", "-n", default=10, min=1)
    item: str | None = option("I", "Predict the user's rating of this item, and explain it.")
    rate: list[str] | None = option(
        "ITEM=RATING", "A rating by a new user, or one more by --user. Repeatable."
    )
    min_neighbors: int | None = option("N", "Items with fewer come last. [default: up to 5]", min=1)
    min_ratings: int | None = option("N", "Items with fewer come last. [default: up to 50]", min=1)
    predict: str | None = option("FILE", "Predict this file's (user, item) pairs, as CSV.")


@dataclass(frozen=True)
class EvaluationOptions:
    evaluate: bool = flag("Test on held-out ratings. The default if nothing else is asked.", "--evaluate")
    folds: int | None = option("N", "[default: 5]", "--folds", "-x")
    holdout: float | None = option("SHARE", "Test on this share of the ratings.")
    test: str | None = option("FILE", "Test on this file.", "--test", "-T")
    liked: float | None = option("RATING", "The least that is a hit. [default: 3/4 up the scale]")


@dataclass(frozen=True)
class RatingsFileOptions:
    layout: str | None = option("NAME", "long (a rating a row), user-rows or item-rows.")
    columns: str | None = option("USER,ITEM,RATING", "Of a long file: names, or numbers from 1.")
    gap: float | None = option("NUMBER", "Stands for 'not rated', such as 99.")
    header: bool | None = flag("Whether a row names the columns.")
    separator: str | None = option("TEXT", "Between cells: ; :: tab or space.")
    decimal: str | None = option("CHAR", "The decimal mark: . or ,")
    encoding: str | None = option("NAME", "If not UTF-8: cp1252, utf-16, ...")
    sheet: str | None = option("NAME", "The sheet of a workbook.")
    multiline: bool | None = flag("Whether a quoted value may run over several lines.")

    def read(self, path: str) -> Ratings:
        return readers.read_ratings_file(path, self._options(), self.layout, self._columns(), self.gap)

    def read_pairs(self, path: str) -> "pl.DataFrame":
        return readers.read_pairs(path, replace(self._options(), decimal=None), self._columns())

    def _options(self) -> "readers.ReadOptions":
        same = ("header", "separator", "decimal", "encoding", "sheet", "multiline")
        return readers.ReadOptions(weka_columns=True, **{name: getattr(self, name) for name in same})

    def _columns(self) -> list[str] | None:
        return None if self.columns is None else self.columns.split(",")


def recommend(
    path: Annotated[
        str, Argument(metavar="RATINGS", help="Rows of user, item and rating; a table with gaps; or a model.")
    ],
    *,
    query: QueryOptions,
    evaluation: EvaluationOptions,
    tune: Annotated[bool, Option("--tune", help="Search the parameters that are not set.")] = False,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter, as in by=user. Repeatable."),
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Save the model here.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
    file: RatingsFileOptions,
) -> None:
    """Recommend items from ratings, explain a prediction, or test how well ratings are predicted."""
    check_output(output, path, evaluation.test, query.predict)
    params, rated = parse_settings(settings), dict(map(_parse_rating, query.rate or ()))
    workflow.recommender(**params)
    user = _NEW_USER if query.user is None and rated else query.user
    needs_model, tests = user is not None or bool(output or query.predict), evaluation != EvaluationOptions()
    if query.item is not None and user is None:
        raise NearkinError("--item needs someone to predict for; give --user U")
    if query.predict and (user is not None or tests):
        raise NearkinError("--predict prints only its predictions; ask for lists or tests in another run")
    answers: list[Answer] = []
    if _is_model(path):
        if tests or tune or params or not needs_model:
            raise NearkinError(f"{path} is a model: give --user U or --predict FILE, or name a ratings file")
        model = nk.load(path)
        if not isinstance(model, nk.NeighborRecommender):
            raise NearkinError(
                f"{path} holds a {type(model).__name__}, not a recommender; use nearkin predict"
            )
    else:
        ratings = file.read(path)
        training: data.Params = {"tune": tune, "seed": seed} | params
        if tests or not needs_model:
            answers.append(_evaluate(ratings, training, query, evaluation, file))
        model = workflow.train_recommender(*ratings, **training) if needs_model else None
        if model is not None:
            print_notice(str(model).partition("\n")[0])
    if rated:
        model.fold_in(user, rated)
    if user is not None:
        answers.append(_answer(model, user, query))
    if output:
        nk.save(model, output)
        fields = {"file": output, "saved_params": model.get_params()}
        answers.append((fields, f"Saved {output}: {report.model_line(model)}"))
    if query.predict:
        _print_predictions(model, query.predict, file, as_json)
    else:
        merged = {name: value for fields, _ in answers for name, value in fields.items()}
        print_answer(data.to_jsonable(merged) if as_json else "\n\n".join(text for _, text in answers))


def _is_model(path: str) -> bool:
    location = Path(path).expanduser()
    if location.suffix.lower() == ".nk":
        return True
    return (
        location.is_file() and zipfile.is_zipfile(location) and zipfile.Path(location, "model.json").exists()
    )


def _parse_rating(text: str) -> tuple[str, float]:
    item, _, rating = text.rpartition("=")
    try:
        if item.strip():
            return item.strip(), float(rating)
    except ValueError:
        pass
    raise NearkinError(f"--rate takes ITEM=RATING, as in --rate Heat=4.5, not {quoted(text)}")


def _evaluate(
    ratings: Ratings,
    training: "data.Params",
    query: QueryOptions,
    evaluation: EvaluationOptions,
    file: RatingsFileOptions,
) -> Answer:
    result = workflow.evaluate_recommender(
        *ratings,
        folds=evaluation.folds,
        holdout=evaluation.holdout,
        test=None if evaluation.test is None else file.read(evaluation.test),
        liked=evaluation.liked,
        top=query.top,
        min_neighbors=query.min_neighbors,
        min_ratings=query.min_ratings,
        **training,
    )
    return result.to_dict(), str(result)


def _answer(model: "nk.NeighborRecommender", user: str, query: QueryOptions) -> Answer:
    if query.item is not None:
        why = model.explain([(user, query.item)])
        fields = {"user": user, "item": query.item} | why.to_dict()
        return fields, report.rating_explanation_text(user, query.item, why)
    found = model.recommend(user, query.top, min_neighbors=query.min_neighbors, min_ratings=query.min_ratings)
    listed = [each._asdict() for each in found]
    return {"user": user, "recommendations": listed}, report.list_text(user, found)


def _print_predictions(
    model: "nk.NeighborRecommender", path: str, file: RatingsFileOptions, as_json: bool
) -> None:
    import polars as pl

    pairs = file.read_pairs(path)
    found = model.predict_details(pairs)
    fallback = pl.Series([reason or None for reason in found.fallback], dtype=pl.String)
    frame = pairs.with_columns(prediction=found.ratings, n_neighbors=found.n_neighbors, fallback=fallback)
    if as_json:
        print_answer(frame.to_dicts())
    else:
        report.table_writer(None)([frame], sys.stdout.buffer)

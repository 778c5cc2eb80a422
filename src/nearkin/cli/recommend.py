"""nearkin recommend"""

import sys
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from nearkin._runtime import NearkinError, quoted
from nearkin.cli._options import Json, Multiline, Seed
from nearkin.cli._output import check_output, print_json, print_text, say

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from nearkin.readers import ReadOptions

_GUEST = "(new user)"


@dataclass(frozen=True)
class Asking:
    user: Annotated[str | None, Option("--user", "-u", metavar="U", help="List items for this user.")] = None
    top: Annotated[int, Option("--top", "-n", min=1, metavar="N", help="The length of a list.")] = 10
    item: Annotated[
        str | None, Option(metavar="I", help="Predict the user's rating of this item, and explain it.")
    ] = None
    rate: Annotated[
        list[str] | None,
        Option(metavar="ITEM=RATING", help="A rating by a new user, or one more by --user. Repeatable."),
    ] = None
    min_neighbors: Annotated[
        int | None, Option(min=1, metavar="N", help="Items with fewer come last. [default: up to 5]")
    ] = None
    min_ratings: Annotated[
        int | None, Option(min=1, metavar="N", help="Items with fewer come last. [default: up to 50]")
    ] = None
    predict: Annotated[
        str | None, Option(metavar="FILE", help="Predict this file's (user, item) pairs, as CSV.")
    ] = None


@dataclass(frozen=True)
class Testing:
    evaluate: Annotated[
        bool, Option("--evaluate", help="Test on held-out ratings. The default if nothing else is asked.")
    ] = False
    folds: Annotated[int | None, Option("--folds", "-x", metavar="N", help="[default: 5]")] = None
    holdout: Annotated[float | None, Option(metavar="SHARE", help="Test on this share of the ratings.")] = (
        None
    )
    test: Annotated[str | None, Option("--test", "-T", metavar="FILE", help="Test on this file.")] = None
    liked: Annotated[
        float | None, Option(metavar="RATING", help="The least that is a hit. [default: 3/4 up the scale]")
    ] = None


@dataclass(frozen=True)
class RatingsFile:
    layout: Annotated[
        str | None, Option(metavar="NAME", help="long (a rating a row), user-rows or item-rows.")
    ] = None
    columns: Annotated[
        str | None, Option(metavar="USER,ITEM,RATING", help="Of a long file: names, or numbers from 1.")
    ] = None
    gap: Annotated[float | None, Option(metavar="NUMBER", help="Stands for 'not rated', such as 99.")] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
    ] = None
    separator: Annotated[str | None, Option(metavar="TEXT", help="Between cells: ; :: tab or space.")] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="If not UTF-8: cp1252, utf-16, ...")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    multiline: Multiline = None

    def read(self, path: str) -> tuple["pl.DataFrame", "np.ndarray"]:
        from nearkin.readers import read_ratings_file

        return read_ratings_file(path, self._options(), self.layout, self._columns(), self.gap)

    def read_pairs(self, path: str) -> "pl.DataFrame":
        from nearkin.readers import read_pairs

        return read_pairs(path, replace(self._options(), decimal=None), self._columns())

    def _options(self) -> "ReadOptions":
        from nearkin.readers import ReadOptions

        same = ("header", "separator", "decimal", "encoding", "sheet", "multiline")
        return ReadOptions(weka_columns=True, **{name: getattr(self, name) for name in same})

    def _columns(self) -> list[str] | None:
        return None if self.columns is None else self.columns.split(",")


def recommend(
    path: Annotated[
        str, Argument(metavar="RATINGS", help="Rows of user, item and rating; a table with gaps; or a model.")
    ],
    *,
    asking: Asking,
    testing: Testing,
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
    file: RatingsFile,
) -> None:
    """Recommend items from ratings, explain a prediction, or test how well ratings are predicted."""
    import nearkin as nk
    from nearkin.data import plain
    from nearkin.report import model_line
    from nearkin.workflow import parse_setting, recommender, train_recommender

    check_output(output, path, testing.test, asking.predict)
    params, rated = dict(map(parse_setting, settings or ())), dict(map(_parse_rating, asking.rate or ()))
    recommender(**params)
    user = _GUEST if asking.user is None and rated else asking.user
    needs_model, tests = user is not None or bool(output or asking.predict), testing != Testing()
    if asking.item is not None and user is None:
        raise NearkinError("--item needs someone to predict for; give --user U")
    if asking.predict and (user is not None or tests):
        raise NearkinError("--predict prints only its predictions; ask for lists or tests in another run")
    answers: list[tuple[dict[str, Any], str]] = []
    if _is_model(path):
        if tests or tune or params or not needs_model:
            raise NearkinError(f"{path} is a model: give --user U or --predict FILE, or name a ratings file")
        model = nk.load(path)
        if not isinstance(model, nk.NeighborRecommender):
            raise NearkinError(
                f"{path} holds a {type(model).__name__}, not a recommender; use nearkin predict"
            )
    else:
        data = file.read(path)
        training: dict[str, Any] = {"tune": tune, "seed": seed} | params
        if tests or not needs_model:
            answers.append(_evaluation(data, training, asking, testing, file))
        model = train_recommender(*data, **training) if needs_model else None
        if model is not None:
            say(str(model).partition("\n")[0])
    if rated:
        model.fold_in(user, rated)
    if user is not None:
        answers.append(_answer(model, user, asking))
    if output:
        nk.save(model, output)
        fields = {"file": output, "saved_params": model.get_params()}
        answers.append((fields, f"Saved {output}: {model_line(model)}"))
    if asking.predict:
        _print_predictions(model, asking.predict, file, as_json)
    elif as_json:
        print_json(plain({name: value for fields, _ in answers for name, value in fields.items()}))
    else:
        print_text("\n\n".join(text for _, text in answers))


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


def _evaluation(
    data: tuple[Any, Any], training: dict[str, Any], asking: Asking, testing: Testing, file: RatingsFile
) -> tuple[dict[str, Any], str]:
    from nearkin.workflow import evaluate_recommender

    result = evaluate_recommender(
        *data,
        folds=testing.folds,
        holdout=testing.holdout,
        test=None if testing.test is None else file.read(testing.test),
        liked=testing.liked,
        top=asking.top,
        min_neighbors=asking.min_neighbors,
        min_ratings=asking.min_ratings,
        **training,
    )
    return result.to_dict(), str(result)


def _answer(model: Any, user: str, asking: Asking) -> tuple[dict[str, Any], str]:
    from nearkin.report import list_text, rating_explanation_text

    if asking.item is not None:
        why = model.explain([(user, asking.item)])
        fields = {"user": user, "item": asking.item} | why.to_dict()
        return fields, rating_explanation_text(user, asking.item, why)
    found = model.recommend(
        user, asking.top, min_neighbors=asking.min_neighbors, min_ratings=asking.min_ratings
    )
    return {"user": user, "recommendations": [each._asdict() for each in found]}, list_text(user, found)


def _print_predictions(model: Any, path: str, file: RatingsFile, as_json: bool) -> None:
    import polars as pl

    from nearkin.report import write_csv

    pairs = file.read_pairs(path)
    found = model.predict_details(pairs)
    fallback = pl.Series([reason or None for reason in found.fallback], dtype=pl.String)
    frame = pairs.with_columns(prediction=found.ratings, n_neighbors=found.n_neighbors, fallback=fallback)
    if as_json:
        print_json(frame.to_dicts())
    else:
        write_csv([frame], sys.stdout.buffer)

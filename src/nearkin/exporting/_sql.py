"""A model as one query, from a table's raw columns to its classes."""

from collections.abc import Sequence

from nearkin._runtime import NearkinError, counted, listing, notify, quoted
from nearkin.data import Kind, as_text, is_shortest_number, other_spellings
from nearkin.exporting._description import Column, Description
from nearkin.exporting._dialects import Dialect
from nearkin.exporting._sql_steps import SOURCE, Query, Term, lay_out
from nearkin.exporting._sql_terms import Case, CategoryCode, Translation, Value
from nearkin.symbolic import Expression, in_order, join

# Beyond this, a database takes minutes and gigabytes to plan the query.
_MOST_TESTS = 250_000


def output_names(description: Description) -> list[str]:
    """As in the table that `nearkin predict` writes."""
    shares = [f"p_{as_text(label)}" for label in description.classes or ()]
    return [each for name in description.outputs for each in (shares if name == "probabilities" else [name])]


def sql_query(description: Description, dialect: Dialect, keep: Sequence[str]) -> Query:
    columns, names = description.columns, output_names(description)
    result = join(description.outputs.values())
    _refuse_unsuited(in_order([result]))
    given = [*dict.fromkeys([*keep, *(column.name for column in columns)])]
    if dialect.ignores_case and len({name.encode().lower() for name in given}) < len(given):
        twins = [name for name in given if [each.lower() for each in given].count(name.lower()) > 1]
        raise NearkinError(
            f"{dialect.title} cannot tell the columns {listing(twins)} apart; rename one, or choose postgres"
        )
    _report_conventions(description)
    translation = Translation([_cell(column, dialect) for column in columns], dialect)
    values = translation.of(result)
    terms = [*map(translation.term, values)]
    if description.classes is not None:
        terms[0] = _label(values[0], [*map(dialect.literal, description.classes)])
    copies = {}
    for name in keep:
        renamed = f"{name} (input)" if name.lower() in map(str.lower, names) else name
        if renamed != name:
            notify(f"the copy of the column {quoted(name)} is called {quoted(renamed)}")
        copies[renamed] = Term(f"{SOURCE}.{dialect.identifier(name)}", name="")
    return lay_out(copies | dict(zip(names, terms)), dialect)


def _refuse_unsuited(expressions: list[Expression]) -> None:
    if stored := [each.width for each in expressions if each.operation == "per_stored_row"]:
        raise NearkinError(
            f"a kernel or k-NN model compares each row with {counted(stored[0], 'training row')}, "
            "which a query cannot hold; export it to ONNX, or train boosting, a tree or a linear model"
        )
    tests = sum(len(each.details.features) for each in expressions if each.operation == "trees")
    tests += sum(each.details[1].size for each in expressions if each.operation == "lookup")
    if tests > _MOST_TESTS:
        raise NearkinError(
            f"the model makes {tests:,} tests, and a database is too slow to plan more than {_MOST_TESTS:,}; "
            "export it to ONNX, or train one with fewer trees or categories"
        )


def _report_conventions(description: Description) -> None:
    conventions, schema = description.conventions, description.row.schema
    if conventions.has_decimal_comma:
        notify(
            "the training file had decimal commas, which the query does not read; store numbers as numbers"
        )
    for position in description.row.positions.tolist():
        layout = schema.layouts.get(position) or conventions.date_orders.get(position)
        if layout and schema.kind(position) is Kind.DATE:
            notify(
                f"the training file had the dates in {quoted(schema.name(position))} as {quoted(layout)}; "
                "store them as dates, and check that the database reads their days and months the same way"
            )


def _cell(column: Column, dialect: Dialect) -> Term:
    # Without its table, SQLite would take the name of a column that is not there for a string.
    stored = f"{SOURCE}.{dialect.identifier(column.name)}"
    marks = ", ".join(map(dialect.literal, column.marks))
    if column.kind is Kind.CATEGORY:
        category = _category(f"CAST({stored} AS TEXT)", column.categories, marks, dialect)
        return CategoryCode(Term(category, name=column.name), column.categories, dialect)
    number = dialect.truth_template if column.may_be_truth else dialect.number_template
    template = dialect.date_template if column.kind is Kind.DATE else number
    is_mark = dialect.mark_template.format(stored, marks)
    value = template.format(stored, dialect.literal(column.name))
    return Term(f"CASE WHEN {is_mark} THEN NULL ELSE {value} END", name=column.name)


def _category(text: str, known: Sequence[str], marks: str, dialect: Dialect) -> str:
    """The category that `text` spells, NULL for one of the `marks`, and otherwise the text itself."""

    def looked_up(key: str, places: dict[str, int], otherwise: str) -> str:
        arms = (
            f" WHEN {dialect.literal(each)} THEN {dialect.literal(known[i])}" for each, i in places.items()
        )
        return f"CASE {key}{''.join(arms)} ELSE {otherwise} END" if places else otherwise

    spellings = other_spellings(known).items()
    numbers = {each: place for each, place in spellings if is_shortest_number(each)}
    lower_case = {
        each: place
        for each, place in spellings
        if each == each.lower().strip() and ("." not in each or each.rstrip("0").rstrip(".") not in numbers)
    }
    # A decimal type gives 1 as 1.000. Some drivers would take the % of a LIKE for a parameter.
    shortened = f"CASE WHEN REPLACE({text}, '.', '') <> {text} THEN RTRIM(RTRIM(TRIM({text}), '0'), '.') END"
    respelled = looked_up(f"LOWER(TRIM({text}))", lower_case, looked_up(shortened, numbers, text))
    tests = [(text, ", ".join(map(dialect.literal, known)), text), (f"TRIM({text})", marks, "NULL")]
    exact = "".join(f" WHEN {own} IN ({listed}) THEN {result}" for own, listed, result in tests if listed)
    return f"CASE{exact} ELSE {respelled} END"


def _label(place: Value, labels: list[str]) -> Term:
    if not isinstance(place, Term):
        return Term(labels[int(place)])
    if isinstance(place, Case):
        arms = [
            part for test, each in place.arms for part in (" WHEN ", test, " THEN ", _label(each, labels))
        ]
        return Term("CASE", *arms, " ELSE ", _label(place.otherwise, labels), " END")
    return Term("CASE ", place, *(f" WHEN {i} THEN {label}" for i, label in enumerate(labels)), " END")

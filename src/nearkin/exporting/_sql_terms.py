"""Expressions as SQL, with a term or a constant for each of their columns. A missing value is NULL."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from nearkin._runtime import checkpoint
from nearkin.exporting._dialects import Dialect
from nearkin.exporting._sql_steps import AND, COMPARISON, OR, PRODUCT, SUM, Term
from nearkin.symbolic import GAP_KEY, BinaryTrees, Expression, in_order

Value: TypeAlias = Term | float

_INFIX = {
    **{"add": ("+", SUM), "subtract": ("-", SUM), "multiply": ("*", PRODUCT), "divide": ("/", PRODUCT)},
    **{"greater": (">", COMPARISON), "greater_equal": (">=", COMPARISON), "equal": ("=", COMPARISON)},
    **{"less": ("<", COMPARISON), "less_equal": ("<=", COMPARISON), "and": ("AND", AND), "or": ("OR", OR)},
}
_FUNCTIONS = {"abs": "ABS", "floor": "FLOOR", "log": "LN", "sqrt": "SQRT", "fill": "COALESCE"}
# PostgreSQL raises an error where a result overflows, or underflows to zero.
_MOST_EXPONENT = 600.0
_MOST_OPERANDS = 50


class Case(Term):
    """The result of the first test that holds."""

    def __init__(self, arms: Sequence[tuple[Term, Value]], otherwise: Value, dialect: Dialect) -> None:
        parts: list[str | Term] = ["CASE"]
        for test, result in arms:
            parts += [
                " WHEN ",
                test,
                " THEN ",
                result if isinstance(result, Term) else dialect.number(result),
            ]
        last = otherwise if isinstance(otherwise, Term) else dialect.double(otherwise)
        super().__init__(*parts, " ELSE ", last, " END")
        self.arms, self.otherwise = arms, otherwise

    @property
    def test(self) -> Term | None:
        """The test, if this is 1 where it holds and 0 elsewhere."""
        is_indicator = len(self.arms) == 1 and self.arms[0][1] == 1 and self.otherwise == 0
        return self.arms[0][0] if is_indicator else None


class CategoryCode(Term):
    """A category's code. Tests and tables read its `text`, so that a query names the categories."""

    def __init__(self, text: Term, categories: Sequence[str], dialect: Dialect) -> None:
        self.text, self.literals = text, [*map(dialect.literal, categories)]
        arms = "".join(
            f" WHEN {each} THEN {dialect.number(float(i))}" for i, each in enumerate(self.literals)
        )
        unseen = dialect.double(float(len(categories)))
        known = ("CASE ", text, f"{arms} ELSE {unseen} END") if arms else (unseen,)
        super().__init__("CASE WHEN ", text, " IS NOT NULL THEN ", *known, " END")


class Translation:
    def __init__(self, cells: Sequence[Term], dialect: Dialect) -> None:
        self._cells, self._dialect = cells, dialect

    def of(self, result: Expression) -> Sequence[Value]:
        values: dict[Expression, Sequence[Value]] = {}
        for each in in_order([result]):
            checkpoint()
            values[each] = self._translated(each, [values[operand] for operand in each.operands])
        return values[result]

    def term(self, value: Value) -> Term:
        return value if isinstance(value, Term) else Term(self._dialect.double(value))

    def _translated(self, expression: Expression, operands: list[Sequence[Value]]) -> Sequence[Value]:
        details = expression.details
        match expression.operation:
            case "input":
                return self._cells
            case "constant":
                return details.tolist()
            case "take":
                return [operands[0][place] for place in details]
            case "join":
                return [value for part in operands for value in part]
            case "sum":
                return [self._sum(operands[0])]
            case "max":
                return [self._largest(operands[0])]
            case "argmax":
                return [self._place_of_largest(operands[0])]
            case "matmul":
                return [self._sum(self._products(operands[0], weights)) for weights in details.T.tolist()]
            case "is_in":
                return [self._is_in(operands[0][0], details.tolist())]
            case "lookup":
                return [self._lookup(operands[0][0], details[0], results) for results in details[1].T]
            case "trees":
                return self._trees(operands[0], details, expression.width)
        columns = ([*each] * expression.width if len(each) == 1 else each for each in operands)
        return [self._each(expression.operation, *values) for values in zip(*columns)]

    def _each(self, operation: str, *values: Value) -> Value:
        first, dialect = values[0], self._dialect
        if operation in _INFIX:
            neutral = (
                0 if operation in ("add", "subtract") else 1 if _INFIX[operation][1] == PRODUCT else None
            )
            return first if values[1] == neutral else self._infix(*_INFIX[operation], values)
        match operation:
            case "negative":
                return self._infix("*", PRODUCT, [first, -1.0])
            case "not":
                return Term(self.term(first), " IS NOT TRUE", binding=COMPARISON)
            case "is_gap":
                return Term(getattr(first, "text", self.term(first)), " IS NULL", binding=COMPARISON)
            case "as_number":
                return Case([(self.term(first), 1.0)], 0.0, dialect)
            case "where":
                rest = values[2]
                arms, otherwise = (rest.arms, rest.otherwise) if isinstance(rest, Case) else ((), rest)
                return Case([(self.term(first), values[1]), *arms], otherwise, dialect)
            case "exp":
                bounded = self._each("minimum", self._each("maximum", first, -_MOST_EXPONENT), _MOST_EXPONENT)
                return self._call("EXP", [bounded])
        return self._call(
            (_FUNCTIONS | {"maximum": dialect.greatest, "minimum": dialect.least})[operation], values
        )

    def _listed(self, separator: str, values: Sequence[Value]) -> list[str | Term]:
        """Constants take the type of the terms beside them. Among constants alone, the first sets it."""
        if not any(isinstance(value, Term) for value in values[:2]):
            values = [self.term(values[0]), *values[1:]]
        texts = (value if isinstance(value, Term) else self._dialect.number(value) for value in values)
        return [part for text in texts for part in (separator, text)][1:]

    def _infix(self, operator: str, binding: int, values: Sequence[Value]) -> Term:
        return Term(*self._listed(f" {operator} ", values), binding=binding)

    def _call(self, function: str, values: Sequence[Value]) -> Term:
        return Term(f"{function}(", *self._listed(", ", values), ")")

    def _products(self, values: Iterable[Value], weights: Iterable[float]) -> list[Value]:
        return [self._each("multiply", value, weight) for value, weight in zip(values, weights) if weight]

    def _sum(self, values: Sequence[Value]) -> Value:
        return _in_groups(values or [0.0], lambda group: self._infix("+", SUM, group))

    def _largest(self, values: Sequence[Value]) -> Value:
        return _in_groups(values, lambda group: self._call(self._dialect.greatest, group))

    def _place_of_largest(self, values: Sequence[Value]) -> Value:
        if len(values) == 2:
            return self._each("as_number", self._each("greater", values[1], values[0]))
        largest = self._largest(values)
        arms = [
            (self._infix("=", COMPARISON, [each, largest]), float(i)) for i, each in enumerate(values[:-1])
        ]
        return Case(arms, len(values) - 1.0, self._dialect)

    def _is_in(self, key: Value, keys: Sequence[int]) -> Term:
        own, tests = getattr(key, "text", self.term(key)), list[Value]()
        if listed := [each for each in keys if each != GAP_KEY]:
            texts = [key.literals[each] if isinstance(key, CategoryCode) else str(each) for each in listed]
            test = f" = {texts[0]}" if len(texts) == 1 else f" IN ({', '.join(texts)})"
            tests.append(Term(own, test, binding=COMPARISON))
        if GAP_KEY in keys:
            tests.append(Term(own, " IS NULL", binding=COMPARISON))
        return (
            self._infix("OR", OR, tests)
            if len(tests) > 1
            else self.term(tests[0])
            if tests
            else Term("FALSE")
        )

    def _lookup(self, key: Value, keys: np.ndarray, results: np.ndarray) -> Value:
        """Keys that have the same result share a test, and many numbers are searched by halves."""
        otherwise, own = float(results[-1]), results[:-1]
        differs = (own != otherwise) & ~(np.isnan(own) & math.isnan(otherwise))
        keys, own = keys[differs], own[differs]
        if len(keys) > _MOST_OPERANDS and not isinstance(key, CategoryCode):
            half = len(keys) // 2
            low, high = (
                self._lookup(key, keys[part], np.append(own[part], otherwise))
                for part in (slice(half), slice(half, None))
            )
            return Case([(self._infix(">=", COMPARISON, [key, float(keys[half])]), high)], low, self._dialect)
        groups: dict[str, list[int]] = {}
        for each, result in zip(keys.tolist(), own.tolist()):
            groups.setdefault(repr(result), []).append(each)
        arms = [(self._is_in(key, group), float(result)) for result, group in groups.items()]
        return Case(arms, otherwise, self._dialect) if arms else otherwise

    def _trees(self, features: Sequence[Value], trees: BinaryTrees, width: int) -> list[Value]:
        by_output: list[list[Value]] = [[] for _ in range(width)]
        for root, output in zip(trees.roots.tolist(), trees.outputs.tolist()):
            checkpoint()
            by_output[output].append(self._tree(features, trees, root))
        return [*map(self._sum, by_output)]

    def _tree(self, features: Sequence[Value], trees: BinaryTrees, root: int) -> Value:
        """A split's larger side goes on in the same CASE, so nesting is at most log2 of the leaves."""
        order = [root]
        for node in order:
            order += trees.children[node].tolist() if node >= 0 else []
        # For each subtree: its leaves, its arms from the last to the first, and what is left.
        built: dict[int, tuple[int, list[tuple[Term, Value]], float]] = {}
        for node in reversed(order):
            if node < 0:
                built[node] = 1, [], float(trees.values[~node])
                continue
            left, right = map(built.pop, trees.children[node].tolist())
            gap_goes_right, feature = bool(trees.gap_goes_right[node]), features[trees.features[node]]
            tests_right = not gap_goes_right if left[0] == right[0] else right[0] < left[0]
            (_, inner, last), (_, arms, otherwise) = (right, left) if tests_right else (left, right)
            test = self._goes(
                feature, float(trees.thresholds[node]), tests_right, tests_right == gap_goes_right
            )
            arms.append((test, Case(inner[::-1], last, self._dialect) if inner else last))
            built[node] = left[0] + right[0], arms, otherwise
        _, arms, otherwise = built[root]
        return Case(arms[::-1], otherwise, self._dialect)

    def _goes(self, feature: Value, threshold: float, right: bool, with_gaps: bool) -> Term:
        if isinstance(feature, Case) and feature.test is not None and threshold == 0.5:
            return feature.test if right else Term(feature.test, " IS NOT TRUE", binding=COMPARISON)
        own = self.term(feature)
        if threshold == math.inf:
            if right != with_gaps:
                return Term("FALSE" if right else "TRUE")
            return Term(own, " IS NULL" if right else " IS NOT NULL", binding=COMPARISON)
        test = self._infix(">" if right else "<=", COMPARISON, [own, threshold])
        return (
            Term(test, " OR ", Term(own, " IS NULL", binding=COMPARISON), binding=OR) if with_gaps else test
        )


def _in_groups(values: Sequence[Value], combine: Callable[[Sequence[Value]], Value]) -> Value:
    while len(values) > 1:
        groups = (values[start : start + _MOST_OPERANDS] for start in range(0, len(values), _MOST_OPERANDS))
        values = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return values[0]

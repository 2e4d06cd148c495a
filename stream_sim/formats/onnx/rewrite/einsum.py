"""Einsum as views, sums and matrix products."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from stream_sim.formats.onnx.graph import Node, Unsupported, Value
from stream_sim.formats.onnx.rewrite.builder import Builder, Rewrite

_MOST_BATCH_AXES = 4  # B, G, OY and OZ


class Term(NamedTuple):
    """A value with a label for each axis longer than 1. Leaving out the others is what broadcasts them."""

    value: Value
    labels: list[str]


def _parse(node: Node, operands: Sequence[Value]) -> tuple[list[list[str]], list[str]]:
    """The labels of each operand and of the result. An ellipsis is labelled "-1", "-2"... from its end."""

    def spell(term: str, hidden: int) -> list[str]:
        before, ellipsis, after = term.partition("...")
        return [*before, *(map(str, range(-hidden, 0)) if ellipsis else ()), *after]

    equation = node.attribute("equation").replace(" ", "")
    left, arrow, right = equation.partition("->")
    terms = left.split(",")
    hidden = [len(value.shape) - len(term.replace("...", "")) for term, value in zip(terms, operands, strict=True)]
    if not arrow:
        right = "..." + "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    return [spell(term, count) for term, count in zip(terms, hidden, strict=True)], spell(right, max(hidden))


def _arrange(b: Builder, term: Term, groups: Sequence[Sequence[str]], sizes: dict[str, int]) -> Value:
    """The term with one axis for each group of labels."""
    present = [[label for label in group if label in term.labels] for group in groups]
    order = [term.labels.index(label) for group in present for label in group]
    value = term.value
    if order != sorted(order):
        value = b.transpose(b.reshape(value, *(sizes[label] for label in term.labels)), *order)
    return b.reshape(value, *(math.prod(sizes[label] for label in group) for group in present))


def _sum_out(b: Builder, term: Term, needed: set[str], sizes: dict[str, int], part: str) -> Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
    if not axes:
        return term
    value = _arrange(b, term, [[label] for label in term.labels], sizes)
    total = b.op("ReduceSum", value, axes, part=part, keepdims=0)
    return Term(total, [label for label in term.labels if label in needed])


def _contract(b: Builder, left: Term, right: Term, needed: set[str], sizes: dict[str, int], part: str) -> Term:
    if left.value.is_constant and not right.value.is_constant:
        left, right = right, left
    left = _sum_out(b, left, needed | set(right.labels), sizes, "sum")
    right = _sum_out(b, right, needed | set(left.labels), sizes, "sum")
    summed = [label for label in left.labels if label not in needed]
    shared = [label for label in left.labels if label in needed and label in right.labels]
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]
    # Axes that stay apart can be tiled apart, so they merge only when loops run short.
    if len(shared + rows[:-1]) <= _MOST_BATCH_AXES:
        batch, row = [[label] for label in left.labels if label in shared + rows[:-1]], rows[-1:]
    else:
        batch, row = [shared], rows
    data = _arrange(b, left, [*batch, row, summed], sizes)
    weights = _arrange(b, right, [*(batch if shared else ()), summed, columns], sizes)
    labels = [label for group in (*batch, row, columns) for label in group]
    return Term(b.op("MatMul", data, weights, part=part), labels)


def _multiply(b: Builder, left: Term, right: Term, sizes: dict[str, int], part: str) -> Term:
    labels = list(dict.fromkeys(max(left.labels, right.labels, key=len) + left.labels + right.labels))
    factors = (_arrange(b, term, [[label] for label in labels], sizes) for term in (left, right))
    return Term(b.op("Mul", *factors, part=part), labels)


def _einsum(b: Builder, *operands: Value) -> Value:
    spelt, result = _parse(b.node, operands)
    sizes: dict[str, int] = {}
    terms = []
    for labels, value in zip(spelt, operands, strict=True):
        if len(set(labels)) < len(labels):
            raise Unsupported("it takes a diagonal")
        long = {label: size for label, size in zip(labels, value.shape, strict=True) if size != 1}
        if any(sizes.setdefault(label, size) != size for label, size in long.items()):
            raise b.node.mismatch(f'"{value.name}" of shape {value.shape} does not suit its other operands')
        terms.append(Term(value, list(long)))
    term, seen = terms[0], set(spelt[0])
    for i in range(1, len(terms)):
        own, needed = set(spelt[i]), set(result).union(*spelt[i + 1 :])
        part = "" if len(terms) == 2 else f"product_{i}"
        if seen & own <= needed and (seen <= own or own <= seen):  # neither an inner nor an outer product
            term = _multiply(b, term, terms[i], sizes, part)
        else:
            term = _contract(b, term, terms[i], needed, sizes, part)
        seen = (seen | own) & needed
    term = _sum_out(b, term, set(result), sizes, "" if len(terms) == 1 else "sum")
    return _arrange(b, term, [[label] for label in result], sizes)


RULES = {"Einsum": Rewrite(_einsum, ("equation",))}

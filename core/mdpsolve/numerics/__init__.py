"""Arrays cut into segments, pairs, linear systems, graphs, bases, threads and compiled kernels."""

from mdpsolve.numerics.arrays import (
    EPSILON,
    Array,
    Bools,
    Floats,
    Ints,
    Matrix,
    elements,
    largest,
    matrix,
    mean_by_row,
    mean_with_error,
    modest,
    owners,
    renumbered,
    segment_argmax,
    segment_sum,
    starts_of,
    thinned,
    unsigned,
    writable,
)
from mdpsolve.numerics.bases import Basis, OnFeatures, by_pair, is_table, unit_cube
from mdpsolve.numerics.components import Order, room_to_order, tarjan
from mdpsolve.numerics.factors import Factors, Scratch, factorise, room_for, substitute
from mdpsolve.numerics.graph import Graph, distance_from
from mdpsolve.numerics.linear import DENSE
from mdpsolve.numerics.lookahead import AHEAD, prefetch
from mdpsolve.numerics.matrix_free import by_krylov, by_sweeps, stepper
from mdpsolve.numerics.pairs import PairIndex, improved, log_softmax, next_variance, policy_iteration
from mdpsolve.numerics.repeats import row_mean
from mdpsolve.numerics.threads import blocks, in_parallel
from mdpsolve.numerics.transitions import Transitions
from mdpsolve.numerics.uncertain import Uncertain

__all__ = [
    "AHEAD",
    "DENSE",
    "EPSILON",
    "Array",
    "Basis",
    "Bools",
    "Factors",
    "Floats",
    "Graph",
    "Ints",
    "Matrix",
    "OnFeatures",
    "Order",
    "PairIndex",
    "Scratch",
    "Transitions",
    "Uncertain",
    "blocks",
    "by_krylov",
    "by_pair",
    "by_sweeps",
    "distance_from",
    "elements",
    "factorise",
    "improved",
    "in_parallel",
    "is_table",
    "largest",
    "log_softmax",
    "matrix",
    "mean_by_row",
    "mean_with_error",
    "modest",
    "next_variance",
    "owners",
    "policy_iteration",
    "prefetch",
    "renumbered",
    "room_for",
    "room_to_order",
    "row_mean",
    "segment_argmax",
    "segment_sum",
    "starts_of",
    "stepper",
    "substitute",
    "tarjan",
    "thinned",
    "unit_cube",
    "unsigned",
    "writable",
]

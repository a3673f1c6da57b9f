"""Formulas as a list of instructions, so that one compiled kernel serves every model."""

import math

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.compiler import kernel
from cultivars.protocols import Array

type Indices = NDArray[np.int64]

ADD, MULTIPLY, DIVIDE, POWER, EXP, LOG, ERF, COPY = range(8)


@kernel
def run(code: Indices, slots: Array) -> None:
    """Each row of `code` is an operation, the slot for its result, and those of two operands."""
    for i in range(len(code)):
        operation, a, b = code[i, 0], slots[code[i, 2]], slots[code[i, 3]]
        if operation == ADD:
            a += b
        elif operation == MULTIPLY:
            a *= b
        elif operation == DIVIDE:
            a /= b
        elif operation == POWER:
            a **= b
        elif operation == EXP:
            a = math.exp(a)
        elif operation == LOG:
            a = math.log(a)
        elif operation == ERF:
            a = math.erf(a)
        slots[code[i, 1]] = a


@kernel
def gather(slots: Array, places: Indices) -> Array:
    values = np.empty(len(places))
    for i in range(len(places)):
        values[i] = slots[places[i]]
    return values

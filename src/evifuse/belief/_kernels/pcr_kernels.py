"""The loop over every choice of one focal set a source, with the rows innermost."""

import numpy as np
from numba import types

from evifuse.belief._kernels.signatures import INDICES, VALUES, kernel_for, reads, writes
from evifuse.belief._kernels.tiles import scratch, store
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import inlined

# What a set's share of a clash is in proportion to, under PCR6, PCR5 and PCR6+.
SUMS, PRODUCTS, SUMS_KEPT = range(3)
_TABLE = reads(2, "int64")
# Keeps 0 / 0 at 0. A divisor is no less than its product, so only subnormal products notice.
_TINY = float(np.finfo(np.float64).tiny)


@inlined
def _first_bystander(chosen: Ints, homes: Ints, words: Ints) -> int:
    """The column from which on the chosen sets take no share under PCR6+.

    A set that holds all the others is set aside, again and again. Columns ascend with their
    masks, so only the last can be such a set; in a clash, at least two sets remain.
    """
    ceiling = 1 << 62
    while True:
        top = -1
        for pick in chosen:
            if homes[pick] < ceiling and (top < 0 or homes[pick] > homes[top]):
                top = pick
        for pick in chosen:
            if homes[pick] < ceiling:
                for word in range(words.shape[1]):
                    if words[pick, word] & ~words[top, word]:
                        return ceiling
        ceiling = homes[top]


@kernel_for(VALUES, _TABLE, INDICES, INDICES, INDICES, INDICES, _TABLE, types.int64, writes(2))
def redistribute(
    values: Floats,
    spans: Ints,
    columns: Ints,
    targets: Ints,
    ends: Ints,
    homes: Ints,
    words: Ints,
    sharing: int,
    out: Floats,
) -> None:
    """Count through the choices like an odometer, keeping each prefix's product, sum and state."""
    sources, _, rows = values.shape
    last, widest = sources - 1, 1
    for source in range(sources):
        widest = max(widest, spans[source, 1])
    width = max(1, min(rows, 64, max(8, 2**20 // len(out) // 8 * 8)))
    mass, fused = scratch(sources * widest, width), scratch(len(out), width)
    product, total = scratch(sources, width), scratch(sources, width)
    weight, ratio = scratch(sources, width), np.empty(width)
    digit, state = np.zeros(sources, np.int64), np.zeros(sources, np.int64)
    chosen, takers = np.zeros(sources, np.int64), np.zeros(sources, np.int64)
    product[0], total[0] = 1.0, 0.0
    for start in range(0, rows, width):
        count = min(width, rows - start)
        for source in range(sources):
            for j in range(spans[source, 1]):
                column = columns[spans[source, 0] + j]
                for row in range(count):
                    mass[source * widest + j, row] = values[source, column, start + row]
        fused[:] = 0.0
        turned = 0
        while turned >= 0:
            for source in range(turned, last):
                j, line = digit[source], source * widest + digit[source]
                chosen[source] = spans[source, 0] + j
                state[source + 1] = targets[spans[source, 2] + j * spans[source, 3] + state[source]]
                for row in range(count):
                    product[source + 1, row] = product[source, row] * mass[line, row]
                    total[source + 1, row] = total[source, row] + mass[line, row]
            for row in range(count):
                ratio[row] = 0.0
            for j in range(spans[last, 1]):
                digit[last], chosen[last], line = j, spans[last, 0] + j, last * widest + j
                end = ends[targets[spans[last, 2] + j * spans[last, 3] + state[last]]]
                if end >= 0:
                    for row in range(count):
                        fused[end, row] += product[last, row] * mass[line, row]
                elif sharing == SUMS:
                    home = homes[chosen[last]]
                    for row in range(count):
                        own = mass[line, row]
                        part = product[last, row] * own / max(total[last, row] + own, _TINY)
                        fused[home, row] += part * own
                        ratio[row] += part  # The other sources are paid once, below.
                else:
                    ceiling = len(out)
                    if sharing == SUMS_KEPT:
                        ceiling = _first_bystander(chosen, homes, words)
                    taking = 0
                    for source in range(sources):
                        home, factor = homes[chosen[source]], source * widest + digit[source]
                        if home >= ceiling:
                            continue
                        taker = 0 if sharing == PRODUCTS else taking
                        while taker < taking and takers[taker] != home:
                            taker += 1
                        if taker == taking:
                            takers[taker], taking = home, taking + 1
                            for row in range(count):
                                weight[taker, row] = mass[factor, row]
                        else:
                            for row in range(count):
                                weight[taker, row] *= mass[factor, row]
                    for row in range(count):
                        ratio[row] = weight[0, row]
                    for taker in range(1, taking):
                        for row in range(count):
                            ratio[row] += weight[taker, row]
                    for row in range(count):
                        ratio[row] = product[last, row] * mass[line, row] / max(ratio[row], _TINY)
                    for taker in range(taking):
                        home = takers[taker]
                        for row in range(count):
                            fused[home, row] += ratio[row] * weight[taker, row]
            if sharing == SUMS:
                for source in range(last):
                    home, line = homes[chosen[source]], source * widest + digit[source]
                    for row in range(count):
                        fused[home, row] += ratio[row] * mass[line, row]
            turned = last - 1
            while turned >= 0 and digit[turned] == spans[turned, 1] - 1:
                digit[turned] = 0
                turned -= 1
            if turned >= 0:
                digit[turned] += 1
        store(fused, start, count, out)

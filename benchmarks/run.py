"""Time every feature through every interface, and rank the figures by their gap to the goal.

    python benchmarks/run.py [--no-avx512] [PART...]

The real tables and recordings are read from the folder that EVIFUSE_DATA names, by default
../shared/data. Without it, the bundled examples stand in. A speed-up is a ratio of best times,
taken side by side. The gap is the factor by which a goal is missed, so below 1 it is met.
"""

import argparse
import importlib
import multiprocessing
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

from figures import show

PARTS = {
    "tables": "table_speed",
    "timelines": "timeline_speed",
    "commands": "command_speed",
    "centre": "centre_speed",
    "belief": "belief_speed",
    "growth": "growth",
}
# Each library picks its own instructions, and reads its variable when it is imported.
WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def measure(part):
    warnings.simplefilter("ignore")  # The rivals converge slowly, and some classes are rare.
    return show(part.upper(), importlib.import_module(PARTS[part]).figures())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument(
        "--no-avx512", action="store_true", help="keep to AVX2; the first such run compiles anew"
    )
    asked = parser.parse_args()
    if unknown := set(asked.parts) - set(PARTS):
        parser.error(f"no part is named {min(unknown)!r}")
    if asked.no_avx512:
        os.environ.update(WITHOUT_AVX512)
    found = []
    for part in asked.parts or PARTS:
        began = time.perf_counter()
        # A new process for each part, so that one part's libraries leave no threads to the next.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            found += process.submit(measure, part).result()
        print(f"This part took {time.perf_counter() - began:.0f} s.")
    ranked = sorted((figure for figure in found if figure.gap), key=lambda figure: -figure.gap)
    missed = sum(figure.gap > 1 for figure in ranked)
    show(f"RANKING BY GAP: {missed} of {len(ranked)} goals are missed", ranked[: missed + 10])


if __name__ == "__main__":
    main()

"""One side of one row, in a process of its own: `worker.py ROW ours|peers|VARIANT`.

It prints a JSON line when its first call is done, which gives the cold time, and one at its end.
"""

import json
import resource
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import peers
import rows
from r_peers import Timed


def timed(call: Callable[[], Any], budget: float, most: int) -> tuple[float, Any]:
    """The least time of some calls, within about so many seconds, and the last result."""
    times: list[float] = []
    while len(times) < most and sum(times) < budget:
        start, result = time.perf_counter(), call()
        if isinstance(result, Timed):
            return result
        times.append(time.perf_counter() - start)
    return min(times), result


def say(**figures: Any) -> None:
    """A line for `run.py`."""
    print(json.dumps(figures), flush=True)


def main(number: str, side: str) -> None:
    """Time jaxclf, or find the fastest peer, or run one peer once."""
    warnings.simplefilter("ignore")
    row, start = rows.ROWS[int(number)], time.perf_counter()
    (x, y), extra = row.table(), {}
    making, variants = time.perf_counter() - start, peers.variants(row)
    if side == "peers":
        share = 1 if row.kind in rows.WHOLE else 0.1
        pilots = []
        for _, build in variants:
            call = build(x, y, share)
            warm = row.model in ("Oja", "Sanger", "APEX", "Hebb", "Instar") or share < 1
            pilots.append(timed(call, 0.5 + 3 * warm, 2 + 2 * (share == 1))[0])
        best = pilots.index(min(pilots))
        call, fastest = variants[best][1](x, y, 1), {}
        for (name, _), seconds in sorted(
            zip(variants, pilots, strict=True), key=lambda pair: pair[1]
        ):
            fastest.setdefault(name, seconds / share)
        extra = {
            "variant": best,
            "name": variants[best][0],
            "others": dict(list(fastest.items())[1:]),
        }
    else:
        if side == "ours":
            import ours

            call = ours.call(row, x, y)
        else:
            call = variants[int(side)][1](x, y, 1)
        call()
        say(making=making, megabytes=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        if side != "ours":
            return
    seconds, result = timed(call, 2.5, 12)
    if side == "peers" and share == 1:
        seconds = min(seconds, *pilots)
    say(seconds=seconds, quality=float(result() if callable(result) else result), **extra)


if __name__ == "__main__":
    main(*sys.argv[1:])

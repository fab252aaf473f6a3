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


def fastest_peer(row: rows.Row, x: Any, y: Any) -> dict[str, Any]:
    """Pilot every variant, and time the best in full."""
    variants, share, pilots = peers.variants(row), 1 if row.kind in rows.WHOLE else 0.1, []
    for _, build in variants:
        warm = row.model in ("Oja", "Sanger", "APEX", "Hebb", "Instar") or share < 1
        pilots.append(timed(build(x, y, share), 0.5 + 3 * warm, 2 + 2 * (share == 1))[0])
    ranked, fastest = sorted(range(len(pilots)), key=pilots.__getitem__), {}
    for i in ranked:
        fastest.setdefault(variants[i][0], pilots[i] / share)
    # A short pilot cannot tell whether a second worker pays, so that setting runs both ways.
    pair = share < 1 and min(pilots) < 0.3 and variants[ranked[0]][0] == "scikit-learn"
    finals = {i: timed(variants[i][1](x, y, 1), 2.5, 12) for i in {ranked[0], ranked[0] ^ pair}}
    best = min(finals, key=lambda i: finals[i][0])
    seconds, result = finals[best]
    return {
        "seconds": min(seconds, *pilots) if share == 1 else seconds,
        "quality": _quality(result),
        "variant": best,
        "name": variants[best][0],
        "others": dict(list(fastest.items())[1:]),
    }


def _quality(result: Any) -> float:
    return float(result() if callable(result) else result)


def main(number: str, side: str) -> None:
    """Time jaxclf, or find the fastest peer, or run one peer once."""
    warnings.simplefilter("ignore")
    row, start = rows.ROWS[int(number)], time.perf_counter()
    x, y = row.table()
    making = time.perf_counter() - start
    if side == "peers":
        say(**fastest_peer(row, x, y))
        return
    if side == "ours":
        import ours

        call = ours.call(row, x, y)
    else:
        call = peers.variants(row)[int(side)][1](x, y, 1)
    call()
    say(making=making, megabytes=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    if side == "ours":
        seconds, result = timed(call, 2.5, 12)
        say(seconds=seconds, quality=_quality(result))


if __name__ == "__main__":
    main(*sys.argv[1:])

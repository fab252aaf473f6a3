"""How a study is cut into chunks: which route its fits take, and how many at once."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxclf.core import monomials
from jaxclf.core.batch import Batch
from jaxclf.core.compiling import Style
from jaxclf.core.control import on_cpu
from jaxclf.core.model import Model
from jaxclf.core.moments import Form, sorts
from jaxclf.study.plans import Plan, in_turn
from jaxclf.study.shared_sums import Route

_MOST_FOLDS_TO_ADD = 32
_WORTH_TERMS = 16  # splits
_CACHE_BYTES = 16 << 20  # on a CPU, a larger chunk of closed-form fits waits for memory
_ONE_THREAD = 6 << 20  # bytes; they take less time than a second thread costs
_LEAST_LANES = {"product": 64, "plain": 4}  # a product's chunk makes the terms of all the rows
_LITTLE_WORK = 3e8  # cells read; unoptimized, about a second
_NEXT_TO_NONE = 1e6  # and so about a millisecond
_SCAN_LANES = 64  # on a CPU, enough to spread the fixed cost of a scan's step


class Room(NamedTuple):
    """What a program may use.

    Attributes:
        chunk: the bytes for one chunk.
        threads: the chunks that run at once.
        programs: how many the study has.
        seconds: the longest that a chunk should take, or 0 for no limit.
    """

    chunk: float
    threads: int
    programs: int
    seconds: float = 0
    mesh: Any = None


class Work(NamedTuple):
    """So many candidates like this model, on a plan.

    Attributes:
        sums: whether moments can fit them.
        updates: whether each split leaves out one row, and they have a formula for that.
        training: whether the training rows are predicted too.
        paired: whether each split has a model of its own.
    """

    model: Model
    candidates: int
    plan: Plan
    batch: Batch
    sums: bool
    updates: bool = False
    training: bool = False
    paired: bool = False


class Shape(NamedTuple):
    """A route, and the candidates and splits in each chunk."""

    route: Route
    candidates: int
    splits: int


class _Bytes(NamedTuple):
    """Rough sizes: a fit from moments, one from rows, a tile of terms, and a fit's test rows."""

    from_moments: int
    from_rows: int
    terms: int
    testing: int


def choose(work: Work, room: Room, most: float = np.inf) -> Shape:
    """A first guess, which the engine checks against the compiled program's needs."""
    model, candidates, plan, batch, *_ = work
    if work.updates:
        each = 16 * batch.classes * (batch.x.shape[1] + 8)
        rows = min(room.chunk, _CACHE_BYTES if on_cpu() else np.inf) // each
        return Shape(
            "update", 1, _even(plan.count, int(rows), 1 if rows >= plan.count else room.threads)
        )
    size = _estimate(model, plan, batch, work.training)
    route = _route(work, size, room)
    per_fit = size.from_rows if route in ("plain", "weigh") else size.from_moments
    lanes = min(room.chunk / per_fit, most)
    if on_cpu():
        if route not in ("plain", "weigh") and judged_in_turn(work):
            per_fit -= size.testing - size.testing // 16  # only indices and results pile up
        little = route != "plain" and candidates * plan.count * size.from_moments < _ONE_THREAD
        room = room._replace(threads=1) if little and room.mesh is None else room
        cached = max(_CACHE_BYTES / per_fit, _LEAST_LANES.get(route, 16))
        lanes = min(lanes, _SCAN_LANES if route == "plain" and model.is_random else cached)
    unit = plan.folds if route == "other folds" else 1
    # Candidates come first, since they share the work on a split's rows.
    uneven = route == "plain" and plan.count < 8 * room.threads and plan.count % room.threads
    divided = plan.count == unit or (uneven and candidates % room.threads == 0)
    together = _even(candidates, int(lanes) // unit, room.threads if divided else 1)
    threads = room.threads if together == candidates else 1
    units = _even(plan.count // unit, int(lanes) // (unit * together), threads)
    if route == "plain" and together == 1 and units > 8:
        units += -units % 8  # whole vector registers
    return Shape(route, together, unit * units)


def style(work: Work, room: Room, route: Route) -> Style:
    """How to compile. One of many programs is optimized only if that takes less than its run."""
    model, candidates, plan, batch, sums, *_ = work
    passes = 1 if sums else 5 * min(model.passes + 3, 25)
    cells = candidates * plan.count * batch.x.size * batch.classes * passes
    if cells < (_LITTLE_WORK if room.programs > 3 else _NEXT_TO_NONE * sums):
        return "hasty"
    plain = model.final.compile_style
    return "algebra" if route != "plain" else "products" if plain == "algebra" else plain


def judged_in_turn(work: Work) -> bool:
    """Whether fits are judged one by one. Those that predict the same rows gain from company."""
    apart = not (work.plan.draws or work.training or work.paired)
    return work.sums and apart and in_turn(work.plan.width * work.candidates, work.batch)


def may_take(work: Work, shape: Shape) -> float:
    """Seconds that a chunk of plain fits is unlikely to pass: each visit touches the state once."""
    model: Any = work.model
    rows = len(work.batch.x)
    state = jax.eval_shape(model.init, jax.eval_shape(jax.random.key, 0), work.batch)
    numbers = 100 + sum(leaf.size for leaf in jax.tree.leaves(state))
    steps = getattr(model.final, "length", None)
    visits = (
        rows + steps * (model.final.rows_per_step or rows) if steps else (model.passes + 1) * rows
    )  # type: ignore[attr-defined]
    return 2e-10 * shape.candidates * shape.splits * visits * numbers


def shrink(shape: Shape, plan: Plan, factor: float) -> Shape:
    """A shape with fewer fits: about `factor` times as many, if it can be had."""
    route, candidates, splits = shape
    unit, factor = plan.folds if route == "other folds" else 1, 0.9 * factor
    if splits > unit:
        return Shape(route, candidates, unit * max(1, int(splits * factor) // unit))
    if candidates > 1:
        return Shape(route, max(1, int(candidates * factor)), splits)
    return Shape(route if route != "other folds" else _apart(plan), 1, max(1, int(splits * factor)))


def plain_lanes(model: Model, plan: Plan, batch: Batch, memory: float) -> int:
    """About how many fits from the rows have room in so many bytes."""
    return int(memory // (2 * _estimate(model, plan, batch).from_rows))


def _even(count: int, most: int, threads: int) -> int:
    """The size, at most `most`, that cuts `count` into equal chunks for all the threads."""
    chunks = -(-count // (max(most, 1) * threads)) * threads
    return -(-count // chunks)


def _route(work: Work, size: _Bytes, room: Room) -> Route:
    plan = work.plan
    if not work.sums or plan.count == 1:
        return "plain"
    if plan.sample.y is None and 4 * size.terms < room.chunk and _product_pays(work):
        return "product"
    few = plan.folds <= _MOST_FOLDS_TO_ADD and plan.folds * size.from_moments < room.chunk
    return "other folds" if plan.partition and few else _apart(plan)


def _product_pays(work: Work) -> bool:
    """Whether to weigh every row for every split, because many would be summed anyway."""
    plan, (n, p), k, form = work.plan, work.batch.x.shape, work.batch.classes, _form(work.model)
    if plan.sample.counts is not None and not plan.partition:
        return plan.count >= _WORTH_TERMS
    gain = max(k, 4) if form == "full" and not sorts(plan.width, k) else 4
    few_terms = monomials.count(p, form) < 1000
    return gain * plan.width >= n and few_terms and plan.count >= 4 * _WORTH_TERMS


def _apart(plan: Plan) -> Route:
    """The route of splits that go one by one. Those with rows of their own share no total."""
    return "subtract" if plan.sample.counts is None and plan.sample.y is None else "weigh"


def _form(model: Any) -> Form:
    return getattr(model if hasattr(model, "form") else model.final, "form", "pooled")


def _estimate(model: Model, plan: Plan, batch: Batch, training: bool = False) -> _Bytes:
    n, k, cell = len(batch.x), batch.classes, batch.x.dtype.itemsize
    p = sum(count or 1 for count in batch.levels)
    form = _form(model)
    scatter = {"diagonal": k * p, "pooled": p * p, "full": k * p * p}[form]
    copies = 0 if plan.draws else 5 if form == "diagonal" else 3  # of the gathered test rows

    def scoring(rows: int) -> int:
        """On a CPU, quadratic fits of many rows take turns at the K p cells of each."""
        whitened = rows * k * p if form == "full" else 0
        return 2 * k * rows + (min(whitened, 2**15) if on_cpu() else whitened)

    testing = scoring(plan.width) + plan.width * copies * p + training * scoring(n)
    from_moments = cell * (testing + 6 * scatter) + 2 * n * (plan.sample.counts is not None)
    in_place = model.degree == 1 and model.final.shares_order and batch.complete and plan.binary
    from_rows = from_moments + cell * n * 3 * (k + (2 if in_place else p))
    terms = monomials.count(p, form) * min(monomials.rows_at_once(p, form), n)
    return _Bytes(from_moments, from_rows, cell * terms, cell * testing)

"""One check for each rule of the contract."""

import functools
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxclf.backend import is_float
from jaxclf.compose import final_state, merges
from jaxclf.core import Batch, Classifier, Probabilistic, Status, failed
from jaxclf.data import Data
from jaxclf.loops import Iterative, Online
from jaxclf.study.cross_validation import cross_validate
from jaxclf.study.splits import KFold
from jaxclf.testing.sample import (
    CLASSES,
    NUMBERS,
    ROWS,
    answers,
    assert_same,
    fitted_answers,
    table,
    weights,
)

Check = Callable[[Any], None]
CHECKS: list[Check] = []
_APPLIES: dict[Check, Callable[[Any], Any]] = {}


def _check(applies: Callable[[Any], Any] = lambda model: True) -> Callable[[Check], Check]:
    """Register a check of some models, to run in float64 with strict ranks and types."""

    def register(function: Check) -> Check:
        @functools.wraps(function)
        def strictly(model: Any) -> None:
            with (
                jax.enable_x64(True),
                jax.numpy_rank_promotion("raise"),
                jax.numpy_dtype_promotion("strict"),
            ):
                if applies(model):
                    function(model)

        CHECKS.append(strictly)
        _APPLIES[strictly] = applies
        return strictly

    return register


def checks_for(model: Any) -> list[Check]:
    """Those of `CHECKS` that have something to check in this model. The others pass at once."""
    return [check for check in CHECKS if _APPLIES[check](model)]


def _is_classifier(model: Any) -> bool:
    return isinstance(model.final, Classifier)


def _counts_exactly(model: Any) -> bool:
    return not (model.is_random or getattr(model.final, "moves_whole_rows", False))


def _nudged(model: Any, step: float) -> Any:
    return jax.tree.map(lambda leaf: np.asarray(leaf) * (1 - step), model)


def _stacked(*trees: Any) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


@_check()
def a_vmapped_fit_equals_single_fits_and_a_failure_spoils_no_other(model: Any) -> None:
    batch = table(model)
    broken = batch.replace(x=np.where(np.arange(ROWS)[:, None] == 3, np.inf, batch.x))
    batches = [batch.replace(weight=weights(0, 1)), batch.replace(weight=weights(1, 3)), broken]
    models, seeds = [model, _nudged(model, 0.1), model], np.arange(3)

    def fit(model: Any, seed: Any, rows: Batch) -> Any:
        state = model.fit(jax.random.key(seed), rows)
        return answers(model, state, batch.x), state.status

    together, status = jax.jit(jax.vmap(fit))(_stacked(*models), seeds, _stacked(*batches))
    for i in (0, 1):
        assert not failed(status[i]), f"An ordinary fit ended as {Status(int(status[i])).name}."
        assert_same(together[i], fit(models[i], seeds[i], batches[i])[0], "vmap changed a fit.")
    unharmed = np.array_equal(np.isfinite(together[2]), np.isfinite(together[0]))
    assert failed(status[2]) or unharmed, "A fit with an infinite row failed and did not say so."


@_check(jax.tree.leaves)
def gradients_reach_the_leaves(model: Any) -> None:
    key, batch = jax.random.key(0), table(model).replace(weight=weights(1, 2))

    def objective(model: Any) -> Any:
        once = isinstance(model.final, Iterative)
        state = model.step(model.init(key, batch), batch) if once else model.fit(key, batch)
        values = answers(model, state, batch.x).astype(float)
        mixture = np.random.default_rng(0).normal(size=values.shape)
        return jnp.sum(jnp.where(jnp.isfinite(values), values, 0) * mixture)

    gradient = jax.jit(jax.grad(objective))
    assert np.isfinite(np.hstack(jax.tree.leaves(gradient(model)))).all(), "A gradient is NaN."
    if not isinstance(model.final, Iterative):  # whose step solves for its direction roughly
        inside = jax.tree.map(lambda leaf: 0.9 * leaf + 0.05, model)  # a fit may jump at 0 or 1
        up, down = (jax.tree.map(functools.partial(np.add, h), inside) for h in (1e-6, -1e-6))
        slope = np.hstack(jax.tree.leaves(gradient(inside))).sum()
        difference = (objective(up) - objective(down)) / 2e-6
        resolution = 1e-9 * abs(objective(up))  # the rounding error of that quotient
        assert abs(slope - difference) <= 1e-4 * abs(difference) + resolution, (
            f"The gradient is {slope}, and the slope of the fit is {difference}."
        )


@_check()
def fit_equals_stepping_by_hand(model: Any) -> None:
    for most in (1, 2):
        batch = table(model).replace(weight=weights(most, most))
        state = model.init(jax.random.key(0), batch)
        for _ in range(model.passes):
            for rows in model.batches(state, batch):
                state = model.step(state, rows)
            state = model.end_pass(state, batch)
            if state.status != Status.NOT_CONVERGED.code:
                break
        by_hand = answers(model, model.finish(state), batch.x)
        assert_same(fitted_answers(model, batch, batch.x), by_hand, "fit is not the loop of step.")


@_check()
def step_can_go_on_after_finish(model: Any) -> None:
    batch = table(model)
    state = model.step(model.init(jax.random.key(0), batch), batch)
    direct, after = (model.step(start, batch) for start in (state, model.finish(state)))
    direct, after = (answers(model, model.finish(end), batch.x) for end in (direct, after))
    assert_same(after, direct, "finish changed what the next step does.")


@_check()
def new_values_cause_no_new_trace(model: Any) -> None:
    batch, keys, traces = table(model), [jax.random.key(seed) for seed in (0, 1)], []

    def call(model: Any, key: Any, weight: Any) -> None:
        model.predict(model.fit(key, batch.replace(weight=weight)), batch.x)

    def listen(event: str, duration_secs: float, **kwargs: Any) -> None:
        traces.extend([event] * event.endswith(("trace_duration", "mlir_module_duration")))

    call(model, keys[0], batch.weight)
    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        call(type(model)(**model.hyperparameters()), keys[1], batch.weight)
        call(jax.tree.map(lambda leaf: np.float32(leaf / 2), model), keys[0], weights(0, 3))
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert not traces, "An equal model, or a new leaf, key or weights, was traced again."


@_check()
def a_row_of_weight_zero_has_no_influence(model: Any) -> None:
    for most in (1, 2):
        weight = weights(2, most) * (np.arange(ROWS) > 0)
        batch = table(model).replace(weight=weight)
        junk = np.resize([np.nan, np.inf, -1e300, 1e20, 7], batch.x.shape)
        spoiled = batch.replace(
            x=np.where(weight[:, None] > 0, batch.x, junk), y=np.where(weight > 0, batch.y, 0)
        )
        clean, dirty = (fitted_answers(model, rows, batch.x) for rows in (batch, spoiled))
        assert_same(dirty, clean, "Rows of weight zero changed the fit.")


@_check(lambda model: isinstance(model.final, Online) or _counts_exactly(model))
def whole_weights_equal_repeated_rows(model: Any) -> None:
    weight = np.resize([2.0, 0, 1, 1, 0, 0, 3], ROWS)  # they add up to ROWS
    batch = table(model).replace(weight=weight)
    rows = np.repeat(np.arange(ROWS), weight.astype(int))
    if isinstance(model.final, Online):  # the order differs, but the visits must not
        state = model.init(jax.random.key(0), batch)
        learned = model.final.training(final_state(state), batch)
        seen, due = (
            np.concatenate([np.repeat(np.asarray(b.x)[:, 0], np.int32(b.weight)) for b in each])
            for each in (model.batches(state, batch), [learned])
        )
        assert_same(np.sort(seen), np.sort(due), "Visits are not the weights.")
    if not _counts_exactly(model):
        return
    repeated = batch.replace(x=batch.x[rows], y=batch.y[rows], weight=None)
    expected = fitted_answers(model, repeated, batch.x)
    assert_same(fitted_answers(model, batch, batch.x), expected, "Weights are not repeat counts.")


@_check(merges)
def pieces_of_a_moment_model_equal_the_whole(model: Any) -> None:
    batch, piece = table(model), np.minimum(np.arange(ROWS), 1) + np.arange(ROWS) // 20
    state = model.init(jax.random.key(0), batch)
    for i in range(piece.max() + 1):
        state = model.step(state, batch.replace(weight=piece == i))
    whole = fitted_answers(model, batch, batch.x)
    assert_same(answers(model, model.finish(state), batch.x), whole, "Pieces changed the fit.")


@_check(_is_classifier)
def a_study_does_not_depend_on_its_chunks(model: Any) -> None:
    batch, splits = table(model), KFold(3, repeats=2)
    data = Data(batch.x, batch.y, categorical=np.flatnonzero(batch.levels).tolist())
    whole, singly = (cross_validate(model, data, splits, memory=size) for size in (2**30, 1))
    np.testing.assert_array_equal(singly.predictions, whole.predictions, "Chunks changed a study.")
    if model.is_random:  # a study draws keys of its own
        return
    for number, (_, test) in enumerate(splits.split(data)):
        training = batch.replace(weight=~np.isin(np.arange(ROWS), test))
        plain = np.asarray(model.predict(model.fit(jax.random.key(0), training), batch.x))[test]
        held_out = whole.predictions[number // 3, test]
        np.testing.assert_array_equal(held_out, plain, "A study's fit is not the plain fit.")


@_check(_is_classifier)
def an_absent_class_keeps_its_column_and_is_never_predicted(model: Any) -> None:
    batch = table(model)
    state = model.fit(jax.random.key(0), batch.replace(weight=batch.y != 0))
    assert not failed(state.status), "The fit failed for want of one class."
    for far in (1, 1e3, 1e100):
        x = np.asarray(batch.x) * np.where(batch.levels, 1, far)
        assert 0 not in np.asarray(model.predict(state, x)), "An absent class was predicted."
        if isinstance(model.final, Probabilistic):
            posterior = np.asarray(model.posterior(state, x))
            chex.assert_shape(posterior, (ROWS, CLASSES))
            assert not posterior[:, 0].any(), "An absent class has a posterior."
            assert_same(posterior.sum(axis=1), np.ones(ROWS), "Posteriors do not sum to one.")


@_check()
def a_column_without_spread_changes_nothing(model: Any) -> None:
    weight = weights(3, 1)
    batch = table(model).replace(weight=weight)
    x = np.column_stack([batch.x, np.where(weight > 0, 0.1, 5)])
    wider = fitted_answers(model, batch.replace(x=x, levels=(*batch.levels, 0)), x)
    narrow = fitted_answers(model, batch, batch.x)
    if not isinstance(model.final, Classifier):
        wider = wider[:, : narrow.shape[1]]
    assert_same(wider, narrow, "A constant column changed the fit.")


@_check(lambda model: model.invariances)
def declared_invariances_hold(model: Any) -> None:
    batch = table(model)
    changes: dict[str, list[Callable[[Any], Any]]] = {
        "origin": [lambda x: x + np.array([1e6, -3e5, 10])],
        "scale": [lambda x: x * 1e-30, lambda x: x * 1e30],
        "units": [lambda x: x * np.array([1e-20, 3, 1e20])],
    }
    expected = fitted_answers(model, batch, batch.x)
    for name in sorted(model.invariances):
        for change in changes[name]:
            x = np.column_stack([change(batch.x[:, :NUMBERS]), batch.x[:, NUMBERS:]])
            changed = fitted_answers(model, batch.replace(x=x), x)
            assert_same(changed, expected, f"The fit depends on the {name}.", 1e-6)


@_check()
def float32_stays_float32(model: Any) -> None:
    single, double = table(model, np.float32), table(model)
    state = model.fit(jax.random.key(0), single)
    said = answers(model, state, single.x)
    chex.assert_type(list(filter(is_float, jax.tree.leaves((state, said)))), np.float32)
    assert not failed(state.status), "The fit failed in float32."
    if not model.is_random:  # where rounding may change the path
        assert_same(said, fitted_answers(model, double, double.x), "float32 is far off.", 1e-3)

"""Pictures of larger studies: curves, permutations, and ranks over data sets."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from jaxclf.plot import results, style
from jaxclf.study.curves import Curve
from jaxclf.study.permutation import PermutationTest
from jaxclf.study.ranking import Ranking


def curve(result: Curve, *, ax: Axes | None = None) -> Axes:
    """A learning or a validation curve: training and held-out figures, with the interval."""
    ax = style.axes(ax, result.name, "")
    x, order, entries = results.held_out_curve(ax, result.values, result.estimates)
    (line,) = ax.plot(x[order], result.training[order], ".--", color=style.color(0))
    ax.set_ylabel(style.text(result.estimates[0].measure.name))
    return style.legend(ax, entries | {"training": line})


def permutations(result: PermutationTest, *, ax: Axes | None = None) -> Axes:
    """The figures with shuffled labels, and that with the true ones."""
    ax = style.axes(ax, "", "permutations")
    results.name_measure(result.estimate, ax.xaxis)
    values = result.permuted[~np.isnan(result.permuted)]
    levels = np.unique(values.round(9))
    step = np.diff(levels).min(initial=1) if len(levels) > 1 else 0.01  # rates come in steps
    width = step * np.ceil((levels[-1] - levels[0] + step) / step / 30)
    bars = ax.hist(
        values, np.arange(levels[0] - step / 2, levels[-1] + width, width).tolist(), color="#999999"
    )[2]
    line = ax.axvline(result.estimate.score, color=style.color(5), linewidth=2)
    return style.legend(
        ax, {"shuffled labels": bars, f"true labels, p = {result.p_value:.3g}": line}
    )


def critical_difference(result: Ranking, *, ax: Axes | None = None) -> Axes:
    """Demšar's diagram: models by mean rank, with a bar across those that are not told apart."""
    ranks, groups = result.mean_ranks, result.groups
    ax, count = style.axes(ax, "mean rank", "bars join models not told apart"), len(ranks)
    half, margin = -(-count // 2), 0.32 * count
    for i, run in enumerate(groups):
        ends = ranks[run[0]] - 0.01 * count, ranks[run[-1]] + 0.01 * count
        ax.plot(ends, [0.5 * (i + 1)] * 2, color=style.color(0), linewidth=4, zorder=3)
    for i, (name, rank) in enumerate(ranks.items()):
        left = i < half
        depth = 0.5 * len(groups) + 1 + (i if left else count - 1 - i)
        edge = 0.8 if left else count + 0.2
        ax.plot([rank, rank, edge], [0, depth, depth], color="black", linewidth=0.9)
        ax.text(
            edge,
            depth,
            f" {style.text(name)} ({rank:.2f}) ",
            ha="right" if left else "left",
            va="center",
        )
    ax.set(
        xlim=(0.8 - margin, count + 0.2 + margin),
        ylim=(0.5 * len(groups) + half + 0.6, 0),
        yticks=[],
    )
    ticks = MaxNLocator(12, integer=True).tick_values(1, count)
    ax.set_xticks([tick for tick in ticks if 1 <= tick <= count])
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    ax.spines["top"].set_bounds(1, count)
    return ax

"""The spectrum behind an estimate of the rank."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from ..._io.stored import StoredModel
from ..._views.fit import SpectrumView, spectrum_view
from .._figure import FAINT, INK, MUTED, finish, styled
from .parts import ACCENT, CONTRAST, equal_panels

_FEWEST_SHOWN = 20


@styled
def rank_spectrum(
    adata: AnnData | StoredModel, *, key: str | None = None, ax: Axes | None = None, show: bool | None = None
) -> dict[str, Axes] | None:
    """Plot the eigenvalues against the Marchenko-Pastur law, and mark those that the rank counts.

    The estimate can be trusted as far as the histogram follows the law, which is the spectrum of pure noise. The
    title has the model of the variance, and the Kolmogorov-Smirnov distance between the two.

    Parameters
    ----------
    adata
        Cells that :func:`~cellmentor_sc.pp.estimate_rank` has run on, or a model that estimated its own rank.
    key
        The `key_added` of the estimate or of the model. By default `"cellmentor_rank"`, or else the model's.
    ax
        Axes, whose place the two panels take.
    show
        Whether to show the figure.

    Returns
    -------
    The axes `"noise"` and `"components"`, unless the figure is shown.
    """
    view = spectrum_view(adata, key)
    drawn = equal_panels(ax, (7.4, 2.9), [["noise", "components"]])
    _draw_noise(drawn["noise"], view)
    _draw_components(drawn["components"], view)
    return finish(drawn, show)


def _draw_noise(ax: Axes, view: SpectrumView) -> None:
    ax.stairs(view.density, view.bin_edges, fill=True, color=FAINT, label="Eigenvalues")
    ax.plot(*view.law, color=INK, linewidth=1.2, label="Marchenko-Pastur law")
    ax.axvline(view.edge, ymax=0.6, color=MUTED, linestyle="--", linewidth=0.8, label="Edge of the noise")
    # For a square matrix the law has no bound at zero, so the bars set the height.
    ax.set(xlim=view.bin_edges[[0, -1]], ylim=(0, 1.3 * view.density.max()), xlabel="Eigenvalue", ylabel="Density")
    ax.set_title(view.noise)
    ax.legend(loc="upper right")


def _draw_components(ax: Axes, view: SpectrumView) -> None:
    is_above = view.eigenvalues > view.edge
    numbers = np.arange(1, len(is_above) + 1)
    is_shown = (numbers <= max(_FEWEST_SHOWN, 1.5 * is_above.sum())) & (view.eigenvalues > view.edge / 10)
    kinds = {
        "Counted": (view.is_counted, ACCENT),
        "Spread over all genes": (is_above & ~view.is_counted, CONTRAST),
        "Noise": (~is_above & is_shown, MUTED),
    }
    for name, (members, color) in kinds.items():
        if members.any():
            ax.scatter(numbers[members], view.eigenvalues[members], s=12, color=color, linewidths=0, label=name)
    ax.axhline(view.edge, color=MUTED, linestyle="--", linewidth=0.8)
    ax.set(yscale="log", xlabel="Component", ylabel="Eigenvalue", title=f"Rank {view.is_counted.sum()}")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter())
    ax.legend(loc="upper right", handletextpad=0.2)

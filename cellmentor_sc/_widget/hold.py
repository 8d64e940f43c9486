"""The widget's hold on its AnnData, which lasts as long as the notebook's own."""

import sys
import weakref
from collections.abc import Callable

from anndata import AnnData

# A longer list or dict holds names or numbers, and is not searched at every gesture.
_MOST_ITEMS = 200


def variables(kind: type) -> dict[str, int]:
    """Return the `id` of each object of a kind in the notebook's variables, and in its lists and dicts."""
    # IPython keeps past outputs in `Out`, `_` and `_1`.
    named = {name: value for name, value in dict(vars(sys.modules["__main__"])).items() if name[:1] != "_"}
    for name, value in list(named.items()):
        if name != "Out" and isinstance(value, dict | list | tuple) and len(value) <= _MOST_ITEMS:
            items = list(value.items() if isinstance(value, dict) else enumerate(value))
            named |= {f"{name}[{key!r}]": item for key, item in items}
    return {name: id(value) for name, value in named.items() if isinstance(value, kind)}


class Hold:
    """A weak reference, as ipywidgets never lets a widget go. Only an object that no variable holds is `kept`."""

    def __init__(self, adata: AnnData, when_freed: Callable[[], None]) -> None:
        self.reference = weakref.ref(adata, lambda _: when_freed())
        self._names = [name for name, held in variables(AnnData).items() if held == id(adata)]
        self.kept = None if self._names else adata

    def get(self) -> AnnData:
        """Return the AnnData, unless the notebook has moved on from it: it may linger until garbage is collected."""
        adata, now = self.reference(), variables(AnnData)
        held = list(now.values())
        # A loop's variable moves on to objects that have other names. A subset put in this one's place has none.
        replaced = [name for name in self._names if now.get(name) != id(adata) and held.count(now.get(name, 0)) == 1]
        if adata is None or replaced or not (self.kept is adata or id(adata) in held):
            what = f"`{replaced[0]}` was replaced" if replaced else "The AnnData of this widget was deleted or replaced"
            raise LookupError(f"{what}, so nothing was done. Call `cms.pl.explore` again.")
        return adata

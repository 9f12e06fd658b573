"""How results show in a notebook: one line, an HTML table and a DataFrame."""

from html import escape
from typing import TYPE_CHECKING

from svbrd.wording import printable

if TYPE_CHECKING:
    import pandas as pd


class Tabular:
    """A result that is mostly one table. A subclass gives `headline` and `to_frame`."""

    def headline(self) -> str:
        """What it is and what it says, in a sentence or two."""
        raise NotImplementedError

    def to_frame(self) -> "pd.DataFrame":
        raise NotImplementedError

    def _shown(self) -> "pd.DataFrame":
        """The table for the eye, where that is not the whole frame."""
        return self.to_frame()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {printable(self.headline())}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        table = self._shown().to_html(
            index=False, na_rep="", float_format="{:.3g}".format, justify="left"
        )
        return f"<p>{escape(self.headline())}</p>{table}"

"""Results as Markdown and LaTeX tables, in which users' names stay text."""

import re
from collections.abc import Mapping
from typing import Any

from jaxclf.results.report import plain, significant

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*`"},  # after a line break these would be arguments
}


def _in_math(number: str) -> str:
    """A number for LaTeX, with its exponent as a power of ten."""
    digits, _, power = number.partition("e")
    return rf"${digits} \times 10^{{{int(power)}}}$" if power else number


class Tabular:
    """A result that has a table."""

    def to_frame(self) -> Any:
        """The table as a pandas frame."""
        raise NotImplementedError

    def _cells(
        self, digits: int, escape: Any, numeral: Any = str
    ) -> tuple[list[list[str]], list[bool]]:
        """The rows as text, with the header first, and marks on the columns of numbers."""
        frame = self.to_frame()
        if frame.index.name or type(frame.index).__name__ != "RangeIndex":
            frame = frame.reset_index(names=frame.index.name or "", allow_duplicates=True)

        def show(value: Any) -> str:
            if value is None or value != value:
                return ""
            real = isinstance(value, float)
            return numeral(significant(value, digits)) if real else escape(plain(value))

        rows = [list(map(show, row)) for row in (frame.columns, *frame.itertuples(index=False))]
        return rows, [dtype.kind in "iuf" for dtype in frame.dtypes]

    def to_markdown(self, digits: int = 4) -> str:
        """The table in Markdown, with so many significant digits."""
        rows, numeric = self._cells(
            digits, lambda text: re.sub(r"[][\\`*_<>|&$~!:@]", r"\\\g<0>", text)
        )
        rows.insert(1, ["--:" if right else "---" for right in numeric])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def to_latex(self, digits: int = 4) -> str:
        """The table as a `tabular`, which needs no package."""
        rows, numeric = self._cells(
            digits, lambda text: text.translate(str.maketrans(_LATEX)), _in_math
        )
        header, *body = (" & ".join(row) + r" \\" for row in rows)
        begin = rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}"
        return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])


def to_frame(columns: Mapping[str, Any], index: Any = None) -> Any:
    """A pandas frame. pandas is imported here, on first use."""
    import pandas

    return pandas.DataFrame(dict(columns), index=index)

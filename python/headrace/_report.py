"""A run's report, for a file or a notebook."""

import os
from dataclasses import dataclass, field
from html import escape
from pathlib import Path


@dataclass(frozen=True)
class Report:
    """One page, which loads nothing and runs no script. A notebook shows it inline."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page as one HTML file."""
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe sandbox="" title="Headrace report" srcdoc="{escape(self.html)}"'
            ' style="width: 100%; height: 40rem; border: 0; resize: vertical"></iframe>'
        )

"""Progress bars: a widget in JupyterLab, and text in a terminal, even from a notebook that `ridgelab run` executes."""

import sys
from collections.abc import Iterable
from typing import Any

import tqdm
import tqdm.auto

_is_headless = False


def show_in_terminal() -> None:
    """Write progress bars to the terminal, for a kernel that has no front end."""
    global _is_headless
    _is_headless = True


def track_progress(items: Iterable | None, description: str, total: int | None = None, **options: Any) -> Any:
    if _is_headless:  # below papermill's bar, and only for loops of over 3 seconds
        options |= {"file": sys.__stderr__, "position": 1, "leave": False, "delay": 3, "mininterval": 1}
    return (tqdm.tqdm if _is_headless else tqdm.auto.tqdm)(items, description, total, **options)

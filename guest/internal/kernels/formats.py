"""Runs in each new Python kernel, and adds the formats that E2B's results have and Jupyter's lack.

It imports neither pandas nor matplotlib. A value can be of their types only after a cell has imported them.
"""

from __future__ import annotations

import datetime
import importlib
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

from IPython.core.formatters import BaseFormatter
from IPython.core.interactiveshell import InteractiveShell

MAX_VALUES = 1_000_000


def is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def plain(value: Any, budget: Iterator[int], otherwise: Callable[[object], object]) -> object:
    """Converts a value to what JSON can hold. It raises StopIteration once the budget is spent."""
    next(budget)
    if value is None or value is getattr(pandas := sys.modules.get("pandas"), "NA", None):
        return None
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {str(key): plain(item, budget, otherwise) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item, budget, otherwise) for item in value]
    if isinstance(value, (datetime.date, datetime.time)):
        return None if value is getattr(pandas, "NaT", None) else value.isoformat()
    if is_a(value, "numpy", "generic") or (is_a(value, "numpy", "ndarray") and value.size <= MAX_VALUES):
        return plain(value.tolist(), budget, otherwise)
    return otherwise(value)


def give_up(value: object) -> object:
    raise TypeError(f"JSON cannot hold a {type(value)}")


def json_of(value: Any) -> object:
    return plain(value, iter(range(MAX_VALUES)), give_up) if isinstance(value, (dict, list)) else None


def data_of(value: Any) -> object:
    if not is_a(value, "pandas", "DataFrame") or value.size > MAX_VALUES:
        return None
    return plain({name: column.tolist() for name, column in value.items()}, iter(range(2 * MAX_VALUES)), str)


def chart_of(value: Any) -> object:
    if not is_a(value, "matplotlib.figure", "Figure"):
        return None
    # An image that lacks this package gives no chart.
    chart = importlib.import_module("e2b_charts").chart_figure_to_dict(value)
    return plain(chart, iter(range(MAX_VALUES)), str) or None


def add_format(kind: str, convert: Callable[[Any], object]) -> None:
    """Adds a format. One that the kernel has already is asked first."""
    display: Any = InteractiveShell.instance().display_formatter
    earlier = display.formatters.get(kind)

    class Formatter(BaseFormatter):
        def __call__(self, value: object) -> object:
            if earlier is not None and (formatted := earlier(value)) is not None:
                return formatted
            try:
                return convert(value)
            except Exception:
                # The cell itself has worked, and its result still has the other formats.
                return None

    display.formatters[kind] = Formatter(parent=display)


add_format("application/json", json_of)
add_format("application/vnd.paddock.data+json", data_of)
add_format("application/vnd.paddock.chart+json", chart_of)

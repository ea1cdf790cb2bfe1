"""Tell the user of many things at once."""

from collections.abc import Sequence

from barkid.errors import DataError

_PROBLEMS_SHOWN = 100
_EXAMPLES_SHOWN = 5


def refuse(where: str, problems: Sequence[str]) -> None:
    """Raise one error that lists the problems, if there are any."""
    if len(problems) == 1:
        raise DataError(f"{where}: {problems[0]}")
    if problems:
        lines = list(problems[:_PROBLEMS_SHOWN])
        if hidden := len(problems) - len(lines):
            lines.append(f"… and {hidden:,} more.")
        raise DataError("\n  ".join([f"{where} has {len(problems):,} problems:", *lines]))


def too_large(name: object, limit: str) -> DataError:
    return DataError(
        f"{name} has over {limit}, which is the limit. Divide it, or delete some.", code="too_large"
    )


def some(items: Sequence[object], shown: int = _EXAMPLES_SHOWN) -> str:
    """The first few items, and how many are left."""
    rest = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return ", ".join(map(str, items[:shown])) + rest

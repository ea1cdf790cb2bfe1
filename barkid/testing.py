"""Hold any component to its contract. Every built-in passes, and a plugin's own tests should call this too."""

from barkid.conformance.checks import Breach, breaches
from barkid.contracts.components import Component
from barkid.drawing import SPECIES, draw_bark, draw_data_set
from barkid.recipes.registry import Registry

__all__ = ["SPECIES", "Breach", "assert_contract", "breaches", "draw_bark", "draw_data_set"]


def assert_contract(component: Component | type[Component], *, registry: Registry | None = None) -> None:
    """Raise AssertionError with every breach. A class is checked with its default parameters."""
    if found := breaches(component, registry=registry):
        raise AssertionError(
            "\n".join([f"{component!r} breaks its contract:", *(f"  {each}" for each in found)])
        )

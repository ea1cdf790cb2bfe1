"""Which of a recipe's chains suits a photo."""

from collections import Counter
from collections.abc import Iterable, Sequence

from barkid.data.records import Photo
from barkid.errors import DataError
from barkid.recipes.recipe import ANY_ORGAN, Recipe


def organ_of(key: str) -> str:
    """The organ of a chain's key, such as `leaf` or `leaf-plain`."""
    return key.partition("-")[0]


def chains_for(photo: Photo, keys: Iterable[str]) -> list[str]:
    """The chains that may take this photo, going by what is declared about it."""
    fitting = [key for key in keys if photo.organ in (None, organ_of(key))]
    exact = [key for key in fitting if key == f"{photo.organ}-{photo.background}"]
    general = [key for key in fitting if key == photo.organ]
    return exact or general or fitting


def assign_chains(recipe: Recipe, photos: Sequence[Photo]) -> tuple[dict[str, list[int]], list[str]]:
    """The rows that each chain is to learn from or be scored on, and notes on those that none takes."""
    rows: dict[str, list[int]] = {}
    if ANY_ORGAN in recipe.chains:
        organ = _sole_organ(recipe, photos)
        rows[ANY_ORGAN] = [at for at, photo in enumerate(photos) if photo.organ in (None, organ)]
    else:
        for at, photo in enumerate(photos):
            keys = chains_for(photo, recipe.chains)
            if len(keys) > 1:
                lacking = (
                    "organ (give --organ, or an organ column)"
                    if photo.organ is None
                    else "type (plain or natural)"
                )
                raise DataError(
                    f"{photo.name} has no {lacking}, which the recipe {recipe.name} needs to train."
                )
            for key in keys:
                rows.setdefault(key, []).append(at)
    taken = {at for key in rows for at in (*rows[key], *borrowed_rows(recipe, key, photos))}
    left = Counter(photo.organ for at, photo in enumerate(photos) if at not in taken)
    notes = [
        f"The recipe {recipe.name} leaves out the {count} {organ} photos." for organ, count in left.items()
    ]
    if not taken:
        raise DataError(f"The recipe {recipe.name} is for none of these organs: {', '.join(map(str, left))}.")
    declared = {photos[at].organ for at in taken}
    if None in declared and len(declared) > 1:
        notes.append(f"Photos with no organ are taken as {next(filter(None, declared))}, like the rest.")
    return {key: rows[key] for key in recipe.chains if key in rows}, notes


def borrowed_rows(recipe: Recipe, key: str, photos: Sequence[Photo]) -> list[int]:
    """The rows of other organs that a chain also learns from."""
    lenders = set(recipe.chains[key].training.borrow) - {organ_of(key)} if key != ANY_ORGAN else set()
    return [at for at, photo in enumerate(photos) if photo.organ in lenders]


def _sole_organ(recipe: Recipe, photos: Sequence[Photo]) -> str | None:
    organs = sorted({photo.organ for photo in photos if photo.organ})
    if len(organs) <= 1:
        return organs[0] if organs else None
    meant = recipe.chains[ANY_ORGAN].training.organ
    if meant not in organs:
        raise DataError(
            f"The data has several organs ({', '.join(organs)}), and the recipe takes one. "
            f"Use -r tree, or choose with --set organ={organs[0]}."
        )
    return meant

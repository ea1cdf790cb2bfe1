"""Signs that the folders which would be taken as species are something else."""

import re
from collections import Counter
from collections.abc import Collection

from barkid.data.names import is_camera_folder, species_key, tidy, with_genus
from barkid.data.problems import some
from barkid.taxa.latin import LatinName, parse
from barkid.taxa.lookup import Taxa, latin_in

_TAXA = Taxa()
_DATE = re.compile(r"(19|20)\d\d([- .]?[01]\d([- .]?[0-3]\d)?)?|\d\d?[-.]\d\d?[-.](19|20)\d\d")
_TREE = re.compile(r"(t|tree|trunk|baum|arbre|[aá]rbol|specimen|individual|plot|site)\W*(no|nr|id)?\W*\d+\w?")
_KIND_OF_FILE = re.compile(
    r"(image|img|photo|picture|mask|label|annotation|segmentation|thumb(nail)?|original|crop)s?"
    r"|raw|jpe?g|png|resized|cropped|segmented|augmented|train(ing)?|test(ing)?|val(id(ation)?)?"
)


def doubt(above: str, labels: Collection[tuple[str, ...]], wrappers: int) -> str | None:
    """Why the first of each of `labels` may be no species, and what to do. They lie in the folder `above`."""
    tops = sorted({tidy(path[0]) for path in labels if path})
    pairs = sorted({(tidy(path[0]), tidy(path[1])) for path in labels if path[1:]})
    skipped = "other/" * wrappers
    trees = "/tree" * any(path[2:] for path in labels)
    if epithets := [f"{top}/{name}" for top, name in pairs if _narrows(top, name)]:
        return (
            f"{some(epithets)} look like genus/species. If so, pass --folders {skipped}genus/species{trees}."
        )
    if wrappers and are_epithets(above, tops):
        return f"{some(tops)} look like species of {above}. If so, pass --folders {skipped[6:]}genus/species."
    if len(tops) < 2:
        return None
    if odd := [top for top in tops if _KIND_OF_FILE.fullmatch(top.casefold()) or is_camera_folder(top)]:
        return (
            f"{some(odd)} would be learned as species. Name the one folder that holds the species' folders."
        )
    if found := _species_inside(tops, pairs):
        return (
            f"{some(tops)} would be learned as species, but {some(found)} lie inside them. If those are the "
            f"species, pass --folders {skipped}other/species{trees}."
        )
    of_one_species = _is_taxon(above) and not any(map(_is_taxon, tops)) and not any(map(_is_words, tops))
    if of_one_species or all(_TREE.fullmatch(top.casefold()) for top in tops):
        levels = f"{skipped[6:]}species/tree" if wrappers else "tree"
        return f"{some(tops)} look like trees. If they are all of {above}, pass --folders {levels}."
    if all(map(_DATE.fullmatch, tops)):
        return (
            f"{some(tops)} look like dates. If they hold the species, pass --folders {skipped}other/species."
        )
    return None


def are_epithets(genus: str, names: Collection[str]) -> bool:
    """Whether folders of these names, in one named `genus`, are its species."""
    return bool(names) and all(_narrows(genus, name) and " " not in name for name in names)


def _species_inside(tops: list[str], pairs: list[tuple[str, str]]) -> list[str]:
    """The names one level down that are likelier to be the species. Trees have ids, or names of their own."""
    unknown = {top for top in tops if not _is_taxon(top)}
    below = [(top, name) for top, name in pairs if top in unknown and _is_words(name)]
    times = Counter(species_key(name) for _, name in below)
    spelled = set(map(species_key, tops))
    mostly_unknown = 2 * len(unknown) > len(tops)
    none_is_words = not any(map(_is_words, tops))
    return sorted(
        {
            name
            for top, name in below
            if (_is_taxon(name) and (mostly_unknown or latin_in(name)))
            or species_key(name) in spelled - {species_key(top)}
            or (mostly_unknown and (times[species_key(name)] > 1 or none_is_words))
        }
    )


def _is_words(name: str) -> bool:
    """Not an id such as `12`, `B` or `tree a`."""
    return bool(latin_in(name)) or (
        not re.search(r"\d|^tree\b", name, re.IGNORECASE)
        and bool(re.search(r"[^\W\d]{3}|[^\0-\u2000]", name))
    )


def _is_taxon(name: str) -> bool:
    return bool(latin_in(name) or _TAXA.called(name))


def _narrows(genus: str, name: str) -> bool:
    """Whether `name` is a species of `genus`, by its epithet or in full."""
    if " " in genus or not _TAXA.genus(genus):
        return False
    whole = with_genus(genus, name)
    epithet = parse(whole).epithet
    return bool(epithet and (LatinName("betula", epithet).has_latin_endings or _TAXA.common_name(whole)))

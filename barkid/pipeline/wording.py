"""An answer in the words that people use."""

from collections.abc import Sequence
from functools import lru_cache

import attrs

from barkid.pipeline.results import Candidate, Verdict
from barkid.taxa.lookup import Taxa

_PHOTO_OF = {
    "bark": "the bark",
    "leaf": "a leaf",
    "flower": "a flower",
    "fruit": "a fruit",
    "branch": "a branch",
    "entire": "the whole tree",
    "garden-flower": "a flower",
}
_RIVAL = 0.2
"""A second species is named if it has this share of the first one's confidence."""


@attrs.frozen
class Wording:
    """Sentences are English, and common names are in `lang`."""

    taxa: Taxa = attrs.field(factory=Taxa)
    lang: str = "en"

    def candidate(self, species: str, confidence: float) -> Candidate:
        return Candidate(species, confidence, *_looked_up(self, species))

    def named(self, verdict: Verdict) -> Verdict:
        return attrs.evolve(verdict, common_name=_looked_up(self, verdict.name)[0])

    def headline(self, verdict: Verdict, best: Sequence[Candidate]) -> str:
        common, name = verdict.common_name, verdict.name
        if verdict.rank == "species":
            return f"{common} ({name})" if common else name
        if verdict.rank == "family":
            own = [each for each in best if each.family == name]
            return (
                f"one of the {f'{common} ({name})' if common else name}, perhaps {self._either(own or best)}"
            )
        own = [each for each in best if self.taxa.genus(each.species) == name]
        group = self._with_article(common) if common else f"a species of {name}"
        return f"{group}, probably {self._either(own or best)}"

    def _with_article(self, name: str) -> str:
        vowel = name.lower().startswith(tuple("aeiou")) and not name.lower().startswith("eu")
        return f"{'an' if vowel else 'a'} {name}" if self.lang == "en" else name

    def _either(self, best: Sequence[Candidate]) -> str:
        first, *rivals = [each.species for each in best[:2] if each.confidence >= _RIVAL * best[0].confidence]
        genus = f"{first.partition(' ')[0]} "
        short = [f"{genus[0]}. {name[len(genus) :]}" if name.startswith(genus) else name for name in rivals]
        return " or ".join([first, *short])


def not_sure(would_help: str | None, *, again: bool) -> str:
    if would_help is None:
        return "not sure: add another photo"
    return f"not sure: add {'another photo of ' * again}{_PHOTO_OF[would_help]}"


def photo_of(organs: Sequence[str]) -> str:
    """Such as "the bark, a leaf or a flower"."""
    *others, last = (_PHOTO_OF[organ] for organ in organs)
    return f"{', '.join(others)} or {last}" if others else last


@lru_cache(2**14)
def _looked_up(wording: Wording, name: str) -> tuple[str | None, str | None]:
    return wording.taxa.common_name(name, wording.lang), wording.taxa.family(name)

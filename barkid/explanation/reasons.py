"""What is said of one photo."""

import base64
from collections.abc import Mapping
from typing import Any

import attrs

from barkid.contracts.features import Image
from barkid.explanation.evidence import Region
from barkid.explanation.similar import Similar, jpeg
from barkid.explanation.traits import Measures
from barkid.pipeline.results import Candidate


def shown(candidate: Candidate) -> str:
    return f"{candidate.common_name} ({candidate.species})" if candidate.common_name else candidate.species


@attrs.frozen(eq=False, kw_only=True)
class Reasons:
    """What one photo adds to an answer. Where there is nothing to say, a field is empty.

    Attributes:
        photo: the photo's path or name.
        organ: as declared, or as the model told it.
        looked_at: the share of the photo that the model's descriptors saw.
        regions: how much each part of that spoke for the first candidate.
        where: what the picture's marks mean and where they lie; empty if it has none.
        words: the bark or leaf in words, by aspect. An aspect that is in doubt is absent.
        measures: the measurements behind the words.
        contrast: a sentence on what tells the first candidate from the second, if that is a real rival.
        similar: the most similar training photos, if the model keeps thumbnails.
        note: why the model does not know the photo, if it does not.
        picture: the photo with the mask and the evidence marked, as an RGB array.
    """

    photo: str
    organ: str | None
    looked_at: float
    regions: tuple[Region, ...] = ()
    where: str = ""
    words: Mapping[str, str] = attrs.field(factory=dict)
    measures: Measures = attrs.field(factory=dict)
    contrast: str | None = None
    similar: tuple[Similar, ...] = ()
    note: str | None = None
    picture: Image = attrs.field(repr=False)

    def lines(self) -> list[str]:
        """The reasons for people to read."""
        lines = [f"{aspect.capitalize()}: {word}" for aspect, word in self.words.items()]
        lines += filter(None, (self.note, self.contrast, self.where))
        if self.similar:
            lines.append(f"Most similar training photos: {', '.join(each.species for each in self.similar)}.")
        return lines

    def to_dict(self, *, pictures: bool = False) -> dict[str, Any]:
        def pictured(content: bytes) -> dict[str, str]:
            return (
                {"picture": f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"}
                if pictures
                else {}
            )

        return {
            "photo": self.photo,
            "organ": self.organ,
            "looked_at": self.looked_at,
            "regions": [{"box": list(each.box), "support": each.support} for each in self.regions],
            "where": self.where,
            "words": dict(self.words),
            "measures": dict(self.measures),
            "contrast": self.contrast,
            "similar": [{"species": each.species, **pictured(each.jpeg)} for each in self.similar],
            "note": self.note,
            **pictured(jpeg(self.picture)),
        }

"""The XML file that ImageCLEF and PlantCLEF put beside each photo."""

import re
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException, ElementTree

from barkid.data.listing import File
from barkid.data.names import organ_in, split_in, tidy, trimmed
from barkid.data.records import Photo
from barkid.errors import DataError

MAX_XML_BYTES = 2**20

# Named one by one, so that no position comes along.
_CARRIED = ("ClassId", "ObservationId", "MediaId", "FileName", "Content", "Date", "Organization", "Year")
_BINOMIAL = re.compile(r"([x×] ?)?[A-Z]\S+ ([x×] |×)?[a-z]\S+")
_BELOW_SPECIES = re.compile(r" (?:subsp|ssp|var)\. [a-z]\S+")


def read_clef_xml(xml: File, photo: File) -> Photo | None:
    """The photo as the XML file describes it, or None if that is some other kind of XML."""
    try:
        root = ElementTree.fromstring(xml.read(MAX_XML_BYTES))
    except DefusedXmlException as error:
        raise DataError(f"{xml.name} declares XML entities, which are not expanded. Remove them.") from error
    except (ParseError, LookupError, ValueError) as error:
        raise DataError(f"{xml.name} is not valid XML: {error}. Mend or remove it.") from error
    if root.tag != "Image":
        return None
    fields = {each.tag: trimmed(each.text or "") for each in (*root.iterfind("Taxon/*"), *root)}
    content = fields.get("Content", "")
    return Photo(
        photo.source,
        photo.name,
        species=tidy(_species(fields)) or None,
        tree=fields.get("IndividualPlantId") or fields.get("ObservationId") or None,
        organ=organ_in(content),
        split=split_in(fields.get("LearnTag", "")),
        type=fields.get("Type") or _type_since_2014(content),
        author=fields.get("Author") or None,
        extra={tag: fields[tag] for tag in _CARRIED if fields.get(tag)},
    )


def _species(fields: dict[str, str]) -> str:
    class_id, species = fields.get("ClassId", ""), fields.get("Species", "")
    if class_id and not class_id.isdigit():  # 2012 and 2013
        return class_id
    if binomial := _BINOMIAL.match(species):  # from 2014, with the authority
        return binomial[0] + "".join(_BELOW_SPECIES.findall(species))
    if species[:1].islower():  # 2011 has the epithet alone
        return f"{fields.get('Genus', '')} {species}"
    return species or class_id


def _type_since_2014(content: str) -> str | None:
    if not content:
        return None
    return "LeafScan" if content.casefold() == "leafscan" else "NaturalBackground"

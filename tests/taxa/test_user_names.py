import pytest

from barkid import DataError
from barkid.taxa.labels import match_labels
from barkid.taxa.languages import language
from barkid.taxa.lookup import Taxa
from barkid.taxa.matching import Matcher
from barkid.taxa.user_names import read_names


@pytest.fixture
def names(tmp_path):
    def read(text):
        (tmp_path / "names.csv").write_text(text, encoding="utf-8")
        return read_names(tmp_path / "names.csv")

    return read


def test_a_sheet_adds_names_and_a_language_over_the_shipped_ones(names):
    taxa = names(
        "No;Species;Family;Synonyms;EN;Italian;Remark\n"
        "1;Quercus robur L.;;;common oak;farnia, quercia comune;planted\n"
        "2;Shorea robusta;DIPTEROCARPACEAE;SHRO|Vatica robusta;sal;;\n"
    )
    assert taxa.languages == ["en", "fr", "de", "es", "it"]
    shown = [taxa.common_name("Quercus pedunculata", lang) for lang in ("en", "it", "de")]
    assert shown == ["common oak", "farnia", "Stiel-Eiche"]
    assert taxa.family("Shorea robusta") == "Dipterocarpaceae"
    assert Matcher(["Quercus robur", "Quercus ilex"], taxa).match("quercia comune") == ["Quercus robur"]
    assert match_labels(["SHRO", "sal", "Shorea robusta"], [], taxa).added == ("Shorea robusta",)


def test_later_names_lead_and_earlier_ones_stay(names):
    both = names("name,it\nQuercus robur,farnia\nQuercus ilex,leccio") | names(
        "name,it\nQuercus robur L.,quercia"
    )
    assert [both.common_name(name, "it") for name in ("Quercus robur", "Quercus ilex")] == [
        "quercia",
        "leccio",
    ]
    assert Matcher(["Quercus robur"], both).match("farnia") == ["Quercus robur"]
    assert both | Taxa() == both


def test_a_users_name_settles_an_ambiguous_one(names):
    taxa = names("name,en\nAcer pseudoplatanus,sycamore\n")
    labels = ["sycamore", "Acer pseudoplatanus", "Platanus occidentalis"]
    assert match_labels(labels, [], taxa).mapping["sycamore"] == "Acer pseudoplatanus"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Quercus robur,farnia\nQuercus ilex,leccio\n", "no column 'name'"),
        ("name,common name\nQuercus robur,farnia\n", "its language"),
        ("name,it,IT\nQuercus robur,farnia,quercia\n", "mean the same"),
        ("name,it\nQuercus robur,farnia\n,leccio\n", "row 3 has no name"),
        ("name,it\nQuercus robur,farnia,quercia\n", "row 2 has more cells"),
        ("name,synonyms\nQuercus robur,QU\nQuercus ilex,QU\n", "'QU' stands for both"),
        (f"name,it\nQuercus robur,{'a' * 501}\n", "over 500"),
    ],
)
def test_a_wrong_sheet_is_refused_with_its_cause(names, text, cause):
    with pytest.raises(DataError, match=cause):
        names(text)


@pytest.mark.parametrize(
    ("setting", "value", "lang"),
    [
        ("LANG", "de_AT.UTF-8", "de"),
        ("LC_ALL", "fr_FR@euro", "fr"),
        ("LANGUAGE", "gl:es:en", "es"),
        ("LANG", "ja_JP.UTF-8", "en"),
        ("LANG", "C.UTF-8", "en"),
    ],
)
def test_the_locale_chooses_the_language(monkeypatch, setting, value, lang):
    for each in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.delenv(each, raising=False)
    monkeypatch.setenv(setting, value)
    assert language(None, Taxa()) == lang


def test_a_language_that_is_asked_for_must_have_names():
    assert {language(lang, Taxa()) for lang in ("DE", "de-CH", "German", "Deutsch", "German_Germany")} == {
        "de"
    }
    with pytest.raises(DataError, match="en, fr, de, es"):
        language("it", Taxa())

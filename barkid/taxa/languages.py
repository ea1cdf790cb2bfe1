"""The language of common names."""

import locale
import os
import re

from barkid.errors import DataError
from barkid.taxa.lookup import Taxa

_SETTINGS = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")  # in the order of gettext


def language(lang: str | None, taxa: Taxa) -> str:
    """The code of a language that `taxa` has names in. None takes the user's locale, and failing that English."""
    if lang is None:
        setting = next(filter(None, map(os.environ.get, _SETTINGS)), None) or locale.getlocale()[0] or ""
        return next((code for each in setting.split(":") if (code := code_of(each)) in taxa.languages), "en")
    if (code := code_of(str(lang))) not in taxa.languages:
        raise DataError(
            f"There are no names in the language {lang!r}. Choose from {', '.join(taxa.languages)}, "
            "or add yours with `barkid train --names`.",
            code="unknown_language",
        )
    return code


def code_of(text: str) -> str:
    """`de` for `DE`, `de-AT`, `de_DE.UTF-8` and `German`, and for Windows' `German_Germany`."""
    word = re.split(r"[-_.@]", text.strip().lower())[0]
    return locale.normalize(word).partition("_")[0] if len(word) > 3 else word


def is_language(code: str) -> bool:
    return any(name.startswith(f"{code}_") for name in locale.locale_alias.values())

"""Language identity: which codes, BCP 47 tags and names refer to the same language.

`spa`, `es`, `es-MX`, `Spanish` and `español` are one language. A name that is not exactly a code, a valid tag or a
standard language name is user-defined, and matches only itself, ignoring case.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

lazy import langcodes  # The import takes 60 ms, and the codes and names in the tables below do not need it.

# The languages of the pretrained model, with their display names.
LANGUAGE_NAMES = {
    "af": "Afrikaans", "ar": "Arabic", "as": "Assamese", "ast": "Asturian", "be": "Belarusian", "bg": "Bulgarian",
    "bs": "Bosnian", "ca": "Catalan", "ceb": "Cebuano", "ckb": "Sorani Kurdish", "cs": "Czech", "cv": "Chuvash",
    "da": "Danish", "de": "German", "el": "Greek", "en": "English", "eo": "Esperanto", "es": "Spanish",
    "et": "Estonian", "eu": "Basque", "fa": "Persian", "ff": "Fula", "fi": "Finnish", "fr": "French", "ga": "Irish",
    "gl": "Galician", "gu": "Gujarati", "ha": "Hausa", "he": "Hebrew", "hi": "Hindi", "hr": "Croatian",
    "hu": "Hungarian", "hy": "Armenian", "ia": "Interlingua", "id": "Indonesian", "ig": "Igbo", "it": "Italian",
    "ja": "Japanese", "jv": "Javanese", "ka": "Georgian", "kam": "Kamba", "kea": "Kabuverdianu", "kk": "Kazakh",
    "kn": "Kannada", "ko": "Korean", "ky": "Kyrgyz", "lb": "Luxembourgish", "lg": "Luganda", "ln": "Lingala",
    "lo": "Lao", "lt": "Lithuanian", "luo": "Luo", "mi": "Maori", "mk": "Macedonian", "ml": "Malayalam",
    "mr": "Marathi", "ms": "Malay", "my": "Burmese", "ne": "Nepali", "nl": "Dutch", "no": "Norwegian",
    "nso": "Northern Sotho", "ny": "Chichewa", "oc": "Occitan", "om": "Oromo", "or": "Odia", "pa": "Punjabi",
    "pl": "Polish", "ps": "Pashto", "pt": "Portuguese", "qu": "Quechua", "ro": "Romanian", "ru": "Russian",
    "sd": "Sindhi", "sk": "Slovak", "sl": "Slovenian", "sn": "Shona", "so": "Somali", "sr": "Serbian", "sv": "Swedish",
    "ta": "Tamil", "te": "Telugu", "tg": "Tajik", "th": "Thai", "tl": "Tagalog", "tr": "Turkish", "tt": "Tatar",
    "umb": "Umbundu", "ur": "Urdu", "uz": "Uzbek", "vi": "Vietnamese", "wo": "Wolof", "xh": "Xhosa", "yue": "Cantonese",
    "zh": "Mandarin", "zu": "Zulu",
}  # fmt: skip

# Common synonyms, and codes for which the pretrained model or ISO 639-3 differs from the CLDR data of langcodes.
_ALIASES = {
    "castellano": "es", "castilian": "es", "chinese": "zh", "cmn": "zh", "farsi": "fa", "fil": "tl", "filipino": "tl",
    "fulah": "ff", "ganda": "lg", "kichwa": "qu", "kirghiz": "ky", "mandarin chinese": "zh", "māori": "mi", "nb": "no",
    "nyanja": "ny", "oriya": "or", "panjabi": "pa", "sepedi": "nso", "slovene": "sl", "sorani": "ckb",
    "yue chinese": "yue", "fanti": "fat", "fat": "fat", "tw": "tw", "twi": "tw",
}  # fmt: skip
_CODES_BY_NAME = {
    **{code: code for code in LANGUAGE_NAMES},
    **{name.casefold(): code for code, name in LANGUAGE_NAMES.items()},
    **_ALIASES,
}

_TAG_PATTERN = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8})*")  # It excludes private-use tags such as es-x-rural.
_CANTONESE_TERRITORIES = ("HK", "MO")
_MAX_CODE_LENGTH = 3
_USER_PREFIX = "user:"


class _LanguageIdentity(NamedTuple):
    """The canonical form of a language name.

    Attributes:
        language: The canonical code, or a case-folded user-defined name.
        variety: The territory and variant subtags, or the script if it is the only subtag. Empty if unspecified.
    """

    language: str
    variety: tuple[str, ...] = ()


def get_language_code(language: str) -> str | None:
    """Return the pretrained model's code for a language.

    Args:
        language: An ISO 639 code, a locale such as `zh-CN` or `pt_BR`, an English name or an autonym.

    Returns:
        A key of `LANGUAGE_NAMES`, or None if the pretrained model does not have the language.
    """
    code = _parse_language(language).language
    return code if code in LANGUAGE_NAMES else None


def format_language(language: str) -> str:
    """Return `eu (Basque)` for the code of a pretrained language, and any other name unchanged."""
    return f"{language} ({LANGUAGE_NAMES[language]})" if language in LANGUAGE_NAMES else language


def get_language_name(language: str) -> str:
    """Return the English name of a code, locale or language name. A user-defined name is returned unchanged."""
    code = _parse_language(language).language
    if code.startswith(_USER_PREFIX):
        return language
    return LANGUAGE_NAMES.get(code) or langcodes.get(code, normalize=False).language_name()


def get_iso_639_3_code(language: str) -> str | None:
    """Return the ISO 639-3 code of a code, locale or language name, or None for a user-defined name."""
    code = _parse_language(language).language
    if code.startswith(_USER_PREFIX):
        return None
    primary_subtag = code.partition("-")[0]
    if len(language) == _MAX_CODE_LENGTH and language.islower() and langcodes.tag_is_valid(language):
        parsed = langcodes.get(language)
        if len(parsed.language or "") == _MAX_CODE_LENGTH or parsed.to_alpha3("B") != language:
            return language  # It may be more specific than `code`, which is its macrolanguage.
    if primary_subtag == "zh":
        return "cmn"  # The name is Mandarin, whereas zho also covers Cantonese.
    return langcodes.get(primary_subtag, normalize=False).to_alpha3()


def find_language(name: str, known_names: Iterable[str]) -> str | None:
    """Find the known name that refers to the same language as `name`.

    An exact match has priority, then another spelling of the same variety. Otherwise a variety matches its
    unqualified language (`es-MX` finds `es`) and the reverse, but never another variety (`pt-PT` does not find
    `pt-BR`).

    Args:
        name: A code, locale, language name or user-defined name.
        known_names: The candidates, such as the languages of a model.

    Returns:
        The matching known name, or None if there is no match or the best match is ambiguous.
    """
    known_names = list(dict.fromkeys(known_names))
    normalised_name = unicodedata.normalize("NFC", name)
    if normalised_name in known_names:
        return normalised_name
    identity = _parse_language(name)
    matches = [known for known in known_names if _parse_language(known) == identity]
    if not matches:
        matches = [known for known in known_names if _is_compatible(_parse_language(known), identity)]
    return matches[0] if len(matches) == 1 else None


def merge_language_names(names: Iterable[str], known_names: Iterable[str] = ()) -> dict[str, str]:
    """Map all names of one language to a single name.

    If `names` and `known_names` together mention several varieties of a language, such as `pt-BR` and `pt-PT`, these
    stay separate from each other and from the unqualified `pt`. The result does not depend on the order of `names`.

    Args:
        names: The language names to merge, such as those of a corpus.
        known_names: Names that are fixed, such as the languages of a model. Each of them maps to itself, and is
            preferred as the merged name.

    Returns:
        The merged name for each of `names`. It is a known name if one matches, and otherwise one of `names`: the
        canonical code if that is among them.
    """
    names = list(dict.fromkeys(names))
    known_names = dict.fromkeys(known_names)
    all_names = list(dict.fromkeys([*known_names, *names]))
    if len(all_names) < 2 or all(name in known_names for name in names):
        return {name: name for name in names}

    identities = {name: _parse_language(name) for name in all_names}
    varieties_by_language = defaultdict(set)
    for identity in identities.values():
        if identity.variety:
            varieties_by_language[identity.language].add(identity.variety)

    synonym_groups = defaultdict(list)
    for name, identity in identities.items():
        has_several_varieties = len(varieties_by_language[identity.language]) > 1
        synonym_groups[identity if has_several_varieties else _LanguageIdentity(identity.language)].append(name)

    def select_merged_name(name: str, synonyms: list[str]) -> str:
        if name in known_names:
            return name
        known_synonyms = [synonym for synonym in synonyms if synonym in known_names]
        same_variety = [synonym for synonym in known_synonyms if identities[synonym] == identities[name]]
        return min(same_variety or known_synonyms or synonyms, key=_rank_name)

    merged_names = {name: select_merged_name(name, group) for group in synonym_groups.values() for name in group}
    return {name: merged_names[name] for name in names}


def _rank_name(name: str) -> tuple[bool, bool, int, str]:
    """Return a sort key that prefers the canonical code, then unqualified names, then short ones."""
    identity = _parse_language(name)
    return name != identity.language, bool(identity.variety), len(name), name


def _is_compatible(first: _LanguageIdentity, second: _LanguageIdentity) -> bool:
    return first.language == second.language and not (first.variety and second.variety)


@lru_cache(maxsize=4096)
def _parse_language(name: str) -> _LanguageIdentity:
    name = unicodedata.normalize("NFC", name).strip()
    folded_name = name.casefold()
    if name in LANGUAGE_NAMES:
        return _LanguageIdentity(name)
    # Most short capitalised words coincide with a code: Ben, Mar and Per are people, and Ga and Dan are languages
    # other than Irish (ga) and Danish (dan).
    is_capitalised_word = len(name) <= _MAX_CODE_LENGTH and name.istitle()
    if folded_name in _CODES_BY_NAME:
        named_identity = _parse_standard_name(folded_name) if is_capitalised_word else None
        return named_identity or _LanguageIdentity(_CODES_BY_NAME[folded_name])
    tag_identity = None if is_capitalised_word else _parse_tag(folded_name.replace("_", "-"))
    # The prefix keeps a user-defined name distinct from every code.
    return tag_identity or _parse_standard_name(folded_name) or _LanguageIdentity(_USER_PREFIX + folded_name)


def _parse_tag(tag: str) -> _LanguageIdentity | None:
    """Parse a lower-case ISO 639 code or BCP 47 tag. Return None if it is invalid."""
    if not _TAG_PATTERN.fullmatch(tag) or not langcodes.tag_is_valid(tag):
        return None
    primary_subtag, *other_subtags = tag.split("-")
    parsed = langcodes.get(tag)
    if parsed.language is None:
        return None
    if parsed.extlangs:
        code = parsed.extlangs[0]
    elif primary_subtag in _CODES_BY_NAME and parsed.language == langcodes.get(primary_subtag).language:
        code = primary_subtag
    elif len(langcodes.get(primary_subtag).to_dict()) > 1:
        # CLDR rewrites some distinct languages as locales, such as Dari (prs) as fa-AF.
        return _LanguageIdentity(tag)
    else:
        code = parsed.language
    if code not in _CODES_BY_NAME:
        code = langcodes.get(code).prefer_macrolanguage().language or code
    code = _CODES_BY_NAME.get(code, code)
    if code == "zh" and parsed.territory in _CANTONESE_TERRITORIES and "cmn" not in (primary_subtag, *other_subtags):
        code = "yue"
    variety = tuple(filter(None, (parsed.territory, *(parsed.variants or ()))))
    if not variety and parsed.script:
        variety = (parsed.script,)
    return _LanguageIdentity(code, variety)


def _parse_standard_name(folded_name: str) -> _LanguageIdentity | None:
    """Parse the standard English name or the autonym of a language. Return None for any other text.

    `langcodes.find` alone is too permissive: it matches prefixes ("music" is Mossi), and maps dialect names such as
    Gascon and Flemish to their language. Its result is therefore compared with that language's standard names.
    """
    if not folded_name.isprintable():
        return None
    for name_language in ("en", "und"):
        try:
            candidate = langcodes.find(folded_name, name_language)
        except LookupError:
            continue
        language = langcodes.Language.make(language=candidate.language)
        if folded_name in (language.display_name().casefold(), language.autonym().casefold()):
            return _parse_tag(str(language))
    return None

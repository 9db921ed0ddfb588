"""Find identifiers by their form: phone, ID card, bank card and house numbers, e-mail addresses and account names.

No checksum is verified, because a number with one misread digit still identifies a person.
"""

from collections.abc import Iterator
from functools import cache

import regex

_TO_HALF_WIDTH = {code_point: code_point - 0xFEE0 for code_point in range(0xFF01, 0xFF5F)} | {0x3000: 0x20, 0xA0: 0x20}

# Both are atomic: with several ways to match each gap, a number would take exponential time.
_WRAP = r"(?:[ ]?\r?\n[ ]?)?+"
_GAP = r"(?>[ ]?(?:\r?\n)?[\-‐-—]?(?:\r?\n)?[ ]?)"
_DIGIT = rf"(?:{_WRAP}\d)"
_SPACED_DIGIT = rf"(?:{_GAP}\d)"

_BIRTH_DATE = rf"{_DIGIT}{{2}} {_WRAP}[01]{_DIGIT} {_WRAP}[0-3]{_DIGIT}"
_ID_CARD = rf"""
      \d{_DIGIT}{{5}} {_GAP} (?:1{_WRAP}9|2{_WRAP}0) {_BIRTH_DATE} {_SPACED_DIGIT}{{3}} {_WRAP}[\dXx]
    | \d{_SPACED_DIGIT}{{16}} {_GAP}[Xx]
    | \d{_DIGIT}{{5}} {_BIRTH_DATE} {_DIGIT}{{3}}
    | (?<=(?:身份[证證]|身分證)\D{{0,6}}) \d(?:{_GAP}[\d*]){{13,16}} {_GAP}[\dXx]
    | (?<![A-Za-z]) (?: [A-Z][12]\d{{8}} | [A-Z]{{1,2}}\d{{6}}\([\dA]\) )
"""
_MOBILE = rf"(?:(?:\(?\+86\)?|0086|86){_GAP})? 1{_WRAP}[3-9]{_DIGIT} (?:{_GAP}[\d*]){{4}} {_SPACED_DIGIT}{{4}}"
_BANK_CARD = rf"""
      \d{_DIGIT}{{14,18}}
    | \d{{4}} (?:{_GAP}[\d*]{_WRAP}[\d*]{_WRAP}[\d*]{_WRAP}[\d*]){{3}} (?:[ \-]?\d{{1,3}})?
    | (?<=(?:卡号|卡號|账号|帐号|帳號|账户|帳戶)\D{{0,3}}) \d{_SPACED_DIGIT}{{9,24}}
"""
_PHONE = rf"""
      {_MOBILE}
    | (?<!\d[\-./:]) (?: \(0\d{{1,3}}\) | 0[1-9]\d{{0,2}} ) {_SPACED_DIGIT}{{7,8}} (?:[\-转轉]\d{{1,5}})?
    | [48]00 [ \-]?\d (?:[ \-]?\d){{6}}
    | (?: \+\d{{1,3}} | \(\+\d{{1,3}}\) ) (?:{_GAP}\(\d{{1,4}}\))? {_SPACED_DIGIT}{{7,12}} (?!-\d)
    | (?<=(?:电话|電話|手机|手機|传真|傳真|座机|热线|致电|拨打|联系方式|(?i:tel|phone|fax))[号號码碼为為是:. ]{{0,4}})
      \d{_SPACED_DIGIT}{{6,11}}
"""
_EMAIL = rf"""
    [A-Za-z0-9][A-Za-z0-9._%+\-]{{0,63}}+ {_WRAP}[ ]?@[ ]? (?:{_WRAP}[A-Za-z0-9\-]){{1,63}}+
    (?: {_WRAP} \. (?:{_WRAP}(?=[a-z]))? [A-Za-z0-9\-]++ )++
"""

_CHINESE_DIGIT = "[〇零一二两三四五六七八九十百]"
_ARABIC_NUMBER = r"[A-Za-z甲乙丙丁]?\d{1,5}(?:[\-之]\d{1,5}){0,3}[A-Za-z]?"
_NUMBER = rf"(?:{_ARABIC_NUMBER}|[A-Za-z]|{_CHINESE_DIGIT}{{1,6}})"
_HYPHENATED_NUMBER = r"\d{1,4}(?:-\d{1,4}){1,3}"
_STREET = "[路街道巷弄里村段区區园園苑组同]"
_BUILDING_UNIT = "(?:[号號][楼樓院]|[栋棟幢]|[单單]元)"
_STREET_UNIT = rf"(?:{_BUILDING_UNIT}|[号號](?![线線文令])|[弄巷])"
_ADDRESS_UNIT = rf"(?:{_STREET_UNIT}|[座楼樓层層室房户戶组])"
# A number is part of an address if it follows a place or has a unit that only addresses use. Further parts may follow.
_HOUSE_NUMBER = rf"""
    (?: (?<={_STREET} [ ]?{_WRAP}) {_NUMBER} [ ]? {_STREET_UNIT}
      | (?<=[{_STREET}镇鎮乡鄉] [\p{{Han}}--[月第]]{{1,6}}) {_ARABIC_NUMBER} {_STREET_UNIT}
      | (?<=[路街村区區园園苑]) (?: {_HYPHENATED_NUMBER} | \d{{2,4}} ) (?![\w.%:])
      | (?<=大[厦廈楼樓]|广场|廣場|中心|公寓) {_NUMBER} [ ]? [楼樓层層]
      | {_ARABIC_NUMBER} [ ]? {_BUILDING_UNIT}
      | [A-Z] [栋棟幢座]
      | {_NUMBER} [ ]? (?: [号號][楼樓院] | {_ADDRESS_UNIT} (?=\d{{3,4}}室) )
      | [A-Z]?\d{{3,4}} [ ]? (?:室|[号號]?房[间間]?)
    )
    (?: {_WRAP}[ ]? {_NUMBER} [ ]? {_ADDRESS_UNIT} )*+
    (?: (?: {_HYPHENATED_NUMBER} | \d{{3,4}} ) (?![\d年元米]) )?
"""

# The name of the group that matches is the type of the identifier. The lookahead only saves time.
_IDENTIFIER = rf"""
    (?=[\dA-Za-z(+@甲乙丙丁{_CHINESE_DIGIT}])
    (?: (?<EMAIL> {_EMAIL} )
      | (?<!\d) (?: (?<ID_CARD> {_ID_CARD} ) | (?<PHONE> {_PHONE} ) | (?<BANK_CARD> {_BANK_CARD} ) ) (?!\d)
      | (?<!\d) (?<HOUSE_NUMBER> {_HOUSE_NUMBER} )
      | (?<![A-Za-z0-9]) @ \K (?<ACCOUNT> [\w\-·]{{2,20}}+ ) (?=[\s:@)]|$)
    )
"""


@cache
def _compile_identifier_pattern() -> regex.Pattern[str]:
    """Compilation takes 40 ms, which only redaction should pay."""
    return regex.compile(_IDENTIFIER, regex.VERBOSE | regex.V1)


def find_identifiers(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start, end and type of each identifier."""
    for match in _compile_identifier_pattern().finditer(text.translate(_TO_HALF_WIDTH)):
        yield match.start(), match.end(), str(match.lastgroup)

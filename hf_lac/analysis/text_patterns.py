"""The regular expressions of the text rules.

Every repeat is bounded, possessive, or consumed once it has been scanned, so matching takes linear time.
"""

import re

import regex

_FLAGS = regex.VERBOSE | regex.V1

# Graphemes. The library's \X counts regional indicators from the start of their run, so flags are matched before it.
GRAPHEME = regex.compile(r"(?:\p{Regional_Indicator}{2}[\p{GCB=Extend}\p{GCB=SpacingMark}\u200d]*+|\X)")
GRAPHEME_PART = regex.compile(
    r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=Prepend}\p{GCB=L}\p{GCB=V}\p{GCB=T}\p{RI}\u200d\r]"
)

# Words, numbers and codes, in any script but Han.
LETTER = r"[[\p{L}\p{M}]--[\p{Han}\p{Emoji}\p{Default_Ignorable_Code_Point}]]"
_NO_KEYCAP = r"(?!\ufe0f\u20e3)"
_ALPHANUMERIC = rf"(?> [{LETTER}\d] [{LETTER}\d¹²³⁰⁴-⁻₀-₉]* {_NO_KEYCAP} )"
_IN_NUMBER = r"(?<=\d)(?:[.．](?=\d)|,(?=\d{3}(?!\d)))"
_IN_WORD = rf"(?<={LETTER})['’](?={LETTER})"
_WORD = rf"""
    (?:(?<!_)_++)? {_ALPHANUMERIC}
    (?: (?: {_IN_NUMBER} | {_IN_WORD} | [\-－&] | _++ | (?<!\d)\. | \.(?!\p{{Lu}})
          | (?<=\d)[:/／](?=\d) | (?<=\d[eE])\+(?=\d) )
        {_ALPHANUMERIC} )*+
    (?: (?<=\d)[%％‰] | (?<={LETTER})(?:\+\+\d*+|\#(?!\w)|(?<=\b[CFcf])\#) | _++ )?
"""
MID_WORD = regex.compile(
    rf"(?<={LETTER}){LETTER} | (?<=\d)[\d%％‰] | {_IN_NUMBER} | {_IN_WORD} | (?<={_IN_NUMBER}|{_IN_WORD})", _FLAGS
)

# Addresses.
_DOMAIN = r"(?:[A-Za-z0-9\-]{1,63}+\.){1,6}(?:com|cn|org|net|edu|gov|io|dev|app|info|me|tv|cc|hk|tw|jp|uk)"
_URL_CHARACTER = r"[A-Za-z0-9\-_~/\#@$&+=%]"
_URL_PUNCTUATION = r"[.,;:!?'*]"  # part of a URL, except at its end
_URL_TEXT = rf"[{_URL_CHARACTER}{_URL_PUNCTUATION}]"
_URL_BRACKETS = rf"\( (?: {_URL_TEXT}++ | \({_URL_TEXT}*+\) )*+ \) | \[{_URL_TEXT}*+\]"
_URL = rf"""
    (?: [A-Za-z]{{2,16}}:// | www\. | {_DOMAIN} (?=/|\?[A-Za-z]|:\d) )
    (?: {_URL_PUNCTUATION}*+ (?: {_URL_CHARACTER}++ | {_URL_BRACKETS} ) )++
"""
EMAIL_ADDRESS = r"[A-Za-z0-9][A-Za-z0-9._%+\-]{0,63}+@[A-Za-z0-9\-]{1,63}+(?:\.[A-Za-z0-9\-]++)++"
_HEXTET = "[0-9A-Fa-f]{1,4}"
_IPV6_ADDRESS = rf"(?:{_HEXTET}:){{7}}{_HEXTET} | (?:{_HEXTET}:){{1,6}}(?::{_HEXTET}){{1,6}}(?![A-Za-z])"

# Dates and times, in half-width or full-width digits.
_YEAR = r"(?:[1１][89８９]|[2２][0０])\d\d"
_MONTH = r"(?:[1１][0-2０-２]|[0０]?[1-9１-９])"
_DAY = r"(?:[12１２]\d|[3３][01０１]|[0０]?[1-9１-９])"
_CLOCK_TIME = r"(?:[2２][0-4０-４]|[01０１]?\d) (?:[:：][0-5０-５]\d){1,2} (?:\.\d{1,9}+)?"
_CLOCK_END = rf"(?![\d:]|{LETTER})"
_DATE_SEPARATOR = r"[\-－/／.．]"
_NUMERIC_DATE = rf"""
    (?: {_YEAR} (?<separator>{_DATE_SEPARATOR}) {_MONTH} (?P=separator) {_DAY}
        (?: T {_CLOCK_TIME} (?: Z | [+\-]\d\d:?\d\d )? )?
      | {_YEAR} [\-－/／] (?=\d\d) {_MONTH}
      | (?: {_DAY} [/／] {_MONTH} | {_MONTH} [/／] {_DAY} ) [/／] {_YEAR}
      | (?=\d\d[\-.]\d\d) (?: {_DAY} [\-.] {_MONTH} | {_MONTH} [\-.] {_DAY} ) [\-.] {_YEAR}
    )
    (?! [\d_{LETTER}] | {_DATE_SEPARATOR} (?!{_YEAR}{_DATE_SEPARATOR}) [\d{LETTER}] )
"""
# A year with a month, or a month with a day, spaced or not. The standard engine scans Han text faster.
CHINESE_DATE = re.compile(
    rf"(?=\d)(?<![\d.．])(?:{_YEAR} ?年 ?{_MONTH} ?月(?: ?{_DAY} ?[日号號])?|{_MONTH} ?月 ?{_DAY} ?[日号號])"
)
# A score or a ratio has the form of a clock time, and only its context differs.
RATIO = regex.compile(
    r"""
      (?<= 比[分例率值重尺]? [为為是：:]? [ ]? ) [\d:：]
    | [\d:：]{4,8}+ [ ]?
      (?: 的?比(?![赛賽]) | [战戰险險大完力]?[胜勝] | [击擊惜][败敗] | 不[敌敵]
        | [负負][于於] | [领領]先 | 落[后後] | 稀[释釋] )
    """,
    _FLAGS,
)

# Symbols.
_SEPARATOR = r"[\s\p{Cc}\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}]"
_EMOJI = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\ufffd]|[0-9\#*]\ufe0f?\u20e3"
_WORD_SYMBOL = r"[\p{Han}○°℃℉№㍱-㏿]"  # radicals, a zero and units, which are written as part of a word
_ISOLATED_SYMBOL = rf"[[\p{{So}}\p{{Sk}}\p{{Block=Arrows}}@＠\#＃*＊|｜=＝※§¶†‡]--{_WORD_SYMBOL}]"
_STOCK_PREFIX = r"\*ST"  # marks a listed company at risk, and is part of its name
_SYMBOL = rf"""
      {_SEPARATOR}++
    | (?={_EMOJI}) {GRAPHEME.pattern}
    | (?!{_STOCK_PREFIX}) (?<repeated>{_ISOLATED_SYMBOL}) (?: (?P=repeated) {_NO_KEYCAP} )*+
"""
SYMBOLS = regex.compile(rf"(?:{_SYMBOL})++", _FLAGS)
_PUNCTUATION = rf"(?! [+＋\-－−–—±\p{{Sc}}]\d | {_STOCK_PREFIX} ) [[\p{{P}}\p{{S}}]--{_WORD_SYMBOL}]"

# The name of the group that matches is the kind of the token. The first alternative is only a shortcut.
TOKEN = regex.compile(
    rf"""
      (?<word> (?: [0-9]++(?:\.[0-9]++)?%? | [A-Za-z0-9]++ ) (?![^ ]) )
    | (?<symbol> {_SYMBOL} )
    | (?=[A-Za-z0-9]) (?<address> {_URL} | {EMAIL_ADDRESS} | {_IPV6_ADDRESS} )
    | (?=\d) (?: (?<time> {_NUMERIC_DATE} | {_CLOCK_TIME} (?i:[ap]m)? {_CLOCK_END} )
               | (?<word> \d\d? (?:[:：]\d\d){{1,2}} (?:\.\d++)? {_CLOCK_END} ) )
    | (?<word> {_WORD} )
    | (?<exponent> (?<=[米里尺寸]) [²³] )
    | (?<punctuation> {_PUNCTUATION} )
    """,
    _FLAGS,
)

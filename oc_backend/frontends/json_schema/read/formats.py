"""The string formats of JSON Schema, each between two bounds.

Validators disagree at the edges of most formats. So each has a *written* language, which all of them accept, and a
*tolerated* one, outside which none does. We write the first, and under `not` the complement of the second.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from oc_backend.frontends.json_schema.algebra.numbers import Bound, Numbers
from oc_backend.frontends.regex import parse
from oc_backend.grammar.expr import UNBOUNDED, Expr, both, negate, sequence
from oc_backend.limits import Limits


class Format(NamedTuple):
    written: Expr
    tolerated: Expr
    most: int  # code points in a text of `written`


class _Source(NamedTuple):
    written: str
    tolerated: str
    note: str  # what the standard allows and we do not write
    most: int = UNBOUNDED


# RFC 3339. The year 0 and leap seconds are in it, but validators built on a calendar library refuse them.
_YEAR = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_FOURTH = "(?:0[48]|[2468][048]|[13579][26])"
_DAY = r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DATE = rf"(?:{_YEAR}-{_DAY}|(?:\d\d{_FOURTH}|{_FOURTH}00)-02-29)"
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{_CLOCK}:[0-5]\d(?:\.\d{{1,9}})?(?:Z|[+-]{_CLOCK})"
_TOLERATED_DATE = rf"(?:{_DATE}|0000-(?:{_DAY}|02-29))"
_TOLERATED_TIME = rf"{_CLOCK}:(?:[0-5]\d|60)(?:[.,]\d+)?(?:[Zz]|[+-]\d\d(?::?\d\d)?)?\n?"
# Each count is short enough for the sum to fit Python's timedelta, and for hours and minutes to fit 32 bits as seconds.
_Y, _MONTHS, _W, _D = r"\d{1,6}Y", r"\d{1,6}M", r"\d{1,6}W", r"\d{1,8}D"
_H, _MINUTES, _S = r"\d{1,6}H", r"\d{1,6}M", r"\d{1,8}S"
_HOURS = f"T(?:{_H}(?:{_MINUTES}(?:{_S})?)?|{_MINUTES}(?:{_S})?|{_S})"
_DURATION = f"P(?:(?:{_Y}(?:{_MONTHS}(?:{_D})?)?|{_MONTHS}(?:{_D})?|{_D})(?:{_HOURS})?|{_HOURS}|{_W})"

_HEX = "[0-9A-Fa-f]"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = f"{_HEX}{{1,4}}"


def _after_gap(room: int) -> str:
    """What may follow the `::` of an IPv6 address, in at most `room` groups."""
    endings = [f"(?:{_GROUP}:){{0,{room - size}}}{end}" for size, end in ((1, _GROUP), (2, _IPV4)) if size <= room]
    return f"(?:{'|'.join(endings)})?"


_IPV6 = "|".join(
    [
        f"(?:{_GROUP}:){{6}}(?:{_GROUP}:{_GROUP}|{_IPV4})",
        f"::{_after_gap(7)}",
        *(f"(?:{_GROUP}:){{{count}}}:{_after_gap(7 - count)}" for count in range(1, 8)),
    ]
)

# A label with dashes in its third and fourth places is checked as Punycode, which is not regular.
_END, _MIDDLE = "[A-Za-z0-9]", "[A-Za-z0-9-]"
_LABEL = f"{_END}(?:{_MIDDLE}{{0,2}}{_END}|{_MIDDLE}(?:{_END}{_MIDDLE}|-{_END}){_MIDDLE}{{0,58}}{_END})?"
_MAIL_DOMAIN = rf"(?:{_LABEL}\.)+[A-Za-z]{{2,63}}"
_RESERVED_DOMAIN = r"(?i).*\.(?:arpa|invalid|local|localhost|onion|test)"  # RFC 6761; no mail goes there
_HOSTNAME = rf"{_LABEL}(?:\.{_LABEL})*"
# Lower-case Latin, Greek and Cyrillic letters, kana, Han and Hangul, which IDNA takes in any context. The labels are
# few and short enough for their Punycode to fit.
_LETTER = (
    r"[a-z0-9\xe0-\xf6\xf8-\xff\u03b1-\u03c1\u03c3-\u03c9\u0430-\u044f\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fa5"
    r"\uac00-\ud7a3]"
)
_IDN_DOMAIN = rf"(?:{_LETTER}{{1,12}}\.){{1,2}}(?!\d){_LETTER}{{1,11}}(?!\d){_LETTER}"
_MAILBOX = r"(?:[A-Za-z0-9_'+-]+\.)*[A-Za-z0-9_'+-]*[A-Za-z0-9_+-]"  # what Zod takes of RFC 5321's
_MAILBOX_BYTES = 64

# RFC 3986 and RFC 3987.
_UCS = r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\U00010000-\U0001fffd\U00020000-\U0002fffd"
_SCHEME = "[A-Za-z][A-Za-z0-9+.-]{0,35}:"  # The longest that IANA lists has 36 characters.
_TOLERATED_SCHEME = "[A-Za-z][A-Za-z0-9+.-]*:"
_PORT = r":(?:\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
_PERCENT = f"%{_HEX}{{2}}"


def _uri(letters: str, relative: bool) -> str:
    """Browsers, Pydantic and Zod read URLs as WHATWG does: the web's schemes need a host that could be looked up."""

    def char(signs: str) -> str:
        return f"(?:[A-Za-z0-9._~!$&'()*+,;={signs}{letters}-]|{_PERCENT})"

    path, user = f"{char(':@/')}*", f"(?:{char(':')}*@)?"
    label = "(?![Xx][Nn]--)[A-Za-z0-9_-]+"
    names = rf"(?:{label}\.)*(?=[A-Za-z_]){label}\.?" + (f"|{_IDN_DOMAIN}" if letters else "")
    web_host = rf"(?:{names}|{_IPV4}|\[(?:{_IPV6})\])"
    web = f"(?i:https?|wss?|ftp)://{user}{web_host}(?:{_PORT})?(?:/{path})?|(?i:file):(?://{web_host}?)?/(?!/){path}"
    rooted = rf"//(?:{user}(?:{char('')}+|\[(?:{_IPV6})\])(?:{_PORT})?)?(?:/{path})?|/(?:{char(':@')}{path})?"
    start = f"{web}|(?!(?i:https?|wss?|ftp|file):){_SCHEME}(?:{rooted}|{char(':@')}{path})"
    if relative:
        start = f"(?:{_SCHEME})?(?:{rooted})|{_SCHEME}{char(':@')}{path}|(?:{char('@')}+(?:/{path})?)?"
    return rf"(?:{start})(?:\?{char(':@/?')}*)?(?:#{char(':@/?')}*)?"


_TOLERATED_URI = r"[!-\[\]-~]*\n?"
_TOLERATED_IRI = r"[^\0- \\]*\n?"

# RFC 6570, without dots in names.
_VARIABLE = rf"(?:\w|{_PERCENT})+(?::[1-9]\d{{0,3}}|\*)?"
_TEMPLATE = rf"(?:[!#$&(-;=?-\[\]_a-z~]|{_PERCENT}|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"
_POINTER = "(?:/(?:[^~]|~[01])*)?"


def _regex(depth: int) -> str:
    """Patterns that mean the same to JavaScript, Python and Rust, with groups at most `depth` deep."""
    escape = r"\\[dDsSwWnrt^$\\.*+?()\[\]{}|/]"
    spans = "|".join(["a-[b-z]", "A-[B-Z]", *(f"{digit}-[{digit}-9]" for digit in range(9))])
    members = rf"(?:[ -%'-,.-Z_-}}]|{escape}|\\-|{spans})+"
    counts = "|".join([r"(?:\d|[1-9]\d),?", r"\d,[1-9]\d\d?", *(f"{digit},[{digit}-9]" for digit in range(10))])
    atom = rf"[^\0-\x1f^$\\*+?()\[\]{{}}|]|{escape}|\[\^?(?:-?{members}|{members}-)\]"
    if depth:
        atom += rf"|\((?:\?:)?{_regex(depth - 1)}\)"
    return rf"(?:(?:{atom})(?:(?:[*+?]|\{{(?:{counts})\}})\??)?|[|^$]|\\b)*"


_NO_LEAP_SECOND = "upper case only, no leap second, and at most 9 digits after the point"
_NO_PUNYCODE = "no label with `--` in its third and fourth places, such as `xn--`"
_SOME_SCRIPTS = "or two or three labels of up to 12 lower-case Latin, Greek, Cyrillic, kana, Han or Hangul letters"
_URI_NOTE = "a scheme of up to 36 characters, and more; ports up to 65535; `http` and its like need a host"
_EMAIL_NOTE = "letters, digits and `_'+-.`, at a `hostname` whose last label is letters, and not such as `test`"
_IRI_NOTE = "as `uri`, with letters from the first three Unicode planes"
_SOURCES = {
    "date-time": _Source(f"{_DATE}T{_TIME}", rf"{_TOLERATED_DATE}[Tt\s]{_TOLERATED_TIME}", "as `date` and `time`"),
    "date": _Source(_DATE, _TOLERATED_DATE, "no year 0000"),
    "time": _Source(_TIME, _TOLERATED_TIME, _NO_LEAP_SECOND),
    "duration": _Source(
        _DURATION,
        r"(?i)[+-]?P[\d.,+:eYMWDTHS-]+\n?",
        "upper case only; at most 8 digits of days or seconds, and 6 of other units",
    ),
    "email": _Source(f"@{_MAIL_DOMAIN}", "(?s).*@.*", _EMAIL_NOTE, 254),
    "idn-email": _Source(f"@(?:{_MAIL_DOMAIN}|{_IDN_DOMAIN})", "(?s).*@.*", "as `email`, at an `idn-hostname`", 254),
    "hostname": _Source(_HOSTNAME, r"[\w.\x80-\U0010ffff-]+\n?", _NO_PUNYCODE, 253),
    "idn-hostname": _Source(f"{_HOSTNAME}|{_IDN_DOMAIN}", r"[^\0- ]*\n?", f"a `hostname`, {_SOME_SCRIPTS}", 253),
    "ipv4": _Source(_IPV4, rf"(?:{_OCTET}|0\d\d?)(?:\.(?:{_OCTET}|0\d\d?)){{3}}", ""),
    "ipv6": _Source(_IPV6, r"[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*(?:%.*)?", ""),
    "uri": _Source(_uri("", relative=False), _TOLERATED_SCHEME + _TOLERATED_URI, _URI_NOTE),
    "uri-reference": _Source(_uri("", relative=True), _TOLERATED_URI, "schemes and ports as in `uri`"),
    "iri": _Source(_uri(_UCS, relative=False), _TOLERATED_SCHEME + _TOLERATED_IRI, _IRI_NOTE),
    "iri-reference": _Source(
        _uri(_UCS, relative=True), _TOLERATED_IRI, "as `uri-reference`, with the letters of `iri`"
    ),
    "uri-template": _Source(_TEMPLATE, r"(?s)(?:.*\})?[^{]*", "ASCII only, and no dot in a variable's name"),
    "uuid": _Source(f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}", r"(?i)(?:urn:uuid:)?[0-9a-f_{}\s-]{32,}", ""),
    "json-pointer": _Source(_POINTER, _POINTER, ""),
    "relative-json-pointer": _Source(
        rf"(?:0|[1-9]\d{{0,8}})(?:#|{_POINTER})", rf"\d+(?:[+-]\d+)?(?:#|{_POINTER})\n?", "no index shift such as `0+1`"
    ),
    "regex": _Source(
        _regex(3), r"(?s)(?:[^*+?)].*)?", "common syntax only, without lookaround, and groups at most three deep"
    ),
}

INTEGER_FORMATS = {f"int{bits}": Numbers(Bound(-(2 ** (bits - 1))), Bound(2 ** (bits - 1) - 1)) for bits in (32, 64)}
FORMAT_NAMES = tuple(_SOURCES)
FORMAT_NOTES = {name: source.note for name, source in _SOURCES.items()}


def string_format(name: str) -> Format | None:
    """The format of that name; None if the name is only an annotation."""
    return _build(name) if name in _SOURCES else None


@cache
def _build(name: str) -> Format:
    source, limits = _SOURCES[name], Limits()
    written = parse(source.written, limits)
    if name.endswith("email"):
        written = sequence(both(parse(_MAILBOX, limits), parse(f".{{1,{_MAILBOX_BYTES}}}", limits)), written)
        written = both(written, negate(parse(_RESERVED_DOMAIN, limits)))
    return Format(written, parse(source.tolerated, limits), source.most)

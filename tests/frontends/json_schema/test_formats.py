"""Each format lies between its two expressions: validators accept all that is written, and nothing past the other."""

import datetime
import ipaddress
import json
import random
import re
import string
import uuid

import jsonschema_rs
import pydantic
import pytest
from drawing import draw, mutated, tree

from oc_backend import Limits
from oc_backend.frontends.json_schema.read.formats import FORMAT_NAMES, string_format
from oc_backend.grammar.languages import matches

ALPHABET = string.printable + "0123456789" * 3 + "é٣。\0"
OTHER_READERS = {
    "date": datetime.date.fromisoformat,
    "date-time": lambda text: datetime.datetime.fromisoformat(text.upper()),
    "time": lambda text: datetime.time.fromisoformat(text.upper()),
    "ipv4": ipaddress.IPv4Address,
    "ipv6": ipaddress.IPv6Address,
    "uuid": uuid.UUID,
    "regex": re.compile,
    "idn-hostname": lambda text: text.encode("idna"),
}
PYDANTIC_TYPES = {
    **{"date": datetime.date, "time": datetime.time, "date-time": datetime.datetime, "duration": datetime.timedelta},
    **{"uri": pydantic.AnyUrl, "iri": pydantic.AnyUrl, "email": pydantic.EmailStr, "idn-email": pydantic.EmailStr},
    **{"uuid": uuid.UUID, "ipv4": ipaddress.IPv4Address, "ipv6": ipaddress.IPv6Address},
}
EVERYDAY = {
    "date-time": ["2027-01-31T09:30:00Z", "2024-02-29T23:59:59.123456789+05:30", "1970-01-01T00:00:00-08:00"],
    "date": ["2000-02-29", "0001-01-01", "9999-12-31"],
    "time": ["00:00:00Z", "23:59:59.5-00:00"],
    "duration": ["P1Y2M3DT4H5M6S", "PT36H", "P4W", "P0D"],
    "email": ["ada@example.com", "first.last+tag@mail.example.co.uk", "o'neil@a-b.io", "x" * 64 + "@example.com"],
    "idn-email": ["ada@example.com", "ada@例え.テスト"],
    "hostname": ["localhost", "a-b.example.com", "1.example", "x" * 63 + ".com", "a--b.c", "abc--d.e"],
    "idn-hostname": ["example.com", "münchen.de", "실례.테스트"],
    "ipv4": ["0.0.0.0", "192.168.10.255"],
    "ipv6": ["::", "::1", "2001:db8::8a2e:370:7334", "::ffff:192.0.2.1", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::"],
    "uri": ["https://u:p@example.com:8080/a%20b?q=1&r=/#top", "urn:isbn:0451450523", "file:///a", "x://[::1]/"],
    "uri-reference": ["", "#top", "../a/b.json", "//example.com/a", "mailto:ada@example.com"],
    "iri": ["https://例え.jp/パス?q=é"],
    "iri-reference": ["パス/é", "#é"],
    "uri-template": ["https://example.com/{user}/x{?q,lang}", "{+path:6}{/list*}"],
    "uuid": ["123e4567-E89B-12d3-a456-426614174000"],
    "json-pointer": ["", "/", "/a~1b/0/é ~0"],
    "relative-json-pointer": ["0", "1/a", "12#"],
    "regex": ["", r"^[a-z0-9_-]{3,16}$", r"(\d+|x)\.?\b", "(?:a(b)*)+?"],
}


def written(name, text):
    form = string_format(name)
    return len(text) <= form.most and matches(form.written, text, Limits())


@pytest.mark.parametrize("name", FORMAT_NAMES)
def test_validators_lie_between_the_two_expressions(name):
    rng, form, limits = random.Random(name), string_format(name), Limits()
    validator = jsonschema_rs.validator_for({"format": name}, validate_formats=True)
    drawn = [draw(root, rng) for root in (tree(form.written), tree(form.tolerated)) for _ in range(300)] + EVERYDAY[
        name
    ]
    count, parse = 0, pydantic.TypeAdapter(PYDANTIC_TYPES.get(name, str)).validate_json
    for text in drawn + [mutated(text, ALPHABET, rng) for text in drawn * 3]:
        if any("\ud800" <= char <= "\udfff" for char in text):
            continue
        valid = validator.is_valid(text)
        if written(name, text):
            assert valid, text
            OTHER_READERS.get(name, str)(text)
            parse(json.dumps(text))
            count += 1
        assert not valid or matches(form.tolerated, text, limits), text
    assert count > 100


@pytest.mark.parametrize("name", FORMAT_NAMES)
def test_everyday_values_get_through(name):
    assert [text for text in EVERYDAY[name] if not written(name, text)] == []


def test_dates_are_exactly_the_calendar():
    def exists(year, month, day):
        try:
            return bool(datetime.date(year, month, day))
        except ValueError:
            return False

    days = [(year, 2, 29) for year in range(10_000)]
    days += [(year, month, day) for year in (0, 1900, 2024) for month in range(14) for day in range(33)]
    for day in days:
        assert written("date", "{:04}-{:02}-{:02}".format(*day)) == exists(*day), day


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("email", "x" * 65 + "@example.com"),
        ("email", "a..b@example.com"),
        ("hostname", "x" * 64 + ".com"),
        ("hostname", ".".join(["x" * 63] * 4)),
        ("hostname", "xn--a.com"),
        ("time", "23:59:60Z"),
        ("ipv4", "01.2.3.4"),
        ("ipv6", "1::2::3"),
        ("uri", "/relative"),
        ("uri", "www.acme.com" * 4 + ":x"),
        ("uri", "http://a:65536"),
        ("uri", "http://1.2.3"),
        ("duration", "P1100000000D"),
        ("email", "a!b@example.com"),
        ("email", "a@example.test"),
        ("regex", "[z-a]"),
    ],
)
def test_the_edges_are_kept_out(name, text):
    assert not written(name, text)


def test_unknown_names_are_annotations():
    assert string_format("colour") is None

"""How often each kind of guess is right, in percent. `odds.pxd` names the rows and columns of the first table.

They were counted by drafting the instances of 1,500 MaskBench schemas on Llama 3's vocabulary, spaced, compact and
indented. Those have no prompt, so the odds of copying from one are estimates, as are those of rare cases and
of some idioms.
"""

PERCENT = {
    "copy": [
        [  # from the field's last value, when it had only one
            [75, 70, 60, 44, 87, 88],
            [97, 60, 85, 62, 95, 84],
            [99, 93, 84, 72, 99, 96],
            [99, 88, 82, 81, 96, 93],
            [99, 89, 91, 82, 99, 92],
        ],
        [  # ...when it repeated
            [99, 70, 82, 71, 94, 88],
            [98, 44, 90, 86, 97, 99],
            [99, 73, 97, 78, 99, 99],
            [99, 79, 93, 93, 98, 98],
            [99, 70, 98, 98, 94, 96],
        ],
        [  # ...when it counted up
            [99, 70, 72, 89, 52, 97],
            [99, 75, 86, 75, 92, 96],
            [99, 79, 96, 90, 99, 99],
            [99, 54, 93, 89, 99, 99],
            [99, 77, 96, 95, 98, 97],
        ],
        [  # ...when it varied
            [60, 70, 42, 29, 84, 90],
            [96, 89, 72, 58, 97, 77],
            [98, 71, 79, 43, 99, 80],
            [96, 55, 60, 28, 96, 93],
            [97, 71, 76, 74, 97, 64],
        ],
        [  # from elsewhere in the output
            [30, 11, 21, 27, 31, 44],
            [79, 33, 33, 61, 56, 71],
            [95, 39, 63, 74, 54, 70],
            [96, 44, 63, 85, 88, 69],
            [98, 80, 82, 93, 96, 85],
        ],
        [  # from the prompt
            [97, 50, 45, 50, 45, 55],
            [98, 65, 65, 65, 60, 65],
            [99, 85, 80, 80, 75, 75],
            [99, 90, 88, 90, 85, 80],
            [99, 95, 93, 93, 92, 80],
        ],
    ],
    "string_end": [
        [21, 31, 26, 6, 8, 45, 26],
        [35, 42, 33, 17, 20, 74, 48],
        [33, 40, 23, 7, 8, 58, 60],
        [35, 27, 29, 11, 25, 57, 40],
        [35, 35, 56, 28, 36, 57, 62],
        [35, 35, 52, 39, 27, 55, 50],
        [21, 57, 72, 26, 53, 91, 64],
        [16, 44, 24, 23, 19, 18, 48],
    ],
    "number_end": [99, 76, 96, 37],
    "comma": [96, 30, 98, 94, 6, 47, 58, 21, 36, 83, 6, 3],
    "counting": [81, 65],
    "value_start": [99, 97, 71],
    "point": [94, 86],
    "only_way_on": 96,
    "gap": 80,
}

# What a text ends with (# is any digit), what follows, and how often. The longest ending counts, and of two, the later.
IDIOMS = [
    # What a key says of its string. `=` stands for the colon and the quotes around it.
    *((key + b"=", b"https", 85) for key in (b"url", b"Url", b"URL", b"uri", b"Uri", b"href", b"link", b"website")),
    *((key + b"=", b"202", 70) for key in (b"date", b"Date", b"time", b"Time", b"stamp", b"_at", b"edAt", b"created")),
    # Timestamps
    (b'"202', b"2", 60),
    (b'"20##', b"-", 85),
    (b'"20##-', b"01", 55),
    (b'"####-##', b"-", 95),
    (b'"####-01-', b"01", 75),
    (b'"####-##-##', b"T", 70),
    (b"-##T", b"12", 60),
    (b"#T##", b":", 98),
    (b"#T##:", b"00", 75),
    (b"#T##:##", b":00", 98),
    (b"#T##:##:##", b"Z", 70),
    (b":##:##.", b'000Z"', 85),
    (b":##Z", b'"', 99),
    # Addresses, versions and decimals
    (b'"http', b"://", 90),
    (b'"https', b"://", 95),
    (b"://", b"example.com", 55),
    (b"@example", b'.com"', 95),
    (b'"192', b".168.1.", 90),
    (b'"application', b"/json", 60),
    (b'"v', b"1", 80),
    (b'"1', b".", 55),
    (b'"#.#', b".", 65),
    (b"#.", b"0", 45),
    # What models write where they have nothing to go by
    (b'"John', b' Doe"', 80),
    (b'"john', b'.doe@example.com"', 65),
    (b'"New', b" York", 85),
    (b'"This', b" is", 95),
    (b'"This is', b" a", 45),
    (b'"/path', b"/to/", 95),
    (b"123", b"456", 40),
    (b"123456", b"789", 65),
    (b"123456789", b"0", 50),
    (b'"123e', b'4567-e89b-12d3-a456-426614174000"', 95),
    (b'"12345678-', b'1234-1234-1234-123456789012"', 90),
]

"""How often each kind of guess is right, in percent. `odds.pxd` names the rows and columns.

They were counted by drafting the instances of 1,500 MaskBench schemas on Llama 3's vocabulary, spaced, compact and
indented. Those have no prompt, so the odds of copying from one are estimates, as are those of rare cases.
"""

PERCENT = {
    "copy": [
        [  # from the field's last value, when it had only one
            [76, 70, 60, 48, 85, 88],
            [97, 59, 84, 60, 95, 85],
            [99, 93, 84, 72, 99, 96],
            [99, 89, 83, 81, 96, 93],
            [98, 88, 91, 81, 99, 92],
        ],
        [  # ...when it repeated
            [99, 70, 82, 71, 94, 88],
            [98, 44, 91, 87, 97, 99],
            [99, 73, 97, 77, 99, 99],
            [99, 80, 93, 95, 98, 98],
            [99, 70, 98, 98, 94, 96],
        ],
        [  # ...when it counted up
            [99, 70, 72, 89, 52, 97],
            [99, 75, 86, 76, 92, 96],
            [99, 73, 96, 90, 99, 99],
            [99, 70, 95, 90, 99, 99],
            [99, 77, 96, 96, 98, 97],
        ],
        [  # ...when it varied
            [59, 70, 44, 31, 83, 88],
            [96, 87, 70, 54, 97, 77],
            [98, 68, 79, 48, 99, 90],
            [97, 42, 64, 32, 95, 95],
            [97, 79, 76, 77, 97, 69],
        ],
        [  # from elsewhere in the output
            [97, 11, 17, 28, 33, 45],
            [79, 34, 34, 64, 52, 72],
            [94, 38, 61, 78, 55, 70],
            [96, 44, 63, 85, 88, 70],
            [98, 82, 84, 93, 95, 86],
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
        [20, 31, 21, 5, 8, 45, 26],
        [35, 40, 36, 21, 17, 73, 48],
        [28, 32, 23, 7, 8, 57, 60],
        [35, 27, 29, 10, 27, 51, 40],
        [35, 35, 65, 28, 41, 59, 65],
        [35, 35, 53, 39, 23, 53, 48],
        [16, 69, 69, 25, 66, 88, 62],
        [5, 5, 28, 21, 14, 12, 54],
    ],
    "number_end": [99, 76, 96, 36],
    "comma": [96, 31, 98, 94, 10, 54, 58, 22, 36, 84, 5, 3],
    "counting": [81, 65],
    "value_start": [99, 97, 70],
    "point": [94, 85],
    "only_way_on": 96,
    "gap": 80,
}

"""Draws random texts from an expression by reading its program, with a liking for the ends of every range."""

from array import array

from oc_backend.grammar.expressions import Op


def tree(expression):
    words, stack, at = array("Q", expression), [], 0
    while at < len(words):
        op = Op(words[at])
        if op in (Op.CHARS, Op.TEXT):
            size, operands = 2 + words[at + 1], 0
        elif op in (Op.SEQUENCE, Op.EITHER, Op.BOTH):
            size, operands = 2, words[at + 1]
        elif op in (Op.NEGATE, Op.AHEAD):
            size, operands = 1, 1
        else:
            size, operands = (3, 1) if op == Op.REPEAT else (7 + words[at + 6], 0)
        cut = len(stack) - operands
        stack[cut:] = [(op, list(words[at + 1 : at + size]), stack[cut:])]
        at += size
    return stack[0]


def between(rng, low, high):
    return rng.choice([low, high, rng.randint(low, high), rng.randint(low, high)])


def draw(node, rng):
    """A text that is likely to match: only the first part of an intersection is read, and no assertion or exclusion."""
    op, words, parts = node
    if op == Op.CHARS:
        at = 1 + 2 * rng.randrange(words[0] // 2)
        return chr(between(rng, words[at], words[at + 1]))
    if op in (Op.NEGATE, Op.AHEAD):
        return ""
    if op == Op.TEXT:
        return "".join(map(chr, words[1:]))
    if op == Op.SEQUENCE:
        return "".join(draw(part, rng) for part in parts)
    if op == Op.REPEAT:
        least, most = words
        return "".join(draw(parts[0], rng) for _ in range(between(rng, least, most if most < 100 else least + 3)))
    if op == Op.STEPS:
        digits, scale, first, last, step = words[:5]
        text = str(first + step * between(rng, 0, (last - first) // step)).zfill(digits)
        text = f"{text[: digits - scale]}.{text[digits - scale :]}"
        return (text.rstrip("0") if rng.random() < 0.5 else text).rstrip(".")
    return draw(rng.choice(parts) if op == Op.EITHER else parts[0], rng)


def mutated(text, alphabet, rng):
    chars = list(text)
    for _ in range(rng.randint(1, 2)):
        at = rng.randint(0, len(chars))
        chars[at : at + rng.randint(0, 1)] = rng.choices(alphabet, k=rng.choice([0, 1, 1, 1]))
    return "".join(chars)

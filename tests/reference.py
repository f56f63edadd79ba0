"""Deliberately simple matchers, and a driver that compares whole masks with them.

A matcher has `is_prefix(text)` and `is_whole(text)`, over bytes. `Listed` and `ContextFree` share nothing with the
core. `ByBytes` is the core's own reader, so it checks tables, recipes and plans, and not the language.
"""

from functools import cache
from itertools import product

import oc_backend as oc

MACHINES = ("dfa", "lalr", "earley", "earley-without-leo")
EOS = 0


class Listed:
    """A finite language."""

    def __init__(self, texts):
        self.texts = set(texts)
        self.prefixes = {text[:end] for text in self.texts for end in range(len(text) + 1)}

    def is_prefix(self, text):
        return text in self.prefixes

    def is_whole(self, text):
        return text in self.texts


class ContextFree:
    """Textbook Earley, one byte at a time, run to a fixpoint. `rules` maps a name to tuples of names and bytes."""

    def __init__(self, rules, root="root"):
        useful = set()
        for _ in rules:
            useful |= {name for name, bodies in rules.items() if any(self._fits(body, useful) for body in bodies)}
        self.rules = {name: [body for body in rules[name] if self._fits(body, useful)] for name in useful}
        self.root = root
        self.items = cache(self._items)

    @staticmethod
    def _fits(body, useful):
        return all(isinstance(symbol, int) or symbol in useful for symbol in body)

    def _items(self, text):
        if text:
            last = self.items(text[:-1])
            items = {(name, rest[1:], origin) for name, rest, origin in last if rest[:1] == (text[-1],)}
        else:
            items = {(self.root, body, 0) for body in self.rules.get(self.root, ())}
        size = -1
        while size < len(items):
            size = len(items)
            for name, rest, origin in list(items):
                if not rest:
                    waiting = list(items) if origin == len(text) else self.items(text[:origin])
                    items |= {(caller, later[1:], start) for caller, later, start in waiting if later[:1] == (name,)}
                elif isinstance(rest[0], str):
                    items |= {(rest[0], body, len(text)) for body in self.rules[rest[0]]}
        return items

    def is_prefix(self, text):
        return bool(self.items(text))

    def is_whole(self, text):
        return (self.root, (), 0) in self.items(text)


class ByBytes:
    """Our own recognizer, for languages that have no independent matcher. It uses no table and no recipe."""

    def __init__(self, constraint):
        self.recognizer = constraint.recognizer()
        self.start = self.recognizer.checkpoint()

    def status(self, text):
        self.recognizer.restore(self.start)
        return self.recognizer.advance(text)

    def is_prefix(self, text):
        return self.status(text) != "rejected"

    def is_whole(self, text):
        return self.status(text) == "accepting"


def vocabulary_of(tokens):
    return oc.Vocabulary([b"<eos>", *tokens], eos_ids=[EOS])


def words_over(alphabet, longest):
    return [bytes(word) for length in range(1, longest + 1) for word in product(alphabet, repeat=length)]


def slices_of(texts, rng, count, longest=12):
    """Every byte of the texts, and random stretches of them, which span several values."""
    texts = sorted(text for text in texts if text)
    tokens = {bytes([byte]) for text in texts for byte in text}
    for text in rng.choices(texts, k=count) if texts else ():
        start = rng.randrange(len(text))
        tokens.add(text[start : start + rng.randint(2, longest)])
    return sorted(tokens)


def expected_mask(matcher, text, vocabulary):
    allowed = [token for token in range(1, vocabulary.size) if matcher.is_prefix(text + vocabulary.tokens[token])]
    return [EOS] * matcher.is_whole(text) + allowed


def on_every_machine(constraint):
    return [forced for machine in MACHINES if (forced := constraint._on(machine))]


def compare(constraints, matcher, vocabulary, rng, steps=30):
    """Advance, roll back and fork a guide of each constraint at random, and check every mask on the way."""
    guides, history = [constraint.guide() for constraint in constraints], []
    for _ in range(steps):
        text = b"".join(vocabulary.tokens[token] for token in history)
        expected = expected_mask(matcher, text, vocabulary)
        probe = rng.randrange(vocabulary.size)
        for constraint, guide in zip(constraints, guides, strict=True):
            found = guide.allowed_tokens().tolist()
            wrong = [(vocabulary.tokens[token], token in found) for token in set(found) ^ set(expected)]
            assert not wrong, f"{constraint.tier} after {text!r}: (token, allowed) {wrong[:8]}"
            assert guide.error is None
            assert guide.validate([probe]) == (probe in expected), (text, vocabulary.tokens[probe])
        onward = [token for token in expected if token != EOS]
        if history and (not onward or rng.random() < 0.15):
            count = rng.randint(1, len(history))
            del history[-count:]
            for guide in guides:
                guide.rollback(count)
        elif onward:
            history.append(rng.choice(onward))
            if rng.random() < 0.15:
                forks = [guide.fork() for guide in guides]
                for guide in guides:
                    guide.reset()
                guides = forks
            assert all([guide.advance(history[-1]) for guide in guides])


def verdict(constraint, text):
    return constraint.recognizer().advance(text)


def check_texts(constraint, accept=(), reject=(), dead=()):
    for text in accept:
        assert verdict(constraint, text) == "accepting", text
    for text in reject:
        assert verdict(constraint, text) != "accepting", text
    for text in dead:
        assert verdict(constraint, text) == "rejected", text

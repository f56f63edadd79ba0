"""Plans the stateful rules, so that side memory never has to look past the value that it is reading.

`parts` plans a value under its own rules. `siblings` and `relations` settle the rules between an object's properties,
with `orders` and `moments` for those that compare. `distinct` does `uniqueBy`. `pools` and `counts` follow how many
values each set has, so that a reference comes only where it has something to refer to, and `rivals` sees to it
that all readings agree on those values.
"""

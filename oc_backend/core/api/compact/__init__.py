"""Masks as servers use them: each row is a base row, which its worker keeps on the device, and a few flipped tokens."""

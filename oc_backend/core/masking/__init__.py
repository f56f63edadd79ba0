"""Reading text, and making the mask of the tokens that may follow it."""

"""Lexemes as lazy byte automata, and the tables of tokens that they share."""

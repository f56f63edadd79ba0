from oc_backend.frontends.ebnf.tree cimport Call, Chain, Choice, Lexeme, Node, Repeat

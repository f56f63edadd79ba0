"""A model's tokens as bytes, and how to read them from its tokenizer."""

from oc_backend.vocabulary.vocabulary import Vocabulary

__all__ = ["Vocabulary"]

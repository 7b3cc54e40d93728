"""Words, sentences, names and English grammar, which the other packages build on."""

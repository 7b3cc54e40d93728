"""The optional language model, which reads segments and resolves flagged pairs of memories."""

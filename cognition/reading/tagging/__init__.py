"""A fitted tagger, which says of each word in a clause whether the subject is linked to it, and how."""

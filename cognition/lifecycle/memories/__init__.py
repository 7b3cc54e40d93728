"""The rules of the two memory tiers, written as changes to one user's memories."""

"""The stage that owns segments and chains."""

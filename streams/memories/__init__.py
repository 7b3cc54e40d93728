"""The graph sink, which is the stage that owns memories and the graph that derives from them."""

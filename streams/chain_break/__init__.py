"""The stage that owns events, their vectors, their cuts and the Redis windows."""

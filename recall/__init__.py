"""The read side and the HTTP API. A search or a context goes through `retrieve`, then `rank`, then `present`."""

"""The second step of a read: score the candidates, and keep the best of each kind."""

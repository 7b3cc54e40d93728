"""How a worker and the API run as processes."""

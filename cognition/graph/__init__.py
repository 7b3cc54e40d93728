"""Derives a user's nodes, edges and communities from their facts."""

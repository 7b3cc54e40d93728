"""The first step of a read: load what a user has, and apply the request's filters."""

"""The last step of a read: turn the matches into search results or into text for a prompt."""

"""Messages in the shapes that models' SDKs and agent frameworks give them."""

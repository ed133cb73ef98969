"""`playfold export` and `playfold import`, and the archive that passes between them."""

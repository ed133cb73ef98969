"""`playfold test`: running the cases that lie beside documents."""

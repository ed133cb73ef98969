"""How many times the usual number of seeds the randomised tests try."""

import os

ROUNDS = int(os.environ.get("PLAYFOLD_TEST_ROUNDS", "1"))

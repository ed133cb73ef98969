"""Live answers: streams that send an answer again whenever it changes."""

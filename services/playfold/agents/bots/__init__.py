"""Bots: an agent's instructions and memories, and the changes that wait for the bot's owner."""

"""Erasing a subject or a value from a playbook, and from all that was made of it."""

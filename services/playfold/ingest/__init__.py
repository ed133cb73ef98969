"""Copies an existing topic into a playbook's history, exactly once."""

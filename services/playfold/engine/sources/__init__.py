"""Sources: the topics that are copied into playbooks, and the status of each."""

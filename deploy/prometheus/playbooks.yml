# For docker-compose.yml: the playbooks whose views' `metrics` are scraped. A change needs no restart.
- targets: [shop]

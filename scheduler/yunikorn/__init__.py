"""YuniKorn: its config, queues and cycle."""

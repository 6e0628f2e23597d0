"""What the operating system and Kubernetes know of local processes."""

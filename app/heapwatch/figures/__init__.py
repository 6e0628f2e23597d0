"""What the API and `analyze` say of processes, services and sources: plain code over a query function."""

"""Following files: which file is which, how far each was read, and whose events they are."""

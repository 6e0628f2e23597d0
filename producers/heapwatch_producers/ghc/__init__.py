"""Programs built with GHC."""

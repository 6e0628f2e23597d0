"""The one row shape, histogram and merge that windows, late parts, rollups and queries use."""

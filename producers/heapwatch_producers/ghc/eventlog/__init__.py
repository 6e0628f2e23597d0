"""The binary log of `+RTS -l`. Event numbers and layouts are those of GHC's `EventLogFormat.h`."""

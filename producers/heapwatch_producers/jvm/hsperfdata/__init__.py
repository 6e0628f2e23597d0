"""The performance counters that HotSpot keeps in a shared file, with no flags set."""

"""Android, on ART or Dalvik: method traces and logcat."""

"""JDK Flight Recorder: finished recordings, and the repository of a running JVM."""

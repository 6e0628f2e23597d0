"""From bytes to events, whatever the runtime and whether or not the file is finished."""

"""SQL conditions on a row's labels that several rules share."""

from heapwatch_alerts.scope import label

STOPS_WORLD = f"{label('stops_world')} = 'true'"
# Collections that somebody asked for say nothing about the heap.
IS_EXPLICIT = f"{label('cause')} IN ('System.gc()', 'Explicit', 'GC_EXPLICIT')"
IS_REQUESTED = f"""coalesce({IS_EXPLICIT}
    OR regexp_matches({label("cause")}, 'Heap (Inspection|Dump)|Diagnostic Command|Jvmti|WhiteBox'), false)"""

# BEAM collects one small process at a time, so little of what a node holds is garbage.
IS_LIVE = f"(runtime = 'beam' OR {label('basis')} = 'live')"

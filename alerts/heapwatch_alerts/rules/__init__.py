"""The built-in rules, and the shape of a user's own."""

from heapwatch_alerts.rules.carriers import CarrierFragmentation
from heapwatch_alerts.rules.collections import AllocationFailure, ExplicitGc, FullGcStorm
from heapwatch_alerts.rules.leak import HeapLeak
from heapwatch_alerts.rules.memory_limit import MemoryLimitNear
from heapwatch_alerts.rules.nearly_full import HeapNearlyFull
from heapwatch_alerts.rules.out_of_memory import OutOfMemory
from heapwatch_alerts.rules.outlier import FleetOutlier
from heapwatch_alerts.rules.pauses import GcOverheadHigh, GcPauseLong
from heapwatch_alerts.rules.pipeline import Heartbeat, PipelineLagging, SourceSilent
from heapwatch_alerts.rules.promotion import PrematurePromotion
from heapwatch_alerts.rules.release import ReleaseRegression
from heapwatch_alerts.rules.rule import Rule
from heapwatch_alerts.rules.sparks import SparkWaste

# Causes come before their symptoms, and findings of one severity are listed in this order.
BUILT_IN: list[Rule] = [
    OutOfMemory(),
    HeapLeak(),
    HeapNearlyFull(),
    MemoryLimitNear(),
    ExplicitGc(),
    PrematurePromotion(),
    AllocationFailure(),
    FullGcStorm(),
    GcOverheadHigh(),
    GcPauseLong(),
    SparkWaste(),
    CarrierFragmentation(),
    ReleaseRegression(),
    FleetOutlier(),
    SourceSilent(),
    PipelineLagging(),
    Heartbeat(),
]

"""The formats that Android's runtimes write."""

from heapwatch_producers.art import logcat, method_trace
from heapwatch_producers.reading.reader import BinaryFormat, Format, TextFormat

FORMATS: list[Format] = [
    BinaryFormat("Android method trace", "art", method_trace.MAGIC, method_trace.MethodTraceReader),
    TextFormat("logcat", "art", logcat.SIGNATURE, logcat.LogcatReader, is_rotated=True, is_ring_buffer=True),
]

"""Publishes one pause from a program of your own: `python publish.py HOST:PORT [TOPIC]`."""

import os
import socket
import sys
import time

from kafka import KafkaProducer

from heapwatch_schemas.catalog import message_schema
from heapwatch_schemas.envelope import Batch, Process, stable_id
from heapwatch_schemas.events import GcPause
from heapwatch_schemas.framing import encode_record, single_object_header

servers, topic = (*sys.argv[1:], "heapwatch.events")[:2]
host = socket.gethostname()
run_id = stable_id(host, os.getpid(), time.time_ns())
process = Process(run_id, "python", "checkout", "1.4.2", host, {})

# Number the events of a run from 1. Sending a batch twice then counts it once.
pause = GcPause(1, time.time_ns(), "wall", duration_ns=12_000_000, resolution_ns=1, kind="full")
batch = Batch(process, segment=run_id, after=0, through=1, events=[pause])

header = single_object_header(message_schema("Envelope"))
message = header + encode_record("Envelope", {"batches": [batch.as_record()]})
producer = KafkaProducer(bootstrap_servers=servers, acks="all")
# The key keeps a run on one partition, which is where its duplicates are noticed.
producer.send(topic, message, key=host.encode()).get()
producer.close()

"""What each of Kafka's errors means, and how to mend it."""

import re

# Each is looked for in the error's name and text, so that one serves both kafka-python and aiokafka.
_MEANINGS = {
    "Authentication|Sasl": "refuses the credentials: check kafka_sasl, kafka_username and kafka_password",
    "AuthorizationFailed": "says that this is not permitted: `heapwatch doctor` lists the missing rights",
    "CERTIFICATE_VERIFY_FAILED": "has an untrusted certificate: check kafka_ca_file and the host name",
    "ALERT_(BAD_CERT|CERT|UNKNOWN_CA)": "refuses this client's certificate: check kafka_cert_file",
    "Handshake failed": "fails the TLS handshake: check that this port is for TLS",
    "InvalidReceive|hung up": "hangs up: check kafka_tls, kafka_sasl and kafka_cert_file against this port",
    "TooLarge": "refuses a message as too large: set the topic's max.message.bytes to 1048588, the default",
    "NotEnoughReplicas": "has fewer replicas in sync than min.insync.replicas: bring its brokers back",
    "InvalidReplicationFactor": "has fewer brokers than default.replication.factor: lower that",
    "InvalidTimestamp": "refuses this host's time: set its clock, or message.timestamp.type=LogAppendTime",
    "InvalidSessionTimeout": "refuses the workers' session: set group.min.session.timeout.ms to 6000",
    "UnsupportedCodec": (
        "holds compressed messages: set the topic's compression.type to uncompressed, "
        "and to read those that are there, install cramjam, lz4, python-snappy and zstandard"
    ),
    "UnsupportedVersion|IncompatibleBrokerVersion": "is too old, or no broker: use Kafka 2.8 or later",
    "NotLeader|LeaderNotAvailable|KafkaStorage": "has a partition with no working leader: check its brokers",
    "Connection|Timeout|TimedOut|NodeNotReady|Cancelled": (
        "cannot be reached: check that it runs, its address, and its advertised.listeners"
    ),
}


def meaning_of(error: BaseException) -> str | None:
    """To follow "Kafka". It is the same each time that one fault recurs, so that it is logged once."""
    name = type(error).__name__
    # Only these say more than their name does. Others can quote a topic, which may be called anything.
    signs = f"{name} {error}" if name == "KafkaConnectionError" else name
    return next((meaning for sign, meaning in _MEANINGS.items() if re.search(sign, signs)), None)

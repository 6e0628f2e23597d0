"""Mends how kafka-python begins and ends a client. All use of its private API is here."""

from typing import Any

from kafka import KafkaProducer
from kafka.errors import (
    BrokerResponseError,
    KafkaConnectionError,
    KafkaError,
    KafkaTimeoutError,
    RequestTimedOutError,
    SaslAuthenticationFailedError,
)
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

_TIMEOUTS = KafkaTimeoutError, RequestTimedOutError


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """The library reports every failure to connect as a timeout, and leaks a thread and its sockets."""

    _failure: BaseException | None = None

    def bootstrap(self, timeout_ms: int | None = None, refresh: bool = True) -> None:
        try:
            super().bootstrap(timeout_ms, refresh)
        except KafkaError as error:
            failure = self._failure or error
            self._net.stop()
            self.close()
            self._net.close()
            raise failure from None

    def get_connection(self, *arguments: Any, **options: Any) -> Any:
        if self.bootstrapped:
            return super().get_connection(*arguments, **options)
        if isinstance(self._failure, BrokerResponseError) and not self._failure.retriable:
            raise self._failure
        connection = super().get_connection(*arguments, **options)
        connection.close_future.add_errback(self._note_failure, connection)
        return connection

    def _note_failure(self, connection: Any, error: BaseException) -> None:
        # Only a connection that was made has a parser.
        if isinstance(error, KafkaConnectionError) and connection.parser and "ALERT" not in str(error):
            # A broker hangs up as it refuses a login, and the library drops an answer that comes with that.
            is_in_login = (
                connection.sasl_enabled and connection.broker_version and connection.init_future.failed()
            )
            error = SaslAuthenticationFailedError() if is_in_login else KafkaConnectionError("hung up")
        # The last attempt is cut short by the deadline, which says nothing.
        if isinstance(error, KafkaError) and not (self._failure and isinstance(error, _TIMEOUTS)):
            self._failure = error


def network_client(**options: Any) -> KafkaNetClient:
    """For the option `kafka_client`."""
    selector = NetworkSelector(**options)
    return KafkaNetClient(selector, _Connections(selector, **options))


def abandon(producer: KafkaProducer) -> None:
    """Closes it at once. With messages unsent, its own `close` raises and leaves its thread running."""
    try:
        producer.close(timeout=0)
    except KafkaTimeoutError:
        producer._sender.force_close()

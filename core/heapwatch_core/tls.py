"""How every client but Redis's verifies its server."""

import ssl
from pathlib import Path

from heapwatch_core.errors import HeapwatchError


def tls_context(
    ca_file: Path | None, cert_file: Path | None = None, key_file: Path | None = None
) -> ssl.SSLContext:
    """With no `ca_file`, it trusts the system's certificates."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise HeapwatchError(f"{ca_file} must hold PEM certificates: {error}") from None
    # This is on by default, and refuses private authorities such as those of older EKS clusters.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        if cert_file:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        raise HeapwatchError(f"{cert_file} and its key must be unencrypted PEM: {error}") from None
    return context

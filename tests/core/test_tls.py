import ssl

import pytest

from heapwatch_core.errors import HeapwatchError
from heapwatch_core.tls import tls_context


def test_servers_are_verified_alike_on_every_python():
    context = tls_context(None)
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
    assert not context.verify_flags & ssl.VERIFY_X509_STRICT


def test_a_file_that_is_not_pem_is_named(tmp_path):
    (path := tmp_path / "store.jks").write_bytes(b"\xfe\xed\xfe\xed")
    for files in ((path,), (None, path)):
        with pytest.raises(HeapwatchError, match=r"store\.jks .*PEM"):
            tls_context(*files)

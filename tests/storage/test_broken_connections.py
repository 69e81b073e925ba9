import pytest
from urllib3.exceptions import SSLError

from fdesl_tasks.config import S3Settings
from fdesl_tasks.errors import StoreError
from fdesl_tasks.storage.s3 import S3Store, default_client


def test_a_tls_error_while_a_body_is_read_is_tried_again_and_then_a_storage_error(s3):
    client, faults = default_client(S3Settings(endpoint_url=s3.url)), [True, True]
    store = S3Store(client, s3.bucket())
    store.put("a", b"whole")

    def bad_record(*_):
        raise SSLError("decryption failed or bad record mac")

    def spoil(parsed, **_):
        if faults and faults.pop():
            parsed["Body"]._raw_stream.read = bad_record

    client.meta.events.register("after-call.s3.GetObject", spoil)
    assert store.read("a") == b"whole"
    faults += [True] * 9
    with pytest.raises(StoreError, match="bad record mac"):
        store.read("a")

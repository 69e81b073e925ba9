import threading

import pytest
from urllib3.exceptions import SSLError

from fdesl_tasks.config import S3Settings
from fdesl_tasks.errors import StoreError
from fdesl_tasks.storage.s3 import S3Store, default_client
from tests.support.s3 import S3Server
from tests.support.tools import free_port, need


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


def test_the_pauses_for_a_server_that_is_away_outlast_a_restart_and_the_error_says_what_to_do(monkeypatch):
    pauses = []
    monkeypatch.setattr("botocore.endpoint.time.sleep", pauses.append)
    store = S3Store(default_client(S3Settings(endpoint_url=f"http://127.0.0.1:{free_port()}")), "s3://store")
    with pytest.raises(StoreError, match=r"Check that the server is up.*`s3\.attempts`"):
        store.list()
    assert pauses == [0.25, 0.5, 1, 2, 4]


@pytest.mark.integrations
def test_a_write_outlives_a_restart_of_the_server(tmp_path):
    need("minio")
    with S3Server(tmp_path) as server:
        store = S3Store(default_client(S3Settings(endpoint_url=server.url, attempts=8)), server.bucket())
        store.put("before", b"1")
        server.stop()
        (restart := threading.Timer(2, server.start)).start()
        try:
            store.swap("after", b"2", None)
        finally:
            restart.join()
        assert [entry.key for entry in store.list()] == ["after", "before"]

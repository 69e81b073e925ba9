"""The Delta table on a server in another region, whose certificate only the stream's client trusts."""

import os
import subprocess

import pytest

from fdesl_tasks.integrations.delta_s3 import endpoint_in
from tests.support.s3 import S3Server
from tests.support.tools import need


@pytest.mark.parametrize(
    ("configured", "used"),
    [
        ("https://s3.amazonaws.com", "https://s3.eu-west-1.amazonaws.com"),
        ("https://s3.us-east-2.amazonaws.com", "https://s3.eu-west-1.amazonaws.com"),
        ("https://s3.dualstack.us-east-2.amazonaws.com", "https://s3.dualstack.eu-west-1.amazonaws.com"),
        ("https://s3.example.com:9000", "https://s3.example.com:9000"),
    ],
)
def test_only_the_address_of_aws_follows_the_region(configured, used):
    assert endpoint_in("eu-west-1", configured) == used


def certificates(folder):
    """A private authority's, and the server's that it has signed."""
    (folder / "certs").mkdir(parents=True)
    new = "req -x509 -newkey rsa:2048 -nodes -days 2"
    for command in (
        f"{new} -subj /CN=authority -keyout ca.key -out ca.crt",
        f"{new} -subj /CN=server -keyout certs/private.key -out certs/public.crt -CA ca.crt -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run([need("openssl"), *command.split()], cwd=folder, check=True, capture_output=True)
    return str(folder / "ca.crt")


@pytest.mark.integrations
@pytest.mark.parametrize("difference", ["region", "authority"])
def test_the_table_is_written_wherever_the_store_could_be(site, tmp_path, monkeypatch, fdesl, difference):
    need("minio")
    authority, before = certificates(tmp_path / "minio"), os.environ.get("SSL_CERT_FILE")
    if difference == "region":
        (tmp_path / "minio/certs/public.crt").unlink()
    else:
        monkeypatch.setenv("AWS_CA_BUNDLE", authority)
    options = {"region": "eu-west-1"} if difference == "region" else {"certificate": authority}
    site.start()
    with S3Server(tmp_path / "minio", **options) as server:
        site.configure({"s3": {"endpoint_url": server.url}}, publish={"delta": f"{server.bucket()}/scores"})
        code, printed = fdesl("sync", "site", "--config", site.config)[:2]
    assert (code, "holds 1 day" in printed) == (0, True), printed
    assert os.environ.get("SSL_CERT_FILE") == before

"""Has delta-rs, which has an S3 client of its own, reach the server just as the stream's client does."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from botocore.exceptions import ClientError

from fdesl_tasks.common import timeouts
from fdesl_tasks.config import S3Settings
from fdesl_tasks.errors import StoreError

Options = dict[str, str]

_CA_BUNDLE = "SSL_CERT_FILE"
"""delta-rs has no option for it, and reads this variable as it connects."""
_AWS = re.compile(r"(https://s3(?:-fips)?(?:\.dualstack)?)(?:\.[a-z0-9-]+)?(\.amazonaws\.com(?:\.cn)?)/?")


@contextmanager
def like_client(client: Any, location: str, settings: S3Settings) -> Iterator[Options]:
    """The options for a table. botocore has no public way to a client's keys or its CA bundle."""
    if (credentials := client._get_credentials()) is None:
        raise StoreError("No credentials were found. Set AWS_PROFILE or AWS_* keys.")
    key, secret, token = credentials.get_frozen_credentials()[:3]
    region = timeouts.begin(lambda: _region(client, location.split("/")[2]), location)()
    verify = client._endpoint.http_session._verify
    options = {
        "aws_endpoint_url": endpoint_in(region, client.meta.endpoint_url),
        "aws_region": region,
        "aws_access_key_id": key,
        "aws_secret_access_key": secret,
        **({"aws_session_token": token} if token else {}),
        "allow_http": "true",
        "allow_invalid_certificates": str(verify is False).lower(),
        "timeout": f"{timeouts.SECONDS:g}s",
        "retry_timeout": f"{timeouts.SECONDS:g}s",
        "max_retries": str(settings.attempts - 1),
    }
    before = os.environ.get(_CA_BUNDLE)
    if not isinstance(verify, bool):
        os.environ[_CA_BUNDLE] = str(verify)
    try:
        yield options
    finally:
        os.environ.pop(_CA_BUNDLE, None)
        os.environ.update({} if before is None else {_CA_BUNDLE: before})


def endpoint_in(region: str, endpoint: str) -> str:
    """AWS serves a bucket only at its own region's address. Any other server has just one."""
    return f"{found[1]}.{region}{found[2]}" if (found := _AWS.fullmatch(endpoint)) else endpoint


def _region(client: Any, bucket: str) -> str:
    """boto3 follows a redirect to the bucket's region, and delta-rs does not. A refusal names it too."""
    try:
        answer = client.head_bucket(Bucket=bucket)
    except ClientError as error:
        answer = error.response
    headers = answer.get("ResponseMetadata", {}).get("HTTPHeaders", {})
    return str(headers.get("x-amz-bucket-region") or client.meta.region_name)

"""An S3 server on loopback: MinIO if it is on PATH, else moto's."""

import os
import subprocess
import sys
import uuid

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.tools import find, free_port, wait_until


class S3Server:
    def __init__(self, folder, region=None, certificate=None):
        """A `certificate` must lie in the folder `certs`, as MinIO's `public.crt`."""
        self._region = {"MINIO_SITE_REGION": region} if region else {}
        self.folder, self.port, self.minio = folder, free_port(), find("minio")
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"
        self.client = boto3.client(
            "s3",
            region,
            endpoint_url=self.url,
            verify=certificate,
            config=Config(retries={"total_max_attempts": 1}),
        )

    def start(self):
        if self.minio:
            command = [self.minio, "server", self.folder / "data", "--address", f"127.0.0.1:{self.port}"]
            command += ["--certs-dir", self.folder / "certs", "--quiet"]
        else:
            command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)]
        settings = {
            "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            **self._region,
        }
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)
        wait_until(self._answers, "the S3 server")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def bucket(self):
        """A new, empty bucket, as a URL."""
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        return f"s3://{name}"

    def upload(self, folder, url):
        bucket, _, prefix = url.removeprefix("s3://").partition("/")
        for file in sorted(path for path in folder.rglob("*") if path.is_file()):
            key = f"{prefix}/{file.relative_to(folder)}".lstrip("/")
            self.client.put_object(Bucket=bucket, Key=key, Body=file.read_bytes())

    def _answers(self):
        try:
            return self.client.list_buckets()
        except (BotoCoreError, ClientError):
            return None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

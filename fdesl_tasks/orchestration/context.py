"""What a task takes from its run and from Airflow: its day, and its S3 client."""

from datetime import date, datetime
from typing import TYPE_CHECKING

from fdesl_tasks.config import S3Settings, StreamSettings

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


def day_of(
    settings: StreamSettings, asked: str | None, logical_date: datetime | None, run_after: datetime
) -> date:
    """The `day` parameter, else the day of the logical date, but never one that had not ended.

    A scheduled or backfilled run's logical date is the start of its day. A manual run has none, or
    the moment of its trigger, and either way gets the day that ended last.
    """
    if asked:
        return date.fromisoformat(asked)
    ended = settings.last_ended_day(run_after)
    return min(logical_date.astimezone(settings.zone).date(), ended) if logical_date else ended


def task_client(settings: S3Settings) -> "S3Client":
    """From the Airflow connection in the settings, else from boto3's usual chain."""
    from fdesl_tasks.storage.s3 import client_config, default_client

    if settings.connection_id is None:
        return default_client(settings)

    from airflow.providers.amazon.aws.hooks.s3 import S3Hook

    S3Hook.get_connection(settings.connection_id)  # the hook itself would fall back to the chain in silence
    hook = S3Hook(settings.connection_id, region_name=settings.region)
    endpoint = settings.endpoint_url or hook.conn_config.get_service_endpoint_url("s3")
    config = hook.config.merge(client_config(settings))
    session = hook.get_session(region_name=hook.region_name)
    client: S3Client = session.client("s3", endpoint_url=endpoint, config=config, verify=hook.verify)
    return client

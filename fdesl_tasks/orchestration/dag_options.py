"""What a stream's settings give its DAG: each task's placement for Airflow's executors, and the runbook."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from fdesl_tasks.common.packages import require_extra
from fdesl_tasks.config import StreamSettings
from fdesl_tasks.config.stream import Placement, Pod


def longest_wait(settings: StreamSettings) -> timedelta:
    """How long a run waits for its files, and for the days before it while none of them gets on."""
    return timedelta(hours=settings.complete.deadline_hours + 12)


def placed(place: Placement, *, needs_gpu: bool) -> dict[str, Any]:
    options = {
        "queue": place.queue,
        "pool": place.pool,
        "execution_timeout": timedelta(minutes=place.timeout_minutes),
    }
    if not (pod := place.kubernetes):
        return options
    gpus = int(needs_gpu) if pod.gpus is None else pod.gpus
    return options | {"executor_config": {"pod_override": _pod_override(pod, gpus)}}


def _pod_override(pod: Pod, gpu_count: int) -> Any:
    require_extra("kubernetes", "The setting `kubernetes`")
    from kubernetes.client import models as k8s

    gpus = {pod.gpu_resource: str(gpu_count)} if gpu_count else {}
    resources = k8s.V1ResourceRequirements(requests=pod.requests | gpus, limits=gpus)
    tolerations = [
        k8s.V1Toleration(
            **each.model_dump() | {"operator": each.operator or ("Equal" if each.value else "Exists")}
        )
        for each in pod.tolerations
    ]
    return k8s.V1Pod(
        spec=k8s.V1PodSpec(
            containers=[k8s.V1Container(name="base", image=pod.image, resources=resources)],
            node_selector=pod.node_selector or None,
            tolerations=tolerations or None,
        )
    )


_TEMPLATE = Path(__file__).with_name("runbook.md").read_text()


def runbook(name: str, settings: StreamSettings) -> str:
    alerts = settings.alerts
    ways = {"webhook": alerts.webhook, "Slack": alerts.slack, "e-mail": alerts.email}
    used = " and ".join(way for way, setting in ways.items() if setting)
    return _TEMPLATE.format(
        name=name,
        timezone=settings.timezone,
        hours=settings.complete.deadline_hours,
        queue=settings.training.queue,
        alerts=f"Alerts go out by {used}." if used else "Nobody is alerted until `alerts` is set.",
    )

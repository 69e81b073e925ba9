"""From a stream's settings to Airflow's notifiers.

Each is given its finished message through `notify`. Calling it would render the message as a Jinja
template, and so run whatever a feature's name or a bad cell holds.
"""

import html
from functools import partial

from airflow.sdk import Connection, Context
from airflow.sdk.log import mask_secret

from fdesl_tasks.config.outputs import Alerts
from fdesl_tasks.monitoring.alerts import Alert
from fdesl_tasks.monitoring.outbox import Sender

_TIMEOUT_SECONDS = 20


def senders(settings: Alerts, page: str | None) -> dict[str, Sender]:
    """By destination. `page` is the address of the stream's tab, where that is known."""
    wanted = {
        "webhook": settings.webhook and partial(_post, settings.webhook, page),
        "slack": settings.slack and partial(_slack, settings.slack, page),
        "email": settings.email and partial(_email, settings, page),
    }
    return {name: sender for name, sender in wanted.items() if sender}


def _post(connection: str, page: str | None, alert: Alert) -> None:
    from airflow.providers.http.notifications.http import HttpNotifier

    # Many services keep their token in the address, which the error of a failed request quotes.
    address = (Connection.get(connection).host or "").split("://")[-1]
    for part in address.partition("/")[2].split("?"):
        mask_secret(part)
    body = {**alert.model_dump(mode="json"), "text": alert.text, "page": page}
    notifier = HttpNotifier(http_conn_id=connection, json=body, extra_options={"timeout": _TIMEOUT_SECONDS})
    notifier.notify(Context())


def _slack(connection: str, page: str | None, alert: Alert) -> None:
    from airflow.providers.slack.notifications.slack_webhook import SlackWebhookNotifier

    text = html.escape(alert.text, quote=False)
    blocks = [{"type": "section", "text": {"type": "plain_text", "text": alert.text, "emoji": False}}]
    if page:
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": f"<{page}|The stream's page>"}})
    notifier = SlackWebhookNotifier(
        slack_webhook_conn_id=connection, text=text, blocks=blocks, timeout=_TIMEOUT_SECONDS
    )
    notifier.notify(Context())  # type: ignore[no-untyped-call]


def _email(settings: Alerts, page: str | None, alert: Alert) -> None:
    from airflow.providers.smtp.notifications.smtp import SmtpNotifier

    lines = [html.escape(line) for line in alert.lines]
    if page:
        lines.append(f'<a href="{html.escape(page)}">The stream\'s page</a>')
    body = "".join(f"<p>{line}</p>" for line in lines)
    notifier = SmtpNotifier(
        to=list(settings.email), subject=alert.subject, html_content=body, smtp_conn_id=settings.smtp
    )
    notifier.notify(Context())

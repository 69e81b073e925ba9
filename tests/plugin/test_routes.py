import ast
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from fdesl_tasks import orchestration
from fdesl_tasks.storage import keys
from tests.support.site import day

pytestmark = [pytest.mark.integrations, pytest.mark.xdist_group("airflow-up")]

SITE = "/fdesl/dags/fdesl_site"


@pytest.fixture
def addresses(airflow):
    """One for each route that the source declares, so that a new route cannot go untested."""
    source = ast.parse((Path(orchestration.__file__).parent / "plugin" / "routes.py").read_text())
    routes = [
        decorator.args[0].value
        for node in source.body
        for decorator in getattr(node, "decorator_list", ())
        if isinstance(decorator, ast.Call) and decorator.func.attr != "exception_handler"
    ]
    assert len(routes) >= 7
    values = {"dag_id": "fdesl_site", "day": day(4), "run": airflow.site.ledger.days[day(4)].run}
    return [f"/fdesl{route.format(**values)}?run_id=none&show=scores" for route in routes]


def statuses(client, addresses):
    return {address: client.get(address, follow_redirects=True).status_code for address in addresses}


def test_every_route_needs_a_login(airflow, addresses):
    assert statuses(airflow.client(), addresses) == dict.fromkeys(addresses, 401)


def test_every_route_refuses_a_user_without_a_role(airflow, addresses):
    assert statuses(airflow.client("nobody"), addresses) == dict.fromkeys(addresses, 403)


def test_every_route_answers_an_admin(airflow, addresses):
    expected = {address: 404 if "/run?" in address else 200 for address in addresses}
    assert statuses(airflow.client("admin"), addresses) == expected


def test_the_reader_of_one_dag_sees_nothing_of_another(airflow, addresses):
    client = airflow.client("neighbour")
    theirs = [f"{address}&dag_id=fdesl_other" for address in addresses if "fdesl_site" in address]
    assert statuses(client, theirs) == dict.fromkeys(theirs, 403)
    assert client.get("/fdesl/dags/fdesl_other").status_code == 200
    rows = BeautifulSoup(client.get("/fdesl/").text, "html.parser").select("[data-stream]")
    assert [row["data-stream"] for row in rows] == ["other"]


@pytest.mark.parametrize("path", ["docs", "redoc", "openapi.json"])
def test_the_framework_adds_no_open_route(airflow, path):
    assert airflow.client().get(f"/fdesl/{path}").status_code == 404


def test_no_route_serves_a_key_outside_the_reports(airflow):
    client, run = airflow.client("admin"), airflow.site.ledger.days[day(4)].run
    paths = [
        f"{SITE}/ledger.json",
        f"{SITE}/docs/..%2F..%2Fledger.json",
        f"{SITE}/docs/%2E%2E/%2E%2E/live.json",
        f"{SITE}/docs/{day(4)}-..%2F..%2F..%2Fsecret.html",
        f"{SITE}/docs/{day(4)}-secret.html",
        f"{SITE}/days/..%2F..%2Fledger.json",
        f"/fdesl/dags/fdesl_other/docs/{day(4)}-{run}.html",
        f"/fdesl/dags/fdesl_other%2F..%2Fsite/docs/{day(4)}-{run}.html",
    ]
    assert set(statuses(client, paths).values()) <= {404, 422}


def test_a_stored_page_may_run_no_script(airflow):
    answer = airflow.client("admin").get(f"{SITE}/days/{day(4)}/validation", follow_redirects=True)
    run = airflow.site.ledger.days[day(4)].run
    assert answer.content == airflow.site.stream.store.read(keys.docs_page(day(4), run))
    policy = answer.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "script-src" not in policy


def test_the_tab_of_a_foreign_dag_says_so(airflow):
    answer = airflow.client("admin").get("/fdesl/dags/payroll")
    assert answer.status_code == 404
    assert "payroll is not the DAG of an fdesl stream" in answer.text


def test_the_plugin_is_registered_once(airflow):
    client = airflow.client("admin")
    names = [plugin["name"] for plugin in client.get("/api/v2/plugins").json()["plugins"]]
    assert names.count("fdesl") == 1
    assert client.get("/api/v2/plugins/importErrors").json()["import_errors"] == []


def test_a_shared_link_leads_to_the_login_and_names_the_way_back(airflow):
    address = f"{SITE}/days/{day(4)}"
    answer = airflow.client().get(address, headers={"Accept": "text/html"}, follow_redirects=True)
    assert (answer.url.path, answer.url.params["next"]) == ("/auth/login", address)


@pytest.mark.parametrize(
    ("user", "path", "status", "words"),
    [
        ("admin", f"{SITE}/days/2026-13-45", 422, "2026-13-45 is not a day"),
        ("admin", f"{SITE}/days/{day(4)}/", 200, "switched off yet?"),
        ("admin", f"{SITE}/", 200, "Live model"),
        ("admin", f"{SITE}/nights", 404, "no page at this address"),
        ("neighbour", SITE, 403, "may not read this DAG"),
    ],
)
def test_every_address_gives_a_page(airflow, user, path, status, words):
    answer = airflow.client(user).get(path, follow_redirects=True)
    assert (answer.status_code, answer.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
    assert words in answer.text


def test_a_damaged_store_gives_a_page_with_the_remedy(airflow):
    client, store = airflow.client("admin"), airflow.site.stream.store
    sound = store.read(keys.LEDGER)
    store.put(keys.LEDGER, sound[:100])
    try:
        answers = [client.get(path) for path in (SITE, "/fdesl/")]
    finally:
        store.put(keys.LEDGER, sound)
    assert [answer.status_code for answer in answers] == [503, 200]
    assert all("fdesl repair site" in answer.text for answer in answers)


@pytest.mark.parametrize(
    ("user", "headers", "status"),
    [
        (None, {"Sec-Fetch-Site": "same-origin"}, 401),
        ("reader", {"Sec-Fetch-Site": "same-origin"}, 403),
        ("admin", {"Sec-Fetch-Site": "same-site"}, 403),
        ("admin", {"Origin": "http://other.invalid"}, 403),
        ("admin", {"Origin": "null"}, 403),
        ("admin", {}, 403),
        ("admin", {"Origin": "own"}, 303),
    ],
)
def test_saving_needs_the_right_to_edit_and_our_own_page(airflow, user, headers, status):
    store, address = airflow.site.stream.store, f"{SITE}/requests/{day(4)}"
    form = BeautifulSoup(airflow.client("admin").get(address).text, "html.parser").select_one("form")
    fields = {field["name"]: field["value"] for field in form.select("[name]")}
    headers = {name: airflow.url if value == "own" else value for name, value in headers.items()}
    assert airflow.client(user).post(address, data=fields, headers=headers).status_code == status
    assert (store.get(keys.answers(day(4))) is not None) == (status == 303)
    store.delete([keys.answers(day(4))])

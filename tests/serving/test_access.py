import pytest

from cxrmate.cli.main import main
from cxrmate.serving.access import Access


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_only_loopback_may_go_without_a_token(host):
    with pytest.raises(ValueError, match="needs a token"):
        Access().check_address(host)
    Access("secret").check_address(host)


def test_the_command_refuses_before_it_loads_a_model(capsys, monkeypatch):
    monkeypatch.setenv("CXRMATE_TOKEN", "")
    assert main(["serve", "--host", "0.0.0.0", "--model", "absent"]) == 1
    assert "CXRMATE_TOKEN" in capsys.readouterr().err


def test_a_token_guards_all_but_health(start, post, files):
    with start(access=Access("secret")) as client:
        assert client.get("/health").json() == {"status": "ok"}
        assert client.head("/health").status_code == 200
        for header in ("", "Bearer wrong", "Bearer", "secret", "Basic !", "Basic c2VjcmV0Og=="):
            headers = {"Authorization": header}
            assert post(client, files / "0.png", headers=headers).status_code == 401
            assert client.get("/", headers=headers).status_code == 401
        assert post(client, files / "0.png", headers={"Authorization": "Bearer secret"}).status_code == 200
        assert client.get("/", auth=("anyone", "secret")).status_code == 200
        assert "token" in client.get("/openapi.json", auth=("", "secret")).json()["components"]["securitySchemes"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "site.example"}, 403),
        ({"Origin": "http://site.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
    ],
)
def test_other_sites_cannot_use_a_local_server(client, post, files, headers, status):
    assert post(client, files / "0.png", headers=headers).status_code == status


def test_a_space_answers_to_its_own_name(start, post, files):
    with start(access=Access(open=True)) as client:
        for origin, status in (("https://space.example", 200), ("https://site.example", 403)):
            answer = post(client, files / "0.png", headers={"Host": "space.example", "Origin": origin})
            assert answer.status_code == status


def test_only_the_pages_own_files_are_served(client):
    script = client.get("/static/page.js")
    assert script.headers["Content-Type"].startswith("text/javascript")
    assert script.headers["Content-Security-Policy"].startswith("default-src 'self';")
    for path in ("/static/%2e%2e/api.py", "/static/", "/docs"):
        answer = client.get(path)
        assert (answer.status_code, "no such address" in answer.json()["error"]) == (404, True)
    assert client.post("/", content=b"x").status_code == client.get("/v1/reports").status_code == 405

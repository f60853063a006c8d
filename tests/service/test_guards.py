import re

import pytest

from tests.server import serve


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
    ],
)
def test_other_sites_are_refused(server, headers):
    assert (
        server.json("POST", "/api/datasets", 403, content=b"x\n1\n", headers=headers)["code"]
        == "forbidden"
    )
    assert server.http.get("/", headers=headers).status_code == 403


@pytest.mark.parametrize("host", ["localhost:9", "[::1]:8000", "127.0.0.1"])
def test_every_name_for_loopback_is_accepted(server, host):
    response = server.http.get("/", headers={"Host": host, "Origin": f"http://{host}"})
    assert response.status_code == 200
    assert "script-src 'self';" in response.headers["content-security-policy"]


def test_off_loopback_a_token_is_made_and_demanded(tmp_path):
    with serve(tmp_path / "data", host="0.0.0.0") as server:
        http, token = server.http, re.search(r"Token: (\S+)", server.log)[1]
        for offered in (
            {},
            {"Authorization": "Bearer wrong"},
            {"Cookie": f"leastwise_session={token}"},
        ):
            assert http.post("/api/datasets", content=b"x\n1\n", headers=offered).status_code == 401
        bearer = {"Authorization": f"Bearer {token}", "Host": "leastwise.example"}
        assert http.get("/api/runs", headers=bearer).status_code == 200
        assert (
            http.get("/api/runs", headers={**bearer, "Origin": "https://other.example"}).status_code
            == 403
        )

        assert http.get("/runs/1?x=a").headers["location"] == "/signin?next=%2Fruns%2F1%3Fx%3Da"
        assert http.post("/signin", data={"token": "wrøng"}).status_code == 401
        for wanted, given in (
            ("/runs/1?x=a",) * 2,
            ("//other.example", "/"),
            ("/\\other.example", "/"),
        ):
            response = http.post("/signin", params={"next": wanted}, data={"token": token})
            assert response.headers["location"] == given
        assert "HttpOnly" in response.headers["set-cookie"]
        assert token not in response.headers["set-cookie"]
        assert http.get("/").status_code == 200


def test_sizes_past_a_limit_are_refused(tmp_path):
    limits = {"max_upload_bytes": 1000, "max_request_bytes": 100, "max_columns": 3}
    with serve(tmp_path / "data", **limits) as server:
        for path, size in ("/api/datasets", 1001), ("/api/runs", 101):
            for content in b"1" * size, iter([b"1" * size]):  # with and without a stated length
                assert "LEASTWISE_MAX" in server.json("POST", path, 413, content=content)["detail"]
        assert "the limit is 3" in server.upload(b"a,b,c,d\n1,2,3,4\n", status=413)["detail"]
        assert not list((server.data_dir / "datasets").iterdir())

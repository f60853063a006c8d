import asyncio
import logging
import re
import sys

import httpx

from app.logs import Formatter
from app.main import create_app
from app.settings import Settings
from tests.server import serve


def test_logs_name_requests_and_runs_and_hold_no_secret(tmp_path):
    with serve(tmp_path / "data", token="TOKEN1", predict_token="TOKEN2", workers=1) as server:
        server.http.get("/api/runs?token=TOKEN1", headers={"Authorization": "Bearer TOKEN2"})
        server.http.post("/signin", data={"token": "TOKEN1"})
        for path in "/TOKEN1", "/api/runs/TOKEN1":
            assert server.http.get(path).status_code == 404
        table = {"g": ["CELL1", "CELL2"] * 3, "y": [7654321, 2, 3, 4, 5, 6]}
        spec = {"dataset": server.upload(table, missing="CELL3")["id"], "formula": "y ~ g"}
        server.json("POST", "/api/runs", 422, json=spec | {"where": 'g == "CELL4"'})
        answer = server.http.post("/api/runs", json=spec)
        server.predict(answer.json(), {"g": "CELL5"})
    request, run = answer.headers["x-request-id"], answer.json()["id"]
    for line in f"request={request} Queued run={run}", f"request={request} POST /api/runs 201":
        assert line in server.log
    assert f"run={run} Done" in server.log
    assert "GET /api/runs/{run_id} 404" in server.log
    assert not re.findall("TOKEN|CELL|7654321", server.log)


def test_an_internal_error_names_its_request(tmp_path):
    app = create_app(Settings(data_dir=tmp_path))
    app.add_api_route("/api/broken", lambda: 1 / 0)
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    client = httpx.AsyncClient(transport=transport, base_url="http://localhost")
    for path, status in ("/api/broken", 500), ("/api/absent", 404):
        response = asyncio.run(client.get(path))
        assert (response.status_code, len(response.headers["x-request-id"])) == (status, 12)
        assert response.headers["x-content-type-options"] == "nosniff"


def test_a_traceback_leaves_out_what_the_error_quotes():
    cell = "SEC" + "RET"
    try:
        float(cell)
    except ValueError:
        record = logging.makeLogRecord({"msg": "failed", "exc_info": sys.exc_info()})
    text = Formatter().format(record)
    assert ("ValueError" in text, "float(cell)" in text, cell in text) == (True, True, False)

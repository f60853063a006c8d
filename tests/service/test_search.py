"""A search as a stored run."""

import numpy as np
import pandas as pd

from tests.fitting import mixed_table
from tests.server import wait_until


def test_a_search_is_an_ordinary_run(server):
    data = mixed_table().assign(z=lambda own: own.z.mask(own.index < 3))
    dataset = server.upload(data.to_csv(index=False).encode())
    run = server.run(dataset, None, search={"target": "y"})
    path, chosen = f"/api/runs/{run['id']}", run["candidates"][run["selected"]]
    assert "g:" in chosen["formula"]
    assert server.json("POST", "/api/runs", 201, json=run["spec"])["verdict"] == run["verdict"]
    alone = server.json("POST", "/api/runs", 201, json=chosen["spec"])
    assert server.get("/api/comparison", run=[run["id"], alone["id"]])["comparable"]
    held = server.get(f"{path}/diagnostics")["held_out"][0]
    errors = np.subtract(held["actual"], held["predicted"])
    assert np.isclose(np.mean(errors**2), chosen["cv"]["mse"])
    for route in "learning_curve", "report", "export?format=excel", "tables/candidates.csv":
        assert server.http.get(f"{path}/{route}").status_code == 200
    assert run["id"] in [own["id"] for own in server.get("/api/runs", q="search y")["items"]]
    assert server.submit(dataset, None, 422, search={"target": "g"})["field"] == "search.target"


def test_a_search_shows_progress_and_can_be_cancelled(server):
    x = np.random.default_rng(0).uniform(1, 4, (24, 15_000)).round(3)
    y = np.sin(3 * x).sum(axis=0) + (x[1:] * x[:-1]).sum(axis=0)
    table = pd.DataFrame(x.T).add_prefix("x").assign(y=y).to_csv(index=False).encode()
    run = server.submit(server.upload(table), None, 202, wait=0, search={"target": "y"})
    path = f"/api/runs/{run['id']}"
    wait_until(lambda: server.get(path)["progress"] > 0)
    assert server.json("POST", f"{path}/cancel")["status"] == "cancelled"

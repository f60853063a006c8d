"""The docs name every setting and route, and their examples work."""

import html
import json
import re
import subprocess
from pathlib import Path

import pytest

from app.core.checks.findings import CODES
from app.core.spec import RunSpec
from app.settings import Settings
from app.tables.options import ReadOptions
from tests.fitting import fit, mixed_table
from tests.server import serve

ROOT = Path(__file__).parent.parent


def doc(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def test_every_setting_is_documented():
    documented = set(re.findall(r"^\| `LEASTWISE_(\w+)`", doc("operations"), re.MULTILINE))
    assert documented == {name.upper() for name in Settings.model_fields}


def test_every_finding_is_documented():
    assert re.findall(r"^\| `(\w+)` \|", doc("checking").split("\n## ")[1], re.MULTILINE) == [
        *CODES
    ]


def test_every_reading_option_is_documented():
    assert all(f"| `{name}` |" in doc("tables") for name in ReadOptions.model_fields)


def test_every_route_and_spec_field_is_documented(server):
    paths = server.get("/api/openapi.json")["paths"]
    routes = {
        f"{m.upper()} {re.sub(r'[a-z]+_id', 'id', path)}" for path in paths for m in paths[path]
    }
    assert set(re.findall(r"^\| `([A-Z]+ /\S+)`", doc("api"), re.MULTILINE)) == routes
    assert all(f"`{name}`" in doc("api") for name in RunSpec.model_fields)


@pytest.mark.parametrize("row", re.findall(r"^\| `\S+ ~ .*", doc("formulas"), re.MULTILINE))
def test_formula_examples_give_the_names_listed(row):
    formulas, _, names = (re.findall(r"`(.+?)`", cell) for cell in row.split("|")[1:4])
    for formula in formulas:
        assert (
            set(names) <= fit(mixed_table().assign(day="2024-01-31"), formula).coefficients().keys()
        )


def test_the_api_examples_work(server):
    spec, rows = (
        json.loads(re.search(r"```json(.+?)```", doc(name), re.DOTALL)[1])
        for name in ("api", "using")
    )
    spec["dataset"] = server.upload(mixed_table().to_dict("list"))["id"]
    run = server.json("POST", "/api/runs", 201, json=spec)
    assert server.predict(run, *rows.pop("rows"), **rows)[0]["status"] == "ok"


def test_the_readme_calls_work(server, plant):
    spec, rows = re.findall(r"-d '(.+)'", (ROOT / "README.md").read_text(encoding="utf-8"))
    run = server.json("POST", "/api/runs", 201, content=spec.replace("DATASET_ID", plant["id"]))
    answer = server.json("POST", f"/api/runs/{run['id']}/predict", content=rows)
    assert answer["predictions"][0]["value"] == pytest.approx(3.38)


def test_the_reference_s_examples_work(tmp_path):
    with serve(tmp_path / "data", workers=1) as server:
        page = server.http.get("/docs").text
        lines = map(html.unescape, re.findall(r'tabindex="0">(curl .*?)</pre>', page))
        first, *others = sorted(lines, key=lambda line: "PUT" not in line)  # it makes the name
        dataset = server.upload({"year": [1, 2, 3, 4], "height": [1, 2.1, 2.9, 4]})
        run, other = (server.run(dataset, "height ~ year")["id"] for _ in range(2))
        ids = {"OTHER_RUN_ID": other, "RUN_ID": run, "DATASET_ID": dataset["id"]}
        assert len(others) > 25
        for line in first, *(own for own in others if "DELETE" not in own):
            line = re.sub("|".join(ids), lambda found: ids[found[0]], line)
            subprocess.run(f"{line} -sSf --noproxy '*' -o /dev/null", shell=True, check=True)

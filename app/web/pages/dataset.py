"""A dataset's page: its preview, its scatter plot and the model builder."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from app.core.equations.catalogue import catalogue
from app.core.families import unfit_as_input
from app.core.table import ColumnSummary
from app.services import datasets
from app.services.plots import MOST_COLOURS, dataset_scatter
from app.services.runs import list_runs
from app.web.charts.scatter import scatter_chart
from app.web.dependencies import CurrentWorkspace
from app.web.rendering import render

router = APIRouter()
PREVIEW_ROWS = 8


@router.get("/datasets/{dataset_id}")
def dataset_page(
    workspace: CurrentWorkspace,
    dataset_id: str,
    x: str | None = None,
    y: str | None = None,
    colour: str | None = None,
) -> HTMLResponse:
    dataset = datasets.get_dataset(workspace, dataset_id)
    usable = [c for c in dataset.columns if not unfit_as_input(c, dataset.n_rows)]
    numbers = [c.name for c in dataset.columns if c.type == "number" and c.minimum is not None]
    categories = [c.name for c in usable if c.type == "category"]
    y = y if y in numbers else numbers[-1] if numbers else None
    x = x or _likeliest_input([c for c in usable if c.name != y], dataset.n_rows)
    if colour is None:
        colour = next((c.name for c in usable if 1 < (c.n_levels or 0) <= MOST_COLOURS), "")
    chart = None
    if x and y:
        scatter = dataset_scatter(workspace, dataset, x, y, colour or None)
        chart = scatter_chart(scatter, f"{y} against {x}")
    return render(
        "dataset.html",
        twin=f"/api/datasets/{dataset.id}",
        dataset=dataset,
        preview=datasets.get_rows(workspace, dataset, 0, PREVIEW_ROWS).items,
        numbers=numbers,
        categories=categories,
        view={"x": x, "y": y, "colour": colour},
        chart=chart,
        equations=catalogue("{x}", "{y}", {own.name for own in dataset.columns}),
        used_by=datasets.count_runs(workspace, dataset.id),
        marker=next((c.name for c in usable if "test" in c.common_levels), None),
        runs=list_runs(workspace, 10, dataset_id=dataset.id),
        others=[d for d in datasets.list_datasets(workspace, 30).items if d.id != dataset.id],
    )


def _likeliest_input(columns: list[ColumnSummary], n_rows: int) -> str | None:
    """The first that is a quantity, and does not just count the rows."""

    def doubts(column: ColumnSummary) -> tuple[bool, bool]:
        is_counter = (column.minimum, column.maximum) in {(0, n_rows - 1), (1, n_rows)}
        return column.type == "category", is_counter

    return min(columns, key=doubts).name if columns else None

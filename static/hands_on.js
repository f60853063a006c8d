// Moves the curve, its residuals and the SSE as parameters are changed by hand or by step.
import { call, showProblem, startRun } from "./api.js";
import { changeLayers } from "./charts.js";
import { withGaps } from "./plot.js";

const COMPARED = ["exact", "coordinate", "gradient", "sgd", "adagrad", "adam"];
const byId = (id) => document.getElementById(id);
const sliders = () => [...document.querySelectorAll("#by-hand [data-parameter]")];

function show(parameters, { sse, curves, fitted }) {
  curves.forEach((y, i) => changeLayers(`curve-${i}`, () => ({ y: withGaps(y) })));
  changeLayers("residuals", () => ({ y1: withGaps(fitted) }));
  changeLayers("here", ({ axes: [axes] }) => {
    const [x, y] = axes.map((name) => withGaps([name === null ? sse : parameters[name]]));
    return { x, y };
  });
  const within = sse !== null && sse <= byId("tolerance").valueAsNumber;
  byId("sse").textContent = sse === null ? "undefined" : +sse.toPrecision(5);
  byId("within").textContent = within ? "within tolerance" : "above tolerance";
  byId("within").className = `tag ${within ? "selected" : "overfitting"}`;
}

let waiting = false;
let stale = false;

/** One request at a time; changes made meanwhile are sent together after it. */
export async function tryParameters() {
  const section = byId("hands-on");
  stale = waiting;
  if (!section || waiting) return;
  const pairs = sliders().map((row) => [row.dataset.parameter, row.querySelector("input").valueAsNumber]);
  if (pairs.some(([, value]) => Number.isNaN(value))) return;
  const parameters = Object.fromEntries(pairs);
  const body = JSON.stringify({ ...JSON.parse(section.dataset.request), parameters });
  waiting = true;
  try {
    const trial = await call(section.dataset.address, { method: "POST", body });
    if (section.isConnected) show(parameters, trial);
  } catch (problem) {
    showProblem(section.querySelector(".problem"), problem);
  }
  waiting = false;
  if (stale) tryParameters();
}

function goToStep(position) {
  const { step, parameters } = JSON.parse(byId("trace").text)[position];
  byId("step-number").value = step;
  changeLayers("step", () => ({ x: [step] }));
  for (const row of sliders()) {
    for (const input of row.querySelectorAll("input")) input.value = +parameters[row.dataset.parameter].toPrecision(9);
  }
}

document.addEventListener("input", ({ target }) => {
  if (!target.closest("#by-hand")) return;
  if (target.id === "step") goToStep(target.valueAsNumber);
  for (const twin of target.closest("[data-parameter]")?.querySelectorAll("input") ?? []) {
    if (twin !== target) twin.value = +target.valueAsNumber.toPrecision(5);
  }
  tryParameters();
});

document.addEventListener("click", async ({ target }) => {
  if (target.id !== "compare") return;
  const { formula, solver, ...spec } = JSON.parse(target.dataset.spec);
  const others = COMPARED.filter((method) => method !== solver.method);
  const solvers = [solver, ...others.map((method) => ({ method, at: method === "exact" ? undefined : solver.at }))];
  try {
    await startRun({ ...spec, cv: null, formula: solvers.map((own) => ({ formula, solver: own })) });
  } catch (problem) {
    showProblem(byId("compare-problem"), problem);
  }
});

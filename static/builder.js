// The model builder: fields to formula, and form to spec.
import { attempt, onSubmit, startRun, usesName } from "./api.js";
import { complete, markingIn } from "./completion.js";
import { prepareLists } from "./keyboard.js";
import { gridSize, solverFields } from "./solver_fields.js";

const FORMULA_FIELDS = ["target", "input", "lowest", "highest", "split", "shape"];

const chosenTerm = (select) => select.selectedOptions[0].dataset.term;
const allInputs = (form) => [...form.querySelectorAll("[name=input]")];
const chosenInputs = (form) => allInputs(form).filter((box) => box.checked && !box.disabled);

/** "degree", unless a column has that name. */
function sweepName(form) {
  let name = "degree";
  while (allInputs(form).some((box) => box.value === name)) name += "_";
  return name;
}

function degrees({ elements: { lowest, highest } }) {
  const [low, high] = [lowest, highest].map((box) => Math.min(+box.value, 100)).sort((a, b) => a - b);
  return Array.from({ length: high - low + 1 }, (_, i) => low + i);
}

function inputTerms(form) {
  const [only, ...more] = degrees(form);
  const degree = more.length ? sweepName(form) : only;
  return chosenInputs(form).map(({ dataset: { term, type } }) =>
    type === "category" || degree === 1 ? term : `poly(${term}, ${degree})`,
  );
}

function buildFormula(form) {
  if (form.elements.shape.value) {
    const x = chosenInputs(form).find((box) => box.dataset.type !== "category")?.dataset.term ?? "x";
    const terms = { "{x}": x, "{y}": chosenTerm(form.elements.target) };
    return form.elements.shape.value.replace(/\{[xy]\}/g, (slot) => terms[slot]);
  }
  const terms = inputTerms(form);
  const split = chosenTerm(form.elements.split);
  let right = terms.join(" + ") || split || "1";
  if (split && terms.length) right = terms.length > 1 ? `${split}*(${right})` : `${split}*${right}`;
  return `${chosenTerm(form.elements.target)} ~ ${right}`;
}

/** A box for each main term, keeping the ticks that still apply. */
function listExemptions(form) {
  const ticked = new Set(new FormData(form).getAll("exempt"));
  const terms = [chosenTerm(form.elements.split), ...chosenInputs(form).map((b) => b.dataset.term)];
  const labels = terms.filter(Boolean).map((term) => {
    const label = document.createElement("label");
    const box = { type: "checkbox", name: "exempt", value: term, checked: ticked.has(term) };
    label.append(Object.assign(document.createElement("input"), box), term);
    return label;
  });
  form.querySelector("#exempt").replaceChildren(...labels);
}

/** Shows the fields that apply. Hidden ones are disabled, so that they are not validated. */
function showRelevant(form) {
  for (const part of form.querySelectorAll("[data-when]")) {
    const [name, values] = part.dataset.when.split("=");
    part.hidden = !values.split(",").includes(form.elements[name].value);
  }
  for (const field of form.querySelectorAll("[data-when] :is(input, select, textarea)")) {
    field.disabled = Boolean(field.closest("[data-when][hidden]"));
  }
  form.querySelector("#grid-size").value = gridSize(form.elements.ranges.value);
  const taken = [form.elements.target.value, form.elements.split.value];
  for (const box of allInputs(form)) box.parentElement.hidden = box.disabled = taken.includes(box.value);
}

function penaltyOf(data) {
  const typed = data.get("lambda").trim();
  // What is not a number goes to the server as text, and is refused by name.
  const values = typed.split(/[\s,;]+/).filter(Boolean).map((word) => (isFinite(word) ? +word : word));
  return {
    kind: data.get("penalty"),
    lambda: ["", "auto"].includes(typed) ? "auto" : values,
    standardize: data.has("standardize"),
    exempt: data.getAll("exempt"),
    l1_ratio: data.has("l1_ratio") ? +data.get("l1_ratio") : undefined,
  };
}

/** What a search and a formula share: which rows are used, and how they are judged. */
function rowFields(form) {
  const data = new FormData(form);
  const text = (name) => data.get(name)?.trim() || undefined;
  const tests = {
    fraction: { fraction: data.get("percent") / 100 },
    column: { column: data.get("test_column"), value: text("test_value") },
    dataset: { dataset: data.get("test_dataset") },
    none: null,
  };
  const folds = text("folds") && +text("folds");
  const cv = text("cv") && { kind: text("cv"), column: data.get("cv_column") ?? undefined, folds };
  return {
    dataset: form.dataset.dataset,
    test: tests[text("test")],
    cv: text("cv") === "none" ? null : cv,
    where: text("where"),
    weights: text("weights") && { value: text("weights"), kind: text("weight_kind") },
    standard_errors: { kind: data.get("errors"), column: data.get("cluster") ?? undefined },
  };
}

function buildSpec(form) {
  const data = new FormData(form);
  const formulas = data.get("formula").split("\n").map((line) => line.trim()).filter(Boolean);
  const swept = formulas.some((formula) => usesName(formula, sweepName(form)));
  return {
    ...rowFields(form),
    formula: formulas.length === 1 ? formulas[0] : formulas,
    sweep: swept ? { [sweepName(form)]: degrees(form) } : undefined,
    penalty: data.get("penalty") ? penaltyOf(data) : undefined,
    ...solverFields(data),
  };
}

export function startBuilder(form, showScatter) {
  const { formula, target, split } = form.elements;
  form.addEventListener("input", ({ target: field }) => {
    showRelevant(form);
    if (!FORMULA_FIELDS.includes(field.name)) return;
    // Changing the range of a sweep leaves the formula as it is, so hand edits survive that.
    const built = buildFormula(form);
    if (built !== formula.dataset.built) formula.value = formula.dataset.built = built;
    listExemptions(form);
    prepareLists();
    if (field === target) showScatter({ y: target.value });
    else if (field === split && split.value) showScatter({ colour: split.value });
    else if (field.checked) showScatter({ x: field.value });
  });
  complete(formula, allInputs(form).map((box) => box.dataset.term));
  onSubmit("builder", () => startRun(buildSpec(form)).catch(markingIn(formula)));
  const search = form.querySelector("#search");
  search.querySelector("button").addEventListener("click", () =>
    attempt(search, () => startRun({ ...rowFields(form), search: { target: target.value } })),
  );
  // Going back restores the fields after this script has run.
  addEventListener("pageshow", () => {
    showRelevant(form);
    listExemptions(form);
    prepareLists();
    formula.dataset.built = buildFormula(form);
    formula.value ||= formula.dataset.built;
    for (const button of form.querySelectorAll("button")) button.disabled = false;
    formula.readOnly = false;
  });
}

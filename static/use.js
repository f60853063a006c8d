// The forms that use a model: one prediction, a whole file, a curve read backwards, and a name.
import { attempt, call, element, onSubmit, reach, withCode } from "./api.js";
import { save } from "./charts.js";
import { announce } from "./keyboard.js";
import { changeView } from "./view.js";

export const opened = () => document.getElementById("view").dataset;

/** Enough digits to tell the value from the ends of its interval. */
function writer({ value, lower, upper }) {
  const resolved = Math.ceil(Math.log10(Math.abs(value / (upper - lower)))) + 2;
  const digits = Math.min(Math.max(lower === null || upper === null ? 5 : resolved || 5, 4), 12);
  const notation = value && (Math.abs(value) < 1e-5 || Math.abs(value) > 1e12) ? "scientific" : "standard";
  return (number) => number.toLocaleString("en", { maximumSignificantDigits: digits, notation });
}

const asDate = (days) => new Date(days * 86_400_000).toISOString().slice(0, 16).replace("T", " ");

function range({ lower, upper }, write) {
  if (lower === null) return upper === null ? "" : `up to ${write(upper)}`;
  return upper === null ? `from ${write(lower)}` : `${write(lower)} to ${write(upper)}`;
}

function typedInputs(form) {
  const boxes = [...form.querySelectorAll("[data-input]")].filter((box) => box.value.trim());
  return Object.fromEntries(boxes.map((box) => [box.dataset.input, box.value]));
}

async function ask(route, form, fields) {
  const { run, candidate } = opened();
  const body = JSON.stringify({ candidate: +candidate, level: +form.elements.level.value, ...fields });
  return (await call(`${run}/${route}`, { method: "POST", body })).predictions;
}

onSubmit("predict", async (form) => {
  const { level, interval } = form.elements;
  const [found] = await ask("predict", form, { rows: [typedInputs(form)], interval: interval.value });
  const [box, write] = [form.querySelector(".answer"), writer(found)];
  box.replaceChildren(element("strong", found.value === null ? "No prediction" : write(found.value)));
  if (found.lower !== null) box.append(element("span", `${level.selectedOptions[0].text} interval: ${range(found, write)}`));
  if (found.message) box.append(Object.assign(withCode("p", found.message), { className: "caution" }));
  box.hidden = false;
  announce(box.innerText);
});

onSubmit("invert", async (form) => {
  const values = form.elements.values.value.split(/[\n\t;]|,\s/).map((text) => text.trim()).filter(Boolean);
  const replicates = form.elements.replicates.valueAsNumber;
  const table = form.querySelector("table");
  const rows = (await ask("invert", form, { values, replicates, given: typedInputs(form) })).map((found, i) => {
    const write = table.dataset.type === "date" ? asDate : writer(found);
    const figures = [values[i], found.value === null ? "–" : write(found.value), range(found, write)];
    const row = element("tr", "");
    row.append(...figures.map((text) => Object.assign(element("td", text), { className: "figure" })));
    row.append(Object.assign(withCode("td", found.message ?? ""), { className: "wrap" }));
    return row;
  });
  table.tBodies[0].replaceChildren(...rows);
  table.parentElement.hidden = false;
  table.parentElement.focus();
});

onSubmit("serve", async (form) => {
  const name = form.elements.name.value.trim();
  const { run, candidate } = opened();
  const taken = (await call("/api/models")).items.some((own) => own.name === name);
  if (taken && !confirm(`${name} is in use. Move its callers to this model?`)) return;
  const body = JSON.stringify({ run: run.split("/").pop(), candidate: +candidate });
  await call(`/api/models/${encodeURIComponent(name.replaceAll("/", " "))}`, { method: "PUT", body });
  await changeView({}, `${name} now points at this model.`);
});

document.addEventListener("part-deleted", () => changeView({}, "The name is deleted."));

document.addEventListener("change", ({ target }) => {
  if (target.id !== "predict-file" || !target.files.length) return;
  const { form, files: [file] } = target;
  attempt(form, async () => {
    const { run, candidate } = opened();
    const query = new URLSearchParams({ candidate, level: form.elements.level.value, interval: form.elements.interval.value });
    const body = new FormData();
    body.append("file", file);
    const answer = await reach(`${run}/predict?${query}`, { method: "POST", body });
    save(await answer.blob(), `${file.name.replace(/\.\w+$/, "")}-predictions.csv`);
  }).then(() => (target.value = ""));
});

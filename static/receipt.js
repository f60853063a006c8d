// Reads a dataset's kept file again, with a decision changed.
import { readTable } from "./reading.js";

const TYPE_OPTIONS = ["number", "date", "category", "verbatim"];
const receipt = document.getElementById("receipt");
const form = document.getElementById("reread");
const currentQuery = () => JSON.parse(receipt.dataset.query);

/** Lists grow and single values are replaced. A column keeps only its newest type. */
function readWith(options) {
  const query = currentQuery();
  const retyped = TYPE_OPTIONS.flatMap((type) => options[type] ?? []);
  for (const type of TYPE_OPTIONS) query[type] = (query[type] ?? []).filter((name) => !retyped.includes(name));
  for (const [name, value] of Object.entries(options)) {
    query[name] = Array.isArray(value) ? [...(query[name] ?? []), ...value] : value;
  }
  readTable(query);
}

receipt.addEventListener("click", ({ target }) => {
  if (target.dataset.options) readWith(JSON.parse(target.dataset.options));
});

document.addEventListener("change", ({ target }) => {
  if (target.dataset.column) readWith({ [target.value]: [target.dataset.column] });
});

form.querySelector("button").disabled = false;
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const query = currentQuery();
  for (const [name, value] of new FormData(form)) {
    if (value === "") delete query[name];
    else query[name] = name === "missing" ? value.split(";").map((marker) => marker.trim()) : value;
  }
  readTable(query);
});

// Rerun a run with changes, or rename it.
import { call, onSubmit, startRun, usesName } from "./api.js";
import { complete, markingIn } from "./completion.js";

function readSpec(form) {
  try {
    return JSON.parse(form.elements.spec.value);
  } catch (fault) {
    throw { detail: `The settings are not valid JSON: ${fault.message}` };
  }
}

const itemsOf = (spec) => [spec.formula ?? []].flat();
const textOf = (item) => (item.formula ?? item).replaceAll("\n", " ");

/** A line keeps the settings of the item with its text or, failing that, of the one in its place. */
function withFormulas(spec, lines) {
  const unclaimed = itemsOf(spec);
  const claim = (at) => (at < 0 ? undefined : unclaimed.splice(at, 1, undefined)[0]);
  const same = lines.map((line) => claim(unclaimed.findIndex((own) => own && textOf(own) === line)));
  const used = (sweep, texts) => {
    const kept = Object.entries(sweep ?? {}).filter(([name]) => texts.some((text) => usesName(text, name)));
    return kept.length ? Object.fromEntries(kept) : null;
  };
  const items = lines.map((formula, i) => {
    const item = same[i] ?? unclaimed[i];
    if (!item?.formula) return formula;
    return { ...item, formula, sweep: item.sweep && used(item.sweep, [formula]) };
  });
  const formula = items.length === 1 && !items[0].formula ? items[0] : items;
  return { ...spec, formula, sweep: used(spec.sweep, lines) };
}

// The form comes and goes with its tab.
document.addEventListener("focusin", ({ target: box }) => {
  if (!box.dataset?.terms) return;
  complete(box, JSON.parse(box.dataset.terms));
  delete box.dataset.terms;
});

onSubmit("rerun", (form) => {
  const box = form.elements.formula;
  const lines = box.value.split("\n").map((line) => line.trim()).filter(Boolean);
  const spec = box.value === box.defaultValue ? readSpec(form) : withFormulas(readSpec(form), lines);
  return startRun(spec).catch(markingIn(box));
});

onSubmit("rename", async (form) => {
  const status = form.querySelector("[role=status]");
  status.textContent = "";
  await call(form.dataset.address, { method: "PATCH", body: JSON.stringify({ name: form.elements.name.value }) });
  // A reload would lose the focus, and any edits in the other form.
  const fresh = new DOMParser().parseFromString(await (await fetch(location)).text(), "text/html");
  document.title = fresh.title;
  document.querySelector(".masthead nav").replaceWith(fresh.querySelector(".masthead nav"));
  status.textContent = "Saved.";
  form.addEventListener("input", () => (status.textContent = ""), { once: true });
});

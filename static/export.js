// Shows the open candidate in the chosen format.
import { onSubmit, reach, rooted, showProblem } from "./api.js";
import { opened } from "./use.js";

let latest = 0;

async function showExport() {
  const form = document.getElementById("export");
  if (!form) return;
  const format = form.querySelector("[name=format]:checked");
  for (const part of form.querySelectorAll("[data-format]")) part.hidden = part.dataset.format !== format.value;
  const address = `${opened().run}/export?candidate=${opened().candidate}&${new URLSearchParams(new FormData(form))}`;
  const [ticket, shown, problemBox] = [++latest, form.querySelector("pre"), form.querySelector(".problem")];
  shown.textContent = "";
  const answer = await reach(address).then((response) => response.text(), (problem) => problem);
  if (ticket !== latest) return;
  const isText = typeof answer === "string";
  if (isText) shown.textContent = answer;
  else showProblem(problemBox, answer);
  problemBox.hidden = isText;
  shown.hidden = form.querySelector(".actions").hidden = !isText;
  Object.assign(form.querySelector("#export-file"), { href: rooted(address), download: format.dataset.file });
}

document.addEventListener("charts-drawn", showExport);
document.addEventListener("input", ({ target }) => target.form?.id === "export" && showExport());
onSubmit("export", showExport);

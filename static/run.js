import { drawCharts } from "./charts.js";
import "./edit.js";
import "./export.js";
import { tryParameters } from "./hands_on.js";
import { changeView } from "./view.js";

const table = document.getElementById("candidates");
if (table) table.scrollTop = table.querySelector(".open").offsetTop - table.clientHeight / 2;
document.addEventListener("charts-drawn", tryParameters);
document.addEventListener("candidate-clicked", ({ detail }) => changeView({ candidate: detail }));
// The foot of the sticky card comes into sight only at the foot of its column.
document.addEventListener("focusin", ({ target }) => {
  if (!target.matches("#candidate :focus-visible") || target.getBoundingClientRect().bottom <= innerHeight) return;
  target.closest(".columns").scrollIntoView({ block: "end" });
  target.scrollIntoView({ block: "nearest" });
});
drawCharts();

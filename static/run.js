import { drawCharts } from "./charts.js";
import "./edit.js";
import "./export.js";
import { tryParameters } from "./hands_on.js";
import { changeView } from "./view.js";

const table = document.getElementById("candidates");
if (table) table.scrollTop = table.querySelector(".open").offsetTop - table.clientHeight / 2;
document.addEventListener("charts-drawn", tryParameters);
document.addEventListener("candidate-clicked", ({ detail }) => changeView({ candidate: detail }));
drawCharts();

import { tryParameters } from "./hands_on.js";
import { drawCharts } from "./view.js";

const table = document.getElementById("candidates");
table.scrollTop = table.querySelector(".open").offsetTop - table.clientHeight / 2;
document.addEventListener("charts-drawn", tryParameters);
drawCharts();

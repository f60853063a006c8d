import "./api.js";
import { drawCharts } from "./view.js";

const table = document.getElementById("candidates");
table.scrollTop = table.querySelector(".open").offsetTop - table.clientHeight / 2;
drawCharts();

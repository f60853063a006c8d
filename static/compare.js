import "./api.js";
import { drawCharts } from "./charts.js";

document.addEventListener("candidate-clicked", ({ detail }) => document.querySelectorAll("tbody a")[detail].click());
drawCharts();

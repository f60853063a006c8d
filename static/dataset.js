import { startBuilder } from "./builder.js";
import { drawCharts } from "./charts.js";
import "./receipt.js";
import { changeView } from "./view.js";

const form = document.getElementById("builder");
// The scatter plot follows the builder, so that people see what they are about to fit.
if (form) startBuilder(form, (view) => document.getElementById("view") && changeView(view));
drawCharts();

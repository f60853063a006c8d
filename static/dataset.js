import { startBuilder } from "./builder.js";
import "./receipt.js";
import { changeView, drawCharts } from "./view.js";

const form = document.getElementById("builder");
// The scatter plot follows the builder, so that people see what they are about to fit.
if (form) startBuilder(form, (view) => document.getElementById("view") && changeView(view));
drawCharts();

// Follows a run until it ends, then shows its result.
import { call } from "./api.js";
import "./edit.js";

const { address } = document.getElementById("run").dataset;
const bar = document.querySelector("progress");

document.getElementById("cancel")?.addEventListener("click", () => {
  call(`${address}/cancel`, { method: "POST" });
});

while (bar) {
  const run = await call(`${address}?wait=0.5`).catch((problem) => problem);
  if (run.progress === undefined && !run.code) {
    await new Promise((resume) => setTimeout(resume, 2000)); // the server is restarting
  } else if (["queued", "running"].includes(run.status)) {
    bar.value = run.progress;
    const seconds = Math.max(Math.round((Date.now() - Date.parse(run.created_at)) / 1000), 0);
    const state = run.status === "queued" ? "Waiting for a free worker" : `${Math.round(100 * run.progress)}% done`;
    document.getElementById("state").textContent = `${state}, after ${seconds} s.`;
  } else {
    location.reload();
    break;
  }
}

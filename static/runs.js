// Comparing needs two runs.
const form = document.getElementById("choose");

function update() {
  if (form) form.querySelector("button").disabled = form.querySelectorAll(":checked").length < 2;
}

document.addEventListener("change", update);
addEventListener("pageshow", update);

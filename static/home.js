// Sends a dropped, chosen or pasted table, and opens its page.
import { readTable } from "./reading.js";

const dropzone = document.getElementById("dropzone");
const upload = (body, name) => readTable({ name: name.slice(0, 200) }, body);

document.getElementById("file").addEventListener("change", ({ target }) => {
  const [file] = target.files;
  if (file) upload(file, file.name).then(() => (target.value = ""));
});

const paste = document.getElementById("paste");
paste.querySelector("button").disabled = false;
paste.addEventListener("submit", (event) => {
  event.preventDefault();
  upload(event.target.cells.value, "Pasted table");
});

// The whole page takes a drop: a near miss would otherwise make the browser open the file.
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  dropzone.classList.add("over");
});
document.addEventListener("dragleave", () => dropzone.classList.remove("over"));
document.addEventListener("drop", (event) => {
  dropzone.classList.remove("over");
  const [file] = event.dataTransfer.files;
  if (!file) return;
  event.preventDefault();
  upload(file, file.name);
});

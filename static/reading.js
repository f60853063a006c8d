// Has the server read a table, shows the progress, and asks any question that the file raises.
import { element, rooted, showProblem } from "./api.js";

const status = document.getElementById("reading");
const problemBox = document.getElementById("reading-problem");

function show(text, fraction) {
  status.querySelector("p").textContent = text;
  const bar = status.querySelector("progress");
  if (fraction === undefined) bar.removeAttribute("value");
  else bar.value = fraction;
  status.hidden = false;
}

/** XMLHttpRequest, because fetch reports no progress for uploads. */
function post(query, body) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((v) => [name, v]));
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("POST", rooted(`/api/datasets?${new URLSearchParams(pairs)}&hold=true`));
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => {
      if (loaded < total) show(`Sending ${query.name}…`, loaded / total);
      else show(`Reading ${query.name}…`);
    };
    request.onloadend = () =>
      resolve(request.response ?? { detail: "The server did not answer. Is it still running?" });
    request.send(body);
  });
}

/** With no body, `query.source` names a file that the server has kept. */
export async function readTable(query, body) {
  problemBox.hidden = true;
  show(`Reading ${query.name}…`);
  const answer = await post(query, body);
  status.hidden = true;
  if (answer.id) return location.assign(rooted(`/datasets/${answer.id}`));
  showProblem(problemBox, answer);
  const choices = element("div", "");
  choices.className = "choices";
  for (const { label, options } of answer.choices ?? []) {
    const button = choices.appendChild(element("button", label));
    button.addEventListener("click", () => readTable({ ...query, ...options, source: answer.source }));
  }
  if (answer.choices) problemBox.append(choices);
  (choices.firstChild ?? problemBox).focus();
}

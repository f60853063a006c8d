// Calls to the JSON API, and the display of what goes wrong.

/** Resolves to the answer's JSON, or throws the problem document. */
export async function call(address, options = {}) {
  let response;
  try {
    response = await fetch(address, options);
  } catch {
    throw { detail: "The server cannot be reached. Is it still running?" };
  }
  const body = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw body;
  return body;
}

export function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

/** Shows a problem's detail and, if it points into a formula, that place. */
export function showProblem(box, problem) {
  const parts = String(problem.detail ?? problem).split("`");
  const asCode = (part, i) => (i % 2 ? element("code", part) : part);
  box.replaceChildren(...(parts.length % 2 ? parts.map(asCode) : [parts.join("`")]));
  if (problem.span) {
    const letters = [...problem.text]; // the server counts characters, not UTF-16 units
    const piece = (from, to) => letters.slice(from, to).join("");
    const [start, end] = problem.span;
    const place = element("pre", piece(Math.max(start - 60, 0), start));
    place.append(element("mark", piece(start, end) || " "), piece(end, end + 60));
    box.append(place);
  }
  box.hidden = false;
}

document.addEventListener("click", async ({ target }) => {
  const { delete: address, question, then } = target.dataset ?? {};
  if (!address || !confirm(question)) return;
  try {
    await call(address, { method: "DELETE" });
    location.assign(then);
  } catch (problem) {
    alert(problem.detail);
  }
});

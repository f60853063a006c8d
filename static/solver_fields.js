// The builder's fields for equations and solvers, as parts of a spec.

/** "a = 1, b = 2" or one a line. A part that does not match is thrown as a problem. */
function entries(text, label, pattern, example, read) {
  const parts = (text ?? "").split(/[\n;]|,(?![^[]*\])/).map((part) => part.trim()).filter(Boolean);
  const pairs = parts.map((part) => {
    const [, name, ...words] = part.match(pattern) ?? [];
    if (!name || words.some((word) => word && !isFinite(word))) {
      throw { detail: `${label}: cannot read \`${part}\`; write it like \`${example}\`.` };
    }
    return [name, read(...words.map((word) => (word ? +word : null)))];
  });
  return pairs.length ? Object.fromEntries(pairs) : undefined;
}

const values = (text, label) => entries(text, label, /^(.+?)\s*=\s*(\S+)$/, "a = 1", (value) => value);

const ranges = (text) =>
  entries(text, "Ranges", /^(.+?)\s+from\s+(\S+)\s+to\s+(\S+)\s+by\s+(\S+)$/, "a from -2 to 2 by 0.05",
    (from, to, step) => ({ from, to, step }));

export function gridSize(text) {
  try {
    const counts = Object.values(ranges(text) ?? {}).map(({ from, to, step }) => Math.ceil((to - from) / step - 1e-9));
    if (!counts.length || !counts.every((count) => count > 0 && isFinite(count))) return "";
    return `${counts.reduce((a, b) => a * b).toLocaleString("en")} points`;
  } catch {
    return "";
  }
}

export function solverFields(data) {
  const number = (name) => (data.get(name) ? +data.get(name) : undefined);
  return {
    start: values(data.get("start"), "Start"),
    bounds: entries(data.get("bounds"), "Bounds", /^(.+?)(?:\s+from\s+(\S+))?(?:\s+to\s+(\S+))?$/, "k from 0 to 5",
      (low, high) => [low, high]),
    solver: {
      method: data.get("method"),
      at: values(data.get("at"), "Start at"),
      ranges: ranges(data.get("ranges")),
      tolerance: number("tolerance"),
      learning_rate: number("learning_rate"),
      standardize: data.has("learning_rate") ? data.has("scaled_steps") : undefined,
    },
  };
}

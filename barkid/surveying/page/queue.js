// The order in which trees are shown, and which others a tree may be one with.

const METRES_PER_DEGREE = 111195;
const OFFERED = 5;

export const kindOf = (tree) => (tree.species ? "confirmed" : tree.needs_review ? "doubtful" : "sure");

/** Doubtful trees first. Those that were in `before` keep their places, and new ones follow `current`. */
export function ordered(trees, before, current) {
  const seen = new Map();
  for (const tree of trees) {
    seen.set(tree.tree, (seen.get(tree.tree) ?? 0) + 1);
    tree.key = `${seen.get(tree.tree)} ${tree.tree}`; // a sheet may repeat an id
  }
  const places = new Map(before.map((tree, at) => [tree.key, at]));
  const place = before.length
    ? (tree) => places.get(tree.key) ?? places.get(current?.key) + 0.5
    : (tree) => ["doubtful", "sure", "confirmed"].indexOf(kindOf(tree));
  return [...trees].sort((a, b) => place(a) - place(b));
}

function secondsApart(a, b) {
  return a.time && b.time ? Math.abs(Date.parse(`${a.time.replace(" ", "T")}Z`) - Date.parse(`${b.time.replace(" ", "T")}Z`)) / 1000 : null;
}

function metresApart({ position: a }, { position: b }) {
  return a && b ? METRES_PER_DEGREE * Math.hypot(a[0] - b[0], (a[1] - b[1]) * Math.cos((a[0] * Math.PI) / 180)) : null;
}

/** The nearest in time, or else in the sheet; or those whose id, name or photos hold `typed`. */
export function neighbours(tree, trees, typed) {
  const fits = (other) => [other.tree, other.species, other.suggested, ...other.photos].join(" ").toLowerCase().includes(typed.toLowerCase());
  const distance = (other) => secondsApart(tree, other) ?? 1e9 + Math.abs(tree.row - other.row);
  return trees.filter((other) => other !== tree && fits(other)).sort((a, b) => distance(a) - distance(b)).slice(0, OFFERED);
}

export function apart(a, b) {
  const [seconds, metres] = [secondsApart(a, b), metresApart(a, b)];
  const time = seconds < 120 ? `${seconds} s` : seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
  const parts = [seconds !== null && time, metres !== null && `${Math.round(metres)} m`].filter(Boolean);
  return parts.length ? `${parts.join(" and ")} apart` : "";
}

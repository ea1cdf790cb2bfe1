// The answer: the verdict first, then which photo would help, then the likeliest species.

import { $, capital, make, named, percent } from "./dom.js";

const MOST_SHOWN = 5, LEAST_CONFIDENCE = 0.01;
const ORGANS = { bark: "the bark", leaf: "a leaf", flower: "a flower", fruit: "a fruit", branch: "a branch", entire: "the whole tree" };

/** `state` is empty, working, slow or error; for a result, it is sure, partly, unsure or unknown. */
export function show(state, headline, ...detail) {
  $("answer").dataset.state = state;
  $("headline").replaceChildren(headline);
  $("detail").replaceChildren(...detail.filter(Boolean));
  $("retry").hidden = !["error", "slow"].includes(state);
  for (const id of ["why", "split", "more", "confirm"]) $(id).hidden = true;
  for (const id of ["help", "candidates", "notes", "reasons"]) $(id).replaceChildren();
}

export function showResult(result, model) {
  const { verdict, status, would_help: organ } = result;
  if (status !== "ok") show("unknown", "Not recognised", result.reason);
  else if (result.mixed) show("unsure", "Two trees?", "These photos disagree strongly.");
  else if (verdict) showVerdict(verdict);
  else show("unsure", "Not sure", "These are only guesses.");
  if (organ) $("help").textContent = `${result.organs.includes(organ) ? "Another" : "A"} photo of ${ORGANS[organ] ?? organ} would help.`;
  $("split").hidden = !result.mixed;
  // Species beside a photo that was not recognised would be taken for an answer.
  if (status === "ok" && !result.mixed) showCandidates(result, model);
  $("notes").replaceChildren(...remarks(result, model).map((remark) => make("li", {}, remark)));
}

function showVerdict({ rank, name, confidence, common_name: common }) {
  const latin = make("i", {}, name), likely = `${percent(confidence)} likely.`;
  const headline = common ? capital(common) : latin;
  if (rank === "species") show("sure", headline, common && latin, common && ", ", likely);
  else show("partly", headline, `The ${rank}`, common && " ", common && latin, ` is ${likely} The species is not sure.`);
  $("confirm").hidden = rank !== "species";
}

function showCandidates({ candidates, shortlist }, model) {
  const shown = candidates.filter((each, at) => !at || each.confidence >= LEAST_CONFIDENCE).slice(0, MOST_SHOWN);
  $("candidates").replaceChildren(...shown.map((each) => candidateRow(each, shortlist.includes(each.species))));
  const rest = shortlist.filter((name) => !shown.some(({ species }) => species === name));
  Object.assign($("more"), { hidden: !rest.length, open: false });
  $("more-count").textContent = `${rest.length} more on the shortlist`;
  $("shortlist").replaceChildren(...rest.map((name) => make("li", {}, named(name, model.common_names[name]))));
}

function candidateRow({ species, common_name: common, confidence }, listed) {
  const bar = make("span", { className: "bar" });
  bar.style.setProperty("--share", `${100 * confidence}%`);
  return make("li", { className: listed ? "listed" : "" },
    named(species, common), make("span", { className: "share" }, percent(confidence)), bar);
}

function remarks({ status, among, organs, by_organ: byOrgan, notes, errors }, model) {
  const known = model.species.length, used = model.organs.filter((organ) => organs.includes(organ)).join(" and ");
  const alone = Object.entries(byOrgan).filter(([, list]) => list.length).map(([organ, [first]]) =>
    `By ${organ} alone: ${first.common_name ?? first.species}, ${percent(first.confidence)}.`);
  const fewer = among < known ? [`By ${used || "this organ"}, the model can name ${among} of its ${known} species.`] : [];
  return [...errors, ...notes.filter((note) => !note.includes("two trees")), ...(status === "ok" ? [...alone, ...fewer] : [])];
}

// Put the model's outputs, which are numbers, into the words and shapes of the HTTP API.

const CANDIDATES = 10;
const LIMITS = { photos: 12, request_bytes: 150e6 };
const UNCALIBRATED = "The confidences are not calibrated: training had too few trees of a species to test them on.";

const lookUp = (table, name) => (table && Object.hasOwn(table, name) ? table[name] : null);

/** As `GET /model`. */
export function described({ species, common_names: common, languages, learned_organs: organs }, lang = "en") {
  const names = Object.fromEntries(species.map((name) => [name, lookUp(common[lang], name)]));
  return { species, common_names: names, lang, languages, organs, limits: LIMITS };
}

/** As `POST /identify`. A photo is { name, error }, and `outputs` are for those that have no error. */
export function resultOf(outputs, photos, metadata, lang = "en") {
  const { species, organs, refusals, verdicts, chains } = metadata;
  const named = (name) => ({ common_name: lookUp(metadata.common_names[lang], name) });
  const ranked = (confidences) => species
    .map((name, at) => ({ species: name, confidence: confidences[at], ...named(name) }))
    .sort((one, other) => other.confidence - one.confidence);
  const best = (confidences) => ranked(confidences).filter(({ confidence }) => confidence).slice(0, CANDIDATES);

  const read = photos.filter(({ error }) => !error), refusal = refusals[outputs.refusal], verdict = verdicts[outputs.verdict];
  const byOrgan = chains.map((key, at) => [key, best(outputs.by_organ.subarray(at * species.length))])
    .filter(([, candidates]) => candidates.length);
  return {
    status: refusal ? "unknown" : "ok",
    reason: refusal ? reasonsOf(outputs, refusals) : null,
    code: refusal?.code ?? null,
    verdict: verdict ? { ...verdict, confidence: outputs.verdict_confidence, ...named(verdict.name) } : null,
    would_help: organs[outputs.would_help] ?? null,
    mixed: Boolean(outputs.mixed),
    candidates: best(outputs.confidences),
    among: outputs.among,
    shortlist: ranked(outputs.confidences).map((each) => each.species).filter((name) => outputs.shortlist[species.indexOf(name)]),
    organs: photos.map((photo) => organs[outputs.photo_organs[read.indexOf(photo)]] ?? null),
    by_organ: Object.fromEntries(byOrgan.length > 1 ? byOrgan : []),
    notes: [...read.flatMap(({ name }, at) => noteOn(name, at, outputs, refusals)), ...(metadata.calibrated ? [] : [UNCALIBRATED])],
    errors: photos.flatMap(({ error }) => error ?? []),
  };
}

function reasonsOf({ refusal, photo_refusals: own, photo_used: used }, refusals) {
  const numbers = new Set([refusal, ...own.filter((number, at) => used[at] && number >= 0)]);
  return [...new Set([...numbers].map((number) => refusals[number].reason))].join(" ");
}

function noteOn(name, at, { refusal, photo_refusals: own, photo_used: used }, refusals) {
  if (own[at] < 0 || (used[at] && refusal >= 0)) return [];
  return `${name}: ${refusals[own[at]].reason}${used[at] ? "" : " It was left out."}`;
}

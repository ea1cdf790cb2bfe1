// Find a taxon by the beginnings of the words in any of its names.

const MOST = 20;
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ").trim();

/** `taxa` are [Latin, common, every name], with the model's species first. */
export function searcher(taxa) {
  const index = taxa.map(([latin, common, names]) => ({ latin, common, names: names.map((name) => ` ${plain(name)}`) }));
  return (typed) => {
    const words = plain(typed).split(" ").map((word) => ` ${word}`);
    const whole = words.join("");
    const ranks = [
      ({ names }) => names.includes(whole),
      ({ names }) => names.some((name) => words.every((word) => name.includes(word))),
      ({ names }) => names.some((name) => name.includes(whole.trim())), // "eiche" in "Stieleiche"
    ];
    return [...new Set(ranks.flatMap((fits) => index.filter(fits)))].slice(0, MOST);
  };
}

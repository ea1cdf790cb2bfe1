// What the model knows, and the language of its common names.

import * as backend from "./backend.js";
import { $, capital, make, named } from "./dom.js";
import { chosenLanguage } from "./settings.js";

/** As `GET /model` answers. It is replaced whole once the back end has answered. */
export let model = { species: [], common_names: {}, organs: [], limits: { photos: Infinity, request_bytes: 1e9 } };

export async function meetModel(options) {
  if (model.lang && model.lang === $("lang").value) return;
  let about = await backend.about(options);
  const wanted = [$("lang").value, chosenLanguage.get(), ...navigator.languages.map((tag) => tag.split("-")[0])];
  const lang = wanted.find((each) => about.languages.includes(each)) ?? about.lang;
  if (lang !== about.lang) about = await backend.about({ ...options, lang });
  options.signal.throwIfAborted();
  model = { ...about, common_names: Object.assign(Object.create(null), about.common_names) };
  showModel();
}

export function listenForLanguage(onChange) {
  $("lang").onchange = () => {
    chosenLanguage.set($("lang").value);
    onChange();
  };
}

/** The model's own spelling of a name that the walker typed, in Latin or not; else the name as it is. */
export function speciesCalled(typed) {
  const same = (name) => name?.toLowerCase() === typed.trim().toLowerCase();
  const found = model.species.filter((name) => same(name) || same(model.common_names[name]));
  return found.length === 1 ? found[0] : typed.trim();
}

function showModel() {
  const { species, common_names: common, languages, lang } = model;
  $("knows").textContent = `This model knows ${species.length} species, and can name no other`;
  $("species").replaceChildren(...species.map((name) => make("li", {}, named(name, common[name]))));
  $("known").replaceChildren(...species.map((name) => new Option(capital(common[name] ?? name), name)));
  $("lang").replaceChildren(...languages.map((code) => new Option(languageName(code), code, false, code === lang)));
  $("language").hidden = false;
}

function languageName(code) {
  return /^[a-z]{2,3}$/.test(code) ? capital(new Intl.DisplayNames(code, { type: "language" }).of(code)) : code;
}

// Names come from users' files and models, so they only ever enter the page as text nodes.

export const $ = (id) => document.getElementById(id);
export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);
export const count = (number, thing) => `${number} ${thing}${number === 1 ? "" : "s"}`;

/** An element. Children that are false, null or empty are left out. */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function button(label, onclick, properties = {}) {
  return make("button", { type: "button", onclick, ...properties }, label);
}

export function percent(share) {
  return share < 0.01 ? "<1%" : `${Math.min(99, Math.round(100 * share))}%`; // rounding must not claim certainty
}

/** The common name with the Latin beside it, or the Latin alone. */
export function named(latin, common) {
  return make("span", { className: "names" }, common && make("span", {}, `${capital(common)} `), make("i", {}, latin));
}

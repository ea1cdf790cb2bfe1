// The reasons, which follow the answer as they take longer.

import { $, button, make, named } from "./dom.js";

/** `asking` is given a function to call when the reply is slow, and promises the explanation. */
export async function showReasons(asking, model, signal, tryAgain) {
  const put = (...children) => {
    if (signal.aborted) return;
    $("why").hidden = !children.length;
    $("reasons").replaceChildren(...children);
  };
  const stuck = (why) => put(make("p", { className: "faint" }, why), button("Try again", tryAgain));
  put(make("p", { className: "faint waiting" }, "Working out the reasons…"));
  try {
    const { reasons } = await asking(() => stuck("Still waiting for the reasons, which take longer with more photos."));
    put(...reasons.filter(saysSomething).map((each) => card(each, model)));
  } catch (error) {
    stuck(`No reasons: ${error.message}`);
  }
}

const saysSomething = ({ where, words, contrast, similar }) =>
  where || contrast || similar.length || Object.keys(words).length;

function card(reasons, model) {
  const words = Object.entries(reasons.words).flatMap(([aspect, word]) => [make("dt", {}, aspect), make("dd", {}, word)]);
  const similar = reasons.similar.map(({ species, picture }) =>
    make("li", {}, make("img", { src: picture, alt: "" }), named(species, model.common_names[species])));
  return make("article", { className: "card" },
    make("h3", {}, reasons.organ ? `${reasons.photo} (${reasons.organ})` : reasons.photo),
    make("img", { src: reasons.picture, alt: "The photo, marked as the text says" }),
    make("div", { className: "words" },
      make("p", {}, reasons.where),
      make("dl", {}, ...words),
      make("p", {}, reasons.contrast),
      make("p", { className: "faint" }, reasons.note),
      similar.length && make("p", { className: "faint" }, "Most similar training photos"),
      make("ul", { className: "similar" }, ...similar)));
}

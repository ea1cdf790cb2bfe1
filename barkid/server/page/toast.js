// A message that stays in view, with a way to take back what was just done.

import { $ } from "./dom.js";

const DOUBLE_TAP_MS = 500;
let tappedAt = -Infinity;

export function tell(notice = "", undo = null) {
  $("notice").textContent = notice;
  $("undo").hidden = !undo;
  $("undo").onclick = () => {
    tell();
    refocus();
    undo();
  };
}

/** For when the button that had the focus is gone. */
export function refocus() {
  $("choose").focus({ preventScroll: true });
}

/** For a button that removes its own row: the next row's button then moves under the finger. */
export function singleTap(action) {
  return ({ timeStamp }) => {
    if (timeStamp - tappedAt < DOUBLE_TAP_MS) return;
    tappedAt = timeStamp;
    action();
  };
}

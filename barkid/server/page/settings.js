// Small things to remember. The page works without them, as it must where a browser forbids storage.

function setting(storage, key) {
  return {
    get() {
      try { return globalThis[storage].getItem(key); } catch { return null; }
    },
    set(value) {
      try { globalThis[storage].setItem(key, value); } catch { /* forgotten at the next reload */ }
    },
  };
}

export const chosenLanguage = setting("localStorage", "barkid-language");
/** For each tab, so that two tabs do not write over one tree. */
export const treeInHand = setting("sessionStorage", "barkid-tree");

// The field log in IndexedDB. Photos lie apart from their trees, so that a correction does not write them again.

const settled = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});
const filesOf = (id) => IDBKeyRange.bound([id], [id, []]);

const inUse = new Map(); // one object for each tree, or a late answer would be saved over newer changes
let database;

async function open(mode) {
  database ??= settled(Object.assign(indexedDB.open("barkid-log", 1), {
    onupgradeneeded({ target: { result } }) {
      result.createObjectStore("trees", { keyPath: "id" });
      result.createObjectStore("files");
    },
  }));
  const transaction = (await database).transaction(["trees", "files"], mode);
  const done = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  return { trees: transaction.objectStore("trees"), files: transaction.objectStore("files"), done };
}

export async function countTrees() {
  return settled((await open("readonly")).trees.count());
}

/** All the trees, oldest first, or the one with this id. */
export async function loadTrees(id) {
  const { trees, files } = await open("readonly");
  const withFile = async (tree, photo) => ({ ...photo, file: await settled(files.get([tree.id, photo.id])) });
  const found = (await settled(trees.getAll(id))).sort((one, other) => one.started - other.started);
  const loaded = await Promise.all(found.map(async (tree) => inUse.get(tree.id)?.deref()
    ?? ({ ...tree, photos: await Promise.all(tree.photos.map((photo) => withFile(tree, photo))) })));
  return loaded.filter(({ photos }) => photos.length);
}

/** A tree with no photos leaves the log. */
export async function saveTree(tree) {
  const { id, photos } = tree;
  inUse.set(id, new WeakRef(tree));
  const { trees, files, done } = await open("readwrite");
  if (photos.length) trees.put({ ...tree, photos: photos.map(({ file, ...rest }) => rest) });
  else trees.delete(id);
  files.getAllKeys(filesOf(id)).onsuccess = ({ target: { result } }) => {
    const stored = new Set(result.map(([, photoId]) => photoId));
    for (const photo of photos) if (!stored.delete(photo.id)) files.put(photo.file, [id, photo.id]);
    for (const photoId of stored) files.delete([id, photoId]);
  };
  await done;
}

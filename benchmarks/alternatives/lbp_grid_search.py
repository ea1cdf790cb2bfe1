"""What `barkid evaluate -r lcolbp` replaces: scikit-image's LBP, and GridSearchCV(SVC) on the same grid."""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np
from joblib import Parallel, delayed
from skimage.feature import local_binary_pattern
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from barkid_plugins.classifiers.svm import CS, GAMMAS, Svm


def histograms(path):
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    codes = (local_binary_pattern(grey, 8, radius).astype(np.uint8) for radius in (1, 3, 5))
    return np.concatenate([np.bincount(each.ravel(), minlength=256) / each.size for each in codes])


def top1(manifest, workers):
    with manifest.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    vectors = np.array(Parallel(workers)(delayed(histograms)(manifest.parent / row["path"]) for row in rows))
    species, trees, split = (np.array([row[key] for row in rows]) for key in ("species", "tree", "split"))
    train = split == "train"
    vectors = StandardScaler().fit(vectors[train]).transform(vectors)
    grid = {"C": CS, "gamma": [gamma / vectors.shape[1] for gamma in GAMMAS]}
    search = GridSearchCV(SVC(), grid, cv=GroupKFold(Svm().folds), n_jobs=workers)
    search.fit(vectors[train], species[train], groups=trees[train])
    return search.score(vectors[~train], species[~train])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="a CSV with the columns path, species, tree and split")
    parser.add_argument("--workers", type=int, default=-1)
    arguments = parser.parse_args()
    print(f"top-1 {top1(arguments.manifest, arguments.workers):.1%}")

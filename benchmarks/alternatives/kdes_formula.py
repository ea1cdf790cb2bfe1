"""Kernel descriptors by their formula, patch by patch in NumPy. The tests hold `kdes` equal to it."""

from functools import reduce
from itertools import product

import cv2
import numpy as np

from barkid_plugins.descriptors._kdes_basis import Axis, spectrum
from barkid_plugins.descriptors.kdes import Kdes

POSITION = [Axis(5, gamma=3)] * 2
ATTRIBUTES = {
    "gradient": [Axis(10, gamma=5, low=-1)] * 2,
    "lbp": [Axis(2, gamma=3)] * 8,
    "rgb": [Axis(5, gamma=5)] * 3,
}


def grid(axes):
    return np.array(list(product(*(axis.points for axis in axes))))


def gaussian(a, b, gamma):
    return np.exp(-gamma * ((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T))


def eigenvectors(attribute):
    """The basis of `kdes` written out in full: a row for each pair of attribute and position basis points."""
    axes, basis = ATTRIBUTES[attribute] + POSITION, Kdes(attribute=attribute).basis
    indices = np.column_stack(np.unravel_index(basis.terms, [axis.count for axis in axes]))
    terms = [
        reduce(np.multiply.outer, [spectrum(axis)[1][:, at] for axis, at in zip(axes, term, strict=True)])
        for term in indices
    ]
    return np.reshape(terms, (len(terms), -1)).T @ basis.mixture


def pixels(image, attribute):
    """Each pixel's attribute and weight."""
    if attribute == "rgb":
        return image / 255, np.ones(image.shape[:2])
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) / 255
    if attribute == "lbp":
        blocks = np.lib.stride_tricks.sliding_window_view(np.pad(grey, 1, mode="edge"), (3, 3))
        blocks = blocks.reshape(*grey.shape, 9)
        return 1.0 * (np.delete(blocks, 4, axis=2) >= grey[..., None]), blocks.std(axis=2, ddof=1)
    bell = np.exp(-(np.arange(-2, 3) ** 2) / (2 * 0.8**2))
    filters = [-2 * slope / np.abs(slope).sum() for slope in np.gradient(np.outer(bell, bell))[::-1]]
    gradient = np.dstack([cv2.filter2D(grey, -1, each, borderType=cv2.BORDER_REPLICATE) for each in filters])
    strength = np.maximum(np.linalg.norm(gradient, axis=2), 1e-5)
    return gradient / strength[..., None], strength


def formula(image, attribute, vectors, stride=8):
    """Uᵀ vec(Φ) for each patch, where Φ_ij = Σ_z weight(z) · k(a(z), x_i) · k(z, y_j)."""
    values, weights = pixels(image, attribute)
    points, gamma = grid(ATTRIBUTES[attribute]), ATTRIBUTES[attribute][0].gamma
    places = gaussian(np.array(list(np.ndindex(16, 16))) / 16, grid(POSITION), POSITION[0].gamma)
    features = []
    for top, left in product(*(range(0, side - 15, stride) for side in weights.shape)):
        patch = np.s_[top : top + 16, left : left + 16]
        weight = weights[patch].ravel()
        weight = weight / (256 if attribute == "rgb" else max(np.linalg.norm(weight), 0.8))
        phi = gaussian(points, values[patch].reshape(256, -1), gamma) @ (weight[:, None] * places)
        features.append(phi.ravel() @ vectors)
    return np.array(features)

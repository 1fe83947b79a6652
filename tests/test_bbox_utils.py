"""The two DALI operators against plain matrix arithmetic."""

import numpy as np
from label_helpers import turn

import bbox_utils

RNG = np.random.default_rng(0)
IMAGES = 600  # more than one DALI batch
MATRICES = np.array([turn(RNG.uniform(0, 360), RNG.uniform(-2, 2, 2), RNG.uniform(-1, 1, 2)) for _ in range(IMAGES)])
COUNTS = RNG.integers(1, 5, IMAGES)


def by_hand(points):
    matrices = MATRICES.repeat(COUNTS, 0)
    return np.einsum("nij,nj->ni", matrices[:, :, :2], points) + matrices[:, :, 2]


def test_points_move_by_their_images_matrix():
    points = RNG.uniform(0, 1, (COUNTS.sum(), 2))
    np.testing.assert_allclose(bbox_utils.move_points(points, COUNTS, MATRICES), by_hand(points), atol=2e-6)


def test_the_box_around_moved_corners():
    low = RNG.uniform(0, 0.5, (COUNTS.sum(), 2))
    boxes = np.hstack([low, low + RNG.uniform(0, 0.5, low.shape)])
    corners = np.array([by_hand(boxes[:, columns]) for columns in ([0, 1], [2, 1], [2, 3], [0, 3])])
    enclosing = bbox_utils.move_boxes(boxes, COUNTS, MATRICES).enclosing("corners")
    np.testing.assert_allclose(enclosing, np.hstack([corners.min(0), corners.max(0)]), atol=2e-6)

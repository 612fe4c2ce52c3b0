"""`spots` against `scipy.ndimage.label`: on seeded frames, on hard pictures and on real ones."""

import itertools

import numpy as np
from scipy import ndimage
from support import Case, chain, instrument_file

import headrace

STRUCTURES = {"corners": np.ones((3, 3)), "sides": None}


def spiral(side):
    """One region, whose path is as long as it can be."""
    y, x = np.mgrid[:side, :side]
    depth = np.minimum(np.minimum(x, y), side - 1 - np.maximum(x, y))
    return (depth % 2 == 0) ^ ((y == x + 1) & (x < side // 2 - 1))


def hard_pictures(side):
    y, x = np.mgrid[:side, :side]
    comb = (x % 2 == 0) | (y == side - 1)
    snake = (y % 2 == 0) | (x == np.where(y % 4 == 1, 0, side - 1))
    staircases = (x + y) % 3 == 0
    lit = [spiral(side), comb, comb.T, snake, snake.T, (x + y) % 2 == 0, staircases, x >= 0, x < 0]
    return np.array(lit, "u1") * 7


class Spots(Case):
    def spots(self, frames, **settings):
        shape = "x".join(map(str, frames.shape[1:]))
        pipeline = chain("spots", dtype=frames.dtype.name, shape=shape, depth=4, **settings)
        run = self.start(pipeline, budget=8)
        found = [result.values for result in run.stream(frames)]
        run.stop()
        return found

    def assert_labelled(self, frames, threshold=0, touch="corners", min_pixels=1, **settings):
        found = self.spots(
            frames, threshold=threshold, touch=touch, min_pixels=min_pixels, **settings
        )
        for frame, spots in zip(frames.astype("f8"), found, strict=True):
            labels = ndimage.label(frame > threshold, STRUCTURES[touch])[0].ravel()
            y, x = np.indices(frame.shape)
            pixels = np.bincount(labels)[1:]
            flux, *moments = (
                np.bincount(labels, (frame * factor).ravel())[1:][pixels >= min_pixels]
                for factor in (1, x, y)
            )
            self.assert_same(spots["pixels"], pixels[pixels >= min_pixels])
            np.testing.assert_allclose(spots["flux"], flux, rtol=1e-9)
            np.testing.assert_allclose([spots["x"], spots["y"]], moments / flux, rtol=0, atol=1e-7)
        return found

    def test_seeded_frames_of_any_shape_and_density_agree(self):
        random = np.random.default_rng(1)
        shapes = (1, 1), (1, 97), (97, 1), (45, 2), (33, 3), (9, 31), (8, 32), (7, 33), (61, 67)
        for shape, touch in itertools.product(shapes, STRUCTURES):
            if self.backend == "cuda" and shape not in ((97, 1), (33, 3), (61, 67)):
                continue  # each shape needs a kernel
            with self.subTest(shape, touch=touch):
                frames = random.random((9, *shape)) + np.linspace(0, 0.95, 9)[:, None, None]
                self.assert_labelled(frames.astype("f4"), 0.95, touch, team_size=1 + shape[0] % 3)

    def test_hard_pictures_agree(self):
        for touch, team_size in ("corners", 3), ("sides", 1):
            self.assert_labelled(hard_pictures(331), touch=touch, team_size=team_size)

    def test_large_hard_pictures_end_in_time(self):
        pictures = hard_pictures(1024)
        for frames in pictures, pictures.reshape(len(pictures), -1, 2):
            found = self.spots(frames, touch="sides", max_spots=2**19)
            self.assert_same([spots["pixels"].sum() for spots in found], (pictures > 0).sum((1, 2)))

    def test_all_teams_give_the_same_bits(self):
        frames = np.exp(np.random.default_rng(2).normal(0, 9, (2, 200, 301)))
        first, *others = (
            self.assert_labelled(frames, 1, min_pixels=3, team_size=size) for size in (1, 2, 5)
        )
        for found in others:
            self.assertEqual([spots.tobytes() for spots in found], [s.tobytes() for s in first])

    def test_the_particles_are_157_by_their_sides(self):
        water = np.load(instrument_file("particles_bulk_water.npy")).astype("f8")
        bright = ndimage.gaussian_filter(water, 8) - ndimage.gaussian_filter(water, 1.5)
        self.assertEqual(len(self.assert_labelled(bright[None], 3, "sides")[0]), 157)
        self.assert_labelled(bright[None], 3)

    def test_the_stars_agree_and_the_saturated_ones_are_flagged(self):
        pipeline = headrace.Pipeline()
        path = instrument_file("stars_blackfly_16bit.tiff")
        pipeline.connect(pipeline.add("sky", "file", path=path), pipeline.add("out", "output"))
        frame = self.start(pipeline).reader().take().values
        (stars,) = self.assert_labelled(frame[None], 4000, min_pixels=2)
        labels = ndimage.label(frame > 4000, STRUCTURES["corners"])[0]
        self.assertGreater(len(stars), 10)
        self.assertEqual(np.count_nonzero(stars["flags"]), len(set(labels[frame == 65535])))


class SpotsOnGpu(Spots):
    backend = "cuda"

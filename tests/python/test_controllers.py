"""`matvec` in float16, `pid` and `state_space`, against NumPy and SciPy on seeded inputs."""

import itertools

import numpy as np
from scipy import linalg, signal
from support import Case, chain, instrument_file


def stable_system(random, states, inputs, outputs):
    a = random.normal(size=(states, states))
    a *= 0.95 / abs(np.linalg.eigvals(a)).max()
    shapes = (states, inputs), (outputs, states), (outputs, inputs)
    return dict(zip("abcd", [a, *(random.normal(size=shape) for shape in shapes)], strict=True))


def predictor_gain(a, b, c, d):
    q, r = b @ b.T + 1e-9 * np.eye(len(a)), d @ d.T + 1e-9 * np.eye(len(c))
    p = linalg.solve_discrete_are(a.T, c.T, q, r, s=b @ d.T)
    return (a @ p @ c.T + b @ d.T) @ np.linalg.inv(c @ p @ c.T + r)


class Controllers(Case):
    def commands(self, type, inputs, **settings):
        pipeline = chain(type, dtype=inputs.dtype.name, shape=inputs.shape[1], depth=8, **settings)
        run = self.start(pipeline, budget=8)
        commands = run.process(inputs)
        run.stop()
        return commands

    def test_state_space_agrees_with_dlsim(self):
        random = np.random.default_rng(1)
        for sizes, team_size in [
            ((1, 1, 1), 1),
            ((5, 3, 2), 1),
            ((37, 1, 9), 3),
            ((2, 600, 1), 1),
            ((150, 41, 131), 2),
        ]:
            with self.subTest(sizes):
                system = stable_system(random, *sizes)
                inputs = random.normal(size=(60, sizes[1]))
                wanted = signal.dlsim((*system.values(), 1), inputs)[1]
                got = self.commands("state_space", inputs, **system, team_size=team_size)
                np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-10 * abs(wanted).max())

    def test_pid_agrees_with_dlsim_for_each_element(self):
        random = np.random.default_rng(2)
        errors = random.integers(-999, 999, (80, 300), "i2")
        errors[0] = 0  # the stage knows no change before its first record
        for gains in random.normal(size=(3, 1)).repeat(300, 1), random.normal(size=(3, 300)):
            kp, ki, kd = gains if np.ptp(gains[0]) else gains[:, 0]
            got = self.commands("pid", errors, kp=kp, ki=ki, kd=kd)
            for element in range(0, 300, 23):
                kp, ki, kd = gains[:, element]
                system = [kp + ki + kd, -kp - 2 * kd, kd], [1, -1, 0], 1
                wanted = -signal.dlsim(system, errors[:, element].astype("f8"))[1].ravel()
                np.testing.assert_allclose(got[:, element], wanted, rtol=1e-6, atol=1e-6)

    def test_limited_states_follow_scipy_s_kalman_gain(self):
        random = np.random.default_rng(3)
        for sizes, has_d in itertools.product([(2, 1, 1), (6, 3, 2), (12, 4, 4)], [1, 0]):
            with self.subTest(sizes, has_d=has_d):
                system = stable_system(random, *sizes)
                system["a"] /= 0.9  # unstable
                system["d"] *= has_d
                a, b, c, d = system.values()
                gain, x, wanted = predictor_gain(a, b, c, d), np.zeros(len(a)), []
                inputs = np.repeat(random.normal(size=(4, sizes[1])), 5, axis=0)
                for u in inputs:
                    y = c @ x + d @ u
                    wanted.append(y.clip(-1, 1))
                    x = a @ x + b @ u + gain @ (wanted[-1] - y)
                got = self.commands("state_space", inputs, **system, min=-1, max=1)
                np.testing.assert_allclose(got, wanted, atol=1e-3)

    def test_no_controller_stays_at_a_limit_for_the_time_that_it_was_there(self):
        lead, resonance = [1, -0.8], [1, -2 * np.cos(0.3), 1]
        for numerator, denominator in [
            ([0.11, -0.1], [1, -1]),
            ([0.1], [1, -1]),
            ([0.01, 0], np.poly([1, 1])),
            ([0.05], np.poly([1, 0.9, 0.5])),
            (np.poly([0.9, 0.7]), np.poly([1, 0.2])),
            (np.polymul(lead, [1, -1.7, 0.9]) / 10, np.polymul([1, -1], resonance)),
        ]:
            with self.subTest(denominator):
                system = dict(zip("abcd", signal.tf2ss(numerator, denominator), strict=True))
                inputs = np.repeat([[1.0], [-1.0]], [1000, 15], axis=0)
                got = self.commands("state_space", inputs, **system, min=-1, max=1).ravel()
                self.assertEqual(got[999].round(6), 1)
                self.assertLess(got[1000:].min(), 0.8)

    def test_a_float16_matrix_is_summed_in_float32(self):
        random = np.random.default_rng(4)
        for shape, dtype in ((29, 19078), "f4"), ((5, 3), "f8"), ((70, 131), "i2"):
            with self.subTest(shape):
                matrix = random.normal(size=shape)
                records = random.normal(0, 900, (2, shape[1])).astype(dtype)
                got = self.commands("matvec", records, matrix=matrix, precision="float16")
                wanted = records.astype("f8") @ matrix.astype("f2").T.astype("f8")
                self.assertEqual(got.dtype, np.float32)
                np.testing.assert_allclose(got, wanted, rtol=0, atol=2e-6 * abs(wanted).max())

    def test_a_telescope_s_matrix_keeps_three_digits_in_float16(self):
        matrix = np.fromfile(instrument_file("mmt_surf2act_104x3222.f32"), "<f4").reshape(104, -1)
        sines = np.sin(np.arange(3222, dtype="f4"))[None]
        got = self.commands("matvec", sines, matrix=matrix, precision="float16")
        np.testing.assert_allclose(got[0, :3], [0.0291, 0.0168, 0.0151], atol=1e-4)


class ControllersOnGpu(Controllers):
    backend = "cuda"

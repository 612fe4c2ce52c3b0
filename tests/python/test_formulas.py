"""`formula` and `select`, against NumPy and against Python's own integers."""

import math
import random

import numpy as np
from scipy import special
from support import WAIT_LIMIT, Case, chain

import headrace
from headrace import RecordFlag

REAL_FUNCTIONS = ["sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sign"]
REAL_FUNCTIONS += ["floor", "ceil", "trunc", "rint", "round", "abs", "fabs", "isnan", "isinf"]
REAL_FUNCTIONS += ["isfinite", "angle", "real", "imag", "conj"]
REAL_FUNCTIONS += [a + f + h for a in ("", "arc") for f in ("sin", "cos", "tan") for h in ("", "h")]
PAIR_FUNCTIONS = ["arctan2", "hypot", "copysign", "fmod", "minimum", "maximum", "fmin", "fmax"]
NUMPY = {name: getattr(np, name) for name in [*REAL_FUNCTIONS, *PAIR_FUNCTIONS, "where", "clip"]}
NUMPY |= {"erf": special.erf, "erfc": special.erfc, "sigmoid": special.expit, "pi": math.pi}
PYTHON = {
    "where": lambda condition, x, y: x if condition else y,
    "clip": lambda x, least, most: min(max(x, least), most),
    "fmod": lambda x, y: abs(x) % abs(y) * (-1 if x < 0 else 1),
}


def pipeline_of(nodes, inputs, **connections):
    """Each node gets the inputs that its text names. `connections` has options by input."""
    pipeline = headrace.Pipeline()
    used = set()
    for number, node in enumerate(nodes):
        settings = {"formula": node} if isinstance(node, str) else node
        text = settings.get("formula") or settings["where"]
        pipeline.add(f"f{number}", "formula" if "formula" in settings else "select", **settings)
        pipeline.connect(f"f{number}", pipeline.add(f"out{number}", "output"))
        for name in inputs.keys() & compile(text, "", "eval").co_names:
            if name not in used:
                shape = "x".join(map(str, inputs[name].shape))
                pipeline.add(name, "input", dtype=inputs[name].dtype, shape=shape)
            used.add(name)
            pipeline.connect(name, f"f{number}.{name}", **connections.get(name, {}))
    return pipeline, used


def by_numpy(text, inputs):
    with np.errstate(all="ignore"):
        return eval(text, NUMPY, inputs)


def random_reals(chance, depth):
    """Of operations that round as NumPy's do, with brackets only here and there."""
    if depth == 0:
        return chance.choice("aabbc")
    x, y, z = (random_reals(chance, chance.randrange(depth)) for _ in range(3))
    y = chance.choice([y, y, y, "0.3", "2", "-1.5"])
    forms = [f"{x} {sign} {y}" for sign in ("+", "-", "*", "/", "//", "%")]
    forms += [f"({x} - {y})", f"-{x}", f"({x})**2", f"where({x} <= {y}, {z}, {y})"]
    forms += [f"{name}({x})" for name in ("abs", "floor", "round", "sign")]
    forms += [f"{name}({x}, {y})" for name in ("minimum", "maximum", "fmod")]
    return chance.choice(forms)


def random_integers(chance, depth):
    if depth == 0:
        return chance.choice("aabbc")
    x, y, z = (random_integers(chance, chance.randrange(depth)) for _ in range(3))
    y = chance.choice([y, y, y, "3", "-1000", "0xffffff1", "1_700_000_000_000_000_123"])
    forms = [f"{x} {sign} {y}" for sign in ("+", "-", "*", "//", "%", "&", "|", "^")]
    forms += [f"({x} {sign} {y})" for sign in ("-", "<", ">=", "==", "!=", "and", "or")]
    forms += [f"({x} < {y} <= {z})", f"({x} if {z} else {y})", f"(not {x})", f"-{x}", f"abs({x})"]
    forms += [f"({x} >> 5)", f"({x} << 3)", f"~({x} + 0)", f"({x})**2", f"clip({x}, {y}, {z})"]
    return chance.choice(forms + [f"{name}({x}, {y})" for name in ("min", "max", "fmod")])


def edgy_integers(generator, dtype, size):
    """Of every magnitude, and the type's limits."""
    limits = np.iinfo(dtype)
    values = generator.integers(limits.min, limits.max, size, dtype, endpoint=True)
    values >>= generator.integers(0, limits.bits, size).astype(dtype) * (np.arange(size) % 2 > 0)
    values[:4] = limits.min, limits.max, 0, 1
    return generator.permutation(values)


class FormulaCase(Case):
    def results(self, nodes, **inputs):
        pipeline, used = pipeline_of(nodes, inputs)
        with headrace.Run(pipeline, backend=self.backend, budget=40) as run:
            for name in used:
                run.writer(name).push(inputs[name])
            return [run.reader(f"out{n}").take(WAIT_LIMIT) for n in range(len(nodes))]

    def answer(self, run, record, source=None, sink=None):
        run.writer(source).push(record)
        return run.reader(sink).take(WAIT_LIMIT).values

    def check_reals(self, seed, dtype, count=8):
        chance, generator = random.Random(seed), np.random.default_rng(seed)
        shapes = {"a": (7, 43), "b": (7, 43), "c": (43,)}
        inputs = {name: generator.normal(0, 9, shapes[name]).astype(dtype) for name in shapes}
        texts = [random_reals(chance, 4) for _ in range(count)]
        for text, result in zip(texts, self.results(texts, **inputs), strict=True):
            wanted = by_numpy(text, inputs)
            np.testing.assert_allclose(result.values, wanted, 1e-6, err_msg=text, strict=True)

    def check_integers(self, seed, dtypes, count=6):
        """Each result is exact, or its record is flagged. Returns how many were exact."""
        chance, generator = random.Random(seed), np.random.default_rng(seed)
        inputs = {
            name: edgy_integers(generator, dtype, 60)
            for name, dtype in zip("abc", dtypes, strict=True)
        }
        texts = [random_integers(chance, 3) for _ in range(count)]
        rows = [
            dict(zip("abc", row, strict=True))
            for row in zip(*(one.tolist() for one in inputs.values()), strict=False)
        ]
        exact = 0
        for text, result in zip(texts, self.results(texts, **inputs), strict=True):
            for row, got in zip(rows, result.values.tolist(), strict=True):
                try:
                    wanted = eval(text, PYTHON, row)
                except ZeroDivisionError:
                    continue
                exact += got == wanted
                if isinstance(got, float):
                    self.assertTrue(math.isclose(got, wanted, rel_tol=1e-14), (text, row, got))
                elif got == 0 != wanted:
                    self.assertIn(RecordFlag.HAS_NAN, RecordFlag(result.flags), (text, row))
                elif got != wanted:
                    limits = np.iinfo(result.values.dtype)
                    self.assertEqual(
                        got, PYTHON["clip"](wanted, limits.min, limits.max), (text, row)
                    )
                    self.assertEqual(limits.bits, 64, (text, row))
        return exact


class OnEachBackend(FormulaCase):
    def test_random_formulas_of_reals_agree_with_numpy(self):
        self.check_reals(0, "float32", 3)

    def test_random_formulas_of_integers_agree_with_python(self):
        self.assertGreater(self.check_integers(1, ("int64", "int16", "uint32"), 3), 120)

    def test_complex_numbers_agree_with_numpy(self):
        generator = np.random.default_rng(0)
        z, w = (generator.normal(size=(2, 50, 2)) @ [1, 1j]).astype("complex64")
        inputs = {"z": z, "w": w, "x": np.arange(50, dtype="int16")}
        texts = ["z * conj(w) / (w - 2j) + x", "abs(z) + angle(w) - imag(z) * real(w)"]
        texts += ["exp(2j * pi * x / 50) * z**3", "sqrt(z) + log(w) + z**w + sin(z) - cos(w)"]
        texts += ["where(z == z, 1 / z, x) - (z != w)"]
        for text, result in zip(texts, self.results(texts, **inputs), strict=True):
            self.assertIn(result.values.dtype, ("complex64", "float32"))
            np.testing.assert_allclose(
                result.values, by_numpy(text, inputs), 2e-5, 1e-5, err_msg=text
            )

    def test_a_held_input_is_used_until_the_next_comes(self):
        one = np.zeros(1, "int32")
        for text, held, paced in ("a - b", "b", "a"), ("-a + b", "a", "b"):
            run = self.start(pipeline_of([text], {"a": one, "b": one}, **{held: {"hold": True}})[0])
            answers = []
            for level, records in (100, (0, 1, 2)), (200, (3,)):
                run.writer(held).push(one + level)
                answers += [self.answer(run, one + record, paced).item() for record in records]
            self.assertEqual(answers, [-100, -99, -98, -197])
            run.stop()

    def test_a_delay_brings_an_input_or_the_result_before(self):
        pipeline = headrace.Pipeline()
        pipeline.add("in", "input", dtype="int16", shape=2)
        pipeline.add("change", "formula", formula="-before + now")
        pipeline.add("sum", "formula", formula="last / 2 + x")
        pipeline.connect("in", "change.before", delay=True)
        pipeline.connect("in", "change.now")
        pipeline.connect("change", "sum", pipeline.add("out", "output"))
        pipeline.connect("sum", "sum.last", delay=True)
        run = self.start(pipeline)
        answers = [self.answer(run, np.array([x, 1], "int16")).tolist() for x in (8, 10, 10)]
        self.assertEqual(answers, [[8, 1], [6, 0.5], [3, 0.25]])

    def test_rows_of_peaks_are_selected_and_worked_on(self):
        pipeline = headrace.Pipeline()
        pipeline.add("in", "input", dtype="float32", shape=3000)
        pipeline.add("all", "peaks", prominence=0, width=0)
        pipeline.add("rows", "select", where="height > least and width < 2", with_={"least": 1})
        pipeline.add("pairs", "select", columns=["index", "height"])
        pipeline.add("scaled", "formula", formula="x * unit", with_={"unit": [0.5, 10]})
        pipeline.add("ratio", "formula", formula="height / width + index")
        pipeline.add("both", "formula", formula="ratio - rows.index")
        pipeline.connect("in", "all", "rows", "pairs", "scaled")
        pipeline.connect("rows", "ratio", "both.ratio")
        pipeline.connect("rows", "both.rows")
        names = "all", "rows", "scaled", "both"
        for name in names:
            pipeline.connect(name, pipeline.add(f"{name}_out", "output"))
        run = self.start(pipeline, budget=16)
        for least in 1, 99:
            run.set("rows", least=least)
            run.writer().push(np.random.default_rng(0).normal(size=3000).astype("float32"))
            peaks, rows, scaled, both = (
                run.reader(f"{n}_out").take(WAIT_LIMIT).values for n in names
            )
            wanted = peaks[(peaks["height"] > least) & (peaks["width"] < 2)]
            self.assertEqual(len(wanted) > 100, least == 1)
            self.assertEqual(rows.tobytes(), wanted.tobytes())
            self.assert_same(scaled, np.stack([wanted["index"] / 2, wanted["height"] * 10], 1))
            np.testing.assert_allclose(both, wanted["height"] / wanted["width"], 1e-9)


class OnGpu(OnEachBackend):
    backend = "cuda"


class Arithmetic(FormulaCase):
    def test_many_random_formulas_of_reals_agree_with_numpy(self):
        for seed in range(1, 20):
            self.check_reals(seed, ("float32", "float64")[seed % 2])

    def test_many_random_formulas_of_integers_agree_with_python(self):
        kinds = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
        exact = sum(
            self.check_integers(seed, random.Random(seed).choices(kinds, k=3)) for seed in range(60)
        )
        self.assertGreater(exact, 0.9 * 60 * 6 * 60)

    def test_each_function_agrees_with_numpy(self):
        texts = [f"{name}(a)" for name in [*REAL_FUNCTIONS, "erf", "erfc", "sigmoid"]]
        texts += [f"{name}(a, b)" for name in PAIR_FUNCTIONS]
        texts += ["a ** b", "abs(a) ** 0.5", "a ** -2", "a ** 5", "a ** 0", "a // b", "a % b"]
        values = [-2.5, -1, -0.3, 0, 0.5, 1, 1.5, 30, -np.inf, np.inf, np.nan]
        for dtype, tolerance in ("float32", 1e-6), ("float64", 1e-14):
            a, b = np.array(np.meshgrid(values, values), dtype)
            for first in range(0, len(texts), 10):
                some = texts[first : first + 10]
                for text, result in zip(some, self.results(some, a=a, b=b), strict=True):
                    wanted = by_numpy(text, {"a": a, "b": b})
                    np.testing.assert_allclose(
                        result.values, wanted, tolerance, 1e-40, err_msg=text
                    )

    def test_the_result_has_the_type_that_holds_it(self):
        for dtype, types in {
            "float16": {"a + 1": "float32", "a > 1": "uint8", "a * 1j": "complex64"},
            "int16": {"a * a": "int32", "a * a / 3": "float32", "a**3": "int64", "a**9": "float64"},
            "int32": {"a // 2": "int32", "a + a": "int64", "a * 0.5": "float64", "a**3": "float64"},
            "uint64": {"a": "uint64", "a - 1": "int64", "a & 255": "int32", "1j * a": "complex128"},
        }.items():
            results = self.results(list(types), a=np.ones(1, dtype))
            self.assertEqual([result.values.dtype.name for result in results], [*types.values()])

    def test_a_float32_equals_its_constant_beside_wider_inputs(self):
        (result,) = self.results(["a == 0.1 and b > 0"], a=np.float32([0.1]), b=np.int32([1]))
        self.assert_same(result.values, [1])

    def test_an_integer_is_compared_with_every_digit_of_a_constant(self):
        (result,) = self.results(["a > 2.99999999"], a=np.int16([2, 3]))
        self.assert_same(result.values, [0, 1])

    def test_timestamps_keep_their_last_digit_or_are_flagged(self):
        start = 1_700_000_000_000_000_123
        inputs = {"t": start + np.arange(3), "u": np.array([start + 1])}
        later = {"formula": "t > u + wait", "with": {"wait": -0.5}}
        for node, wanted, flags in (
            (f"t > {start}", [0, 1, 1], 0),
            ("t - u", [-1, 0, 1], 0),
            ("t % 1000 + t // 10**18", [124, 125, 126], 0),
            ("t % 1e3", [123, 124, 125], 0),
            ("floor(t + 0.5) - u", [-1, 0, 1], 0),
            (later, [0, 1, 1], 0),
            ("t + 0.5", [float(start)] * 3, RecordFlag.SATURATED),
            ("t * 6", [2**63 - 1] * 3, RecordFlag.SATURATED),
            ("t * t > u * u", [0, 0, 0], RecordFlag.HAS_NAN),
            ("6 // (t - u) < 0", [1, 0, 0], RecordFlag.HAS_NAN),
            ("t != u and 6 // (t - u)", [-6, 0, 6], 0),
        ):
            (result,) = self.results([node], **inputs)
            self.assertEqual((result.values.tolist(), result.flags), (wanted, flags), node)
        for limit in start, [start], np.array([start]):
            with self.refused(f"`limit` .{start}. would be rounded"):
                self.start(
                    chain("formula", dtype="int64", formula="t > limit", with_={"limit": limit})
                )


class Inputs(FormulaCase):
    def test_live_values_broadcast_along_the_last_axes(self):
        record = np.arange(600, dtype="float32").reshape(10, 20, 3)
        run = self.start(chain("formula", shape="10x20x3", formula="x * e", with_={"e": [1j]}))
        for value in 2, [1, 2j, 3], record[1], record.reshape(-1, 3), record.ravel():
            run.set("stage", e=value)
            shape = (-1, 3) if np.size(value) > 1 else ()
            wanted = record.ravel() * np.resize(np.reshape(value, shape), 600)
            self.assert_same(self.answer(run, record), wanted.reshape(record.shape))
        for value in [], record[1].T, np.ones(20):
            with self.refused("stage: `e` has .* give 1 or 3 or 20x3 or 10x20x3"):
                run.set("stage", e=value)

    def test_one_value_may_set_the_pace_for_a_held_frame(self):
        inputs = {"gain": np.float32([3]), "frame": np.arange(6, dtype="uint8").reshape(2, 3)}
        run = self.start(pipeline_of(["frame * gain"], inputs, frame={"hold": True})[0])
        run.writer("frame").push(inputs["frame"])
        self.assert_same(self.answer(run, inputs["gain"], "gain"), 3 * inputs["frame"])

    def test_select_takes_plain_numbers_and_a_mask(self):
        pipeline = chain("select", dtype="complex64", shape="2x2", where="mask")
        pipeline.connect(pipeline.add("mask", "input", dtype="uint8", shape="2x2"), "stage.mask")
        run = self.start(pipeline)
        run.writer("mask").push(np.uint8([[0, 7], [1, 0]]))
        self.assert_same(self.answer(run, np.complex64([[1, 2j], [3, 4]]), "records"), [2j, 3])

    def test_inputs_whose_counts_differ_are_cut_and_flagged(self):
        pipeline = headrace.Pipeline()
        pipeline.add("in", "input", dtype="float32", shape=4)
        pipeline.connect(
            pipeline.add("sum", "formula", formula="a + b"), pipeline.add("out", "output")
        )
        for name, condition in ("a", "x > 1"), ("b", "x < 3"):
            pipeline.connect("in", pipeline.add(name, "select", where=condition), f"sum.{name}")
        (result,) = self.start(pipeline).stream([[1, 2, 3, 4]])
        self.assertEqual((result.values.tolist(), result.flags), ([3, 5], RecordFlag.TRUNCATED))


class Mistakes(FormulaCase):
    def assert_says(self, pipeline, *parts):
        with self.assertRaises(headrace.InputError) as raised:
            self.start(pipeline)
        for part in parts:
            self.assertIn(part, str(raised.exception))

    def test_an_error_points_at_the_place(self):
        for text, *parts in (
            ("x + * 2", "stage: `formula` needs a value", 'column 5, "* 2"'),
            ("x +", "at its end, in column 4"),
            ("", "needs a value"),
            ("2 * (x + 1", "does not close the bracket at column 5"),
            ("x)", "not open at column 2"),
            ("2x", "malformed number at column 1"),
            ("x 2", "needs an operator at column 3"),
            ("x = 2", "write =="),
            ("x > 0 && x < 1", "column 7", "write and"),
            ("x if x", "needs else"),
            ("x \u2212 1" + "\u00b5" * 20, "column 3", "ASCII"),
            ("x; exit(1)", "column 2"),
            ("x ^ 2", "column 3", "write **"),
            ("np.sqrt(x)", "did you mean sqrt?"),
            ("x.real", "write real(z)"),
            ("clip(x, 1)", "gives clip 2 arguments", "it takes 3"),
            ("1 + (x * 1j < 2)", "complex number at column 13"),
            ("x + y", 'unknown name "y" at column 5', "connect an input"),
            ("x + 99999999999999999999", "more than 64 bits"),
            ("x" + " " * 4096, "limit of 4096 characters"),
            ("(" * 2000 + "x" + ")" * 2000, "limit of 64 levels"),
            ("-" * 4000 + "x", "limit of 64 levels"),
            ("x" + "**x" * 1000, "limit of 64 levels"),
            ("x" + "+x" * 2000, "limit of 512 operations"),
        ):
            with self.subTest(text[:30]):
                self.assert_says(chain("formula", formula=text), *parts)

    def test_settings_that_do_not_fit_the_formula_are_refused(self):
        for settings, part in (
            ({}, "needs a `formula`"),
            ({"formula": "gian * x", "with": {"gain": 1}}, "did you mean gain?"),
            ({"formula": "x", "with": {"gain": 1}}, 'does not use "gain"'),
            ({"formula": "x", "with": 3}, "is not a table"),
            ({"formula": "x", "with": {"a b": 3}}, "cannot be a name"),
            ({"formula": "x * lanes", "with": {"lanes": 3}}, "another name"),
            ({"formula": "x * k", "with": {"k": [1, 2, 3]}}, "give 1 or 4"),
        ):
            with self.subTest(settings):
                self.assert_says(chain("formula", **settings), part)
        self.assert_says(chain("select"), "needs a `where`")
        self.assert_says(chain("select", columns="valeu"), "did you mean value?")

    def test_inputs_that_do_not_fit_are_refused(self):
        inputs = {"a": np.ones((2, 3)), "b": np.ones((3, 2)), "c": np.ones((2, 3))}
        self.assert_says(pipeline_of(["a + b"], inputs)[0], "do not fit the record")
        self.assert_says(pipeline_of([{"where": "a > c"}], inputs)[0], "which input has the rows")
        clash = {"formula": "a + c", "with": {"c": 1}}
        self.assert_says(pipeline_of([clash], inputs)[0], 'two meanings for "c"')

"""Array parameters from text and raw files. The host reads them, so one back end is enough."""

import numpy as np
from support import RECORDS, FileCase, chain

MATRIX = np.array([[1, 2, 3, 4, 5], [0.5, -1.25, 0, 1000, 8]])


class Windows(FileCase):
    def measure(self, text, name="w.csv"):
        self.save(np.arange(240, dtype="u2").reshape(12, 20))
        path = self.write(name, text.encode() if isinstance(text, str) else text)
        return self.peaks("in.npy", "--windows", path, command="centroid")

    def test_each_way_of_saving_gives_the_same_windows(self):
        expected = self.measure("1.5,2,8,6\n10,3,5,4\n")
        self.assertEqual(len(expected.rows), 2)
        for text in [
            "\ufeffx,y,width,height\r\n1.5,2,8,6\r\n10,3,5,4",
            "Sensor 2\r\rX (px);Y (px);W;H\r1,5;2;8;6\r;;;\r10;3;5;4;\r",
            "# x y width height\n 1.5e+000  +2 8 6 # edge\n\n% old\n10 3\t5 4\n",
            "x\ty\twidth\theight\n1,5\t2\t8\t6\n10\t3\t5\t4\n",
            '"x", "y", "width", "height",\n"1.5", "2", "8", "6",\n10, 3, 5, 4,\n',
            ",x,y,width,height\n0,1.5,2,8,6\n1,10,3,5,4\n",
            "left|top|w|h\n1.5|2|8|6\n10|3|5|4\n",
            'name,y0,x0,h,w,note\n"a, b",2,1.5,6,8\nc,3,10,4,5,dim\n',
        ]:
            with self.subTest(text):
                outcome = self.measure(text)
                self.assertEqual(outcome.out, expected.out, outcome.err)
        self.assertEqual(self.measure("1.5 2 8 6\n10 3 5 4\n", "w.dat").out, expected.out)

    def test_what_could_be_misread_is_refused_at_its_line(self):
        for text, *words in [
            ("x0,y0,x1,y1\n1,2,8,6\n", "line 1", "x,y,width,height"),
            ("# x0 y0 x1 y1\n1 2 8 6\n", "line 1", "x,y,width,height"),
            ("0,1,2,3\n1,2,8,6\n", "line 1", "header"),
            ("1O,2,8,6\n1,2,8,6\n", "line 1", '"1O"'),
            (",2,8,6\n1,2,8,6\n", "line 1", "column 1 is empty"),
            ("1,2,8,6\r\n\r\n1,,8,6\r\n", "line 3", "column 2 is empty"),
            ("1,2,8,6\n#N/A,2,8,6\n", "line 2", "#N/A"),
            ("1,2,8,6\n1,2,8\n", "line 2", "has 3"),
            ("1,2,8,6\ntotal,2,8,6\n", "line 2", '"total"'),
            ("1,250\t2\t8\t6\n", "line 1", "thousands"),
            ("1,5;2.5;8;6\n", "line 1", "decimal comma"),
            ("x,y,width,height\n", "no row of numbers"),
            ("", "empty"),
            ("1,2,8,6\n".encode("utf-16"), "UTF-8"),
        ]:
            with self.subTest(text):
                self.assert_refused(self.measure(text), '--windows "w.csv"', *words)


class BadPixels(FileCase):
    def test_a_header_says_which_column_is_the_row(self):
        self.write("bad.csv", b"row,column\n0,1\n")
        text = chain('type = "bad_pixels"\npixels = "bad.csv"')
        expected = RECORDS.astype(float)
        expected[0, 1] = 6 / 5
        outcome = self.run_file(text.replace('"in.npy"', '"in.npy"\nas_frames = true'))
        np.testing.assert_allclose([row["value"] for row in outcome.rows], expected.ravel())


class Taps(FileCase):
    def filter(self, text, taps='"taps.csv"'):
        self.write("taps.csv", text.encode())
        return self.run_file(chain(f'type = "fir"\ntaps = {taps}'))

    def test_a_row_or_a_column_is_a_list(self):
        expected = np.array([np.convolve(row, [1, 2, 3])[:5] for row in RECORDS])
        for text in [
            "1,2,3\n",
            "b0,b1,b2\n1,2,3\n",
            "Filter 2\n\n1\n2\n# tail\n3\n\n\n",
            "Saved at 12:30\n1\n2\n3\n",
            ",0\n0,1\n1,2\n2,3\n",
            "radix=10;\ncoefdata=\n1,\n2,\n3;\n",
        ]:
            with self.subTest(text):
                self.assert_gives(self.filter(text), expected)
        picked = self.filter("index,tap\n0,1\n1,2\n2,3\n", '{ path = "taps.csv", column = "tap" }')
        self.assert_gives(picked, expected)

    def test_a_table_is_refused_with_its_columns(self):
        for text, *words in [
            ("index,tap\n0,0.25\n1,0.5\n", '1 ("index"), 2 ("tap")', "column }"),
            ("index,tap\n0,0.25\n", '1 ("index"), 2 ("tap")'),
            ("b;a\n1;1\n2;0,5\n", '1 ("b"), 2 ("a")'),
            ("0 0.25\n1 0.5\n", "columns 1, 2"),
        ]:
            with self.subTest(text):
                self.assert_refused_at(self.filter(text), 7, *words)
        self.assert_refused_at(self.filter("", "[[0, 0.25], [1, 0.5]]"), 7, "2 rows of 2")
        self.assert_refused_at(self.filter("", '"in.npy"'), 7, "3 rows of 5")

    def test_no_tap_is_left_out(self):
        for text, line in [
            ('0.25\n""\n0.5\n', 2),
            ('tap\n""\n0.25\n0.5\n', 2),
            ('0.25\n0.5\n""\n', 3),
            ("0.25\r\n\r\n0.5\r\n", 2),
            ("0.25,\n,\n0.5,\n", 2),
            ("coefdata=1,\n2,\n3;\n", 1),
            ("radix=10; coefdata=1,2,\n3,4,5;\n", 1),
            ("# by hand\nh = [0.25\n0.5\n", 2),
            ("\u22120.25\n0.5\n", 1),
            ("tap\n\uff10.25\n0.5\n", 2),
            ("(0.25)\n0.5\n", 1),
            ("taps: 0.25\n0.5\n", 1),
            ("taps,0.25\n0.5\n", 1),
            ("radix=16;\ncoefdata=\n10,\n20;\n", 1),
        ]:
            with self.subTest(text):
                self.assert_refused_at(self.filter(text), 7, f"line {line}:")


class Matrices(FileCase):
    def multiply(self, matrix):
        return self.run_file(chain(f'type = "matvec"\nmatrix = {matrix}'))

    def test_text_may_have_a_header_and_row_numbers(self):
        for top, first, second in ("", "", ""), ("a,b,c,d,e", "", ""), (",0,1,2,3,4", "0,", "1,"):
            self.write("m.csv", f"{top}\n{first}1,2,3,4,5\n{second}.5,-1.25,0,1e3,8\n".encode())
            self.assert_gives(self.multiply('"m.csv"'), RECORDS @ MATRIX.T)

    def test_an_empty_row_between_others_is_refused(self):
        self.write("m.csv", b"1,2,3,4,5\n,,,,\n1,2,3,4,5\n")
        self.assert_refused_at(self.multiply('"m.csv"'), 7, "line 2", "empty row")

    def test_a_column_with_decimal_commas_is_not_taken_for_two(self):
        for text in b"0,5\n0,25\n", b"taps\n1,5\n2,5\n", b"1,5\n2,05\n":
            self.write("taps.csv", text)
            outcome = self.run_file(chain('type = "fir"\ntaps = "taps.csv"'))
            self.assert_refused_at(outcome, 7, "decimal comma")

    def test_a_table_describes_a_raw_file(self):
        self.write("m.f32", MATRIX.astype("<f4").tobytes())
        self.write("m.fits", b"head" + MATRIX.astype(">f8").tobytes() + bytes(12))
        for table in [
            'path = "m.f32", dtype = "float32", shape = "2x5"',
            'path = "m.f32", dtype = "float32"',
            'path = "m.fits", dtype = "float64", shape = [2, 5], offset = 4, big_endian = true',
        ]:
            with self.subTest(table):
                self.assert_gives(self.multiply(f"{{ {table} }}"), RECORDS @ MATRIX.T)

    def test_a_table_that_does_not_fit_its_file_is_refused(self):
        self.write("m.bin", MATRIX.tobytes())
        for table, *words in [
            ('path = "m.bin", dtype = "float32", shape = "2x5"', "80 bytes", "take 40"),
            ('path = "m.bin", dtype = "float64", shape = "3x5"', "80 bytes", "take 120"),
            ('path = "m.bin", dtype = "float64", shape = "5x2"', "transpose"),
            ('path = "m.bin", dtpye = "float64"', "did you mean dtype?"),
            ('path = "m.bin"', "{ path, dtype, shape }"),
            ('dtype = "float64"', "names no file"),
        ]:
            with self.subTest(table):
                self.assert_refused_at(self.multiply(f"{{ {table} }}"), 7, "`matrix`", *words)

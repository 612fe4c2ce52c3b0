"""`--report`."""

import base64
import re
import struct
from html.parser import HTMLParser

import numpy as np
from support import FileCase, OnGpu, chain


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.words = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append({"tag": tag, **dict(attributes)})

    def handle_data(self, data):
        self.words.append(data)

    def all(self, kind):
        return [tag for tag in self.tags if kind in (tag["tag"], tag.get("class"))]


def points(path):
    return [(float(x), float(y)) for x, y in re.findall(r"[ML](\S+) ([-\d.]+)", path["d"])]


class ReportCase(FileCase):
    def page(self, outcome, status=0):
        self.assertEqual(outcome.status, status, outcome.err)
        text = (self.folder / "r.html").read_text()
        self.assertNotRegex(text, r'="[^"]*\b(nan|inf)\b')
        return Page(text)

    def report(self, *arguments, **options):
        return self.page(self.peaks("in.npy", "--report", "r.html", *arguments, **options))


class Pictures(ReportCase):
    def test_peaks_are_marked_on_their_samples(self):
        self.save(np.array([[0, -5, 0, 0, -9, 0, 0, -7, 0]], "i2"))
        page = self.report("--polarity", "negative", "--ranges", "0-2,3-5")
        trace = points(page.all("trace")[0])
        dots = [(float(dot["cx"]), float(dot["cy"])) for dot in page.all("circle")]
        self.assertEqual(dots, [trace[1], trace[4]])
        self.assertEqual([float(band["x"]) for band in page.all("range")], [0, trace[3][0]])
        self.assertEqual(len(page.all("bar")), 1)
        self.assertIn("input -> peaks", page.words[-2])

    def test_spectra_are_drawn_from_the_lowest_frequency_with_a_waterfall_of_the_whole_run(self):
        bins = np.where(np.arange(600) < 400, 26, 4)
        self.save(np.exp(2j * np.pi * np.outer(bins, np.arange(32)) / 32).astype("c8"))
        page = self.page(self.run_file(chain('type = "fft"'), "--report", "r.html"))
        heights = [y for _, y in points(page.all("trace")[-1])]
        self.assertEqual(np.argsort(heights)[:2].tolist(), [10, 20])
        self.assertIn("bin is 26, at -0.1875 cycles", "".join(page.words))
        self.assertIn("one result in 4", "".join(page.words))
        bitmap = base64.b64decode(page.all("image")[-1]["href"].split(",")[1])
        rows = np.frombuffer(bitmap[-150 * 32 :], "u1").reshape(150, 32)
        self.assertEqual(rows.argmax(axis=1).tolist(), [10] * 100 + [20] * 50)

    def test_centroid_is_marked_on_its_pixel(self):
        frame = np.zeros((6, 10), "u2")
        frame[1, 7] = 50
        self.save(frame)
        page = self.report(command="centroid")
        (image,) = page.all("image")
        bitmap = base64.b64decode(image["href"].split(",")[1], validate=True)
        self.assertEqual(struct.unpack_from("<2sI4xI4xii", bitmap), (b"BM", 1150, 1078, 10, -6))
        pixels = np.frombuffer(bitmap[1078:], "u1").reshape(6, 12)[:, :10]
        np.testing.assert_array_equal(pixels, 255 * (frame > 0))
        ((left, y),) = points(page.all("centroid")[0])
        self.assertEqual((left + 8, y), (7.5 * 64, 1.5 * 64))


class PicturesOnGpu(OnGpu, Pictures):
    pass


class Pages(ReportCase):
    def test_narrow_pulse_in_a_long_record_shows_and_the_page_stays_small(self):
        record = np.zeros(500_000, "i1")
        record[123_457] = 100
        self.save(record)
        page = self.report()
        top = page.all("circle")[0]["cy"]
        self.assertIn(f"V{top}", page.all("trace")[0]["d"])
        self.assertIn("Around 123457", page.words)
        self.assertLess((self.folder / "r.html").stat().st_size, 100_000)

    def test_extreme_and_missing_samples_are_drawn(self):
        big = np.finfo("f8").max
        rows = [[0, big, -big, np.nan, np.inf, 1], [np.nan] * 6, [big] * 6, [0, 5e-324, 0, 0, 0, 0]]
        self.save(np.array(rows))
        traces = self.report().all("trace")
        self.assertEqual([len(points(trace)) for trace in traces], [4, 0, 6, 6])
        self.save(np.array([rows, np.full((4, 6), np.nan)]))
        self.assertEqual(len(self.report(command="centroid").all("image")), 2)

    def test_peaks_of_other_samples_are_listed_and_not_marked(self):
        self.save(np.array([[0, 0, 8, 8, 0, 0, 0, 0]], "f4"))
        text = chain('type = "decimate"\nfactor = 2', connect='"card -> stage -> p -> table"')
        page = self.page(self.run_file(text + '[node.p]\ntype = "peaks"', "--report", "r.html"))
        self.assertEqual(page.all("circle"), [])
        self.assertIn("prominence", page.words)

    def test_users_text_stays_text_and_nothing_is_loaded(self):
        name = "<script>'&amp;</td>"
        self.write(
            "s.hpp",
            f"""struct Row {{
              int n;
              template <class D> void columns(D& declare) const {{ declare(n, "{name}"); }}
            }};
            struct Rows {{ Row map(short sample) const {{ return {{sample}}; }} }};""".encode(),
        )
        page = self.page(
            self.run_file(chain('type = "Rows"\nheader = "s.hpp"'), "--report", "r.html")
        )
        self.assertIn(name, page.words)
        self.assertEqual(page.all("script"), [])
        self.assertEqual([tag for tag in page.tags if "src" in tag or "href" in tag], [])

    def test_failed_run_still_gets_its_page(self):
        self.write("in.npy", (self.folder / "in.npy").read_bytes()[:-3])
        page = self.page(self.peaks("in.npy", "--report", "r.html"), status=2)
        self.assertEqual(len(page.all("circle")), 2)

    def test_place_that_cannot_take_the_page_is_an_error(self):
        self.assert_refused(self.peaks("in.npy", "--report", "in.npy"), ".html")
        self.assert_refused(self.peaks("in.npy", "--report", "no/r.html"), "cannot be written")
        (self.folder / "full.html").symlink_to("/dev/full")
        outcome = self.peaks("in.npy", "--report", "full.html")
        self.assert_ends_in_error(outcome, 1, "full.html", "No space")
        self.assertEqual(len(outcome.rows), 3)

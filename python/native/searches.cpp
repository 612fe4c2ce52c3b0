// Binds the searches for peaks that need no run.
#include <headrace/find_peaks.hpp>

#include "result_arrays.hpp"

namespace headrace::python {
namespace {

// A row of `find_peaks`, as `PEAK` in _peaks.py has it.
struct [[gnu::packed]] Row {
  std::int64_t record;
  std::uint32_t range;
  std::uint64_t index;
  double height, prominence, width, left, right, area;
  std::uint32_t flags;
};

// A search does far more with a sample than a copy does with a byte.
constexpr std::size_t bytes_per_sample = 16;

nb::object peak_rows(nb::handle records, std::uint8_t dtype, std::size_t samples,
                     nb::handle settings) {
  const BufferOf buffer(records, PyBUF_STRIDES);
  const auto [count, stride] = buffer.rows();
  const Settings all = settings_of(settings);
  std::vector<Row> rows;
  {
    const auto released = without_gil_for(count * samples * bytes_per_sample);
    PeakFinder finder(Dtype(dtype), samples, all);
    for (Py_ssize_t record = 0; record < count; ++record) {
      for (const Peak& peak : finder.find(buffer.bytes().data() + record * stride)) {
        rows.push_back({record, peak.range, peak.index, peak.height, peak.prominence, peak.width,
                        peak.left, peak.right, peak.area, peak.flags});
      }
    }
  }
  return column_of(rows);
}

// `bounds` are None or a pair for each condition in turn. Each of a pair is a float, a packed array
// of float64, or None.
nb::tuple signal_peaks(nb::handle x, const nb::list& bounds, double distance, double wlen,
                       double rel_height) {
  std::deque<BufferOf> buffers;
  std::deque<double> numbers;
  const auto numbers_in = [&](nb::handle bound) -> std::span<const double> {
    if (bound.is_none()) return {};
    if (nb::isinstance<nb::float_>(bound))
      return {&numbers.emplace_back(nb::cast<double>(bound)), 1};
    const std::span bytes = buffers.emplace_back(bound, PyBUF_SIMPLE).bytes();
    return {reinterpret_cast<const double*>(bytes.data()), bytes.size() / sizeof(double)};
  };
  const auto condition = [&](std::size_t i) -> std::optional<SignalConditions::Bounds> {
    if (bounds[i].is_none()) return std::nullopt;
    return {{numbers_in(bounds[i][0]), numbers_in(bounds[i][1])}};
  };
  const std::span signal = numbers_in(x);
  const SignalConditions conditions{condition(0), condition(1), condition(2), distance,
                                    condition(3), condition(4), wlen,         rel_height};
  const SignalPeaks found = [&] {
    const auto released = without_gil_for(signal.size() * bytes_per_sample);
    return find_peaks(signal, conditions);
  }();
  return nb::make_tuple(
      column_of(found.indices), column_of(found.left_edges), column_of(found.right_edges),
      column_of(found.peak_heights), column_of(found.left_thresholds),
      column_of(found.right_thresholds), column_of(found.prominences), column_of(found.left_bases),
      column_of(found.right_bases), column_of(found.left_ips), column_of(found.right_ips));
}

}  // namespace

void bind_searches(nb::module_& module) {
  module.def("peak_rows", peak_rows);
  module.def("signal_peaks", signal_peaks);
}

}  // namespace headrace::python

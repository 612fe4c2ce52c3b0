// Works out each window in its symmetric form. A periodic one is the next longer, less its end.
#include "api/stages/spectra/windows.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "api/stages/spectra/cpu_transform.hpp"
#include "base/setting_syntax.hpp"

namespace headrace::detail {
namespace {

using Numbers = std::vector<double>;
using std::numbers::pi;

// `shape` gets each point's distance from the middle, in samples.
template <class Shape>
Numbers from_middle(u32 length, Shape shape) {
  Numbers window(length);
  for (u32 i = 0; i < length; ++i) window[i] = shape(std::abs(i - (length - 1) / 2.0));
  return window;
}

// The same with a distance that is 1 at the ends.
template <class Shape>
Numbers to_ends(u32 length, Shape shape) {
  return from_middle(length, [&](double distance) { return shape(2 * distance / (length - 1)); });
}

Numbers cosine_sum(u32 length, const Numbers& weights) {
  return to_ends(length, [&](double x) {
    double sum = 0;
    for (u32 k = 0; k < weights.size(); ++k) sum += weights[k] * std::cos(pi * k * x);
    return sum;
  });
}

// Over exp(x), so that it does not overflow.
double scaled_bessel_i0(double x) {
  double sum = 1;
  double term = 1;
  for (double k = 1; term > 1e-17 * sum; ++k)
    sum += term *= x < 30 ? x * x / (4 * k * k) : (2 * k - 1) * (2 * k - 1) / (8 * k * x);
  return x < 30 ? sum * std::exp(-x) : sum / std::sqrt(2 * pi * x);
}

Numbers kaiser(u32 length, const Numbers& given) {
  const double beta = std::abs(given[0]);
  return to_ends(length, [&, top = scaled_bessel_i0(beta)](double x) {
    const double inner = beta * std::sqrt(1 - x * x);
    return scaled_bessel_i0(inner) / top * std::exp(inner - beta);
  });
}

Numbers tukey(u32 length, const Numbers& given) {
  const double share = std::min(given[0], 1.0);
  return to_ends(length, [&](double x) {
    return x <= 1 - share ? 1 : (1 + std::cos(pi * (x - 1 + share) / share)) / 2;
  });
}

Numbers parzen(u32 length, const Numbers& /*given*/) {
  return from_middle(length, [&](double distance) {
    const double x = 2 * distance / length;
    return distance <= (length - 1) / 4.0 ? 1 - 6 * x * x * (1 - x) : 2 * std::pow(1 - x, 3);
  });
}

Numbers taylor(u32 length, const Numbers& given) {
  if (given[0] < 1 || given[0] > 100 || given[0] != std::floor(given[0]))
    reject(number_text(given[0]), "is no count of side lobes; give from 1 to 100");
  const auto lobes = u32(given[0]);
  const double a = std::acosh(std::pow(10, given[1] / 20)) / pi;
  const auto zero_at = [&](double k) { return a * a + (k - 0.5) * (k - 0.5); };
  Numbers weights(lobes, 1);
  double middle = 1;
  for (u32 m = 1; m < lobes; middle += weights[m++]) {
    weights[m] = m % 2 == 1 ? 1 : -1;
    for (u32 k = 1; k < lobes; ++k) {
      weights[m] *= 1 - m * m * zero_at(lobes) / (lobes * lobes * zero_at(k));
      if (k != m) weights[m] /= 1 - double(m * m) / (k * k);
    }
  }
  return from_middle(length, [&](double distance) {
    double sum = 0;
    for (u32 m = 0; m < lobes; ++m) sum += weights[m] * std::cos(2 * pi * m * distance / length);
    return sum / middle;
  });
}

// Its spectrum is a Chebyshev polynomial.
Numbers chebyshev(u32 length, const Numbers& given) {
  const double order = length - 1;
  const double beta = std::cosh(std::acosh(std::pow(10, std::abs(given[0]) / 20)) / order);
  std::vector<c128> spectrum(length);
  for (u64 k = 0; k < length; ++k) {
    const double x = beta * std::cos(pi * double(k) / length);
    const double sign = x < 0 && length % 2 == 0 ? -1 : 1;
    const double value = std::abs(x) > 1 ? sign * std::cosh(order * std::acosh(std::abs(x)))
                                         : std::cos(order * std::acos(x));
    spectrum[k] = conj(fourier::root_of_unity<double>(k * (length - 1), 2 * u64{length})) * value;
  }
  Numbers window;
  fourier::CpuTransform<double>::in_place(spectrum.data(), u32(spectrum.size()));
  for (const c128 z : spectrum) window.push_back(z.re);
  const double top = std::ranges::max(window);
  for (double& value : window) value /= top;
  return window;
}

struct WindowKind {
  const char* names;
  const char* parameters;  // for help
  u32 needed;
  Numbers defaults;  // for all that it takes; none if it takes any number
  Numbers (*make)(u32 length, const Numbers& given);
  Numbers weights = {};  // of a sum of cosines, which `make` then gets
};

std::vector<WindowKind> window_kinds() {
  const auto cosines = [](const char* names, Numbers weights) {
    return WindowKind{names, "", 0, {}, cosine_sum, std::move(weights)};
  };
  const auto plain = [](const char* names, Numbers (*make)(u32, const Numbers&)) {
    return WindowKind{names, "", 0, {}, make};
  };
  return {
      cosines("boxcar|box|ones|rect|rectangular", {1}),
      cosines("hann|han", {0.5, 0.5}),
      cosines("hamming|hamm|ham", {0.54, 0.46}),
      cosines("blackman|black|blk", {0.42, 0.5, 0.08}),
      cosines("blackmanharris|blackharr|bkh", {0.35875, 0.48829, 0.14128, 0.01168}),
      cosines("nuttall|nutl|nut", {0.3635819, 0.4891775, 0.1365995, 0.0106411}),
      cosines("flattop|flat|flt", {0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368}),
      plain("bartlett|bart|brt",
            [](u32 n, const Numbers&) { return to_ends(n, [](double x) { return 1 - x; }); }),
      plain("triang|triangle|tri",
            [](u32 n, const Numbers&) {
              return from_middle(n, [&](double d) { return 1 - 2 * d / (n + n % 2); });
            }),
      plain("barthann|brthan|bth",
            [](u32 n, const Numbers&) {
              return to_ends(n, [](double x) { return 0.62 - 0.24 * x + 0.38 * std::cos(pi * x); });
            }),
      plain("bohman|bman|bmn",
            [](u32 n, const Numbers&) {
              return to_ends(
                  n, [](double x) { return (1 - x) * std::cos(pi * x) + std::sin(pi * x) / pi; });
            }),
      plain("cosine|halfcosine",
            [](u32 n, const Numbers&) {
              return from_middle(n, [&](double d) { return std::cos(pi * d / n); });
            }),
      plain("lanczos|sinc",
            [](u32 n, const Numbers&) {
              return to_ends(n, [](double x) { return x == 0 ? 1 : std::sin(pi * x) / (pi * x); });
            }),
      plain("parzen|parz|par", parzen),
      {"tukey|tuk", ",SHARE", 0, {0.5}, tukey},
      {"taylor|taylorwin", ",LOBES,DECIBELS", 0, {4, 30}, taylor},
      {"kaiser|ksr", ",BETA", 1, {0}, kaiser},
      {"chebwin|cheb", ",DECIBELS", 1, {0}, chebyshev},
      {"general_cosine|general cosine", ",WEIGHT,...", 1, {}, cosine_sum},
      {"general_hamming|general hamming",
       ",ALPHA",
       1,
       {0},
       [](u32 n, const Numbers& given) { return cosine_sum(n, {given[0], 1 - given[0]}); }},
      {"gaussian|gauss|gss",
       ",SIGMA",
       1,
       {0},
       [](u32 n, const Numbers& given) {
         return from_middle(n, [&](double d) { return std::exp(-std::pow(d / given[0], 2) / 2); });
       }},
      {"general_gaussian|general gaussian|general_gauss|general gauss|ggs",
       ",POWER,SIGMA",
       2,
       {0, 0},
       [](u32 n, const Numbers& given) {
         return from_middle(n, [&](double d) {
           return std::exp(-std::pow(std::abs(d / given[1]), 2 * given[0]) / 2);
         });
       }},
      {"exponential|poisson", ",CENTRE,TAU", 0, {not_a_number, 1}, [](u32 n, const Numbers& given) {
         const double centre = is_nan(given[0]) ? (n - 1) / 2.0 : given[0];
         Numbers window(n);
         for (u32 i = 0; i < n; ++i) window[i] = std::exp(-std::abs(i - centre) / given[1]);
         return window;
       }}};
}

WindowKind window_named(std::string_view name) {
  std::vector<std::string> names;
  for (WindowKind& kind : window_kinds()) {
    const std::vector<std::string_view> own = split(kind.names, "|");
    if (std::ranges::count(own, name) != 0) return std::move(kind);
    names.emplace_back(own[0]);
  }
  const std::string nearest = suggestion(name, names);
  reject(name, "is not a window" + (nearest.empty() ? "; give " + joined(names, ", ") +
                                                          ", or its values as a list or a file"
                                                    : nearest));
}

}  // namespace

std::vector<double> window_of(std::string_view kind, u32 length) {
  const std::vector<std::string_view> parts = split(kind, ",");
  std::string_view name = trimmed(parts[0]);
  const bool is_symmetric = name.ends_with("_symmetric");
  if (is_symmetric || name.ends_with("_periodic")) name = name.substr(0, name.rfind('_'));
  const WindowKind found = window_named(name);

  const bool takes_any = found.needed > found.defaults.size();
  bool is_right =
      parts.size() > found.needed && parts.size() <= 1 + (takes_any ? 100 : found.defaults.size());
  Numbers given = found.weights.empty() ? found.defaults : found.weights;
  given.resize(std::max(given.size(), parts.size() - 1));
  for (u32 i = 1; i < parts.size(); ++i) {
    given[i - 1] = to_number<double>(parts[i]).value_or(not_a_number);
    is_right &= std::isfinite(given[i - 1]);
  }
  if (!is_right)
    reject(kind, "has the wrong parameters; write " + std::string(name) + found.parameters);
  if (length == 1) return {1};
  Numbers window = found.make(length + (is_symmetric ? 0 : 1), given);
  window.resize(length);
  if (!std::ranges::all_of(window, [](double value) { return std::abs(value) < 1e30; }))
    reject(kind, "gives no finite window; choose other parameters");
  return window;
}

}  // namespace headrace::detail

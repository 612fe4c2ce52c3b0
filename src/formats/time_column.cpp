// Compares times with a straight line, and allows for how they were rounded.
#include "formats/time_column.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <utility>

#include "base/text.hpp"
#include "formats/text_cells.hpp"

namespace headrace::detail {
namespace {

constexpr double day_seconds = 86400;
constexpr std::string_view decimal_digits = "0123456789";

// Of a date that starts with its year.
std::optional<double> day_number(std::string_view date) {
  const Cells parts = split(date, "-/. T");
  const auto part = [&](std::size_t i) { return to_number<u8>(cell_at(parts, i)).value_or(0); };
  const std::chrono::year_month_day day{
      std::chrono::year(to_number<i16>(cell_at(parts, 0)).value_or(0)), std::chrono::month(part(1)),
      std::chrono::day(part(2))};
  if (!day.ok() || cell_at(parts, 0).size() != 4) return std::nullopt;
  return double(std::chrono::sys_days(day).time_since_epoch().count());
}

struct TimeOfDay {
  double seconds;
  double unit;  // of the last digit
};

// Hours, minutes and perhaps seconds, and then perhaps AM, PM or a zone's offset.
std::optional<TimeOfDay> time_of_day(std::string_view text) {
  const std::size_t end = std::min(text.find_first_not_of("0123456789:.,"), text.size());
  const Cells parts = split(text.substr(0, end), ":");
  const std::optional<u32> hours = to_number<u32>(cell_at(parts, 0));
  const std::optional<u8> minutes = to_number<u8>(cell_at(parts, 1));
  const std::optional<double> seconds = parts.size() == 3 ? number_in(parts[2]) : 0;
  if (!hours || !minutes || !seconds || parts.size() > 3) return std::nullopt;
  std::string suffix = in_lower_case(std::string(trimmed(text.substr(end))));
  std::erase(suffix, ':');
  const u32 afternoon = suffix.starts_with("pm") ? 12 : 0;
  const u32 hour = afternoon != 0 || suffix.starts_with("am") ? *hours % 12 + afternoon : *hours;
  const int zone = suffix.find_first_of("+-") == 0 ? to_number<i16>(suffix).value_or(0) : 0;
  const int zone_minutes = zone / 100 * 60 + zone % 100;
  const std::size_t point = parts.back().find_first_of(".,");
  const double decimals = point == nowhere ? 0 : double(parts.back().size() - point - 1);
  return TimeOfDay{hour * 3600.0 + (*minutes - zone_minutes) * 60.0 + *seconds,
                   parts.size() == 2 ? 60 : std::pow(10, -decimals)};
}

}  // namespace

bool may_be_clock(std::string_view cell) {
  return is_among(cell, "AM|PM|am|pm") ||
         (cell.find_first_of(decimal_digits) != nowhere && cell.find_first_of(":-/.") != nowhere);
}

void ClockColumn::add(std::string_view text, u64 line) {
  if (is_label_) return;
  const std::size_t colon = text.find(':');
  const std::size_t start =
      colon == nowhere ? text.size() : text.substr(0, colon).find_last_not_of(decimal_digits) + 1;
  const std::string_view date = text.substr(0, start);
  const std::optional<double> day = day_number(date);
  const std::optional<TimeOfDay> time =
      colon == nowhere && day ? TimeOfDay{0, day_seconds} : time_of_day(text.substr(start));
  is_label_ = !time;
  if (!time) return;
  const double leap = time->seconds - std::exchange(seconds_, time->seconds);
  if (day) {
    day_ = *day;
  } else if (date.empty() ? std::abs(leap) > day_seconds / 2 : date != date_) {
    day_ += leap > day_seconds / 2 ? -1 : 1;
  }
  date_ = date;
  if (!std::exchange(has_started_, true)) {
    first_day_ = day_;
    first_seconds_ = seconds_;
  }
  times_.add_rounded((day_ - first_day_) * day_seconds + (seconds_ - first_seconds_), time->unit,
                     line);
}

void ClockColumn::finish(StoredArray& array) {
  if (is_label_) return;
  times_.finish(array);
  if (!array.uneven.empty()) array.uneven += " s after the first";
}

void TimeColumn::add_rounded(double time, double unit, u64 line) {
  add(time, "", line);
  most_digits_ = std::numeric_limits<double>::digits10;
  finest_place_ = std::min(finest_place_, std::log10(unit));
}

void TimeColumn::add(double time, std::string_view cell, u64 line) {
  constexpr std::size_t most_kept = 65536;
  auto& [count, last, least, greatest, kept, spacing] = segment_;
  const Step step{std::exchange(last, time), time, line};
  if (count <= 1 || step.size() < least.size()) least = step;
  if (count <= 1 || !(step.size() <= greatest.size() || std::isnan(greatest.size())))
    greatest = step;
  if (count++ % spacing == 0) kept.push_back(time);
  if (kept.size() == most_kept) {
    for (std::size_t i = 0; i < most_kept / 2; ++i) kept[i] = kept[2 * i];
    kept.resize(most_kept / 2);
    spacing *= 2;
  }

  int digits = 0;
  for (const char c : cell) {
    if (c == 'e' || c == 'E') break;
    if (c >= (digits == 0 ? '1' : '0') && c <= '9') ++digits;
  }
  if (digits == 0 || time == 0 || !std::isfinite(time)) return;
  most_digits_ = std::max(most_digits_, digits);
  finest_place_ = std::min(finest_place_, std::floor(std::log10(std::abs(time))) + 1 - digits);
}

void TimeColumn::finish(StoredArray& array) {
  const auto [count, last, least, greatest, kept, spacing] = std::exchange(segment_, {});
  if (count < 2 || !array.uneven.empty()) return;
  const double step = (last - kept[0]) / double(count - 1);
  if (array.time_step == 0) {
    array.time_step = step;
    array.time_origin = kept[0];
  }
  // Times are written with a fixed number of decimals, or of digits.
  const double largest = std::max(std::abs(kept[0]), std::abs(last));
  const double rounding =
      std::pow(10, std::max(finest_place_, std::floor(std::log10(largest)) + 1 - most_digits_));
  const double slack = rounding + std::abs(step) / 4;
  const Step& oddest = step - least.size() > greatest.size() - step ? least : greatest;
  bool is_even = std::abs(oddest.size() - step) <= 2 * slack;
  for (std::size_t i = 1; i < kept.size(); ++i) {
    is_even &= std::abs(kept[i] - kept[0] - double(i * spacing) * step) <= slack;
  }
  // A rare double step is a missing row, though rounding could in theory explain it.
  const bool lacks_row =
      step > 0 && step < 1.1 * least.size() && oddest.size() > 1.75 * least.size();
  if (is_even && !lacks_row) return;
  array.uneven = "at line " + number_text(oddest.line) + " its time goes from " +
                 number_text(oddest.from) + " to " + number_text(oddest.to);
}

}  // namespace headrace::detail

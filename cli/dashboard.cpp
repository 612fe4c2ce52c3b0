// Works out rates from two snapshots of the counters, and formats them.
#include "dashboard.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "run_with_progress.hpp"

namespace headrace::cli {
namespace {

using nlohmann::json;

// A run samples its rings once a millisecond, so a shorter total rests on too few samples.
constexpr double least_residence_s = 0.02;

Latency latency_in(const json& owner) {
  const auto time = [&](const char* key) {
    return Duration(owner.at("latency").at(key).get<std::int64_t>());
  };
  return {time("p50_ns"), time("p99_ns"), time("p999_ns"), time("max_ns")};
}

std::uint64_t count_in(const json& owner, const char* key) { return owner.at(key); }

// `before` is empty for the first snapshot.
double increase(const json& now, const json& before, const char* key) {
  return now.at(key).get<double>() - before.value(key, 0.0);
}

// Empty for a node that a rewiring has added or replaced since.
json earlier_look(const json& node, const json& before) {
  for (const json& earlier : before.value("nodes", json::array())) {
    if (earlier.at("name") == node.at("name") && increase(node, earlier, "records") >= 0)
      return earlier;
  }
  return json::object();
}

std::string mean_latency(const json& node, const json& before) {
  for (const json& since : {before, json::object()}) {
    const double seconds = increase(node, since, "residence_s");
    const double records = increase(node, since, "records");
    if (seconds < least_residence_s || records == 0) continue;
    return time_text(Duration(std::int64_t(1e9 * seconds / records)));
  }
  return "-";
}

std::string figures_of(const json& node, const json& before, double span_ns) {
  const auto percent = [&](const char* key) { return 100 * increase(node, before, key) / span_ns; };
  std::string ring = std::to_string(count_in(node, "waiting"));
  if (node.at("capacity") != 0) ring += fmt::format("/{}", count_in(node, "capacity"));
  return fmt::format("{:>10.0f} {:>11} {:>7} {:>10} {:>7.0f}% {:>7.0f}% {:>7.0f}%",
                     1e9 * increase(node, before, "records") / span_ns, ring,
                     count_in(node, "lost"), mean_latency(node, before), percent("starved_ns"),
                     percent("blocked_ns"), percent("working_ns"));
}

}  // namespace

std::string Dashboard::next(const std::string& title, const std::string& text) {
  const json now = json::parse(text);
  json before = last_.empty() ? json::object() : json::parse(last_);
  last_ = text;
  const json& nodes = now.at("nodes");
  // Another run may have taken the name.
  if (increase(now, before, "elapsed_ns") <= 0) before = json::object();

  std::string page = fmt::format(
      "{}, {:.1f} s\n{}, {} answered, {} dropped, {} lost, {} late\n{}\n\n", title,
      now.at("elapsed_ns").get<double>() / 1e9, counted(count_in(now, "records"), "record"),
      count_in(now, "answered"), count_in(now, "dropped"), count_in(now, "lost"),
      count_in(now, "late"), latency_text(latency_in(now)));
  std::size_t width = 4;
  for (const json& node : nodes) {
    width = std::max(width, node.at("name").get<std::string>().size() + 2);
  }
  page += fmt::format("{:{}} {:>10} {:>11} {:>7} {:>10} {:>8} {:>8} {:>8}\n", "NODE", width,
                      "RECORDS/S", "RING", "LOST", "LATENCY", "STARVED", "BLOCKED", "WORKING");
  // A run that has only just begun has no rates yet.
  const double interval_ns = increase(now, before, "elapsed_ns");
  const double span_ns = interval_ns > 0 ? interval_ns : infinity;
  for (const json& node : nodes) {
    const std::string name = node.at("name");
    page += node.at("fused_into").get<std::string>().empty()
                ? fmt::format("{:{}} {}\n", name, width,
                              figures_of(node, earlier_look(node, before), span_ns))
                : "+ " + name + "\n";
  }
  return page;
}

}  // namespace headrace::cli

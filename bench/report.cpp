// Describes the machine, and formats the measurements as a table or as JSON.
#include "report.hpp"

#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "baselines/baselines.hpp"

namespace headrace::bench {
namespace {

using Json = nlohmann::ordered_json;

// What follows the colon in the first line that starts with `key`.
std::string system_fact(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::size_t value = line.find_first_not_of(": \t", line.find(':'));
    if (line.starts_with(key) && value != std::string::npos) return line.substr(value);
  }
  return "unknown";
}

Json describe_machine(bool on_gpu) {
  Json machine{{"backend", on_gpu ? "cuda" : "cpu"}, {"card", nullptr}, {"driver", nullptr}};
  if constexpr (has_baselines) {
    if (on_gpu) {
      machine["card"] = card_name();
      machine["driver"] = driver_version();
    }
  }
  machine["cpu"] = system_fact("/proc/cpuinfo", "model name");
  machine["cores"] = std::thread::hardware_concurrency();
  machine["commit"] = HEADRACE_COMMIT;
  return machine;
}

}  // namespace

Report::Report(bool json, bool on_gpu)
    : json_(json),
      document_(std::make_shared<Json>(
          Json{{"machine", describe_machine(on_gpu)}, {"results", Json::array()}})) {
  for (const auto& [key, value] : document_->at("machine").items()) {
    if (value.is_null()) continue;
    print(fmt::format("{:9} {}", key, value.is_string() ? value.get<std::string>() : value.dump()));
  }
  print(fmt::format("\n{:13} {:9} {:>9} {:>7} {:>9} {:>9} {:>9} {:>9} {:>7}", "workload", "variant",
                    "records", "lost", "p50 us", "p99 us", "p99.9 us", "max us", "GB/s"));
}

void Report::add(std::string_view workload, std::string_view variant,
                 const Measurement& measurement) {
  Json result{{"workload", workload},
              {"variant", variant},
              {"records", measurement.records},
              {"lost", measurement.lost}};
  std::string row =
      fmt::format("{:13} {:9} {:9} {:7}", workload, variant, measurement.records, measurement.lost);
  if (measurement.latency) {
    const auto [p50, p99, p999, max] = *measurement.latency;
    result.update({{"p50_us", p50}, {"p99_us", p99}, {"p999_us", p999}, {"max_us", max}});
    row += fmt::format(" {:9.2f} {:9.2f} {:9.2f} {:9.1f}", p50, p99, p999, max);
  }
  if (measurement.gb_per_s) {
    result["gb_per_s"] = *measurement.gb_per_s;
    row += fmt::format(" {:47.2f}", *measurement.gb_per_s);
  }
  if (measurement.memory_mb) {
    result["memory_mb"] = *measurement.memory_mb;
    row += fmt::format("  in {:.1f} MB", *measurement.memory_mb);
  }
  if (measurement.changes) {
    result["changes"] = *measurement.changes;
    row += fmt::format(", {} changes", *measurement.changes);
  }
  document_->at("results").push_back(result);
  print(row);
}

void Report::finish() const {
  if (json_) fmt::print("{}\n", document_->dump(2));
}

void Report::print(const std::string& line) const {
  std::FILE* stream = json_ ? stderr : stdout;
  fmt::print(stream, "{}\n", line);
  std::fflush(stream);
}

}  // namespace headrace::bench

// Writes a run's counters as JSON.
#include <headrace/counters.hpp>
#include <utility>

#include "base/text.hpp"
#include "formats/json.hpp"

namespace headrace {
namespace {

using namespace detail;

// One JSON value, held as its text.
struct Json {
  // NOLINTBEGIN(google-explicit-constructor): an object's members are written as a plain list.
  Json(std::uint64_t count) : text(number_text(count)) {}
  Json(Duration time) : text(number_text(time.count())) {}
  Json(const std::string& words) : text(json_string(words)) {}
  // NOLINTEND(google-explicit-constructor)
  Json(char open, const std::vector<std::string>& items, char close)
      : text(open + joined(items, ",") + close) {}
  explicit Json(double number) : text(number_text(number)) {}

  std::string text;
};

Json object(std::initializer_list<std::pair<const char*, Json>> members) {
  std::vector<std::string> items;
  for (const auto& [key, value] : members) items.push_back(json_string(key) + ":" + value.text);
  return {'{', items, '}'};
}

Json json_of(const Latency& latency) {
  return object({{"p50_ns", latency.p50},
                 {"p99_ns", latency.p99},
                 {"p999_ns", latency.p999},
                 {"max_ns", latency.max}});
}

Json json_of(const PacketCounters& packets) {
  return object({{"received", packets.received},
                 {"lost", packets.lost},
                 {"late", packets.late},
                 {"repeated", packets.repeated},
                 {"foreign", packets.foreign},
                 {"overflowed", packets.overflowed},
                 {"restarts", packets.restarts}});
}

Json json_of(const ConnectionCounters& connection) {
  return object({{"name", connection.name},
                 {"dropped", connection.dropped},
                 {"leftover", connection.leftover}});
}

Json json_of(const NodeCounters& node) {
  return object({{"name", node.name},
                 {"type", node.type},
                 {"fused_into", node.fused_into},
                 {"records", node.records},
                 {"lost", node.lost},
                 {"waiting", node.waiting},
                 {"capacity", node.capacity},
                 {"starved_ns", node.starved},
                 {"blocked_ns", node.blocked},
                 {"working_ns", node.working},
                 {"residence_s", Json(node.residence.count())},
                 {"latency", json_of(node.latency)}});
}

template <class Item>
Json json_of(const std::vector<Item>& list) {
  std::vector<std::string> items;
  for (const Item& item : list) items.push_back(json_of(item).text);
  return {'[', items, ']'};
}

}  // namespace

std::string to_json(const Counters& counters) {
  return object({{"elapsed_ns", counters.elapsed},
                 {"records", counters.records},
                 {"answered", counters.answered},
                 {"dropped", counters.dropped},
                 {"lost", counters.lost},
                 {"incomplete", counters.incomplete},
                 {"leases", counters.leases},
                 {"filtered", counters.filtered},
                 {"values", counters.values},
                 {"omitted", counters.omitted},
                 {"with_nan", counters.with_nan},
                 {"saturated", counters.saturated},
                 {"partial", counters.partial},
                 {"late", counters.late},
                 {"latency", json_of(counters.latency)},
                 {"packets", json_of(counters.packets)},
                 {"connections", json_of(counters.connections)},
                 {"nodes", json_of(counters.nodes)}})
      .text;
}

}  // namespace headrace

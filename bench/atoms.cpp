// An array of atoms, read out from a camera's frames: each site's flux against its own limit.
#include <memory>

#include "baselines/baselines.hpp"
#include "workloads.hpp"

namespace headrace::bench {
namespace {

Measurement atoms_through(const AtomRecords& records, u32 count, const RunOptions& options) {
  constexpr u32 side = AtomRecords::side;
  constexpr u32 window = AtomRecords::window;
  std::vector<u32> windows;
  for (const u32 corner : records.corners)
    windows.insert(windows.end(), {corner % side, corner / side, window, window});
  const Value::Table names{{"limit", records.limits}};
  return time_slots<u16, u8>(
      row({{"dtype", "uint16"}, {"shape", Value::List{side, side}}},
          {{"flux", {{"windows", windows}}},
           {"formula", {{"formula", "flux > limit"}, {"with", names}}}}),
      options, count,
      [&](u32 i, u16* slot, const Writer<u16>& /*writer*/) { records.write(i, slot); },
      [&](u32 i, const std::vector<u8>& found) { return records.is_right(i, found); });
}

}  // namespace

std::vector<Variant> atoms(const Request& request, bool on_gpu) {
  const auto records = std::make_shared<AtomRecords>();
  const u32 count = request.records;
  std::vector<Variant> variants{{"headrace", [=] { return atoms_through(*records, count, {}); }}};
  if (!on_gpu) return variants;
  if constexpr (has_baselines) {
    constexpr u32 bytes =
        AtomRecords::sites * AtomRecords::window * AtomRecords::window * sizeof(u16);
    variants.push_back({"floor", [=] { return read_floor(round_up(bytes, 16U), 2, count); }});
    variants.push_back({"launch", [=] { return atoms_by(Launching::directly, *records, count); }});
    variants.push_back({"graph", [=] { return atoms_by(Launching::by_graph, *records, count); }});
  }
  variants.push_back({"cpu", [=] { return atoms_through(*records, count, one_core); }});
  return variants;
}

}  // namespace headrace::bench

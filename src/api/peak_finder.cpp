// `PeakFinder`: checks the `peaks` stage as a pipeline would, and calls it for each range.
#include <headrace/find_peaks.hpp>

#include "api/catalog.hpp"
#include "base/memory.hpp"
#include "formats/array_file.hpp"

namespace headrace {

using namespace detail;

struct PeakFinder::Core {
  CheckedGraph checked;
  Memory scratch;
  u64 scratch_bytes = 0;
  std::vector<Peak> peaks;
};

PeakFinder::PeakFinder(Dtype dtype, u64 samples, const Settings& settings)
    : core_(std::make_shared<Core>()) {
  const Graph::Vertex vertex{"find_peaks", "peaks", settings};
  SourceSpec records;
  records.node = "records";
  records.format = {element_of(dtype), {{samples}}};
  CodeRequest request;
  request.element = records.format.element;
  request.inputs["in"] = records.format;
  FoundCode found = node_type(vertex).find_code(vertex, request);
  if (!found.code) refuse(vertex.name, "takes no samples of " + text_of(request.element));
  add_source(core_->checked, std::move(records), "input");
  add_stage(core_->checked, bind_stage(vertex, std::move(found), dtype, read_array_file), {{}});

  const CheckedNode& node = core_->checked.nodes.back();
  if (!node.stage.has_ranges) refuse(vertex.name, "`continuous` needs a run; leave it out");
  core_->scratch_bytes = node.requirements.memory.scratch +
                         OutputView::bytes(u64{node.requirements.capacities[0]} * sizeof(Peak));
  core_->scratch = allocate_array(core_->scratch_bytes);
}

std::span<const Peak> PeakFinder::find(const void* record) {
  const CheckedNode& node = core_->checked.nodes.back();
  const Format& format = core_->checked.format_of(node.inputs[0]);
  const void* object = node.stage.values.object.data();
  const auto* samples = static_cast<const u8*>(record);
  const StageHeader stage_header{0, 0, format.shape.shape(), 0, 0, 0, {format.full_scale}};
  const Lease lease{};
  const HostTeam team({}, 0, 1, nullptr, {}, lease);
  const Header header{};
  const std::array<u8*, max_output_ports> no_rings{};
  core_->peaks.clear();
  u32 number = 0;
  for (const Range range : *node.stage.values.ranges) {
    Call call(Scratch(nullptr, 0, core_->scratch.get(), core_->scratch_bytes, false));
    call.in[0] = {samples + range.first * format.element.bytes, range.size()};
    call.lead = {samples, node.stage.code->lead_samples(object)};
    call.offset = range.first;
    call.number = number++;
    call.header = &header;
    call.ring_places = no_rings.data();
    call.state = nullptr;
    call.flags = 0;
    node.stage.code->run(object, team, call, stage_header);
    const auto* found = reinterpret_cast<const Peak*>(call.out[0].values);
    core_->peaks.insert(core_->peaks.end(), found, found + call.out[0].count);
  }
  return core_->peaks;
}

}  // namespace headrace

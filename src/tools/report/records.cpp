// Matches each sink's results with their source's records, and draws both.
#include "tools/report/records.hpp"

#include <algorithm>
#include <cstring>
#include <headrace/stages/spectra/fft.hpp>

#include "base/text.hpp"
#include "formats/number_printing.hpp"
#include "tools/report/figures.hpp"

namespace headrace::detail {
namespace {

constexpr u64 most_rows = 100;

// The nodes from a sink back to its source, if a position in the sink's records means the same in
// the source's. Otherwise empty.
std::vector<u32> path_to_source(const CheckedGraph& checked, u32 sink) {
  std::vector<u32> path{sink};
  std::optional<std::vector<u64>> shape;
  while (!checked.nodes[path.back()].inputs.empty()) {
    const CheckedNode& node = checked.nodes[path.back()];
    const Format& format = checked.format_of(node.inputs[0]);
    if (node.kind == CheckedNode::Kind::rewindow) return {};
    // Peaks that a stage may hold back belong to the whole stream.
    if (node.stage.facts.gives_last_result && !dtype_of(node.outputs[0].element)) return {};
    if (dtype_of(format.element)) {
      if (shape.value_or(format.shape.extents) != format.shape.extents) return {};
      shape = format.shape.extents;
    }
    path.push_back(node.inputs[0].node);
  }
  return path;
}

// Empty unless the sink's records come from a forward transform along one axis, and still have its
// shape.
std::optional<SpectrumKind> spectrum_kind(const CheckedGraph& checked, const CheckedNode& sink) {
  using Scale = SpectrumKind::Scale;
  if (sink.kind != CheckedNode::Kind::sink) return {};
  const Format& format = checked.format_of(sink.inputs[0]);
  if (format.varies || !dtype_of(format.element)) return {};
  bool keeps_scale = true;
  for (const CheckedNode* node = &checked.nodes[sink.inputs[0].node]; !node->inputs.empty();
       node = &checked.nodes[node->inputs[0].node]) {
    const Format& input = checked.format_of(node->inputs[0]);
    if (node->type == "channelize") {
      return SpectrumKind{keeps_scale ? Scale::magnitude : Scale::other,
                          u32(input.size() / format.shape.shape().rows)};
    }
    if (node->type == "fft") {
      FftSettings fft;
      std::memcpy(&fft, node->stage.values.object.data(), sizeof fft);
      if (fft.inverse || fft.axes != 1) return {};
      const Scale scale =
          fft.output == FftSettings::Output::power ? Scale::power : Scale::magnitude;
      return SpectrumKind{keeps_scale ? scale : Scale::other,
                          fft.points(input.shape.shape().columns)};
    }
    if (input.shape.extents != format.shape.extents) return {};
    keeps_scale &= node->type == "average" || node->is_connection_stage();
  }
  return {};
}

Markup rows_of(const Element& element, const std::vector<u8>& values) {
  const u64 count = values.size() / element.bytes;
  if (count == 0) return tag("p", "No values.");
  std::vector<std::vector<Markup>> rows(1 + std::min(count, most_rows));
  for (const std::string& name : number_names(element)) rows[0].emplace_back(name);
  for (u64 row = 1; row < rows.size(); ++row) {
    each_number(reinterpret_cast<const std::byte*>(&values[(row - 1) * element.bytes]), element,
                [&](auto number) { rows[row].emplace_back(short_text(double(number))); });
  }
  const std::string rest =
      "The first " + number_text(most_rows) + " of " + number_text(count) + ".";
  return table_of(rows) + (count > most_rows ? tag("p", rest) : Markup());
}

// What the sinks have found in one of a source's records.
struct Findings {
  std::vector<Range> ranges;
  std::vector<Peak> peaks;
  std::vector<Centroid> centroids;
  Markup tables;
};

template <class Mark>
void add_marks(std::vector<Mark>& marks, const Element& element, const std::vector<u8>& values) {
  if (element != headrace::element_of<Mark>()) return;
  for (u64 at = 0; at + sizeof(Mark) <= values.size(); at += sizeof(Mark)) {
    std::memcpy(&marks.emplace_back(), &values[at], sizeof(Mark));
  }
}

class RecordSections {
 public:
  explicit RecordSections(const RunningPlan& running)
      : running_(running), checked_(running.plan().checked) {}

  Markup section(u32 index) const {
    const CheckedNode& node = checked_.nodes[index];
    const ReportSamples::Kept kept = samples_of(index);
    const auto& report_samples = kept.first;
    const auto is_on_its_source = [&](const auto& report_sample) {
      return find(marking_path(index).back(), report_sample->sequence) != nullptr;
    };
    if (report_samples.empty() ||
        (!marking_path(index).empty() && std::ranges::all_of(report_samples, is_on_its_source))) {
      return {};
    }
    const std::string type = format_of(index).text();
    const Markup heading =
        tag("h2", node.name + " " + tag("small", type.substr(0, type.find(" {"))));
    if (const std::optional<SpectrumKind> kind = spectrum_kind(checked_, node))
      return heading + spectrum_figures(format_of(index), *kind, kept);
    // Radio buttons make tabs without a script, which a notebook would not run.
    Markup tabs;
    for (const auto& report_sample : report_samples) {
      const std::string group = "node" + number_text(index);
      const std::string id = group + "-" + number_text(report_sample->sequence);
      const char* state = report_sample == report_samples[0] ? "checked" : "data-other";
      tabs += tag("input", {{"type", "radio"}, {"name", group}, {"id", id}, {state, ""}}) +
              tag("label", {{"for", id}}, "Record " + number_text(report_sample->sequence)) +
              tag("div", panel(index, *report_sample));
    }
    return heading + tag("div", {{"class", "tabs"}}, tabs);
  }

 private:
  ReportSamples::Kept samples_of(u32 index) const {
    const CheckedNode& node = checked_.nodes[index];
    const auto input = running_.host_nodes.source_named(node.name);
    const auto output = running_.host_nodes.sink_named(node.name);
    const auto samples = input ? input->report_samples : output ? output->report_samples : nullptr;
    return samples ? samples->kept() : ReportSamples::Kept{};
  }

  const Format& format_of(u32 index) const {
    const CheckedNode& node = checked_.nodes[index];
    return node.inputs.empty() ? node.outputs[0] : checked_.format_of(node.inputs[0]);
  }

  // The `path_to_source` of a sink whose peaks or centroids can be marked on that source's samples.
  // Otherwise empty.
  std::vector<u32> marking_path(u32 sink) const {
    if (checked_.nodes[sink].kind != CheckedNode::Kind::sink) return {};
    const Element& element = format_of(sink).element;
    if (element != headrace::element_of<Peak>() && element != headrace::element_of<Centroid>()) {
      return {};
    }
    const std::vector<u32> path = path_to_source(checked_, sink);
    return path.empty() || !dtype_of(format_of(path.back()).element) ? std::vector<u32>() : path;
  }

  std::shared_ptr<const ReportSample> find(u32 node, u64 sequence) const {
    for (const auto& report_sample : samples_of(node).first) {
      if (report_sample->sequence == sequence) return report_sample;
    }
    return nullptr;
  }

  Findings findings_in(u32 source, const ReportSample& record) const {
    Findings findings{record.ranges, {}, {}, {}};
    std::vector<u32> shown;
    for (u32 sink = 0; sink < checked_.nodes.size(); ++sink) {
      const std::vector<u32> path = marking_path(sink);
      const auto result = find(sink, record.sequence);
      if (path.empty() || path.back() != source || !result) continue;
      // Several sinks may take one stage's results.
      if (std::ranges::count(shown, path[1]) != 0) continue;
      shown.push_back(path[1]);
      for (const u32 node : path) {
        const auto& ranges = checked_.nodes[node].stage.values.ranges;
        if (findings.ranges.empty() && ranges) findings.ranges = *ranges;
      }
      const Element& element = format_of(sink).element;
      add_marks(findings.peaks, element, result->values);
      add_marks(findings.centroids, element, result->values);
      const std::string count = counted(result->whole_bytes / element.bytes, "value");
      findings.tables += tag("details", tag("summary", checked_.nodes[sink].name + ": " + count) +
                                            rows_of(element, result->values));
    }
    return findings;
  }

  Markup panel(u32 index, const ReportSample& record) const {
    const Format& format = format_of(index);
    const std::optional<Dtype> dtype = dtype_of(format.element);
    if (!dtype) return rows_of(format.element, record.values);
    const Findings findings = findings_in(index, record);
    const Samples samples{*dtype, record.values};
    const Shape shape = format.shape.shape();
    Markup panel = shape.rows > 1 && !format.varies
                       ? frame_figure(samples, shape.columns, findings.centroids)
                       : trace_figures(samples, findings.ranges, findings.peaks);
    if (dtype_info(*dtype).is_complex) {
      panel += tag("p", "Its samples are complex, and their magnitudes are drawn.");
    }
    if (record.values.size() < record.whole_bytes) {
      panel += tag("p", "Only its first " + number_text(samples.size()) + " samples are drawn.");
    }
    return panel + findings.tables;
  }

  const RunningPlan& running_;
  const CheckedGraph& checked_;
};

}  // namespace

Markup record_sections(const RunningPlan& running) {
  Markup sections;
  for (u32 node = 0; node < running.plan().checked.nodes.size(); ++node) {
    sections += RecordSections(running).section(node);
  }
  return sections;
}

}  // namespace headrace::detail

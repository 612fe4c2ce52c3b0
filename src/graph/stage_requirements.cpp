// Works out a stage's output shapes, scratch and range limits, and checks later changes against
// them.
#include "graph/stage_requirements.hpp"

#include <algorithm>

#include "base/settings.hpp"

namespace headrace::detail {
namespace {

// What ranges may grow to while running, unless they start larger or the user says otherwise.
// A block can search this many samples of any type within its shared memory.
constexpr u32 spare_length = 2048;
constexpr u32 spare_count = 32;
constexpr u32 spare_samples = 1U << 18;

std::string named(Range range) {
  return "`ranges` " + in_quotes(number_text(range.first) + "-" + number_text(range.last));
}

const CheckedNode& upstream_of(const CheckedGraph& checked, const CheckedNode& node) {
  return checked.nodes[node.inputs[0].node];
}

RecordShape flat(u32 size) { return Shape{1, size}; }

// A stage that gives no `Axes` keeps its input's, unless it changes the shape.
Extents output_extents(const BoundStage& stage, const StageValues& values, const Extents& input,
                       u32 port) {
  const RecordShape output = stage.code->output_shape(values.object.data(), input.shape(), port);
  const bool keeps_shape =
      output.rows == input.shape().rows && output.columns == input.shape().columns;
  if (keeps_shape && !stage.facts.gives_axes) return input;
  return {{output.axes.lengths, output.axes.lengths + std::min(output.axes.count, Axes::most)}};
}

// Saturates instead of overflowing.
u32 capacity_of(const BoundStage& stage, const StageValues& values, RecordShape input, u32 port) {
  const Axes axes = stage.code->output_shape(values.object.data(), input, port).axes;
  const Extents extents{{axes.lengths, axes.lengths + std::min(axes.count, Axes::most)}};
  return u32(std::min<u64>(extents.samples(), ~0U));
}

// A user's stage, formula or model may make NaN of any samples, so a later stage looks for that
// again.
u32 output_full_scale(const BoundStage& stage, const Format& input, const Element& output) {
  const u32 full_scale =
      stage.code->output_full_scale(stage.values.object.data(), input.full_scale);
  const std::optional<Dtype> dtype = dtype_of(output);
  const bool may_be_nan = dtype && with_any_type(*dtype, []<class T>(T) { return !is_integer<T>; });
  const bool is_users = stage.source.is_users() || stage.source.is_generated;
  return full_scale == 0 && is_users && may_be_nan ? whole_scale : full_scale;
}

StageRequirements requirements_of(const BoundStage& stage, const StageValues& values,
                                  RecordShape input) {
  const void* object = values.object.data();
  const u32 items = stage.code->items(object, input);
  StageRequirements requirements{{}, {}, stage.code->kept_size(object, input.size()), items};
  if (items != 0 || !stage.facts.is_divisible) {
    requirements.memory = stage.code->memory(object, input.size(), input.part({0, items - 1}));
  }
  for (u32 port = 0; port < stage.code->output_count(object); ++port) {
    requirements.capacities.push_back(capacity_of(stage, values, input, port));
    requirements.planes.push_back(stage.code->planes(object, port));
    if (port == max_output_ports) break;
  }
  requirements.work =
      stage.code->operation_count(object, input.size()) / StageRequirements::operations_per_sample;
  for (const StageValues::ArrayMember& array : values.arrays) {
    if (array.along != Along::items) continue;
    requirements.work = std::max(requirements.work,
                                 array.bytes->size() / StageRequirements::array_bytes_per_sample);
  }
  return requirements;
}

void check_items(const CheckedNode& node, u32 port) {
  const u64 apart = u64{node.requirements.items} * node.requirements.planes[port];
  if (!node.stage.facts.is_divisible ||
      (apart != 0 && node.requirements.capacities[port] % apart == 0))
    return;
  refuse(node.name, "has " + number_text(node.requirements.items) + " items for an output of " +
                        number_text(node.requirements.capacities[port]) +
                        "; each must make as many values as the others");
}

// The most that a stage with ranges yields for a record, on any one output.
u64 yield_of(const BoundStage& stage, const StageValues& values) {
  u64 most = 0;
  for (u32 port = 0; port < stage.outputs.size(); ++port) {
    u64 sum = 0;
    for (const Range range : *values.ranges) {
      sum += capacity_of(stage, values, flat(range.size()), port);
    }
    most = std::max(most, sum);
  }
  return most;
}

void check_ranges(const CheckedGraph& checked, const CheckedNode& node, const StageValues& values) {
  const u64 samples = checked.format_of(node.inputs[0]).size();
  const RangeLimits& limits = node.range_limits;
  const std::string of = " of " + (node.ranges_from ? upstream_of(checked, node).name : node.name);
  const std::vector<Range> none;
  const std::vector<Range>& ranges = values.ranges ? *values.ranges : none;
  for (const Range range : ranges) {
    if (range.last >= samples) {
      refuse(node.name, named(range) + " runs past the record's end; its last sample is " +
                            number_text(samples - 1));
    }
    if (range.size() > limits.length) {
      refuse(node.name, named(range) + " is longer than the `max_range_length`" + of +
                            "; raise that to " + number_text(range.size()));
    }
  }
  if (ranges.size() > limits.count) {
    refuse(node.name, "`ranges` lists " + number_text(ranges.size()) +
                          ", more than the `max_ranges`" + of + "; raise that");
  }
  const u32 lead = node.stage.code->lead_samples(values.object.data());
  if (lead > samples) {
    refuse(node.name, "reads the first " + number_text(lead) + " samples, but a record has " +
                          number_text(samples) + "; ask for fewer");
  }
}

void check_fixed_length(const CheckedGraph& checked, const CheckedNode& node) {
  const Format& input = checked.format_of(node.inputs[0]);
  if (!input.varies) return;
  refuse(node.name, "needs records of one length, but " + upstream_of(checked, node).name +
                        " gives " + input.text() + "; connect an output whose count is fixed");
}

void check_takes_ranges(const CheckedGraph& checked, const CheckedNode& node) {
  const Format& input = checked.format_of(node.inputs[0]);
  const std::string& from = upstream_of(checked, node).name;
  if (node.inputs.size() > 1) refuse(node.name, "has ranges, so it can have only one input");
  if (node.stage.facts.exchanges) refuse(node.name, "has ranges, so it cannot take an Exchange");
  if (node.stage.facts.needs_shape) refuse(node.name, "has ranges, so it cannot take a Shape");
  check_fixed_length(checked, node);
  if (input.shape.extents.size() > 1) {
    refuse(node.name, "takes records of one dimension, but those of " + from + " are " +
                          input.shape.text() + "; set `shape` to " +
                          number_text(input.shape.extents.back()) + " to take each row as one");
  }
}

void limit_ranges(const CheckedGraph& checked, CheckedNode& node) {
  check_takes_ranges(checked, node);
  BoundStage& stage = node.stage;
  const auto samples = u32(checked.format_of(node.inputs[0]).size());
  const auto whole = std::make_shared<std::vector<Range>>(1, Range{0, samples - 1});
  const std::vector<Range>& ranges = stage.values.ranges ? *stage.values.ranges : *whole;
  RangeCapacity room = stage.range_capacity;
  if (const SourceSpec& source_spec = upstream_of(checked, node).source_spec;
      source_spec.max_ranges != 0) {
    node.ranges_from = node.inputs[0].node;
    room = {source_spec.max_ranges,
            source_spec.max_range_length != 0 ? source_spec.max_range_length : samples};
  }

  RangeLimits& limits = node.range_limits;
  const u32 longest = std::ranges::max(ranges, {}, &Range::size).size();
  limits.length =
      std::min(samples, room.length != 0 ? room.length : std::max(longest, spare_length));
  const u32 count =
      std::max(u32(ranges.size()), std::min(spare_count, spare_samples / limits.length));
  limits.count = room.count != 0 ? room.count : count;
  limits.lead = std::max(stage.code->lead_samples(stage.values.object.data()),
                         std::min(samples, spare_length));
  // The whole record may be too long for one that brings no ranges, and is refused at that time.
  if (!node.ranges_from && !stage.values.ranges) stage.values.ranges = whole;
  check_ranges(checked, node, stage.values);
  if (!stage.values.ranges) stage.values.ranges = whole;

  node.requirements = requirements_of(stage, stage.values, flat(limits.length));
  const u64 piece = stage.outputs.empty() ? 0 : std::ranges::max(node.requirements.capacities);
  limits.values = limits.count * piece;
  if (room.count == 0 && room.length == 0) {
    limits.values = std::min(limits.values, std::max(2 * yield_of(stage, stage.values), piece));
  }
}

void check_type(const CheckedGraph& checked, const CheckedNode& node, u32 port) {
  const NodeInput& input = node.inputs[port];
  const Element& given = checked.format_of(input).element;
  const Element& taken = node.stage.inputs[port].element;
  if (given == taken) return;
  const std::optional<Dtype> from = dtype_of(given);
  const std::optional<Dtype> to = dtype_of(taken);
  const bool convertible =
      from && to && (dtype_info(*to).is_complex || !dtype_info(*from).is_complex);
  refuse(input.name,
         node.name + " takes " + text_of(taken) + ", but gets " + text_of(given) +
             (convertible ? "; put a convert node between them, with `to` " + text_of(taken)
                          : "; connect an output of that type"),
         input.line);
}

void check_joinable(const CheckedGraph& checked, const CheckedNode& node, const NodeInput& input) {
  const Format& format = checked.format_of(input);
  if (!input.is_held() &&
      checked.nodes[input.node].windowings != checked.nodes[node.pace().node].windowings) {
    refuse(input.name,
           "is joined with " + node.pace().name +
               ", whose records are cut otherwise; give both the same `window` and `overlap`",
           input.line);
  }
  if (!input.is_joined() && format.varies) {
    refuse(input.name,
           (input.is_held() ? "`hold`" : "a `delay`") +
               (" needs records of one length, but these hold " + format.text()) +
               "; connect an output whose count is fixed",
           input.line);
  }
  if (node.stage.facts.needs_axes && format.shape.extents.size() > Axes::most) {
    refuse(input.name,
           node.name + " takes records of up to four axes, but these are " + format.shape.text() +
               "; set `shape` to fewer",
           input.line);
  }
}

void check_beside_first(const CheckedGraph& checked, const CheckedNode& node,
                        const NodeInput& input) {
  const Format& first = checked.format_of(node.inputs[0]);
  const Format& format = checked.format_of(input);
  if (!node.stage.facts.checks_sizes &&
      (format.size() != first.size() || format.varies || first.varies)) {
    refuse(input.name,
           "brings " + format.text() + " beside " + first.text() + "; give " + node.name +
               " inputs of one length, or a check function that accepts others",
           input.line);
  }
}

void run_stage_check(const CheckedGraph& checked, const CheckedNode& node,
                     const StageValues& values) {
  std::vector<RecordShape> shapes;
  std::vector<std::string> texts;
  for (const NodeInput& input : node.inputs) {
    shapes.push_back(checked.format_of(input).shape.shape());
    texts.push_back(checked.format_of(input).text());
  }
  if (const char* problem = node.stage.code->check(values.object.data(), shapes.data())) {
    refuse(node.name, problem + (" (it gets " + joined(texts, " and ") + ")"));
  }
}

}  // namespace

void check_passable(const CheckedGraph& checked, const NodeInput& input) {
  const Format& format = checked.format_of(input);
  if (format.size() <= max_samples) return;
  refuse(input.name,
         "would carry " + format.text() + ", past the limit of " + number_text(max_samples) +
             "; cap the count, or use fewer or shorter ranges",
         input.line);
}

void check_inputs(const CheckedGraph& checked, const CheckedNode& node, bool whole) {
  bool all_known = true;
  for (u32 port = 0; port < node.inputs.size(); ++port) {
    const NodeInput& input = node.inputs[port];
    all_known &= whole || !input.options.delay;
    if (!whole && input.options.delay) continue;
    check_type(checked, node, port);
    check_passable(checked, input);
    check_joinable(checked, node, input);
    if (port > 0) check_beside_first(checked, node, input);
  }
  const Format& first = checked.format_of(node.inputs[0]);
  if (node.stage.facts.min_samples != 0 || node.stage.facts.needs_shape)
    check_fixed_length(checked, node);
  if (const u32 least = node.stage.facts.min_samples; first.size() < least) {
    refuse(node.name, "needs at least " + number_text(least) + " samples in a record, but " +
                          upstream_of(checked, node).name + " gives " + first.text() +
                          "; set `shape` to a record's length");
  }
  if (all_known) run_stage_check(checked, node, node.stage.values);
}

void size_stage(const CheckedGraph& checked, CheckedNode& node) {
  check_inputs(checked, node, false);
  const BoundStage& stage = node.stage;
  const Format& input = checked.format_of(node.inputs[0]);
  node.stage.array_count += derive_arrays(stage, node.stage.values, input.shape.shape());
  if (stage.has_ranges) {
    limit_ranges(checked, node);
  } else {
    node.requirements = requirements_of(stage, stage.values, input.shape.shape());
  }
  if (node.requirements.memory.exchanged > max_exchanged_bytes) {
    refuse(node.name, "would exchange an array of " +
                          bytes_text(node.requirements.memory.exchanged) + ", past the limit of " +
                          bytes_text(max_exchanged_bytes));
  }
  for (u32 port = 0; port < stage.outputs.size(); ++port) {
    const u32 capacity = node.requirements.capacities[port];
    if (capacity > max_samples || (capacity == 0 && !stage.facts.varies_in_count)) {
      refuse(node.name, "would make " + number_text(capacity) + " values of " + input.text() +
                            "; a record has from 1 to " + number_text(max_samples));
    }
    check_items(node, port);
    Format output{stage.outputs[port].element, input.shape, stage.has_ranges};
    output.varies |= stage.facts.varies_in_count ||
                     (input.varies && capacity_of(stage, stage.values, flat(0), port) != capacity);
    // Where the count varies, only whole rows may be missing from a record with several axes.
    const bool keeps_rows = !stage.has_ranges && (stage.facts.gives_axes || stage.facts.is_map);
    if (output.varies && !keeps_rows) {
      output.shape = {{stage.has_ranges ? node.range_limits.values : capacity}};
    } else {
      output.shape = output_extents(stage, stage.values, input.shape, port);
    }
    output.full_scale = output_full_scale(stage, input, output.element);
    output.has_tags = checked.format_of(node.pace()).has_tags;
    node.outputs.push_back(output);
  }
}

void check_change(const CheckedGraph& checked, const CheckedNode& node, StageValues& values) {
  const BoundStage& stage = node.stage;
  run_stage_check(checked, node, values);
  RecordShape input = checked.shape_into(node);
  derive_arrays(stage, values, input);
  bool fits = true;
  if (stage.has_ranges) {
    StageValues changed = values;
    if (values.ranges == stage.values.ranges) changed.ranges = nullptr;
    check_ranges(checked, node, changed);
    input = flat(node.range_limits.length);
    fits = stage.code->lead_samples(values.object.data()) <= node.range_limits.lead;
    if (!node.ranges_from && yield_of(stage, values) > node.range_limits.values) {
      refuse(node.name,
             "these ranges could yield more than the run has room for; start it with "
             "`max_ranges` or `max_range_length` set");
    }
  }
  const StageRequirements requirements = requirements_of(stage, values, input);
  fits &= requirements.memory.fits_in(node.requirements.memory) &&
          requirements.kept_size == node.requirements.kept_size &&
          requirements.items == node.requirements.items &&
          requirements.planes == node.requirements.planes;
  for (u32 port = 0; fits && port < requirements.capacities.size(); ++port) {
    const u32 planned = node.requirements.capacities[port];
    fits = node.outputs[port].varies
               ? requirements.capacities[port] <= planned
               : requirements.capacities[port] == planned &&
                     output_extents(stage, values, checked.format_of(node.inputs[0]).shape, port)
                             .extents == node.outputs[port].shape.extents;
  }
  if (!fits) {
    refuse(node.name,
           "these settings change the size of its output or need more memory than the "
           "run has set aside; start a new run with them");
  }
}

}  // namespace headrace::detail

// Tries several numbers of blocks, and keeps the distribution that a rough model of the GPU finds
// quickest.
#include "model/distribute.hpp"

#include <limits>
#include <map>
#include <numeric>
#include <utility>

#include "base/text.hpp"

namespace headrace::detail::model {
namespace {

// In cycles of one block, as measured on an H100.
constexpr double barrier_cycles = 100;
constexpr double cluster_cycles = 450;
constexpr double stamped_cycles = 1100;
constexpr double streaming_cycles = 500;
// What a block does in a cycle.
constexpr double operations_a_cycle = 48;
constexpr double shared_bytes_a_cycle = 100;
constexpr double streamed_bytes_a_cycle = 30;
constexpr double sent_bytes_a_cycle = 24;

// The shared memory that a block keeps when its computed values do not fit there.
constexpr u64 spilled_bytes = u64{46} * 1024;
// Buffers start at whole vectors.
constexpr u32 alignment = 4;

u64 product_of(std::span<const i64> lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), u64{1}, std::multiplies<>());
}

void sort_by_phase(Program& program, std::vector<u32>& phases) {
  std::vector<u32> ready(program.buffers.size());  // the first phase that may read each
  for (const Step& step : program.steps) {
    u32 phase = 0;
    for (const u32 source : step.sources()) phase = std::max(phase, ready[source]);
    ready[step.output] = phase + 1;
  }
  std::ranges::stable_sort(program.steps, {}, [&](const Step& step) { return ready[step.output]; });
  for (const Step& step : program.steps) phases.push_back(ready[step.output] - 1);
}

class Distributor {
 public:
  Distributor(Program& program, const TeamRoom& room, bool inputs_lie_apart)
      : program_(program),
        room_(room),
        inputs_lie_apart_(inputs_lie_apart),
        writers_(program.buffers.size()) {
    sort_by_phase(program, phases_);
    for (u32 index = 0; index < program.steps.size(); ++index) {
      const Step& step = program.steps[index];
      writers_[step.output] = index;
      nests_.push_back(step.kept_nest().value());
      sources_.push_back(step.sources());
    }
  }

  Distribution best() {
    Distribution chosen;
    double least = std::numeric_limits<double>::infinity();
    for (const u32 blocks : room_.blocks) {
      // Splitting a step also frees shared memory for others' weights.
      for (const double eagerness : {1.0, 3.0, 30.0}) {
        Distribution tried = split_among(blocks, room_.splits_all ? 1e9 : eagerness);
        place_buffers(tried);
        const double cycles = place_weights(tried);
        if (cycles < 0.97 * least) least = cycles, chosen = std::move(tried);
        if (blocks == 1 || room_.splits_all) break;
      }
    }
    place_buffers(chosen);
    return chosen;
  }

 private:
  Distribution split_among(u32 blocks, double eagerness) const {
    Distribution made{blocks, {}};
    for (u32 index = 0; index < program_.steps.size(); ++index) {
      const Step& step = program_.steps[index];
      std::vector<u32> local;  // the steps whose results it reads, and only their own blocks have
      for (const u32 source : sources_[index]) {
        if (writers_[source] && is_local(made, *writers_[source]))
          local.push_back(*writers_[source]);
      }
      u32 each = local.empty() ? 0 : following(made, index, local[0]);
      if (each == 0) {
        each = even_part(index, blocks);
        const double gain = cycles_of(index, step.size, true) - cycles_of(index, each, true);
        if (gain * eagerness <= exchange_cycles(blocks, each)) each = step.size;
      }
      made.shares.push_back({each, phases_[index]});
      for (const u32 writer : local)
        made.shares[writer].is_sent = !reads_own_part(made, index, each, writer);
    }
    for (const ProgramPort& port : program_.outputs) {
      const u32 writer = writers_[port.buffer].value();
      made.shares[writer].is_sent |= is_local(made, writer);
    }
    std::map<u32, u32> slots;
    for (StepShare& share : made.shares) {
      if (!share.is_sent) continue;
      share.slot = slots[share.phase];
      made.slots = std::max(made.slots, slots[share.phase] += share.each);
    }
    return made;
  }

  bool is_local(const Distribution& made, u32 index) const {
    return made.shares[index].each != program_.steps[index].size && !made.shares[index].is_sent;
  }

  // The fewest results in a block with which the blocks cover the step, and repeat little of it.
  u32 even_part(u32 index, u32 blocks) const {
    const u32 size = program_.steps[index].size;
    const Dims& lengths = nests_[index].lengths;
    u64 best = size;
    for (u32 axis = 0; axis < lengths.size(); ++axis) {
      const u64 inner = product_of(std::span(lengths).subspan(axis + 1));
      u64 rows = divide_up<u64>(divide_up(size, blocks), inner);
      while (axis != 0 && rows < u64(lengths[axis]) && lengths[axis] % rows != 0) ++rows;
      if (rows <= u64(lengths[axis])) best = std::min(best, rows * inner);
    }
    return best * blocks <= 2 * u64{size} + 64 * u64{blocks} ? u32(best) : size;
  }

  // The part with which a step needs no exchange after `writer`, or 0.
  u32 following(const Distribution& made, u32 index, u32 writer) const {
    const u64 scaled = u64{made.shares[writer].each} * program_.steps[index].size;
    const auto each = u32(scaled / program_.steps[writer].size);
    const bool fits = scaled % program_.steps[writer].size == 0 && part_of(nests_[index], each);
    return fits && reads_own_part(made, index, each, writer) ? each : 0;
  }

  bool reads_own_part(const Distribution& made, u32 index, u32 each, u32 writer) const {
    const Step& step = program_.steps[index];
    const Step& written = program_.steps[writer];
    const Nest part = part_of(nests_[index], each).value();
    std::vector<Operand> operands = step.operands();
    for (u32 i = 0; i < operands.size(); ++i) {
      operands[i].kept = {};
      for (u32 axis = 0; axis < part.lengths.size(); ++axis)
        operands[i].kept.append(u32(part.lengths[axis]), part.strides[i][axis]);
    }
    const std::vector<Operand> whole = step.operands();
    for (u32 block = 0; block < made.blocks; ++block) {
      const u32 first = StepShare{each}.first_in(block, step.size);
      const i64 own = made.shares[writer].first_in(block, written.size);
      const auto is_own = [&](i64 offset) {
        return offset >= own && offset < own + made.shares[writer].each;
      };
      for (u32 i = 0; i < operands.size(); ++i) {
        if (operands[i].buffer != written.output) continue;
        const auto [least, most] = operands[i].span();
        const i64 shift = whole[i].kept.at(first);
        if (!is_own(least + shift) || !is_own(most + shift)) return false;
      }
      for (u32 i = first; !step.places.empty() && i < first + each; ++i) {
        if (step.places[i].buffer == written.output && !is_own(step.places[i].index)) return false;
      }
    }
    return true;
  }

  u64 weight_bytes_of(u32 index, u32 each) const {
    const Step& step = program_.steps[index];
    const Nest part = part_of(nests_[index], each).value();
    const std::vector<Operand> operands = step.operands();
    u64 bytes = step.places.empty() ? 0 : u64{each} * room_.value_bytes;
    for (u32 i = 0; i < operands.size(); ++i) {
      if (!program_.is_constant(operands[i].buffer)) continue;
      u64 count = 1;
      for (u32 axis = 0; axis < part.lengths.size(); ++axis)
        count *= part.strides[i][axis] != 0 ? part.lengths[axis] : 1;
      if (i < step.summand.operands.size()) count *= step.depth;
      if (operands[i].reach != 0) count = program_.buffers[operands[i].buffer].size;
      bytes += count * (i == 0 && program_.is_layer(step) ? room_.weight_bytes : room_.value_bytes);
    }
    return bytes;
  }

  double cycles_of(u32 index, u32 each, bool is_on_chip) const {
    const Step& step = program_.steps[index];
    const double summand = step.is_product() ? 1.5 : step.summand.expression.cost() + 1;
    const double operations = each * (step.depth * summand + step.result.expression.cost() + 12);
    const auto bytes = double(weight_bytes_of(index, each));
    const double reading = is_on_chip || bytes == 0
                               ? bytes / shared_bytes_a_cycle
                               : streaming_cycles + bytes / streamed_bytes_a_cycle;
    return barrier_cycles + std::max(operations / operations_a_cycle, reading);
  }

  double exchange_cycles(u32 blocks, u32 each) const {
    const bool is_cluster = blocks <= room_.cluster_blocks;
    return (is_cluster ? cluster_cycles : stamped_cycles) +
           (is_cluster ? 1.0 : 4.0) * blocks * each * room_.value_bytes / sent_bytes_a_cycle;
  }

  // A buffer's place is free again after the last phase that reads it. Another block may send its
  // part as soon as it has finished the exchange before, so a place for that is taken from then on.
  void place_buffers(Distribution& made) {
    struct Life {
      u32 first;
      u32 last;
    };
    std::map<u32, Life> lives;
    for (const ProgramPort& port : program_.inputs) {
      if (!inputs_lie_apart_) lives[port.buffer] = {0, 0};
    }
    u32 exchange_before = 0;
    u32 last_exchange = 0;
    for (u32 index = 0; index < made.shares.size(); ++index) {
      const StepShare& share = made.shares[index];
      if (share.is_sent && share.phase != last_exchange)
        exchange_before = std::exchange(last_exchange, share.phase);
      lives[program_.steps[index].output] = {share.is_sent ? exchange_before : share.phase,
                                             share.phase};
      program_.buffers[program_.steps[index].output].held = is_local(made, index) ? share.each : 0;
      // A table of places in the whole memory is the same for all blocks.
      const auto is_computed = [&](u32 source) { return !program_.is_constant(source); };
      const bool has_table = !program_.steps[index].places.empty() &&
                             std::ranges::count_if(sources_[index], is_computed) > 1;
      for (const u32 source : sources_[index]) {
        if (lives.contains(source)) lives[source].last = share.phase;
        if (has_table) program_.buffers[source].held = 0;
      }
    }
    for (const ProgramPort& port : program_.outputs) lives[port.buffer].last = ~0U;

    std::vector<std::pair<u32, Life>> order(lives.begin(), lives.end());
    std::ranges::stable_sort(order, {}, [](const auto& entry) { return entry.second.first; });
    const auto room_of = [](const Buffer& buffer) {
      return buffer.held != 0 ? buffer.held : buffer.size;
    };
    std::map<u64, u32> taken;  // buffers by place
    made.memory = alignment;
    for (const auto& [number, life] : order) {
      std::erase_if(taken, [&, &now = life](const auto& entry) {
        return lives[entry.second].last < now.first;
      });
      Buffer& buffer = program_.buffers[number];
      u64 at = 0;
      for (const auto& [other_at, other] : taken) {
        if (at + room_of(buffer) <= other_at) break;
        at = round_up<u64>(other_at + room_of(program_.buffers[other]), alignment);
      }
      if (at + room_of(buffer) > max_run_time_values) {
        throw ModelError("needs more than the limit of " + number_text(max_run_time_values) +
                         " values at once");
      }
      taken[at] = number;
      buffer.at = u32(at);
      made.memory = std::max(made.memory, round_up(buffer.at + room_of(buffer), alignment));
    }
  }

  // Smaller weights get the shared memory first, since each step that streams waits once. Returns
  // the program's cycles.
  double place_weights(Distribution& made) const {
    const u64 memory = u64{made.memory} * room_.value_bytes;
    const bool is_spilled = memory > room_.shared_bytes;
    u64 left = room_for_weights(memory, room_.shared_bytes);
    std::vector<u32> order(made.shares.size());
    std::iota(order.begin(), order.end(), 0);
    for (const u32 index : order)
      made.shares[index].weight_bytes = weight_bytes_of(index, made.shares[index].each);
    std::ranges::stable_sort(order, {}, [&](u32 index) { return made.shares[index].weight_bytes; });

    double cycles = made.blocks > 1 ? exchange_cycles(made.blocks, 1) : 0;
    std::map<std::vector<Operand>, bool> placed;  // steps share the weights that they read alike
    for (const u32 index : order) {
      StepShare& share = made.shares[index];
      std::vector<Operand> constants = program_.steps[index].operands();
      std::erase_if(constants,
                    [&](const Operand& operand) { return !program_.is_constant(operand.buffer); });
      // The order in which threads read them pads the weights a little.
      const u64 bytes = share.weight_bytes + share.weight_bytes / 16 + 64;
      const auto [entry, is_new] = placed.try_emplace(constants, bytes <= left);
      share.is_on_chip = constants.empty() ? bytes <= left : entry->second;
      if (share.is_on_chip && (is_new || constants.empty())) left -= bytes;
      cycles += cycles_of(index, share.each, share.is_on_chip) * (is_spilled ? 2 : 1);
      if (share.is_sent)
        cycles += exchange_cycles(
            is_spilled ? std::max(made.blocks, room_.cluster_blocks + 1) : made.blocks, share.each);
    }
    return cycles;
  }

  Program& program_;
  const TeamRoom& room_;
  bool inputs_lie_apart_;
  std::vector<std::optional<u32>> writers_;  // by buffer
  std::vector<u32> phases_;                  // these by step
  std::vector<Nest> nests_;
  std::vector<std::vector<u32>> sources_;
};

// The step looks its values up in their buffer, or in the whole memory, by a table of their places.
// A gap has the place -1.
void look_places_up(Program& program, Step& step, u32 memory) {
  std::vector<u32> sources = step.sources();
  const auto fill =
      std::ranges::find_if(sources, [&](u32 buffer) { return program.is_constant(buffer); });
  Expression& expression = step.result.expression;
  const u32 place = expression.operand(0);
  const u32 value = expression.add({.op = Op::lookup, .of = {place}, .operand = 1});
  if (fill != sources.end()) {
    const double gap = program.buffers[*fill].values[0];
    if (gap != 0) {
      const u32 is_gap = expression.apply(Op::less, place, expression.number(0));
      expression.apply(Op::where, is_gap, expression.number(gap), value);
    }
    sources.erase(fill);
  }
  Buffer table{Buffer::Kind::constant, step.size};
  for (const auto [buffer, index] : std::exchange(step.places, {}))
    table.values.push_back(program.is_constant(buffer)
                               ? -1.0
                               : index + (sources.size() > 1 ? program.buffers[buffer].at : 0));
  if (sources.size() > 1) {
    step.gathered = std::exchange(sources, {u32(program.buffers.size())});
    program.buffers.push_back({Buffer::Kind::computed, memory});
  }
  step.result.operands = {{.buffer = u32(program.buffers.size())},
                          {.buffer = sources[0], .reach = program.buffers[sources[0]].size - 1}};
  step.result.operands[0].kept.append(step.size, 1);
  step.result.operands[1].kept.append(step.size, 0);
  program.buffers.push_back(std::move(table));
}

}  // namespace

u64 room_for_weights(u64 memory_bytes, u64 shared_bytes) {
  return shared_bytes -
         std::min(memory_bytes > shared_bytes ? spilled_bytes : memory_bytes, shared_bytes);
}

// A part is some rows along one axis. Past the first axis, it must not straddle two of the one
// before.
std::optional<Nest> part_of(Nest nest, u32 each) {
  for (bool is_first = true; !nest.lengths.empty(); is_first = false) {
    const u64 inner = product_of(std::span(nest.lengths).subspan(1));
    if (each > inner) {
      if (each % inner != 0 || (!is_first && nest.lengths[0] % (each / inner) != 0))
        return std::nullopt;
      nest.lengths[0] = i64(each / inner);
      return nest;
    }
    nest.lengths.erase(nest.lengths.begin());
    for (Dims& strides : nest.strides) strides.erase(strides.begin());
  }
  return each == 1 ? std::optional(nest) : std::nullopt;
}

Distribution distribute(Program& program, const TeamRoom& room, bool inputs_lie_apart) {
  Distribution made = Distributor(program, room, inputs_lie_apart).best();
  for (Step& step : program.steps) {
    if (!step.places.empty()) look_places_up(program, step, made.memory);
  }
  return made;
}

}  // namespace headrace::detail::model

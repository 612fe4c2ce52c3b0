// Moves an element-wise step into a step that reads it, and a sum into the element-wise step after
// it.
#include "model/fuse_steps.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace headrace::detail::model {
namespace {

// These keep a step's code short.
constexpr u64 max_terms = 128;
// Up to this size, working an element out twice takes less time than a barrier does.
constexpr u32 repeatable_size = 1024;

// Builds a computation from parts of others, with each operand and term once.
struct Merger {
  // Returns the place of the last term. `replace` may give a term's place itself.
  template <class Replace>
  u32 add(const Computation& from, Replace replace) {
    std::vector<u32> places;
    for (Term term : from.expression.terms) {
      if (const std::optional<u32> place = replace(term)) {
        places.push_back(*place);
        continue;
      }
      for (u32 i = 0; i < op_info(term.op).arity; ++i) term.of.at(i) = places[term.of.at(i)];
      if (term.reads_operand()) {
        const Operand& operand = from.operands[term.operand];
        term.operand = u32(std::ranges::find(merged.operands, operand) - merged.operands.begin());
        if (term.operand == merged.operands.size()) merged.operands.push_back(operand);
      }
      places.push_back(merged.expression.add(term));
    }
    return places.back();
  }

  u32 add(const Computation& from) {
    return add(from, [](const Term& /*term*/) { return std::optional<u32>(); });
  }

  Computation merged;
};

// `into`, with the value of `parts` in place of its operands of these numbers.
Computation with_parts(const Computation& into, const std::map<u32, Computation>& parts) {
  Merger merger;
  merger.add(into, [&](const Term& term) -> std::optional<u32> {
    if (term.op != Op::operand || !parts.contains(term.operand)) return std::nullopt;
    return merger.add(parts.at(term.operand));
  });
  return merger.merged;
}

bool is_whole_in_order(const Operand& operand, const Step& reader, const Step& writer) {
  return operand.offset == 0 && operand.kept.is_dense() && operand.summed.axes.empty() &&
         reader.size == writer.size;
}

// What `inner` reads for the elements that `outer` reads of its step's results, if a layout says
// it.
std::optional<Operand> composed(const Operand& outer, u32 size, u32 depth, const Operand& inner) {
  const std::vector<i32> kept = outer.kept.offsets(0, size);
  const std::vector<i32> summed = outer.summed.offsets(0, depth);
  const auto offset_at = [&](i32 offset) { return i32(inner.kept.at(outer.offset + offset)); };
  const auto layout_along = [&](std::vector<i32> offsets) {
    std::ranges::transform(offsets, offsets.begin(), offset_at);
    return layout_of(offsets);
  };
  const std::optional<Layout> kept_layout = layout_along(kept);
  const std::optional<Layout> summed_layout = layout_along(summed);
  if (!kept_layout || !summed_layout) return std::nullopt;
  for (u32 k = 1; k < depth; ++k) {
    const i64 shift = summed_layout->at(k);
    for (const i32 offset : kept) {
      if (offset_at(offset + summed[k]) != offset_at(offset) + shift) return std::nullopt;
    }
  }
  return Operand{inner.buffer, inner.offset + offset_at(0), *kept_layout, *summed_layout,
                 inner.reach};
}

class Fuser {
 public:
  explicit Fuser(Program& program)
      : steps_(program.steps),
        writers_(program.buffers.size()),
        readers_(program.buffers.size()),
        is_live_(steps_.size()) {
    for (const ProgramPort& port : program.outputs) readers_[port.buffer].insert(~0U);
    for (u32 index = u32(steps_.size()); index-- > 0;) {
      writers_[steps_[index].output] = index;
      is_live_[index] = !readers_[steps_[index].output].empty();
      if (!is_live_[index]) continue;
      for (const u32 source : steps_[index].sources()) readers_[source].insert(index);
    }
  }

  void fuse() && {
    move_into_only_readers();
    take_sums();
    for (u32 index = 0; index < steps_.size(); ++index) {
      if (is_live_[index]) repeat_step_before(index);
    }
    move_into_only_readers();
    take_sums();
    std::vector<Step> live;
    for (u32 index = 0; index < steps_.size(); ++index) {
      if (is_live_[index]) live.push_back(std::move(steps_[index]));
    }
    steps_ = std::move(live);
  }

 private:
  void move_into_only_readers() {
    for (u32 index = u32(steps_.size()); index-- > 0;) {
      const auto moves = [&](u32 source) {
        return readers_[source].size() == 1 && take_map(index, source);
      };
      while (is_live_[index] && std::ranges::any_of(steps_[index].sources(), moves)) {
      }
    }
  }

  // A sum goes with the step after it only if it is the last that this has to wait for.
  void take_sums() {
    std::vector<u32> levels(writers_.size());
    for (u32 index = 0; index < steps_.size(); ++index) {
      if (!is_live_[index]) continue;
      take_sum(index, levels);
      u32& level = levels[steps_[index].output];
      for (const u32 source : steps_[index].sources()) level = std::max(level, levels[source] + 1);
    }
  }

  void repeat_step_before(u32 index) {
    u32 before = std::max(index, 1U) - 1;
    while (before > 0 && !is_live_[before]) --before;
    // A mere copy gains nothing by it.
    if (steps_[index].depth == 0 && steps_[index].result.expression.terms.size() == 1) return;
    if (readers_[steps_[before].output].contains(index) && steps_[before].size <= repeatable_size)
      take_map(index, steps_[before].output);
  }

  // Has the step work out what it reads of an element-wise step's results. No more elements may be
  // worked out than before, and a product stays one.
  bool take_map(u32 index, u32 source) {
    if (!writers_[source]) return false;
    const Step& map = steps_[writers_[source].value()];
    if (map.depth != 0 || !map.places.empty() || !steps_[index].places.empty()) return false;
    Step step = steps_[index];
    for (Computation* computation : {&step.summand, &step.result}) {
      const u32 depth = computation == &step.summand ? step.depth : 1;
      std::map<u32, Computation> parts;
      for (const Term& term : computation->expression.terms) {
        if (!term.reads_operand() || computation->operands[term.operand].buffer != source) continue;
        if (term.op == Op::lookup || (computation == &step.summand && step.is_product()))
          return false;
        if (u64{step.size} * depth > std::max(map.size, repeatable_size)) return false;
        const Operand& outer = computation->operands[term.operand];
        Computation& part = parts[term.operand] = map.result;
        if (is_whole_in_order(outer, step, map)) continue;
        for (Operand& inner : part.operands) {
          const std::optional<Operand> operand = composed(outer, step.size, depth, inner);
          if (!operand) return false;
          inner = *operand;
        }
      }
      if (!parts.empty()) *computation = with_parts(*computation, parts);
    }
    if (step.depth == 0) step.name = map.name;
    return replace(index, std::move(step));
  }

  void take_sum(u32 index, const std::vector<u32>& levels) {
    const Step& map = steps_[index];
    std::vector<u32> sources = map.sources();
    if (map.depth != 0 || !map.places.empty() || sources.empty()) return;
    const u32 source = std::ranges::max(sources, {}, [&](u32 each) { return levels[each]; });
    const auto is_as_late = [&](u32 each) {
      return each != source && levels[each] == levels[source];
    };
    if (!writers_[source] || readers_[source].size() != 1 ||
        std::ranges::any_of(sources, is_as_late))
      return;
    Step step = steps_[writers_[source].value()];
    if (step.depth == 0) return;
    std::map<u32, Computation> parts;
    for (const Term& term : map.result.expression.terms) {
      if (!term.reads_operand() || map.result.operands[term.operand].buffer != source) continue;
      if (term.op == Op::lookup || !is_whole_in_order(map.result.operands[term.operand], map, step))
        return;
      parts[term.operand] = step.result;
    }
    step.result = with_parts(map.result, parts);
    step.output = map.output;
    replace(index, std::move(step));
  }

  bool replace(u32 index, Step step) {
    if (std::max(step.summand.expression.terms.size(), step.result.expression.terms.size()) >
            max_terms ||
        !step.kept_nest() || !step.summed_nest()) {
      return false;
    }
    const std::vector<u32> before = steps_[index].sources();
    for (const u32 source : before) readers_[source].erase(index);
    for (const u32 source : step.sources()) readers_[source].insert(index);
    steps_[index] = std::move(step);
    for (const u32 source : before) {
      if (!readers_[source].empty() || !writers_[source]) continue;
      const u32 unread = writers_[source].value();
      is_live_[unread] = false;
      for (const u32 own : steps_[unread].sources()) readers_[own].erase(unread);
    }
    return true;
  }

  std::vector<Step>& steps_;
  std::vector<std::optional<u32>> writers_;  // by buffer
  std::vector<std::set<u32>> readers_;       // likewise; an output has the reader ~0
  std::vector<bool> is_live_;
};

// An output that only copies another step's results becomes those.
void drop_copies(Program& program) {
  for (ProgramPort& port : program.outputs) {
    const auto step = std::ranges::find(program.steps, port.buffer, &Step::output);
    if (step->depth != 0 || step->result.expression.terms.size() != 1 ||
        step->result.operands.empty())
      continue;
    const Operand& from = step->result.operands[0];
    const Buffer& buffer = program.buffers[from.buffer];
    if (buffer.kind != Buffer::Kind::computed || buffer.size != step->size || !from.kept.is_dense())
      continue;
    port.buffer = from.buffer;
    program.steps.erase(step);
  }
}

}  // namespace

void fuse_steps(Program& program) {
  Fuser(program).fuse();
  drop_copies(program);
  if (program.steps.size() <= max_steps) return;
  throw ModelError("needs " + number_text(program.steps.size()) + " steps, past the limit of " +
                   number_text(max_steps) + "; a recurrent layer takes a few for each time step");
}

}  // namespace headrace::detail::model

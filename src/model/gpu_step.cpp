// Spells a schedule out as straight-line code, in which every length and offset is a constant.
#include "model/gpu_step.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "model/gpu_calls.hpp"

namespace headrace::detail::model {
namespace {

std::string text(i64 number) { return number_text(number); }

// The text of `layout.at(index)`, for an index within it.
std::string offset_text(const Layout& layout, const std::string& index) {
  std::vector<std::string> terms;
  i64 step = 1;
  for (u64 axis = layout.axes.size(); axis-- > 0; step *= layout.axes[axis].length) {
    const auto [length, stride] = layout.axes[axis];
    if (stride == 0) continue;
    terms.push_back("int(" + index + (step != 1 ? " / " + text(step) : "") +
                    (axis != 0 ? " % " + text(length) : "") + ") * " + text(stride));
  }
  return terms.empty() ? "0" : joined(terms, " + ");
}

Layout layout_with(const Dims& lengths, const Dims& strides) {
  Layout layout;
  for (u64 axis = 0; axis < lengths.size(); ++axis)
    layout.append(u32(lengths[axis]), strides[axis]);
  return layout;
}

// Strides that number the elements along the axes where `strides` are not 0.
Dims compact(const Dims& lengths, Dims strides) {
  i64 count = 1;
  for (u64 axis = lengths.size(); axis-- > 0;) {
    if (strides[axis] != 0) strides[axis] = std::exchange(count, count * lengths[axis]);
  }
  return strides;
}

}  // namespace

std::string first_text(const std::string& block, u32 each, u32 size) {
  return each == size ? "0U"
                      : "lesser(" + block + " * " + text(each) + "U, " + text(size - each) + "U)";
}

// Operand n is the parameter `pn`. Those of the summand come first.
class GpuStepWriter::Writer {
 public:
  Writer(GpuStepWriter& owner, const Step& step, const StepShare& share, u32 first_thread)
      : owner_(owner),
        step_(step),
        share_(share),
        first_thread_(first_thread),
        operands_(step.operands()),
        form_(form()),
        schedule_(schedule()) {}

  StepText write() && {
    const BufferText output = owner_.buffer_text_(step_.output);
    text_.parameters = cpp_type(output.type) + "* out";
    text_.arguments =
        output.address + (buffer_of(step_.output).held != 0 ? "" : " + " + own_first());
    for (u32 i = 0; i < operands_.size(); ++i) add_parameter(i);

    // Threads past the last item repeat it, since a warp's shuffles need all of them.
    const u32 group = block_threads / schedule_.lanes;
    const bool loads_ahead = schedule_.rounds == 1 && schedule_.turns == 1;
    std::string& body = text_.body;
    const std::string items = text(schedule_.items);
    const std::string lanes = text(schedule_.lanes);
    text_.threads = round_up(std::min(schedule_.items, group) * schedule_.lanes, 32U);
    // In a loop over many steps, what the compiler worked out ahead would not fit in registers.
    body += std::string("u32 thread = team.rank();\n") +
            (needs_table(owner_.program_.steps.size()) ? "network::settle(thread);\n" : "");
    body += "const u32 rank = (thread + " + text(block_threads - first_thread_) + ") % " +
            text(block_threads) + ";\n" + "const u32 lane = rank % " + lanes + ";\n" +
            (loads_ahead ? "" : "ready();\n") + "HEADRACE_ROLLED\nfor (u32 round = 0; round < " +
            text(schedule_.rounds) + "; ++round) {\n" + "const u32 own = round * " + text(group) +
            " + rank / " + lanes + ";\n" + "const u32 item = lesser(own, " + items + "U - 1);\n" +
            "const bool has_work = own - rank % 32 / " + lanes + " < " + items + ";\n" +
            result_indices();
    if (loads_ahead) {
      body += "constexpr u32 turn = 0;\n" + weight_loads() + constant_loads();
      for (u32 n = 0; n < schedule_.left; ++n)
        body += "network::settle(i" + text(n) + ", member" + text(n) + ");\n";
      body += "ready();\n";
    }
    body += "if (!has_work) break;\n" + (loads_ahead ? "" : constant_loads());
    if (step_.depth != 0) body += sums(loads_ahead);
    body += results(output.type) + "}\n";
    return std::move(text_);
  }

 private:
  bool is_constant(u32 i) const { return owner_.program_.is_constant(operands_[i].buffer); }
  u32 summand_count() const { return u32(step_.summand.operands.size()); }
  // A table that is looked up stays as it is.
  bool is_rearranged(u32 i) const { return is_constant(i) && operands_[i].reach == 0; }

  Dtype type_of(u32 i) const {
    if (!is_constant(i)) return owner_.buffer_text_(operands_[i].buffer).type;
    return i == 0 && owner_.program_.is_layer(step_) ? owner_.types_.weight : owner_.types_.real;
  }

  // Of the operand's first element, in a block.
  i64 start_in(u32 block, u32 i) const {
    return operands_[i].offset + operands_[i].kept.at(share_.first_in(block, step_.size));
  }

  StepForm form() const {
    StepForm made{
        part_of(step_.kept_nest().value(), share_.each).value(), step_.summed_nest().value(), {}};
    made.summand_cost = step_.is_product() || step_.depth == 0 ? u32{step_.depth != 0}
                                                               : step_.summand.expression.cost();
    if (step_.depth != 0) made.summand_cost = std::max(made.summand_cost, 1U);
    made.result_cost = step_.result.expression.cost();
    made.receivers = share_.is_sent ? owner_.blocks_ : 0;
    for (u32 i = 0; i < summand_count(); ++i) {
      const u32 bytes = size_of(type_of(i));
      bool is_aligned = !is_constant(i) && operands_[i].reach == 0 &&
                        owner_.buffer_text_(operands_[i].buffer).is_aligned;
      for (u32 block = 0; block < owner_.blocks_; ++block)
        is_aligned &= (buffer_of(operands_[i].buffer).start_in(block) + start_in(block, i)) *
                          bytes % array_step ==
                      0;
      made.sources.push_back({bytes, is_rearranged(i), is_aligned});
    }
    return made;
  }

  const Schedule& schedule() const {
    const auto known = owner_.schedules_.find(form_);
    if (known != owner_.schedules_.end()) return known->second;
    return owner_.schedules_.emplace(form_, best_schedule(form_)).first->second;
  }

  const Buffer& buffer_of(u32 buffer) const { return owner_.program_.buffers[buffer]; }
  std::string own_first() const { return first_text("block", share_.each, step_.size); }

  void add_parameter(u32 i) {
    text_.parameters += ", const " + cpp_type(type_of(i)) + "* p" + text(i);
    text_.arguments += ", " + address_of(i);
  }

  std::string address_of(u32 i) const {
    const Operand& operand = operands_[i];
    const Buffer& buffer = buffer_of(operand.buffer);
    const std::string shift =
        " + (" + place_text(operand.offset) + " + " + offset_text(operand.kept, own_first()) +
        (buffer.held != 0 ? " - int(" + first_text("block", buffer.held, buffer.size) + "))" : ")");
    if (!is_constant(i)) return owner_.buffer_text_(operand.buffer).address + shift;
    const std::vector<double>& values = buffer.values;
    if (!is_rearranged(i)) {
      const auto whole = [&] { return std::vector<std::vector<double>>{values}; };
      return owner_.weights_.add({{operand.buffer}, {}}, type_of(i), share_.is_on_chip, whole) +
             shift;
    }
    Dims key{share_.each, i64(type_of(i))};
    if (i < summand_count()) {
      key.insert(key.end(), {schedule_.lanes, schedule_.run, schedule_.unrolled});
      key.insert(key.end(), schedule_.tile.begin(), schedule_.tile.end());
      key.insert(key.end(), schedule_.lengths.begin(), schedule_.lengths.end());
    }
    return owner_.weights_.add({operand, key}, type_of(i), share_.is_on_chip, [&] {
      std::vector<std::vector<double>> forms;
      const bool differs = share_.each != step_.size && operand.kept.varies();
      for (u32 block = 0; block < (differs ? owner_.blocks_ : 1); ++block) {
        const double* first = values.data() + start_in(block, i);
        forms.push_back(i < summand_count() ? packed(schedule_, form_, i, first)
                                            : compacted(i, first));
      }
      return forms;
    });
  }

  // Of a result's operand, for the block's own results.
  Layout result_layout(u32 i) const {
    const Dims& strides = form_.kept.strides[i];
    return layout_with(form_.kept.lengths,
                       is_rearranged(i) ? compact(form_.kept.lengths, strides) : strides);
  }

  std::vector<double> compacted(u32 i, const double* first) const {
    const std::vector<i32> from =
        layout_with(form_.kept.lengths, form_.kept.strides[i]).offsets(0, share_.each);
    const std::vector<i32> to = result_layout(i).offsets(0, share_.each);
    std::vector<double> values(to.back() + 1);
    for (u32 k = 0; k < share_.each; ++k) values[to[k]] = first[from[k]];
    return values;
  }

  // For each result n that the thread is left with, declares its place `in`, and `membern`: the
  // thread's number among those that hold it, or 32 if it is padding.
  std::string result_indices() const {
    std::string lines;
    for (u32 n = 0; n < schedule_.left; ++n) {
      const std::string nth =
          "(lane / " + text(schedule_.alike) + " * " + text(schedule_.left) + " + " + text(n) + ")";
      const std::string last = text(schedule_.tile_size - 1) + "U";
      lines += "u32 i" + text(n) + " = " +
               offset_text(schedule_.item_layout(schedule_.result_strides()), "item") + " + " +
               offset_text(schedule_.tile_layout(schedule_.result_strides()),
                           "lesser(" + nth + ", " + last + ")") +
               ";\n" + "u32 member" + text(n) + " = own == item && " + nth + " <= " + last +
               " ? lane % " + text(schedule_.alike) + " : 32;\n";
    }
    return lines;
  }

  std::string result_element(u32 i, u32 n) const {
    return offset_text(result_layout(i), "i" + text(n));
  }

  std::string constant_loads() const {
    std::string lines;
    for (u32 i = summand_count(); i < operands_.size(); ++i) {
      for (u32 n = 0; is_rearranged(i) && n < schedule_.left; ++n)
        lines += "const Real c" + text(i) + "_" + text(n) + " = p" + text(i) + "[" +
                 result_element(i, n) + "];\n";
    }
    return lines;
  }

  std::string weight_loads() const {
    std::string declarations;
    std::string lines;
    for (u32 i = 0; i < summand_count(); ++i) {
      if (!is_rearranged(i)) continue;
      const auto [width, offsets] = schedule_.loads_of(form_, i);
      const auto loads = i64(divide_up<u64>(offsets.size() * schedule_.unrolled, width));
      const auto size = i64(load_size(schedule_, form_, i, width));
      declarations += "const auto* w" + text(i) + " = p" + text(i) + " + (turn * " +
                      text(loads * size) + " + ((" +
                      offset_text(schedule_.distinct_items(form_.kept.strides[i]), "item") +
                      ") * " + text(schedule_.lanes) + " + lane) * " + text(width) + ");\n";
      for (i64 load = 0; load < loads; ++load) {
        const std::string name = "w" + text(i) + "_" + text(load);
        const std::string value =
            "network::vector_at<" + text(width) + ">(w" + text(i) + " + " + text(load * size) + ")";
        declarations += "decltype(" + value + ") " + name + "{};\n";
        lines += name + " = " + value + ";\n";
      }
    }
    return declarations + "if (has_work) {\n" + lines + "}\n";
  }

  std::string lookup_text(const std::string& start, const std::string& index, u32 i) const {
    return "network::look_up(" + start + ", " + index + ", " + text(operands_[i].reach) + ")";
  }

  // A thread with few results keeps several totals for each, which do not wait for one another.
  u32 chains() const {
    return std::min(divide_up(4U, schedule_.tile_size),
                    divide_up(schedule_.run * schedule_.unrolled, 3U));
  }

  // The nth run of a turn.
  std::string run_text(u32 nth) const {
    std::string lines = "{\nconst u32 run = (turn * " + text(schedule_.unrolled) + " + " +
                        text(nth) + ") * " + text(schedule_.lanes) + " + lane;\n";
    const bool may_end =
        ((schedule_.turns - 1) * schedule_.unrolled + nth + 1) * schedule_.lanes > schedule_.runs;
    lines += may_end ? "if (run < " + text(schedule_.runs) + ") {\n" : "{\n";
    std::vector<Schedule::Loads> loads;
    for (u32 i = 0; i < summand_count(); ++i) {
      const auto& [width, offsets] = loads.emplace_back(schedule_.loads_of(form_, i));
      if (is_rearranged(i)) continue;
      lines += "const auto* x" + text(i) + " = p" + text(i) + " + (" +
               offset_text(schedule_.item_layout(form_.kept.strides[i]), "item") + " + " +
               offset_text(schedule_.run_layout(form_.summed.strides[i]), "run") + ");\n";
      for (u64 k = 0; k < offsets.size(); k += width) {
        lines += "const auto x" + text(i) + "_" + text(i64(k / width)) + " = network::vector_at<" +
                 text(width) + ">(x" + text(i) + " + " + text(offsets[k]) + ");\n";
      }
    }
    for (u32 k = 0; k < schedule_.run; ++k) {
      for (u32 t = 0; t < schedule_.tile_size; ++t) {
        const auto offset_in = [&](u32 i) {
          return schedule_.tile_layout(form_.kept.strides[i]).at(t) +
                 schedule_.summand_layout(form_.summed.strides[i]).at(k);
        };
        const auto element = [&](u32 i) {
          const auto& [width, offsets] = loads[i];
          i64 place = std::ranges::find(offsets, offset_in(i)) - offsets.begin();
          if (is_rearranged(i)) place += i64(nth * offsets.size());
          return (is_rearranged(i) ? "w" : "x") + text(i) + "_" + text(place / width) + ".values[" +
                 text(place % width) + "]";
        };
        const std::string total =
            "totals[" + text((nth * schedule_.run + k) % chains() * schedule_.tile_size + t) + "]";
        if (step_.is_product()) {
          lines += total + " = detail::add_product(" + total + ", Real(" + element(0) + "), Real(" +
                   element(1) + "));\n";
          continue;
        }
        const Expression& expression = step_.summand.expression;
        lines +=
            "{\n" +
            statements_of(expression, "s",
                          [&](const Term& term, const std::string& index) {
                            const u32 i = term.operand;
                            return term.op == Op::lookup && operands_[i].reach != 0
                                       ? lookup_text("x" + text(i) + " + " + text(offset_in(i)),
                                                     index, i)
                                       : element(i);
                          }) +
            total + " = combine(" + total + ", s" + text(i64(expression.terms.size()) - 1) +
            ");\n}\n";
      }
    }
    return lines + "}\n}\n";
  }

  std::string sums(bool loads_ahead) const {
    const Op op = step_.combine;
    const std::string neutral = op == Op::add        ? "0"
                                : op == Op::multiply ? "1"
                                : op == Op::minimum  ? "Real(infinity)"
                                                     : "-Real(infinity)";
    const u32 count = std::max(chains() * schedule_.tile_size, schedule_.padded_tile());
    std::string lines = "const auto combine = [](Real a, Real b) { return operation::" +
                        std::string(op_info(op).name) + "(a, b); };\n" + "Real totals[] = {" +
                        joined(std::vector(count, neutral), ", ") + "};\n";
    if (!loads_ahead)
      lines += "HEADRACE_ROLLED\nfor (u32 turn = 0; turn < " + text(schedule_.turns) +
               "; ++turn) {\n" + weight_loads();
    for (u32 nth = 0; nth < schedule_.unrolled; ++nth) lines += run_text(nth);
    if (!loads_ahead) lines += "}\n";
    for (u32 left = chains(); left > 1; left -= left / 2) {
      for (u32 i = 0; i < left / 2 * schedule_.tile_size; ++i) {
        lines += "totals[" + text(i) + "] = combine(totals[" + text(i) + "], totals[" +
                 text(i + (left - left / 2) * schedule_.tile_size) + "]);\n";
      }
    }
    return lines + "network::combine_lanes<" + text(schedule_.lanes) + ", " +
           text(schedule_.padded_tile()) + ">(team.warp(), totals, combine);\n";
  }

  // All results are worked out before the first is stored, since a store would hold up later loads.
  std::string results(Dtype output_type) const {
    const Expression& expression = step_.result.expression;
    std::string lines;
    std::string stores;
    for (u32 n = 0; n < schedule_.left; ++n) {
      const std::string prefix = "r" + text(n) + "_";
      lines += statements_of(expression, prefix, [&](const Term& term, const std::string& index) {
        if (term.op == Op::total) return "totals[" + text(n) + "]";
        const u32 i = summand_count() + term.operand;
        if (is_rearranged(i)) return "c" + text(i) + "_" + text(n);
        const std::string start = "p" + text(i) + " + (" + result_element(i, n) + ")";
        return term.op == Op::lookup ? lookup_text(start, index, i) : "*(" + start + ")";
      });
      const std::string value = prefix + text(i64(expression.terms.size()) - 1);
      stores += share_.is_sent
                    ? "sender().put(slot + i" + text(n) + ", out + i" + text(n) + ", " + value +
                          ", member" + text(n) + ", " + text(schedule_.alike) + ");\n"
                    : "if (member" + text(n) + " == 0) out[i" + text(n) +
                          "] = network::converted<" + cpp_type(output_type) + ">(" + value + ");\n";
    }
    return lines + stores;
  }

  GpuStepWriter& owner_;
  const Step& step_;
  const StepShare& share_;
  u32 first_thread_;
  std::vector<Operand> operands_;
  StepForm form_;
  const Schedule& schedule_;
  StepText text_;
};

StepText GpuStepWriter::write(const Step& step, const StepShare& share, u32 first_thread) {
  return Writer(*this, step, share, first_thread).write();
}

}  // namespace headrace::detail::model

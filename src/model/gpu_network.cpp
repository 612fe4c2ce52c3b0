// Writes a network's struct for the GPU: a function for each kind of step, and `run`, which calls
// them phase by phase.
#include "base/text.hpp"
#include "model/builder.hpp"
#include "model/gpu_calls.hpp"
#include "model/gpu_step.hpp"
#include "model/network.hpp"

namespace headrace::detail::model {
namespace {

class NetworkWriter {
 public:
  NetworkWriter(const Network& network, u64 shared_bytes)
      : network_(network),
        program_(network.program),
        shares_(network.distribution.shares),
        blocks_(network.distribution.blocks),
        states_(network.state_places()),
        weights_(blocks_, chip_bytes(shared_bytes)),
        steps_(
            program_, blocks_, network.types, [this](u32 buffer) { return buffer_text(buffer); },
            weights_) {}

  NetworkStage write() && {
    for (u32 index = 0; index < shares_.size(); ++index) {
      for (const u32 source : program_.steps[index].sources())
        last_reads_[source] = shares_[index].phase;
    }
    std::vector<std::string> calls;
    for (u32 index = 0; index < shares_.size(); ++index) calls.push_back(call_of(index));
    const std::string steps =
        needs_table(calls.size()) ? in_a_loop(calls, weights_) : in_a_row(calls);
    std::string text =
        "template <bool IsOnChip>\nstruct Network : network::Parameters {\nusing Real = " +
        cpp_type(network_.types.real) + ";\n" + functions_ + output_sizes() + opening() + steps +
        in_a_row({closing()}) + "}\n};\n";
    return {std::make_shared<NetworkCode>(network_), std::move(text), weights_.on_chip(),
            weights_.streamed()};
  }

 private:
  u64 chip_bytes(u64 shared_bytes) const {
    return room_for_weights(u64{network_.distribution.memory} * size_of(network_.types.real),
                            shared_bytes);
  }

  // A step that every block works out whole stores straight into its output port, unless anything
  // else needs its results. It stores into its state if that has been read, and the flags are
  // known.
  bool is_direct(u32 port) const {
    const u32 buffer = program_.outputs[port].buffer;
    const StepShare& share = share_of(buffer);
    return !share.is_sent && !last_reads_.contains(buffer) &&
           std::ranges::count(program_.outputs, buffer, &ProgramPort::buffer) == 1 &&
           (port < network_.output_ports() || share.phase > std::max(last_read_of_state(port), 1U));
  }

  // These two are for the state that an output feeds.
  u32 last_read_of_state(u32 port) const {
    const auto read = last_reads_.find(
        program_.inputs[network_.samples.size() + port - network_.output_ports()].buffer);
    return read != last_reads_.end() ? read->second : 0;
  }

  std::string state_text(u32 port) const {
    return "kept.data() + " + number_text(states_[port - network_.output_ports()]);
  }

  const StepShare& share_of(u32 buffer) const {
    return shares_[std::ranges::find(program_.steps, buffer, &Step::output) -
                   program_.steps.begin()];
  }

  BufferText buffer_text(u32 buffer) const {
    const auto input = u32(std::ranges::find(program_.inputs, buffer, &ProgramPort::buffer) -
                           program_.inputs.begin());
    const auto output = u32(std::ranges::find(program_.outputs, buffer, &ProgramPort::buffer) -
                            program_.outputs.begin());
    const auto ports = u32(network_.samples.size());
    if (input < ports)
      return {"in" + number_text(input) + ".data()", network_.samples[input], false};
    if (input < program_.inputs.size())
      return {"kept.data() + " + number_text(states_[input - ports]), network_.types.real, true};
    const std::string in_memory = "memory + " + place_text(program_.buffers[buffer].at);
    if (output == program_.outputs.size() || !is_direct(output))
      return {in_memory, network_.types.real, true};
    if (output < network_.output_ports())
      return {"out" + number_text(output) + ".data()", program_.outputs[output].type, false};
    return {"(network::moves_state(flags) ? " + state_text(output) + " : " + in_memory + ")",
            network_.types.real, true};
  }

  // The statement that ends a phase.
  std::string barrier_after(u32 phase) const {
    const std::vector<u32> sent = network_.sent_in(phase);
    std::string check;
    if (phase == 0) {
      for (u32 port = 0; port < network_.samples.size(); ++port)
        check += ", network::sized(in" + number_text(port) + ", " +
                 number_text(count_of(program_.inputs[port].shape)) + ")";
      check = "flags = network::checked_flags(team" + check + "); ";
    }
    if (sent.empty()) return phase == 0 ? check : "team.sync();";
    std::string places;
    u32 slots = 0;
    for (const u32 index : sent) {
      const StepShare& share = shares_[index];
      slots += share.each;
      if (index != sent.back()) places += "slot < " + number_text(slots) + " ? ";
      places += "(" + buffer_text(program_.steps[index].output).address + " + " +
                first_text("from", share.each, program_.steps[index].size) + " + (slot - " +
                number_text(share.slot) + "))" + (index != sent.back() ? " : " : "");
    }
    return check + "exchange.collect(team, " + number_text(slots) +
           ", [=](u32 from, u32 slot) { return " + places + "; });";
  }

  // A step ends the phase before it itself, once it has loaded what does not depend on that.
  std::string call_of(u32 index) {
    const StepShare& share = shares_[index];
    const bool starts_phase = index != 0 && shares_[index - 1].phase != share.phase;
    // The steps of a phase start at different warps, so that small ones run side by side.
    if (starts_phase) next_thread_ = 0;
    const auto [parameters, body, arguments, threads] =
        steps_.write(program_.steps[index], share, next_thread_);
    next_thread_ = (next_thread_ + threads) % block_threads;
    const std::string function =
        "(Team team, Ready ready, Sender sender, u32 slot, " + parameters + ") {\n" + body + "}\n";
    const auto [entry, is_new] = names_.try_emplace(function, "step_" + number_text(names_.size()));
    if (is_new)
      functions_ += "template <class Team, class Ready, class Sender>\nHEADRACE_FN static void " +
                    entry->second + function;
    return entry->second + "(team, [&] { " + (starts_phase ? barrier_after(share.phase - 1) : "") +
           " }, " + (share.is_sent ? "[&] { return exchange.broadcast(); }, " : "0, ") +
           number_text(share.slot) + ", " + arguments + ");\n";
  }

  std::string output_sizes() const {
    std::string text = "HEADRACE_FN static u32 output_size(u32, u32 port) { return ";
    for (u32 port = 0; port < network_.output_ports(); ++port)
      text += "port == " + number_text(port) + " ? " +
              number_text(program_.buffers[program_.outputs[port].buffer].size) + " : ";
    return text + "0; }\n";
  }

  std::string opening() const {
    std::string text = "template <class Team>\nHEADRACE_FN void run(Team team";
    for (u32 port = 0; port < network_.samples.size(); ++port)
      text += ", In<" + cpp_type(network_.samples[port]) + "> in" + number_text(port);
    for (u32 port = 0; port < network_.output_ports(); ++port)
      text += ", Out<" + cpp_type(program_.outputs[port].type) + "> out" + number_text(port);
    return text + ", Scratch& scratch" + (blocks_ > 1 ? ", Exchange exchange" : "") +
           (network_.states != 0 ? ", Kept<Real> kept" : "") +
           ") const {\nconst u32 block = " + (blocks_ > 1 ? "exchange.block_index()" : "0") +
           ";\nReal* memory = scratch.take<Real>(" + number_text(network_.distribution.memory) +
           ");\nconst u8* chip = network::placed<IsOnChip>(reinterpret_cast<const "
           "u8*>(on_chip.data()) + block * " +
           number_text(weights_.chip_bytes()) +
           ");\nconst u8* far = reinterpret_cast<const u8*>(streamed.data());\nu32 flags = 0;\n" +
           (network_.states != 0 ? "clear_on_reset(team, kept);\n" : "");
  }

  // Copies what has not been stored straight into an output or the state. Threads that the last
  // phase leaves idle copy what that neither writes nor reads.
  std::string closing() const {
    const u32 last = shares_.back().phase;
    std::string early;
    std::string late;
    for (u32 port = 0; port < program_.outputs.size(); ++port) {
      if (is_direct(port)) continue;
      const ProgramPort& output = program_.outputs[port];
      const std::string value = "(" + buffer_text(output.buffer).address + ")[i]";
      std::string copy = "for (u32 i = " + number_text(block_threads - 1) + " - team.rank(); i < " +
                         number_text(program_.buffers[output.buffer].size) +
                         "; i += " + number_text(block_threads) + ") ";
      bool is_late = share_of(output.buffer).phase == last;
      if (port < network_.output_ports()) {
        copy += "out" + number_text(port) + "[i] = network::converted<" + cpp_type(output.type) +
                ">(" + value + ");\n";
      } else {
        is_late |= last_read_of_state(port) == last;
        copy = "if (network::moves_state(flags)) " + copy + "(" + state_text(port) +
               ")[i] = " + value + ";\n";
      }
      (is_late ? late : early) += copy;
    }
    std::string text = early + (late.empty() && last != 0 ? "" : barrier_after(last) + "\n" + late);
    for (u32 port = 0; port < network_.output_ports(); ++port)
      text += "out" + number_text(port) + ".flag(flags);\n";
    return text;
  }

  const Network& network_;
  const Program& program_;
  const std::vector<StepShare>& shares_;
  u32 blocks_;
  std::vector<u32> states_;
  GpuWeights weights_;
  GpuStepWriter steps_;
  std::map<std::string, std::string> names_;  // by the function's text
  std::string functions_;
  std::map<u32, u32> last_reads_;  // by buffer: the phase
  u32 next_thread_ = 0;
};

}  // namespace

NetworkStage stage_for_gpu(const Network& network, u64 shared_bytes) {
  return NetworkWriter(network, shared_bytes).write();
}

}  // namespace headrace::detail::model

// Runs a network on CPU threads, which share it out and exchange as a GPU's blocks do.
#include <cstring>
#include <headrace/stages/model/network.hpp>

#include "model/cpu_step.hpp"
#include "model/network.hpp"

namespace headrace::detail::model {
namespace {

template <class Real>
class CpuNetwork final : public NetworkCode {
 public:
  CpuNetwork(const Network& network, CpuWeights<Real>& weights)
      : NetworkCode(network), steps_(network.distribution.blocks), states_(network.state_places()) {
    const Program& program = network.program;
    const auto span_of = [&](const ProgramPort& port, Dtype type) {
      return Span{program.buffers[port.buffer].at, program.buffers[port.buffer].size, type};
    };
    for (u32 i = 0; i < program.inputs.size(); ++i)
      input_spans_.push_back(
          span_of(program.inputs[i], i < inputs.size() ? network.samples[i] : network.types.real));
    for (const ProgramPort& port : program.outputs)
      output_spans_.push_back(span_of(port, port.type));
    for (u32 index = 0; index < program.steps.size(); ++index) {
      const Step& step = program.steps[index];
      const StepShare& share = network.distribution.shares[index];
      for (u32 block = 0; block < steps_.size(); ++block) {
        const u32 first = share.first_in(block, step.size);
        const CpuStep<Real>& own =
            steps_[block].emplace_back(program, step, CpuPart{block, first, share.each}, weights);
        work_bytes_ = std::max(work_bytes_, own.work_bytes());
      }
      phases_.resize(share.phase + 1);
      phases_.back().limit = index + 1;
      if (share.is_sent)
        phases_.back().sent.push_back({share, program.buffers[step.output].at, step.size});
    }
    memory_size_ = network.distribution.memory + vector_slack;
    memory_.scratch = Scratch::bytes<Real>(memory_size_) + Scratch::bytes<u8>(work_bytes_);
  }

  void run(const void* stage, const HostTeam& team, Call& call,
           const StageHeader& stage_header) const override {
    const auto& parameters = *static_cast<const network::Parameters*>(stage);
    Real* memory = call.scratch.take<Real>(memory_size_);
    u8* work = call.scratch.take<u8>(work_bytes_);
    const Kept<Real> kept(reinterpret_cast<Real*>(call.state + stage_header.kept_at),
                          stage_header.kept_size);
    if (kept.size() != 0) parameters.clear_on_reset(team, kept);
    read_inputs(call, kept.data(), memory);
    const u32 block = steps_.size() > 1 ? call.exchange->block() : 0;
    u32 index = 0;
    for (const Phase& phase : phases_) {
      for (; index < phase.limit; ++index)
        steps_[block][index].run(reinterpret_cast<const Real*>(parameters.streamed.data()), memory,
                                 work);
      if (!phase.sent.empty()) exchange(Exchange(*call.exchange), team, phase, memory);
    }
    write_outputs(call, kept.data(), memory);
  }

 private:
  struct Span {
    u32 at;
    u32 size;
    Dtype type;
  };

  struct Sent {
    StepShare share;
    u32 at;
    u32 size;
  };

  struct Phase {
    u32 limit = 0;  // of its steps
    std::vector<Sent> sent;
  };

  void read_inputs(const Call& call, const Real* kept, Real* memory) const {
    for (u64 i = 0; i < input_spans_.size(); ++i) {
      const Span span = input_spans_[i];
      const void* from = i < inputs.size() ? static_cast<const void*>(call.in[i].values)
                                           : kept + states_[i - inputs.size()];
      with_any_type(span.type, [&]<class T>(T /*sample*/) {
        if constexpr (!is_complex<T>) {
          for (u32 k = 0; k < span.size; ++k)
            memory[span.at + k] = Real(static_cast<const T*>(from)[k]);
        }
      });
    }
  }

  void write_outputs(Call& call, Real* kept, const Real* memory) const {
    for (u32 i = 0; i < output_spans_.size(); ++i) {
      const Span span = output_spans_[i];
      if (i >= outputs.size()) {
        if (network::moves_state(call.flags))
          std::copy_n(memory + span.at, span.size, kept + states_[i - outputs.size()]);
        continue;
      }
      with_any_type(span.type, [&]<class T>(T /*sample*/) {
        if constexpr (!is_complex<T>) {
          open_output<T>(call, i, span.size, false);
          T* to = reinterpret_cast<T*>(call.out[i].values);
          for (u32 k = 0; k < span.size; ++k) to[k] = network::converted<T>(memory[span.at + k]);
        }
      });
    }
    call.lead.count = 0;
  }

  static void exchange(Exchange exchange, const HostTeam& team, const Phase& phase, Real* memory) {
    const auto place_of = [&](u32 block, u32 slot) {
      const auto is_past = [&](const Sent& sent) {
        return slot < sent.share.slot + sent.share.each;
      };
      const auto& [share, at, size] = *std::ranges::find_if(phase.sent, is_past);
      return memory + at + share.first_in(block, size) + (slot - share.slot);
    };
    const u32 slots = phase.sent.back().share.slot + phase.sent.back().share.each;
    for (u32 slot = 0; slot < slots; ++slot) {
      Real* place = place_of(exchange.block_index(), slot);
      exchange.broadcast().put(slot, place, *place);
    }
    exchange.collect(team, slots, place_of);
  }

  std::vector<std::vector<CpuStep<Real>>> steps_;  // by thread
  std::vector<Phase> phases_;
  std::vector<Span> input_spans_;
  std::vector<Span> output_spans_;
  std::vector<u32> states_;
  u64 work_bytes_ = 0;
  u32 memory_size_ = 0;
};

template <class Real>
NetworkStage stage_in(const Network& network) {
  CpuWeights<Real> weights;
  NetworkStage stage{std::make_shared<CpuNetwork<Real>>(network, weights), "", {}, {}};
  const auto* first = reinterpret_cast<const u8*>(weights.values.data());
  stage.streamed.assign(first, first + weights.values.size() * sizeof(Real));
  return stage;
}

}  // namespace

NetworkStage stage_for_cpu(const Network& network) {
  return network.types.real == Dtype::float64 ? stage_in<double>(network)
                                              : stage_in<float>(network);
}

}  // namespace headrace::detail::model

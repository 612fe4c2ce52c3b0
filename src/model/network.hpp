// A distributed program as a stage: tables for the CPU, or a struct for the GPU.
#pragma once

#include "model/distribute.hpp"
#include "model/generated_code.hpp"
#include "model/gpu_step.hpp"

namespace headrace::detail::model {

// The program's first inputs and outputs are the stage's ports. The rest pair up as its state.
struct Network {
  u32 output_ports() const { return u32(program.outputs.size()) - states; }
  // The place of each state among the kept values, and last that of the presses of `reset`.
  std::vector<u32> state_places() const;
  // The steps of one phase whose results are sent.
  std::vector<u32> sent_in(u32 phase) const;

  Program program;
  Distribution distribution;
  NumberTypes types;
  std::vector<Dtype> samples;  // of each input port
  u32 states = 0;
};

struct NetworkStage {
  std::shared_ptr<GeneratedCode> code;
  std::string text;         // declares `Network`, for the GPU
  std::vector<u8> on_chip;  // these two as in `network::Parameters`
  std::vector<u8> streamed;
};

// What the planner asks of a network's stage. It is the whole code of one for the GPU.
class NetworkCode : public GeneratedCode {
 public:
  explicit NetworkCode(const Network& network);

  StageFacts facts() const override;
  void construct(void* stage) const override;
  void declare(void* stage, Declare& declare) const override;
  RecordShape output_shape(const void* stage, RecordShape input, u32 port) const override;
  StageMemory memory(const void* stage, u32 size, Part part) const override;
  u32 kept_size(const void* stage, u32 size) const override;
  void run(const void* /*stage*/, const HostTeam& /*team*/, Call& /*call*/,
           const StageHeader& /*stage_header*/) const override {}

 protected:
  StageMemory memory_;

 private:
  std::vector<RecordShape> shapes_;
  u32 blocks_;
  u32 value_bytes_;
  u32 kept_size_;
};

NetworkStage stage_for_cpu(const Network& network);
// `shared_bytes` is a block's room for computed values and weights.
NetworkStage stage_for_gpu(const Network& network, u64 shared_bytes);
// A table of the steps, with their sizes and places.
std::string description_of(const Network& network, bool on_gpu);

}  // namespace headrace::detail::model

// Describes a network's stage to the planner, and to the user.
#include "model/network.hpp"

#include <cstring>
#include <headrace/stages/model/network.hpp>

#include "base/text.hpp"

namespace headrace::detail::model {
namespace {

// Leading axes of length 1 go, such as a batch's. Past four axes, the slowest count as one.
RecordShape record_shape(const Dims& shape) {
  Extents extents{
      {std::ranges::find_if(shape, [](i64 length) { return length != 1; }), shape.end()}};
  if (extents.extents.empty()) extents.extents = {1};
  return extents.shape();
}

// An exporter's names are long paths, whose ends say most.
std::string short_name(std::string_view name) {
  constexpr u64 most = 36;
  name = name.substr(0, name.find(';'));
  return name.size() <= most ? printable(name) : "..." + printable(name.substr(name.size() - most));
}

}  // namespace

std::vector<u32> Network::state_places() const {
  std::vector<u32> places{0};
  for (const ProgramPort& port : std::span(program.outputs).last(states))
    places.push_back(round_up(places.back() + program.buffers[port.buffer].size, 4U));
  return places;
}

std::vector<u32> Network::sent_in(u32 phase) const {
  const std::vector<StepShare>& shares = distribution.shares;
  std::vector<u32> steps;
  for (const StepShare& share : std::ranges::equal_range(shares, phase, {}, &StepShare::phase)) {
    if (share.is_sent) steps.push_back(u32(&share - shares.data()));
  }
  return steps;
}

NetworkCode::NetworkCode(const Network& network)
    : blocks_(network.distribution.blocks),
      value_bytes_(size_of(network.types.real)),
      kept_size_(network.states == 0 ? 0 : network.state_places().back() + 1) {
  for (u32 port = 0; port < network.samples.size(); ++port)
    inputs.push_back(
        {network.program.inputs[port].name, detail::element_of(network.samples[port])});
  for (const ProgramPort& port : std::span(network.program.outputs).first(network.output_ports())) {
    outputs.push_back({port.name, detail::element_of(port.type)});
    shapes_.push_back(record_shape(port.shape));
  }
  memory_.scratch = Scratch::bytes<u8>(u64{network.distribution.memory} * value_bytes_);
  memory_.broadcast = u64{network.distribution.slots} * value_bytes_;
}

StageFacts NetworkCode::facts() const {
  return {.bytes = sizeof(network::Parameters),
          .kept_element_bytes = kept_size_ != 0 ? value_bytes_ : 0,
          .threads = block_threads,
          .checks_sizes = true,
          .needs_shape = true,
          .gives_axes = true,
          .exchanges = blocks_ > 1};
}

void NetworkCode::construct(void* stage) const {
  const network::Parameters fresh{};
  std::memcpy(stage, &fresh, sizeof fresh);
}

void NetworkCode::declare(void* stage, Declare& declare) const {
  static_cast<network::Parameters*>(stage)->parameters(declare);
}

RecordShape NetworkCode::output_shape(const void* /*stage*/, RecordShape /*input*/,
                                      u32 port) const {
  return shapes_[port];
}

StageMemory NetworkCode::memory(const void* /*stage*/, u32 /*size*/, Part /*part*/) const {
  return memory_;
}

u32 NetworkCode::kept_size(const void* /*stage*/, u32 /*size*/) const { return kept_size_; }

std::string description_of(const Network& network, bool on_gpu) {
  const auto& [blocks, shares, memory, slots] = network.distribution;
  const std::string unit = on_gpu ? "block" : "thread";
  std::vector<std::vector<std::string>> rows{{"LAYER", "RESULTS", "TERMS", "PLACE", "WEIGHTS"}};
  u32 exchanges = 0;
  for (u32 index = 0; index < shares.size(); ++index) {
    const Step& step = network.program.steps[index];
    const StepShare& share = shares[index];
    std::string place = blocks == 1 ? "the " + unit : "whole, in each " + unit;
    if (share.each != step.size)
      place = number_text(share.each) + " in each " + unit + (share.is_sent ? ", exchanged" : "");
    std::string weights = share.weight_bytes == 0 ? "" : bytes_text(share.weight_bytes);
    if (on_gpu && !weights.empty()) weights += share.is_on_chip ? " on chip" : " streamed";
    rows.push_back({short_name(step.name), number_text(step.size),
                    step.depth != 0 ? number_text(step.depth) : "", place, weights});
    exchanges += share.is_sent && share.slot == 0 ? 1 : 0;
  }
  return counted(shares.size(), "step") + " in " + std::string(name_of(network.types.real)) +
         " on " + counted(blocks, unit) + ", with " + counted(exchanges, "exchange") + " and " +
         bytes_text(u64{memory} * size_of(network.types.real)) + " of working memory\n" +
         table_text(rows);
}

}  // namespace headrace::detail::model

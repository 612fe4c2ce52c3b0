// What the stages that are generated for a node have in common.
#pragma once

#include "graph/bound_stage.hpp"

namespace headrace::detail::model {

// The CPU's form of a generated stage, whose ports are known only at run time. A subclass runs it,
// and opens its outputs itself. The GPU's form is a struct with the same members and ports.
class GeneratedCode : public StageCode {
 public:
  virtual ~GeneratedCode() = default;

  void list_ports(PortLister& lister) const override;
  u32 output_count(const void* /*stage*/) const override { return u32(outputs.size()); }
  void flag_samples(const void* stage, const HostTeam& team, Call& call,
                    const StageHeader& stage_header) const override;

  std::vector<PortType> inputs;
  std::vector<PortType> outputs;
};

}  // namespace headrace::detail::model

// Finds the stage behind a fault on the GPU. A fault ends every run of the process alike, and the
// driver does not say which kernel it came from, so all runs' stages are weighed together.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "run/host_counters.hpp"

namespace headrace::detail {

// One run. Any thread may call these.
class FaultAttribution {
 public:
  // `name` is the run's, and may be empty.
  FaultAttribution(std::string name, std::shared_ptr<const PlanLayout> layout,
                   HostCounters host_counters);
  FaultAttribution(const FaultAttribution&) = delete;
  FaultAttribution& operator=(const FaultAttribution&) = delete;
  ~FaultAttribution() { acquit(); }

  // Its teams have all left, so it causes no later fault, and its memory is not read again.
  void acquit() const;
  // This role never returned. If it is on a GPU, the coming fault is its doing.
  void convict(u32 role) const;
  // A `DeviceFault` gains the stages that may have caused it.
  std::exception_ptr explain(const std::exception_ptr& error);

 private:
  struct Culprit {
    const FaultAttribution* run;  // only to compare with
    std::string run_name;
    std::string stage;
  };

  struct Verdict {
    enum class Kind : u8 { never_returned, had_a_record, was_idle } kind;
    std::vector<Culprit> culprits;
  };

  Culprit culprit(u32 role) const;
  void add_users_stages(Verdict& verdict) const;

  std::string name_;
  std::shared_ptr<const PlanLayout> layout_;
  HostCounters host_counters_;
  std::optional<Verdict> verdict_;  // the same for all runs that a fault has met; under their mutex
};

}  // namespace headrace::detail

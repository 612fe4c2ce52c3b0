// Finds the stage behind a fault on the GPU. A fault ends every run of the process alike, and the
// driver does not say which kernel it came from, so all runs' stages are considered together.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "run/host_counters.hpp"

namespace headrace::detail {

// Each run has one. Any thread may call these.
class FaultAttribution {
 public:
  // `name` is the run's, and may be empty.
  FaultAttribution(std::string name, std::shared_ptr<const PlanLayout> layout,
                   HostCounters host_counters);
  FaultAttribution(const FaultAttribution&) = delete;
  FaultAttribution& operator=(const FaultAttribution&) = delete;
  ~FaultAttribution() { rule_out(); }

  // Call once the run's teams have all exited: it can cause no later fault, and its memory is not
  // read again.
  void rule_out() const;
  // Records that this role never returned. If it is on a GPU, the fault that ends its kernel is
  // attributed to it.
  void blame(u32 role) const;
  // Adds to a `DeviceFault` the names of the stages that may have caused it. Returns any other
  // error as it is.
  std::exception_ptr explain(const std::exception_ptr& error);

 private:
  struct Candidate {
    const FaultAttribution* run;  // only to compare with
    std::string run_name;
    std::string stage;
  };

  struct Diagnosis {
    enum class Kind : u8 { never_returned, had_a_record, was_idle } kind;
    std::vector<Candidate> candidates;
  };

  Candidate candidate(u32 role) const;
  void add_users_stages(Diagnosis& diagnosis) const;

  std::string name_;
  std::shared_ptr<const PlanLayout> layout_;
  HostCounters host_counters_;
  // The same for all runs that one fault has hit. Guarded by the mutex of the list of GPU runs.
  std::optional<Diagnosis> diagnosis_;
};

}  // namespace headrace::detail

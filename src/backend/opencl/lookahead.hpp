// Finds the calls that a replica will make after the current one, from the records that are already
// in its ring. It only reads: the role has released none of them, so they stay as they are.
#pragma once

#include <headrace/detail/engine/parameter_snapshots.hpp>
#include <optional>
#include <vector>

namespace headrace::detail::opencl {

// One call of a role's only stage.
struct Task {
  Input in;
  Input lead;
  u32 offset;
  u32 range;
  const u8* stage;
  u64 version;
  u32 flags;
};

class Lookahead {
 public:
  explicit Lookahead(RuntimeConfig config);

  // Makes the role's call the next task.
  void restart(const Call& call, const u8* stage_data);
  // Null while there is none to be seen.
  const Task* next();
  void pop() { task_.reset(); }

 private:
  const Head& head() const { return *reinterpret_cast<const Head*>(message_); }
  u32 calls() const;
  bool take_record();
  Task task_for(u32 number) const;

  RuntimeConfig config_;
  const RingView& ring_;
  Scratch no_scratch_{nullptr, 0, nullptr, 0, false};
  Snapshots<RuntimeConfig> snapshots_;
  std::vector<Head> own_message_;

  ReaderState place_{};          // of the record that it has come to
  const u8* message_ = nullptr;  // null while that record is not there
  const Snapshot* snapshot_ = nullptr;
  u64 version_ = 0;
  u32 number_ = 0;  // of the record's next call that has not been a task
  std::optional<Task> task_;
};

}  // namespace headrace::detail::opencl

// `Run`: starts a pipeline, and feeds, reads, changes and stops it.
#pragma once

#include <atomic>
#include <cstdint>
#include <headrace/buffers.hpp>
#include <headrace/counters.hpp>
#include <headrace/element.hpp>
#include <headrace/options.hpp>
#include <headrace/pipeline.hpp>
#include <headrace/reader.hpp>
#include <headrace/rewiring.hpp>
#include <headrace/writer.hpp>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace headrace {

// A started pipeline. Any thread may call its functions.
// In a child of `fork` they throw, and the destructor leaves the parent's run alone.
class Run {
 public:
  // Returns once the stages are waiting for the first record. Throws `Error` or `InputError`.
  explicit Run(const Pipeline& pipeline, const RunOptions& options = {});
  // The same, but while it waits for a pipe or a producer to tell the records' format, another
  // thread or a signal handler may set `stopping`. It then throws `Error`.
  Run(const Pipeline& pipeline, const RunOptions& options, const std::atomic<bool>& stopping);
  Run(Run&& other) noexcept = default;
  Run& operator=(Run&& other) noexcept = default;
  // Unless `stop` has been called: drains the run, stops it, and logs its error or else what is
  // `unfinished`.
  ~Run() = default;

  // The ends of the nodes of type `input` and `output`. Throws `InputError` unless the stream's
  // elements are of type T. `std::byte` fits any stream.
  template <class T>
  Writer<T> writer(std::string_view node) const {
    return Writer<T>(writer_core(node, wanted<T>()));
  }
  template <class T>
  Reader<T> reader(std::string_view node) const {
    return Reader<T>(reader_core(node, wanted<T>()));
  }
  // What such a node takes or gives.
  StreamType type_of(std::string_view node) const;
  // In place of a writer, for an input with `buffers`.
  Buffers buffers(std::string_view node) const;

  // Changes live parameters, all at once, for the records published from now on. Returns the
  // version that their results name; a run starts at 0. Throws `InputError` for a bad setting, and
  // `Error` if records in flight hold 256 versions of a node's until the timeout. Nothing changes
  // then.
  std::uint64_t set(const std::string& node, const Settings& settings,
                    Duration timeout = std::chrono::seconds(10)) const;
  std::uint64_t set(const std::map<std::string, Settings>& settings_by_node,
                    Duration timeout = std::chrono::seconds(10)) const;

  // Goes on with another pipeline, from between two records, and returns the first new one's
  // number. A node that keeps its name, type and shapes keeps its state, its live values and its
  // counters. Throws `InputError` or `Error`, and the run has then not noticed. After compiling, it
  // waits up to the timeout for the old pipeline's last records, unless only the program can take
  // them.
  std::uint64_t rewire(const Pipeline& pipeline, Duration timeout = std::chrono::seconds(10)) const;
  // Checks and compiles as `rewire` does, but only says what would change.
  Rewiring preview_rewire(const Pipeline& pipeline) const;

  // True once nothing is left to do: the sources have ended and their records are answered, or the
  // run has failed or stopped. False after the timeout.
  bool wait(Duration timeout = forever) const;
  // Waits for the records of the inputs that have been closed, whatever other sources do. True once
  // they are answered or can get no further, such as for want of a reader. False after the timeout.
  bool drain(Duration timeout = forever) const;
  // Throws the run's error, if it has had one, without stopping it.
  void throw_if_failed() const;

  // Takes no more records, answers those in the ring until the timeout, and counts the rest as
  // lost. Then throws the run's error, if it had one. Among stops at once, the earliest timeout
  // holds.
  void stop(Duration timeout = default_stop_timeout);
  // What the stop kept from the sinks: a line for each file that was not read to its end, and one
  // for records left unanswered. Empty if all sinks are outputs, whose readers know what they took.
  std::vector<std::string> unfinished() const;

  Counters counters() const;
  // How many records its sources will have had at their end, at most, if they all know.
  std::optional<std::uint64_t> expected_records() const;
  // A self-contained HTML page: the latency's distribution, the nodes' counters and the plan, and
  // with `RunOptions::report` the first records and their results.
  std::string report() const;

  // The back end in use: never `Backend::automatic`.
  Backend backend() const;
  // The same for people, such as "cuda (NVIDIA H100 80GB HBM3, 41 blocks)".
  std::string description() const;

 private:
  template <class T>
  static Element wanted() {
    if constexpr (std::is_same_v<T, std::byte>) {
      return {};
    } else {
      return element_of<T>();
    }
  }

  std::shared_ptr<detail::WriterCore> writer_core(std::string_view node,
                                                  const Element& element) const;
  std::shared_ptr<detail::ReaderCore> reader_core(std::string_view node,
                                                  const Element& element) const;

  struct Core;
  std::shared_ptr<Core> core_;
};

// Whether any thread of this process waits for a compiler, as a `Run` that starts may for seconds.
bool is_compiling();

// Keeps the calling thread, and those that it starts, on one core. Throws `InputError`.
void pin_thread(std::uint32_t core);

}  // namespace headrace

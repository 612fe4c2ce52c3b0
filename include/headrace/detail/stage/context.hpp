// `Context`: a stage's view of the current record's header, and how it logs and fails.
//
//   word                lives in     writer                       readers
//   StageLog::lines[i]  host memory  the thread with that ticket  the host
//   StageLog::failure   host memory  the first thread to fail     the host
//   StageLog::read      host memory  the host                     threads that log
//   LogTickets          grid memory  any thread, atomically       the same
#pragma once

#include <headrace/detail/platform/atomics.hpp>
#include <headrace/detail/stage/record.hpp>

namespace headrace {
namespace detail {

struct alignas(line_bytes) LogLine {
  static constexpr u32 max_numbers = 4;

  u64 number;  // its ticket plus one, released after the rest
  u64 sequence;
  u32 node;
  u16 count;
  u16 filled_log;  // it took the last free line, so later lines may be missing
  double numbers[max_numbers];
  char text[200];
};

struct StageLog {
  static constexpr u32 capacity = 256;

  PaddedWord read;
  LogLine failure;
  LogLine lines[capacity];
};

struct LogTickets {
  PaddedWord lines;
  PaddedWord failures;
};

struct StageLogView {
  StageLog* stage_log;
  LogTickets* tickets;
};

}  // namespace detail

class Context {
 public:
  HEADRACE_FN Context(const detail::Header& header, detail::StageLogView view, u32 node,
                      bool& failed)
      : header_(&header), view_(view), node_(node), failed_(&failed) {}

  HEADRACE_FN u64 sequence() const { return header_->sequence; }
  HEADRACE_FN u64 tag() const { return header_->tag; }
  // On the host's steady clock.
  HEADRACE_FN i64 timestamp_ns() const { return header_->timestamp_ns; }

  // One line for each member that calls it, with a number in place of each "{}". It never waits:
  // while the host is behind, lines are left out, and the log says so.
  template <class... Numbers>
  HEADRACE_FN void log(const char* text, Numbers... numbers) const {
    using namespace detail;
    u64* tickets = &view_.tickets->lines.value;
    for (;;) {
      const u64 ticket = load_relaxed<Scope::gpu>(tickets);
      // Acquires the emptied lines from the host's release of `read`.
      const u64 limit =
          load_acquire<Scope::system>(&view_.stage_log->read.value) + StageLog::capacity;
      if (ticket >= limit) return;
      if (!compare_and_swap(tickets, ticket, ticket + 1)) continue;
      LogLine& line = view_.stage_log->lines[ticket % StageLog::capacity];
      line.filled_log = ticket + 1 == limit;
      write(line, ticket, text, numbers...);
      return;
    }
  }

  // Ends the run with this message, once the stage has returned. Earlier records are still
  // answered. Any member may call it, and must go on to the same barriers as the others.
  template <class... Numbers>
  HEADRACE_FN void fail(const char* text, Numbers... numbers) const {
    *failed_ = true;
    if (detail::compare_and_swap(&view_.tickets->failures.value, 0, 1)) {
      write(view_.stage_log->failure, 0, text, numbers...);
    }
  }

 private:
  template <class... Numbers>
  HEADRACE_FN void write(detail::LogLine& line, u64 ticket, const char* text,
                         Numbers... numbers) const {
    static_assert(sizeof...(numbers) <= detail::LogLine::max_numbers, "a line takes four numbers");
    u16 count = 0;
    ((line.numbers[count++] = double(numbers)), ...);
    line.count = count;
    line.sequence = sequence();
    line.node = node_;
    u32 length = 0;
    for (; length + 1 < sizeof line.text && text[length] != 0; ++length) {
      line.text[length] = text[length];
    }
    line.text[length] = 0;
    detail::store_release(&line.number, ticket + 1);
  }

  const detail::Header* header_;
  detail::StageLogView view_;
  u32 node_;
  bool* failed_;
};

}  // namespace headrace

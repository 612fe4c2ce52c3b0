// Tests the CUDA back end on a mock driver. Each test has a process of its own, since the library
// keeps its state of the GPU for the life of a process.
#include <headrace/doctor.hpp>
#include <thread>

#include "mock_driver.hpp"
#include "run/foreign_calls.hpp"
#include "support/child.hpp"
#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::ThrowsMessage;

MockCard& card = mock_card();

RunOptions on_card(Duration stall_timeout = 200ms) {
  return {
      .backend = Backend::cuda, .log = [](const std::string&) {}, .stall_timeout = stall_timeout};
}

Pipeline adder() { return chain(words(4), "add"); }

// The stage is on the CPU, since the mock runs none.
Pipeline with_user_buffers(const char* place) {
  return chain(words(4, {{"buffers", place}}), "add", {{"backend", "cpu"}});
}

std::string error_of(Stream& stream) {
  EXPECT_TRUE(stream.run.wait(wait_limit));
  try {
    stream.run.stop();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(MockDriver, an_idle_run_stops_without_a_trap_while_other_work_holds_the_card) {
  in_child([] {
    Stream stream(adder(), on_card());
    card.is_occupied = true;
    EXPECT_NO_THROW(stream.run.stop());
    std::this_thread::sleep_for(20ms);
    EXPECT_FALSE(card.was_trapped);
  });
}

TEST(MockDriver, a_running_grid_has_a_lease_that_outlasts_the_pinning_of_a_large_ring) {
  in_child([] {
    const Stream running(adder(), on_card());
    const Stream starting(chain(words(65'536), "add"), on_card());
    EXPECT_GT(Duration(card.longest_lease_ns), 250ms);
    EXPECT_LT(Duration(card.longest_lease_ns), 500ms);
  });
}

TEST(MockDriver, a_stop_names_a_slow_built_in_stage_and_does_not_trap) {
  in_child([] {
    Stream stream(adder(), on_card());
    card.is_occupied = true;
    ASSERT_EQ(stream.writer.push(Words(4)), Status::ok);
    EXPECT_THAT([&] { stream.run.stop(); },
                ThrowsMessage<Error>(AllOf(StartsWith("stage: "), Not(HasSubstr("restart")))));
    std::this_thread::sleep_for(20ms);
    EXPECT_FALSE(card.was_trapped);
    EXPECT_EQ(stream.run.counters().lost, 1);
  });
}

TEST(MockDriver, memory_that_a_stopped_run_still_reads_is_not_registered_again) {
  in_child([] {
    std::vector<std::byte> memory(64);
    headrace::Run slow(chain(words(4, {{"buffers", "host"}}), "add"), on_card());
    const headrace::Run next(with_user_buffers("host"), on_card());
    slow.buffers("in").register_memory(memory);
    card.is_occupied = true;
    ASSERT_EQ(slow.buffers("in").submit({.memory = memory}), Status::ok);
    EXPECT_THROW(slow.stop(), Error);
    EXPECT_THAT([&] { next.buffers("in").register_memory(memory); },
                ThrowsMessage<Error>(HasSubstr("another run")));
  });
}

TEST(MockDriver, a_fault_is_attributed_to_the_users_stage_in_whichever_run) {
  in_child([] {
    Stream faulty(chain(words(4), "Faulty"), on_card(forever));
    Stream bystander(adder(), on_card(forever));
    for (const Stream* each : {&faulty, &bystander}) std::ignore = each->writer.push(Words(4));
    card.has_faulted = true;
    EXPECT_THAT(error_of(faulty), AllOf(StartsWith("stage: "), HasSubstr("indices")));
    EXPECT_THAT(error_of(bystander), StartsWith("stage of another run: "));
  });
}

TEST(MockDriver, a_trap_is_attributed_to_the_stage_that_never_returned) {
  in_child([] {
    card.is_under_mps = true;
    RunOptions named = on_card();
    named.name = "culprit-" + std::to_string(getpid());
    Stream bystander(chain(words(4), "Faulty"), on_card(forever));
    Stream faulty(chain(words(4), "Faulty"), named);
    for (const Stream* each : {&faulty, &bystander}) std::ignore = each->writer.push(Words(4));
    EXPECT_THAT(error_of(faulty), AllOf(StartsWith("stage: has been"), HasSubstr("MPS")));
    EXPECT_THAT(error_of(bystander),
                StartsWith("stage of another run, " + named.name + ": never returned"));
  });
}

TEST(MockDriver, a_new_array_needs_no_kernel_and_is_refused_by_name_if_memory_is_full) {
  in_child([] {
    const auto matrix = [](double value) -> Settings {
      return {{"matrix", std::vector<double>(4096, value)}};
    };
    const headrace::Run run(chain(words(4), "matvec", matrix(1)), on_card());
    card.is_occupied = true;
    EXPECT_EQ(run.set("stage", matrix(2)), 1);
    card.is_occupied = false;
    card.free_bytes = 0;
    EXPECT_THAT([&] { run.set("stage", matrix(3)); },
                ThrowsMessage<Error>(AllOf(StartsWith("stage: "), HasSubstr("`matrix`"),
                                           HasSubstr("is full"), Not(HasSubstr("ranges")))));
    EXPECT_EQ(card.failed_allocations, 0);
    card.free_bytes = 1 << 30;
    EXPECT_EQ(run.set("stage", matrix(3)), 2);
  });
}

TEST(MockDriver, changes_of_an_array_reuse_their_memory_and_waste_at_most_an_eighth) {
  in_child([] {
    const std::vector<double> matrix((1 << 18) + 4, 1);
    const Settings settings{{"matrix", Value::borrow(matrix)}};
    const headrace::Run run(chain(words(4), "matvec", settings), on_card());
    const u64 at_start = card.device_bytes;
    const u64 pinned_at_start = card.pinned_bytes;
    run.set("stage", settings);
    EXPECT_LE(card.device_bytes - at_start, matrix.size() * 9);
    EXPECT_GE(card.pinned_bytes - pinned_at_start, matrix.size() * 8);
    run.set("stage", settings);
    const u64 settled = card.device_bytes + card.pinned_bytes;
    for (u32 i = 0; i < 10; ++i) run.set("stage", settings);
    EXPECT_EQ(card.device_bytes + card.pinned_bytes, settled);
  });
}

TEST(MockDriver, an_array_is_taken_from_the_gpus_memory_and_from_no_other) {
  in_child([] {
    enter_primary_context();
    float* memory = nullptr;
    cuda("cuMemAlloc_v2", &memory, 4 * sizeof(float));
    const auto matrix = [](const float* first, u64 count) -> Settings {
      return {{"matrix", Value::on_gpu(first, count, 4)}};
    };
    std::fill_n(memory, 4, 2);
    Settings settings = matrix(memory, 4);
    settings.emplace("backend", "cpu");
    const Pipeline pipeline = chain(words(4), "matvec", settings);
    std::fill_n(memory, 4, 3);
    const headrace::Run run(pipeline, on_card(wait_limit));
    const auto product = [&] {
      EXPECT_EQ(run.writer<u32>("in").push(Words(4, 1)), Status::ok);
      return run.reader<double>("out").take(wait_limit).values[0];
    };
    EXPECT_EQ(product(), 8);
    run.set("stage", matrix(memory, 4));
    std::fill_n(memory, 4, 0);
    EXPECT_EQ(product(), 12);

    const std::vector<float> on_host(4);
    const auto is_refused =
        ThrowsMessage<InputError>(StartsWith("stage: `matrix` is not within one allocation"));
    for (const Settings& wrong : {matrix(on_host.data(), 4), matrix(memory + 1, 4)}) {
      EXPECT_THAT([&] { run.set("stage", wrong); }, is_refused);
      EXPECT_THAT([&] { chain(words(4), "matvec", wrong); }, is_refused);
    }
  });
}

void expect_cpu_because(const std::string& cause) {
  EXPECT_THAT([] { headrace::Run(adder(), on_card()); }, ThrowsMessage<Error>(HasSubstr(cause)));
  std::string said;
  const Stream stream(adder(), {.log = [&](const std::string& line) { said += line; }});
  EXPECT_THAT(stream.run.description(), AllOf(StartsWith("cpu"), HasSubstr(cause)));
  EXPECT_THAT(said, AllOf(HasSubstr("CPU"), HasSubstr(cause)));
  EXPECT_EQ(stream.answer(Words(4, 1)), Words(4, 2));
}

TEST(MockDriver, auto_takes_the_cpu_while_the_card_is_full_or_held_and_says_so) {
  in_child([] {
    card.context_error = MockCard::held_exclusively;
    expect_cpu_because("another process");
    card.context_error = MockCard::out_of_memory;
    expect_cpu_because("is full");
    card.context_error = 0;
    card.free_bytes = 4096;
    expect_cpu_because("is full");
    // Records in the GPU's memory are of no use to the CPU.
    EXPECT_THAT([] { headrace::Run(chain(words(4, {{"buffers", "gpu"}}), "add")); },
                ThrowsMessage<Error>(HasSubstr("is full")));
    card.free_bytes = 1 << 30;
    EXPECT_EQ(headrace::Run(adder()).backend(), Backend::cuda);
  });
}

TEST(MockDriver, records_are_copied_where_pinned_memory_has_another_address_on_the_gpu) {
  in_child([] {
    card.pins_at_another_address = true;
    const headrace::Run run(with_user_buffers("host"), on_card(wait_limit));
    const Buffers buffers = run.buffers("in");
    Words pool(30);
    const std::span memory = std::as_writable_bytes(std::span(pool));
    buffers.register_memory(memory);
    for (u32 n = 0; n < 6; ++n) {
      const u32 first = n % 3 * 10;
      for (u32 i = 0; i < 10; ++i) pool[first + i] = 100 * n + i;
      const std::span part = memory.subspan(u64{first} * 4, 40);
      ASSERT_EQ(buffers.submit({.memory = part, .records = 2, .record_header = 4}), Status::ok);
      for (const u32 at : {100 * n + 2, 100 * n + 7}) {
        EXPECT_THAT(run.reader<u32>("out").take(wait_limit).values,
                    ElementsAre(at, at + 1, at + 2, at + 3));
      }
      EXPECT_EQ(buffers.reclaim(wait_limit).memory.data(), part.data());
    }
  });
}

// How often a record in the GPU's memory is flushed.
int flushes_for_a_record() {
  const headrace::Run run(chain(words(4, {{"buffers", "gpu"}}), "add"), on_card());
  const Buffers buffers = run.buffers("in");
  EXPECT_EQ(buffers.submit({.memory = buffers.allocate(16)}), Status::ok);
  return card.flushes.exchange(0);
}

TEST(MockDriver, a_boards_writes_are_ordered_or_flushed_or_else_refused) {
  in_child([] {
    EXPECT_EQ(flushes_for_a_record(), 0);
    card.orders_peer_writes = false;
    EXPECT_EQ(flushes_for_a_record(), 1);
    card.flushes_peer_writes = false;
    EXPECT_THAT(
        flushes_for_a_record,
        ThrowsMessage<InputError>(AllOf(HasSubstr("neither order nor flush"), HasSubstr("host"))));
    // No board can reach such a card, so its memory holds only what CUDA wrote.
    card.takes_peer_writes = false;
    EXPECT_EQ(flushes_for_a_record(), 0);
  });
}

TEST(MockDriver, a_run_starts_after_a_reset_and_an_earlier_one_frees_nothing_twice) {
  in_child([] {
    std::optional<headrace::Run> first(std::in_place, adder(), on_card());
    first->stop();
    reset_mock_card();
    EXPECT_NO_THROW(headrace::Run(adder(), on_card()));
    first.reset();
    EXPECT_EQ(card.dead_handles_used, 0);
  });
}

TEST(MockDriver, the_doctor_says_that_a_fault_under_mps_reaches_other_programs) {
  in_child([] {
    card.is_under_mps = true;
    std::string warnings;
    for (const Finding& finding : diagnose({.backend = Backend::cpu})) {
      if (finding.verdict == Finding::Verdict::warning) warnings += finding.text + finding.advice;
    }
    EXPECT_THAT(warnings, AllOf(HasSubstr("MPS"), HasSubstr("other programs")));
  });
}

}  // namespace
}  // namespace headrace::test

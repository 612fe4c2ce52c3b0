// Tests runs on a real GPU whose SMs or memory other work has taken, or that is reset.
#include <headrace/resident.hpp>
#include <thread>

#include "foreign_calls.hpp"
#include "support/child.hpp"
#include "support/graphs/stirred.hpp"
#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

// Another library's kernel, which fills every multiprocessor until it is released, or for 8 s. With
// `spared`, it takes the shared memory of all but that many instead.
class FillingKernel {
 public:
  explicit FillingKernel(u32 spared = 0) {
    void* const none = nullptr;
    void* module = nullptr;
    void* kernel = nullptr;
    enter_primary_context();
    cuda("cuModuleLoadData", &module, code);
    cuda("cuModuleGetFunction", &kernel, module, "fill");
    cuda("cuMemAllocHost_v2", &released_, sizeof(u32));
    cuda("cuStreamCreate", &stream_, 1);
    *released_ = 0;
    std::array<void*, 1> arguments{static_cast<void*>(&released_)};
    const u32 processors = Resident({Backend::cuda}).processors();
    const u32 blocks = spared == 0 ? 2 * processors : processors - spared;
    const u32 shared_bytes = spared == 0 ? 0 : 200 * 1024;
    constexpr int max_dynamic_shared_bytes = 8;
    cuda("cuFuncSetAttribute", kernel, max_dynamic_shared_bytes, shared_bytes);
    cuda("cuLaunchKernel", kernel, blocks, 1, 1, 1024, 1, 1, shared_bytes, stream_,
         arguments.data(), none);
    // A run's lease ends meanwhile, and its next launch finds no room.
    std::this_thread::sleep_for(300ms);
  }

  bool is_running() const { return try_cuda("cuStreamQuery", stream_) == 600; }

  void release() const {
    __atomic_store_n(released_, 1, __ATOMIC_RELAXED);
    cuda("cuCtxSynchronize");
  }

 private:
  static constexpr const char* code = R"(
    .version 7.0
    .target sm_75
    .address_size 64
    .visible .entry fill(.param .u64 released) {
      .reg .u64 word, start, age;
      .reg .u32 value;
      .reg .pred goes_on;
      ld.param.u64 word, [released];
      mov.u64 start, %globaltimer;
      mov.u32 value, %tid.x;
      setp.eq.u32 goes_on, value, 0;
      @!goes_on bra done;
    again:
      nanosleep.u32 1000000;
      ld.relaxed.sys.u32 value, [word];
      mov.u64 age, %globaltimer;
      sub.u64 age, age, start;
      setp.eq.u32 goes_on, value, 0;
      setp.lt.and.u64 goes_on, age, 8000000000, goes_on;
      @goes_on bra again;
    done:
      barrier.sync 0;
      ret;
    })";

  u32* released_ = nullptr;
  void* stream_ = nullptr;
};

// Takes all of the GPU's memory while it lives. An allocation that fails would wait for the runs.
class FillingMemory {
 public:
  FillingMemory() {
    enter_primary_context();
    constexpr std::size_t left = 6 << 20;
    std::size_t free = 0;
    std::size_t total = 0;
    for (cuda("cuMemGetInfo_v2", &free, &total); free > left;) {
      const std::size_t bytes = std::max<std::size_t>(free / 2 >> 21, 1) << 21;
      if (try_cuda("cuMemAlloc_v2", &pieces_.emplace_back(), bytes) != 0) break;
      cuda("cuMemGetInfo_v2", &free, &total);
    }
  }
  FillingMemory(const FillingMemory&) = delete;
  FillingMemory& operator=(const FillingMemory&) = delete;
  ~FillingMemory() {
    for (void* piece : pieces_) try_cuda("cuMemFree_v2", piece);
  }

 private:
  std::vector<void*> pieces_;
};

class SharedCard : public OnEveryBackend {
 protected:
  static Pipeline adder() { return chain(words(8), "add"); }

  static void expect_new_run_to_answer() {
    EXPECT_TRUE(Stream(adder(), options()).pump_through_add(100, 8));
  }

  static constexpr u32 columns = 1024;

  static Settings matrix_of(double value) {
    return {{"matrix", Value(std::vector<double>(u64{columns} * 2048, value), columns)}};
  }

  static Pipeline multiplier() { return chain(words(columns), "matvec", matrix_of(1)); }

  static double product_of_ones(const headrace::Run& run) {
    EXPECT_EQ(run.writer<u32>("in").push(Words(columns, 1)), Status::ok);
    const Result<double> result = run.reader<double>("out").take(wait_limit);
    return result ? result.values.back() : 0;
  }
};
constexpr std::array only_cuda{Target{Backend::cuda}};
HEADRACE_ON(only_cuda, SharedCard);

TEST_P(SharedCard, an_idle_run_stops_while_another_kernel_fills_the_card) {
  in_child([] {
    std::optional<Stream> stream(std::in_place, adder(), RunOptions{.backend = Backend::cuda});
    const FillingKernel other;
    EXPECT_NO_THROW(stream->run.stop());
    stream.reset();
    EXPECT_TRUE(other.is_running());
    other.release();
    expect_new_run_to_answer();
  });
}

TEST_P(SharedCard, records_that_found_no_room_before_the_stop_are_lost_and_stay_so) {
  in_child([] {
    Stream stream(adder(), {.backend = Backend::cuda});
    const FillingKernel other;
    for (u32 n = 0; n < 5; ++n) ASSERT_EQ(stream.writer.push(Words(8)), Status::ok);
    EXPECT_NO_THROW(stream.run.stop());
    EXPECT_TRUE(other.is_running());
    other.release();
    EXPECT_EQ(stream.run.counters().lost, 5);
    EXPECT_EQ(stream.reader.take(0s).status, Status::ended);
    expect_new_run_to_answer();
  });
}

TEST_P(SharedCard, a_matrix_is_set_while_another_kernel_fills_the_card) {
  in_child([] {
    const headrace::Run run(multiplier(), options());
    const FillingKernel other;
    run.set("stage", matrix_of(2));
    EXPECT_TRUE(other.is_running());
    other.release();
    EXPECT_EQ(product_of_ones(run), 2 * columns);
  });
}

TEST_P(SharedCard, a_matrix_that_finds_no_memory_is_named_and_the_run_goes_on) {
  in_child([] {
    const headrace::Run run(multiplier(), options());
    {
      const FillingMemory other;
      EXPECT_THAT([&] { run.set("stage", matrix_of(2)); },
                  ThrowsMessage<Error>(
                      AllOf(StartsWith("stage: "), HasSubstr("`matrix`"), HasSubstr("is full"))));
      EXPECT_EQ(product_of_ones(run), columns);
    }
    run.set("stage", matrix_of(2));
    EXPECT_EQ(product_of_ones(run), 2 * columns);
  });
}

TEST_P(SharedCard, auto_takes_the_cpu_while_the_memory_is_full) {
  in_child([] {
    const FillingMemory other;
    const headrace::Run run(multiplier());
    EXPECT_THAT(run.description(), AllOf(StartsWith("cpu"), HasSubstr("is full")));
    EXPECT_EQ(product_of_ones(run), columns);
  });
}

TEST_P(SharedCard, a_run_works_after_a_reset_and_outlives_one_from_before_it) {
  in_child([] {
    std::optional<Stream> first(std::in_place, adder(), options());
    first->run.stop();
    cuda("cuDevicePrimaryCtxReset_v2", 0);
    const Stream second(adder(), options());
    first.reset();
    EXPECT_TRUE(second.pump_through_add(100, 8));
  });
}

TEST_P(SharedCard, clusters_that_find_no_room_give_way_to_stamped_words) {
  std::atomic<bool> has_given_way = false;
  const auto log = [&](const std::string& line) {
    has_given_way = has_given_way || line.find("no room for clusters") != std::string::npos;
  };
  GraphHarness harness(graph({input("in", 100),
                              {"stir", "Stir", {{"team_size", 16}, {"ballast", 150'000}}},
                              output("out")},
                             {{"in -> stir -> out"}}),
                       {.backend = Backend::cuda, .log = log});
  u32 sent = 0;
  const auto expect_answers = [&] {
    for (const u32 limit = sent + 2000; sent < limit; ++sent) {
      harness.push("in", record_of(sent, 100));
      ASSERT_EQ(harness.take("out").values, stirred(record_of(sent, 100), 3, sent));
    }
  };
  expect_answers();
  // That leaves room for the grid's 17 blocks, but not for two clusters of 16.
  const FillingKernel neighbour(24);
  expect_answers();
  EXPECT_TRUE(neighbour.is_running());
  EXPECT_TRUE(has_given_way);
  neighbour.release();
  expect_answers();
  EXPECT_EQ(harness.stop().answered, sent);
}

}  // namespace
}  // namespace headrace::test

// Tests the capture of a launched node and the pool of results, on the mock driver.
#include <cuda.h>
#include <gmock/gmock.h>

#include <headrace/headrace.hpp>

#include "mock_driver.hpp"
#include "support/backends.hpp"
#include "support/child.hpp"

namespace headrace::test {
namespace {

void enqueue_copy(const Launch& launch) {
  cuMemcpyAsync(CUdeviceptr(launch.result.data()), CUdeviceptr(launch.record.data()),
                launch.record.size(), launch.stream);
}

// Sends records through two such nodes in a row, and returns the calls that they took.
u32 calls_for_records(const LaunchFunction& function, const Settings& settings = {}) {
  std::atomic<u32> calls = 0;
  Pipeline pipeline;
  Node last = pipeline.add("in", "input", {{"dtype", "uint32"}, {"shape", 2}});
  for (const char* name : {"a", "b"}) {
    const Node node = pipeline.add_launched(
        name, [&](const Launch& launch) { ++calls, function(launch); }, settings);
    pipeline.connect(std::exchange(last, node).out, node.in);
  }
  pipeline.connect(last.out, pipeline.add("out", "output").in);
  const Run run(pipeline, {.backend = Backend::cuda});
  EXPECT_GT(calls.exchange(0), 0) << "it was not warmed up";
  for (u32 n = 0; n < 10; ++n) {
    EXPECT_EQ(run.writer<u32>("in").push(std::array{n, 2 * n}), Status::ok);
    EXPECT_THAT(run.reader<u32>("out").take(wait_limit).values, testing::ElementsAre(n, 2 * n));
  }
  return calls;
}

TEST(MockLaunches, work_on_the_stream_is_replayed_unless_that_is_turned_off) {
  in_child([] {
    EXPECT_EQ(calls_for_records(enqueue_copy), 0);
    EXPECT_EQ(calls_for_records(enqueue_copy, {{"capture", false}}), 20);
  });
}

TEST(MockLaunches, a_function_that_waits_or_works_elsewhere_is_called_for_each_record) {
  in_child([] {
    EXPECT_EQ(calls_for_records([](const Launch& launch) {
                enqueue_copy(launch);
                if (cuStreamSynchronize(launch.stream) != CUDA_SUCCESS) throw Error("in a capture");
              }),
              20);
    EXPECT_EQ(calls_for_records([](const Launch& launch) {
                std::ranges::copy(launch.record, launch.result.begin());
              }),
              20);
  });
}

TEST(MockLaunches, a_block_is_not_used_again_before_its_stream_has_passed) {
  in_child([] {
    const std::shared_ptr<GpuPool> pool = GpuPool::open(0);
    constexpr std::size_t bytes = 4 << 20;
    int stream = 0;
    mock_card().busy_stream = &stream;
    std::unique_ptr<GpuPool::Block> block = pool->allocate(bytes);
    block->use_on(reinterpret_cast<CUstream>(&stream));
    const std::byte* first = block->data();
    block.reset();
    block = pool->allocate(bytes);
    EXPECT_NE(block->data(), first);
    mock_card().busy_stream = nullptr;
    EXPECT_EQ(pool->allocate(bytes)->data(), first);

    const std::size_t allocated = mock_card().device_bytes;
    for (u32 n = 0; n < 10'000; ++n) pool->allocate(100 + n % 3 * bytes / 2);
    EXPECT_LE(mock_card().device_bytes - allocated, 3 * bytes);
  });
}

}  // namespace
}  // namespace headrace::test

// Tests the PTX that NVRTC generates, and the kernel cache. None of this needs a GPU.
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "api/assemble.hpp"
#include "backend/backend_selection.hpp"
#include "backend/cuda/compiler.hpp"
#include "backend/cuda/executor.hpp"
#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

using namespace detail;
using testing::HasSubstr;
using testing::Not;

struct Variant {
  const char* name;
  const char* dtype;
  u32 samples;
  int architecture;
};

// Between them: both kinds of ring, each kind of team, and the oldest and a recent card.
constexpr std::array<Variant, 3> variants{{{"small", "float32", 8, 90},
                                           {"one_block", "int16", 4000, 75},
                                           {"several_blocks", "uint32", 60'000, 90}}};

Plan plan_for(const Pipeline& pipeline) {
  return make_plan(assemble(GraphAccess::of(pipeline)).checked, {{}, {{gpu_capacity({})}}}, true);
}

Plan plan_for_add() { return plan_for(chain(words(8), "add")); }

class Ptx : public testing::TestWithParam<Variant> {};
INSTANTIATE_TEST_SUITE_P(, Ptx, testing::ValuesIn(variants),
                         [](const auto& variant) { return variant.param.name; });

TEST_P(Ptx, every_stage_compiles_and_synchronises_by_acquire_alone) {
  const Variant variant = GetParam();
  for (const char* type : {"add", "peaks"}) {
    SCOPED_TRACE(type);
    const Plan plan = plan_for(chain({{"dtype", variant.dtype}, {"shape", variant.samples}}, type));
    const std::string ptx = ptx_of(plan, variant.architecture);
    EXPECT_THAT(ptx, Not(HasSubstr(".volatile")));
    EXPECT_THAT(ptx, Not(HasSubstr("ld.global.nc")));
    EXPECT_THAT(ptx, Not(testing::ContainsRegex("(atom|red)[a-z.]*\\.sys")));
    EXPECT_THAT(ptx, HasSubstr("ld.acquire.sys"));
  }
}

class KernelCaching : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::filesystem::path only_entry() const { return *std::filesystem::directory_iterator(folder); }

  std::filesystem::path folder = testing::TempDir() + "headrace-" + std::to_string(getpid());
  KernelCache cache{folder};
};

TEST_F(KernelCaching, returns_what_was_stored_under_that_key_alone) {
  cache.store("key", "code");
  EXPECT_EQ(cache.load("key"), "code");
  EXPECT_EQ(cache.load("other"), std::nullopt);
}

TEST_F(KernelCaching, a_plan_is_compiled_once_and_again_when_its_entry_is_damaged) {
  const Plan plan = plan_for_add();
  const auto [cubin, usage, shared_bytes] = cached_kernel(plan, 90, cache);
  EXPECT_THAT(usage, testing::ContainsRegex("^[1-9][0-9]* registers"));
  const auto written = std::filesystem::last_write_time(only_entry());
  const u64 size = std::filesystem::file_size(only_entry());
  EXPECT_EQ(cached_kernel(plan, 90, cache).cubin, cubin);
  EXPECT_EQ(std::filesystem::last_write_time(only_entry()), written);

  std::filesystem::resize_file(only_entry(), size - 100);
  const auto again = cached_kernel(plan, 90, cache);
  EXPECT_EQ(again.cubin.size(), cubin.size());
  EXPECT_EQ(again.usage, usage);
  EXPECT_EQ(std::filesystem::file_size(only_entry()), size);
}

TEST_F(KernelCaching, a_kernel_s_entry_is_little_more_than_its_code) {
  const Kernel kernel = cached_kernel(plan_for_add(), 90, cache);
  EXPECT_LT(std::filesystem::file_size(only_entry()), kernel.cubin.size() + 2000);
}

TEST_F(KernelCaching, a_card_that_is_newer_than_nvrtc_gets_ptx) {
  const Plan plan = plan_for_add();
  const Kernel kernel = cached_kernel(plan, 990, cache);
  EXPECT_THAT(kernel.cubin, HasSubstr("\n.target sm_"));
  EXPECT_THAT(kernel.cubin, HasSubstr(".entry headrace_grid"));
  EXPECT_THAT(inspect_kernel(plan, 990, 1),
              testing::ContainsRegex("NVRTC 1[0-9.]+, which is older than the GPU.*PTX"));
}

TEST_F(KernelCaching, a_folder_that_cannot_be_made_costs_only_time) {
  std::ofstream(folder) << "a file is in the way";
  EXPECT_THAT(cached_kernel(plan_for_add(), 90, cache).cubin, HasSubstr("ELF"));
}

TEST(Catalog, serves_a_child_that_is_forked_while_another_thread_reads_it) {
  if (is_sanitized()) GTEST_SKIP() << "a sanitizer's own locks do not survive a fork";
  const std::jthread reader([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      node_types();
      std::this_thread::yield();
    }
  });
  for (int turn = 0; turn < 50; ++turn) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      _exit(node_types().empty() ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace headrace::test

// Tests when file sinks sync their files to disk, and when they release their locks.
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "support/backends.hpp"

namespace {

// The disk, as the sinks see it.
std::atomic<std::uintmax_t> synced_bytes = 0;
std::atomic<bool> disk_is_stalled = false;
std::atomic<int> disk_error = 0;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's is reserved.
extern "C" int fdatasync(int file) {
  struct stat status{};
  fstat(file, &status);
  synced_bytes = status.st_size;
  while (disk_is_stalled) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  errno = disk_error;
  return errno == 0 ? 0 : -1;
}

namespace headrace::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class FileSinks : public testing::Test {
 protected:
  void SetUp() override {
    synced_bytes = 0;
    disk_error = 0;
    std::filesystem::create_directory(folder_);
  }
  void TearDown() override {
    disk_is_stalled = false;
    std::filesystem::remove_all(folder_);
  }

  headrace::Run start(const std::string& type, std::uint64_t first_sequence = 0) const {
    Pipeline pipeline;
    const Settings input{{"dtype", "int32"}, {"shape", 1}, {"first_sequence", first_sequence}};
    pipeline.connect(pipeline.add("in", "input", input).out,
                     pipeline.add("out", type, {{"path", path_}}).in);
    return headrace::Run(pipeline, {.backend = Backend::cpu});
  }

  static void push(const headrace::Run& run, std::int32_t value) {
    ASSERT_EQ(run.writer<std::int32_t>("in").push({&value, 1}), Status::ok);
  }

  template <class Condition>
  static bool comes_true(Condition condition) {
    const Clock::time_point due = Clock::now() + wait_limit;
    while (!condition() && Clock::now() < due) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return condition();
  }

  std::uintmax_t bytes() const { return std::filesystem::file_size(path_); }
  std::string text() const {
    std::ifstream file(path_);
    return {std::istreambuf_iterator(file), {}};
  }

  std::string folder_ = testing::TempDir() + "headrace-sinks-" + std::to_string(getpid());
  std::string path_ = folder_ + "/out";
};

TEST_F(FileSinks, are_synced_whole_when_they_close) {
  for (const char* type : {"recording", "csv", "jsonl"}) {
    headrace::Run run = start(type);
    push(run, 1);
    run.stop();
    EXPECT_EQ(synced_bytes, bytes()) << type;
    std::filesystem::remove(path_);
  }
}

TEST_F(FileSinks, a_live_recording_is_synced_and_no_record_waits_for_that) {
  disk_is_stalled = true;
  const headrace::Run run = start("recording");
  EXPECT_TRUE(comes_true([] { return synced_bytes != 0; }));
  const std::uintmax_t header_bytes = bytes();
  push(run, 1);
  EXPECT_TRUE(comes_true([&] { return bytes() > header_bytes; }));
  disk_is_stalled = false;
  EXPECT_TRUE(comes_true([&] { return synced_bytes == bytes(); }));
}

TEST_F(FileSinks, a_failed_sync_fails_the_run) {
  disk_error = EIO;
  headrace::Run run = start("recording");
  EXPECT_THAT([&] { run.stop(); }, ThrowsMessage<Error>(HasSubstr("Input/output error")));
}

TEST_F(FileSinks, an_input_s_first_sequence_resumes) {
  std::ofstream(path_) << "record,index,value\n0,0,5\n1,0,6\n";
  headrace::Run run = start("csv", 1);
  push(run, 7);
  run.stop();
  EXPECT_EQ(text(), "record,index,value\n0,0,5\n1,0,7\n");
}

TEST_F(FileSinks, are_held_until_their_stream_ends_even_within_a_process) {
  const headrace::Run first = start("csv");
  EXPECT_THAT([&] { start("csv"); }, ThrowsMessage<InputError>(HasSubstr("another run")));
  first.writer<std::int32_t>("in").close();
  EXPECT_TRUE(comes_true([&] {
    try {
      start("csv");
      return true;
    } catch (const InputError&) {
      return false;
    }
  }));
}

TEST_F(FileSinks, a_forked_child_does_not_hold_a_stopped_run_s_file) {
  headrace::Run first = start("csv");
  const pid_t child = fork();
  if (child == 0) _exit(int(sleep(300)));
  first.stop();
  EXPECT_NO_THROW(start("csv"));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST_F(FileSinks, may_replace_what_a_stopped_run_has_read) {
  std::ofstream(path_) << "1\n2\n3\n";
  Pipeline pipeline;
  pipeline.connect(pipeline.add("in", "file", {{"path", path_}}).out,
                   pipeline.add("out", "output").in);
  headrace::Run reader(pipeline, {.backend = Backend::cpu});
  reader.stop();
  start("csv");
  EXPECT_EQ(text(), "record,index,value,flags\n");
}

}  // namespace
}  // namespace headrace::test

// Tests a named run's control server: the life of its name, and the values that are sent to it.
#include <unistd.h>

#include <random>

#include "control/protocol.hpp"
#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

class NamedRuns : public OnEveryBackend {
 protected:
  static std::string name() { return "test-" + std::to_string(getpid()); }
  static RunOptions named() {
    RunOptions all = options();
    all.name = name();
    return all;
  }
};
HEADRACE_ON_EVERY_BACKEND(NamedRuns);

TEST_P(NamedRuns, name_is_held_from_the_start_to_the_stop) {
  const Pipeline pipeline = chain(words(4), "add");
  headrace::Run first(pipeline, named());
  EXPECT_THAT(run_names(), testing::Contains(name()));
  EXPECT_THROW(headrace::Run(pipeline, named()), InputError);
  const RemoteRun remote(name());
  EXPECT_EQ(remote.description(), first.description());
  first.stop();
  EXPECT_THROW(remote.counters_json(), InputError);

  const Stream second(pipeline, named());
  second.answer(Words(4));
  EXPECT_THAT(remote.counters_json(), testing::HasSubstr("\"values\":4,"));
}

TEST_P(NamedRuns, run_that_is_replaced_or_refused_gives_its_name_up) {
  EXPECT_THROW(headrace::Run(chain(words(4), "add", {{"amount", "x"}}), named()), InputError);
  headrace::Run run(chain(words(4), "add"), named());
  const Writer<u32> writer = run.writer<u32>("in");
  run = headrace::Run(chain(words(4), "add"), options());
  EXPECT_EQ(writer.push(Words(4)), Status::ended);
  EXPECT_THAT(run_names(), testing::Not(testing::Contains(name())));
}

TEST_P(NamedRuns, matrix_arrives_with_its_shape) {
  const headrace::Run run(chain({{"dtype", "float32"}, {"shape", 2}}, "matvec",
                                {{"matrix", Value(std::vector{1, 0, 0, 1}, 2)}}),
                          named());
  const RemoteRun remote(name());
  EXPECT_THROW(remote.set({{"stage", {{"matrix", Value(std::vector{1, 2, 3}, 3)}}}}), InputError);
  EXPECT_EQ(remote.set({{"stage", {{"matrix", Value(std::vector{1.0, 2.0, 3.0, 0.5}, 2)}}}}), 1);
  ASSERT_EQ(run.writer<float>("in").push(std::vector{10.F, 100.F}), Status::ok);
  EXPECT_THAT(run.reader<float>("out").take(wait_limit).values, testing::ElementsAre(210, 80));
}

TEST(PackedValues, come_back_whole_and_damage_is_an_error_at_worst) {
  const Value value = Value::Table{{"list", Value::List{1, 0.1, true, "a,b"}},
                                   {"array", Value(std::vector{1, 2, 3, 4}, 2)}};
  const std::string bytes = detail::packed(value);
  EXPECT_EQ(detail::packed(detail::unpacked(bytes)), bytes);
  EXPECT_EQ(detail::unpacked(bytes).text(), value.text());
  for (u64 size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(detail::unpacked(bytes.substr(0, size)), Error);
  }
  std::mt19937 random(1);  // NOLINT(*-msc*, *random-generator-seed): the test must repeat.
  u32 refused = 0;
  for (u32 trial = 0; trial < 1000; ++trial) {
    std::string damaged = bytes;
    damaged[random() % damaged.size()] = char(random());
    try {
      detail::unpacked(damaged);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace headrace::test

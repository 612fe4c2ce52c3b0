// Tests the `udp` source through sockets on loopback, on every back end.
#include <arpa/inet.h>
#include <gmock/gmock.h>

#include <thread>

#include "base/descriptor.hpp"
#include "support/backends.hpp"

namespace headrace::test {
namespace {

// Sends packets of a big-endian number and two int32, which are the number's low bits and -1.
class LoopbackPort {
 public:
  LoopbackPort() {
    const detail::Descriptor probe(socket(AF_INET, SOCK_DGRAM, 0));
    address_.sin_family = AF_INET;
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address_;
    EXPECT_EQ(bind(probe.number(), name(), size), 0);
    getsockname(probe.number(), name(), &size);
  }

  std::string text() const { return "127.0.0.1:" + std::to_string(ntohs(address_.sin_port)); }

  void send(const std::vector<u32>& numbers) {
    for (const u32 number : numbers) {
      const std::array<u32, 3> packet{htonl(number), number, ~0U};
      EXPECT_GT(sendto(socket_.number(), packet.data(), sizeof packet, 0, name(), sizeof address_),
                0);
    }
  }

 private:
  sockaddr* name() { return reinterpret_cast<sockaddr*>(&address_); }

  detail::Descriptor socket_{socket(AF_INET, SOCK_DGRAM, 0)};
  sockaddr_in address_{};
};

class Udp : public OnEveryBackend {
 protected:
  Pipeline pipeline(u32 parts, Settings settings, ConnectionOptions out_of = {}) const {
    settings.insert({{"address", port.text()},
                     {"dtype", "int32"},
                     {"shape", 2 * parts},
                     {"header", 4},
                     {"sequence", "0,4,big"}});
    Pipeline pipeline;
    const Node add = pipeline.add("add", "add");
    pipeline.connect(pipeline.add("in", "udp", settings).out, add.in);
    pipeline.connect(add.out, pipeline.add("out", "output").in, out_of);
    return pipeline;
  }

  // Each result as "SEQUENCE TAG: VALUES", with a "?" if it is incomplete, until the stream ends.
  static std::vector<std::string> results_of(const headrace::Run& run) {
    std::vector<std::string> results;
    const Reader<i32> reader = run.reader<i32>("out");
    while (const Result<i32> result = reader.take(wait_limit)) {
      std::string text = std::to_string(result.sequence) + " " + std::to_string(result.tag) + ":";
      for (const i32 value : result.values) text += " " + std::to_string(value - 1);
      results.push_back(text + ((result.flags & RecordFlag::incomplete) != 0 ? " ?" : ""));
    }
    return results;
  }

  static void await_packets(const headrace::Run& run, u64 count) {
    const Clock::time_point due = Clock::now() + wait_limit;
    while (run.counters().packets.received < count && Clock::now() < due) std::this_thread::yield();
  }

  LoopbackPort port;
};

TEST_P(Udp, sixteen_bit_counter_wraps_and_the_gap_is_lost) {
  headrace::Run run(pipeline(1, {{"sequence", "2,2,big"}, {"records", 5}}), options());
  port.send({65534, 65535, 0, 2});
  EXPECT_THAT(results_of(run), testing::ElementsAre("0 65534: 65534 -1", "1 65535: 65535 -1",
                                                    "2 0: 0 -1", "4 2: 2 -1"));
  run.stop();
  EXPECT_EQ(run.counters().answered, 4);
  EXPECT_EQ(run.counters().lost, 1);
}

TEST_P(Udp, reordered_record_is_whole_and_one_with_a_hole_is_flagged) {
  headrace::Run run(pipeline(3, {{"records", 2}, {"packet_timeout", "1s"}}), options());
  port.send({0, 2, 1, 3, 3, 5});
  EXPECT_THAT(results_of(run), testing::ElementsAre("0 0: 0 -1 1 -1 2 -1", "1 3: 3 -1 0 0 5 -1 ?"));
  run.stop();
  const Counters counters = run.counters();
  EXPECT_THAT(counters.packets, testing::FieldsAre(6, 1, 0, 1, 0, 0, 0));
  EXPECT_EQ(counters.incomplete, 1);
}

TEST_P(Udp, restart_is_counted_and_loses_nothing) {
  headrace::Run run(pipeline(1, {{"records", 5}, {"packet_timeout", "3600s"}}), options());
  port.send({5000, 5001, 0, 1, 2});
  EXPECT_THAT(results_of(run), testing::ElementsAre("0 5000: 5000 -1", "1 5001: 5001 -1",
                                                    "2 0: 0 -1", "3 1: 1 -1", "4 2: 2 -1"));
  run.stop();
  EXPECT_THAT(run.counters().packets, testing::FieldsAre(5, 0, 0, 0, 0, 0, 1));
  EXPECT_EQ(run.counters().lost, 0);
}

TEST_P(Udp, records_that_find_the_ring_full_are_lost) {
  headrace::Run run(pipeline(1, {{"records", 100}, {"depth", 2}}, {.depth = 2}), options());
  for (u32 number = 0; number < 100; ++number) port.send({number});
  await_packets(run, 100);
  const u64 answered = results_of(run).size();
  run.stop();
  EXPECT_GE(answered, 2);
  EXPECT_LT(answered, 100);
  EXPECT_EQ(run.counters().lost, 100 - answered);
  EXPECT_EQ(run.counters().packets.lost, 0);
}

TEST_P(Udp, stop_in_mid_record_counts_it_as_lost_and_frees_the_address) {
  const Pipeline waiting = pipeline(3, {{"packet_timeout", "3600s"}});
  headrace::Run run(waiting, options());
  EXPECT_THAT([&] { headrace::Run(waiting, options()).stop(); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("in: cannot listen at")));
  port.send({0, 1, 2, 3});
  await_packets(run, 4);
  run.stop();
  EXPECT_EQ(run.counters().answered, 1);
  EXPECT_EQ(run.counters().lost, 1);
  EXPECT_NO_THROW(headrace::Run(waiting, options()).stop());
}

HEADRACE_ON_EVERY_BACKEND(Udp);

}  // namespace
}  // namespace headrace::test

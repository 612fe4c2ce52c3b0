// Tests how a process treats a peer that breaks the wire protocol.
#include <thread>

#include "api/assemble.hpp"
#include "process_group.hpp"
#include "transport/ucx/mesh.hpp"

namespace headrace::test {
namespace {

using detail::net::IncomingMessage, detail::net::Envelope, detail::net::Kind,
    detail::net::SendProtocol, detail::net::Mesh, detail::net::Outbox, detail::net::WireHead;

// Stands for "left", which sends records of 4 words to the front's "out". It keeps the rules until
// the run has begun.
class BadPeer : public testing::Test {
 protected:
  void SetUp() override {
    set_up_links();
    front_ = std::async(std::launch::async, [this] {
      GraphHarness harness(pipeline_,
                           {.backend = Backend::cpu, .log = [](auto&) {}, .process = "front"});
      std::ignore = harness.run.wait(wait_limit);
      harness.run.stop();
    });
  }

  void join() {
    mesh_.emplace(part_, wait_limit,
                  [this](const Envelope& envelope, const IncomingMessage& /*arrival*/) {
                    has_room_ |= envelope.kind == Kind::progress && envelope.index != 0;
                  });
    turn_until([&] { return mesh().is_connected(0); });
  }

  void begin() {
    join();
    const detail::Format four_words{{4, {{"", Dtype::uint32, 0}}}, {{4}}};
    post(Kind::announcement, 0, detail::net::encoded({four_words, 0, {}}));
    post(Kind::ready, 0);
    turn_until([&] { return has_room_; });
  }

  // A record of so many words, whatever its head says.
  static std::string record(WireHead head, u32 words = 4) {
    const std::span bytes = bytes_of(head);
    return std::string(bytes.begin(), bytes.end()) + std::string(words * sizeof(u32), 'x');
  }

  void post(Kind kind, u64 index, const std::string& data = {}, u32 link_stream = 0) {
    mesh().post(0, mesh().envelope(kind, link_stream, index), data);
  }

  void expect_error(const std::string& words) {
    turn_until([&] { return front_.wait_for(0s) == std::future_status::ready; });
    EXPECT_THAT([&] { front_.get(); }, testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
  }

  Mesh& mesh() { return mesh_.value(); }

  static constexpr WireHead good{0, 0, 0, 4, 0, 0, 0};

 private:
  void turn_until(const std::function<bool()>& condition) {
    for (const Clock::time_point end = Clock::now() + wait_limit; !condition();) {
      ASSERT_LT(Clock::now(), end);
      if (mesh_) {
        mesh_->worker().progress();
        mesh_->tick(Clock::now());
      }
      std::this_thread::sleep_for(100us);
    }
  }

  Pipeline pipeline_ =
      spread({input("in", 4, {{"process", "left"}}), output("out")}, {{"in -> out", {.depth = 4}}});
  detail::Partition part_ = detail::partition(detail::GraphAccess::of(pipeline_), 1);
  std::future<void> front_;
  std::optional<Mesh> mesh_;
  bool has_room_ = false;
};

TEST_F(BadPeer, may_not_describe_its_stream_with_nonsense) {
  join();
  post(Kind::announcement, 0, std::string(200, '\xff'));
  expect_error("lost process left at 127.0.0.1:");
}

TEST_F(BadPeer, may_not_send_records_before_the_start) {
  join();
  post(Kind::batch, 0, record(good));
  expect_error("it sent a message for no stream of this process");
}

TEST_F(BadPeer, may_not_name_a_stream_that_there_is_not) {
  begin();
  post(Kind::batch, 0, record(good), 9);
  expect_error("it sent a message for no stream of this process");
}

TEST_F(BadPeer, may_not_invent_a_kind_of_message) {
  begin();
  post(Kind{200}, 0);
  expect_error("it sent a message of an unknown kind");
}

TEST_F(BadPeer, may_not_overrun_a_slot) {
  begin();
  post(Kind::batch, 0, record({0, 0, 0, 5000, 0, 0, 0}, 5000));
  expect_error("it sent a record of the wrong length; records from 0 on");
}

TEST_F(BadPeer, may_not_offer_more_than_its_head_says) {
  begin();
  const std::vector<u8> values(1 << 20);
  Outbox::PendingSend letter;
  letter.set_header(mesh().envelope(Kind::record), good);
  mesh().send(0, SendProtocol::rendezvous, letter, values);
  expect_error("it sent a record of the wrong length");
  mesh().close();
}

TEST_F(BadPeer, may_not_send_less_than_its_head_says) {
  begin();
  post(Kind::batch, 0, record(good, 3));
  expect_error("it sent a message that is cut short");
}

TEST_F(BadPeer, may_not_send_past_its_free_slots) {
  begin();
  post(Kind::batch, ~u64{0}, record(good));
  expect_error("it sent a record for which there is no room");
}

TEST_F(BadPeer, may_not_fill_a_slot_twice) {
  begin();
  post(Kind::batch, 1, record(good));
  post(Kind::batch, 1, record(good));
  expect_error("it sent a record twice");
}

TEST_F(BadPeer, may_not_pass_off_a_record_as_the_end) {
  begin();
  post(Kind::batch, 0, record({0, 0, 0, 4, 0, detail::Marker::end, 0}));
  expect_error("it sent a record with unknown flags");
}

TEST_F(BadPeer, may_not_count_backwards) {
  begin();
  post(Kind::batch, 0, record({7, 0, 0, 4, 0, 0, 0}) + record(good));
  expect_error("it sent a record out of order");
}

TEST_F(BadPeer, may_not_end_before_its_own_records) {
  begin();
  post(Kind::batch, 0, record(good));
  post(Kind::end, 0);
  expect_error("it sent an end that does not fit its records");
}

TEST_F(BadPeer, cannot_write_control_codes_to_a_terminal) {
  begin();
  post(Kind::failure, 0, "a\x1b[2J\nb");
  post(Kind::bye, 0);
  expect_error("a?[2J?b");
}

}  // namespace
}  // namespace headrace::test

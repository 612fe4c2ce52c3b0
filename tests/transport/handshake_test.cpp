// Tests how two processes prove that they have the key, and how the key's file is created.
#include <filesystem>
#include <latch>
#include <set>

#include "process_group.hpp"
#include "transport/ucx/key_handshake.hpp"

namespace headrace::test {
namespace {

using detail::net::Handshake, detail::net::Key;

class Handshakes : public testing::Test {
 protected:
  using Role = Handshake::Role;
  using State = Handshake::State;

  // A byte at a time. Returns all that the caller has sent, whose byte number `spoilt` is changed.
  static std::string converse(Handshake& caller, Handshake& listener, u64 spoilt = ~u64{0}) {
    std::string sent;
    while (!caller.unsent.empty() || !listener.unsent.empty()) {
      for (const char byte : std::exchange(caller.unsent, {})) {
        sent += char(byte ^ (sent.size() == spoilt ? 1 : 0));
        listener.receive(sent.substr(sent.size() - 1));
      }
      for (const char byte : std::exchange(listener.unsent, {})) caller.receive({&byte, 1});
    }
    return sent;
  }

  Handshake caller() const { return {key, Role::caller, "the caller's"}; }
  Handshake listener() const { return {key, Role::listener, "the listener's"}; }

  const Key key{{'s', 'e', 'c', 'r', 'e', 't'}};
};

TEST_F(Handshakes, give_each_end_the_others_card_and_never_the_key) {
  Handshake one = caller();
  Handshake other = listener();
  EXPECT_THAT(converse(one, other), testing::Not(testing::HasSubstr("secret")));
  EXPECT_EQ(one.their_card(), "the listener's");
  EXPECT_EQ(other.their_card(), "the caller's");
}

TEST_F(Handshakes, show_no_card_to_an_end_with_another_key) {
  const Key another({});
  Handshake one = caller();
  Handshake other(another, Role::listener, "");
  EXPECT_THAT(converse(one, other), testing::Not(testing::HasSubstr("the caller's")));
  EXPECT_EQ(one.state(), State::other_key);
  EXPECT_EQ(other.state(), State::other_key);
}

TEST_F(Handshakes, cover_every_byte) {
  for (u64 spoilt = 0;; ++spoilt) {
    Handshake one = caller();
    Handshake other = listener();
    const bool is_whole = converse(one, other, spoilt).size() == spoilt;
    ASSERT_EQ(other.state() == State::done, is_whole) << spoilt;
    if (is_whole) break;
  }
}

TEST_F(Handshakes, take_no_proof_twice) {
  Handshake one = caller();
  Handshake first = listener();
  Handshake second = listener();
  second.receive(converse(one, first));
  EXPECT_EQ(second.state(), State::other_key);
}

TEST_F(Handshakes, take_no_listeners_proof_for_a_callers) {
  const std::string hello = caller().unsent;
  Handshake end = listener();
  end.receive(hello);
  end.receive(end.unsent.substr(hello.size()));
  EXPECT_EQ(end.state(), State::other_key);
}

TEST(KeyFile, is_one_for_all_that_make_it_at_once) {
  set_up_links();
  const std::filesystem::path folder = detail::net::key_path() + "s";
  for (u32 round = 0; round < 5; ++round) {
    std::latch start(8);
    std::vector<std::future<std::string>> proofs(8);
    for (auto& proof : proofs) {
      proof = std::async(std::launch::async, [&] {
        start.arrive_and_wait();
        return detail::net::key_at(folder / "key").prove("text");
      });
    }
    std::set<std::string> different;
    for (auto& proof : proofs) different.insert(proof.get());
    EXPECT_EQ(different.size(), 1);
    EXPECT_EQ(std::filesystem::remove_all(folder), 2);
  }
}

}  // namespace
}  // namespace headrace::test

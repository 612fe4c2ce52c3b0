// Runs the GPU's `select` on CPU threads that stand in for the members of narrow warps.
#include <gtest/gtest.h>

#include <array>
#include <barrier>
#include <deque>
#include <headrace/stages/model/elementwise.hpp>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

namespace headrace::test {
namespace {

// Members that trade numbers.
class Meeting {
 public:
  explicit Meeting(u32 members) : barrier_(members), values_(members) {}

  std::vector<u32> gather(u32 rank, u32 value) {
    values_[rank] = value;
    barrier_.arrive_and_wait();
    std::vector<u32> all = values_;
    barrier_.arrive_and_wait();
    return all;
  }

 private:
  std::barrier<> barrier_;
  std::vector<u32> values_;
};

struct NarrowWarp {
  static constexpr u32 size() { return 4; }
  u32 rank() const { return member; }
  u32 shuffle(u32 value, u32 from) const { return meeting->gather(member, value)[from]; }
  u32 ballot(bool holds) const {
    const std::vector<u32> bits = meeting->gather(member, u32{holds} << member);
    return std::reduce(bits.begin(), bits.end());
  }

  Meeting* meeting;
  u32 member;
};

struct TeamOfWarps {
  static constexpr u32 warps() { return 3; }
  NarrowWarp warp() const { return own_warp; }
  Indices warp_indices(u32 count) const { return {member / NarrowWarp::size(), count, warps()}; }
  Scanned<u32> scan(u32 value) const {
    const std::vector<u32> all = meeting->gather(member, value);
    return {std::reduce(all.begin(), all.begin() + member), std::reduce(all.begin(), all.end())};
  }
  u32 reduce(u32 value, BitOr op) const {
    const std::vector<u32> all = meeting->gather(member, value);
    return std::reduce(all.begin(), all.end(), 0U, op);
  }

  Meeting* meeting;
  u32 member;
  NarrowWarp own_warp;
};

template <class T>
std::vector<T> selected_by_warps(const std::vector<T>& rows, T least) {
  constexpr u32 members = TeamOfWarps::warps() * NarrowWarp::size();
  const auto count = u32(rows.size());
  std::vector<u8> memory(Scratch::bytes<u8>(count) + detail::OutputView::bytes(count * sizeof(T)),
                         0xff);
  Meeting all(members);
  std::deque<Meeting> warps;
  for (u32 warp = 0; warp < TeamOfWarps::warps(); ++warp) warps.emplace_back(NarrowWarp::size());
  std::array<detail::OutputView, members> views{};
  std::vector<std::jthread> threads;
  for (u32 member = 0; member < members; ++member) {
    threads.emplace_back([&, member] {
      const NarrowWarp warp{&warps[member / NarrowWarp::size()], member % NarrowWarp::size()};
      Scratch scratch(nullptr, 0, memory.data(), memory.size(), false);
      views.at(member).capacity = count;
      const Out<T> out(views.at(member), scratch);
      elementwise::select(
          TeamOfWarps{&all, member, warp}, In<T>(rows.data(), count, 0, 0, nullptr), count, 1, out,
          scratch, [&](u32 i, u32& /*doubts*/) { return u8{rows.at(i) >= least}; },
          [&](T row, u32 at, u32& /*doubts*/) { out[at] = row; });
    });
  }
  threads.clear();
  const auto* first = reinterpret_cast<const T*>(views[0].values);
  return {first, first + views[0].count};
}

template <class T>
void expect_selections_in_order() {
  std::mt19937 random(1);  // NOLINT(cert-msc*): a test is repeatable.
  for (const u32 count : {0, 1, 5, 12, 95, 96, 97, 301}) {
    std::vector<T> rows(count);
    for (T& row : rows) row = T(random() % 1000);
    for (const T least : {T(0), T(700), T(1000)}) {
      std::vector<T> expected = rows;
      std::erase_if(expected, [&](T row) { return row < least; });
      EXPECT_EQ(selected_by_warps(rows, least), expected) << count << " rows, from " << least;
    }
  }
}

TEST(SelectByWarps, keeps_the_order_through_whole_batches_and_tails) {
  expect_selections_in_order<u16>();
  expect_selections_in_order<double>();
}

}  // namespace
}  // namespace headrace::test

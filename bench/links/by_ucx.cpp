// The baseline: tagged messages between two workers, with no heartbeats, no report of a peer's
// failure and no second thread. UCX chooses its own protocols.
#include <ucp/api/ucp.h>

#include <array>
#include <atomic>
#include <cstring>
#include <deque>

#include "exchanges.hpp"
#include "forks.hpp"

namespace headrace::bench {
namespace {

using Words = std::span<std::uint64_t>;

// As many as Headrace has in flight, in as much memory as its rings.
constexpr std::uint32_t window = 32;
constexpr std::uint64_t ring_bytes = 16 << 20;
constexpr std::uint64_t most_slots = 2048;

struct Rendezvous {
  std::array<std::array<char, 8192>, 2> addresses;
  std::atomic<unsigned> arrivals;
};

// The process ends without tearing it down.
class Side {
 public:
  Side(unsigned number, Rendezvous& rendezvous, const Exchange& exchange)
      : rendezvous_(rendezvous),
        words_(exchange.words),
        slots_(std::clamp<std::uint64_t>(ring_bytes / exchange.bytes(), window, most_slots)),
        memory_(slots_ * words_) {
    ucp_params_t features{};
    features.field_mask = UCP_PARAM_FIELD_FEATURES;
    features.features = UCP_FEATURE_TAG;
    const ucp_worker_params_t single_threaded{};
    ucp_context_h context = nullptr;
    ucp_address_t* address = nullptr;
    std::size_t bytes = 0;
    require(ucp_init(&features, nullptr, &context) == UCS_OK &&
                ucp_worker_create(context, &single_threaded, &worker_) == UCS_OK &&
                ucp_worker_get_address(worker_, &address, &bytes) == UCS_OK &&
                bytes <= rendezvous.addresses[0].size(),
            "UCX does not start");
    std::memcpy(rendezvous.addresses.at(number).data(), address, bytes);
    meet();
    ucp_ep_params_t peer{};
    peer.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
    peer.address =
        reinterpret_cast<const ucp_address_t*>(rendezvous.addresses.at(1 - number).data());
    require(ucp_ep_create(worker_, &peer, &endpoint_) == UCS_OK, "UCX does not connect");
  }

  Words slot(std::uint64_t number) { return {&memory_[number % slots_ * words_], words_}; }

  void* send(Words words) const {
    return ucp_tag_send_nbx(endpoint_, words.data(), words.size_bytes(), 0, &plain_);
  }

  void* receive(Words words) const {
    return ucp_tag_recv_nbx(worker_, words.data(), words.size_bytes(), 0, 0, &plain_);
  }

  void await(void* request) const {
    if (request == nullptr) return;
    require(!UCS_PTR_IS_ERR(request), "UCX has refused a message");
    while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(worker_);
    require(ucp_request_check_status(request) == UCS_OK, "UCX has lost a message");
    ucp_request_free(request);
  }

  void meet() {
    meetings_ += 2;
    for (++rendezvous_.arrivals; rendezvous_.arrivals < meetings_;) ucp_worker_progress(worker_);
  }

 private:
  Rendezvous& rendezvous_;
  unsigned meetings_ = 0;
  std::uint64_t words_;
  std::uint64_t slots_;
  std::vector<std::uint64_t> memory_;
  ucp_request_param_t plain_{};
  ucp_worker_h worker_ = nullptr;
  ucp_ep_h endpoint_ = nullptr;
};

template <class Work>
Measurement on_two_sides(const Exchange& exchange, Work work) {
  const auto rendezvous = make_fork_shared<Rendezvous>();
  return in_processes(2, exchange.transports, [&](unsigned number) {
    Side side(number, *rendezvous, exchange);
    const Measurement measurement = work(side, number == 0);
    side.meet();
    return measurement;
  });
}

}  // namespace

Measurement stream_by_ucx(const Exchange& exchange) {
  return on_two_sides(exchange, [&](Side& side, bool receives) {
    const std::uint64_t total = exchange.warm_up() + exchange.count;
    std::deque<void*> requests;
    Clock::time_point start;
    for (std::uint64_t begun = 0, done = 0; done < total; ++done) {
      for (; begun < std::min(done + window, total); ++begun) {
        if (!receives) stamp(side.slot(begun), begun);
        requests.push_back(receives ? side.receive(side.slot(begun)) : side.send(side.slot(begun)));
      }
      if (done == exchange.warm_up()) start = Clock::now();
      side.await(requests.front());
      requests.pop_front();
      require(has_stamp(side.slot(done), done), "a record is wrong");
    }
    return from_throughput(exchange.count, exchange.bytes(), Clock::now() - start);
  });
}

Measurement trips_by_ucx(const Exchange& exchange) {
  return on_two_sides(exchange, [&](Side& side, bool asks) {
    std::array<std::uint64_t, 1> answer{};
    if (!asks) {
      for (std::uint64_t i = 1; i <= exchange.count + trips_to_warm_up(exchange.count); ++i) {
        side.await(side.receive(side.slot(i)));
        answer[0] = has_stamp(side.slot(i), i) ? i : 0;
        side.await(side.send(answer));
      }
      return Measurement{};
    }
    return time_trips(
        exchange.count, [&](std::uint32_t i) { stamp(side.slot(i), i); },
        [&](std::uint32_t i, Clock::time_point /*start*/) {
          void* answering = side.receive(answer);
          side.await(side.send(side.slot(i)));
          side.await(answering);
        },
        [&](std::uint32_t i) { return answer[0] == i; });
  });
}

}  // namespace headrace::bench

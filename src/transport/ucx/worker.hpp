// One UCX worker and its endpoints, which exchange active messages. For one thread at a time. No
// call waits, and each may throw `Error`.
#pragma once

#include <functional>
#include <headrace/detail/platform/arithmetic.hpp>
#include <list>
#include <memory>
#include <span>
#include <string>

#include "transport/ucx/address.hpp"
#include "transport/ucx/library.hpp"

namespace headrace::detail::net {

// Lives as long as its fabric, or until it is closed.
struct Endpoint {
  ucp_ep_h handle = nullptr;
  bool broken = false;
  bool is_own = false;  // it leads back to its fabric
};

// Its memory, and it, must stay in place while it is `moving`.
enum class Transfer : u8 { done, moving, failed };

enum class Manner : u8 {
  eager,   // the data go along
  offered  // the receiver fetches the data into a place of its choice
};

// Valid during the handler's call.
struct Arrival {
  std::span<const u8> header;
  std::span<const u8> data;
  void* offer;  // null unless it is one
  u64 offered_bytes;
};

class UcxWorker {
 public:
  using Handler = std::function<void(const Arrival&)>;

  // Uses the network of `own`. The handler is called from within `progress`.
  UcxWorker(const Address& own, Handler handler);
  UcxWorker(const UcxWorker&) = delete;
  UcxWorker& operator=(const UcxWorker&) = delete;
  ~UcxWorker();

  bool reaches_gpu() const;
  // UCX's own, for another fabric to connect to.
  std::string address() const;

  // UCX trusts these bytes, so they must come from an admitted process.
  Endpoint& connect(const std::string& address) { return add_endpoint(address, false); }
  Endpoint& connect_to_self() { return add_endpoint(address(), true); }
  // What is on its way fails. Not for the handler.
  void close(Endpoint& endpoint);

  void send(Endpoint& to, Manner manner, std::span<const u8> header, std::span<const u8> data,
            Transfer& transfer);
  // For the handler. An offer that it does not fetch is declined.
  void fetch(const Arrival& arrival, u8* place, bool on_gpu, Transfer& transfer);

  // False if there was nothing to do.
  bool progress();

 private:
  static ucs_status_t hear(void* worker, const void* header, std::size_t header_bytes, void* data,
                           std::size_t bytes, const ucp_am_recv_param_t* about);
  Endpoint& add_endpoint(const std::string& address, bool is_own);

  const Ucx& calls_ = ucx();
  Handler handler_;
  bool has_fetched_ = false;
  std::exception_ptr thrown_;  // by the handler, which UCX calls
  std::list<Endpoint> endpoints_;
  std::shared_ptr<ucp_context> context_;
  std::shared_ptr<ucp_worker> worker_;
};

}  // namespace headrace::detail::net

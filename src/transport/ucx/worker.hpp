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

// Lives as long as its worker, or until it is closed.
struct Endpoint {
  ucp_ep_h handle = nullptr;
  bool broken = false;
  bool is_own = false;  // it leads back to its own worker
};

// The state of a send or a fetch. While it is `in_flight`, neither this value nor the transfer's
// buffers may move.
enum class Transfer : u8 { done, in_flight, failed };

enum class SendProtocol : u8 {
  eager,      // the data travel with the header
  rendezvous  // the receiver fetches the data into a place of its choice
};

// Valid only during the handler's call.
struct IncomingMessage {
  std::span<const u8> header;
  std::span<const u8> data;
  void* rendezvous_descriptor;  // null for an eager message
  u64 rendezvous_bytes;
};

class UcxWorker {
 public:
  using Handler = std::function<void(const IncomingMessage&)>;

  // Uses the network device of `own`. The handler is called from within `progress`.
  UcxWorker(const Address& own, Handler handler);
  UcxWorker(const UcxWorker&) = delete;
  UcxWorker& operator=(const UcxWorker&) = delete;
  ~UcxWorker();

  bool reaches_gpu() const;
  // The worker's UCX address, for another worker to connect to.
  std::string address() const;

  // UCX trusts these bytes, so they must come from an admitted process.
  Endpoint& connect(const std::string& address) { return add_endpoint(address, false); }
  Endpoint& connect_to_self() { return add_endpoint(address(), true); }
  // Transfers in flight fail. Do not call it from the handler.
  void close(Endpoint& endpoint);

  void send(Endpoint& to, SendProtocol protocol, std::span<const u8> header,
            std::span<const u8> data, Transfer& transfer);
  // Fetches a rendezvous message's data. Call it from the handler, or the data are declined.
  void fetch(const IncomingMessage& message, u8* place, bool on_gpu, Transfer& transfer);

  // False if there was nothing to do.
  bool progress();

 private:
  static ucs_status_t on_message(void* worker, const void* header, std::size_t header_bytes,
                                 void* data, std::size_t bytes, const ucp_am_recv_param_t* about);
  Endpoint& add_endpoint(const std::string& address, bool is_own);

  const Ucx& calls_ = ucx();
  Handler handler_;
  bool has_fetched_ = false;
  std::exception_ptr thrown_;  // by the handler; it must not unwind through UCX
  std::list<Endpoint> endpoints_;
  std::shared_ptr<ucp_context> context_;
  std::shared_ptr<ucp_worker> worker_;
};

}  // namespace headrace::detail::net

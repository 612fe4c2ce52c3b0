// Configures UCX, and wraps its calls for endpoints and active messages.
#include "transport/ucx/worker.hpp"

#include <cstdlib>
#include <utility>

namespace headrace::detail::net {
namespace {

constexpr unsigned active_message_id = 1;

std::shared_ptr<ucp_context> open_context(const Address& own) {
  const Ucx& calls = ucx();
  ucp_config_t* config = nullptr;
  check(calls.ucp_config_read(nullptr, nullptr, &config), "read its settings");
  const std::shared_ptr<ucp_config_t> owner(config, calls.ucp_config_release);
  // Older releases know a transport's setting only without its prefix, and newer ones only with it.
  const auto prefer = [&](const std::string& prefix, const char* name, const std::string& value) {
    if (secure_getenv(("UCX_" + prefix + name).c_str()) != nullptr) return;
    if (calls.ucp_config_modify(config, name, value.c_str()) == UCS_OK) return;
    calls.ucp_config_modify(config, (prefix + name).c_str(), value.c_str());
  };
  // UCX opens a port on each TCP device, so it is given only the one that has the address.
  prefer("", "NET_DEVICES", own.devices());
  // Without these, endpoints that report a peer's failure never use shared memory, nor copy
  // straight from the peer's. The second is safe since a slot that a lost peer may read is kept.
  prefer("", "MM_ERROR_HANDLING", "y");
  prefer("CMA_", "MEMORY_INVALIDATE", "y");
  // A segment costs a system call at each end. A receiver must take as much as any sender gives.
  for (const char* name : {"TX_SEG_SIZE", "RX_SEG_SIZE"}) prefer("TCP_", name, "256k");
  // UCX aborts, if built with assertions, when it reads a put's acknowledgement from a peer that it
  // already knows to be dead.
  prefer("TCP_", "PUT_ENABLE", "n");
  // Newer releases pass a bridge over, even if it is the only device that they are given.
  prefer("TCP_", "BRIDGE_ENABLE", "y");

  ucp_params_t parameters{};
  parameters.field_mask = UCP_PARAM_FIELD_FEATURES;
  parameters.features = UCP_FEATURE_AM;
  ucp_context_h context = nullptr;
  check(calls.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters, config, &context),
        "start");
  return {context, calls.ucp_cleanup};
}

void finish(void* request, ucs_status_t status, void* transfer) {
  *static_cast<Transfer*>(transfer) = status == UCS_OK ? Transfer::done : Transfer::failed;
  ucx().ucp_request_free(request);
}

ucp_request_param_t request_for(Transfer& transfer, ucs_memory_type_t memory) {
  ucp_request_param_t request{};
  request.op_attr_mask =
      UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
  request.user_data = &transfer;
  request.memory_type = memory;
  transfer = Transfer::in_flight;
  return request;
}

void note_start(ucs_status_ptr_t request, Transfer& transfer) {
  if (!UCS_PTR_IS_PTR(request)) transfer = request == nullptr ? Transfer::done : Transfer::failed;
}

}  // namespace

UcxWorker::UcxWorker(const Address& own, Handler handler)
    : handler_(std::move(handler)), context_(open_context(own)) {
  ucp_worker_params_t parameters{};
  parameters.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  parameters.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check(calls_.ucp_worker_create(context_.get(), &parameters, &worker), "open its transports");
  worker_.reset(worker, calls_.ucp_worker_destroy);

  ucp_am_handler_param_t receiver{};
  receiver.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                        UCP_AM_HANDLER_PARAM_FIELD_ARG;
  receiver.id = active_message_id;
  receiver.cb = on_message;
  receiver.arg = this;
  check(calls_.ucp_worker_set_am_recv_handler(worker, &receiver), "take active messages");
}

UcxWorker::~UcxWorker() {
  handler_ = [](const IncomingMessage& /*message*/) {};
  while (!endpoints_.empty()) close(endpoints_.front());
  // UCX needs a few rounds of progress to finish closing.
  for (u32 step = 0; step < 1000 && calls_.ucp_worker_progress(worker_.get()) != 0; ++step) {
  }
}

bool UcxWorker::reaches_gpu() const {
  ucp_context_attr_t attributes{};
  attributes.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
  check(calls_.ucp_context_query(context_.get(), &attributes), "list its kinds of memory");
  return (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0;
}

std::string UcxWorker::address() const {
  ucp_address_t* address = nullptr;
  std::size_t bytes = 0;
  check(calls_.ucp_worker_get_address(worker_.get(), &address, &bytes), "tell its address");
  std::string copy(reinterpret_cast<const char*>(address), bytes);
  calls_.ucp_worker_release_address(worker_.get(), address);
  return copy;
}

Endpoint& UcxWorker::add_endpoint(const std::string& address, bool is_own) {
  Endpoint& endpoint = endpoints_.emplace_back();
  endpoint.is_own = is_own;
  ucp_ep_params_t parameters{};
  parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
  parameters.address = reinterpret_cast<const ucp_address_t*>(address.data());
  if (!is_own) {
    parameters.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    parameters.err_handler.arg = &endpoint;
    parameters.err_handler.cb = [](void* failed, ucp_ep_h /*handle*/, ucs_status_t /*status*/) {
      static_cast<Endpoint*>(failed)->broken = true;
    };
  }
  if (calls_.ucp_ep_create(worker_.get(), &parameters, &endpoint.handle) != UCS_OK) {
    endpoint = {nullptr, true};
  }
  return endpoint;
}

void UcxWorker::close(Endpoint& endpoint) {
  if (endpoint.handle != nullptr) {
    ucp_request_param_t request{};
    request.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    request.flags = endpoint.is_own ? 0 : UCP_EP_CLOSE_FLAG_FORCE;
    ucs_status_ptr_t closing = calls_.ucp_ep_close_nbx(endpoint.handle, &request);
    if (UCS_PTR_IS_PTR(closing)) calls_.ucp_request_free(closing);
  }
  endpoints_.remove_if([&](const Endpoint& other) { return &other == &endpoint; });
}

void UcxWorker::send(Endpoint& to, SendProtocol protocol, std::span<const u8> header,
                     std::span<const u8> data, Transfer& transfer) {
  transfer = Transfer::failed;
  if (to.broken) return;
  ucp_request_param_t request = request_for(transfer, UCS_MEMORY_TYPE_HOST);
  request.cb.send = finish;
  request.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
  request.flags =
      protocol == SendProtocol::rendezvous ? UCP_AM_SEND_FLAG_RNDV : UCP_AM_SEND_FLAG_EAGER;
  note_start(calls_.ucp_am_send_nbx(to.handle, active_message_id, header.data(), header.size(),
                                    data.data(), data.size(), &request),
             transfer);
}

void UcxWorker::fetch(const IncomingMessage& message, u8* place, bool on_gpu, Transfer& transfer) {
  ucp_request_param_t request =
      request_for(transfer, on_gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST);
  request.cb.recv_am = [](void* done, ucs_status_t status, std::size_t /*bytes*/, void* its) {
    finish(done, status, its);
  };
  has_fetched_ = true;
  note_start(calls_.ucp_am_recv_data_nbx(worker_.get(), message.rendezvous_descriptor, place,
                                         message.rendezvous_bytes, &request),
             transfer);
}

ucs_status_t UcxWorker::on_message(void* worker, const void* header, std::size_t header_bytes,
                                   void* data, std::size_t bytes,
                                   const ucp_am_recv_param_t* about) {
  UcxWorker& self = *static_cast<UcxWorker*>(worker);
  IncomingMessage message{{static_cast<const u8*>(header), header_bytes}, {}, data, bytes};
  if ((about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) == 0) {
    message = {message.header, {static_cast<const u8*>(data), bytes}, nullptr, 0};
  }
  try {
    self.handler_(message);
  } catch (...) {
    self.thrown_ = std::current_exception();
  }
  return std::exchange(self.has_fetched_, false) ? UCS_INPROGRESS : UCS_OK;
}

bool UcxWorker::progress() {
  const bool moved = calls_.ucp_worker_progress(worker_.get()) != 0;
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
  return moved;
}

}  // namespace headrace::detail::net

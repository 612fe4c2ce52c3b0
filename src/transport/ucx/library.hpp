// UCX's functions, loaded on first use so that a program starts quickly, and starts without UCX.
#pragma once

#include <ucp/api/ucp.h>

namespace headrace::detail::net {

// clang-format off
#define HEADRACE_UCX_CALLS(CALL)                                                                  \
  CALL(ucp_config_read) CALL(ucp_config_modify) CALL(ucp_config_release) CALL(ucp_init_version)   \
  CALL(ucp_cleanup) CALL(ucp_context_query) CALL(ucp_worker_create) CALL(ucp_worker_destroy)      \
  CALL(ucp_worker_progress) CALL(ucp_worker_get_address) CALL(ucp_worker_release_address)         \
  CALL(ucp_worker_set_am_recv_handler) CALL(ucp_ep_create) CALL(ucp_ep_close_nbx)                 \
  CALL(ucp_am_send_nbx) CALL(ucp_am_recv_data_nbx) CALL(ucp_request_free) CALL(ucs_status_string)
// clang-format on

struct Ucx {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define HEADRACE_UCX_MEMBER(name) decltype(&::name) name;
  HEADRACE_UCX_CALLS(HEADRACE_UCX_MEMBER)
};

// Throws `Error`.
const Ucx& ucx();

// Unless `status` is UCS_OK, throws an `Error` that says that UCX cannot do `what`.
void check(ucs_status_t status, const char* what);

}  // namespace headrace::detail::net

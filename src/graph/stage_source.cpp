// Calls a launched node's function.
#include "graph/stage_source.hpp"

#include <headrace/error.hpp>

namespace headrace::detail {

void LaunchedCall::operator()(CUstream_st* stream, u32 device, const u8* record, u8* result) const
    try {
  function({stream,
            int(device),
            {reinterpret_cast<const std::byte*>(record), record_bytes},
            {reinterpret_cast<std::byte*>(result), result_bytes},
            record_type,
            result_type});
} catch (const std::exception& error) {
  throw Error(node + ": " + error.what());
} catch (...) {
  throw Error(node + ": has thrown an exception of the program's own");
}

u8* LaunchedCall::place_result(Call& call) const {
  const auto element_bytes = u32(result_type.element.bytes);
  OutputView& out = call.out[0] = {call.ring_places[0], u32(result_bytes / element_bytes), 0, 0, 0};
  if (out.values == nullptr) out.allocate(call.scratch, out.count, element_bytes);
  return out.values;
}

}  // namespace headrace::detail

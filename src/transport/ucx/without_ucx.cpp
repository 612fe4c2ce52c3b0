// Stands in for `open_links` in a build without the headers of UCX or libsodium.
#include <headrace/error.hpp>

#include "transport/ucx/open_links.hpp"

namespace headrace::detail {

std::shared_ptr<Links> open_links(const Partition& /*partition*/, const RunOptions& /*options*/) {
  throw Error(
      "this build cannot join other processes; install libucx-dev and libsodium-dev, and build it "
      "again");
}

}  // namespace headrace::detail

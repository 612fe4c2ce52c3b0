// Closes a `Descriptor`, which keeps <unistd.h> out of the header.
#include "base/descriptor.hpp"

#include <unistd.h>

namespace headrace::detail {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

}  // namespace headrace::detail

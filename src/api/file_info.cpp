// `file_info`: binds a file's settings, and describes its contents.
#include <headrace/file_info.hpp>

#include "base/settings.hpp"
#include "formats/file_description.hpp"

namespace headrace {

std::string file_info(const Settings& file) {
  return detail::describe_contents("input",
                                   detail::bind<detail::FileSettings>({"input", "file", file}));
}

}  // namespace headrace

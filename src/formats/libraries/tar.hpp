// Finds the files in a tar archive, so that they can be read where they lie.
#pragma once

#include <map>
#include <string>

#include "formats/stored_samples.hpp"

namespace headrace::detail {

// The regular files, by their paths. The last may reach past the end of an archive that is cut off.
std::map<std::string, Stretch> tar_members(const InputFile& file);

// Refuses a stretch of text that is past 64 MiB or past the file's end.
std::string text_in(const InputFile& file, Stretch stretch);

}  // namespace headrace::detail

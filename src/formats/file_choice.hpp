// Picks the dataset, the channel and the axis that a user's settings name.
#pragma once

#include "formats/file_contents.hpp"
#include "formats/file_settings.hpp"

namespace headrace::detail {

// Whether this is one array of rows and columns, either of which may be its traces.
bool is_table(const StoredArray& array);

// Opens the chosen part, turned so that samples run along its last axis. Where the file has several
// readings, the `InputError` lists them and names the setting.
StoredArray choose_part(const InputFile& file, const FileContents& contents,
                        const FileSettings& settings, const ReadRequest& request);

}  // namespace headrace::detail

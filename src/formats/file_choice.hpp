// Picks the dataset, the channel and the axis that a user's settings name.
#pragma once

#include "formats/file_contents.hpp"
#include "formats/file_settings.hpp"

namespace headrace::detail {

// Whether this is one array of rows and columns, either of which may be its traces.
bool is_table(const StoredArray& array);

// Of a stack of frames whose axes have no names: the last long one between the first and a frame's.
std::optional<std::size_t> stack_channel_axis(const std::vector<u64>& lengths);

// The axis along which `channel` picks from an array. For traces it is the one of the last two
// along which samples do not run. Without `axis`, they run the longer way.
std::optional<std::size_t> channel_axis(const StoredArray& array, SampleAxis axis,
                                        RecordKind record_kind);

// Opens the chosen part, turned so that samples run along its last axis. Where the file has several
// readings, the `InputError` lists them and names the setting.
StoredArray choose_part(const InputFile& file, const FileContents& contents,
                        const FileSettings& settings, const ReadRequest& request);

}  // namespace headrace::detail

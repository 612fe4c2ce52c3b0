// The readers of instruments' own binary formats, and the tests for those that have no magic.
#pragma once

#include "formats/file_contents.hpp"
#include "formats/file_settings.hpp"

namespace headrace::detail {

bool is_lecroy(InputFile& file, const FileSettings& settings);
bool is_wavedump(InputFile& file, const FileSettings& settings);
bool is_compass(InputFile& file, const FileSettings& settings);

// Each is a `FormatReader`. All but WaveDump's seek.
FileContents read_lecroy(InputFile& file, const FileSettings&, const ReadRequest&);
FileContents read_tektronix_isf(InputFile& file, const FileSettings&, const ReadRequest&);
FileContents read_tektronix_wfm(InputFile& file, const FileSettings&, const ReadRequest&);
FileContents read_keysight_bin(InputFile& file, const FileSettings&, const ReadRequest&);
FileContents read_wavedump(InputFile& file, const FileSettings& settings, const ReadRequest&);
FileContents read_compass(InputFile& file, const FileSettings&, const ReadRequest&);

}  // namespace headrace::detail

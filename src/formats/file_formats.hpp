// Tells a file's format, and calls its reader. Sources, array parameters and `headrace info` all
// use this, so a row that is added to the table in file_formats.cpp serves them all.
#pragma once

#include <string_view>
#include <vector>

#include "base/input_file.hpp"
#include "base/node_error.hpp"
#include "formats/file_contents.hpp"
#include "formats/file_settings.hpp"

namespace headrace::detail {

// Gets the file at its first byte, which outlives the result. Throws `InputError`.
using FormatReader = FileContents (*)(InputFile& file, const FileSettings& settings,
                                      const ReadRequest& request);

struct FileFormat {
  const char* name;  // completes "The file is ..."
  // The file starts with one of `magics`, if there are any, and passes `test`, if there is one.
  std::vector<std::string_view> magics = {};
  bool (*test)(InputFile& file, const FileSettings& settings) = nullptr;

  // A row has a reader in the core, or one that needs a library, or advice on what to do instead.
  FormatReader read = nullptr;
  const char* option = nullptr;   // names the `LibraryReader`, and with HEADRACE_ its CMake option
  const char* library = nullptr;  // what to install
  const char* advice = nullptr;

  // The reader may seek, and the file starts at position 0. A pipe is first copied to a file.
  bool seeks = false;
  bool is_guess = false;  // raw samples may pass `test`
};

// A reader that needs a library lies outside the core, in headrace::images. It makes itself known
// by a constant of this type at namespace scope.
class LibraryReader {
 public:
  LibraryReader(const char* option, FormatReader read) noexcept;

  // Null if the program has none.
  static FormatReader find(std::string_view option);

 private:
  const char* option_;
  FormatReader read_;
  const LibraryReader* next_;
};

// The other file of a SigMF pair, which is an input too. Empty for any other path.
std::string companion_of(const std::string& path);

// Null for a raw file. It only peeks.
const FileFormat* format_of(InputFile& file, const FileSettings& settings);

// How to overrule a format that was guessed. Empty for any other.
std::string guess_notice(const FileFormat& format, const FileSettings& settings);

// Calls `read`, and adds that notice to its error.
template <class Read>
auto naming_guess(const InputFile& file, const FileFormat& format, const FileSettings& settings,
                  Read read) {
  try {
    return read();
  } catch (const NodeError& error) {
    const std::string notice = guess_notice(format, settings);
    if (notice.empty()) throw;
    refuse(file.node(), error.details().problem + " (" + notice + ")");
  }
}

// Has at least one dataset. Refuses a format that is not read, or not by this build.
FileContents read_contents(InputFile& file, const FileFormat& format, const FileSettings& settings,
                           const ReadRequest& request);

// For a file of no known format, of which the user has not said that it is raw.
[[noreturn]] void refuse_unknown(InputFile& file, RecordKind record_kind);

}  // namespace headrace::detail

// libFuzzer's entry points. HEADRACE_FUZZ_TARGET names one of the targets.
#include "target.hpp"

namespace headrace::detail::fuzzing {
namespace {

Target chosen_target() {
  const char* name = secure_getenv("HEADRACE_FUZZ_TARGET");
  for (const auto& targets : {file_targets(), pipeline_targets(), protocol_targets()}) {
    const auto found = std::ranges::find(targets, name != nullptr ? name : "", &Target::name);
    if (found != targets.end()) return *found;
  }
  expect(false, "a target's name in HEADRACE_FUZZ_TARGET");
  return {};
}

}  // namespace
}  // namespace headrace::detail::fuzzing

// cfitsio does not free a tile that it refuses.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:imcomp_decompress_tile"; }

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto target = headrace::detail::fuzzing::chosen_target();
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (bytes.starts_with(target.start)) target.run(bytes);
  return 0;
}

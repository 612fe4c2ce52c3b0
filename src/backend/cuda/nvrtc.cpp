// Finds and loads an NVRTC that suits the driver, and calls it.
#include "backend/cuda/nvrtc.hpp"

#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>

#include "backend/compilations.hpp"
#include "backend/cuda/driver.hpp"
#include "backend/cuda/executor.hpp"
#include "base/fork_lock.hpp"
#include "base/load_symbol.hpp"
#include "base/text.hpp"

// clang-format off
#define HEADRACE_NVRTC_CALLS(CALL)                                                               \
  CALL(nvrtcVersion) CALL(nvrtcGetErrorString) CALL(nvrtcCreateProgram)                          \
  CALL(nvrtcDestroyProgram) CALL(nvrtcCompileProgram) CALL(nvrtcGetProgramLogSize)               \
  CALL(nvrtcGetProgramLog) CALL(nvrtcGetCUBINSize) CALL(nvrtcGetCUBIN) CALL(nvrtcGetPTXSize)     \
  CALL(nvrtcGetPTX) CALL(nvrtcGetNumSupportedArchs) CALL(nvrtcGetSupportedArchs)
// clang-format on

#define HEADRACE_LOAD_NVRTC_CALL(name) \
  load_symbol<CudaAbsent>(library, #name, calls.name, "the CUDA installation");

namespace headrace::detail {
namespace {

// A driver runs the code of any NVRTC whose major version is not above its own. Every call that is
// loaded here has the same name and meaning in both of these, whichever the headers are from.
struct CudaRelease {
  int major;
  const char* extra;  // of the Python package

  std::string library() const { return "libnvrtc.so." + std::to_string(major); }
};
constexpr std::array<CudaRelease, 2> cuda_releases{{{13, "nvrtc"}, {oldest_cuda, "nvrtc12"}}};

struct Nvrtc {
  HEADRACE_NVRTC_CALLS(HEADRACE_DECLARE_CALL)
  NvrtcFacts facts;

  void check(nvrtcResult result, const char* action) const {
    if (result == NVRTC_SUCCESS) return;
    throw Error(std::string("cannot ") + action + ": " + nvrtcGetErrorString(result));
  }
};

// The folders of HEADRACE_NVRTC_PATH come first, in their order, whichever release they hold.
void* open_named(std::span<const CudaRelease> releases) {
  const char* named = secure_getenv("HEADRACE_NVRTC_PATH");
  for (const std::string_view folder : split(named != nullptr ? named : "", ":")) {
    for (const CudaRelease& release : releases) {
      const std::string path = std::string(folder) + "/" + release.library();
      if (folder.empty() || access(path.c_str(), F_OK) != 0) continue;
      if (void* library = dlopen(path.c_str(), RTLD_NOW)) return library;
      // NOLINTNEXTLINE(concurrency-mt-unsafe): its text is per thread.
      throw CudaAbsent(std::string(dlerror()) + "; correct HEADRACE_NVRTC_PATH");
    }
  }
  return nullptr;
}

// On the loader's path, or else in a toolkit.
void* open_installed(const CudaRelease& release) {
  if (void* library = dlopen(release.library().c_str(), RTLD_NOW)) return library;
  std::vector<std::string> folders{HEADRACE_NVRTC_DIR};
  for (const std::string& toolkit : toolkit_folders(release.major))
    folders.push_back(toolkit + "/lib64");
  std::erase(folders, "");
  for (const std::string& folder : folders) {
    if (void* library = dlopen((folder + "/" + release.library()).c_str(), RTLD_NOW))
      return library;
  }
  return nullptr;
}

// Without a driver, kernels are only compiled, and any release will do.
void* open_nvrtc() {
  const std::optional<int> version = driver_version();
  const bool is_older = version && *version / 1000 == oldest_cuda;
  const auto releases = std::span(cuda_releases).subspan(is_older ? 1 : 0);
  if (void* library = open_named(releases)) return library;
  for (const CudaRelease& release : releases) {
    if (void* library = open_installed(release)) return library;
  }
  const CudaRelease& wanted = releases.front();
  throw CudaAbsent(wanted.library() + (is_older ? ", which this driver needs," : "") +
                   " was not found; install a CUDA " + std::to_string(wanted.major) +
                   " toolkit or, for Python, headrace[" + wanted.extra +
                   "], or name its folder in HEADRACE_NVRTC_PATH");
}

std::string library_folder(const Nvrtc& calls) {
  Dl_info place{};
  if (dladdr(reinterpret_cast<void*>(calls.nvrtcVersion), &place) == 0) return "";
  std::error_code error;
  return std::filesystem::absolute(place.dli_fname, error).parent_path();
}

// NVRTC opens this library by its name, and some releases do not look in their own folder. If it
// is not there either, the loader's path may still have it.
void open_builtins(const NvrtcFacts& facts) {
  const std::string path = facts.folder + "/libnvrtc-builtins.so." + std::to_string(facts.major) +
                           "." + std::to_string(facts.minor);
  dlopen(path.c_str(), RTLD_NOW);
}

Nvrtc load_nvrtc() {
  void* library = open_nvrtc();
  Nvrtc calls{};
  HEADRACE_NVRTC_CALLS(HEADRACE_LOAD_NVRTC_CALL)
  NvrtcFacts& facts = calls.facts;
  calls.check(calls.nvrtcVersion(&facts.major, &facts.minor), "ask NVRTC for its version");
  int count = 0;
  calls.check(calls.nvrtcGetNumSupportedArchs(&count), "ask NVRTC for its GPUs");
  facts.architectures.resize(count);
  calls.check(calls.nvrtcGetSupportedArchs(facts.architectures.data()), "ask NVRTC for its GPUs");
  facts.folder = library_folder(calls);
  open_builtins(facts);
  return calls;
}

const Nvrtc& nvrtc_calls() {
  const ForkLock lock;
  static const Nvrtc calls = load_nvrtc();
  return calls;
}

// NVRTC has locks of its own. A child that is forked during a compilation finds them held for ever.
class NvrtcCall {
 public:
  NvrtcCall() {
    if (is_cut_short) throw CudaAbsent("NVRTC was at work when this process was forked");
    ++under_way;
  }
  NvrtcCall(const NvrtcCall&) = delete;
  NvrtcCall& operator=(const NvrtcCall&) = delete;
  ~NvrtcCall() { --under_way; }

 private:
  static inline std::atomic<int> under_way = 0;
  static inline bool is_cut_short = false;  // changes only while the process has one thread
  [[maybe_unused]] static inline const int registered =
      pthread_atfork(nullptr, nullptr, [] { is_cut_short = under_way != 0; });
};

template <class Items, class Get>
std::vector<const char*> pointers(const Items& items, Get get) {
  std::vector<const char*> result(items.size());
  std::ranges::transform(items, result.begin(), get);
  return result;
}

}  // namespace

std::string NvrtcFacts::name() const {
  return "NVRTC " + std::to_string(major) + "." + std::to_string(minor);
}

const NvrtcFacts& nvrtc() { return nvrtc_calls().facts; }

std::vector<std::string> toolkit_folders(int major) {
  std::vector<std::string> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* toolkit = secure_getenv(variable); toolkit != nullptr && *toolkit != 0) {
      folders.emplace_back(toolkit);
    }
  }
  folders.insert(folders.end(),
                 {"/usr/local/cuda", "/usr/local/cuda-" + std::to_string(major), "/opt/cuda"});
  return folders;
}

NvrtcOutput run_nvrtc(const NvrtcInput& input) {
  const Nvrtc& calls = nvrtc_calls();
  const NvrtcCall call;
  const Compilation compilation;
  nvrtcProgram program = nullptr;
  calls.check(
      calls.nvrtcCreateProgram(
          &program, input.text.c_str(), "plan.cu", int(input.headers.size()),
          pointers(input.headers, [](const auto& each) { return each.second.c_str(); }).data(),
          pointers(input.headers, [](const auto& each) { return each.first.c_str(); }).data()),
      "start NVRTC");
  const std::unique_ptr<nvrtcProgram, decltype(calls.nvrtcDestroyProgram)> owner(
      &program, calls.nvrtcDestroyProgram);

  auto options = pointers(input.options, [](const std::string& s) { return s.c_str(); });
  // From 12.9 on NVRTC has a cache of its own, whose hits lack the assembler's report.
  if (calls.facts.major > 12 || calls.facts.minor >= 9) options.push_back("--no-cache");
  const nvrtcResult result =
      calls.nvrtcCompileProgram(program, int(options.size()), options.data());

  const auto read = [&](auto get_size, auto get) {
    std::size_t size = 0;
    calls.check(get_size(program, &size), "read NVRTC's output");
    std::string bytes(size, '\0');
    if (size != 0) calls.check(get(program, bytes.data()), "read NVRTC's output");
    return bytes;
  };
  std::string log = read(calls.nvrtcGetProgramLogSize, calls.nvrtcGetProgramLog);
  std::erase(log, '\0');
  if (result == NVRTC_ERROR_COMPILATION) return {log, "", ""};
  // Any other failure is the installation's, not the stage's.
  if (result != NVRTC_SUCCESS) {
    throw Error("cannot use " + calls.facts.name() + ": " + calls.nvrtcGetErrorString(result) +
                ", " + printable(log.substr(0, log.find('\n'))) +
                "; install it again, or name another in HEADRACE_NVRTC_PATH");
  }
  return {log, read(calls.nvrtcGetPTXSize, calls.nvrtcGetPTX),
          read(calls.nvrtcGetCUBINSize, calls.nvrtcGetCUBIN)};
}

}  // namespace headrace::detail

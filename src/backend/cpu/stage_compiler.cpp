// Runs the C++ compiler in a temporary folder, caches the shared object, and loads it from memory.
#include "backend/cpu/stage_compiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <map>
#include <system_error>

#include "backend/compilations.hpp"
#include "backend/compiler_text.hpp"
#include "backend/cpu/without_cuda.hpp"
#include "backend/embedded_headers.hpp"
#include "backend/kernel_cache.hpp"
#include "backend/source_files.hpp"
#include "backend/users_header.hpp"
#include "base/fork_lock.hpp"
#include "base/settings.hpp"

namespace headrace::detail {
namespace {

namespace fs = std::filesystem;

constexpr u64 max_header_bytes = u64{16} << 20;

// $CXX, which may have flags, and those that every stage gets.
std::vector<std::string> compiler_command() {
  const char* named = secure_getenv("CXX");
  std::vector<std::string> words;
  for (const std::string_view word : split(named != nullptr ? named : "", " \t")) {
    if (!word.empty()) words.emplace_back(word);
  }
  if (words.empty()) words.emplace_back("c++");
  words.insert(words.end(), {"-std=c++20", "-w", "-O3", "-ffp-contract=off", "-fno-trapping-math",
                             "-fno-math-errno", "-fPIC", "-fvisibility=hidden"});
  return words;
}

// The files that a rule for make depends on. In a rule, a backslash continues a line or protects a
// blank or a '#'.
std::vector<std::string> prerequisites_in(std::string_view rule) {
  std::vector<std::string> files(1);
  for (u64 at = rule.find(':') + 1; at < rule.size(); ++at) {
    const std::string_view pair = rule.substr(at, 2);
    if (pair == "\\ " || pair == "\\\t" || pair == "\\#" || pair == "$$") {
      files.back() += rule[++at];
    } else if (pair == "\\\n" || rule[at] == ' ' || rule[at] == '\n') {
      files.emplace_back();
    } else {
      files.back() += rule[at];
    }
  }
  std::erase(files, "");
  return files;
}

std::string cure_for_cuda_code(const std::string& error, bool mentions_cuda_only) {
  if (mentions_cuda_only) {
    return "; if that is CUDA code, put #ifdef __CUDACC__ and #endif around it";
  }
  // The place and the lead are left out, since a folder may have any name.
  const std::string_view problem = std::string_view(error).substr(error.find("for the CPU"));
  constexpr std::array words{"__device__", "__global__", "__shared__",        "__sync",
                             "__shfl",     "threadIdx",  "blockIdx",          "blockDim",
                             "cub/",       "cuda",       "cooperative_groups"};
  const auto is_named = [&](const char* word) { return problem.find(word) != std::string::npos; };
  if (std::ranges::none_of(words, is_named)) return "";
  return "; a stage with CUDA code needs the member static constexpr bool cuda_only = true";
}

// A private folder with Headrace's headers, so that an installed library needs none on disk.
class BuildFolder {
 public:
  BuildFolder() {
    std::string name = fs::temp_directory_path() / "headrace-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) fail();
    folder_ = name;
  }
  BuildFolder(const BuildFolder&) = delete;
  BuildFolder& operator=(const BuildFolder&) = delete;
  ~BuildFolder() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  void write(const std::string& name, std::string_view text) const {
    fs::create_directories((folder_ / name).parent_path());
    if (!(std::ofstream(folder_ / name) << text << std::flush)) fail();
  }

  // Writes what `plan.cpp` needs to give the stage's code.
  void write_plan(const StageSource& source, const HeaderOutline& outline, Dtype sample) {
    for (const EmbeddedHeader& header : embedded_headers()) write(header.name, header.text);
    inputs_ = {"-I",
               folder_,
               "-include",
               folder_ / "headrace/detail/engine/cpu_stage_code.hpp",
               "-include",
               folder_ / "headrace/detail/stage/prelude.hpp",
               folder_ / "plan.cpp"};
    std::string text;
    std::string type = source.type;
    if (outline.needs_namespace()) {
      text = outline.in_namespace("headrace_user", {source.path}) +
             alias_in("headrace_user", "HeadraceStage", type);
      type = "headrace_user::HeadraceStage";
    } else {
      inputs_.insert(inputs_.end(), {"-include", source.path});
    }
    write("plan.cpp",
          text +
              "extern \"C\" [[gnu::visibility(\"default\")]] const void* headrace_stage() {\n"
              "  return headrace::detail::code_of<::" +
              type + ", " + type_name(sample) + ">();\n}\n");
    has_cuda_code_ = outline.mentions_cuda_only;
    if (!has_cuda_code_) return;
    inputs_.emplace_back("-D__align__(bytes)=__attribute__((aligned(bytes)))");
    for (const std::string& library : outline.libraries) {
      if (is_cuda_header(library) && !library.ends_with('/')) write(library, "");
    }
  }

  std::string shared_object() const {
    if (!has_cuda_code_) return compile(inputs_, {"-shared"});
    write("plan.ii", without_cuda(compile(inputs_, {"-E"})));
    return compile({folder_ / "plan.ii"}, {"-shared"});
  }

  // Sets the source's files, and returns the cache key: all that its object depends on. With its
  // macros, the preprocessed text tells the compiler's version and the processor that it compiles
  // for.
  std::string key_of(StageSource& source) const {
    const std::string text =
        compile(inputs_, {"-E", "-P", "-dD", "-MMD", "-MT", "x", "-MF", folder_ / "rule"});
    std::vector<std::string> paths = prerequisites_in(contents_of(folder_ / "rule"));
    // The files in this folder are about to be removed.
    std::erase_if(paths,
                  [&](const std::string& path) { return path.starts_with(folder_.native()); });
    paths.insert(paths.begin(), source.path);
    SourceFiles files = read_sources(paths);
    source.files = std::move(files.paths);
    source.contents = std::move(files.contents);
    return joined(compiler_command(), " ") + "\n" + digest(text) + source.contents;
  }

 private:
  // Returns the output. No shell is involved.
  std::string compile(const std::vector<std::string>& inputs,
                      const std::vector<std::string>& options) const {
    const fs::path output = folder_ / "output";
    std::vector<std::string> words = compiler_command();
    words.insert(words.end(), inputs.begin(), inputs.end());
    words.insert(words.end(), {"-o", output});
    words.insert(words.end(), options.begin(), options.end());
    // A program that ignores SIGCHLD, or reaps every child, leaves no exit status to be had. A
    // compiler that fails leaves no output, though.
    fs::remove(output);
    if (!run(words) || !fs::exists(output)) {
      const std::string error = compile_error("the CPU", contents_of(folder_ / "log"));
      throw InputError(error + cure_for_cuda_code(error, has_cuda_code_));
    }
    return contents_of(output);
  }

  [[noreturn]] static void fail() {
    throw Error("cannot write a temporary file: " + last_error() +
                "; set TMPDIR to a folder with room");
  }

  // False if the compiler is known to have failed.
  bool run(std::vector<std::string>& words) const {
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    // Messages are read here, so they must not be translated.
    std::string plain = "LC_ALL=C";
    std::vector<char*> environment{plain.data()};
    for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
    environment.push_back(nullptr);

    const Compilation compilation;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, (folder_ / "log").c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    // The compiler waits for children of its own.
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    pid_t child = 0;
    const int error = posix_spawnp(&child, arguments[0], &files, &attributes, arguments.data(),
                                   environment.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) {
      throw Error("cannot run the C++ compiler " + in_quotes(words[0]) + ": " +
                  std::generic_category().message(error) + "; install g++, or name another in CXX");
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0;
  }

  fs::path folder_;
  std::vector<std::string> inputs_;  // the arguments that name what is compiled
  bool has_cuda_code_ = false;
};

// Loads the object from memory, since the cache and the temporary folder may both forbid running
// code. The caller holds a `ForkLock`.
const StageCode* load(const std::string& object) {
  const int file = memfd_create("headrace-stage", MFD_CLOEXEC);
  if (file < 0 || write(file, object.data(), object.size()) != i64(object.size())) {
    throw Error("cannot load a stage: " + last_error());
  }
  // The loader knows an object by its path, so the descriptor stays open. A program may still close
  // an earlier one, as a daemon does, and this one's number then needs another spelling.
  std::string path = "/proc/self/fd/" + std::to_string(file);
  while (dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr) path.insert(0, "/");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "headrace_stage") : nullptr;
  if (entry == nullptr) {
    const std::string reason = dlerror();  // NOLINT(concurrency-mt-unsafe): its text is per thread.
    close(file);
    throw InputError("cannot load a stage: " + reason + "; define all that it calls in its header");
  }
  return reinterpret_cast<const StageCode* (*)()>(entry)();
}

// Each key's object is loaded once. Without an object, null unless that has happened.
const StageCode* loaded_code(const std::string& key, const std::optional<std::string>& object) {
  const ForkLock lock;
  static std::map<std::string, const StageCode*> loaded;
  const StageCode*& code = loaded[key];
  if (code == nullptr && object) code = load(*object);
  return code;
}

const StageCode* build(const BuildFolder& build_folder, StageSource& source) {
  const std::string key = build_folder.key_of(source);
  const KernelCache cache;
  if (const StageCode* code = loaded_code(key, cache.load(key))) return code;
  const std::string object = build_folder.shared_object();
  read_again(source.files, source.contents);
  // Only what loads is kept.
  const StageCode* code = loaded_code(key, object);
  cache.store(key, object);
  return code;
}

// The name goes into source text, so it can be nothing but a name, with any template arguments.
void check_name(const std::string& node, const std::string& type) {
  i32 open = 0;
  const auto fits = [&](unsigned char c) {
    open += i32{c == '<'} - i32{c == '>'};
    return open >= 0 && (std::isalnum(c) != 0 || c == '_' || c == ':' || c == '<' || c == '>' ||
                         (open > 0 && (c == ',' || c == ' ')));
  };
  if (type.empty() || !std::ranges::all_of(type, fits) || open != 0) {
    refuse(node, "`type` " + in_quotes(type) + " is not a C++ name; give the struct's");
  }
}

std::string locate(const std::string& node, const std::string& path) {
  std::error_code error;
  const fs::path whole = fs::canonical(path, error);
  const u64 bytes = error ? 0 : fs::file_size(whole, error);
  if (error || !std::ifstream(whole)) {
    refuse(node, "`header` " + in_quotes(path) + " cannot be read" +
                     (error ? ": " + error.message() : "") + "; check the path");
  }
  if (bytes > max_header_bytes) {
    refuse(node, "`header` " + in_quotes(path) + " is past the limit of 16 MiB");
  }
  return whole;
}

}  // namespace

FoundCode build_stage(const std::string& node, const std::string& type, const std::string& path,
                      Dtype sample) {
  check_name(node, type);
  FoundCode found{nullptr, {type, {}, locate(node, path), ""}};
  found.source.files = read_sources({found.source.path}).paths;
  HeaderOutline outline;
  outline.add(found.source);
  BuildFolder build_folder;
  build_folder.write_plan(found.source, outline, sample);

  try {
    found.code = lasting(build(build_folder, found.source));
  } catch (const InputError& error) {
    refuse(node, error.what());
  }
  return found;
}

}  // namespace headrace::detail

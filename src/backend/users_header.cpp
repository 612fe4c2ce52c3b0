// Reads the names that a user's header declares, and compares them with Headrace's.
#include "backend/users_header.hpp"

#include <cctype>
#include <filesystem>

#include "backend/embedded_headers.hpp"
#include "backend/source_files.hpp"
#include "base/fork_lock.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

// Those of every header that a kernel may be compiled from, whether or not a plan has that stage.
// So a header has one meaning in all plans, and on both processors.
CppNames read_headrace_names() {
  CppNames names{"detail"};
  for (const EmbeddedHeader& header : embedded_headers()) {
    const std::vector<std::string_view> tokens = cpp_tokens(header.text);
    for (const CppDeclaration& outer : declarations_in(tokens)) {
      if (outer.head.size() != 2 || !has_run(outer.head, {"namespace", "headrace"})) continue;
      for (const CppDeclaration& inner : flat_declarations_in(outer.members()))
        for (const std::string_view name : inner.names) names.emplace(name);
    }
  }
  return names;
}

const CppNames& headrace_names() {
  const ForkLock lock;
  static const CppNames names = read_headrace_names();
  return names;
}

// Whether it opens a library's namespace, or specialises a template of one.
bool adds_to_library(const CppDeclaration& declaration) {
  const bool is_specialisation = declaration.all[0] == "template" &&
                                 (declaration.kind == CppDeclaration::Kind::type ||
                                  (declaration.all.size() > 2 && declaration.all[2] == ">"));
  if (!is_specialisation && declaration.kind != CppDeclaration::Kind::name_space) return false;
  const CppTokens head = declaration.head;
  const auto end =
      std::ranges::find_if(head, [](auto token) { return is_among(token, {"(", "=", ":"}); });
  return has_any({head.begin(), end}, {"std", "headrace", "cub", "cuda", "thrust"});
}

// The names that follow a `::` which no class or namespace comes before.
CppNames names_from_the_top(CppTokens tokens) {
  CppNames names;
  for (std::size_t at = 1; at + 1 < tokens.size(); ++at) {
    if (tokens[at] != "::") continue;
    const std::string_view before = tokens[at - 1];
    const auto last = static_cast<unsigned char>(before.back());
    if (is_among(before, {"return", "const", "using", "else", "typename", "public"}) ||
        (std::isalnum(last) == 0 && last != '_' && last != '>')) {
      names.emplace(tokens[at + 1]);
    }
  }
  return names;
}

bool declares_extern_shared(CppTokens tokens) {
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at] != "extern") continue;
    const CppTokens rest = tokens.subspan(at);
    const auto end =
        std::ranges::find_if(rest, [](auto token) { return is_among(token, {";", "{"}); });
    if (has_any({rest.begin(), end}, {"__shared__"})) return true;
  }
  return false;
}

}  // namespace

bool is_cuda_header(std::string_view name) {
  constexpr std::array starts{"cuda",       "cub/",    "thrust/", "nv/",   "cooperative_groups",
                              "curand",     "device_", "vector_", "mma.h", "math_constants.h",
                              "cuComplex.h"};
  return name.find("..") == std::string_view::npos &&
         std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
}

bool have_any_in_common(const CppNames& some, const CppNames& others) {
  return std::ranges::any_of(some, [&](const std::string& name) { return others.contains(name); });
}

void HeaderOutline::add(const StageSource& source) {
  CppNames from_the_top;
  const auto read = [&](const std::string& file, std::string_view text, auto is_users) {
    files.insert(file);
    for (const std::string_view name : includes_in(text)) {
      if (!name.empty() && !is_users(name)) libraries.emplace(name);
    }
    const std::vector<std::string_view> tokens = cpp_tokens(text);
    for (const CppDeclaration& declaration : flat_declarations_in(tokens)) {
      for (const std::string_view name : declaration.names) names.emplace(name);
      must_stay_global |= adds_to_library(declaration);
    }
    from_the_top.merge(names_from_the_top(tokens));
    mentions_cuda_only |= has_any(tokens, {"cuda_only"});
    has_extern_shared |= declares_extern_shared(tokens);
  };
  for (const std::string& file : source.files) {
    read(file, contents_of(file), [&](std::string_view name) {
      std::error_code error;
      return is_regular_file(std::filesystem::path(file).parent_path() / name, error);
    });
  }
  for (const CompiledStage::Header& header : source.headers) {
    read(header.name, header.text != nullptr ? header.text : "", [&](std::string_view name) {
      return std::ranges::any_of(source.headers, [&](auto other) { return other.name == name; });
    });
  }
  must_stay_global |= have_any_in_common(from_the_top, names);
}

void HeaderOutline::add(const HeaderOutline& other) {
  files.insert(other.files.begin(), other.files.end());
  libraries.insert(other.libraries.begin(), other.libraries.end());
  names.insert(other.names.begin(), other.names.end());
  must_stay_global |= other.must_stay_global;
  mentions_cuda_only |= other.mentions_cuda_only;
  has_extern_shared |= other.has_extern_shared;
}

bool HeaderOutline::needs_namespace(const CppNames& taken) const {
  return !must_stay_global &&
         (have_any_in_common(names, headrace_names()) || have_any_in_common(names, taken));
}

// An include may stand under an `#if`, and be meant for the other compiler.
std::string HeaderOutline::in_namespace(const std::string& name,
                                        const std::vector<std::string>& headers) const {
  std::string text;
  for (const std::string& library : libraries) {
    text += is_cuda_header(library) ? "#if defined(__CUDACC__) && " : "#if ";
    text.append("__has_include(<").append(library).append(">)\n");
    text.append("#include <").append(library).append(">\n#endif\n");
  }
  text += "namespace " + name + " {\nHEADRACE_USE_GLOBAL_FUNCTIONS\n";
  for (const std::string& header : headers) {
    const bool has_quote = header.find('"') != std::string::npos;
    text += has_quote ? "#include <" + header + ">\n" : "#include \"" + header + "\"\n";
  }
  return text + "}\n";
}

std::string alias_in(const std::string& name_space, const std::string& alias,
                     const std::string& type) {
  return "namespace " + name_space + " { using " + alias + " = " + type + "; }\n";
}

}  // namespace headrace::detail

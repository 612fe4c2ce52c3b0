// Walks the namespaces and classes of a text, and blanks out the declarations that are CUDA's.
#include "backend/cpu/without_cuda.hpp"

#include "backend/cpp_outline.hpp"

namespace headrace::detail {
namespace {

class CudaRemover {
 public:
  explicit CudaRemover(std::string text)
      : original_(std::move(text)), tokens_(cpp_tokens(original_)), text_(original_) {}

  std::string remove() && {
    // Breadth first, so that a stage is known before any function that is defined outside it.
    std::vector<CppDeclaration> declarations = declarations_in(tokens_);
    for (std::size_t next = 0; next < declarations.size(); ++next) {
      const CppDeclaration declaration = declarations[next];
      if (is_gpu_only(declaration)) blank(declaration.all);
      if (declaration.kind == Kind::function || declaration.kind == Kind::other) continue;
      if (!has_any(declaration.block, {"cuda_only", "__device__", "__global__", "__shared__",
                                       "__constant__", "cub", "cooperative_groups", "nvcuda"})) {
        continue;
      }
      std::vector<CppDeclaration> members = declarations_in(declaration.members());
      if (declaration.kind == Kind::type) remove_stage_function(declaration, members);
      declarations.insert(declarations.end(), members.begin(), members.end());
    }
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      // The C library has `__attribute__((__noinline__))`.
      if (is_among(tokens_[at], {"__host__", "__device__", "__forceinline__", "__noinline__"}) &&
          (at == 0 || tokens_[at - 1] != "(")) {
        blank({&tokens_[at], 1});
      }
    }
    return std::move(text_);
  }

 private:
  using Kind = CppDeclaration::Kind;

  static bool is_stage_function(const CppDeclaration& member) {
    return member.kind == Kind::function && member.names.size() == 1 &&
           is_among(member.names[0], {"run", "map"});
  }

  // A data member is never among these, so a stage has one layout on both processors.
  bool is_gpu_only(const CppDeclaration& declaration) const {
    const CppTokens head = declaration.head;
    if (head.empty()) return false;
    if (has_any(head, {"__device__", "__global__", "__shared__", "__constant__"}) &&
        !has_any(head, {"__host__", "constexpr"})) {
      return !is_stage_function(declaration) || has_any(head, {"__global__"}) ||
             !is_declared_by_stage(declaration);
    }
    if (is_among(head[0], {"using", "typedef", "namespace"}) && declaration.block.empty()) {
      return has_any(head, {"cub", "cuda", "thrust", "cooperative_groups", "nvcuda"});
    }
    return declaration.kind == Kind::function &&
           std::ranges::any_of(stages_, [&](const std::string& stage) {
             return has_run(head, {stage, "::", "run"}) || has_run(head, {stage, "::", "map"});
           });
  }

  bool is_declared_by_stage(const CppDeclaration& declaration) const {
    return stage_functions_.contains(declaration.all.data());
  }

  // The function stays declared, so any call of it on the CPU fails to link.
  void remove_stage_function(const CppDeclaration& type,
                             const std::vector<CppDeclaration>& members) {
    const auto says_so = [](const CppDeclaration& member) {
      return member.kind == Kind::other && (has_run(member.all, {"cuda_only", "=", "true", ";"}) ||
                                            has_run(member.all, {"cuda_only", "{", "true", "}"}));
    };
    if (std::ranges::none_of(members, says_so)) return;
    if (!type.names.empty()) stages_.emplace(type.names[0]);
    for (const CppDeclaration& member : members) {
      if (!is_stage_function(member)) continue;
      stage_functions_.insert(member.all.data());
      // The type of an `auto` result comes from the body.
      const bool deduces =
          has_run(member.head, {"auto", "map"}) && !has_run(member.head, {"-", ">"});
      if (member.block.empty() || deduces) continue;
      blank(member.block);
      text_[place_of(member.block[0])] = ';';
    }
  }

  std::size_t place_of(std::string_view token) const {
    return std::size_t(token.data() - original_.data());
  }

  // Spares the preprocessor's line markers, such as `# 12 "mine.hpp"`.
  void blank(CppTokens tokens) {
    const std::size_t end = place_of(tokens.back()) + tokens.back().size();
    bool in_marker = false;
    for (std::size_t at = place_of(tokens[0]); at < end; ++at) {
      if (original_[at] == '\n') {
        in_marker = original_.compare(at + 1, 2, "# ") == 0;
      } else if (!in_marker) {
        text_[at] = ' ';
      }
    }
  }

  const std::string original_;
  const std::vector<std::string_view> tokens_;  // of `original_`
  std::string text_;
  CppNames stages_;                                    // that are `cuda_only`
  std::set<const std::string_view*> stage_functions_;  // the first token of each
};

}  // namespace

std::string without_cuda(std::string text) { return CudaRemover(std::move(text)).remove(); }

}  // namespace headrace::detail

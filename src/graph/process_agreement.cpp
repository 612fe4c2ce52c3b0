// Fingerprints a stage's arrays and headers, and compares two fingerprints.
#include "graph/process_agreement.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/settings.hpp"

namespace headrace::detail {
namespace {

// FNV-1a, which is the same on every machine. It only has to find mistakes, since an attacker lacks
// the link's key.
std::string checksum_text(std::string_view bytes) {
  u64 sum = 0xcbf29ce484222325;
  for (const char byte : bytes) sum = (sum ^ u8(byte)) * 0x100000001b3;
  std::array<char, 16> digits{};
  return "checksum " +
         std::string(digits.begin(), std::to_chars(digits.begin(), digits.end(), sum, 16).ptr);
}

class ArrayFingerprint final : public Declare {
 public:
  explicit ArrayFingerprint(const Graph::Vertex& vertex) : vertex_(vertex) {}

  Fingerprint fingerprint;

 private:
  void visit(void* member, Kind kind, Dtype dtype, const Parameter& parameter) override {
    if (kind != Kind::array) return;
    Array<char> array;
    std::memcpy(&array, member, sizeof array);
    std::string subject = "array " + vertex_.name + "." + parameter.name;
    for (const auto& [key, value] : vertex_.settings) {
      if (is_list(value) || canonical(key) != parameter.name) continue;
      subject += " " + in_quotes(value.text());
    }
    fingerprint[subject] =
        counted(array.size(), "number") +
        (array.columns() == 0 ? "" : " in rows of " + number_text(array.columns())) + " with " +
        checksum_text({array.data(), u64{array.size()} * size_of(dtype)});
  }

  const Graph::Vertex& vertex_;
};

}  // namespace

std::string text_or_checksum(std::string_view text) {
  return text.size() <= 40 ? std::string(text) : "text with " + checksum_text(text);
}

// The preprocessed text would differ with each machine's own headers, so the user's files count.
Fingerprint fingerprint_of(const Graph::Vertex& vertex, const BoundStage& stage) {
  ArrayFingerprint arrays(vertex);
  std::vector<u8> object = stage.values.object;
  stage.code->declare(object.data(), arrays);

  std::map<std::string, std::string> texts;  // by name, since folders differ between machines
  for (const std::filesystem::path path : stage.source.files) {
    texts[path.filename()] += contents_of(path);
  }
  for (const CompiledStage::Header& header : stage.source.headers) {
    if (header.text != nullptr) texts[std::filesystem::path(header.name).filename()] += header.text;
  }
  for (const auto& [name, text] : texts) {
    arrays.fingerprint["header " + in_quotes(name) + " of " + vertex.name] =
        "text with " + checksum_text(text);
  }
  return std::move(arrays.fingerprint);
}

std::optional<std::string> difference(const Fingerprint& one, const std::string& one_name,
                                      const Fingerprint& other, const std::string& other_name) {
  const auto [first, second] = std::ranges::mismatch(one, other);
  if (first == one.end() && second == other.end()) return {};
  const bool is_ones = second == other.end() || (first != one.end() && *first < *second);
  const std::string& subject = is_ones ? first->first : second->first;
  const auto value_in = [&](const Fingerprint& fingerprint) {
    return fingerprint.contains(subject) ? printable(fingerprint.at(subject)) : "absent";
  };
  return printable(subject) + " is " + value_in(one) + " in " + one_name + ", but " +
         value_in(other) + " in " + other_name;
}

}  // namespace headrace::detail

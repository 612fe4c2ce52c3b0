// Names the fields of a stage's structs in OpenCL C. Any text can name a column or a parameter,
// even a word that the compiler reserves, and none of it may become code.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace headrace::detail::opencl {

class FieldNames {
 public:
  // What to declare in the struct `owner`.
  std::string add(const std::string& owner, std::string name);
  // Lines that go before the structs.
  std::string definitions() const;
  // A body writes a field by its plain name, after `.` or `->`. This puts in the declared one.
  std::string applied_to(std::string_view body) const;

 private:
  std::set<std::string> taken_;  // as OWNER.NAME
  std::set<std::string> renamed_;
};

}  // namespace headrace::detail::opencl

# Writes OUTPUT, a C++ file that holds the text of each of HEADERS, which lie under ROOT.
set(entries "")
string(REPLACE "," ";" HEADERS "${HEADERS}")
foreach(header IN LISTS HEADERS)
  file(READ "${ROOT}/${header}" text)
  string(APPEND entries "    {\"${header}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"backend/embedded_headers.hpp\"
namespace headrace::detail {
std::span<const EmbeddedHeader> embedded_headers() {
  static const EmbeddedHeader headers[] = {
${entries}  };
  return headers;
}
}
")

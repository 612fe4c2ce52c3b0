// Opens an HDF5 file by its descriptor, walks its groups, and words the library's errors.
#include "formats/libraries/hdf5_file.hpp"

#include "base/text.hpp"
#include "formats/libraries/seekable_file.hpp"

namespace headrace::detail {
namespace {

// The innermost reason, without the details that follow it.
std::string hdf5_problem() {
  std::string text;
  const auto keep_first = [](unsigned place, const H5E_error2_t* error, void* to) -> herr_t {
    if (place == 0 && error->desc != nullptr) *static_cast<std::string*>(to) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &text);
  return text.substr(0, text.find_first_of(":,("));
}

Hdf5Id single_attribute(hid_t object, const char* name) {
  Hdf5Id attribute(H5Aexists(object, name) > 0 ? H5Aopen(object, name, H5P_DEFAULT) : -1);
  if (attribute < 0 || H5Sget_simple_extent_npoints(Hdf5Id(H5Aget_space(attribute))) != 1) {
    return Hdf5Id();
  }
  return attribute;
}

}  // namespace

// The default driver fails on a file that has no name, as a pipe's copy has.
Hdf5File::Hdf5File(InputFile& file) : file_(file) {
  const SeekableFile bytes(file);
  H5open();
  const Hdf5Id access(H5Pcreate(*H5P_CLS_FILE_ACCESS_ID_g));
  H5Pset_fapl_stdio(access);
  constexpr unsigned read_only = 0;
  hid_t opened = H5Fopen(bytes.path().c_str(), read_only, access);
  is_cut_off_ = opened < 0;
  if (is_cut_off_ && H5Pset(access, "skip_eof_check", &is_cut_off_) >= 0) {
    opened = H5Fopen(bytes.path().c_str(), read_only, access);
  }
  if (opened < 0) {
    file.refuse(
        "is an HDF5 file that is damaged, or open for writing; close it in the program that "
        "writes it, run h5clear -s on it if that was killed, or copy it again");
  }
  id_ = Hdf5Id(opened);
  hsize_t users_bytes = 0;
  H5Pget_userblock(Hdf5Id(H5Fget_create_plist(id_)), &users_bytes);
  bytes_ = bytes.size() - std::min<u64>(users_bytes, bytes.size());
}

bool Hdf5File::holds(u64 address, u64 bytes) const {
  return bytes != 0 && address <= bytes_ && bytes <= bytes_ - address;
}

std::vector<Hdf5File::Link> Hdf5File::links() const {
  std::vector<Link> found;
  const auto add = [](hid_t, const char* path, const H5L_info_t* link, void* to) -> herr_t {
    if (link->type == H5L_TYPE_SOFT) return 0;
    static_cast<std::vector<Link>*>(to)->push_back({path, link->type != H5L_TYPE_HARD});
    return 0;
  };
  if (H5Lvisit(id_, H5_INDEX_NAME, H5_ITER_INC, add, &found) < 0 &&
      (!is_cut_off_ || found.empty())) {
    refuse_damaged(found.empty() ? "/" : found.back().path);
  }
  return found;
}

Hdf5Id Hdf5File::open(const std::string& path) const {
  Hdf5Id object(H5Oopen(id_, path.c_str(), H5P_DEFAULT));
  if (object < 0) refuse_damaged(path);
  return object;
}

void Hdf5File::refuse_damaged(const std::string& path) const {
  const std::string problem = is_cut_off_ ? "" : hdf5_problem();
  // The library does not free the errors of a thread that ends.
  H5Eclear2(H5E_DEFAULT);
  file_.refuse("is cut off or damaged in " + in_quotes(path) +
               (problem.empty() ? "" : " (libhdf5 says " + in_quotes(problem) + ")") +
               "; copy or save it again");
}

std::optional<double> number_attribute(hid_t object, const char* name) {
  const Hdf5Id attribute = single_attribute(object, name);
  double number = 0;
  if (attribute < 0 || H5Aread(attribute, *H5T_NATIVE_DOUBLE_g, &number) < 0) return std::nullopt;
  return number;
}

std::string text_attribute(hid_t object, const char* name) {
  const Hdf5Id attribute = single_attribute(object, name);
  const Hdf5Id type(attribute < 0 ? -1 : H5Aget_type(attribute));
  constexpr std::size_t most_bytes = 65536;
  if (type < 0 || H5Tget_class(type) != H5T_STRING || H5Tget_size(type) > most_bytes) return "";
  std::string text;
  if (char* held = nullptr; H5Tis_variable_str(type) <= 0) {
    text.resize(H5Tget_size(type));
    H5Aread(attribute, type, text.data());
  } else if (H5Aread(attribute, type, static_cast<void*>(&held)) >= 0 && held != nullptr) {
    text = held;
    H5free_memory(held);
  }
  return text.substr(0, text.find('\0'));
}

}  // namespace headrace::detail

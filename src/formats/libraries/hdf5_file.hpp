// An HDF5 file that is open in libhdf5: its objects' paths, and their attributes.
#pragma once

#include <hdf5.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/libraries/shared_library.hpp"

namespace headrace::detail {

inline constinit SharedLibrary libhdf5(HEADRACE_LIBHDF5);
// NOLINTBEGIN(readability-identifier-naming)
HEADRACE_IMPORT(libhdf5, H5Aexists, H5Aget_space, H5Aget_type, H5Aopen, H5Aread, H5Eclear2,
                H5Eset_auto2, H5Ewalk2, H5Fget_create_plist, H5Fopen, H5Idec_ref, H5Iget_type,
                H5Lvisit, H5Oopen, H5P_CLS_FILE_ACCESS_ID_g, H5Pcreate, H5Pget_userblock, H5Pset,
                H5Pset_fapl_stdio, H5Sget_simple_extent_npoints, H5T_NATIVE_DOUBLE_g, H5Tget_class,
                H5Tget_size, H5Tis_variable_str, H5free_memory, H5open);
// NOLINTEND(readability-identifier-naming)

// Every call of the library needs this. It also keeps the library from printing on this thread.
struct Hdf5Lock : LibraryLock {
  Hdf5Lock() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }
};

// Owns an identifier of any kind. A negative one, as a failed call returns, owns nothing.
class Hdf5Id {
 public:
  explicit Hdf5Id(hid_t id = -1) : id_(id) {}
  Hdf5Id(Hdf5Id&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Hdf5Id& operator=(Hdf5Id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  // NOLINTNEXTLINE(bugprone-exception-escape): the library was loaded before this was made.
  ~Hdf5Id() {
    const Hdf5Lock lock;
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

class Hdf5File {
 public:
  struct Link {
    std::string path;  // without a leading slash
    bool is_external;
  };

  explicit Hdf5File(InputFile& file);

  const InputFile& input() const { return file_; }
  // The library reads zeros past the end of such a file, so a caller checks with `holds`.
  bool is_cut_off() const { return is_cut_off_; }
  bool holds(u64 address, u64 bytes) const;

  // Hard and external links, by name. Soft ones are left out, since they may lead to other files.
  std::vector<Link> links() const;
  Hdf5Id open(const std::string& path) const;

  // Call this at once after the call that failed, whose reason it gives.
  [[noreturn]] void refuse_damaged(const std::string& path) const;

 private:
  const InputFile& file_;
  Hdf5Id id_;
  u64 bytes_ = 0;  // from where addresses count
  bool is_cut_off_ = false;
};

// An attribute that is a single number or a single text. Empty for any other, or if there is none.
std::optional<double> number_attribute(hid_t object, const char* name);
std::string text_attribute(hid_t object, const char* name);

}  // namespace headrace::detail

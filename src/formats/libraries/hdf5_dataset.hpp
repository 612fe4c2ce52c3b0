// One dataset of an HDF5 file: the numbers in its type, and the streaming of one of them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/file_contents.hpp"
#include "formats/libraries/hdf5_file.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {

// A number in a dataset's element, or an array of them: the whole element, or a compound's member.
struct Hdf5Field {
  std::string name;
  Dtype dtype;
  bool big_endian;
  Hdf5Id type;  // reads just this field, in the file's byte order
  std::vector<u64> axes = {};
};

class Hdf5Dataset : public Decoder, public std::enable_shared_from_this<Hdf5Dataset> {
 public:
  // An object of another kind has no fields. Refuses a dataset whose samples are in other files.
  Hdf5Dataset(std::shared_ptr<const Hdf5File> file, std::string path);

  hid_t id() const { return id_; }
  const std::vector<Hdf5Field>& fields() const { return fields_; }
  Extents shape(std::size_t field) const;

  // Describes a field, which `next` then gives. The result has this as its decoder unless the field
  // lies in the file as plain bytes.
  StoredArray select(std::size_t field);
  std::span<const u8> next(std::span<u8> room) override;

 private:
  [[noreturn]] void refuse_dataset(const std::string& problem) const;
  void check_filters() const;
  void choose_band();
  bool read_band(const std::vector<hsize_t>& lengths, std::span<u8> to);
  bool is_in_file(const std::vector<hsize_t>& lengths) const;

  std::shared_ptr<const Hdf5File> file_;
  std::string path_;
  Hdf5Id id_;
  Hdf5Id creation_;
  Hdf5Id space_;
  std::vector<Hdf5Field> fields_;
  std::vector<hsize_t> axes_;
  std::vector<hsize_t> chunk_;  // all 1 unless it is chunked
  bool is_chunked_ = false;

  // A band is up to `step_` places along `axis_`, with all of the later axes.
  const Hdf5Field* field_ = nullptr;
  std::size_t axis_ = 0;
  u64 step_ = 1;
  u64 place_bytes_ = 0;
  std::vector<hsize_t> corner_;
  Hdf5Id band_space_;  // closing it would erase the reason why a read has failed
  PieceMemory band_;
};

}  // namespace headrace::detail

// Reads an array that is stored in Fortran order, with its first index fastest, in C order.
#pragma once

#include <span>
#include <vector>

#include "base/input_file.hpp"
#include "base/memory.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {

// A file is read in bands, which limits the memory used. A band has one index on each axis before
// `axis_`, a range on that axis, and all of the later axes. A band of a matrix is transposed as
// it is loaded. Any other is kept in the file's order.
class FortranArray {
 public:
  // The file must be able to seek.
  FortranArray(InputFile& file, const Extents& shape, u64 sample_bytes);

  // An array of that shape starts at the file's position, which is moved to the array's end.
  void start_block();

  // False if the file is cut off before the last of these samples, or is interrupted.
  bool read(u8* to, u64 samples);

 private:
  bool read_matrix(u8* to, u64 bytes);
  bool load_rows(u8* to, u64 row_stride, u64 rows);
  void load_band();
  bool fetch(u64 position, u64 done, u64 bytes);

  InputFile& file_;
  std::vector<u64> extents_;
  u64 sample_bytes_;
  u64 start_ = 0;
  std::size_t axis_ = 0;
  u64 band_rows_;      // the longest range that a band has on `axis_`
  u64 rows_done_ = 0;  // the rows loaded, with the axes up to `axis_` flattened into one
  u64 unchecked_bytes_ = 0;

  std::span<const u8> band_;  // in the file's order, and short where that is cut off
  Memory storage_;
  u64 storage_bytes_ = 0;
  std::vector<u64> band_extents_;
  u64 band_samples_ = 0;
  u64 left_ = 0;            // the band's samples that are still to be read
  std::vector<u64> index_;  // the next sample's index in the band
  u64 offset_ = 0;          // the same, in samples from the band's start

  std::vector<u8> page_;  // saves a system call for each short run of samples
  u64 page_start_ = 0;
  u64 page_end_ = 0;

  bool is_matrix_ = false;  // and the file holds all of it
  u64 band_done_ = 0;       // bytes of a matrix's band that have been read
  u64 band_bytes_ = 0;
};

// The same for a decoder, which cannot seek: it holds one matrix at a time. Null if that is too
// large, or `block` is no matrix.
std::shared_ptr<Decoder> transposing_decoder(DecodedBytes stored, const Extents& block,
                                             u64 sample_bytes);

}  // namespace headrace::detail

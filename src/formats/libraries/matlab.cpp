// MATLAB files up to version 7 through matio. Each numeric array is a dataset, also one within a
// struct or a cell. matio lists them, but can neither stream one nor tell that it is cut off or
// fails its checksum, so a `MatStream` reads its numbers.
#include <matio.h>

#include <array>
#include <cstring>

#include "base/text.hpp"
#include "formats/file_formats.hpp"
#include "formats/libraries/matlab_element.hpp"
#include "formats/libraries/matlab_shape.hpp"
#include "formats/libraries/seekable_file.hpp"
#include "formats/stored_samples.hpp"
#include "formats/transpose.hpp"

namespace headrace::detail {
namespace {

constinit SharedLibrary libmatio(HEADRACE_LIBMATIO);
// NOLINTBEGIN(readability-identifier-naming)
HEADRACE_IMPORT(libmatio, Mat_Close, Mat_Open, Mat_VarFree, Mat_VarGetNumberOfFields,
                Mat_VarGetStructFieldnames, Mat_VarReadNextInfo);
// NOLINTEND(readability-identifier-naming)

using MatFile = std::unique_ptr<mat_t, int (*)(mat_t*)>;
using MatVariable = std::unique_ptr<matvar_t, void (*)(matvar_t*)>;

struct MatNumber {
  matio_classes kind;
  Dtype dtype;
};

constexpr std::array<MatNumber, 10> mat_numbers{{{MAT_C_DOUBLE, Dtype::float64},
                                                 {MAT_C_SINGLE, Dtype::float32},
                                                 {MAT_C_INT32, Dtype::int32},
                                                 {MAT_C_INT16, Dtype::int16},
                                                 {MAT_C_UINT16, Dtype::uint16},
                                                 {MAT_C_UINT8, Dtype::uint8},
                                                 {MAT_C_INT8, Dtype::int8},
                                                 {MAT_C_UINT32, Dtype::uint32},
                                                 {MAT_C_INT64, Dtype::int64},
                                                 {MAT_C_UINT64, Dtype::uint64}}};

Extents mat_shape(const matvar_t& variable) {
  if (variable.dims == nullptr || variable.rank <= 0) return {{0}};
  return {{variable.dims, variable.dims + variable.rank}};
}

using MatVisitor = std::function<void(const std::string& name, const std::vector<u64>& path,
                                      const matvar_t&, Dtype dtype)>;

// Visits the arrays of more than one number, under the names that they have in MATLAB.
void each_mat_array(const matvar_t* variable, const std::string& name, std::vector<u64> path,
                    const MatVisitor& visit) {
  if (variable == nullptr) return;
  const u64 count = mat_shape(*variable).samples();
  const auto* number = std::ranges::find(mat_numbers, variable->class_type, &MatNumber::kind);
  if (number != mat_numbers.end() && count > 1) visit(name, path, *variable, number->dtype);
  const bool is_cell = variable->class_type == MAT_C_CELL;
  if ((!is_cell && variable->class_type != MAT_C_STRUCT) || variable->data == nullptr) return;
  const u64 fields = is_cell ? 1 : Mat_VarGetNumberOfFields(const_cast<matvar_t*>(variable));
  char* const* names = is_cell ? nullptr : Mat_VarGetStructFieldnames(variable);
  if (!is_cell && (names == nullptr || fields == 0)) return;
  path.emplace_back();
  for (u64 i = 0; i < variable->nbytes / sizeof(void*); ++i) {
    path.back() = i;
    const std::string place = number_text(i / fields + 1);
    const std::string step =
        is_cell ? "{" + place + "}" : (count > 1 ? "(" + place + ")." : ".") + names[i % fields];
    each_mat_array(static_cast<matvar_t* const*>(variable->data)[i], name + step, path, visit);
  }
}

[[noreturn]] void refuse_variable(const InputFile& file, const std::string& name) {
  file.refuse("is cut off or damaged in " + name + "; copy or save it again");
}

Dtype mat_dtype(const matvar_t& array, Dtype part) {
  if (array.isComplex == 0) return part;
  return to_floats(part, false).to_bytes == sizeof(float) ? Dtype::complex64 : Dtype::complex128;
}

// The real or the imaginary parts of an array, as `dtype`. MATLAB and Octave store whole numbers in
// the narrowest integers that hold them.
class MatParts {
 public:
  MatParts(const InputFile& file, const MatArray& array, bool imaginary, Dtype dtype)
      : stream_(file, array.element),
        stored_(stream_.find(array, imaginary)),
        big_endian_(array.element.big_endian),
        dtype_(dtype) {}

  bool finish() { return stream_.finish(); }

  // Gives fewer where the variable is damaged.
  std::span<u8> read(std::span<u8> room, u64 count) {
    if (!stored_) return {};
    std::span<u8> stored =
        stored_memory_.place(stored_ == dtype_ ? room : std::span<u8>(), count * size_of(*stored_));
    count = stream_.read(stored) / size_of(*stored_);
    stored = stored.first(count * size_of(*stored_));
    if (big_endian_) reverse_bytes(stored, *stored_);
    if (stored_ == dtype_) return stored;
    const std::span<u8> to = memory_.place(room, count * size_of(dtype_));
    const bool is_wide = dtype_ == Dtype::float64;
    const NumberConversion floats = is_wide ? to_doubles(*stored_) : to_floats(*stored_, false);
    if (!is_wide && (dtype_ != Dtype::float32 || floats.to_bytes != sizeof(float))) {
      return convert_integers(stored, to);
    }
    floats.convert(stored.data(), to.data(), count);
    return to;
  }

 private:
  std::span<u8> convert_integers(std::span<const u8> stored, std::span<u8> to) {
    std::vector<i64> wide;
    with_type(*stored_, [&]<class T>(T /*number*/) {
      const std::span numbers(reinterpret_cast<const T*>(stored.data()), stored.size() / sizeof(T));
      if constexpr (std::is_integral_v<T>) wide.assign(numbers.begin(), numbers.end());
    });
    with_type(dtype_, [&]<class T>(T /*number*/) {
      for (u64 i = 0; i < wide.size(); ++i) {
        const auto number = T(wide[i]);
        std::memcpy(&to[i * sizeof(T)], &number, sizeof(T));
      }
    });
    return to.first(wide.size() * size_of(dtype_));
  }

  MatStream stream_;
  std::optional<Dtype> stored_;
  bool big_endian_;
  Dtype dtype_;
  PieceMemory stored_memory_;
  PieceMemory memory_;
};

// The imaginary parts follow all the real ones, so each has its own stream. They are looked for
// only once samples are wanted, since all that precedes them may have to be unpacked.
class MatDecoder : public Decoder {
 public:
  MatDecoder(const InputFile& file, MatArray array, std::string name, Dtype dtype)
      : file_(file),
        array_(std::move(array)),
        name_(std::move(name)),
        dtype_(dtype),
        left_(array_.samples) {}

  std::span<const u8> next(std::span<u8> room) override {
    const u64 size = size_of(dtype_);
    const u64 count = std::min(left_, PieceMemory::bytes_for(room) / size);
    if (count == 0) return {};
    std::span<const u8> piece = read(room, count);
    left_ -= piece.size() / size;
    if (left_ == 0 && !(imaginary_ ? imaginary_ : real_)->finish()) piece = {};
    if (piece.empty() && !file_.interrupted()) refuse_variable(file_, in_quotes(name_));
    return piece;
  }

 private:
  std::span<const u8> read(std::span<u8> room, u64 count) {
    const Dtype part = dtype_ == Dtype::complex64    ? Dtype::float32
                       : dtype_ == Dtype::complex128 ? Dtype::float64
                                                     : dtype_;
    if (!real_) real_.emplace(file_, array_, false, part);
    if (part == dtype_) return real_->read(room, count);
    if (!imaginary_) imaginary_.emplace(file_, array_, true, part);
    const std::span<u8> real = real_->read({}, count);
    const std::span<u8> imaginary = imaginary_->read({}, count);
    const u64 bytes = std::min(real.size(), imaginary.size());
    const std::span<u8> pairs = pairs_.place(room, 2 * bytes);
    interleave(pairs.data(), real.data(), imaginary.data(), bytes / size_of(part), size_of(part));
    return pairs;
  }

  const InputFile& file_;
  MatArray array_;
  std::string name_;
  Dtype dtype_;
  u64 left_;
  std::optional<MatParts> real_;
  std::optional<MatParts> imaginary_;
  PieceMemory pairs_;
};

StoredArray open_mat_array(InputFile& file, const MatArray& place, const std::string& name,
                           StoredArray array) {
  const MatElement& element = place.element;
  if (!element.is_compressed && !dtype_info(array.dtype).is_complex) {
    MatStream stream(file, element);
    const std::optional<Dtype> stored = stream.find(place, false);
    if (!stored) refuse_variable(file, in_quotes(name));
    if (stored == array.dtype || element.version_4_type) {
      array.dtype = *stored;
      array.big_endian = element.big_endian;
      array.start = stream.position();
      return array;
    }
  }
  // No memory is set aside for more samples than the file could hold.
  constexpr u64 deflate_ratio = 1032;
  const u64 size = SeekableFile(file).size();
  if (place.samples / deflate_ratio > size) refuse_variable(file, in_quotes(name));
  if (element.is_compressed) libz.load_for(file);
  array.is_cut_off = element.content.start + element.content.bytes > size;
  array.decoder = std::make_shared<MatDecoder>(file, place, name, array.dtype);
  return array;
}

FileContents read_matlab(InputFile& file, const FileSettings& /*settings*/,
                         const ReadRequest& /*request*/) {
  libmatio.load_for(file);
  const bool is_version_4 = !file.starts_with("MATLAB");
  const SeekableFile bytes(file);
  // matio would take another version for HDF5, and follow its links.
  const std::string_view header = file.peek(128);
  const bool is_known =
      is_version_4 || header.ends_with({"\0\1IM", 4}) || header.ends_with({"\1\0MI", 4});
  const LibraryLock lock;
  const MatFile mat(is_known ? Mat_Open(bytes.path().c_str(), MAT_ACC_RDONLY) : nullptr, Mat_Close);
  if (!mat) refuse_variable(file, "its header");
  FileContents contents{.datasets = {}, .dataset_noun = "variable"};
  for (u64 at = is_version_4 ? 0 : header.size(); at < bytes.size();) {
    const MatElement element = mat_element_at(file, at, is_version_4);
    // matio would set aside whatever length a variable of version 4 claims for its name.
    const bool has_name = element.content.start <= bytes.size();
    const MatVariable variable(has_name ? Mat_VarReadNextInfo(mat.get()) : nullptr, Mat_VarFree);
    if (!variable) {
      const auto refuse_rest = [&file, at]() -> StoredArray {
        refuse_variable(file, "the variable at byte " + number_text(at));
      };
      contents.datasets.push_back({{"(damaged)"}, {{{}, refuse_rest}}});
      break;
    }
    at = element.content.start + element.content.bytes;
    // MATLAB keeps the insides of objects in an array without a name.
    const std::string top = variable->name != nullptr ? variable->name : "";
    if (top.empty()) continue;
    const auto add = [&](auto& name, auto& path, const matvar_t& found, Dtype dtype) {
      const StoredArray array =
          in_matlab_order({.dtype = mat_dtype(found, dtype), .shape = mat_shape(found)});
      const MatArray place{element, path, array.shape.samples()};
      const auto open = [=, &file] { return open_mat_array(file, place, name, array); };
      contents.datasets.push_back({{name, {name.substr(name.rfind('.') + 1)}}, {{{}, open}}});
    };
    each_mat_array(variable.get(), top, {}, add);
  }
  return contents;
}

const LibraryReader matlab_reader("MATLAB", read_matlab);

}  // namespace
}  // namespace headrace::detail

// MATLAB files up to version 7 through matio. Each numeric array is a dataset, also one within a
// struct or a cell. matio can neither stream a variable nor tell that one is cut off or fails its
// checksum, so those are done with its `MatElement`.
#include <matio.h>

#include <array>
#include <cstring>
#include <future>

#include "base/text.hpp"
#include "formats/file_formats.hpp"
#include "formats/libraries/matlab_element.hpp"
#include "formats/libraries/matlab_shape.hpp"
#include "formats/libraries/seekable_file.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {
namespace {

constinit SharedLibrary libmatio(HEADRACE_LIBMATIO);
// NOLINTBEGIN(readability-identifier-naming)
HEADRACE_IMPORT(libmatio, Mat_Close, Mat_Open, Mat_VarFree, Mat_VarGetNumberOfFields,
                Mat_VarGetStructFieldnames, Mat_VarRead, Mat_VarReadNextInfo);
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

using MatVisitor = std::function<void(const std::string& name, const matvar_t&, Dtype dtype)>;

// Visits the arrays of more than one number, under the names that they have in MATLAB.
void each_mat_array(const matvar_t* variable, const std::string& name, const MatVisitor& visit) {
  if (variable == nullptr) return;
  const u64 count = mat_shape(*variable).samples();
  const auto* number = std::ranges::find(mat_numbers, variable->class_type, &MatNumber::kind);
  if (number != mat_numbers.end() && count > 1) visit(name, *variable, number->dtype);
  const bool is_cell = variable->class_type == MAT_C_CELL;
  if ((!is_cell && variable->class_type != MAT_C_STRUCT) || variable->data == nullptr) return;
  const u64 fields = is_cell ? 1 : Mat_VarGetNumberOfFields(const_cast<matvar_t*>(variable));
  char* const* names = is_cell ? nullptr : Mat_VarGetStructFieldnames(variable);
  if (!is_cell && (names == nullptr || fields == 0)) return;
  for (u64 i = 0; i < variable->nbytes / sizeof(void*); ++i) {
    const std::string place = number_text(i / fields + 1);
    const std::string step =
        is_cell ? "{" + place + "}" : (count > 1 ? "(" + place + ")." : ".") + names[i % fields];
    each_mat_array(static_cast<matvar_t* const*>(variable->data)[i], name + step, visit);
  }
}

[[noreturn]] void refuse_variable(const InputFile& file, const std::string& name) {
  file.refuse("is cut off or damaged in " + name + "; copy or save it again");
}

Dtype mat_dtype(const matvar_t& array, Dtype part) {
  if (array.isComplex == 0) return part;
  return to_floats(part, false).to_bytes == sizeof(float) ? Dtype::complex64 : Dtype::complex128;
}

// Holds a variable whole, and gives one of its arrays.
class MatDecoder : public Decoder {
 public:
  MatDecoder(InputFile& file, const MatElement& element, std::string variable, std::string name,
             StoredArray array)
      : file_(file),
        element_(element),
        variable_name_(std::move(variable)),
        name_(std::move(name)),
        array_(std::move(array)) {}

  std::span<const u8> next() override {
    if (!variable_) load();
    const u64 size = size_of(array_.dtype);
    const u64 first = std::exchange(done_, array_.shape.samples());
    if (found_->isComplex == 0) return {static_cast<u8*>(found_->data), (done_ - first) * size};
    done_ = std::min(done_, first + 4096);
    const u64 count = done_ - first;
    const NumberConversion floats = to_floats(part_, false);
    const auto& parts = *static_cast<mat_complex_split_t*>(found_->data);
    pairs_.resize(count * size);
    for (u64 i = 0; i < 2; ++i) {
      const auto* from = static_cast<u8*>(i == 0 ? parts.Re : parts.Im) + first * floats.from_bytes;
      part_floats_.resize(count * floats.to_bytes);
      floats.convert(from, part_floats_.data(), count);
      for (u64 k = 0; k < count; ++k) {
        std::memcpy(&pairs_[k * size + i * size / 2], &part_floats_[k * size / 2], size / 2);
      }
    }
    return pairs_;
  }

 private:
  void load() {
    auto is_sound = std::async(std::launch::async, [&] {
      return !element_.is_compressed || unpacked(file_, element_).finish();
    });
    const LibraryLock lock;
    const MatFile mat(Mat_Open(SeekableFile(file_).path().c_str(), MAT_ACC_RDONLY), Mat_Close);
    if (mat) variable_.reset(Mat_VarRead(mat.get(), variable_name_.c_str()));
    each_mat_array(variable_.get(), variable_name_, [&](auto& name, auto& array, Dtype dtype) {
      if (name != name_ || array.data == nullptr) return;
      part_ = dtype;
      const bool is_as_listed = mat_dtype(array, dtype) == array_.dtype &&
                                array.nbytes == array_.shape.samples() * size_of(dtype);
      if (is_as_listed) found_ = &array;
    });
    if (!is_sound.get() || found_ == nullptr) refuse_variable(file_, in_quotes(name_));
  }

  InputFile& file_;
  MatElement element_;
  std::string variable_name_;
  std::string name_;
  StoredArray array_;
  MatVariable variable_{nullptr, Mat_VarFree};
  const matvar_t* found_ = nullptr;
  Dtype part_ = Dtype::float64;
  u64 done_ = 0;
  std::vector<u8> part_floats_;
  std::vector<u8> pairs_;
};

// Streams a compressed array of real numbers. MATLAB stores whole doubles as narrower integers.
class PackedMatDecoder : public Decoder {
 public:
  PackedMatDecoder(const InputFile& file, const MatElement& element, std::string name, Dtype stored,
                   Dtype dtype)
      : file_(file),
        name_(std::move(name)),
        stream_(unpacked(file, element)),
        stored_(stored),
        widens_(stored != dtype),
        left_(element.samples.bytes / size_of(stored)),
        piece_(element.samples.start) {
    stream_.read(piece_);
  }

  std::span<const u8> next() override {
    const u64 count = std::min<u64>(left_, 16384);
    if (count == 0) return {};
    left_ -= count;
    piece_.resize(count * size_of(stored_));
    if (!stream_.read(piece_) || (left_ == 0 && !stream_.finish())) {
      refuse_variable(file_, in_quotes(name_));
    }
    if (!widens_) return piece_;
    with_type(stored_, [&]<class T>(T /*number*/) {
      const auto* first = reinterpret_cast<const T*>(piece_.data());
      doubles_.assign(first, first + count);
    });
    return {reinterpret_cast<const u8*>(doubles_.data()), count * sizeof(double)};
  }

 private:
  const InputFile& file_;
  std::string name_;
  Inflater stream_;
  Dtype stored_;
  bool widens_;
  u64 left_;
  std::vector<u8> piece_;
  std::vector<double> doubles_;
};

// An array of real numbers at the top level is streamed, from the file or through zlib.
StoredArray open_mat_array(InputFile& file, const MatElement& element, const std::string& variable,
                           const std::string& name, StoredArray array, bool is_version_4) {
  const u64 samples = array.shape.samples();
  const bool is_real = name == variable && element.stored && !dtype_info(array.dtype).is_complex;
  const Dtype stored = element.stored.value_or(array.dtype);
  if (is_real) {
    if (element.samples.bytes / size_of(stored) != samples) refuse_variable(file, in_quotes(name));
    if (is_version_4) array.dtype = stored;
    array.big_endian = element.big_endian && stored == array.dtype;
    if (stored == array.dtype && !element.is_compressed) {
      array.start = element.samples.start;
      return array;
    }
  }
  constexpr u64 deflate_ratio = 1032;
  const auto [start, bytes] = element.content;
  if (start + bytes > SeekableFile(file).size() ||
      samples > bytes * (element.is_compressed ? deflate_ratio : 1)) {
    refuse_variable(file, in_quotes(name));
  }
  if (is_real && element.is_compressed &&
      (stored == array.dtype || (array.dtype == Dtype::float64 && !element.big_endian))) {
    array.decoder = std::make_shared<PackedMatDecoder>(file, element, name, stored, array.dtype);
  } else {
    array.decoder = std::make_shared<MatDecoder>(file, element, variable, name, array);
  }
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
    const MatVariable variable(Mat_VarReadNextInfo(mat.get()), Mat_VarFree);
    if (!variable) {
      const auto refuse_rest = [&file, at]() -> StoredArray {
        refuse_variable(file, "the variable at byte " + number_text(at));
      };
      contents.datasets.push_back({{"(damaged)"}, {{{}, refuse_rest}}});
      break;
    }
    const MatElement element = mat_element_at(file, at, is_version_4);
    at = element.content.start + element.content.bytes;
    // MATLAB keeps the insides of objects in an array without a name.
    const std::string top = variable->name != nullptr ? variable->name : "";
    if (top.empty()) continue;
    each_mat_array(variable.get(), top, [&](auto& name, const matvar_t& found, Dtype dtype) {
      const StoredArray array =
          in_matlab_order({.dtype = mat_dtype(found, dtype), .shape = mat_shape(found)});
      const auto open = [=, &file] {
        return open_mat_array(file, element, top, name, array, is_version_4);
      };
      contents.datasets.push_back({{name, {name.substr(name.rfind('.') + 1)}}, {{{}, open}}});
    });
  }
  return contents;
}

const LibraryReader matlab_reader("MATLAB", read_matlab);

}  // namespace
}  // namespace headrace::detail

// Maps HDF5's types to records', and reads a dataset in bands of whole chunks.
#include "formats/libraries/hdf5_dataset.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.hpp"

namespace headrace::detail {

// NOLINTBEGIN(readability-identifier-naming)
HEADRACE_IMPORT(libhdf5, H5Dget_chunk_info_by_coord, H5Dget_create_plist, H5Dget_offset,
                H5Dget_space, H5Dget_storage_size, H5Dget_type, H5Dread, H5Pget_chunk,
                H5Pget_external_count, H5Pget_fill_time, H5Pget_filter2, H5Pget_layout,
                H5Pget_nfilters, H5Screate_simple, H5Sget_simple_extent_dims,
                H5Sget_simple_extent_ndims, H5Sselect_hyperslab, H5T_NATIVE_FLOAT_g,
                H5Tarray_create2, H5Tcopy, H5Tcreate, H5Tequal, H5Tget_array_dims2,
                H5Tget_array_ndims, H5Tget_ebias, H5Tget_member_name, H5Tget_member_type,
                H5Tget_native_type, H5Tget_nmembers, H5Tget_order, H5Tget_sign, H5Tget_super,
                H5Tinsert, H5Tset_order, H5Zfilter_avail);
// NOLINTEND(readability-identifier-naming)

namespace {

using Hdf5Fields = std::vector<Hdf5Field>;

Hdf5Fields hdf5_fields(hid_t type);

Hdf5Fields hdf5_number(hid_t type) {
  const bool is_real = H5Tget_class(type) == H5T_FLOAT;
  const bool is_half = is_real && H5Tget_size(type) == 2 && H5Tget_ebias(type) == 15;
  Hdf5Id usual(is_half ? H5Tcopy(type) : H5Tget_native_type(type, H5T_DIR_ASCEND));
  if (usual >= 0 && H5Tget_size(usual) > sizeof(double))
    usual = Hdf5Id(H5Tcopy(*H5T_NATIVE_DOUBLE_g));
  const char* kind = is_real ? "f" : H5Tget_sign(type) == H5T_SGN_NONE ? "u" : "i";
  const auto dtype = find_dtype(&DtypeInfo::numpy_code, kind + number_text(H5Tget_size(usual)));
  Hdf5Fields fields;
  if (!dtype) return fields;
  const bool big_endian = H5Tget_order(type) == H5T_ORDER_BE;
  if (big_endian) H5Tset_order(usual, H5T_ORDER_BE);
  fields.push_back({"", *dtype, big_endian, std::move(usual)});
  return fields;
}

Hdf5Id compound_of(const std::vector<std::string>& names, hid_t member) {
  const std::size_t size = H5Tget_size(member);
  Hdf5Id compound(H5Tcreate(H5T_COMPOUND, names.size() * size));
  for (std::size_t i = 0; i < names.size(); ++i)
    H5Tinsert(compound, names[i].c_str(), i * size, member);
  return compound;
}

// A compound of two numbers with the names that h5py, MATLAB or a radio gives them is complex.
Hdf5Fields hdf5_members(hid_t type) {
  Hdf5Fields fields;
  std::vector<std::string> names;
  Hdf5Id part;
  for (int i = 0; i < H5Tget_nmembers(type); ++i) {
    char* held = H5Tget_member_name(type, i);
    const std::string& name = names.emplace_back(held != nullptr ? held : "");
    H5free_memory(held);
    for (Hdf5Field& field : hdf5_fields(Hdf5Id(H5Tget_member_type(type, i)))) {
      part = std::exchange(field.type, compound_of({name}, field.type));
      field.name = name + (field.name.empty() ? "" : ".") + field.name;
      fields.push_back(std::move(field));
    }
  }
  const std::string pair = in_lower_case(joined(names, " "));
  const auto is_part = [&](const Hdf5Field& field) {
    return field.axes.empty() && field.dtype == fields[0].dtype && dtype_info(field.dtype).is_plain;
  };
  if (fields.size() != 2 || !std::ranges::all_of(fields, is_part) ||
      (pair != "r i" && pair != "re im" && pair != "real imag" && pair != "i q") ||
      fields[0].name != names[0] || fields[1].name != names[1]) {
    return fields;
  }
  const Hdf5Field last = std::move(fields[1]);
  const bool is_real = last.dtype == Dtype::float32 || last.dtype == Dtype::float64;
  const bool is_single = last.dtype == Dtype::float32 || size_of(last.dtype) <= 2;
  const hid_t wider = is_single ? *H5T_NATIVE_FLOAT_g : *H5T_NATIVE_DOUBLE_g;
  fields.clear();
  fields.push_back({"", is_single ? Dtype::complex64 : Dtype::complex128,
                    is_real && last.big_endian, compound_of(names, is_real ? hid_t(part) : wider)});
  return fields;
}

Hdf5Fields hdf5_fields(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_INTEGER || kind == H5T_FLOAT) return hdf5_number(type);
  if (kind == H5T_COMPOUND) return hdf5_members(type);
  if (kind != H5T_ENUM && kind != H5T_ARRAY) return {};
  Hdf5Fields fields = hdf5_fields(Hdf5Id(H5Tget_super(type)));
  if (kind == H5T_ENUM) return fields;
  std::vector<hsize_t> axes(std::max(H5Tget_array_ndims(type), 0));
  H5Tget_array_dims2(type, axes.data());
  for (Hdf5Field& field : fields) {
    field.type = Hdf5Id(H5Tarray_create2(field.type, axes.size(), axes.data()));
    field.axes.insert(field.axes.begin(), axes.begin(), axes.end());
  }
  return fields;
}

// Steps `corner` on by `steps` within a box, along the axes up to `axis`. False past its end.
bool step_through(std::vector<hsize_t>& corner, std::size_t axis, const std::vector<hsize_t>& steps,
                  const std::vector<hsize_t>& first, const std::vector<hsize_t>& end) {
  for (; (corner[axis] += steps[axis]) >= end[axis]; --axis) {
    if (axis == 0) return false;
    corner[axis] = first[axis];
  }
  return true;
}

}  // namespace

Hdf5Dataset::Hdf5Dataset(std::shared_ptr<const Hdf5File> file, std::string path)
    : file_(std::move(file)), path_(std::move(path)), id_(file_->open(path_)) {
  if (H5Iget_type(id_) != H5I_DATASET) return;
  creation_ = Hdf5Id(H5Dget_create_plist(id_));
  // Asking a virtual dataset for its shape would already open other files.
  const H5D_layout_t layout = H5Pget_layout(creation_);
  if (layout == H5D_LAYOUT_ERROR) file_->refuse_damaged(path_);
  if (layout == H5D_VIRTUAL || H5Pget_external_count(creation_) != 0) {
    refuse_dataset("is stored in other files, which are not opened; give one of those");
  }
  space_ = Hdf5Id(H5Dget_space(id_));
  axes_.resize(std::max(H5Sget_simple_extent_ndims(space_), 0));
  H5Sget_simple_extent_dims(space_, axes_.data(), nullptr);
  chunk_.assign(axes_.size(), 1);
  is_chunked_ = layout == H5D_CHUNKED;
  if (is_chunked_) H5Pget_chunk(creation_, int(chunk_.size()), chunk_.data());
  fields_ = hdf5_fields(Hdf5Id(H5Dget_type(id_)));
}

void Hdf5Dataset::refuse_dataset(const std::string& problem) const {
  file_->input().refuse("has a dataset " + in_quotes(path_) + " that " + problem);
}

Extents Hdf5Dataset::shape(std::size_t field) const {
  std::vector<u64> lengths(axes_.begin(), axes_.end());
  lengths.insert(lengths.end(), fields_[field].axes.begin(), fields_[field].axes.end());
  return {lengths};
}

void Hdf5Dataset::check_filters() const {
  for (int i = 0; i < H5Pget_nfilters(creation_); ++i) {
    std::array<char, 40> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(creation_, i, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    refuse_dataset("is packed by the filter " + number_text(filter) + ", " +
                   in_quotes(name.data()) + "; install HDF5's plugin for it, or save it with gzip");
  }
}

StoredArray Hdf5Dataset::select(std::size_t field) {
  if (field >= fields_.size()) refuse_dataset("holds no numbers; choose another");
  field_ = &fields_[field];
  StoredArray array{
      .dtype = field_->dtype, .big_endian = field_->big_endian, .shape = shape(field)};
  const u64 chunk = Extents{{chunk_.begin(), chunk_.end()}}.samples();
  if (array.shape.samples() > u64{1} << 56 || chunk == 0 ||
      Extents{{chunk, Extents{field_->axes}.samples()}}.samples() > max_samples) {
    refuse_dataset("claims " + array.shape.text() +
                   " samples, past the limit of 2^56, or of 2^28 in a chunk; save it again");
  }
  check_filters();
  array.unit = text_attribute(id_, "units");
  // NetCDF's convention for packed numbers.
  const Scale scale{number_attribute(id_, "scale_factor").value_or(1),
                    number_attribute(id_, "add_offset").value_or(0)};
  if (scale.gain != 1 || scale.offset != 0) {
    if (fields_.size() > 1 || !dtype_info(array.dtype).is_plain) {
      refuse_dataset("has a scale_factor or an add_offset, but no plain numbers; save it unscaled");
    }
    array.scale = scale;
  }
  corner_.assign(axes_.size(), 0);
  const haddr_t start = H5Dget_offset(id_);
  if (start != HADDR_UNDEF && H5Tequal(Hdf5Id(H5Dget_type(id_)), field_->type) > 0 &&
      H5Dget_storage_size(id_) == array.shape.samples() * size_of(array.dtype)) {
    array.start = start;
  } else {
    array.decoder = shared_from_this();
  }
  return array;
}

// Each chunk is unpacked once, unless a row of them is past the limit.
void Hdf5Dataset::choose_band() {
  constexpr u64 least_bytes = u64{120} << 10;
  constexpr u64 most_bytes = u64{256} << 20;
  place_bytes_ = shape(field_ - fields_.data()).samples() * size_of(field_->dtype);
  if (!axes_.empty()) {
    place_bytes_ /= axes_[0];
    while (axis_ + 1 < axes_.size() &&
           place_bytes_ > (chunk_[axis_] == 1 ? least_bytes * 8 : most_bytes)) {
      place_bytes_ /= axes_[++axis_];
    }
    step_ = round_up<u64>(std::max<u64>(least_bytes / place_bytes_, 1), chunk_[axis_]);
    step_ = std::clamp<u64>(most_bytes / place_bytes_, 1, step_);
  }
}

std::span<const u8> Hdf5Dataset::next(std::span<u8> room) {
  if (field_ == nullptr || shape(field_ - fields_.data()).samples() == 0) return {};
  const Hdf5Lock lock;
  if (place_bytes_ == 0) choose_band();
  std::vector<hsize_t> lengths = axes_;
  u64 places = 1;
  std::span<u8> band;
  for (;;) {
    if (!axes_.empty()) {
      std::fill_n(lengths.begin(), axis_, 1);
      places = lengths[axis_] = std::min<u64>(step_, axes_[axis_] - corner_[axis_]);
    }
    band = band_.place(room, places * place_bytes_);
    if (read_band(lengths, band)) break;
    // The chunks before a damaged one are still given.
    if (!is_chunked_ || axes_.empty() || step_ <= chunk_[axis_]) file_->refuse_damaged(path_);
    step_ = chunk_[axis_];
  }
  if (axes_.empty() ||
      !step_through(corner_, axis_, lengths, std::vector<hsize_t>(axes_.size()), axes_)) {
    field_ = nullptr;
  }
  return band;
}

bool Hdf5Dataset::read_band(const std::vector<hsize_t>& lengths, std::span<u8> to) {
  if (file_->is_cut_off() && !is_in_file(lengths)) return false;
  // The library may be told to leave the places of chunks that were never written as they are.
  H5D_fill_time_t fill = H5D_FILL_TIME_NEVER;
  H5Pget_fill_time(creation_, &fill);
  if (fill == H5D_FILL_TIME_NEVER) std::memset(to.data(), 0, to.size());
  band_space_ = Hdf5Id(H5Screate_simple(int(lengths.size()), lengths.data(), nullptr));
  if (!lengths.empty()) {
    H5Sselect_hyperslab(space_, H5S_SELECT_SET, corner_.data(), nullptr, lengths.data(), nullptr);
  }
  if (H5Dread(id_, field_->type, band_space_, space_, H5P_DEFAULT, to.data()) < 0) return false;
  file_->input().check_not_shrunk();
  return true;
}

bool Hdf5Dataset::is_in_file(const std::vector<hsize_t>& lengths) const {
  if (!is_chunked_ || axes_.empty())
    return file_->holds(H5Dget_offset(id_), H5Dget_storage_size(id_));
  std::vector<hsize_t> first = corner_;
  std::vector<hsize_t> end = corner_;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    first[i] -= first[i] % chunk_[i];
    end[i] += lengths[i];
  }
  std::vector<hsize_t> chunk = first;
  do {
    unsigned skipped_filters = 0;
    haddr_t address = 0;
    hsize_t bytes = 0;
    H5Dget_chunk_info_by_coord(id_, chunk.data(), &skipped_filters, &address, &bytes);
    if (!file_->holds(address, bytes)) return false;
  } while (step_through(chunk, axes_.size() - 1, chunk_, first, end));
  return true;
}

}  // namespace headrace::detail

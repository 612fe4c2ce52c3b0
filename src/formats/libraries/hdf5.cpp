// Lists the samples in an HDF5 file: plain datasets, or those of MATLAB 7.3, of Keysight's
// Infiniium oscilloscopes and of the `hdf5` sink, whose layouts mean more.
#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/node_error.hpp"
#include "base/text.hpp"
#include "formats/file_formats.hpp"
#include "formats/libraries/hdf5_dataset.hpp"
#include "formats/libraries/matlab_shape.hpp"

namespace headrace::detail {
namespace {

using Hdf5Handle = std::shared_ptr<const Hdf5File>;
using Hdf5Links = std::vector<Hdf5File::Link>;

std::string parent_of(const std::string& path) { return "/" + path.substr(0, path.rfind('/') + 1); }

// Gives the datasets of a channel's segments one after another.
class SegmentDecoder : public Decoder {
 public:
  SegmentDecoder(Hdf5Handle file, std::vector<std::string> paths)
      : file_(std::move(file)), paths_(std::move(paths)), first_(open_next()) {}

  const StoredArray& first() const { return first_; }

  std::span<const u8> next(std::span<u8> room) override {
    const std::span<const u8> piece = segment_->next(room);
    if (!piece.empty() || opened_ == paths_.size()) return piece;
    const StoredArray array = open_next();
    if (array.dtype != first_.dtype || array.big_endian != first_.big_endian ||
        array.shape.extents != first_.shape.extents) {
      file_->input().refuse("has a segment " + in_quotes(paths_[opened_ - 1]) +
                            " that is unlike the first; save it again");
    }
    return segment_->next(room);
  }

  u64 tag() const override { return trigger_tag(time_ - first_time_); }

 private:
  StoredArray open_next() {
    const Hdf5Lock lock;
    segment_ = std::make_shared<Hdf5Dataset>(file_, paths_[opened_]);
    time_ = number_attribute(segment_->id(), "SegmentedTimeTag").value_or(0);
    if (opened_++ == 0) first_time_ = time_;
    return segment_->select(0);
  }

  Hdf5Handle file_;
  std::vector<std::string> paths_;
  std::size_t opened_ = 0;
  std::shared_ptr<Hdf5Dataset> segment_;
  double time_ = 0;
  double first_time_ = 0;
  StoredArray first_;
};

// A channel is a group with the scale, and in it NAMEData, or NAME Seg1Data and so on. Samples that
// are stored as floats are in their unit already.
StoredArray open_infiniium(const Hdf5Handle& file, std::vector<std::string> paths) {
  const Hdf5Lock lock;
  std::ranges::stable_sort(paths, {}, &std::string::size);
  const Hdf5Id group = file->open(parent_of(paths[0]));
  const auto number = [&](const char* name) { return number_attribute(group, name).value_or(0); };
  const auto segments = std::make_shared<SegmentDecoder>(file, paths);
  StoredArray array = segments->first();
  array.is_one_record = true;
  array.is_cut_off = file->is_cut_off();
  // Segments that the file states and lacks are an error after the others.
  const u64 stated =
      file->is_cut_off() ? u64(std::min(std::max(0.0, number("NumSegments")), 1e9)) : 0;
  array.count = std::max<u64>(paths.size(), stated);
  if (array.count > 1) {
    array.decoder = segments;
    array.tag_meaning = trigger_tag_meaning;
  }
  if (name_of(array.dtype).find("int") != std::string_view::npos && number("YInc") != 0) {
    array.scale = Scale{number("YInc"), number("YOrg")};
  }
  array.unit = text_attribute(group, "YUnits");
  array.time_step = number("XInc");
  array.time_origin = number("XOrg");
  const std::string time_unit = text_attribute(group, "XUnits");
  if (!time_unit.empty() && time_unit != "Second") array.time_unit = time_unit;
  return array;
}

// Takes the links of the oscilloscope's channels out of `links`.
std::vector<FileChannel> infiniium_channels(const Hdf5Handle& file, Hdf5Links& links) {
  std::map<std::string, std::vector<std::string>> segments;
  std::erase_if(links, [&](const Hdf5File::Link& link) {
    const std::vector<std::string_view> names = split(link.path, "/");
    if (link.is_external || names.size() != 3 || names[0] != "Waveforms" ||
        !names[2].starts_with(names[1]) || !names[2].ends_with("Data")) {
      return false;
    }
    const std::string name(names[1]);
    if (!segments.contains(name) && !number_attribute(file->open(parent_of(link.path)), "XInc")) {
      return false;
    }
    segments[name].push_back(link.path);
    return true;
  });
  std::vector<FileChannel> channels;
  for (const auto& [name, paths] : segments) {
    channels.push_back(
        {{name, {paths[0], "/" + paths[0]}}, std::bind_front(open_infiniium, file, paths)});
  }
  return channels;
}

// MATLAB stores text, sparse matrices and handles of objects as numbers too.
bool is_matlab_array(const Hdf5File& file, const std::string& path, const Hdf5Dataset& dataset) {
  const std::string kind = text_attribute(dataset.id(), "MATLAB_class");
  const bool is_numeric = kind == "double" || kind == "single" || kind == "logical" ||
                          kind.starts_with("int") || kind.starts_with("uint");
  return is_numeric && !number_attribute(dataset.id(), "MATLAB_empty") &&
         !number_attribute(file.open(parent_of(path)), "MATLAB_sparse") &&
         dataset.shape(0).samples() > 1;
}

// The `hdf5` sink's table NAME_records has the tag of each row of NAME.
bool is_table_of_records(const Hdf5Dataset& table) {
  const std::vector<Hdf5Field>& fields = table.fields();
  return fields.size() > 2 && fields[0].name == "record" && fields[1].name == "time_ns" &&
         fields[2].name == "tag" && fields[2].dtype == Dtype::uint64;
}

void add_tags(StoredArray& array, const std::shared_ptr<Hdf5Dataset>& table) {
  std::vector<u64>& axes = array.shape.extents;
  if (axes.size() < 2 || !is_table_of_records(*table) ||
      table->select(2).shape.samples() != axes[0])
    return;
  array.count = axes[0];
  axes.erase(axes.begin());
  array.is_one_record = true;
  array.tag_meaning = "the one that was written";
  array.tag_of = [table, left = std::span<const u8>()](u64 /*index*/, auto /*header*/) mutable {
    if (left.empty()) left = table->next({});
    u64 tag = 0;
    if (left.empty()) return tag;
    std::memcpy(&tag, left.data(), sizeof tag);
    left = left.subspan(sizeof tag);
    return tag;
  };
}

StoredArray open_hdf5_field(const Hdf5Handle& file, const std::string& path, std::size_t field,
                            bool is_matlab, bool has_tags) {
  const Hdf5Lock lock;
  StoredArray array = std::make_shared<Hdf5Dataset>(file, path)->select(field);
  array.is_cut_off = file->is_cut_off();
  if (array.is_cut_off) array.note = "the file is cut off, so it may lack some datasets";
  if (has_tags) add_tags(array, std::make_shared<Hdf5Dataset>(file, path + "_records"));
  if (!is_matlab) return array;
  std::ranges::reverse(array.shape.extents);
  return in_matlab_order(array);
}

// None for a group, a single number or text. What cannot be opened is refused only if it is chosen.
std::vector<FileChannel> hdf5_channels(const Hdf5Handle& file, const Hdf5File::Link& link,
                                       bool is_matlab, bool has_tags) {
  std::vector<FileChannel> channels;
  try {
    if (link.is_external) {
      file->input().refuse("has a link " + in_quotes(link.path) +
                           " to another file, which is not followed; give that file");
    }
    const Hdf5Dataset dataset(file, link.path);
    if (link.path.ends_with("_records") && is_table_of_records(dataset)) return {};
    for (std::size_t i = 0; i < dataset.fields().size(); ++i) {
      if (dataset.shape(i).extents.empty()) continue;
      if (is_matlab && !is_matlab_array(*file, link.path, dataset)) continue;
      channels.push_back(
          {{dataset.fields()[i].name},
           std::bind_front(open_hdf5_field, file, link.path, i, is_matlab, has_tags)});
    }
  } catch (const NodeError& error) {
    channels.push_back({{}, [error]() -> StoredArray { throw NodeError(error); }});
  }
  return channels;
}

FileContents read_hdf5(InputFile& input, const FileSettings& /*settings*/,
                       const ReadRequest& request) {
  libhdf5.load_for(input);
  const bool is_matlab = input.starts_with("MATLAB 7.3");
  const Hdf5Lock lock;
  const auto file = std::make_shared<const Hdf5File>(input);
  Hdf5Links links = file->links();
  FileContents contents{{{{"Waveforms"}, infiniium_channels(file, links)}}};
  if (is_matlab) contents.dataset_noun = "variable";
  std::set<std::string> paths;
  for (const Hdf5File::Link& link : links) {
    if (!link.is_external) paths.insert(link.path);
  }
  for (const Hdf5File::Link& link : links) {
    // MATLAB keeps the insides of cells and objects in such groups.
    if (is_matlab && link.path.starts_with('#')) continue;
    PartName id{link.path,
                {link.path, "/" + link.path, link.path.substr(link.path.rfind('/') + 1)}};
    if (is_matlab) std::ranges::replace(id.name, '/', '.');
    const bool has_tags =
        paths.contains(link.path + "_records") && request.record_kind != RecordKind::whole;
    contents.datasets.push_back({id, hdf5_channels(file, link, is_matlab, has_tags)});
  }
  return contents;
}

const LibraryReader hdf5_reader("HDF5", read_hdf5);

}  // namespace
}  // namespace headrace::detail

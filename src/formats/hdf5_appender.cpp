// Encodes the structures of the "HDF5 File Format Specification" that have no checksums: a
// superblock of version 0, and object headers and B-trees of version 1.
#include "formats/hdf5_appender.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <utility>

namespace headrace::detail {
namespace {

constexpr u64 hdf5_undefined = ~u64{0};
constexpr u64 superblock_bytes = 96;
constexpr u64 superblock_size_at = 40;
constexpr u64 node_children = 64;
constexpr u64 node_count_at = 6;
constexpr u64 node_right_sibling_at = 16;
constexpr u64 node_keys_at = 24;

enum class Hdf5Message : u16 {
  dataspace = 1,
  link_info = 2,
  datatype = 3,
  fill_value = 5,
  link = 6,
  layout = 8,
  group_info = 10,
};

// Little-endian, each as wide as its type.
template <class... Field>
std::string fields_of(Field... field) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&field), sizeof field), ...);
  return bytes;
}

std::string padded_to_8(std::string bytes) {
  bytes.resize(round_up<u64>(bytes.size(), 8));
  return bytes;
}

std::string header_message(Hdf5Message type, const std::string& body) {
  return fields_of(type, u16(round_up<u64>(body.size(), 8)), u32{0}) + padded_to_8(body);
}

std::string object_header(u16 count, const std::string& messages) {
  return fields_of(u16{1}, count, u32{1}, u64(messages.size())) + messages;
}

// Complex numbers are structs of `r` and `i`, as in h5py.
std::string datatype_of(const std::vector<Column>& columns) {
  const auto type = [](u8 kind, u64 bits, u64 bytes) {
    return fields_of(u32(kind | bits << 8U), u32(bytes));
  };
  constexpr u8 integer = 0x10, real = 0x11, compound = 0x26;
  if (!columns[0].name.empty()) {
    std::string members;
    u32 offset = 0;
    for (const Column& column : columns) {
      members += padded_to_8(column.name + '\0') + fields_of(offset) +
                 datatype_of({{"", column.dtype, 0}});
      offset += size_of(column.dtype);
    }
    return type(compound, columns.size(), offset) + members;
  }
  const DtypeInfo& info = dtype_info(columns[0].dtype);
  if (info.is_complex) {
    const Dtype part = info.dtype == Dtype::complex64 ? Dtype::float32 : Dtype::float64;
    return datatype_of({{"r", part, 0}, {"i", part, 0}});
  }
  const u32 bits = 8 * info.bytes;
  const std::string precision = fields_of(u16{0}, u16(bits));
  constexpr u32 is_signed = 8, implies_first_bit = 0x20;
  if (info.numpy_code[0] != 'f') {
    return type(integer, info.numpy_code[0] == 'i' ? is_signed : 0, info.bytes) + precision;
  }
  const u8 exponent = bits == 16 ? 5 : bits == 32 ? 8 : 11;
  const u8 fraction = bits - 1 - exponent;
  return type(real, implies_first_bit | (bits - 1) << 8U, info.bytes) + precision +
         fields_of(fraction, exponent, u8{0}, fraction, (1U << (exponent - 1U)) - 1);
}

std::string group_header(const std::vector<std::pair<std::string, u64>>& links) {
  std::string messages =
      header_message(Hdf5Message::link_info, fields_of(u16{0}, hdf5_undefined, hdf5_undefined)) +
      header_message(Hdf5Message::group_info, fields_of(u16{0}));
  constexpr u8 has_encoding_and_long_name = 0x11, utf8 = 1;
  for (const auto& [name, address] : links) {
    messages += header_message(
        Hdf5Message::link, fields_of(u8{1}, has_encoding_and_long_name, utf8, u16(name.size())) +
                               name + fields_of(address));
  }
  return object_header(2 + links.size(), messages);
}

// A chunk's size, the filters that it skips, and its place along each axis and in the element.
u64 node_key_bytes(u64 axes) { return 8 + 8 * (axes + 1); }
u64 chunks_per_child(u64 level) { return u64{1} << (6 * level); }

}  // namespace

u64 Hdf5Table::element_bytes() const {
  u64 bytes = 0;
  for (const Column& column : columns) bytes += size_of(column.dtype);
  return bytes;
}

bool Hdf5Table::fits() const {
  return row_bytes() < u64{1} << 32 && row.extents.size() < 32 &&
         datatype_of(columns).size() <= 65528;
}

Hdf5Appender::Hdf5Appender(OutputFile& file, const std::vector<std::string>& groups,
                           const std::vector<Hdf5Table>& tables)
    : file_(file), header_(superblock_bytes, '\0') {
  std::vector<std::pair<std::string, u64>> links;
  for (const Hdf5Table& table : tables) links.emplace_back(table.name, add_dataset(table));
  for (const std::string& name : groups | std::views::reverse) {
    const u64 address = header_.size();
    header_ += group_header(links);
    links = {{name, address}};
  }
  const u64 root = header_.size();
  header_ += group_header(links);
  used_bytes_ = file_bytes_ = header_.size();
  // Versions, the sizes of addresses and of a group's nodes, four addresses, and the root's entry.
  const std::string superblock =
      "\x89HDF\r\n\x1A\n" + fields_of(u32{0}, u8{0}, u8{8}, u16{8}, u16{4}, u16{16}, u32{0}) +
      fields_of(u64{0}, hdf5_undefined, file_bytes_, hdf5_undefined) + fields_of(u64{0}, root);
  superblock.copy(header_.data(), superblock.size());
}

// The messages that change come before the datatype, which may be long.
u64 Hdf5Appender::add_dataset(const Hdf5Table& table) {
  const u64 axes = table.row.extents.size() + 1;
  Growing growing{axes, table.row_bytes(), (least_chunk_bytes - 1) / table.row_bytes() + 1};
  std::string row;
  std::string chunk = fields_of(u32(growing.chunk_rows));
  for (const u64 extent : table.row.extents) {
    row += fields_of(extent);
    chunk += fields_of(u32(extent));
  }
  constexpr u8 has_greatest_shape = 1, chunked = 2, allocated_late = 3, filled_if_set = 2;
  std::string messages = header_message(
      Hdf5Message::dataspace, fields_of(u8{1}, u8(axes), u16{has_greatest_shape}, u32{0}, u64{0}) +
                                  row + fields_of(hdf5_undefined) + row);
  const u64 address = header_.size();
  const u64 first_body = address + 16 + 8;
  growing.rows_at = first_body + 8;
  growing.root_at = first_body + messages.size() + 3;
  messages +=
      header_message(Hdf5Message::layout, fields_of(u8{3}, chunked, u8(axes + 1), hdf5_undefined) +
                                              chunk + fields_of(u32(table.element_bytes())));
  messages += header_message(Hdf5Message::fill_value,
                             fields_of(u8{2}, allocated_late, filled_if_set, u8{1}, u32{0}));
  messages += header_message(Hdf5Message::datatype, datatype_of(table.columns));
  header_ += object_header(4, messages);
  tables_.push_back(growing);
  return address;
}

void Hdf5Appender::append(std::size_t table, std::string_view bytes) {
  Growing& growing = tables_[table];
  uncommitted_bytes_ += bytes.size();
  if (bytes.size() < least_chunk_bytes) {
    growing.pending += bytes;
    return;
  }
  store(growing, std::exchange(growing.pending, {}));
  store(growing, bytes);
}

void Hdf5Appender::commit() {
  for (Growing& table : tables_) {
    store(table, table.pending);
    table.pending.clear();
    if (table.last_nodes.empty()) continue;
    fields_of(table.stored_bytes / table.row_bytes).copy(&header_[table.rows_at], sizeof(u64));
    fields_of(table.last_nodes.back()).copy(&header_[table.root_at], sizeof(u64));
  }
  file_.write_at(0, std::string_view(header_).substr(0, tables_.back().root_at + sizeof(u64)));
  uncommitted_bytes_ = 0;
}

void Hdf5Appender::trim() {
  state_size(used_bytes_);
  file_.resize(used_bytes_);
}

void Hdf5Appender::store(Growing& table, std::string_view bytes) {
  while (!bytes.empty()) {
    const u64 filled = table.stored_bytes % table.chunk_bytes();
    if (filled == 0) add_chunk(table);
    const std::string_view part = bytes.substr(0, table.chunk_bytes() - filled);
    file_.write_at(table.last_chunk + filled, part);
    table.stored_bytes += part.size();
    bytes.remove_prefix(part.size());
  }
}

// A full node is never split. It gets a new one beside it, and a full root one above it.
void Hdf5Appender::add_chunk(Growing& table) {
  const u64 chunk = table.stored_bytes / table.chunk_bytes();
  u64 child = table.last_chunk = allocate(table.chunk_bytes());
  u64 full_node = hdf5_undefined;
  for (u64 level = 0;; ++level) {
    const u64 slot = chunk / chunks_per_child(level) % node_children;
    const bool is_new_root = level == table.last_nodes.size();
    if (is_new_root) {
      table.last_nodes.push_back(add_node(table, level, 0, hdf5_undefined));
      if (level > 0) link(table, table.last_nodes[level], 0, full_node);
    }
    u64& node = table.last_nodes[level];
    if (is_new_root || slot != 0) return link(table, node, slot, child);
    full_node = std::exchange(node, add_node(table, level, chunk, node));
    link(table, node, 0, child);
    file_.write_at(full_node + node_right_sibling_at, fields_of(node));
    child = node;
  }
}

// Chunks come in order, so all of a node's keys are known from the start.
u64 Hdf5Appender::add_node(const Growing& table, u64 level, u64 first_chunk, u64 left_sibling) {
  constexpr u8 of_chunks = 1;
  std::string node = "TREE" + fields_of(of_chunks, u8(level), u16{0}, left_sibling, hdf5_undefined);
  for (u64 slot = 0; slot <= node_children; ++slot) {
    const u64 first_row = (first_chunk + slot * chunks_per_child(level)) * table.chunk_rows;
    node += fields_of(u32(table.chunk_bytes()), u32{0}, first_row);
    node.append(8 * table.axes + (slot < node_children ? sizeof(u64) : 0), '\0');
  }
  const u64 address = allocate(node.size());
  file_.write_at(address, node);
  return address;
}

void Hdf5Appender::link(const Growing& table, u64 node, u64 slot, u64 child) {
  const u64 key = node_key_bytes(table.axes);
  file_.write_at(node + node_keys_at + slot * (key + sizeof child) + key, fields_of(child));
  file_.write_at(node + node_count_at, fields_of(u16(slot + 1)));
}

// The file grows in rare steps, which take no room on the disk. A reader that opens it just then
// finds it shorter than its superblock says.
u64 Hdf5Appender::allocate(u64 bytes) {
  const u64 address = used_bytes_;
  used_bytes_ += round_up<u64>(bytes, 8);
  if (used_bytes_ > file_bytes_) {
    const u64 size = used_bytes_ + used_bytes_ / 8;
    file_.resize(size);
    state_size(size);
  }
  return address;
}

void Hdf5Appender::state_size(u64 bytes) {
  file_bytes_ = bytes;
  fields_of(bytes).copy(&header_[superblock_size_at], sizeof bytes);
  file_.write_at(superblock_size_at, fields_of(bytes));
}

}  // namespace headrace::detail

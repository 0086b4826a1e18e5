#include "io/tabular/xml_archive.h"

// minizip's headers need this order.
// clang-format off
#include <mz.h>
#include <mz_strm.h>
#include <mz_zip.h>
#include <mz_zip_rw.h>
// clang-format on

#include <algorithm>

#include "base/error.h"

namespace lockstep {
namespace {

bool has_local_name(std::string_view qualified, std::string_view name) {
  return qualified.substr(qualified.find(':') + 1) == name;
}

}  // namespace

XmlArchive::XmlArchive(const std::filesystem::path& path, std::string name)
    : name_(std::move(name)),
      zip_(mz_zip_reader_create(), [](void* zip) { mz_zip_reader_delete(&zip); }),
      limit_(std::min<int64_t>((32 << 20) + (200 * static_cast<int64_t>(std::filesystem::file_size(path))), 1 << 30)) {
  if (mz_zip_reader_open_file(zip_.get(), path.c_str()) != MZ_OK) reject_damaged("it has no table of contents");
}

bool XmlArchive::has(const std::string& part) const {
  return mz_zip_reader_locate_entry(zip_.get(), part.c_str(), /*ignore_case=*/1) == MZ_OK;
}

pugi::xml_document XmlArchive::read(const std::string& part) {
  mz_zip_file* entry = nullptr;
  if (!has(part) || mz_zip_reader_entry_get_info(zip_.get(), &entry) != MZ_OK)
    reject_damaged(quote(part) + " is missing");
  if (entry->uncompressed_size < 0 || entry->uncompressed_size > limit_ - unpacked_) {
    reject("{}: it unpacks to more than {} MiB, the limit for a workbook of its size\nSave the sheet as CSV.", name_,
           limit_ >> 20);
  }
  const auto size = static_cast<int32_t>(entry->uncompressed_size);
  unpacked_ += size;

  // One byte more than was declared shows an archive that lies about its sizes.
  std::string bytes(size + 1, '\0');
  int32_t filled = 0;
  int32_t count = mz_zip_reader_entry_open(zip_.get()) == MZ_OK ? 1 : -1;
  while (count > 0 && filled <= size) {
    count = mz_zip_reader_entry_read(zip_.get(), &bytes[filled], size + 1 - filled);
    filled += std::max(count, 0);
  }
  const bool intact = mz_zip_reader_entry_close(zip_.get()) == MZ_OK && count == 0 && filled == size;
  if (!intact) reject_damaged(quote(part) + " does not unpack");

  pugi::xml_document document;
  const auto parsed = document.load_buffer(bytes.data(), size, pugi::parse_default | pugi::parse_ws_pcdata_single);
  if (!parsed) reject_damaged(fmt::format("{}: {}", quote(part), parsed.description()));
  return document;
}

void XmlArchive::reject_damaged(std::string_view reason) const {
  reject("{}: this workbook (.xlsx) or zip archive is damaged: {}\nCopy or save it again.", name_, reason);
}

std::vector<pugi::xml_node> xml_children(pugi::xml_node parent, std::string_view name) {
  std::vector<pugi::xml_node> children;
  for (const pugi::xml_node child : parent) {
    if (has_local_name(child.name(), name)) children.push_back(child);
  }
  return children;
}

pugi::xml_node xml_child(pugi::xml_node parent, std::string_view name) {
  return parent.find_child([&](pugi::xml_node child) { return has_local_name(child.name(), name); });
}

std::string_view xml_attribute(pugi::xml_node node, std::string_view name) {
  return node.find_attribute([&](pugi::xml_attribute each) { return has_local_name(each.name(), name); }).value();
}

}  // namespace lockstep
